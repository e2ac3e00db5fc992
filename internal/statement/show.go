package statement

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// shownFrequencies is how many frequent values and prefixes SHOW STATISTICS lists.
const shownFrequencies = 3

func textField(name string) vector.Field  { return vector.Field{Name: name, Type: vector.TextType} }
func countField(name string) vector.Field { return vector.Field{Name: name, Type: vector.BigIntType} }
func flagField(name string) vector.Field  { return vector.Field{Name: name, Type: vector.BoolType} }

func flag(set bool) vector.Value { return vector.Value{Int: int64(vector.Bit(set))} }

func list(items []string) vector.Value {
	return vector.Value{Null: len(items) == 0, Text: strings.Join(items, ", ")}
}

// everyTable returns the tables that the caller may read.
func (r *Runner) everyTable(ctx context.Context) ([]*catalog.Table, error) {
	return (&attempt{Runner: r}).visibleTables(ctx)
}

// Tables describes every table that the caller may read; an external one, as it was last measured.
func (r *Runner) Tables(ctx context.Context) ([]protocol.TableStatus, error) {
	tables, err := r.everyTable(ctx)
	statuses := make([]protocol.TableStatus, len(tables))
	for i, t := range tables {
		statuses[i] = protocol.TableStatus{
			Name: t.Name, Rows: t.Rows, Bytes: t.Bytes, Blocks: int64(t.Blocks), Key: fieldNames(&t.Schema, t.Key), External: t.External != nil,
		}
		for _, field := range t.Fields {
			statuses[i].Columns = append(statuses[i].Columns, protocol.ColumnStatus{Name: field.Name, Type: field.Type.String(), NotNull: field.NotNull, Aliases: field.Aliases})
		}
	}
	return statuses, err
}

func (a *attempt) showTables(ctx context.Context) error {
	tables, err := a.everyTable(ctx)
	if err != nil {
		return err
	}
	rows := make([][]vector.Value, len(tables))
	for i, t := range tables {
		source, stale := vector.NullValue, false
		if t.External != nil {
			changed, err := a.blocks.Changed(t.External)
			source, stale = vector.Value{Text: t.External.Path}, changed || err != nil
		}
		rows[i] = []vector.Value{
			{Text: t.Name}, {Int: t.Rows, Null: stale}, {Int: int64(t.Blocks), Null: stale}, {Int: t.Bytes},
			list(fieldNames(&t.Schema, t.Key)), list(fieldNames(&t.Schema, t.SortBy)), source,
		}
	}
	return a.result.table([]vector.Field{
		textField("name"), countField("rows"), countField("blocks"), countField("bytes"), textField("key"), textField("sort_by"), textField("external"),
	}, rows)
}

func (a *attempt) describe(ctx context.Context, statement *sql.Describe) error {
	t, err := a.described(ctx, statement)
	if err != nil {
		return err
	}
	rows := make([][]vector.Value, len(t.Fields))
	for i, field := range t.Fields {
		rows[i] = []vector.Value{
			{Text: field.Name}, {Text: field.Type.String()}, flag(field.NotNull), flag(slices.Contains(t.Key, i)),
			spelled(field.Type, catalog.Answer{Known: true, Value: field.DefaultValue()}), list(field.Aliases),
		}
	}
	return a.result.table([]vector.Field{
		textField("column"), textField("type"), flagField("not_null"), flagField("key"), textField("default"), textField("aliases"),
	}, rows)
}

func spelled(t vector.Type, answer catalog.Answer) vector.Value {
	if !answer.Known || answer.Value.Null {
		return vector.NullValue
	}
	return vector.Value{Text: scalar.Format(t, answer.Value)}
}

func spelledList(t vector.Type, answers []catalog.Answer) vector.Value {
	var items []string
	for _, answer := range answers {
		if item := spelled(t, answer); !item.Null {
			items = append(items, item.Text)
		}
	}
	return list(items)
}

func frequencies(t vector.Type, counts []catalog.Frequency) vector.Value {
	var items []string
	for _, entry := range counts {
		if entry.Rows > 1 && len(items) < shownFrequencies {
			// A prefix may end inside a character.
			items = append(items, fmt.Sprintf("%s (%d)", strings.ToValidUTF8(scalar.Format(t, entry.Value), ""), entry.Rows))
		}
	}
	return list(items)
}

func (a *attempt) showStatistics(ctx context.Context, name sql.Name) error {
	t, err := a.pin(ctx, name)
	if err != nil {
		return err
	}
	var rows [][]vector.Value
	for i, field := range t.Fields {
		rows = append(rows, statisticsRow(field.Name, t, i))
		for at, part := range catalog.Parts(field.Type) {
			name := field.Name + part.Suffix
			if part.Length {
				name = "cardinality(" + name + ")"
			}
			if values := t.Part(i, at+1); values != nil {
				rows = append(rows, statisticsRow(name, values, 0))
			}
		}
	}
	return a.result.table([]vector.Field{
		textField("column"), textField("type"), countField("rows"), countField("missing"),
		textField("min"), textField("max"), textField("sum"), countField("bytes"),
		countField("distinct"), textField("median"), textField("frequent"), textField("prefixes"), flagField("stale"), textField("deciles"),
	}, rows)
}

func statisticsRow(name string, t *catalog.Table, position int) []vector.Value {
	field, p := t.Fields[position], t.Profile(position)
	return []vector.Value{
		{Text: name}, {Text: field.Type.String()}, {Int: t.Rows}, {Int: p.Missing.Value.Int, Null: !p.Missing.Known},
		spelled(field.Type, p.Min), spelled(field.Type, p.Max), spelled(plan.Sum.ResultType(field.Type), p.Sum), {Int: p.Bytes},
		{Int: p.Distinct}, spelled(field.Type, p.Median), frequencies(field.Type, p.Frequent), frequencies(field.Type, p.Prefixes), flag(!p.Current),
		spelledList(field.Type, p.Deciles[:]),
	}
}
