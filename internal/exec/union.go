package exec

import "github.com/joinbus/joinbus/internal/plan"

func (x *execution) union(node *plan.Node, filters [][]pushedFilter) (stream, error) {
	inputs := make([]stream, len(node.Inputs))
	for i, input := range node.Inputs {
		var err error
		if inputs[i], err = x.skippable(input, filters[i]); err != nil {
			return stream{}, err
		}
	}
	return chain(node.Columns, inputs...), nil
}

// chain returns the rows of several streams, whose columns match by position.
func chain(columns []plan.Column, inputs ...stream) stream {
	return stream{columns: columns, run: func(c consumer) error {
		for _, in := range inputs {
			if err := in.run(consumer{push: c.push}); err != nil {
				return err
			}
		}
		return nil
	}}
}
