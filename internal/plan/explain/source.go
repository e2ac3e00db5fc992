package explain

import (
	"fmt"

	"github.com/joinbus/joinbus/internal/plan"
)

// fetches says which part of a stream or a bucket a scan reads. It says nothing for a table.
func fetches(source *plan.Source) []string {
	if source == nil || source.Snapshot == nil {
		return nil
	}
	s, sequences, subjects := source.Snapshot, "sequences", "subjects"
	if source.Bucket {
		sequences, subjects = "revisions", "keys"
	}
	first, last := max(s.From, s.First), min(s.To, s.Last)
	if first > last || s.Messages == 0 {
		return []string{"reads nothing"}
	}
	text := fmt.Sprintf("reads %s %d to %d", sequences, first, last)
	if len(s.Subjects) > 0 {
		text += fmt.Sprintf(" of the %s %.200s", subjects, fmt.Sprintf("%q", s.Subjects))
	} else if s.Prefix != "" {
		text += fmt.Sprintf(" of the %s that begin %.200q", subjects, s.Prefix)
	}
	return []string{text}
}
