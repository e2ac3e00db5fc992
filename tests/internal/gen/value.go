package gen

import (
	"fmt"
	"strconv"
	"time"
)

// kind is a group of SQL types that behave alike in expressions.
type kind int

const (
	integer kind = iota
	decimal
	double
	text
	date
	timestamp
	boolean
)

var typeNames = [...][]string{
	integer:   {"integer", "bigint", "smallint"},
	decimal:   {"decimal(9,2)", "decimal(20,4)"},
	double:    {"double precision", "real"},
	text:      {"text"},
	date:      {"date"},
	timestamp: {"timestamp"},
	boolean:   {"boolean"},
}

// family is the same for kinds that can be compared.
func (k kind) family() kind {
	switch k {
	case decimal, double:
		return integer
	case timestamp:
		return date
	default:
		return k
	}
}

func (g *generator) kind() kind {
	return pick(g, integer, integer, integer, integer, integer, integer, text, text, text, decimal, double, date, timestamp, boolean)
}

// words has an empty string, pairs that run together alike, and long shared prefixes.
var words = []string{
	"a", "ab", "", "b", "B", "é", "a b", "bc", "c", "a_c",
	"depot-north-gate-lane-bay-shelf-row-bin-tray-slot-mark-part-unit-lot-0001",
	"depot-north-gate-lane-bay-shelf-row-bin-tray-slot-mark-part-unit-lot-0002",
}

// value spells the nth value of a kind. Kinds of one family agree on most of
// them, so keys of mixed types match. Fractions are quarters, which add exactly.
func value(k kind, n int) string {
	day := time.Date(1969, time.December, 28+n, 0, 0, 0, 0, time.UTC)
	switch {
	case k == double && n == 7:
		return "NaN"
	case (k == decimal || k == double) && n%4 == 1:
		return fmt.Sprint(float64(n) - 2.25)
	case k == text && n < len(words):
		return words[n]
	case k == text:
		return fmt.Sprint("k", n)
	case k == timestamp && n%4 == 1:
		return day.Add(90 * time.Minute).Format(time.DateTime)
	case k == timestamp:
		return day.Format(time.DateTime)
	case k == date:
		return day.Format(time.DateOnly)
	case k == boolean:
		return strconv.FormatBool(n%2 == 0)
	default:
		return strconv.Itoa(n - 2)
	}
}

func (g *generator) literal(k kind) string {
	n := g.IntN(pick(g, 4, 4, 6, 6, 8, 12, 12, 300))
	switch {
	case g.chance(0.04):
		return "CAST(NULL AS " + typeNames[k][0] + ")"
	case k == integer || k == boolean:
		return "(" + value(k, n) + ")"
	default:
		return fmt.Sprintf("CAST('%s' AS %s)", value(k, n), typeNames[k][0])
	}
}
