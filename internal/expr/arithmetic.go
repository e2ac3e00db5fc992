package expr

import (
	"math"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func arithmeticFunctions() []function {
	var table []function
	for name, operation := range map[string]exactOperation{"+": scalar.Int128.Add, "-": scalar.Int128.Sub, "*": scalar.Int128.Mul} {
		run := exactKernel(operation)
		table = append(table,
			checked(name, "int int", run).bound(bindInts),
			checked(name, "decimal decimal", run).bound(bindDecimal).failing(decimalOverflows),
			checked(name, "double double", floatKernel).bound(bindFloat))
	}
	return append(table,
		checked("/,div", "int int", divideInts).bound(bindInts).failing(divisorFails),
		macro("/", "decimal decimal", bindFloat),
		checked("/", "double double", floatKernel).bound(bindFloat).failing(floatDivisionFails),
		checked("%,mod", "int int", divideInts).bound(bindInts).failing(divisorFails),
		checked("%,mod", "decimal decimal", decimalRemainder).bound(bindDecimal).failing(divisorFails),
		checked("%,mod", "double double -> double", floats(func(c *call) float64 {
			if c.float(1) == 0 {
				c.raise(errDivisionByZero)
			}
			return math.Mod(c.float(0), c.float(1))
		})).failing(divisorFails),

		macro("-", "int", func(_ string, args []*Expr) (*Expr, error) {
			return Call("-", Literal(args[0].Type, vector.Value{}), args[0])
		}),
		safe("-", "decimal", exacts(func(c *call) (scalar.Int128, bool) { return c.decimal(0).Neg(), true })).bound(bindSameType),
		safe("-", "double", floats(func(c *call) float64 { return -c.float(0) })).bound(bindSameType),
		macro("+", "int", firstArg), macro("+", "decimal", firstArg), macro("+", "double", firstArg),

		safe("&", "int int -> int", ints(func(c *call) int64 { return c.int(0) & c.int(1) })),
		safe("|", "int int -> int", ints(func(c *call) int64 { return c.int(0) | c.int(1) })),
		safe("#", "int int -> int", ints(func(c *call) int64 { return c.int(0) ^ c.int(1) })),
		safe("~", "int -> int", ints(func(c *call) int64 { return ^c.int(0) })),
		safe("<<", "int int -> int", ints(func(c *call) int64 { return c.int(0) << (c.int(1) & 63) })),
		safe(">>", "int int -> int", ints(func(c *call) int64 { return c.int(0) >> (c.int(1) & 63) })),
	)
}

func firstArg(_ string, args []*Expr) (*Expr, error) { return args[0], nil }

// bindSameType is for a function whose result has its first argument's type.
func bindSameType(name string, args []*Expr) (*Expr, error) {
	return build(name, args[0].Type, args...), nil
}

func bindDecimal(name string, args []*Expr) (*Expr, error) {
	a, b := args[0].Type, args[1].Type
	if name == "*" {
		scale := int(a.Scale + b.Scale)
		if scale > vector.MaxPrecision {
			return nil, fault.New(fault.Invalid, "%s * %s needs more than %d digits after the point; round an operand or cast it to double precision",
				a, b, vector.MaxPrecision)
		}
		return build(name, decimalType(wholeDigits(a)+wholeDigits(b), scale), args...), nil
	}
	scale := int(max(a.Scale, b.Scale))
	for k, arg := range args {
		args[k] = build(CastTo, decimalType(wholeDigits(arg.Type), scale), arg)
	}
	return build(name, decimalType(max(wholeDigits(a), wholeDigits(b))+1, scale), args...), nil
}

// bindFloat computes in doubles. Rounding the result of two reals gives what their own arithmetic would.
func bindFloat(name string, args []*Expr) (*Expr, error) {
	t := vector.DoubleType
	if args[0].Type.Equal(vector.RealType) && args[1].Type.Equal(vector.RealType) {
		t = vector.RealType
	}
	double := vector.DoubleType
	return Cast(build(name, double, build(CastTo, double, args[0]), build(CastTo, double, args[1])), t)
}

// bindInts gives a result as wide as the wider argument.
func bindInts(name string, args []*Expr) (*Expr, error) {
	return build(name, vector.Type{Kind: vector.Int, Bits: max(args[0].Type.Bits, args[1].Type.Bits)}, args...), nil
}

// decimalOverflows relies on bindDecimal leaving room for every result unless it runs out of digits.
func decimalOverflows(e *Expr) bool { return e.Type.Precision == vector.MaxPrecision }

// divisorFails counts -1 too, by which the least integer of a type does not divide.
func divisorFails(e *Expr) bool {
	divisor := e.Args[1]
	return !divisor.isValue() || divisor.Value.Int == -1 || divisor.Value.Int == 0 && divisor.Value.Float == 0
}

func floatDivisionFails(e *Expr) bool {
	return !e.Args[1].isValue() || math.Abs(e.Args[1].Value.Float) < 1
}

// limitsOf returns the least and greatest values of t that fit an int64.
func limitsOf(t *vector.Type) vector.Bounds {
	switch {
	case t.Kind == vector.Int:
		return vector.Bounds{Min: -1 << (t.Bits - 1), Max: 1<<(t.Bits-1) - 1}
	case t.Kind == vector.Decimal && t.Precision <= 18:
		largest := int64(scalar.Pow10(int(t.Precision)).Lo) - 1
		return vector.Bounds{Min: -largest, Max: largest}
	case t.Kind == vector.Date:
		return vector.Bounds{Min: scalar.MinDate, Max: scalar.MaxDate}
	case withoutZone(t.Kind) == vector.Timestamp:
		return vector.Bounds{Min: scalar.MinDate * scalar.Day, Max: (scalar.MaxDate+1)*scalar.Day - 1}
	default:
		return vector.Bounds{Min: math.MinInt64, Max: math.MaxInt64}
	}
}

func boundsOf(o operand) vector.Bounds {
	if o.Bounds.Known {
		return o.Bounds
	}
	return vector.MinMax(o.Ints)
}

type exactOperation func(a, b scalar.Int128) (scalar.Int128, bool)

// resultBounds encloses an operation's results. They are Known only if all are values of t that fit an int64.
func resultBounds(operation exactOperation, a, b vector.Bounds, t *vector.Type) vector.Bounds {
	limits := limitsOf(t)
	bounds := vector.Bounds{Known: true, Min: math.MaxInt64, Max: math.MinInt64}
	for _, corner := range [...][2]int64{{a.Min, b.Min}, {a.Min, b.Max}, {a.Max, b.Min}, {a.Max, b.Max}} {
		result, _ := operation(scalar.Widen(corner[0]), scalar.Widen(corner[1]))
		high, low := result.Split()
		if high != 0 || low < limits.Min || low > limits.Max {
			return vector.Bounds{}
		}
		bounds.Min, bounds.Max = min(bounds.Min, low), max(bounds.Max, low)
	}
	return bounds
}

// exactKernel computes +, - or * with no checks when the arguments' bounds show
// that no row can overflow, and otherwise row by row in 128 bits.
func exactKernel(operation exactOperation) kernel {
	slow := exacts(func(c *call) (scalar.Int128, bool) { return operation(c.decimal(0), c.decimal(1)) })
	return func(c *call) *vector.Vector {
		a, b := c.args[0], c.args[1]
		if a.High != nil || b.High != nil {
			return slow(c)
		}
		bounds := resultBounds(operation, boundsOf(a), boundsOf(b), &c.expr.Type)
		if !bounds.Known {
			return slow(c)
		}
		out := c.start()
		calculate(c.expr.Func, out.Ints, a.Ints, b.Ints)
		out.Bounds = bounds
		return out
	}
}

// calculate applies +, - or * to a and b, each of which is as long as out or a single constant.
func calculate[T int64 | float64](operator string, out, a, b []T) {
	if len(a) < len(out) {
		if operator == "-" {
			linear(out, b, -1, a[0])
			return
		}
		a, b = b, a
	}
	if len(b) < len(out) {
		var zero T
		switch operator {
		case "+":
			linear(out, a, 1, b[0])
		case "-":
			linear(out, a, 1, -b[0])
		default:
			linear(out, a, b[0], -zero) // adding +0 would lose the sign of -0
		}
		return
	}
	a, b = a[:len(out)], b[:len(out)]
	switch operator {
	case "+":
		for i := range out {
			out[i] = a[i] + b[i]
		}
	case "-":
		for i := range out {
			out[i] = a[i] - b[i]
		}
	default:
		for i := range out {
			out[i] = a[i] * b[i]
		}
	}
}

func linear[T int64 | float64](out, values []T, factor, offset T) {
	out = out[:len(values)]
	for i, value := range values {
		out[i] = value*factor + offset
	}
}

func floatKernel(c *call) *vector.Vector {
	out, a, b := c.start(), c.args[0], c.args[1]
	if c.expr.Func == "/" {
		for i := range out.Floats {
			out.Floats[i] = a.Floats[i&a.mask] / b.Floats[i&b.mask]
		}
	} else {
		calculate(c.expr.Func, out.Floats, a.Floats, b.Floats)
	}
	if allFinite(out.Floats) {
		return out
	}
	for c.row = range c.n {
		if x, y := c.float(0), c.float(1); !out.IsNull(c.row) {
			if c.expr.Func == "/" && y == 0 && !math.IsNaN(x) {
				c.raise(errDivisionByZero)
			}
			c.check(!math.IsInf(out.Floats[c.row], 0) || math.IsInf(x, 0) || math.IsInf(y, 0))
		}
	}
	return out
}

// allFinite looks for an exponent of all ones, which is the only one that carries into the sign bit.
func allFinite(values []float64) bool {
	var carried uint64
	for _, value := range values {
		carried |= math.Float64bits(value)&math.MaxInt64 + 1<<52
	}
	return carried>>63 == 0
}

func divideInts(c *call) *vector.Vector {
	out, a, b := c.start(), c.args[0], c.args[1]
	remainder, least := c.expr.Func == "%" || c.expr.Func == "mod", limitsOf(&c.expr.Type).Min
	for i := range out.Ints {
		x, y := a.Ints[i&a.mask], b.Ints[i&b.mask]
		if y == 0 || y == -1 && x == least && !remainder {
			if !out.IsNull(i) {
				if y == 0 {
					c.raise(errDivisionByZero)
				}
				c.check(false)
				return nil
			}
			y = 1
		}
		if remainder {
			out.Ints[i] = x % y
		} else {
			out.Ints[i] = x / y
		}
	}
	if divisor := b.Ints[0]; b.constant() && divisor > 0 && a.Bounds.Known {
		out.Bounds = vector.Bounds{Known: true, Min: a.Bounds.Min / divisor, Max: a.Bounds.Max / divisor}
		if remainder {
			out.Bounds.Min, out.Bounds.Max = max(min(a.Bounds.Min, 0), 1-divisor), divisor-1
		}
	}
	return out
}

var decimalRemainder = exacts(func(c *call) (scalar.Int128, bool) {
	if c.decimal(1) == (scalar.Int128{}) {
		c.raise(errDivisionByZero)
		return scalar.Int128{}, true
	}
	_, remainder := c.decimal(0).QuoRem(c.decimal(1))
	return remainder, true
})
