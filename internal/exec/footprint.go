package exec

import (
	"strings"
	"unsafe"

	"github.com/joinbus/joinbus/internal/vector"
)

// ownText copies the strings of a column's rows from the given one on. Until then
// each keeps the whole of the message that it came in from being collected.
func ownText(v *vector.Vector, from int) {
	if v.Type.Kind == vector.List {
		from = int(v.Offsets[from])
	}
	for _, child := range v.Children {
		ownText(child, from)
	}
	if v.Type.Class() != vector.TextClass || v.Dict != nil {
		return
	}
	texts := v.Texts[from:]
	joined := strings.Join(texts, "")
	if len(texts) == 1 {
		joined = strings.Clone(joined)
	}
	for i, text := range texts {
		texts[i], joined = joined[:len(text)], joined[len(text):]
	}
}

// unusedBytes returns the room that growing columns have for rows to come, which Bytes leaves out.
func unusedBytes(columns []*vector.Vector) (bytes int64) {
	for _, v := range columns {
		bytes += room(v.Ints) + room(v.Floats) + room(v.Texts) + room(v.Codes) + unusedBytes(v.Children)
	}
	return bytes
}

func room[T any](values []T) int64 {
	var one T
	return int64(cap(values)-len(values)) * int64(unsafe.Sizeof(one))
}
