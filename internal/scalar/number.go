package scalar

import (
	"math"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/internal/vector"
)

// The parsers named after a type are strict and quick: they allow no
// surrounding space, and allocate nothing when they succeed. Parse is lenient.

func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// ParseInt reads a signed decimal integer.
func ParseInt(text string) (int64, bool) {
	digits, negative := cutSign(text)
	if len(digits) > 18 {
		value, err := strconv.ParseInt(text, 10, 64)
		return value, err == nil
	}
	var value int64
	for i := range len(digits) {
		if !isDigit(digits[i]) {
			return 0, false
		}
		value = value*10 + int64(digits[i]-'0')
	}
	if negative {
		value = -value
	}
	return value, digits != ""
}

// FitsInt reports whether value is in the range of an integer of 16, 32 or 64 bits.
func FitsInt(value int64, width uint8) bool { return value<<(64-width)>>(64-width) == value }

// ParseFloat reads a float of 32 or 64 bits, NaN or an infinity. It refuses a number too large for the width.
func ParseFloat(text string, width uint8) (float64, bool) {
	if digits, scale, ok := shortNumber(text); ok && width == 64 && digits != 0 && max(digits, -digits) <= MaxExactInt {
		return float64(digits) / math.Pow10(scale), true
	}
	// Go also reads hexadecimal floats, with underscores.
	if unsigned, _ := cutSign(text); len(unsigned) > 1 && unsigned[1]|' ' == 'x' || strings.Contains(text, "_") {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, int(width))
	return value, err == nil
}

// shortNumber reads the common case: at most 18 characters after the sign, and no exponent.
func shortNumber(text string) (digits int64, scale int, ok bool) {
	text, negative := cutSign(text)
	if len(text) > 18 || text == "" || text == "." {
		return 0, 0, false
	}
	point := false
	for i := range len(text) {
		switch c := text[i]; {
		case isDigit(c):
			digits = digits*10 + int64(c-'0')
		case c == '.' && !point:
			point, scale = true, len(text)-1-i
		default:
			return 0, 0, false
		}
	}
	if negative {
		digits = -digits
	}
	return digits, scale, true
}

// numeral is a number as it was written.
type numeral struct {
	negative        bool
	whole, fraction string
	exponent        int
}

func readNumeral(text string) (n numeral, ok bool) {
	text, n.negative = cutSign(text)
	n.whole, text = cutDigits(text)
	if rest, found := strings.CutPrefix(text, "."); found {
		n.fraction, text = cutDigits(rest)
	}
	ok = n.whole != "" || n.fraction != ""
	if text == "" {
		return n, ok
	}
	exponent, valid := ParseInt(text[1:])
	n.exponent = int(exponent)
	return n, ok && valid && text[0]|' ' == 'e' && FitsInt(exponent, 16)
}

func cutDigits(text string) (digits, rest string) {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

// DecimalShape returns how many digits a number needs before its point, and how
// many it has after it. Their sum may pass 38.
func DecimalShape(text string) (whole, scale int, ok bool) {
	n, ok := readNumeral(text)
	whole = len(strings.TrimLeft(n.whole, "0"))
	if whole == 0 {
		whole = len(strings.TrimLeft(n.fraction, "0")) - len(n.fraction)
	}
	return max(whole+n.exponent, 0), max(len(n.fraction)-n.exponent, 0), ok
}

// ParseDecimal reads a number, with or without an exponent, as a
// decimal(precision, scale). It rounds halves away from zero.
func ParseDecimal(text string, precision, scale uint8) (Int128, bool) {
	if digits, written, ok := shortNumber(text); ok {
		value := Widen(digits)
		if written != int(scale) {
			value, ok = value.Shift(int(scale) - written)
		}
		return value, ok && value.Fits(precision)
	}
	n, ok := readNumeral(text)
	kept := len(n.whole) + n.exponent + int(scale)
	var value Int128
	for _, part := range [...]string{n.whole, n.fraction} {
		for i := 0; i < len(part) && kept >= 0; i++ {
			digit := int64(part[i] - '0')
			if kept == 0 {
				digit /= 5
			} else {
				ok = ok && value.Fits(vector.MaxPrecision-1)
				value, _ = value.Shift(1)
			}
			value, _ = value.Add(Widen(digit))
			kept--
		}
	}
	value, fits := value.Shift(max(kept, 0))
	return value.negatedIf(n.negative), ok && fits && value.Fits(precision)
}

// AppendDecimal appends x×10^-scale with exactly scale digits after the point.
func AppendDecimal(out []byte, x Int128, scale uint8) []byte {
	if x.Negative() {
		out, x = append(out, '-'), x.Neg()
	}
	if x.Hi == 0 {
		out = appendPadded(out, x.Lo, int(scale)+1)
	} else {
		upper, lower := x.QuoRem(powersOfTen[19])
		out = appendPadded(appendPadded(out, upper.Lo, int(scale)+1-19), lower.Lo, 19)
	}
	if scale > 0 {
		point := len(out) - int(scale)
		out = append(out, 0)
		copy(out[point+1:], out[point:])
		out[point] = '.'
	}
	return out
}

func appendPadded(out []byte, value uint64, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], value, 10)
	for range width - len(digits) {
		out = append(out, '0')
	}
	return append(out, digits...)
}

// AppendFloat appends the shortest text that reads back as the same float of 32 or 64 bits.
func AppendFloat(out []byte, value float64, width uint8) []byte {
	low, high := 1e-4, 1e15
	if width == 32 {
		low, high = float64(float32(1e-4)), 1e6
	}
	switch size := math.Abs(value); {
	case math.IsInf(value, 1):
		return append(out, "Infinity"...)
	case math.IsInf(value, -1):
		return append(out, "-Infinity"...)
	case size != 0 && (size < low || size >= high):
		return strconv.AppendFloat(out, value, 'e', -1, int(width))
	default:
		return strconv.AppendFloat(out, value, 'f', -1, int(width))
	}
}

// ParseBool reads PostgreSQL's spellings in any case: true, yes, on and 1, their opposites, and t, f, y and n.
func ParseBool(text string) (value, ok bool) {
	for i, word := range [...]string{"false", "true", "f", "t", "no", "yes", "n", "y", "off", "on", "0", "1"} {
		if len(text) == len(word) && strings.EqualFold(text, word) {
			return i%2 == 1, true
		}
	}
	return false, false
}
