package statement

import (
	"testing"

	"github.com/joinbus/joinbus/internal/fault"
)

func TestWhatStartsOver(t *testing.T) {
	same := func(code fault.Code) func(int) error {
		return func(int) error { return fault.New(code, "the same") }
	}
	for name, c := range map[string]struct {
		failure     func(attempt int) error
		interrupted bool
		attempts    int
	}{
		"a success":               {func(int) error { return nil }, false, 1},
		"a commit in doubt":       {same(fault.Unavailable), false, 1},
		"a bad value":             {same(fault.Data), false, 1},
		"a conflict":              {same(fault.Conflict), false, maxConflicts},
		"one node, over and over": {same(fault.Unavailable), true, maxRecurrences},
		"one node after another":  {func(node int) error { return fault.New(fault.Unavailable, "%d went down", node) }, true, maxInterruptions},
	} {
		var failures history
		attempts := 0
		for again := true; again; attempts++ {
			_, again = failures.add(c.failure(attempts), c.interrupted)
		}
		if attempts != c.attempts {
			t.Errorf("%s: %d attempts, want %d", name, attempts, c.attempts)
		}
	}
}
