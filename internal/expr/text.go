package expr

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func textFunctions() []function {
	byteLength := ints(func(c *call) int64 { return int64(len(c.text(0))) })
	concatenate := texts(func(c *call, out []byte) []byte { return append(append(out, c.text(0)...), c.text(1)...) })
	md5Kernel := texts(func(c *call, out []byte) []byte {
		sum := md5.Sum([]byte(c.text(0)))
		return hex.AppendEncode(out, sum[:])
	})
	return []function{
		safe("length,char_length,character_length", "text -> int4", ints(func(c *call) int64 { return runeCount(c.text(0)) })),
		safe("length,octet_length", "bytea -> int4", byteLength),
		safe("octet_length", "text -> int4", byteLength),
		safe("lower", "text -> text", caseKernel('A', unicode.ToLower)),
		safe("upper", "text -> text", caseKernel('a', unicode.ToUpper)),
		safe("initcap", "text -> text", substrings(func(c *call) string { return scalar.Capitalize(c.text(0)) })),
		safe("btrim,trim", "text text? -> text", trimKernel(strings.Trim)),
		safe("ltrim", "text text? -> text", trimKernel(strings.TrimLeft)),
		safe("rtrim", "text text? -> text", trimKernel(strings.TrimRight)),

		checked("substring,substr", "text int int? -> text", substrings(substring)).failing(negativeLength),
		checked("substring,substr", "bytea int int? -> bytea", substrings(substring)).failing(negativeLength),
		safe("left", "text int -> text", substrings(func(c *call) string { return c.text(0)[:boundary(c.text(0), c.int(1))] })),
		safe("right", "text int -> text", substrings(right)),
		checked("overlay", "text text int int? -> text", texts(overlay)),
		safe("position,strpos", "text text -> int4", ints(func(c *call) int64 {
			before, _, found := strings.Cut(c.text(0), c.text(1))
			return bit(found) * (runeCount(before) + 1)
		})),
		safe("starts_with,^@", "text text -> bool", bools(func(c *call) bool { return strings.HasPrefix(c.text(0), c.text(1)) })),
		safe("ends_with", "text text -> bool", bools(func(c *call) bool { return strings.HasSuffix(c.text(0), c.text(1)) })),
		checked("split_part", "text text int -> text", substrings(splitPart)).
			failing(func(e *Expr) bool { return !e.Args[2].isValue() || e.Args[2].Value.Int == 0 }),
		safe("string_to_array", "text text~ text~? -> text[]", lists(stringToArray)),

		safe("||", "text text -> text", concatenate),
		safe("||", "bytea bytea -> bytea", concatenate),
		macro("||", "text any", bindAsText), macro("||", "any text", bindAsText),
		safe("concat", "any~... -> text", texts(func(c *call, out []byte) []byte { return appendJoined(c, out, "", 0) })),
		safe("concat_ws", "text any~... -> text", texts(func(c *call, out []byte) []byte { return appendJoined(c, out, c.text(0), 1) })),
		safe("replace", "text text text -> text", texts(replace)),
		safe("translate", "text text text -> text", texts(translate)),
		safe("lpad,rpad", "text int text? -> text", texts(pad)),
		safe("repeat", "text int -> text", texts(func(c *call, out []byte) []byte { return appendRepeated(c, out, c.text(0), c.int(1)) })),
		safe("reverse", "text -> text", texts(reverse)),

		safe("ascii", "text -> int4", ints(func(c *call) int64 {
			r, size := utf8.DecodeRuneInString(c.text(0))
			return int64(r) * bit(size > 0)
		})),
		checked("chr", "int -> text", texts(func(c *call, out []byte) []byte {
			if code := c.int(0); code <= 0 || code > unicode.MaxRune || !utf8.ValidRune(rune(code)) {
				c.fail("%d is not a character's code", code)
			}
			return utf8.AppendRune(out, rune(c.int(0)))
		})),
		safe("to_hex", "int -> text", texts(func(c *call, out []byte) []byte {
			return strconv.AppendUint(out, uint64(c.int(0))&(math.MaxUint64>>(64-max(c.args[0].Type.Bits, 32))), 16)
		})),
		safe("md5", "text -> text", md5Kernel),
		safe("md5", "bytea -> text", md5Kernel),
		safe("sha256", "bytea -> bytea", texts(func(c *call, out []byte) []byte {
			sum := sha256.Sum256([]byte(c.text(0)))
			return append(out, sum[:]...)
		})),
		checked("encode", "bytea text -> text", texts(recode)),
		checked("decode", "text text -> bytea", texts(recode)),
	}
}

func runeCount(text string) int64 { return int64(utf8.RuneCountInString(text)) }

// skip returns where text's first count characters end.
func skip(text string, count int64) int {
	end := 0
	for ; count > 0 && end < len(text); count-- {
		if text[end] < utf8.RuneSelf {
			end++
			continue
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	return end
}

// boundary is skip, but a negative count leaves that many characters after it.
func boundary(text string, count int64) int {
	if count < 0 {
		count += runeCount(text)
	}
	return skip(text, count)
}

func right(c *call) string {
	if c.int(1) == 0 {
		return ""
	}
	return c.text(0)[boundary(c.text(0), -max(c.int(1), -math.MaxInt64)):]
}

// position returns an argument that counts characters or elements, limited so that sums of them cannot overflow.
func (c *call) position(k int, otherwise int64) int64 {
	return min(max(c.intOr(k, otherwise), -1<<61), 1<<61)
}

func negativeLength(e *Expr) bool {
	return len(e.Args) > 2 && (!e.Args[2].isValue() || e.Args[2].Value.Int < 0)
}

func substring(c *call) string {
	text, from := c.text(0), c.position(1, 1)-1
	count := int64(len(text))
	if c.has(2) {
		if c.int(2) < 0 {
			c.fail("a substring's length cannot be negative")
		}
		count = c.position(2, 0) + min(from, 0)
	}
	if c.expr.Type.Kind == vector.Bytes {
		text = text[min(max(from, 0), int64(len(text))):]
		return text[:min(max(count, 0), int64(len(text)))]
	}
	text = text[skip(text, from):]
	return text[:skip(text, count)]
}

func overlay(c *call, out []byte) []byte {
	text, before := c.text(0), c.position(2, 1)-1
	if before < 0 {
		c.fail("overlay's position must be at least 1")
	}
	out = append(append(out, text[:skip(text, before)]...), c.text(1)...)
	return append(out, text[skip(text, before+c.position(3, runeCount(c.text(1)))):]...)
}

// caseKernel changes the case of letters; first is the first ASCII letter that changes.
func caseKernel(first rune, change func(rune) rune) kernel {
	return texts(func(c *call, out []byte) []byte {
		for _, r := range c.text(0) {
			if r < utf8.RuneSelf {
				out = append(out, byte(r)^byte(vector.Bit(uint32(r-first) < 26)<<5))
			} else {
				out = utf8.AppendRune(out, change(r))
			}
		}
		return out
	})
}

func trimKernel(trim func(text, characters string) string) kernel {
	return substrings(func(c *call) string { return trim(c.text(0), c.textOr(1, " ")) })
}

func splitPart(c *call) string {
	text, separator, wanted := c.text(0), c.text(1), c.int(2)
	if wanted == 0 {
		c.fail("split_part counts fields from 1, or from -1 at the end")
	}
	if separator == "" {
		return text[:len(text)*vector.Bit(wanted == 1 || wanted == -1)]
	}
	if wanted < 0 {
		wanted += int64(strings.Count(text, separator)) + 2
	}
	for part := range strings.SplitSeq(text, separator) {
		if wanted--; wanted == 0 {
			return part
		}
	}
	return ""
}

func stringToArray(c *call, elements *vector.Vector) {
	text, separator := c.text(0), c.text(1)
	parts := strings.SplitSeq(text, separator)
	switch {
	case text == "":
		return
	case c.isNull(1):
		parts = strings.SplitSeq(text, "")
	case separator == "":
		parts = slices.Values([]string{text})
	}
	for part := range parts {
		if !c.appendElement(elements, vector.Value{Text: part, Null: c.has(2) && !c.isNull(2) && part == c.text(2)}) {
			return
		}
	}
}

func bindAsText(name string, args []*Expr) (*Expr, error) {
	args, err := mapExprs(args, func(e *Expr) (*Expr, error) { return Cast(e, vector.TextType) })
	if err != nil {
		return nil, err
	}
	return Call(name, args...)
}

// appendOutput appends a value as PostgreSQL prints it, which differs from a cast to text only for booleans.
func appendOutput(out []byte, v *vector.Vector, row int) []byte {
	switch v.Type.Kind {
	case vector.Text:
		return append(out, v.Text(row)...)
	case vector.Bool:
		return append(out, "ft"[v.Ints[row]&1])
	default:
		return scalar.Append(out, v, row)
	}
}

// appendJoined appends the arguments from first on that are not NULL.
func appendJoined(c *call, out []byte, separator string, first int) []byte {
	start, before := len(out), ""
	for k := first; k < len(c.args) && c.fits(out[start:], 0); k++ {
		if !c.isNull(k) {
			out, before = appendOutput(append(out, before...), c.args[k].Vector, c.at(k)), separator
		}
	}
	return out
}

func replace(c *call, out []byte) []byte {
	text, old, start := c.text(0), c.text(1), len(out)
	for old != "" && c.fits(out[start:], 0) {
		before, after, found := strings.Cut(text, old)
		if !found {
			break
		}
		out, text = append(append(out, before...), c.text(2)...), after
	}
	return append(out, text...)
}

func translate(c *call, out []byte) []byte {
	from, to := c.text(1), c.text(2)
	for _, r := range c.text(0) {
		if at := strings.IndexRune(from, r); at < 0 {
			out = utf8.AppendRune(out, r)
		} else {
			rest := to[skip(to, runeCount(from[:at])):]
			out = append(out, rest[:skip(rest, 1)]...)
		}
	}
	return out
}

func appendRepeated(c *call, out []byte, text string, count int64) []byte {
	if text == "" || !c.fits(nil, min(max(count, 0), maxTextBytes+1)*int64(len(text))) {
		return out
	}
	for range count {
		out = append(out, text...)
	}
	return out
}

func pad(c *call, out []byte) []byte {
	text, length, filler := c.text(0), c.position(1, 0), c.textOr(2, " ")
	missing := length - runeCount(text)
	if missing <= 0 || filler == "" {
		return append(out, text[:skip(text, length)]...)
	}
	if c.expr.Func == "rpad" {
		out, text = append(out, text...), ""
	}
	out = appendRepeated(c, out, filler, missing/runeCount(filler))
	return append(append(out, filler[:skip(filler, missing%runeCount(filler))]...), text...)
}

func reverse(c *call, out []byte) []byte {
	for text := c.text(0); text != ""; {
		_, size := utf8.DecodeLastRuneInString(text)
		out, text = append(out, text[len(text)-size:]...), text[:len(text)-size]
	}
	return out
}

func recode(c *call, out []byte) []byte {
	encode, decode := hex.AppendEncode, hex.AppendDecode
	if format := c.text(1); strings.EqualFold(format, "base64") {
		encode, decode = base64.StdEncoding.AppendEncode, base64.StdEncoding.AppendDecode
	} else if !strings.EqualFold(format, "hex") {
		c.fail("the encoding %.80q is not hex or base64", format)
	}
	if c.expr.Func == "encode" {
		return encode(out, []byte(c.text(0)))
	}
	decoded, err := decode(out, []byte(c.text(0)))
	if err != nil {
		c.fail("%.80q is not valid %s", c.text(0), c.text(1))
	}
	return decoded
}
