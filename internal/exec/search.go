package exec

import (
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/expr"
)

// search speeds up a LIKE on a stored column: only the rows that contain a
// literal part of the pattern are matched against it.
type search struct {
	word    string
	negated bool

	suspects, kept []int32
}

// shortestWord keeps out literals so common that finding them saves nothing.
const shortestWord = 3

func searchFor(condition *expr.Expr) *search {
	negated := condition.Func == expr.Not
	if negated {
		condition = condition.Args[0]
	}
	if condition.Func != expr.Like || condition.Args[0].Column == 0 || condition.Args[1].Value == nil {
		return nil
	}
	pattern, err := expr.CompileLike(condition.Args[1].Value.Text)
	if err != nil || len(pattern.Required()) < shortestWord {
		return nil
	}
	return &search{word: pattern.Required(), negated: negated}
}

func (c *check) searchZone(zone block.Rows) (passed []int32, err error) {
	s := c.search
	s.suspects, passed = c.columns[c.reads[0]].Containing(s.word, zone.From, zone.To, s.suspects[:0]), c.kept[:0]
	if len(s.suspects) > 0 {
		passed, err = c.decodeAndSelect(block.Rows{List: s.suspects})
	}
	if !s.negated {
		return passed, err
	}
	s.kept = s.kept[:0]
	row := int32(zone.From)
	keepUpTo := func(end int32) {
		for ; row < end; row++ {
			s.kept = append(s.kept, row)
		}
	}
	for _, suspect := range s.suspects {
		if len(passed) > 0 && passed[0] == suspect {
			passed = passed[1:]
			continue
		}
		keepUpTo(suspect)
		row++
	}
	keepUpTo(int32(zone.To))
	return append(c.kept[:0], s.kept...), err
}
