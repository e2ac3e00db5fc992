package expr

import (
	"math"
	"math/rand/v2"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

const random = "random"

func mathFunctions() []function {
	table := []function{
		checked("abs,@", "int", absKernel).bound(bindSameType),
		safe("abs,@", "decimal", absKernel).bound(bindSameType),
		safe("abs,@", "double", mapFloats(math.Abs)).bound(bindSameType),
		safe("sign", "int -> int", signKernel),
		safe("sign", "decimal -> decimal", signKernel),
		safe("sign", "double -> double", mapFloats(func(x float64) float64 { return float64(bit(x > 0) - bit(x < 0)) })),

		checked("round,trunc", "decimal int?", roundKernel).bound(bindRounding).failing(decimalOverflows),
		checked("ceil,ceiling,floor", "decimal", roundKernel).bound(bindRounding).failing(decimalOverflows),
		safe("round", "double -> double", mapFloats(math.RoundToEven)),
		safe("round,trunc", "double int -> double", floats(roundFloat)),

		checked("^,power,pow", "double double -> double", floats(power)),
		checked("log", "double double -> double", floats(func(c *call) float64 {
			base, x := c.float(0), c.float(1)
			if base <= 0 || base == 1 || x <= 0 {
				c.fail("log is not defined for base %v and %v", base, x)
			}
			return math.Log2(x) / math.Log2(base)
		})),
		safe("atan2", "double double -> double", floats(func(c *call) float64 { return math.Atan2(c.float(0), c.float(1)) })),
		safe("pi", "-> double", floats(func(*call) float64 { return math.Pi })),
		safe(random, "-> double", floats(func(*call) float64 { return rand.Float64() })),
		safe("isnan", "double -> bool", bools(func(c *call) bool { return math.IsNaN(c.float(0)) })),
		checked("width_bucket", "double double double int -> int", ints(widthBucket)),
		checked("gcd", "int int -> int", exacts(func(c *call) (scalar.Int128, bool) { return gcd(c), true })),
		checked("lcm", "int int -> int", exacts(func(c *call) (scalar.Int128, bool) {
			product, _ := c.decimal(0).Mul(c.decimal(1))
			if product != (scalar.Int128{}) {
				product, _ = product.Abs().QuoRem(gcd(c))
			}
			return product, true
		})),
	}
	for names, f := range map[string]func(float64) float64{
		"trunc": math.Trunc, "ceil,ceiling": math.Ceil, "floor": math.Floor, "cbrt,||/": math.Cbrt,
		"atan": math.Atan, "tanh": math.Tanh, "asinh": math.Asinh, "radians": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		table = append(table, safe(names, "double -> double", mapFloats(f)))
	}
	for names, f := range map[string]func(float64) float64{
		"sqrt,|/": math.Sqrt, "exp": math.Exp, "ln": math.Log, "log,log10": log10, "log2": math.Log2,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos,
		"sinh": math.Sinh, "cosh": math.Cosh, "acosh": math.Acosh, "atanh": math.Atanh,
		"cot": func(x float64) float64 { return 1 / math.Tan(x) }, "degrees": func(x float64) float64 { return x / (math.Pi / 180) },
	} {
		table = append(table, checked(names, "double -> double", partialFloats(f)))
	}
	return table
}

func mapFloats(f func(float64) float64) kernel {
	return floats(func(c *call) float64 { return f(c.float(0)) })
}

// partialFloats is for a function that answers NaN or infinity where it is not defined.
func partialFloats(f func(float64) float64) kernel {
	return floats(func(c *call) float64 {
		x := c.float(0)
		result := f(x)
		if math.IsNaN(result) && !math.IsNaN(x) || math.IsInf(result, 0) && !math.IsInf(x, 0) {
			c.fail("%s is out of range for %s", scalar.AppendFloat(nil, x, 64), c.expr.Func)
		}
		return result
	})
}

// log10 is exact for powers of ten, which math.Log10 is not.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Abs(whole) < 400 && math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}

var (
	absKernel  = exacts(func(c *call) (scalar.Int128, bool) { return c.decimal(0).Abs(), true })
	signKernel = ints(func(c *call) int64 { return int64(c.decimal(0).Compare(scalar.Int128{})) })
)

func bindRounding(name string, args []*Expr) (*Expr, error) {
	t := args[0].Type
	whole, scale := wholeDigits(t)+1, 0
	if len(args) > 1 {
		if scale = int(t.Scale); args[1].isValue() {
			if args[1].Value.Int > vector.MaxPrecision {
				return nil, fault.New(fault.Invalid, "%s keeps at most %d digits after the point", name, vector.MaxPrecision)
			}
			scale = int(max(args[1].Value.Int, 0))
		}
	}
	return build(name, decimalType(whole, scale), args...), nil
}

var roundKernel = exacts(func(c *call) (scalar.Int128, bool) {
	value, scale := c.decimal(0), int(c.args[0].Type.Scale)
	places := int(min(max(c.intOr(1, 0), -2*vector.MaxPrecision), int64(scale)))
	rounded, _ := value.Shift(places - scale)
	if name := c.expr.Func; name != "round" {
		// Rounding went up or down; step back if that was the wrong way.
		back, ok := rounded.Shift(scale - places)
		order := back.Compare(value)
		if !ok {
			order = rounded.Compare(scalar.Int128{})
		}
		if down := name == "floor" || name == "trunc" && !value.Negative(); down == (order > 0) {
			rounded, _ = rounded.Sub(scalar.Widen(int64(order)))
		}
	}
	return rounded.Shift(int(c.expr.Type.Scale) - places)
})

// roundFloat rounds as a decimal would, since averages and quotients of decimals are doubles here.
func roundFloat(c *call) float64 {
	x, places := c.float(0), int(min(max(c.int(1), -308), 309))
	unit := math.Pow10(max(places, -places))
	scaled := x * unit
	if places < 0 {
		scaled = x / unit
	}
	if !(math.Abs(scaled) < 1e15) {
		return x
	}
	// The nudge of two last places makes up for 1.005 being stored as 1.00499999999999989.
	if nudged := scaled * (1 + 0x1p-51); c.expr.Func == "round" {
		scaled = math.Round(nudged)
	} else {
		scaled = math.Trunc(nudged)
	}
	if scaled == 0 {
		return 0
	}
	if places < 0 {
		return scaled * unit
	}
	return scaled / unit
}

func power(c *call) float64 {
	base, exponent := c.float(0), c.float(1)
	result := math.Pow(base, exponent)
	switch {
	case base == 0 && exponent < 0:
		c.fail("zero raised to a negative power is undefined")
	case math.IsNaN(result) && !math.IsNaN(base) && !math.IsNaN(exponent):
		c.fail("a negative number raised to a fractional power is not a real number")
	default:
		c.check(!math.IsInf(result, 0) || math.IsInf(base, 0) || math.IsInf(exponent, 0))
	}
	return result
}

func widthBucket(c *call) int64 {
	x, low, high, count := c.float(0), c.float(1), c.float(2), c.int(3)
	if width := high - low; count <= 0 || count > math.MaxInt32 || width == 0 || math.IsInf(width, 0) || math.IsNaN(width) || math.IsNaN(x) {
		c.fail("width_bucket needs a number, two different finite bounds and a positive count")
	}
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case x < low:
		return 0
	case x >= high:
		return count + 1
	default:
		return min(int64(float64(count)*(x-low)/(high-low))+1, count)
	}
}

func gcd(c *call) scalar.Int128 {
	a, b := c.int(0), c.int(1)
	for b != 0 {
		a, b = b, a%b
	}
	return scalar.Widen(a).Abs()
}
