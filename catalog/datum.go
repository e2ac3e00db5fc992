package catalog

import (
	"cmp"
	"math"
	"strings"

	"github.com/joinbus/joinbus/internal/vector"
)

// maxText is the most bytes of a string that statistics keep.
const maxText = 64

// datum is a value that is not NULL, in a form that is small and compares without its type.
type datum struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by msgpack
	High     int64
	Int      int64 // for a double, its vector.FloatKey
	Text     string
}

func datumOf(t vector.Type, value vector.Value) datum {
	switch {
	case t.Kind == vector.Float:
		return datum{Int: vector.FloatKey(value.Float)}
	case t.Kind == vector.Decimal:
		return datum{High: value.High, Int: value.Int}
	case t.Class() == vector.TextClass:
		return datum{Text: value.Text}
	default:
		return datum{Int: value.Int}
	}
}

func (d datum) value(t vector.Type) vector.Value {
	switch {
	case t.Kind != vector.Float:
		return vector.Value{Int: d.Int, High: d.High, Text: d.Text}
	case d.Int == math.MaxInt64:
		return vector.Value{Float: math.NaN()}
	case d.Int < 0:
		return vector.Value{Float: -math.Float64frombits(uint64(-d.Int))}
	default:
		return vector.Value{Float: math.Float64frombits(uint64(d.Int))}
	}
}

func compare(a, b datum) int {
	if order := cmp.Or(cmp.Compare(a.High, b.High), cmp.Compare(a.Int, b.Int)); order != 0 {
		return order
	}
	return strings.Compare(a.Text, b.Text)
}

// ordered reports whether values of the type have a datum.
func ordered(t vector.Type) bool { return t.Kind != vector.List && t.Kind != vector.Struct }

// after returns a short string that follows every string with this prefix, if there is one.
func after(prefix string) (string, bool) {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return prefix[:i] + string([]byte{prefix[i] + 1}), true
		}
	}
	return "", false
}
