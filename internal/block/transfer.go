package block

import (
	"iter"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// pieceBytes bounds the rows that are encoded at once, unless one row is larger.
const pieceBytes = 4 << 20

// Pieces cuts a batch of wide rows, so that its encodings stay small.
func Pieces(batch *vector.Batch) iter.Seq[*vector.Batch] {
	return func(yield func(*vector.Batch) bool) { yieldPieces(batch, yield) }
}

func yieldPieces(batch *vector.Batch, yield func(*vector.Batch) bool) bool {
	if batch.Len <= 1 || batch.Bytes() <= pieceBytes {
		return yield(batch)
	}
	half := batch.Len / 2
	return yieldPieces(batch.Slice(0, half), yield) && yieldPieces(batch.Slice(half, batch.Len), yield)
}

// CheckFields refuses types that the engine itself would never make. Types from outside pass it before Open sees them.
func CheckFields(fields []vector.Field) error { return checkFields(fields, 0) }

// CheckTypes is CheckFields for columns with no names.
func CheckTypes(types []vector.Type) error {
	fields := make([]vector.Field, len(types))
	for i, t := range types {
		fields[i].Type = t
	}
	return CheckFields(fields)
}

func checkFields(fields []vector.Field, depth int) error {
	if depth > vector.MaxNesting {
		return fault.New(fault.TooLarge, "a column's type nests deeper than the limit of %d", vector.MaxNesting)
	}
	for _, field := range fields {
		if !wellFormed(field.Type) {
			return fault.New(fault.Invalid, "the type of %q is not one that this release knows", field.Name)
		}
		if len(field.Type.Fields) > 0 {
			if err := checkFields(field.Type.Fields, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func wellFormed(t vector.Type) bool {
	switch t.Kind {
	case vector.Int:
		return t.Equal(vector.SmallIntType) || t.Equal(vector.IntegerType) || t.Equal(vector.BigIntType)
	case vector.Float:
		return t.Equal(vector.RealType) || t.Equal(vector.DoubleType)
	case vector.Decimal:
		return t.Equal(vector.DecimalOf(t.Precision, t.Scale)) && max(t.Scale, 1) <= t.Precision && t.Precision <= vector.MaxPrecision
	case vector.List, vector.Struct:
		return t.Bits|t.Precision|t.Scale == 0 && (t.Kind == vector.Struct || len(t.Fields) == 1)
	default:
		return t.Kind < vector.List && t.Equal(vector.Type{Kind: t.Kind})
	}
}
