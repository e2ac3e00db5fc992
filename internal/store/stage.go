package store

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// Target is the table that a statement writes, which need not exist yet.
type Target struct {
	Write  catalog.WriteID
	Name   string
	Schema catalog.Schema
	// Base is the revision that it changes, if any. The statement reads that with Schema too.
	Base uint64
}

// Staged is one node's part of a catalog.Change.
type Staged struct {
	Added    []catalog.Block
	Retired  []catalog.BlockID
	Sketches []catalog.Sketch
}

// stage is what a session has written.
type stage struct {
	header   []byte
	meter    *catalog.Meter
	written  []catalog.BlockID // every file that it began
	added    []catalog.Block
	retired  []retirement
	finished bool

	exchange exec.Exchange
	copies   [][]int // see exec.Env
}

type retirement struct {
	table plan.Table
	ref   exec.BlockRef
}

func (s *stage) prepare(target *Target) (err error) {
	if target != nil {
		s.meter = catalog.NewMeter(&target.Schema)
		s.header, err = encodeHeader(&target.Schema)
	}
	return err
}

// Write implements exec.Storage.
func (q *Session) Write(ctx context.Context, _ plan.Table, shard int, rows *vector.Batch) error {
	target := q.access.Target
	if target == nil || len(rows.Columns) != len(target.Schema.Fields) {
		return fault.New(fault.Internal, "rows were written that do not fit the statement's table")
	}
	if rows.Len == 0 {
		return nil
	}
	if row, field, found := FirstForbiddenNull(&target.Schema, rows); found {
		return fault.New(fault.Data, "column %q of table %q is NOT NULL, but the row %s has NULL there",
			field.Name, target.Name, describeRow(rows, row))
	}
	id := catalog.BlockID{Shard: shard, Write: target.Write, Serial: rand.Uint64()}
	q.begin(id)
	body := block.Encode(rows)
	if err := writeFile(q.store.path(id), q.header, body); err != nil {
		return q.cannotStore(err)
	}
	q.add(q.meter.Measure(id, rows, int64(len(q.header)+len(body))))
	return q.sendCopies(ctx, id, q.header, body)
}

// begin notes a file before it is made.
func (q *Session) begin(id catalog.BlockID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.written = append(q.written, id)
}

func (q *Session) cannotStore(err error) error {
	return disk.Failure(err, fault.Unavailable, "cannot store a block of table %q", q.access.Target.Name)
}

func (q *Session) add(b catalog.Block) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.added = append(q.added, b)
}

// FirstForbiddenNull finds the first row that has NULL in a NOT NULL field.
func FirstForbiddenNull(schema *catalog.Schema, rows *vector.Batch) (row int, field *catalog.Field, found bool) {
	for i, column := range rows.Columns {
		if !schema.Fields[i].NotNull {
			continue
		}
		if at := slices.Index(column.Nulls, true); at >= 0 && (!found || at < row) {
			row, field, found = at, &schema.Fields[i], true
		}
	}
	return row, field, found
}

func describeRow(rows *vector.Batch, row int) string {
	cells := make([]string, len(rows.Columns))
	for i, column := range rows.Columns {
		cells[i] = fmt.Sprintf("%.40s", scalar.Append(nil, column, row))
	}
	return fmt.Sprintf("(%.400s)", strings.Join(cells, ", "))
}

// Retire implements exec.Storage.
func (q *Session) Retire(table plan.Table, ref exec.BlockRef) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.retired = append(q.retired, retirement{table, ref})
}

// Remeasure stages the node's blocks of a table as they are, with new statistics.
func (q *Session) Remeasure(ctx context.Context, pinned plan.Table, workers int) (*exec.Report, error) {
	refs, _, err := q.Blocks(ctx, pinned, nil)
	if err != nil {
		return nil, err
	}
	report := &exec.Report{BlocksRead: int64(len(refs))}
	fields := everyField(&q.access.Target.Schema)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(workers, 1))
	for _, ref := range refs {
		report.RowsRead += int64(ref.Rows)
		group.Go(func() (err error) {
			defer caught(&err)
			_, old, err := q.locate(ctx, pinned, ref)
			if err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
			columns, err := q.Open(ctx, pinned, ref, fields)
			if err != nil {
				return err
			}
			rows := &vector.Batch{Len: ref.Rows}
			for _, column := range columns {
				rows.Columns = append(rows.Columns, column.Vector())
			}
			q.add(q.meter.Measure(old.ID, rows, old.Summary.Bytes))
			return nil
		})
	}
	return report, group.Wait()
}

// caught makes a panic of one of the store's goroutines fail the statement, not the node.
func caught(err *error) {
	if cause := recover(); cause != nil {
		*err = fault.New(fault.Internal, "measuring a block: %v", cause)
	}
}

func everyField(schema *catalog.Schema) []int {
	fields := make([]int, len(schema.Fields))
	for i := range fields {
		fields[i] = i
	}
	return fields
}

// Finish makes what was written durable, and returns it for the coordinator to commit.
func (q *Session) Finish(ctx context.Context) (*Staged, error) {
	staged := &Staged{Added: q.added}
	for _, r := range q.retired {
		_, b, err := q.locate(ctx, r.table, r.ref)
		if err != nil {
			return nil, err
		}
		staged.Retired = append(staged.Retired, b.ID)
	}
	var group errgroup.Group
	group.Go(func() (err error) {
		staged.Sketches, err = q.meter.Sketches()
		return err
	})
	if len(q.written) > 0 {
		paths := []string{q.store.dir}
		for _, id := range q.written {
			paths = append(paths, q.store.path(id))
		}
		group.Go(func() error {
			if err := q.store.sync(paths...); err != nil {
				return disk.Failure(err, fault.Unavailable, "cannot sync the blocks of table %q", q.access.Target.Name)
			}
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	q.finished = true
	return staged, nil
}
