// Package scalar converts single values to and from text, and does the
// arithmetic of decimals and calendars.
package scalar

import (
	"cmp"
	"math"
	"math/bits"
	"strconv"

	"github.com/joinbus/joinbus/internal/vector"
)

// Int128 is a decimal's digits in ordinary two's complement, as Arrow and
// Parquet keep them. Join and Split convert from and to a vector's form.
type Int128 struct {
	Hi int64
	Lo uint64
}

// Widen returns value as an Int128.
func Widen(value int64) Int128 { return Int128{value >> 63, uint64(value)} }

// Join returns high×2⁶⁴ + low, the number that a vector keeps in High and Ints.
func Join(high, low int64) Int128 { return Int128{high + low>>63, uint64(low)} }

// Split undoes Join. High is 0 exactly when x fits an int64.
func (x Int128) Split() (high, low int64) { return x.Hi - int64(x.Lo)>>63, int64(x.Lo) }

// Value returns x as the value of a decimal.
func (x Int128) Value() vector.Value {
	high, low := x.Split()
	return vector.Value{High: high, Int: low}
}

// Negative reports whether x is below zero.
func (x Int128) Negative() bool { return x.Hi < 0 }

// Compare orders x against y.
func (x Int128) Compare(y Int128) int {
	if x.Hi != y.Hi {
		return cmp.Compare(x.Hi, y.Hi)
	}
	return cmp.Compare(x.Lo, y.Lo)
}

// Neg returns -x.
func (x Int128) Neg() Int128 {
	lo, borrow := bits.Sub64(0, x.Lo, 0)
	return Int128{-x.Hi - int64(borrow), lo}
}

// Abs returns x without its sign.
func (x Int128) Abs() Int128 { return x.negatedIf(x.Negative()) }

func (x Int128) negatedIf(negate bool) Int128 {
	if negate {
		return x.Neg()
	}
	return x
}

// Add returns x+y, and false if that passes 128 bits. Fits tests for 38 digits.
func (x Int128) Add(y Int128) (Int128, bool) {
	lo, carry := bits.Add64(x.Lo, y.Lo, 0)
	hi := x.Hi + y.Hi + int64(carry)
	return Int128{hi, lo}, (x.Hi^hi)&(y.Hi^hi) >= 0
}

// Sub returns x-y, and false if that passes 128 bits.
func (x Int128) Sub(y Int128) (Int128, bool) { return x.Add(y.Neg()) }

// Mul returns x×y, and false if that passes 128 bits.
func (x Int128) Mul(y Int128) (Int128, bool) {
	a, b := x.Abs(), y.Abs()
	if b.Hi != 0 {
		a, b = b, a
	}
	hi, lo := bits.Mul64(a.Lo, b.Lo)
	over, cross := bits.Mul64(uint64(a.Hi), b.Lo)
	hi, carry := bits.Add64(hi, cross, 0)
	ok := b.Hi == 0 && over|carry == 0 && int64(hi) >= 0
	return Int128{int64(hi), lo}.negatedIf(x.Negative() != y.Negative()), ok
}

// QuoRem returns x/y rounded towards zero, and the remainder. y must not be 0.
func (x Int128) QuoRem(y Int128) (quotient, remainder Int128) {
	a, b := x.Abs(), y.Abs()
	if b.Hi == 0 {
		quotient.Hi = int64(uint64(a.Hi) / b.Lo)
		quotient.Lo, remainder.Lo = bits.Div64(uint64(a.Hi)%b.Lo, a.Lo, b.Lo)
	} else {
		// Dividing by the divisor's top 64 bits gives the quotient or one more.
		shift := bits.LeadingZeros64(uint64(b.Hi))
		top := uint64(b.Hi)<<shift | b.Lo>>(64-shift)
		estimate, _ := bits.Div64(uint64(a.Hi)>>1, uint64(a.Hi)<<63|a.Lo>>1, top)
		quotient.Lo = max(estimate>>(63-shift), 1) - 1
		product, _ := b.Mul(quotient)
		if remainder, _ = a.Sub(product); remainder.Compare(b) >= 0 {
			quotient.Lo++
			remainder, _ = remainder.Sub(b)
		}
	}
	return quotient.negatedIf(x.Negative() != y.Negative()), remainder.negatedIf(x.Negative())
}

var powersOfTen = func() (powers [vector.MaxPrecision + 1]Int128) {
	powers[0] = Widen(1)
	for i := 1; i < len(powers); i++ {
		powers[i], _ = powers[i-1].Mul(Widen(10))
	}
	return powers
}()

// Pow10 returns 10ⁿ for n from 0 to 38.
func Pow10(n int) Int128 { return powersOfTen[n] }

// Fits reports whether x has at most precision digits.
func (x Int128) Fits(precision uint8) bool {
	magnitude := x.Abs()
	return !magnitude.Negative() && magnitude.Compare(powersOfTen[precision]) < 0
}

// Digits returns how many digits x has; zero has none.
func (x Int128) Digits() int {
	digits := 0
	for digits <= vector.MaxPrecision && !x.Fits(uint8(digits)) {
		digits++
	}
	return digits
}

// Shift returns x×10ⁿ, and false if that passes 128 bits. A negative n rounds halves away from zero.
func (x Int128) Shift(n int) (Int128, bool) {
	switch {
	case n > vector.MaxPrecision || n < -vector.MaxPrecision:
		return Int128{}, n < 0 || x == Int128{}
	case n >= 0:
		return x.Mul(powersOfTen[n])
	}
	quotient, remainder := x.Abs().QuoRem(powersOfTen[-n])
	if rest, _ := powersOfTen[-n].Sub(remainder); remainder.Compare(rest) >= 0 {
		quotient, _ = quotient.Add(Widen(1))
	}
	return quotient.negatedIf(x.Negative()), true
}

// The integers and the powers of ten that a double holds exactly.
const (
	MaxExactInt   = 1 << 53
	MaxExactScale = 22
)

// Float returns the double nearest to x×10^-scale.
func (x Int128) Float(scale uint8) float64 {
	if high, low := x.Split(); high == 0 && -MaxExactInt <= low && low <= MaxExactInt && scale <= MaxExactScale {
		return float64(low) / math.Pow10(int(scale))
	}
	var buffer [48]byte
	value, _ := strconv.ParseFloat(string(AppendDecimal(buffer[:0], x, scale)), 64)
	return value
}

// DecimalFromFloat converts a float of the given width as PostgreSQL does,
// keeping only the 15 or 6 digits that it is sure to hold.
func DecimalFromFloat(value float64, width, precision, scale uint8) (Int128, bool) {
	digits := 15
	if width == 32 {
		digits = 6
	}
	var buffer [32]byte
	return ParseDecimal(string(strconv.AppendFloat(buffer[:0], value, 'e', digits-1, 64)), precision, scale)
}
