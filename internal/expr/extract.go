package expr

import (
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

const extract = "extract"

func extractFunctions() []function {
	var table []function
	for _, source := range []string{"date", "moment", "time", "interval"} {
		run := extractKernel
		if source == "interval" {
			run = exacts(extractFromInterval)
		}
		table = append(table,
			safe(extract, "text "+source, run).bound(bindExtract),
			macro("date_part", "text "+source, func(_ string, args []*Expr) (*Expr, error) {
				e, err := bindExtract(extract, args)
				if err != nil {
					return nil, err
				}
				return Cast(e, vector.DoubleType)
			}))
	}
	return table
}

// eraYear counts as people do: the year before 1 is -1.
func eraYear(year int) int64 { return int64(year) - bit(year < 1) }

func ordinalPeriod(year int, length int64) int64 {
	if year < 1 {
		return -(int64(-year)/length + 1)
	}
	return (int64(year)-1)/length + 1
}

func yearOf(days int64) int {
	year, _, _ := scalar.Civil(days)
	return year
}

func monthOf(days int64) int64 {
	_, month, _ := scalar.Civil(days)
	return int64(month)
}

func dayOfYear(days int64) int64 { return days - scalar.Days(yearOf(days), 1, 1) + 1 }

// thursday returns the day of a week that decides its ISO year.
func thursday(days int64) int64 { return days - weekday(days) + 3 }

var dateFields = map[string]func(days int64) int64{
	"year":    func(days int64) int64 { return eraYear(yearOf(days)) },
	"quarter": func(days int64) int64 { return (monthOf(days) + 2) / 3 },
	"month":   monthOf,
	"day": func(days int64) int64 {
		_, _, day := scalar.Civil(days)
		return int64(day)
	},
	"dow":        func(days int64) int64 { return weekday(days + 1) },
	"isodow":     func(days int64) int64 { return weekday(days) + 1 },
	"doy":        dayOfYear,
	"week":       func(days int64) int64 { return (dayOfYear(thursday(days)) + 6) / 7 },
	"isoyear":    func(days int64) int64 { return eraYear(yearOf(thursday(days))) },
	"decade":     func(days int64) int64 { return roundDown(int64(yearOf(days)), 10) / 10 },
	"century":    func(days int64) int64 { return ordinalPeriod(yearOf(days), 100) },
	"millennium": func(days int64) int64 { return ordinalPeriod(yearOf(days), 1000) },
}

func withinMinute(micros int64) int64 { return micros % scalar.Minute }

// The fields of seconds all count microseconds; their scales tell them apart.
var (
	clockFields = map[string]func(micros int64) int64{
		"hour":   func(micros int64) int64 { return micros / scalar.Hour },
		"minute": func(micros int64) int64 { return micros / scalar.Minute % 60 },
		"second": withinMinute, "millisecond": withinMinute, "microsecond": withinMinute,
	}
	fieldScales = map[string]int{"second": 6, "millisecond": 3, "epoch": 6}
)

func bindExtract(name string, args []*Expr) (*Expr, error) {
	if !args[0].isValue() {
		return nil, fault.New(fault.Unsupported, "the field to extract must be a constant")
	}
	field, _, isUnit := scalar.Unit(args[0].Value.Text)
	source, ofDate := args[1], dateFields[field] != nil
	kind := source.Type.Kind
	if !ofDate && clockFields[field] == nil && field != "epoch" ||
		ofDate && (kind == vector.Time || kind == vector.Interval && !isUnit) {
		return nil, fault.New(fault.Invalid, "type %s has no field %.80q", source.Type, strings.ToLower(field))
	}
	t := decimalType(10, fieldScales[field])
	if field == "epoch" {
		t = decimalType(19, fieldScales[field])
	}
	switch {
	case kind == vector.Date && field == "epoch":
		return build("*", decimalType(15, 0), build(CastTo, decimalType(10, 0), build("-", vector.IntegerType, source, Literal(vector.DateType, vector.Value{}))),
			Literal(decimalType(5, 0), vector.Value{Int: scalar.Day / scalar.Second})), nil
	case kind == vector.Interval || field == "epoch":
	case ofDate:
		source = build(CastTo, vector.DateType, source)
	case kind == vector.Date:
		source = build(CastTo, vector.TimeType, build(CastTo, vector.TimestampType, source))
	default:
		source = build(CastTo, vector.TimeType, source)
	}
	return build(name, t, Text(field), source), nil
}

// maxTabulatedDays is the longest span of dates for which a field is looked up rather than computed.
const maxTabulatedDays = 1 << 15

// dateTable holds a field's value for each day of a span.
type dateTable struct {
	first  int64
	values []int32
	bounds vector.Bounds
	rows   int // computed directly since the table was made
}

func extractKernel(c *call) *vector.Vector {
	name, source := c.text(0), c.args[1]
	if name == "epoch" {
		return c.relabel(source.Vector)
	}
	out, field := c.start(), clockFields[name]
	if source.Type.Kind == vector.Date {
		field = dateFields[name]
		if table := kept[dateTable](c); table.covers(boundsOf(source), c.n, field) {
			results := out.Ints[:len(source.Ints)]
			for i, days := range source.Ints {
				results[i] = int64(table.values[days-table.first])
			}
			out.Bounds = table.bounds
			return out
		}
	}
	for i, value := range source.Ints {
		out.Ints[i] = field(value)
	}
	return out
}

// covers reports whether the table holds the span. It is remade once as many rows have missed it as it would have entries.
func (t *dateTable) covers(span vector.Bounds, rows int, field func(int64) int64) bool {
	if span.Min >= t.first && span.Max < t.first+int64(len(t.values)) {
		return true
	}
	if len(t.values) > 0 {
		span.Min, span.Max = min(span.Min, t.first), max(span.Max, t.first+int64(len(t.values))-1)
	}
	if t.rows += rows; uint64(span.Max-span.Min) >= uint64(min(t.rows, maxTabulatedDays)) {
		return false
	}
	t.first, t.values, t.rows = span.Min, t.values[:0], 0
	t.bounds = vector.Bounds{Known: true, Min: field(span.Min), Max: field(span.Min)}
	for offset := range span.Max - span.Min + 1 {
		value := field(span.Min + offset)
		t.values = append(t.values, int32(value))
		t.bounds.Min, t.bounds.Max = min(t.bounds.Min, value), max(t.bounds.Max, value)
	}
	return true
}

func extractFromInterval(c *call) (scalar.Int128, bool) {
	name, v := c.text(0), c.interval(1)
	if field := clockFields[name]; field != nil {
		return scalar.Widen(field(v.Micros)), true
	}
	switch name {
	case "epoch":
		// A whole year counts 365.25 days, not twelve months of 30.
		return scalar.Widen(c.int(1)).Add(scalar.Widen(v.Months / 12 * (5*scalar.Day + 6*scalar.Hour)))
	case "month":
		return scalar.Widen(v.Months % 12), true
	case "quarter":
		return scalar.Widen(v.Months%12/3 + 1), true
	}
	_, unit, _ := scalar.Unit(name)
	if unit.Days != 0 {
		return scalar.Widen(v.Days / unit.Days), true
	}
	return scalar.Widen(v.Months / unit.Months), true
}
