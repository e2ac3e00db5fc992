package ingest

import "strings"

// style is how one column spells numbers and dates. Where nothing settles the
// mark or the order it is zero, and a value that could be read both ways is an error.
type style struct {
	mark       byte
	order      dateOrder
	shortYears bool
	unsure     bool // it reads as numbers with a decimal comma, but may well be lists or addresses
}

// conventions is what the whole input shows about its spelling.
type conventions struct {
	options    *Options
	separators string   // of all files; JSON counts as a comma
	proven     readings // the only reading of some column
}

// settleStyles gives each column the style that its values, the options or the other columns call for.
func settleStyles(root *shape, options *Options, separators string) {
	c := conventions{options: options, separators: separators}
	root.walk("", func(_ string, s *shape) {
		e := &s.evidence
		switch open := asAnything &^ e.ruledOut; {
		case e.odd >= e.typed:
		case open == asPoint && e.point.scale > 0, open == asComma && e.comma.scale > 0, open == asDayFirst, open == asMonthFirst:
			c.proven |= open
		}
	})
	root.walk("", func(_ string, s *shape) {
		s.style = style{order: c.order(&s.evidence), shortYears: options.DateOrder != ""}
		s.style.mark, s.style.unsure = c.mark(&s.evidence)
	})
}

func (c *conventions) order(e *evidence) dateOrder {
	open := asDate &^ e.ruledOut
	if open == asDate {
		open &= c.proven
	}
	switch {
	case c.options.DateOrder != "":
		return dateOrder(c.options.DateOrder)
	case open == asDayFirst:
		return dayFirst
	case open == asMonthFirst:
		return monthFirst
	default:
		return ""
	}
}

func (c *conventions) mark(e *evidence) (mark byte, unsure bool) {
	commasSeparate := strings.Contains(c.separators, ",")
	proven := c.proven & asNumber
	switch open := asNumber &^ e.ruledOut; {
	case open == asPoint:
		return '.', false
	case c.options.Decimal != "":
		return c.options.Decimal[0], false
	case open == asComma:
		return ',', commasSeparate || e.comma.scale == 0 && proven != asComma
	case proven == asComma && !commasSeparate:
		return ',', false
	case proven == asPoint, e.comma.scale == 0 && !strings.Contains(c.separators, ";"):
		return '.', false
	default:
		return 0, false
	}
}
