package fault

import (
	"fmt"
	"strings"
)

// Suggestion returns the end of a message that offers the candidate nearest to a name, or "" if none is close.
func Suggestion(name string, candidates []string) string {
	wanted := []rune(strings.ToLower(name))
	nearest, least := "", min(len(wanted)/3+1, 3)+1
	for _, candidate := range candidates {
		other := []rune(strings.ToLower(candidate))
		if len(other) >= len(wanted)+least || len(wanted) >= len(other)+least {
			continue
		}
		if d := distance(wanted, other); d == 0 || d < min(least, len(wanted)) {
			nearest, least = candidate, d
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}

// distance counts the insertions, deletions and changes that turn a into b.
func distance(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
