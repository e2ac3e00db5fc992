package bind

import (
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/sql"
)

// Source returns what a statement says of a stream or a bucket.
func Source(name sql.Name, written *sql.Source) (*plan.Source, error) {
	source := &plan.Source{
		Bucket: written.Bucket, Name: name.Text, Fields: written.Columns, Declared: written.Columns != nil, SkipUnreadable: written.SkipUnreadable,
	}
	if len(source.Fields) > catalog.MaxFields {
		return nil, name.Errorf(fault.TooLarge, "at most %d columns may be declared", catalog.MaxFields)
	}
	for _, field := range source.Fields {
		if source.IsMetadata(field.Name) {
			return nil, name.Errorf(fault.Invalid, "%s always has the column %s, so it cannot be declared", source, field.Name)
		}
	}
	return source, nil
}

func (s *scope) source(ref *sql.TableRef) relation {
	ref.Table.Refuse(s.env.Source == nil, "a stream or a bucket in this place")
	source, err := Source(ref.Table, ref.Source)
	ref.Table.Check(err)
	for _, condition := range s.restrictions[ref] {
		source.Narrowing = append(source.Narrowing, s.narrowing(ref, source, condition)...)
	}
	t, err := s.env.Source(ref.Table, source)
	ref.Table.Check(err)
	r := aliased(s.scan(t), ref.Alias, ref.Table)
	r.tables[0].source = t.Source
	return r
}

// restrict notes that every row that comes from these items must pass a condition.
//
// A source's columns come from its messages, so what to fetch must be known before
// the condition can be bound. The tests that narrow it all reject NULL, so they
// hold for a table on either side of an outer join.
func (b *binder) restrict(condition sql.Expr, items ...sql.From) {
	for _, item := range items {
		switch item := item.(type) {
		case *sql.TableRef:
			if condition != nil && item.Source != nil && len(item.Alias.Columns) == 0 {
				b.restrictions[item] = append(b.restrictions[item], condition)
			}
		case *sql.Join:
			if item.Alias.Name.Text == "" {
				b.restrict(condition, item.Left, item.Right)
			}
		}
	}
}

// restrictJoined applies ON to the sides whose unmatched rows are dropped.
func (b *binder) restrictJoined(join *sql.Join) {
	if join.Kind == sql.InnerJoin || join.Kind == sql.RightJoin {
		b.restrict(join.On, join.Left)
	}
	if join.Kind == sql.InnerJoin || join.Kind == sql.LeftJoin {
		b.restrict(join.On, join.Right)
	}
}

// narrowing returns the tests of a source's metadata that a condition implies.
func (b *binder) narrowing(ref *sql.TableRef, source *plan.Source, condition sql.Expr) (predicates []catalog.Predicate) {
	if and, ok := condition.(*sql.Operation); ok && and.Op == sql.And {
		for _, part := range and.Args {
			predicates = append(predicates, b.narrowing(ref, source, part)...)
		}
		return predicates
	}
	var readsMore error // than the metadata, and so narrows nothing
	defer sql.Catch(&readsMore)
	alone := newScope(Env{Params: b.env.Params, Now: b.env.Now, Table: func(name sql.Name) (plan.Table, error) {
		return plan.Table{}, name.NotFound("table", nil)
	}})
	metadata := aliased(alone.scan((&plan.Source{Bucket: source.Bucket}).Table(0)), ref.Alias, ref.Table)
	for _, conjunct := range alone.child(metadata, "WHERE").condition(condition).Conjuncts() {
		test, ok := testOf(conjunct)
		if test.Field = position(plain(metadata.columns), test.Column); ok && test.Field >= 0 && test.Test != catalog.IsNull {
			predicates = append(predicates, test.Predicate)
		}
	}
	return predicates
}

// testOf is cost.TestOf, which also takes x = 1 OR x = 2 for a list.
func testOf(condition *expr.Expr) (list cost.Test, ok bool) {
	if condition.Func != expr.Or {
		return cost.TestOf(condition)
	}
	for i, alternative := range condition.Args {
		test, ok := cost.TestOf(alternative)
		if !ok || test.Test != catalog.In || i > 0 && test.Column != list.Column {
			return list, false
		}
		list.Column, list.Test, list.Values = test.Column, catalog.In, append(list.Values, test.Values...)
	}
	return list, true
}

// missing tells the environment which sources could have had a column that is about to be reported as unknown.
func (b *binder) missing(name sql.Name, tables ...table) {
	tables = slices.DeleteFunc(slices.Clone(tables), func(t table) bool { return t.source == nil || t.source.Declared })
	if len(tables) > 0 && b.env.Missing != nil {
		b.env.Missing(name, each(tables, func(t table) *plan.Source { return t.source }))
	}
}

// qualifiesSource reports whether two names are the start of stream.NAME.column or kv.NAME.column.
func (s *scope) qualifiesSource(kind, name sql.Name) bool {
	for level := s; level != nil; level = level.parent {
		if t := level.findTable(name); t != nil && t.source != nil {
			return kind.Matches(t.source.Kind())
		}
	}
	return false
}
