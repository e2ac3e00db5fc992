package standing

import (
	"fmt"
	"strings"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/vector"
)

// letter is a dead letter: a message, or a row of one, that the join has left out.
type letter struct {
	source.Message // only its sequence, if it is no longer at hand
	from, reason   string
	late           bool
}

func letterOf(from *plan.Source, message source.Message, reason string) letter {
	return letter{Message: message, from: from.String(), reason: reason}
}

var letterFields = []vector.Field{
	{Name: "source", Type: vector.TextType}, {Name: "seq", Type: vector.BigIntType}, {Name: "subject", Type: vector.TextType},
	{Name: "late", Type: vector.BoolType}, {Name: "reason", Type: vector.TextType}, {Name: "payload", Type: vector.TextType},
}

// excerpt returns valid text of at most so many bytes. The sequence leads to the whole message.
func excerpt(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "\uFFFD")
}

const reasonBytes, payloadBytes = 512, 4096

func (l letter) String() string {
	return fmt.Sprintf("message %d of %s: %s", l.Seq, l.from, excerpt(l.reason, reasonBytes))
}

func letterRows(letters []letter) *vector.Batch {
	rows := vector.NewBatch(vector.Types(letterFields))
	rows.Len = len(letters)
	for _, l := range letters {
		for i, value := range []vector.Value{
			{Text: l.from}, {Int: int64(l.Seq)}, {Text: excerpt(l.Subject, reasonBytes), Null: l.Subject == ""}, {Int: int64(vector.Bit(l.late))},
			{Text: excerpt(l.reason, reasonBytes)}, {Text: excerpt(string(l.Data[:min(len(l.Data), payloadBytes)]), payloadBytes), Null: l.Subject == ""},
		} {
			rows.Columns[i].AppendValue(value)
		}
	}
	return rows
}

// count adds a step's rows and dead letters to the figures.
func (c *checkpoint) count(rows int, letters []letter) {
	c.Rows += int64(rows)
	for _, l := range letters {
		c.Dead, c.Late = c.Dead+1, c.Late+int64(vector.Bit(l.late))
	}
}

// resultOf returns rows without their origin.
func resultOf(rows *vector.Batch) *vector.Batch {
	return &vector.Batch{Len: rows.Len, Columns: rows.Columns[:len(rows.Columns)-1]}
}
