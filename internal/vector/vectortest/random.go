// Package vectortest makes seeded random columns for tests.
package vectortest

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/joinbus/joinbus/internal/vector"
)

// Types has a type for each way of storing values.
var Types = []vector.Type{
	vector.BigIntType, vector.DoubleType, vector.DecimalOf(vector.MaxPrecision, 2), vector.TextType,
	vector.ListOf(vector.StructOf(vector.Field{Name: "n", Type: vector.IntegerType}, vector.Field{Name: "tags", Type: vector.ListOf(vector.TextType)})),
}

// Random returns rows drawn from about so many distinct values. Half of all columns have NULLs.
func Random(random *rand.Rand, t vector.Type, rows, distinct int) *vector.Vector {
	v, nulls := vector.New(t), random.IntN(2) == 0
	step := []int64{1, 300, 70000, math.MaxInt64 / int64(distinct)}[random.IntN(4)]
	for range rows {
		if nulls && random.IntN(5) == 0 {
			v.AppendValue(vector.NullValue)
		} else {
			v.AppendValue(numbered(t, int64(random.IntN(distinct)-distinct/2), step))
		}
	}
	return v
}

func numbered(t vector.Type, n, step int64) vector.Value {
	var value vector.Value
	switch t.Kind {
	case vector.Float:
		value.Float = float64(n) / 4
	case vector.Decimal:
		value.Int, value.High = n/2, n%2
	case vector.Text:
		value.Text = strconv.FormatInt(n*step, 36)
	case vector.List:
		for i := range n & 3 {
			value.Items = append(value.Items, numbered(t.Element(), n+i, 1))
		}
	case vector.Struct:
		for _, field := range t.Fields {
			value.Items = append(value.Items, numbered(field.Type, n, 1))
		}
	default:
		value.Int = n * step
	}
	return value
}
