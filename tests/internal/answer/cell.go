// Package answer holds query results in a form that does not depend on the engine, and compares them.
package answer

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Cell is a value as a script spells it.
type Cell struct {
	Text    string
	Inexact bool // a float, whose last digits depend on the order of the arithmetic
}

// Decimal is an exact number, written out.
type Decimal string

// Interval is SQL's interval.
type Interval struct {
	Months, Days int
	Time         time.Duration
}

func cellOf(value any, convert func(any) any) Cell {
	switch v := convert(value).(type) {
	case nil:
		return Cell{Text: "NULL"}
	case int64:
		return Cell{Text: strconv.FormatInt(v, 10)}
	case float32:
		return cellOf(float64(v), convert)
	case float64:
		if v == 0 {
			v = 0 // either zero may stand for a group that holds both
		}
		return Cell{Text: strconv.FormatFloat(v, 'f', -1, 64), Inexact: true}
	case Decimal:
		if strings.Contains(string(v), ".") {
			return Cell{Text: strings.TrimSuffix(strings.TrimRight(string(v), "0"), ".")}
		}
		return Cell{Text: string(v)}
	case string:
		return Cell{Text: quote(v)}
	case []byte:
		return Cell{Text: fmt.Sprintf(`\x%x`, v)}
	case time.Time:
		return Cell{Text: strings.TrimSuffix(v.UTC().Format("2006-01-02 15:04:05.999999"), " 00:00:00")}
	case Interval:
		return Cell{Text: fmt.Sprintf("%d months %d days %v", v.Months, v.Days, v.Time)}
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = cellOf(item, convert).Text
		}
		return Cell{Text: "[" + strings.Join(items, ", ") + "]"}
	case map[string]any:
		var items []string
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, name+": "+cellOf(v[name], convert).Text)
		}
		return Cell{Text: "{" + strings.Join(items, ", ") + "}"}
	default:
		return Cell{Text: fmt.Sprint(v)}
	}
}

// quote leaves text bare unless it could be taken for something else.
func quote(text string) string {
	if text == "" || text == "NULL" || text != strings.TrimSpace(text) || strings.ContainsAny(text, "|\"\r\n") {
		return strings.ReplaceAll(strconv.Quote(text), "|", `\x7c`)
	}
	return text
}

// tolerance is the relative error that summing floats in another order may cause.
const tolerance = 1e-10

func (c Cell) equal(other Cell) bool {
	if c.Text == other.Text {
		return true
	}
	if !c.Inexact && !other.Inexact {
		return false
	}
	a, errA := strconv.ParseFloat(c.Text, 64)
	b, errB := strconv.ParseFloat(other.Text, 64)
	return errA == nil && errB == nil && math.Abs(a-b) <= tolerance*min(math.Abs(a), math.Abs(b))
}
