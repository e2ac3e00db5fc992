package source

import (
	"testing"

	"github.com/joinbus/joinbus/internal/fuzztest"
	"github.com/joinbus/joinbus/internal/plan"
)

func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"a": [1, {"b": null}], "c": "x"}`), []byte(`{"a": 2.5}`))
	f.Add([]byte("\x82\xa1a\x92\x01\xc0\xa1t\xd6\xff\x00\x00\x00\x01"), []byte("\x81\xa1a\xdd\x7f\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		fuzztest.Decode(t, len(first)+len(second), func() error {
			// The second is read with columns that it had no say in.
			messages := []Message{{Data: first}, {Data: second}}
			shape, err := Survey(messages[:1])
			if err != nil {
				return err
			}
			if rows, unreadable := Decode(&plan.Source{Fields: shape.Fields()}, messages); rows.Len+len(unreadable) != len(messages) {
				t.Errorf("two messages gave %d rows and %d complaints", rows.Len, len(unreadable))
			}
			return nil
		})
	})
}
