package ingest

import (
	"strings"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// readings is a set of ways to read text.
type readings uint8

const (
	asBool  readings = 1 << iota
	asPoint          // a number with a decimal point
	asComma          // a number with a decimal comma
	asDayFirst
	asMonthFirst
	asTime

	asNumber   = asPoint | asComma
	asDate     = asDayFirst | asMonthFirst
	asAnything = asBool | asNumber | asDate | asTime
)

// oddLimit is how many values that fit no reading it takes to stop looking at a column.
const oddLimit = 16

// evidence is what the values of one column allow its type to be.
type evidence struct {
	ruledOut readings // by the values that fit some reading
	typed    int64    // values that fit some reading
	odd      int64    // values that fit none
	firstOdd place
	blanks   bool // "" or spaces, which are NULL unless the column is text

	integers     numberRange // of the values that both marks read alike
	point, comma numberRange // of the others
	clock        bool        // some date has a time of day, with no zone
	zone         bool
}

// place is a value and where it was seen.
type place struct {
	file string
	line int
	text string
}

// numberRange encloses some numbers.
type numberRange struct {
	finite    bool
	whole     int    // digits before the point
	scale     int    // digits after it, as written
	needed    int    // the same without trailing zeros
	magnitude uint64 // has as many bits as the longest integer; all 64 if that is no bigint
	floating  bool   // an exponent, NaN or an infinity
}

func (r *numberRange) merge(other numberRange) {
	*r = numberRange{
		finite: r.finite || other.finite, whole: max(r.whole, other.whole), scale: max(r.scale, other.scale),
		needed: max(r.needed, other.needed), magnitude: r.magnitude | other.magnitude,
		floating: r.floating || other.floating,
	}
}

// add takes in a number as SQL spells it, and reports whether it is one that a type can hold.
func (r *numberRange) add(text string) bool {
	if nonFinite(text) || strings.ContainsAny(text, "eE") {
		_, ok := scalar.ParseFloat(text, 64)
		r.floating, r.finite = r.floating || ok, r.finite || ok && !nonFinite(text)
		return ok
	}
	whole, scale, ok := scalar.DecimalShape(text)
	if !ok || whole > vector.MaxPrecision {
		return false
	}
	before, fraction, _ := strings.Cut(text, ".")
	one := numberRange{finite: true, whole: whole, scale: scale, needed: len(strings.TrimRight(fraction, "0")), magnitude: 1 << 63}
	if value, ok := scalar.ParseInt(before); ok || whole == 0 {
		one.magnitude = uint64(value ^ value>>63)
	}
	r.merge(one)
	return true
}

func (e *evidence) merge(other *evidence) {
	if e.odd == 0 {
		e.firstOdd = other.firstOdd
	}
	e.ruledOut |= other.ruledOut
	e.typed += other.typed
	e.odd += other.odd
	e.integers.merge(other.integers)
	e.point.merge(other.point)
	e.comma.merge(other.comma)
	e.blanks, e.clock, e.zone = e.blanks || other.blanks, e.clock || other.clock, e.zone || other.zone
}

// hopeless reports that the column is plainly text, so that its other values need no look.
func (e *evidence) hopeless() bool {
	return e.ruledOut == asAnything || e.odd > oddLimit && e.odd > e.typed
}

// observer gathers evidence from one chunk.
type observer struct {
	chunk      chunk
	file       string
	shortYears bool
	scratch    []byte
	notes      []string // for the user
}

// observe takes in a value, found at offset in the chunk, that may have the allowed readings.
func (o *observer) observe(e *evidence, text string, allowed readings, offset int) {
	fits := e.observePlain(text, allowed)
	if fits == 0 {
		if text = strings.TrimSpace(text); text == "" {
			e.blanks = true
			return
		}
		fits = o.readings(e, text, allowed)
	}
	if fits != 0 {
		e.typed++
		e.ruledOut |= asAnything &^ fits
	} else if e.odd++; e.odd == 1 && o.chunk.text != "" {
		const shown = 60
		e.firstOdd = place{o.file, o.chunk.lineAt(offset), strings.Clone(text[:min(len(text), shown)])}
	}
}

// observePlain is the fast path, for plain numbers and ISO dates. It returns 0 for other text.
func (e *evidence) observePlain(text string, allowed readings) readings {
	if e.ruledOut&asNumber != asNumber && allowed&asNumber != 0 {
		digits, whole, scale, ok := plainNumber(text)
		switch r := &e.point; {
		case ok && scale == 0:
			r = &e.integers
			r.finite, r.whole, r.magnitude = true, max(r.whole, whole), r.magnitude|uint64(digits^digits>>63)
			return asNumber & allowed
		case ok && (scale != 3 || e.ruledOut&asComma != 0): // 1.234 has two readings
			r.finite, r.whole, r.scale = true, max(r.whole, whole), max(r.scale, scale)
			for ; scale > r.needed && digits%10 == 0; scale-- {
				digits /= 10
			}
			if r.needed = max(r.needed, scale); r.needed == 0 {
				r.magnitude |= uint64(digits ^ digits>>63)
			}
			return asPoint & allowed
		}
	}
	if _, ok := plainDate(text); ok {
		return asDate & allowed
	}
	if _, zone, ok := plainMoment(text); ok && allowed&asDate != 0 {
		e.clock, e.zone = e.clock || !zone, e.zone || zone
		return asDate & allowed
	}
	return 0
}

func (o *observer) readings(e *evidence, text string, allowed readings) (fits readings) {
	if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		return asBool & allowed
	}
	if allowed&asNumber != 0 && !looksLikeCode(text) {
		if allowed&asPoint != 0 && o.addNumber(&e.point, text, '.') {
			fits |= asPoint
		}
		if allowed&asComma != 0 && o.addNumber(&e.comma, text, ',') {
			fits |= asComma
		}
		if fits != 0 {
			return fits
		}
	}
	m, ok := readMoment(&o.scratch, text, dayFirst, o.shortYears)
	if ok {
		fits = asDayFirst
	}
	if ok && startsWithDate(text) {
		fits = asDate
	} else if other, ok := readMoment(&o.scratch, text, monthFirst, o.shortYears); ok {
		m, fits = other, fits|asMonthFirst
	}
	if fits != 0 {
		e.clock, e.zone = e.clock || m.hasClock && !m.HasZone, e.zone || m.HasZone
		return fits & allowed
	}
	if _, ok := scalar.ParseTime(text); ok && len(text) >= len("12:00") { // shorter ones may be scores or ratios
		return asTime & allowed
	}
	return 0
}

func (o *observer) addNumber(r *numberRange, text string, mark byte) (ok bool) {
	o.scratch, ok = respell(o.scratch[:0], text, mark)
	return ok && r.add(view(o.scratch))
}
