package ingest

import (
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// builder turns the text of one column's values into a vector.
type builder struct {
	v       *vector.Vector
	name    string
	style   style
	notNull bool
	leaves  int
	members []*builder // a struct's, or a list's one element
	names   nameIndex
	nulls   []int32 // the NULL rows, until finish
	keyText string  // see jsonScanner.sameKey
	scratch []byte
}

func newBuilder(name string, t vector.Type, s *shape) *builder {
	b := &builder{v: &vector.Vector{Type: t}, name: name, style: s.style, leaves: leaves(t), names: indexFields(t.Fields)}
	for _, field := range t.Fields {
		inner := s.find(field.Name)
		if t.Kind == vector.List && s.element != nil {
			inner = s.element
		}
		member := newBuilder(field.Name, field.Type, inner)
		b.members, b.v.Children = append(b.members, member), append(b.v.Children, member.v)
	}
	b.reset()
	return b
}

func (b *builder) reset() {
	b.v.Reset(0)
	b.nulls, b.keyText = b.nulls[:0], ""
	for _, member := range b.members {
		member.reset()
	}
}

// finish returns the vector, which lasts until reset.
func (b *builder) finish() *vector.Vector {
	for _, row := range b.nulls {
		b.v.NullMask()[row] = true
	}
	if b.v.High != nil {
		b.v.High = append(b.v.High, make([]int64, b.v.Len-len(b.v.High))...)
	}
	for _, member := range b.members {
		member.finish()
	}
	return b.v
}

func (b *builder) addInt(value int64) {
	b.v.Ints = append(b.v.Ints, value)
	b.v.Len++
}

func (b *builder) addText(text string) {
	b.v.Texts = append(b.v.Texts, text)
	b.v.Len++
}

// endList adds the list of the elements that were added since the last.
func (b *builder) endList() {
	b.v.Offsets = append(b.v.Offsets, int32(b.members[0].v.Len))
	b.v.Len++
}

var errNull = fault.New(fault.Data, "there is no value, but the column is NOT NULL")

func (b *builder) addNull() error {
	if b.notNull {
		return errNull
	}
	b.addValue(vector.NullValue)
	return nil
}

func (b *builder) addValue(value vector.Value) {
	v := b.v
	if value.Null {
		b.nulls = append(b.nulls, int32(v.Len))
	}
	switch v.Type.Class() {
	case vector.IntClass:
		if value.High != 0 {
			v.High = append(append(v.High, make([]int64, v.Len-len(v.High))...), value.High)
		}
		b.addInt(value.Int)
	case vector.FloatClass:
		v.Floats = append(v.Floats, value.Float)
		v.Len++
	case vector.TextClass:
		b.addText(value.Text)
	case vector.ListClass:
		for _, item := range value.Items {
			b.members[0].addValue(item)
		}
		b.endList()
	case vector.StructClass:
		for i, member := range b.members {
			if value.Null {
				member.addValue(value)
			} else {
				member.addValue(value.Items[i])
			}
		}
		v.Len++
	}
}

var powersOfTen = func() (powers [19]int64) {
	for i := range powers {
		powers[i] = int64(scalar.Pow10(i).Lo)
	}
	return powers
}()

// add converts a value's text, which must stay unchanged while the vector is in use.
func (b *builder) add(text string) error {
	switch t := &b.v.Type; t.Kind {
	case vector.Text:
		b.addText(text)
		return nil
	case vector.Int:
		if digits, _, scale, ok := plainNumber(text); ok && scale == 0 && scalar.FitsInt(digits, t.Bits) {
			b.addInt(digits)
			return nil
		}
	case vector.Decimal:
		digits, whole, scale, ok := plainNumber(text)
		if ok && scale <= int(t.Scale) && whole+int(t.Scale) <= min(int(t.Precision), 18) && (scale == 0 || b.style.mark == '.') {
			b.addInt(digits * powersOfTen[int(t.Scale)-scale])
			return nil
		}
	case vector.Date:
		if days, ok := plainDate(text); ok {
			b.addInt(days)
			return nil
		}
	case vector.Timestamp, vector.TimestampTZ:
		if micros, _, ok := plainMoment(text); ok {
			b.addInt(micros)
			return nil
		}
	}
	return b.addSpelled(text)
}

func (b *builder) addSpelled(text string) (err error) {
	t, trimmed := b.v.Type, strings.TrimSpace(text)
	var value vector.Value
	switch {
	case t.Kind == vector.Bytes:
		value, err = scalar.Parse(t, text)
	case trimmed == "":
		return b.addNull()
	case isNumber(t):
		value, err = b.number(trimmed)
	case t.Kind == vector.Date || t.Kind == vector.Timestamp || t.Kind == vector.TimestampTZ:
		value.Int, err = b.moment(trimmed)
	case t.Kind == vector.List && trimmed[0] == '[', t.Kind == vector.Struct && trimmed[0] == '{':
		return addJSON(b, trimmed)
	default:
		value, err = scalar.Parse(t, trimmed)
	}
	if err == nil {
		b.addValue(value)
	}
	return err
}

func (b *builder) invalid(text, advice string) error {
	return fault.New(fault.Data, "%.60q is not a value of type %s%s", text, b.v.Type, advice)
}

func (b *builder) number(text string) (vector.Value, error) {
	mark := b.style.mark
	if mark == 0 {
		var point, comma bool
		b.scratch, point = respell(b.scratch[:0], text, '.')
		b.scratch, comma = respell(b.scratch[:0], text, ',')
		if mark = '.'; point && comma && strings.ContainsAny(text, ".,") {
			return vector.Value{}, fault.New(fault.Data,
				"%q could have a decimal point or a decimal comma; say which with --decimal . or --decimal ,", text)
		} else if comma {
			mark = ','
		}
	}
	var ok bool
	if b.scratch, ok = respell(b.scratch[:0], text, mark); !ok {
		return vector.Value{}, b.invalid(text, "")
	}
	t, number := b.v.Type, view(b.scratch)
	if t.Kind == vector.Float {
		return scalar.Parse(t, number)
	}
	if !exactAt(number, t.Scale) {
		return vector.Value{}, b.invalid(text, ": digits would be lost")
	}
	if t.Kind == vector.Decimal {
		return scalar.Parse(t, number)
	}
	digits, ok := scalar.ParseDecimal(number, vector.MaxPrecision, 0)
	if value := digits.Value(); ok && value.High == 0 && scalar.FitsInt(value.Int, t.Bits) {
		return value, nil
	}
	return vector.Value{}, b.invalid(text, ": it is out of range")
}

// exactAt reports whether a number has only zeros past scale digits after its point.
func exactAt(number string, scale uint8) bool {
	_, written, _ := scalar.DecimalShape(number)
	if exponent := strings.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	for i := len(number) - 1; i >= 0 && written > int(scale); i-- {
		if isDigit(number[i]) {
			if written--; number[i] != '0' {
				return false
			}
		}
	}
	return true
}

func (b *builder) moment(text string) (int64, error) {
	m, ok := readMoment(&b.scratch, text, b.style.order, b.style.shortYears)
	if b.style.order == "" && !startsWithDate(text) {
		other, otherOK := readMoment(&b.scratch, text, monthFirst, false)
		if ok && otherOK && other != m {
			return 0, fault.New(fault.Data, "%q could have the day or the month first; say which with --date-order dmy or --date-order mdy", text)
		} else if otherOK {
			m, ok = other, true
		}
	}
	if !ok { // years before 1 and after 9999
		m.Moment, ok = scalar.ParseTimestamp(text)
	}
	days, clock := scalar.FloorDiv(m.Local, scalar.Day)
	switch kind := b.v.Type.Kind; {
	case !ok:
		return 0, b.invalid(text, "")
	case kind == vector.TimestampTZ:
		return m.UTC, nil
	case kind == vector.Timestamp && m.Local != m.UTC:
		return 0, b.invalid(text, ": its time zone would be lost")
	case kind == vector.Timestamp:
		return m.Local, nil
	case clock != 0:
		return 0, b.invalid(text, ": its time of day would be lost")
	default:
		return days, nil
	}
}
