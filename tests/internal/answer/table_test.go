package answer

import (
	"testing"
	"time"
)

func TestCompare(t *testing.T) {
	type rows = [][]any
	for _, test := range []struct {
		name, sql string
		got, want rows
		same      bool
	}{
		{"any order", "SELECT", rows{{1, 1}, {2, 2}}, rows{{2, 2}, {1, 1}}, true},
		{"a repeated row", "SELECT", rows{{1, 1}, {1, 1}, {2, 2}}, rows{{1, 1}, {2, 2}, {2, 2}}, false},
		{"a lost row", "SELECT", rows{{1, 1}}, rows{{1, 1}, {1, 1}}, false},
		{"NULL and its name", "SELECT", rows{{nil, 1}}, rows{{"NULL", 1}}, false},
		{"NULL and empty text", "SELECT", rows{{nil, 1}}, rows{{"", 1}}, false},
		{"cells that run together", "SELECT", rows{{"a | b", "c"}}, rows{{"a", "b | c"}}, false},
		{"scales", "SELECT", rows{{Decimal("2.50"), Decimal("100.00")}}, rows{{2.5, 100}}, true},
		{"a float's last digits", "SELECT", rows{{1, 0.30000000000000004}}, rows{{1, Decimal("0.3")}}, true},
		{"another float", "SELECT", rows{{1, 0.300001}}, rows{{1, 0.3}}, false},
		{"a decimal's last digit", "SELECT", rows{{1, Decimal("123456789012345.67")}}, rows{{1, Decimal("123456789012345.68")}}, false},
		{"the wrong order", "SELECT ORDER BY a DESC LIMIT 2", rows{{1, 1}, {2, 2}}, rows{{2, 2}, {1, 1}}, false},
		{"a tie", "SELECT ORDER BY 1", rows{{1, 1}, {1, 2}}, rows{{1, 2}, {1, 1}}, true},
		{"an unknown sort key", "SELECT ORDER BY a, f(b)", rows{{1, 1}, {1, 2}}, rows{{1, 2}, {1, 1}}, false},
		{"an inner order", "SELECT (SELECT ORDER BY a)", rows{{1, 1}, {2, 2}}, rows{{2, 2}, {1, 1}}, true},
	} {
		table := func(values rows) *Table {
			return New(time.Now(), []string{"a", "b"}, values, func(value any) any { return value })
		}
		if err := Compare(test.sql, table(test.got), table(test.want)); (err == nil) != test.same {
			t.Errorf("%s: want same = %v, got %v", test.name, test.same, err)
		}
	}
}
