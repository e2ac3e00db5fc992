package statement

import (
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/store"
	"github.com/joinbus/joinbus/internal/vector"
)

// widen gives a field of the table a type that also holds incoming values, if
// that keeps every stored value as it is and on its shard.
func widen(field *catalog.Field, incoming vector.Type, t *catalog.Table, position int) {
	wider, ok := vector.Wider(field.Type, incoming)
	if !ok || wider.Equal(field.Type) {
		return
	}
	if !wider.Comparable(field.Type) {
		missing, _ := t.Missing(position)
		if missing < t.Rows && (slices.Contains(t.Key, position) || !fitsDouble(t, position, wider)) {
			return
		}
		if field.Default != nil {
			converted, err := store.Convert(vector.Of(field.Type, *field.Default), wider)
			if err != nil {
				return
			}
			field.Default = new(converted.Value(0))
		}
		field.Era++
	}
	field.Type = wider
}

// fitsDouble reports whether no stored integer would be rounded by the wider type.
func fitsDouble(t *catalog.Table, position int, wider vector.Type) bool {
	stored := t.Fields[position].Type
	if stored.Kind != vector.Int {
		return !mayRound(stored, wider)
	}
	low, high, known := t.Bounds(position)
	return !mayRound(stored, wider) || known && low.Int >= -scalar.MaxExactInt && high.Int <= scalar.MaxExactInt
}

func mayRound(from, to vector.Type) bool {
	for i, member := range from.Fields {
		if mayRound(member.Type, to.Fields[i].Type) {
			return true
		}
	}
	return from.Kind == vector.Int && from.Bits == 64 && to.Kind == vector.Float
}

// intake converts the rows of a load to the table's types and checks them.
type intake struct {
	table   string
	columns catalog.Schema // the table's fields, in the order of the load's columns
	needed  bool
}

func newIntake(load *protocol.Load, change *catalog.Change) (*intake, error) {
	in := &intake{table: change.Name}
	given := map[int]string{}
	for _, column := range load.Fields {
		at, err := change.Schema.Find(column.Name)
		if err != nil {
			return nil, err
		}
		field := change.Schema.Fields[at]
		if other, repeated := given[at]; repeated {
			return nil, fault.New(fault.Invalid, "both %q and %q are column %q of table %q", other, column.Name, field.Name, change.Name)
		}
		given[at] = column.Name
		field.NotNull = field.NotNull || slices.Contains(load.NotNull, column.Name)
		in.columns.Fields = append(in.columns.Fields, field)
		in.needed = in.needed || field.NotNull || !field.Type.Equal(column.Type)
	}
	return in, nil
}

func (in *intake) fields() []vector.Field {
	fields := make([]vector.Field, len(in.columns.Fields))
	for i, field := range in.columns.Fields {
		fields[i] = vector.Field{Name: field.Name, Type: field.Type}
	}
	return fields
}

// guard returns next with its batches converted and checked.
func (in *intake) guard(next func(context.Context) (*vector.Batch, error)) func(context.Context) (*vector.Batch, error) {
	if !in.needed {
		return next
	}
	var mu sync.Mutex // keeps the rows' numbers in the order of the input
	var seen int
	numbered := func(ctx context.Context) (batch *vector.Batch, first int, err error) {
		mu.Lock()
		defer mu.Unlock()
		if batch, err = next(ctx); err == nil {
			first, seen = seen+1, seen+batch.Len
		}
		return batch, first, err
	}
	return func(ctx context.Context) (*vector.Batch, error) {
		batch, first, err := numbered(ctx)
		if err != nil {
			return nil, err
		}
		return batch, in.admit(batch, first)
	}
}

func (in *intake) admit(batch *vector.Batch, firstRow int) error {
	if row, field, found := store.FirstForbiddenNull(&in.columns, batch); found {
		return fault.New(fault.Data, "row %d has no value for column %q, which is NOT NULL in table %q", firstRow+row, field.Name, in.table)
	}
	for i, column := range batch.Columns {
		field := &in.columns.Fields[i]
		var ok bool
		if batch.Columns[i], ok = convertExactly(column, field.Type); ok {
			continue
		}
		row := sort.Search(column.Len-1, func(last int) bool {
			_, ok := convertExactly(column.Slice(0, last+1), field.Type)
			return !ok
		})
		return fault.New(fault.Data, "row %d: the %s value %.80q does not fit column %q of table %q, which is %s",
			firstRow+row, column.Type, scalar.Append(nil, column, row), field.Name, in.table, field.Type)
	}
	return nil
}

// convertExactly is store.Convert, but fails if a value would be rounded, unless into a float.
func convertExactly(v *vector.Vector, to vector.Type) (*vector.Vector, bool) {
	converted, err := store.Convert(v, to)
	if err != nil {
		return nil, false
	}
	wider, related := vector.Wider(to, v.Type)
	if related && wider.Equal(to) || to.Kind == vector.Float || to.Kind == vector.Text || v.Type.Kind == vector.Text {
		return converted, true
	}
	back, err := store.Convert(converted, v.Type)
	if err != nil {
		return nil, false
	}
	for row := range v.Len {
		if vector.Compare(v, row, back, row) != 0 {
			return nil, false
		}
	}
	return converted, true
}
