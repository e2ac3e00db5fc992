package block

import (
	"strings"

	"github.com/joinbus/joinbus/internal/simd"
	"github.com/joinbus/joinbus/internal/vector"
)

// Searchable reports whether the column is plain text with no NULLs, as Containing needs.
func (c *Column) Searchable() bool {
	return c.t.Class() == vector.TextClass && c.dict == nil && c.nulls == nil
}

// Containing appends to out the rows in [from, to), at most a zone, whose text
// has a word in it. It searches their bytes as one string.
func (c *Column) Containing(word string, from, to int, out []int32) []int32 {
	var buffer [ZoneRows + 1]int64
	ends := buffer[:to-from+1]
	unpack(&c.values, ends, Rows{From: from, To: to + 1})
	text, row := c.text[:ends[to-from]], 0
	for at := int(ends[0]); ; {
		found := index(text[at:], word)
		if found < 0 {
			return out
		}
		for at += found; int(ends[row+1]) <= at; {
			row++
		}
		if at+len(word) <= int(ends[row+1]) {
			out = append(out, int32(from+row))
		}
		at = int(ends[row+1])
	}
}

// index is strings.Index, which is slow on long text whose letters are common.
func index(text, word string) int {
	for at := 0; ; at++ {
		skipped, likely := simd.Skip(text[at:], word)
		if at += skipped; !likely {
			if found := strings.Index(text[at:], word); found >= 0 {
				return at + found
			}
			return -1
		}
		if text[at:at+len(word)] == word {
			return at
		}
	}
}
