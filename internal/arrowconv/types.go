// Package arrowconv converts between the engine's vectors and Apache Arrow.
package arrowconv

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

const uuidExtension = "arrow.uuid"

// Schema returns the Arrow schema of the fields.
func Schema(fields []vector.Field) *arrow.Schema { return arrow.NewSchema(arrowFields(fields), nil) }

func arrowFields(fields []vector.Field) []arrow.Field {
	out := make([]arrow.Field, len(fields))
	for i, field := range fields {
		out[i] = arrow.Field{Name: field.Name, Type: arrowType(field.Type), Nullable: true}
	}
	return out
}

func arrowType(t vector.Type) arrow.DataType {
	switch t.Kind {
	case vector.Bool:
		return arrow.FixedWidthTypes.Boolean
	case vector.Int:
		switch t.Bits {
		case 16:
			return arrow.PrimitiveTypes.Int16
		case 32:
			return arrow.PrimitiveTypes.Int32
		}
		return arrow.PrimitiveTypes.Int64
	case vector.Float:
		if t.Bits == 32 {
			return arrow.PrimitiveTypes.Float32
		}
		return arrow.PrimitiveTypes.Float64
	case vector.Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case vector.Text:
		return arrow.BinaryTypes.String
	case vector.Bytes:
		return arrow.BinaryTypes.Binary
	case vector.Date:
		return arrow.FixedWidthTypes.Date32
	case vector.Timestamp:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case vector.TimestampTZ:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	case vector.Time:
		return arrow.FixedWidthTypes.Time64us
	case vector.Interval:
		return arrow.FixedWidthTypes.MonthDayNanoInterval
	case vector.List:
		return arrow.ListOf(arrowType(t.Element()))
	case vector.Struct:
		return arrow.StructOf(arrowFields(t.Fields)...)
	default:
		return arrow.Null
	}
}

var plainTypes = map[arrow.Type]vector.Type{
	arrow.NULL: vector.NullType, arrow.BOOL: vector.BoolType,
	arrow.INT8: vector.SmallIntType, arrow.UINT8: vector.SmallIntType, arrow.INT16: vector.SmallIntType,
	arrow.UINT16: vector.IntegerType, arrow.INT32: vector.IntegerType,
	arrow.UINT32: vector.BigIntType, arrow.INT64: vector.BigIntType, arrow.UINT64: vector.DecimalOf(20, 0),
	arrow.FLOAT16: vector.RealType, arrow.FLOAT32: vector.RealType, arrow.FLOAT64: vector.DoubleType,
	arrow.STRING: vector.TextType, arrow.LARGE_STRING: vector.TextType, arrow.STRING_VIEW: vector.TextType,
	arrow.BINARY: vector.BytesType, arrow.LARGE_BINARY: vector.BytesType, arrow.BINARY_VIEW: vector.BytesType,
	arrow.FIXED_SIZE_BINARY: vector.BytesType,
	arrow.DATE32:            vector.DateType, arrow.DATE64: vector.DateType,
	arrow.TIME32: vector.TimeType, arrow.TIME64: vector.TimeType,
	arrow.DURATION: vector.IntervalType, arrow.INTERVAL_MONTH_DAY_NANO: vector.IntervalType,
}

// Type returns the type that holds every value of an Arrow type. Maps become
// lists of structs, and UUIDs and decimals of more than 38 digits become text.
func Type(t arrow.DataType) (vector.Type, error) { return typeAt(t, 0) }

func typeAt(t arrow.DataType, depth int) (vector.Type, error) {
	if depth > vector.MaxNesting {
		return vector.Type{}, fault.New(fault.TooLarge, "lists and structs nest more than %d deep", vector.MaxNesting)
	}
	switch t := t.(type) {
	case arrow.ExtensionType:
		if t.ExtensionName() == uuidExtension {
			return vector.TextType, nil
		}
		return typeAt(t.StorageType(), depth)
	case *arrow.DictionaryType:
		return typeAt(t.ValueType, depth)
	case arrow.DecimalType:
		precision, scale := t.GetPrecision(), t.GetScale()
		if t.ID() == arrow.DECIMAL256 && precision > vector.MaxPrecision {
			return vector.TextType, nil
		}
		if scale >= 0 && scale <= precision && precision <= vector.MaxPrecision {
			return vector.DecimalOf(uint8(precision), uint8(scale)), nil
		}
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return vector.TimestampType, nil
		}
		return vector.TimestampTZType, nil
	case arrow.ListLikeType:
		element, err := typeAt(t.Elem(), depth+1)
		return vector.ListOf(element), err
	case *arrow.StructType:
		fields := make([]vector.Field, t.NumFields())
		for i, field := range t.Fields() {
			member, err := typeAt(field.Type, depth+1)
			if err != nil {
				return vector.Type{}, err
			}
			fields[i] = vector.Field{Name: field.Name, Type: member}
		}
		return vector.StructOf(fields...), nil
	}
	if plain, ok := plainTypes[t.ID()]; ok {
		return plain, nil
	}
	return vector.Type{}, unsupported(t)
}

func unsupported(t arrow.DataType) error {
	return fault.New(fault.Unsupported, "values of the Arrow type %s are not supported", t)
}
