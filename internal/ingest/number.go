package ingest

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

func isDigit(c byte) bool { return c-'0' <= 9 }

// plainNumber reads the commonest numbers: an optional minus, at most 18 digits,
// perhaps a point between them, and no leading zero. Whole counts the digits before the point.
func plainNumber(text string) (digits int64, whole, scale int, ok bool) {
	start := 0
	if len(text) > 1 && text[0] == '-' {
		start = 1
	}
	i := start
	for ; i < len(text) && isDigit(text[i]); i++ {
		digits = digits*10 + int64(text[i]-'0')
	}
	whole = i - start
	if i+1 < len(text) && text[i] == '.' {
		scale = len(text) - i - 1
		for i++; i < len(text) && isDigit(text[i]); i++ {
			digits = digits*10 + int64(text[i]-'0')
		}
	}
	if i < len(text) || whole == 0 || whole+scale > 18 || whole > 1 && text[start] == '0' {
		return 0, 0, 0, false
	}
	if text[start] == '0' {
		whole = 0
	}
	if start == 1 {
		digits = -digits
	}
	return digits, whole, scale, true
}

// looksLikeCode reports digits that a number would not give back: those of 007 or +4930123456.
func looksLikeCode(text string) bool {
	const shortestPhoneNumber = 8
	if len(text) >= shortestPhoneNumber && text[0] == '+' && !strings.ContainsAny(text, ".,") {
		return isDigit(text[1])
	}
	text = strings.TrimLeft(text, "+-")
	return len(text) > 1 && text[0] == '0' && isDigit(text[1])
}

// hasUnit reports a number beside a currency or percent sign.
func hasUnit(text string) bool {
	bare := strings.TrimFunc(text, func(r rune) bool { return r == '%' || unicode.Is(unicode.Sc, r) })
	_, point := respell(nil, strings.TrimSpace(bare), '.')
	_, comma := respell(nil, strings.TrimSpace(bare), ',')
	return bare != text && (point || comma)
}

// nonFinite reports the spellings of NaN and the infinities.
func nonFinite(text string) bool {
	if text == "NaN" || text == "nan" {
		return true
	}
	if text != "" && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	}
	return strings.EqualFold(text, "inf") || strings.EqualFold(text, "infinity")
}

// respell appends a number as SQL writes it, given its decimal mark. It undoes
// digit groups and the ways that reports write negative amounts.
func respell(dst []byte, text string, mark byte) ([]byte, bool) {
	if nonFinite(text) {
		return append(dst, text...), true
	}
	// Without a fraction, (12), 12- and 555 123 456 are more often labels than amounts.
	hasFraction := strings.IndexByte(text, mark) >= 0
	text, negative := cutSign(text, hasFraction)
	if negative {
		dst = append(dst, '-')
	}
	start := len(dst)
	dst, text, ok := appendGroups(dst, text, mark, hasFraction)
	digits := len(dst) - start
	if text != "" && text[0] == mark {
		fraction := leadingDigits(text[1:])
		dst, text, digits = append(append(dst, '.'), fraction...), text[1+len(fraction):], digits+len(fraction)
		ok = ok && fraction != ""
	}
	if len(text) > 1 && (text[0] == 'e' || text[0] == 'E') {
		exponent := text[1:]
		if exponent[0] == '-' || exponent[0] == '+' {
			exponent = exponent[1:]
		}
		if exponent != "" && exponent == leadingDigits(exponent) {
			dst, text = append(dst, text...), ""
		}
	}
	return dst, ok && digits > 0 && text == ""
}

func cutSign(text string, amount bool) (rest string, negative bool) {
	for _, minus := range [...]string{"-", "\u2212"} {
		if rest, found := strings.CutPrefix(text, minus); found {
			return rest, true
		}
	}
	switch last := len(text) - 1; {
	case amount && text[0] == '(' && text[last] == ')':
		return text[1:last], true
	case amount && text[last] == '-':
		return text[:last], true
	}
	return strings.TrimPrefix(text, "+"), false
}

func leadingDigits(text string) string {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n]
}

// appendGroups appends the digits before the mark, which may come in threes or, as in India, twos and a last three.
func appendGroups(dst []byte, text string, mark byte, spaces bool) (_ []byte, rest string, ok bool) {
	first := leadingDigits(text)
	dst, rest = append(dst, first...), text[len(first):]
	between, size := utf8.DecodeRuneInString(rest)
	if between == rune(mark) || !strings.ContainsRune(",.'\u2019\u00a0\u202f\u2009", between) && (between != ' ' || !spaces) {
		return dst, rest, true
	}
	ok = first != "" && len(first) <= 3 && first[0] != '0'
	threes := false
	for separator := rest[:size]; strings.HasPrefix(rest, separator); {
		group := leadingDigits(rest[size:])
		rest = rest[size+len(group):]
		ok = ok && (len(group) == 3 || len(group) == 2 && between == ',' && len(first) <= 2 && !threes)
		dst, threes = append(dst, group...), len(group) == 3
	}
	return dst, rest, ok && threes
}
