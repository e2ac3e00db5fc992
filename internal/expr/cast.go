package expr

import (
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func castFunctions() []function {
	return []function{
		checked(CastTo, "any", func(c *call) *vector.Vector { return conversion(c.args[0].Type, c.expr.Type)(c) }).
			failing(func(e *Expr) bool { return !alwaysConverts(e.Args[0].Type, e.Type) }).
			bound(func(string, []*Expr) (*Expr, error) {
				return nil, fault.New(fault.Invalid, "write CAST(value AS type)")
			}),
		macro("date", "any", func(_ string, args []*Expr) (*Expr, error) { return Cast(args[0], vector.DateType) }),
	}
}

// Cast converts e to t as SQL's CAST does. A quoted literal that is no t is an error at once.
func Cast(e *Expr, t vector.Type) (*Expr, error) {
	if e.untyped {
		return parseLiteral(e.Value.Text, t)
	}
	if conversion(e.Type, t) == nil {
		return nil, fault.New(fault.Invalid, "cannot cast %s to %s", e.Type, t)
	}
	return build(CastTo, t, e), nil
}

type kindPair struct{ from, to vector.Kind }

var conversions = map[kindPair]kernel{
	{vector.Bool, vector.Int}: relabelKernel,
	{vector.Int, vector.Bool}: bools(func(c *call) bool { return c.int(0) != 0 }),

	{vector.Float, vector.Float}: narrowFloatKernel,
	{vector.Float, vector.Int}: exacts(func(c *call) (scalar.Int128, bool) {
		rounded := math.RoundToEven(c.float(0))
		return scalar.Widen(int64(rounded)), -1<<63 <= rounded && rounded < 1<<63
	}),
	{vector.Float, vector.Decimal}: exacts(func(c *call) (scalar.Int128, bool) {
		return scalar.DecimalFromFloat(c.float(0), c.args[0].Type.Bits, c.expr.Type.Precision, c.expr.Type.Scale)
	}),

	{vector.Date, vector.Timestamp}: dateToTimestamp,
	{vector.Timestamp, vector.Date}: timestampToDate,
	{vector.Timestamp, vector.Time}: timeOfDay,
	{vector.Time, vector.Interval}:  relabelKernel,
	{vector.Interval, vector.Time}: ints(func(c *call) int64 {
		_, clock := scalar.FloorDiv(c.interval(0).Micros, scalar.Day)
		return clock
	}),
}

// conversion returns the kernel of a cast, or nil if there is no such cast.
func conversion(from, to vector.Type) kernel {
	pair := kindPair{withoutZone(from.Kind), withoutZone(to.Kind)}
	switch {
	case from.Kind == vector.Null:
		return allNull
	case isExact(from) && isExact(to):
		return rescaleKernel
	case isExact(from) && to.Kind == vector.Float:
		return exactToFloatKernel
	case conversions[pair] != nil:
		return conversions[pair]
	case pair.from == pair.to && !isNested(from):
		return relabelKernel
	case to.Kind == vector.Text:
		return formatKernel
	case from.Kind == vector.Text:
		return parseKernel
	case pair.from == pair.to && slices.EqualFunc(from.Fields, to.Fields, func(a, b vector.Field) bool { return conversion(a.Type, b.Type) != nil }):
		return nestedCastKernel
	default:
		return nil
	}
}

// withoutZone treats the two timestamps as one, as they are where the zone is UTC.
func withoutZone(kind vector.Kind) vector.Kind {
	if kind == vector.TimestampTZ {
		return vector.Timestamp
	}
	return kind
}

func alwaysConverts(from, to vector.Type) bool {
	switch {
	case from.Kind == vector.Null || to.Kind == vector.Text:
		return true
	case from.Kind == vector.Text:
		return false
	case from.Kind == to.Kind && from.Bits != 0:
		return from.Bits <= to.Bits
	case isExact(from) && isExact(to):
		// Rounding can add a digit, and an integer type holds only some numbers of its greatest length.
		return wholeDigits(from)+vector.Bit(to.Scale < from.Scale || to.Kind == vector.Int) <= wholeDigits(to)
	case from.Kind == vector.Float:
		return false
	default:
		return slices.EqualFunc(from.Fields, to.Fields, func(a, b vector.Field) bool { return alwaysConverts(a.Type, b.Type) })
	}
}

var (
	allNull      = values(func(*call) vector.Value { return vector.NullValue })
	formatKernel = texts(func(c *call, out []byte) []byte { return scalar.Append(out, c.args[0].Vector, c.at(0)) })
	parseKernel  = values(func(c *call) vector.Value {
		value, err := scalar.Parse(c.expr.Type, c.text(0))
		c.raise(err)
		return value
	})
	timeOfDay = ints(func(c *call) int64 {
		_, clock := scalar.FloorDiv(c.int(0), scalar.Day)
		return clock
	})
	rescaleRows = exacts(func(c *call) (scalar.Int128, bool) {
		return c.decimal(0).Shift(int(c.expr.Type.Scale) - int(c.args[0].Type.Scale))
	})
	exactToFloatRows    = floats(func(c *call) float64 { return c.decimal(0).Float(c.args[0].Type.Scale) })
	dateToTimestampRows = exacts(func(c *call) (scalar.Int128, bool) { return c.decimal(0).Mul(scalar.Widen(scalar.Day)) })
	narrowFloatRows     = floats(func(c *call) float64 {
		narrow := float64(float32(c.float(0)))
		c.check(!math.IsInf(narrow, 0) || math.IsInf(c.float(0), 0))
		return narrow
	})
)

func relabelKernel(c *call) *vector.Vector { return c.relabel(c.args[0].Vector) }

func narrowFloatKernel(c *call) *vector.Vector {
	if c.expr.Type.Bits == 64 {
		return relabelKernel(c)
	}
	return narrowFloatRows(c)
}

func rescaleKernel(c *call) *vector.Vector {
	if shift := int(c.expr.Type.Scale) - int(c.args[0].Type.Scale); shift >= 0 && shift <= 18 {
		return scaleUp(c, int64(scalar.Pow10(shift).Lo), rescaleRows)
	}
	return rescaleRows(c)
}

func dateToTimestamp(c *call) *vector.Vector { return scaleUp(c, scalar.Day, dateToTimestampRows) }

// scaleUp multiplies the argument by a factor, or leaves it to slow if some row might go out of range.
func scaleUp(c *call, factor int64, slow kernel) *vector.Vector {
	arg := c.args[0]
	if arg.High != nil {
		return slow(c)
	}
	bounds := resultBounds(scalar.Int128.Mul, boundsOf(arg), vector.Bounds{Min: factor, Max: factor}, &c.expr.Type)
	if !bounds.Known {
		return slow(c)
	}
	var out *vector.Vector
	if factor == 1 {
		out = c.relabel(arg.Vector)
	} else {
		out = c.start()
		linear(out.Ints, arg.Ints, factor, 0)
	}
	out.Bounds = bounds
	return out
}

func timestampToDate(c *call) *vector.Vector {
	out := c.start()
	for i, micros := range c.args[0].Ints {
		out.Ints[i], _ = scalar.FloorDiv(micros, scalar.Day)
	}
	return out
}

func exactToFloatKernel(c *call) *vector.Vector {
	arg := c.args[0]
	var out *vector.Vector
	if arg.High == nil && (arg.Type.Scale == 0 || arg.Type.Scale <= scalar.MaxExactScale && within(boundsOf(arg), scalar.MaxExactInt)) {
		out = c.start()
		results, unit := out.Floats[:len(arg.Ints)], math.Pow10(int(arg.Type.Scale))
		for i, digits := range arg.Ints {
			results[i] = float64(digits) / unit
		}
	} else {
		out = exactToFloatRows(c)
	}
	if out.Type.Bits == 32 {
		for i, value := range out.Floats {
			out.Floats[i] = float64(float32(value))
		}
	}
	return out
}

func within(bounds vector.Bounds, size int64) bool { return -size <= bounds.Min && bounds.Max <= size }

// nestedCast is the state of a cast between lists or between structs.
type nestedCast struct {
	members  []*Program
	elements *vector.Vector
}

func nestedCastKernel(c *call) *vector.Vector {
	arg, state := c.args[0], kept[nestedCast](c)
	for k := len(state.members); k < len(arg.Children); k++ {
		cast := build(CastTo, c.expr.Type.Fields[k].Type, Ref(1, arg.Type.Fields[k].Type))
		state.members = append(state.members, newScope([]ColumnID{1}).program(cast))
	}
	out := &vector.Vector{Type: c.expr.Type, Len: arg.Len, Nulls: arg.Nulls}
	for k, child := range arg.Children {
		// What lies under a NULL row must not raise an error.
		if arg.Type.Kind == vector.Struct {
			child = maskedBy(child, arg.Nulls)
		} else {
			if state.elements == nil {
				state.elements = vector.New(child.Type)
			}
			out.Offsets = pickElements(c, allElements)
			state.elements.Gather(child, c.rows)
			child = state.elements
		}
		results, err := state.members[k].Eval(&vector.Batch{Len: child.Len, Columns: []*vector.Vector{child}})
		c.raise(err)
		out.Children = append(out.Children, results[0])
	}
	return out
}
