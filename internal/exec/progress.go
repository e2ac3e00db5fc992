package exec

import (
	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/plan"
)

// progress estimates how far a query has come from the part of its input that
// the coordinator has read. The nodes hold like shares and move in step, so asking the others would add little.
type progress struct {
	request *activity.Request // nil on the other nodes
	input   float64           // the rows of every table that the query reads
}

func startProgress(request *activity.Request, query *plan.Query) (p progress) {
	if request == nil {
		return p
	}
	for _, node := range query.Nodes() {
		p.input += inputRows(node)
	}
	if p.input > 0 {
		p.request = request
		request.Measure()
	}
	return p
}

func inputRows(node *plan.Node) float64 {
	switch {
	case node.Series != nil:
		return float64(node.Series.Count)
	case node.Scan != nil && node.Scan.Table.Meta != nil:
		return float64(node.Scan.Table.Meta.Rows)
	}
	return 0
}

// read notes that a source has given some of the rows that it has for this node.
func (p progress) read(source *plan.Node, rows, of int) {
	if p.request != nil && rows > 0 {
		p.request.Advance(inputRows(source) / p.input * float64(rows) / float64(of))
	}
}
