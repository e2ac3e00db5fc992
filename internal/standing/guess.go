package standing

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/statement"
	"github.com/joinbus/joinbus/internal/vector"
)

// guess is a field that the query names and that no message of an open source has had.
// It is NULL in every row, so any type will do that lets the query be checked and run.
type guess struct {
	place sql.Pos
	path  []string
	typ   vector.Type
}

var guessedTypes = []vector.Type{vector.TextType, vector.BigIntType, vector.TimestampTZType, vector.BoolType}

// maxBindings bounds the search for types.
const maxBindings = 400

var errUndecided = fault.New(fault.NotFound, "the join waits for the first messages, which will give its columns")

// guesser searches for guesses with which a query binds.
type guesser struct {
	*planner
	binder *statement.Binder
	budget int
	// refusals are the errors that no further guess could mend.
	refusals  []error
	final     error // one that no other guess could
	ambiguous bool  // a column could belong to either of two sources
}

func (g *guesser) solve(ctx context.Context) (*plan.Query, *planned, error) {
	q, result := g.search(ctx, nil)
	differs := func(err error) bool { return err.Error() != g.refusals[0].Error() }
	switch {
	case q != nil:
		return q, result, nil
	case ctx.Err() != nil:
		return nil, nil, context.Cause(ctx)
	case g.final != nil:
		return nil, nil, g.final
	case g.ambiguous || len(g.refusals) == 0:
		return nil, nil, errUndecided
	case slices.ContainsFunc(g.refusals, differs):
		return nil, nil, fmt.Errorf("%w: so far, %s", errUndecided, g.refusals[0].Error())
	default: // an error that is the same for every type is the query's own
		return nil, nil, g.refusals[0]
	}
}

func (g *guesser) search(ctx context.Context, guesses []guess) (*plan.Query, *planned) {
	if g.budget--; g.budget < 0 || g.ambiguous || g.final != nil || ctx.Err() != nil {
		return nil, nil
	}
	result := &planned{places: map[*plan.Source]sql.Pos{}, guesses: guesses}
	var lacking []sql.Pos
	q, err := g.binder.Bind(ctx, g.query, func(name sql.Name, from *plan.Source) error {
		result.places[from] = name.Pos
		return g.describe(ctx, name.Pos, from, guesses)
	}, func(_ sql.Name, sources []*plan.Source) {
		for _, from := range sources {
			lacking = append(lacking, result.places[from])
		}
	})
	if err == nil {
		return q, result
	}
	if g.binder.Failed || fault.From(err).Code == fault.Unsupported {
		g.final = err
		return nil, nil
	}
	next, found := g.candidate(fault.From(err), lacking, result.places)
	if !found || slices.ContainsFunc(guesses, func(g guess) bool { return g.place == next.place && slices.Equal(g.path, next.path) }) {
		g.refusals = append(g.refusals, err)
		return nil, nil
	}
	for _, next.typ = range guessedTypes {
		if q, result := g.search(ctx, append(slices.Clip(guesses), next)); q != nil {
			return q, result
		}
	}
	return nil, nil
}

// candidate returns the field whose absence an error reports, if an open source could have it.
func (g *guesser) candidate(failure *fault.Error, lacking []sql.Pos, places map[*plan.Source]sql.Pos) (guess, bool) {
	before, path := sql.PathAt(g.Text, sql.Pos(failure.Position))
	if failure.Code != fault.NotFound || len(path) == 0 {
		return guess{}, false
	}
	if lacking == nil { // a member of a struct, perhaps
		for _, from := range slices.SortedFunc(maps.Keys(places), func(a, b *plan.Source) int { return int(places[a] - places[b]) }) {
			for skipped := range before {
				if g.schemas[places[from]] != nil && g.schemas[places[from]].Open && hasStruct(vector.StructOf(from.Fields...), before[skipped:]) {
					return guess{place: places[from], path: slices.Concat(before[skipped:], path)}, true
				}
			}
		}
		return guess{}, false
	}
	lacking = slices.DeleteFunc(lacking, func(place sql.Pos) bool { return !g.schemas[place].Open })
	if empty, _ := plan.Partition(lacking, func(place sql.Pos) bool { return g.schemas[place].empty() }); len(empty) > 0 {
		lacking, g.ambiguous = empty, len(empty) > 1
	}
	if len(lacking) == 0 {
		return guess{}, false
	}
	return guess{place: lacking[0], path: path}, true
}

func memberAt(t vector.Type, name string) int {
	return slices.IndexFunc(t.Fields, func(f vector.Field) bool { return strings.EqualFold(f.Name, name) })
}

func hasStruct(t vector.Type, path []string) bool {
	if t.Kind != vector.Struct || len(path) == 0 {
		return t.Kind == vector.Struct
	}
	at := memberAt(t, path[0])
	return at >= 0 && hasStruct(t.Fields[at].Type, path[1:])
}

// withMember returns a struct that also has a member at the end of a path.
func withMember(t vector.Type, path []string, member vector.Type) vector.Type {
	if len(path) == 0 {
		return member
	}
	fields, at := slices.Clone(t.Fields), memberAt(t, path[0])
	if at < 0 || len(path) == 1 {
		fields, at = append(fields, vector.Field{Name: path[0]}), len(fields)
	}
	fields[at].Type = withMember(fields[at].Type, path[1:], member)
	return vector.StructOf(fields...)
}

// unseen lists the guessed fields for the user, who may have misspelt one.
func (p *planned) unseen() (names []string) {
	for _, g := range p.guesses {
		names = append(names, strings.Join(g.path, "."))
	}
	return names
}
