package arrowconv

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

const nanosPerMicro = 1000

// Record copies a batch into a record of a schema that Schema made. Where the
// schema has text and the batch another type, the values are spelled out.
func Record(schema *arrow.Schema, batch *vector.Batch) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(batch.Columns))
	for i, v := range batch.Columns {
		data, err := export(schema.Field(i).Type, v)
		if err != nil {
			return nil, err
		}
		columns[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(schema, columns, int64(batch.Len)), nil
}

func export(t arrow.DataType, v *vector.Vector) (arrow.ArrayData, error) {
	if t.ID() == arrow.NULL {
		return array.NewNull(v.Len).Data(), nil
	}
	var validity *memory.Buffer
	nulls := 0
	if v.HasNulls() {
		validity = bitmap(v.Nulls, true)
		nulls = v.Len - bitutil.CountSetBits(validity.Bytes(), 0, v.Len)
	}
	var (
		buffers  []*memory.Buffer
		children []*vector.Vector
		err      error
	)
	switch t.ID() {
	case arrow.STRING, arrow.BINARY:
		buffers, err = exportTexts(v)
	case arrow.INTERVAL_MONTH_DAY_NANO:
		buffers, err = exportIntervals(v)
	case arrow.LIST:
		offsets, elements := exportList(v)
		buffers, children = []*memory.Buffer{buffer(offsets)}, []*vector.Vector{elements}
	case arrow.STRUCT:
		children = v.Children
	default:
		buffers = []*memory.Buffer{exportFixed(t, v)}
	}
	members := make([]arrow.ArrayData, len(children))
	for i := 0; i < len(children) && err == nil; i++ {
		members[i], err = export(t.(arrow.NestedType).Fields()[i].Type, children[i])
	}
	if err != nil {
		return nil, err
	}
	return array.NewData(t, v.Len, slices.Insert(buffers, 0, validity), members, nulls, 0), nil
}

func buffer[T arrow.FixedWidthType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
}

// bitmap sets the bit of each value that is not unset.
func bitmap[T comparable](values []T, unset T) *memory.Buffer {
	bits := make([]byte, (len(values)+7)/8)
	for i, value := range values {
		bits[i/8] |= byte(vector.Bit(value != unset)) << (i % 8)
	}
	return memory.NewBufferBytes(bits)
}

type number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

func converted[Out, In number](values []In) []Out {
	out := make([]Out, len(values))
	for i, value := range values {
		out[i] = Out(value)
	}
	return out
}

func exportFixed(t arrow.DataType, v *vector.Vector) *memory.Buffer {
	switch t.ID() {
	case arrow.BOOL:
		return bitmap(v.Ints, 0)
	case arrow.INT16:
		return buffer(converted[int16](v.Ints))
	case arrow.INT32, arrow.DATE32:
		return buffer(converted[int32](v.Ints))
	case arrow.FLOAT32:
		return buffer(converted[float32](v.Floats))
	case arrow.FLOAT64:
		return buffer(slices.Clone(v.Floats))
	case arrow.DECIMAL128:
		values := make([]decimal128.Num, v.Len)
		for i, low := range v.Ints {
			digits := scalar.Join(v.HighAt(i), low)
			values[i] = decimal128.New(digits.Hi, digits.Lo)
		}
		return buffer(values)
	default:
		return buffer(slices.Clone(v.Ints))
	}
}

func exportTexts(v *vector.Vector) ([]*memory.Buffer, error) {
	isText, size := v.Type.Class() == vector.TextClass, 0
	for row := 0; isText && row < v.Len; row++ {
		size += len(v.Text(row))
	}
	offsets, data := make([]int32, v.Len+1), make([]byte, 0, min(size, math.MaxInt32))
	for row := range v.Len {
		switch {
		case v.IsNull(row):
		case isText:
			data = append(data, v.Text(row)...)
		default:
			data = scalar.Append(data, v, row)
		}
		if len(data) > math.MaxInt32 {
			return nil, fault.New(fault.TooLarge, "one batch holds more than 2 GiB of text, which is too much for Arrow")
		}
		offsets[row+1] = int32(len(data))
	}
	return []*memory.Buffer{buffer(offsets), memory.NewBufferBytes(data)}, nil
}

func exportIntervals(v *vector.Vector) ([]*memory.Buffer, error) {
	values := make([]arrow.MonthDayNanoInterval, v.Len)
	for row, total := range v.Ints {
		if v.IsNull(row) {
			continue
		}
		interval := scalar.UnpackInterval(v.HighAt(row), total)
		nanos := interval.Micros * nanosPerMicro
		if nanos/nanosPerMicro != interval.Micros {
			return nil, fault.New(fault.Data, "the interval %s has too many hours for Arrow", scalar.Append(nil, v, row))
		}
		values[row] = arrow.MonthDayNanoInterval{Months: int32(interval.Months), Days: int32(interval.Days), Nanoseconds: nanos}
	}
	return []*memory.Buffer{buffer(values)}, nil
}

// exportList leaves out the elements under NULL rows, which Parquet cannot store.
func exportList(v *vector.Vector) ([]int32, *vector.Vector) {
	offsets := make([]int32, v.Len+1)
	for row := range v.Len {
		offsets[row+1] = offsets[row]
		if !v.IsNull(row) {
			offsets[row+1] += v.Offsets[row+1] - v.Offsets[row]
		}
	}
	if offsets[v.Len] == v.Offsets[v.Len]-v.Offsets[0] {
		return offsets, v.Elements()
	}
	elements := vector.New(v.Type.Element())
	for row := range v.Len {
		if !v.IsNull(row) {
			elements.Append(v.Children[0].Slice(int(v.Offsets[row]), int(v.Offsets[row+1])))
		}
	}
	return offsets, elements
}
