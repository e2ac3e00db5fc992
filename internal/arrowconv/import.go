package arrowconv

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// Fields returns the columns of an Arrow schema.
func Fields(schema *arrow.Schema) ([]vector.Field, error) {
	row, err := typeAt(arrow.StructOf(schema.Fields()...), -1)
	return row.Fields, err
}

// Batch copies a record whose schema has these Fields.
func Batch(fields []vector.Field, record arrow.RecordBatch) (*vector.Batch, error) {
	batch := &vector.Batch{Len: int(record.NumRows()), Columns: make([]*vector.Vector, len(fields))}
	for i, field := range fields {
		var err error
		if batch.Columns[i], err = Vector(field.Type, record.Column(i)); err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
	}
	return batch, nil
}

// Vector copies an array into a vector of the array's Type. As Parquet has them,
// integers may also stand for decimals, bytes for text or intervals, and a
// struct for the list that is its only member.
func Vector(t vector.Type, values arrow.Array) (*vector.Vector, error) {
	if extension, ok := values.(array.ExtensionArray); ok {
		values = extension.Storage()
	}
	v := &vector.Vector{Type: t, Len: values.Len()}
	if values.NullN() > 0 || t.Kind == vector.Null {
		nulls := v.NullMask()
		for row := range nulls {
			nulls[row] = t.Kind == vector.Null || values.IsNull(row)
		}
	}
	var err error
	switch values := values.(type) {
	case *array.Dictionary:
		return importCoded(v, values)
	case array.ListLike:
		err = importList(v, values)
	case *array.Struct:
		if t.Kind == vector.List {
			return Vector(t, values.Field(0))
		}
		err = importStruct(v, values)
	case *array.Float16:
		v.Floats = make([]float64, v.Len)
		for row, value := range values.Values() {
			v.Floats[row] = float64(value.Float32())
		}
	case *array.Float32:
		v.Floats = converted[float64](values.Float32Values())
	case *array.Float64:
		v.Floats = slices.Clone(values.Float64Values())
	default:
		if t.Class() == vector.TextClass {
			err = importTexts(v, values)
		} else if err = importInts(v, values); err == nil {
			err = finishInts(v, values.DataType())
		}
	}
	return v, err
}

func importInts(v *vector.Vector, values arrow.Array) error {
	switch values := values.(type) {
	case *array.Int8:
		v.Ints = converted[int64](values.Values())
	case *array.Int16:
		v.Ints = converted[int64](values.Values())
	case *array.Uint8:
		v.Ints = converted[int64](values.Values())
	case *array.Uint16:
		v.Ints = converted[int64](values.Values())
	case *array.Uint32:
		v.Ints = converted[int64](values.Values())
	case *array.Int32, *array.Date32, *array.Time32, *array.Decimal32:
		v.Ints = converted[int64](arrow.GetValues[int32](values.Data(), 1))
	case *array.Int64, *array.Date64, *array.Time64, *array.Timestamp, *array.Duration, *array.Decimal64:
		v.Ints = slices.Clone(arrow.GetValues[int64](values.Data(), 1))
	case *array.Null:
		v.Ints = make([]int64, v.Len)
	case *array.Boolean:
		return importEach(v, func(row int) (int64, int64, bool) { return 0, int64(vector.Bit(values.Value(row))), true })
	case *array.Uint64:
		return importEach(v, func(row int) (int64, int64, bool) {
			return int64(values.Value(row) >> 63), int64(values.Value(row)), true
		})
	case *array.Decimal128:
		return importEach(v, func(row int) (int64, int64, bool) {
			high, low := scalar.Int128{Hi: values.Value(row).HighBits(), Lo: values.Value(row).LowBits()}.Split()
			return high, low, true
		})
	case *array.Decimal256:
		return importEach(v, func(row int) (int64, int64, bool) {
			words := values.Value(row).Array()
			high, low := scalar.Int128{Hi: int64(words[1]), Lo: words[0]}.Split()
			return high, low, values.Value(row).FitsInPrecision(vector.MaxPrecision)
		})
	case *array.MonthDayNanoInterval:
		return importEach(v, func(row int) (int64, int64, bool) {
			value := values.Value(row)
			return scalar.Interval{Months: int64(value.Months), Days: int64(value.Days), Micros: value.Nanoseconds / nanosPerMicro}.Pack()
		})
	case *array.FixedSizeBinary:
		return importEach(v, func(row int) (int64, int64, bool) {
			part := func(i int) int64 { return int64(int32(binary.LittleEndian.Uint32(values.Value(row)[4*i:]))) }
			return scalar.Interval{Months: part(0), Days: part(1), Micros: int64(uint32(part(2))) * 1000}.Pack()
		})
	default:
		return unsupported(values.DataType())
	}
	return nil
}

func importEach(v *vector.Vector, value func(row int) (high, low int64, ok bool)) error {
	v.Ints = make([]int64, v.Len)
	for row := range v.Ints {
		if v.IsNull(row) {
			continue
		}
		high, low, ok := value(row)
		if !ok {
			return outOfRange(v.Type)
		}
		if v.Ints[row] = low; high != 0 {
			if v.High == nil {
				v.High = make([]int64, v.Len)
			}
			v.High[row] = high
		}
	}
	return nil
}

func outOfRange(t vector.Type) error {
	return fault.New(fault.Data, "a value is out of range for type %s", t)
}

// finishInts zeroes NULL rows, changes to the engine's units, and checks ranges that kernels rely on.
func finishInts(v *vector.Vector, t arrow.DataType) error {
	for row, null := range v.Nulls {
		if null {
			v.Ints[row] = 0
		}
	}
	if v.Len == 0 {
		return nil
	}
	multiplier, divisor := int64(1), int64(1)
	if timed, ok := t.(arrow.TemporalWithUnit); ok {
		nanos := int64(timed.TimeUnit().Multiplier())
		multiplier, divisor = max(nanos/nanosPerMicro, 1), max(nanosPerMicro/nanos, 1)
	} else if t.ID() == arrow.DATE64 {
		divisor = scalar.Day / 1000
	}
	for row := 0; multiplier != divisor && row < v.Len; row++ {
		scaled := v.Ints[row] * multiplier
		if scaled/multiplier != v.Ints[row] {
			return outOfRange(v.Type)
		}
		v.Ints[row], _ = scalar.FloorDiv(scaled, divisor)
	}
	v.Bounds = vector.MinMax(v.Ints)
	if !inRange(v) {
		return outOfRange(v.Type)
	}
	return nil
}

func inRange(v *vector.Vector) bool {
	low, high := v.Bounds.Min, v.Bounds.Max
	switch v.Type.Kind {
	case vector.Date:
		return scalar.ValidDate(low) && scalar.ValidDate(high)
	case vector.Timestamp, vector.TimestampTZ:
		return scalar.ValidTimestamp(low) && scalar.ValidTimestamp(high)
	case vector.Time:
		return low >= 0 && high <= scalar.Day
	case vector.Decimal:
		for row, upper := range v.High {
			if !scalar.Join(upper, v.Ints[row]).Fits(v.Type.Precision) {
				return false
			}
		}
		return v.High != nil || scalar.Widen(low).Fits(v.Type.Precision) && scalar.Widen(high).Fits(v.Type.Precision)
	default:
		return true
	}
}

const uuidLength = 36

func importTexts(v *vector.Vector, values arrow.Array) error {
	v.Texts = make([]string, v.Len)
	var text func(row int) string
	switch values := values.(type) {
	case array.BinaryLike:
		return importPacked(v, values)
	case *array.StringView:
		text = func(row int) string { return strings.Clone(values.Value(row)) }
	case *array.BinaryView:
		text = func(row int) string { return string(values.Value(row)) }
	case *array.Decimal256:
		text = func(row int) string {
			return values.Value(row).ToString(values.DataType().(arrow.DecimalType).GetScale())
		}
	case *array.FixedSizeBinary:
		text = func(row int) string { return string(values.Value(row)) }
		if v.Type.Kind == vector.Text {
			var all strings.Builder // one allocation, which its strings share
			all.Grow(v.Len * uuidLength)
			text = func(row int) string {
				all.WriteString(uuid.UUID(values.Value(row)).String())
				return all.String()[all.Len()-uuidLength:]
			}
		}
	default:
		return unsupported(values.DataType())
	}
	for row := range v.Texts {
		if !v.IsNull(row) {
			v.Texts[row] = text(row)
		}
	}
	return nil
}

// importPacked makes one copy of strings that lie end to end.
func importPacked(v *vector.Vector, values array.BinaryLike) error {
	if v.Len == 0 {
		return nil
	}
	data := string(values.ValueBytes())
	valid := utf8.ValidString(data)
	if values.DataType().ID() == arrow.STRING || values.DataType().ID() == arrow.BINARY {
		valid = cut(v.Texts, data, arrow.GetOffsets[int32](values.Data(), 1)) && valid
	} else {
		valid = cut(v.Texts, data, arrow.GetOffsets[int64](values.Data(), 1)) && valid
	}
	if !valid && v.Type.Kind == vector.Text {
		return fault.New(fault.Data, "the text is not valid UTF-8")
	}
	return nil
}

// cut divides data at the offsets, and reports whether it left every character whole.
func cut[T int32 | int64](texts []string, data string, offsets []T) bool {
	whole := true
	for row := range texts {
		text := data[offsets[row]-offsets[0] : offsets[row+1]-offsets[0]]
		texts[row], whole = text, whole && (text == "" || utf8.RuneStart(text[0]))
	}
	return whole
}

func importCoded(v *vector.Vector, values *array.Dictionary) (*vector.Vector, error) {
	entries, err := Vector(v.Type, values.Dictionary())
	if err != nil {
		return nil, err
	}
	indices, err := Vector(vector.BigIntType, values.Indices())
	if err != nil {
		return nil, err
	}
	if entries.Len == 0 && values.NullN() == v.Len {
		return vector.Repeat(v.Type, vector.NullValue, v.Len), nil
	}
	if indices.Bounds.Min < 0 || indices.Bounds.Max >= int64(entries.Len) {
		return nil, fault.New(fault.Corrupt, "a code lies outside its dictionary")
	}
	codes := converted[int32](indices.Ints)
	if v.Type.Class() == vector.TextClass && entries.Dict == nil && entries.Nulls == nil {
		v.Codes, v.Dict = codes, &vector.Dict{Values: entries.Texts}
		return v, nil
	}
	plain := vector.New(v.Type)
	plain.AppendRows(entries, codes)
	addNulls(plain, v.Nulls)
	return plain, nil
}

func importList(v *vector.Vector, values array.ListLike) error {
	// Elements under NULL rows are dropped, and list views need not be in order.
	var picked []int32
	inOrder := true
	v.Offsets = make([]int32, v.Len+1)
	for row := range v.Len {
		start, end := values.ValueOffsets(row)
		for element := start; element < end && !v.IsNull(row); element++ {
			inOrder = inOrder && element == int64(len(picked))
			picked = append(picked, int32(element))
		}
		v.Offsets[row+1] = int32(len(picked))
	}
	elements, err := Vector(v.Type.Element(), values.ListValues())
	if err != nil {
		return err
	}
	v.Children = []*vector.Vector{elements}
	if !inOrder || len(picked) != elements.Len {
		v.Children[0] = vector.New(elements.Type)
		v.Children[0].Gather(elements, picked)
	}
	return nil
}

func importStruct(v *vector.Vector, values *array.Struct) error {
	for i, field := range v.Type.Fields {
		member, err := Vector(field.Type, values.Field(i))
		if err != nil {
			return err
		}
		if member.Len != v.Len {
			return fault.New(fault.Corrupt, "the members of a struct differ in length")
		}
		addNulls(member, v.Nulls)
		v.Children = append(v.Children, member)
	}
	return nil
}

// addNulls makes more rows NULL, in a struct's members too.
func addNulls(v *vector.Vector, nulls []bool) {
	for row, null := range nulls {
		if null {
			v.NullMask()[row] = true
		}
	}
	for i := 0; v.Type.Kind == vector.Struct && i < len(v.Children); i++ {
		addNulls(v.Children[i], nulls)
	}
}
