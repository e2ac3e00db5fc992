package scalar

import (
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/joinbus/joinbus/internal/vector"
)

// Interval is a length of time in three parts, since months and days vary in length.
type Interval struct{ Months, Days, Micros int64 }

// UnpackInterval reads the entries of a vector's High and Ints.
func UnpackInterval(high, total int64) Interval {
	months, days := high>>32, int64(int32(high))
	return Interval{months, days, total - (30*months+days)*Day}
}

// Pack returns the entries for a vector's High and Ints, and false if the interval is too long.
func (v Interval) Pack() (high, total int64, ok bool) {
	whole, _ := Widen(30*v.Months + v.Days).Mul(Widen(Day))
	sum, _ := whole.Add(Widen(v.Micros))
	over, total := sum.Split()
	return v.Months<<32 | int64(uint32(v.Days)), total, over == 0 && FitsInt(v.Months, 32) && FitsInt(v.Days, 32)
}

// Add adds part by part, and returns false on overflow.
func (v Interval) Add(other Interval) (Interval, bool) {
	micros := v.Micros + other.Micros
	return Interval{v.Months + other.Months, v.Days + other.Days, micros}, (v.Micros^micros)&(other.Micros^micros) >= 0
}

// Neg returns -v.
func (v Interval) Neg() Interval { return Interval{-v.Months, -v.Days, -v.Micros} }

// FractionalInterval carries a fraction of a month into days, and one of a day
// into microseconds. It returns false if a part is too large.
func FractionalInterval(months, days, micros float64) (Interval, bool) {
	// Rounding keeps a third of a month from becoming 9 days and 23:59:59.999999.
	round := func(value float64) float64 { return math.RoundToEven(value*1e6) / 1e6 }
	wholeMonths, monthFraction := math.Modf(months)
	wholeDays, dayFraction := math.Modf(days)
	carriedDays, carriedFraction := math.Modf(round(monthFraction * 30))
	rest := math.RoundToEven((dayFraction + carriedFraction) * Day)
	wholeDays += carriedDays + math.Trunc(rest/Day)
	micros = math.RoundToEven(micros + math.Mod(rest, Day))
	ok := math.Abs(wholeMonths) <= math.MaxInt32 && math.Abs(wholeDays) <= math.MaxInt32 && math.Abs(micros) < math.MaxInt64
	return Interval{int64(wholeMonths), int64(wholeDays), int64(micros)}, ok
}

// AddTo moves a timestamp by the months, stopping at the end of a shorter month,
// and then by the rest. It returns false if the result is out of range.
func (v Interval) AddTo(timestamp int64) (int64, bool) {
	days, clock := FloorDiv(timestamp, Day)
	if v.Months != 0 {
		year, month, day := Civil(days)
		years, months := FloorDiv(int64(month-1)+v.Months, 12)
		year, month = year+int(years), int(months)+1
		var ok bool
		if days, ok = MakeDate(year, month, min(day, MonthLength(year, month))); !ok {
			return 0, false
		}
	}
	days += v.Days + v.Micros/Day
	result := days*Day + clock + v.Micros%Day
	return result, MinDate-2 <= days && days <= MaxDate+2 && ValidTimestamp(result)
}

// AppendInterval appends PostgreSQL's form, as in "1 year 2 mons 3 days 04:05:06".
func AppendInterval(out []byte, v Interval) []byte {
	start, afterNegative := len(out), false
	begin := func(amount int64) {
		if len(out) > start {
			out = append(out, ' ')
		}
		if afterNegative && amount > 0 {
			out = append(out, '+')
		}
		afterNegative = amount < 0
	}
	for i, amount := range [...]int64{v.Months / 12, v.Months % 12, v.Days} {
		if amount == 0 {
			continue
		}
		begin(amount)
		out = append(strconv.AppendInt(out, amount, 10), [...]string{" year", " mon", " day"}[i]...)
		if amount != 1 {
			out = append(out, 's')
		}
	}
	if v.Micros != 0 || len(out) == start {
		begin(v.Micros)
		out = AppendTime(out, v.Micros)
	}
	return out
}

var (
	unitLengths = map[string]Interval{
		"microsecond": {Micros: 1}, "millisecond": {Micros: 1000}, "second": {Micros: Second}, "minute": {Micros: Minute},
		"hour": {Micros: Hour}, "day": {Days: 1}, "week": {Days: 7}, "month": {Months: 1}, "quarter": {Months: 3},
		"year": {Months: 12}, "decade": {Months: 120}, "century": {Months: 1200}, "millennium": {Months: 12000},
	}
	unitSpellings = map[string]string{
		"us": "microsecond", "usec": "microsecond", "ms": "millisecond", "msec": "millisecond", "s": "second", "sec": "second",
		"m": "minute", "min": "minute", "h": "hour", "hr": "hour", "d": "day", "w": "week", "mon": "month", "qtr": "quarter",
		"y": "year", "yr": "year", "centuries": "century", "millennia": "millennium",
	}
)

// Unit returns the full singular name and the length of a unit of time such as "Mins" or "year".
func Unit(word string) (name string, length Interval, ok bool) {
	word = strings.ToLower(word)
	for _, name := range [...]string{word, strings.TrimSuffix(word, "s")} {
		if full, short := unitSpellings[name]; short {
			name = full
		}
		if length, ok := unitLengths[name]; ok {
			return name, length, true
		}
	}
	return word, Interval{}, false
}

// intervalReader sums the terms of an interval.
type intervalReader struct {
	cursor
	sum Interval
}

func (r *intervalReader) add(term Interval, negative bool) {
	if negative {
		term = term.Neg()
	}
	sum, ok := r.sum.Add(term)
	r.sum = sum
	r.require(ok)
}

// quantity reads the digits of a number, which may have a fraction.
func (r *intervalReader) quantity() (whole int64, fraction float64) {
	digits, rest := cutDigits(r.rest)
	whole, ok := ParseInt(digits)
	if strings.HasPrefix(rest, ".") {
		decimals, _ := cutDigits(rest[1:])
		fraction, _ = strconv.ParseFloat("0."+decimals, 64)
		rest, ok = rest[1+len(decimals):], ok || digits == "" && decimals != ""
	}
	r.rest = rest
	r.require(ok)
	return whole, fraction
}

func (r *intervalReader) times(unit Interval, whole int64, fraction float64) Interval {
	months := fraction * float64(unit.Months)
	if unit.Months > 1 {
		months = math.RoundToEven(months)
	}
	part, _ := FractionalInterval(months, fraction*float64(unit.Days), fraction*float64(unit.Micros))
	r.require(whole < math.MaxInt64/max(unit.Micros, 1) && (unit.Micros != 0 || FitsInt(whole, 32)))
	return Interval{part.Months + whole*unit.Months, part.Days + whole*unit.Days, part.Micros + whole*unit.Micros}
}

func (r *intervalReader) term(bareUnit Interval) {
	var negative bool
	r.rest, negative = cutSign(r.rest)
	r.skip(' ')
	whole, fraction := r.quantity()
	switch {
	case strings.HasPrefix(r.rest, ":"):
		r.add(r.times(unitLengths["hour"], whole, fraction), negative)
		r.add(Interval{Micros: r.afterHours()}, negative)
		return
	case r.skip('-'):
		r.add(r.times(unitLengths["year"], whole, fraction), negative)
		months := r.number(1, 2)
		r.require(months < 12)
		r.add(Interval{Months: int64(months)}, negative)
		return
	}
	r.rest = strings.TrimLeft(r.rest, " ")
	rest := strings.TrimLeftFunc(r.rest, unicode.IsLetter)
	_, unit, ok := Unit(r.rest[:len(r.rest)-len(rest)])
	if len(rest) == len(r.rest) {
		// A number with no unit is the last term, or the days before a time.
		if unit, ok = bareUnit, rest == "" || strings.Contains(rest, ":"); rest != "" {
			unit = unitLengths["day"]
		}
	}
	r.rest = rest
	r.require(ok)
	r.add(r.times(unit, whole, fraction), negative)
}

// iso reads what follows the P of ISO 8601's P1Y2M3DT4H5M6S.
func (r *intervalReader) iso() {
	units := map[byte]string{'y': "year", 'm': "month", 'w': "week", 'd': "day"}
	for r.rest != "" && !r.failed {
		if r.skip('t') {
			units = map[byte]string{'h': "hour", 'm': "minute", 's': "second"}
		}
		negative := r.skip('-')
		whole, fraction := r.quantity()
		if r.require(r.rest != "" && units[r.rest[0]] != ""); !r.failed {
			r.add(r.times(unitLengths[units[r.rest[0]]], whole, fraction), negative)
			r.rest = r.rest[1:]
		}
	}
}

// ParseInterval reads PostgreSQL's, SQL's and ISO 8601's forms. A last number
// with no unit counts bareUnit: "second", unless SQL says otherwise, as in INTERVAL '3' MONTH.
func ParseInterval(text, bareUnit string) (vector.Value, bool) {
	text, ago := strings.CutSuffix(strings.ToLower(text), " ago")
	r := intervalReader{cursor: cursor{rest: strings.TrimLeft(text, "@ ")}}
	iso := r.skip('p')
	if r.require(r.rest != ""); iso {
		r.iso()
	}
	for r.rest != "" && !r.failed {
		r.term(unitLengths[bareUnit])
		r.rest = strings.TrimLeft(r.rest, ", ")
	}
	if ago {
		r.sum = r.sum.Neg()
	}
	high, total, ok := r.sum.Pack()
	return vector.Value{High: high, Int: total}, ok && r.done()
}
