package store

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Parquet reads one Parquet file by row group and column.
type Parquet interface {
	Fields() []vector.Field
	RowGroups() int
	Rows(group int) int64
	Read(ctx context.Context, group int, columns []int, emit func(*vector.Batch) error) error
}

// withParquet calls read with a file, and fails if the file is not, before and after, as it was stamped.
func (s *Store) withParquet(source *catalog.Source, read func(Parquet) error) error {
	if s.root == nil {
		return errNoRoot
	}
	f, err := s.root.Open(source.Path)
	if err != nil {
		return fileError(source.Path, err)
	}
	defer f.Close()
	var size int64
	unchanged := func() error {
		info, err := f.Stat()
		if err != nil {
			return err
		}
		if size = info.Size(); stamp(info) != source.Stamp {
			return fault.New(fault.Conflict, "the file changed while the statement ran, or the nodes do not share one external root")
		}
		return nil
	}
	if err = unchanged(); err == nil {
		var file Parquet
		if file, err = s.options.OpenParquet(f, size); err == nil {
			err = read(file)
		}
		err = cmp.Or(unchanged(), err)
	}
	if err != nil {
		return fileError(source.Path, err)
	}
	return nil
}

// readExternal returns some fields of a row group, from its file's columns or else its folders.
func (s *Store) readExternal(ctx context.Context, schema *catalog.Schema, source *catalog.Source, fields []int) (*vector.Batch, error) {
	rows := &vector.Batch{Columns: make([]*vector.Vector, len(fields))}
	return rows, s.withParquet(source, func(file Parquet) error {
		rows.Len = int(file.Rows(source.Group))
		var columns []int
		var types []vector.Type
		read := map[int]int{} // from a field to its place in columns
		for i, column := range file.Fields() {
			if field, err := schema.Find(column.Name); err == nil && slices.Contains(fields, field) {
				read[field] = len(columns)
				columns, types = append(columns, i), append(types, column.Type)
			}
		}
		stored := vector.NewBatch(types)
		if len(columns) > 0 {
			if err := file.Read(ctx, source.Group, columns, func(b *vector.Batch) error { stored.Append(b); return nil }); err != nil {
				return err
			}
			if stored.Len != rows.Len {
				return fault.New(fault.Corrupt, "row group %d has %d rows, but the footer says %d", source.Group, stored.Len, rows.Len)
			}
		}
		for i, position := range fields {
			field := &schema.Fields[position]
			var err error
			if at, found := read[position]; found {
				if rounds(stored.Columns[at], field.Type) {
					return fault.New(fault.Data, "column %q has integers that would be rounded to %s, its type in another file", field.Name, field.Type)
				}
				rows.Columns[i], err = Convert(stored.Columns[at], field.Type)
			} else {
				var value vector.Value
				if value, err = partitionValue(source.Path, field); err == nil {
					rows.Columns[i] = vector.Repeat(field.Type, value, rows.Len)
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) openExternal(ctx context.Context, t *catalog.Table, b *catalog.Block, fields []int) ([]*block.Column, error) {
	rows, err := s.readExternal(ctx, &t.Schema, b.Source, fields)
	if err != nil {
		return nil, err
	}
	columns := make([]*block.Column, len(fields))
	for i, column := range rows.Columns {
		columns[i] = block.FromVector(column)
	}
	return columns, nil
}

// Register reads the Parquet files at a path, and fills in the schema, blocks and
// statistics of a change whose Write and Shards are set. Each row group is a block.
func (s *Store) Register(ctx context.Context, path string, change *catalog.Change) error {
	top, err := s.underRoot(path)
	if err != nil {
		return err
	}
	files, fingerprint, err := s.sources(top)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return fault.New(fault.NotFound, "there is no Parquet file at %q", path)
	}
	change.External = &catalog.External{Path: top, Fingerprint: fingerprint}
	groups, err := s.inspect(ctx, files, &change.Schema)
	if err != nil {
		return err
	}
	meter, fields := catalog.NewMeter(&change.Schema), everyField(&change.Schema)
	change.Added = make([]catalog.Block, len(groups))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range groups {
		workers.Go(func() (err error) {
			defer caught(&err)
			if err := ctx.Err(); err != nil {
				return err
			}
			rows, err := s.readExternal(ctx, &change.Schema, &groups[i], fields)
			if err == nil {
				change.Added[i] = meter.Measure(catalog.BlockID{Shard: i % change.Shards, Write: change.Write.ID, Serial: uint64(i)}, rows, 0)
				change.Added[i].Source = &groups[i]
			}
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	change.Sketches, err = meter.Sketches()
	return err
}

// inspect adds the columns of all the files and folders to the schema, and returns the row groups.
func (s *Store) inspect(ctx context.Context, files []catalog.Source, schema *catalog.Schema) ([]catalog.Source, error) {
	var groups []catalog.Source
	for _, source := range files {
		err := s.withParquet(&source, func(file Parquet) error {
			for source.Group = range file.RowGroups() {
				if rows := file.Rows(source.Group); rows > block.MaxRows {
					return fault.New(fault.TooLarge, "a row group has %d rows, and the limit is %d; load the file instead", rows, block.MaxRows)
				} else if rows > 0 {
					groups = append(groups, source)
				}
			}
			return unite(schema, file.Fields())
		})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	stored := len(schema.Fields)
	for _, source := range files {
		for _, p := range partitions(source.Path) {
			switch at, err := schema.Find(p.name); {
			case err != nil:
				schema.Add(catalog.Field{Name: p.name, Type: p.kind()})
			case at >= stored:
				var ok bool
				if schema.Fields[at].Type, ok = vector.Wider(schema.Fields[at].Type, p.kind()); !ok {
					schema.Fields[at].Type = vector.TextType
				}
			}
		}
	}
	return groups, schema.Check()
}

func unite(schema *catalog.Schema, columns []vector.Field) error {
	earlier, given := schema.Clone(), map[int]string{}
	for _, column := range columns {
		at, err := earlier.Find(column.Name)
		if err != nil {
			schema.Add(catalog.Field{Name: column.Name, Type: column.Type})
			continue
		}
		if other, repeated := given[at]; repeated {
			return fault.New(fault.Invalid, "both %q and %q match column %q of an earlier file", other, column.Name, schema.Fields[at].Name)
		}
		given[at] = column.Name
		wider, ok := vector.Wider(schema.Fields[at].Type, column.Type)
		if !ok {
			return fault.New(fault.Invalid, "column %q is %s here, but %s in an earlier file", column.Name, column.Type, schema.Fields[at].Type)
		}
		schema.Fields[at].Type = wider
	}
	return nil
}
