package statement

import (
	"context"
	"io"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/backup"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/vector"
)

// Backup writes every table as of one snapshot.
func (r *Runner) Backup(ctx context.Context, w io.Writer) (protocol.Stats, error) {
	if err := r.catalog.Check(ctx, access.Admin, access.WholeCluster); err != nil {
		return protocol.Stats{}, err
	}
	return r.repeat(ctx, &protocol.Query{}, &result{}, func(a *attempt) error { return a.backup(ctx, w) })
}

func (a *attempt) backup(ctx context.Context, w io.Writer) error {
	a.stats.Command = "BACKUP"
	snapshot, err := a.tables(ctx)
	if err != nil {
		return err
	}
	manifest, tables, err := backup.Describe(ctx, snapshot)
	if err != nil {
		return err
	}
	if manifest.Joins, err = a.Standing.Definitions(ctx); err != nil {
		return err
	}
	export := &plan.Export{}
	for i, t := range tables {
		if rows := manifest.Tables[i].Rows; rows > 0 {
			export.Tables, a.stats.Rows = append(export.Tables, whole(t)), a.stats.Rows+rows
		}
	}
	// Until the first byte is out, the backup can start over.
	var file *backup.Writer
	begin := func() (err error) {
		if a.result.rows++; file == nil {
			file, err = backup.NewWriter(w, manifest)
		}
		return err
	}
	err = a.dispatch(ctx, &work{Job: soleJob(plan.Node{Export: export}, vector.BytesType), Ends: Ends{Untimed: true, Emit: func(blocks *vector.Batch) error {
		err := begin()
		for row := 0; row < blocks.Len && err == nil; row++ {
			err = file.Block([]byte(blocks.Columns[0].Text(row)))
		}
		return err
	}}})
	if err != nil {
		return err
	}
	if err := begin(); err != nil {
		return err
	}
	return file.Close()
}
