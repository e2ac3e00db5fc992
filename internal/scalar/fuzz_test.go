package scalar

import (
	"testing"

	"github.com/joinbus/joinbus/internal/fuzztest"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/internal/vector/vectortest"
)

func FuzzValue(f *testing.F) {
	for _, seed := range []string{"-1.5e3", "2026-01-31 10:00:00.5+01:30", "1 year -2 days 03:04:05", "P1Y2M", `{1,NULL,"a\"b"}`, `(1,"x")`, `\x00ff`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range vectortest.Types {
			fuzztest.Decode(t, len(text), func() error {
				value, err := Parse(kind, text)
				if err != nil {
					return err
				}
				spelled := Format(kind, value)
				if again, err := Parse(kind, spelled); !value.Null && (err != nil || vector.CompareValues(kind, value, again) != 0) {
					t.Errorf("the %s %q is written %q, which reads as %+v, %v", kind, text, spelled, again, err)
				}
				return nil
			})
		}
	})
}
