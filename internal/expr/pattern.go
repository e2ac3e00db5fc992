package expr

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

func patternFunctions() []function {
	compilePlain := func(pattern string) (*regexp.Regexp, error) { return compileRegexp(pattern, "") }
	matches := bools(func(c *call) bool {
		re, ok := c.regexp(2)
		return ok && re.MatchString(c.text(0))
	})
	return []function{
		checked(Like, "text text -> bool", bools(func(c *call) bool {
			pattern, ok := compiled(c, c.text(1), CompileLike)
			return ok && pattern.Match(c.text(0))
		})).failing(unlessValid(1, CompileLike)).tested(likeTester),
		macro("ilike,~~*", "text text", func(_ string, args []*Expr) (*Expr, error) {
			return Call(Like, build("lower", vector.TextType, args[0]), build("lower", vector.TextType, args[1]))
		}),
		macro("~~", "text text", alias(Like)),
		macro("!~~", "text text", negationOf(Like)),
		macro("!~~*", "text text", negationOf("ilike")),
		checked("like_escape", "text text -> text", texts(likeEscape)),
		checked("similar_to_escape", "text text? -> text", texts(similarToRegexp)),

		checked("~,~*", "text text -> bool", matches).failing(unlessValid(1, compilePlain)),
		macro("!~", "text text", negationOf("~")),
		macro("!~*", "text text", negationOf("~*")),
		checked("regexp_like", "text text text? -> bool", matches),
		checked("regexp_replace", "text text text text? -> text", texts(regexpReplace)),
		checked("regexp_match", "text text text? -> text[]", lists(regexpMatch)),
		checked("regexp_split_to_array", "text text text? -> text[]", lists(regexpSplit)),
		checked("substring", "text text -> text", substrings(regexpSubstring)).failing(unlessValid(1, compilePlain)),
	}
}

func likeTester(e *Expr) tester {
	if !e.Args[1].isValue() {
		return nil
	}
	pattern, err := CompileLike(e.Args[1].Value.Text)
	if err != nil {
		return nil
	}
	return func(args []operand, rows, out []int32) []int32 {
		v := args[0]
		return keep(rows, out, func(row int32) bool { return pattern.Match(v.Text(int(row) & v.mask)) })
	}
}

// escaped calls visit with each character of the pattern, and whether the escape character came before it.
func escaped(c *call, visit func(r rune, literal bool)) {
	escape, literal := c.textOr(1, `\`), false
	if utf8.RuneCountInString(escape) > 1 {
		c.fail("an escape must be one character or empty")
	}
	for _, r := range c.text(0) {
		if !literal && string(r) == escape {
			literal = true
			continue
		}
		visit(r, literal)
		literal = false
	}
	if literal {
		c.fail("a pattern must not end with its escape character")
	}
}

// likeEscape rewrites a pattern so that its escape is a backslash.
func likeEscape(c *call, out []byte) []byte {
	escaped(c, func(r rune, literal bool) {
		if literal || r == '\\' {
			out = append(out, '\\')
		}
		out = utf8.AppendRune(out, r)
	})
	return out
}

func similarToRegexp(c *call, out []byte) []byte {
	out = append(out, "^(?:"...)
	inClass := false
	escaped(c, func(r rune, literal bool) {
		switch {
		case literal && r < utf8.RuneSelf || r == '\\' || !inClass && strings.ContainsRune(".^$", r):
			out = append(out, '\\', byte(r))
		case r == '%' && !inClass:
			out = append(out, ".*"...)
		case r == '_' && !inClass:
			out = append(out, '.')
		default:
			inClass = r == '[' || inClass && r != ']'
			out = utf8.AppendRune(out, r)
		}
	})
	return append(out, ")$"...)
}

// PostgreSQL's word boundaries in Go's spelling.
var wordBoundaries = strings.NewReplacer(`\\`, `\\`, `\y`, `\b`, `\Y`, `\B`, `\m`, `\b`, `\M`, `\b`, `\Z`, `\z`)

func compileRegexp(pattern, flags string) (*regexp.Regexp, error) {
	if strings.Trim(flags, "cgimns") != "" {
		return nil, fault.New(fault.Data, "the regular expression flags %.20q are not among c, g, i, m, n and s", flags)
	}
	mode := "(?s)"
	if strings.LastIndexAny(flags, "mn") > strings.LastIndex(flags, "s") {
		mode = "(?m)"
	}
	if strings.LastIndex(flags, "i") > strings.LastIndex(flags, "c") {
		mode += "(?i)"
	}
	re, err := regexp.Compile(mode + wordBoundaries.Replace(pattern))
	if err != nil {
		return nil, fault.New(fault.Data, "invalid regular expression: %.200s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	// Like PostgreSQL, take the longest match unless the pattern asks for a short one.
	if !lazyQuantifier.MatchString(pattern) {
		re.Longest()
	}
	return re, nil
}

var lazyQuantifier = regexp.MustCompile(`[^\\][*+?}]\?`)

type lastRegexp struct {
	pattern, flags string
	re             *regexp.Regexp
}

// regexp returns the pattern in argument 1, compiled with the flags in argument k if there is one.
func (c *call) regexp(k int) (*regexp.Regexp, bool) {
	last, pattern, flags := kept[lastRegexp](c), c.text(1), c.textOr(k, "")
	if c.expr.Func == "~*" {
		flags = "i"
	}
	if last.re == nil || last.pattern != pattern || last.flags != flags {
		re, err := compileRegexp(pattern, flags)
		c.raise(err)
		*last = lastRegexp{pattern, flags, re}
	}
	return last.re, last.re != nil
}

// group returns the text of a match's nth group, and whether that took part in the match.
func group(text string, match []int, n int) (string, bool) {
	if 2*n >= len(match) || match[2*n] < 0 {
		return "", false
	}
	return text[match[2*n]:match[2*n+1]], true
}

func regexpReplace(c *call, out []byte) []byte {
	re, ok := c.regexp(3)
	if !ok {
		return out
	}
	text, replacement, count := c.text(0), c.text(2), 1
	if strings.Contains(c.textOr(3, ""), "g") {
		count = -1
	}
	start, done := len(out), 0
	for _, match := range re.FindAllStringSubmatchIndex(text, count) {
		out, done = append(out, text[done:match[0]]...), match[1]
		for i := 0; i < len(replacement) && c.fits(out[start:], 0); i++ {
			part := replacement[i : i+1]
			if part == `\` && i+1 < len(replacement) {
				if n := strings.IndexByte("&123456789", replacement[i+1]); n >= 0 {
					part, _ = group(text, match, n)
					i++
				} else if replacement[i+1] == '\\' {
					i++
				}
			}
			out = append(out, part...)
		}
	}
	return append(out, text[done:]...)
}

func regexpSubstring(c *call) string {
	re, ok := c.regexp(2)
	if !ok {
		return ""
	}
	text, found := group(c.text(0), re.FindStringSubmatchIndex(c.text(0)), min(re.NumSubexp(), 1))
	if !found {
		c.setNull()
	}
	return text
}

func regexpMatch(c *call, elements *vector.Vector) {
	re, ok := c.regexp(2)
	if !ok {
		return
	}
	match := re.FindStringSubmatchIndex(c.text(0))
	if match == nil {
		c.setNull()
		return
	}
	for n := min(re.NumSubexp(), 1); n <= re.NumSubexp(); n++ {
		text, found := group(c.text(0), match, n)
		c.appendElement(elements, vector.Value{Text: text, Null: !found})
	}
}

func regexpSplit(c *call, elements *vector.Vector) {
	if re, ok := c.regexp(2); ok {
		for _, part := range re.Split(c.text(0), -1) {
			c.appendElement(elements, vector.Value{Text: part})
		}
	}
}
