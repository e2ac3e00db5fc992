// Package ingest reads Parquet, CSV and JSON files into one schema and a
// stream of batches.
//
// Text files are read twice, each time in parallel chunks: first to find the
// types that every row allows, and then to convert the rows.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// BatchRows is the most rows in one batch.
const BatchRows = 32768

// Input is a set of files whose schema is settled.
type Input struct {
	options Options
	files   []*file
	fields  []vector.Field
	notNull []bool
	notes   []string

	root    *shape   // its members are the columns
	seen    []Column // their names
	members int      // inside them

	done, total int64 // in half bytes, since text is read twice
	batchers    sync.Pool
}

// file is one source, and where its columns go.
type file struct {
	*stored
	options   *Options
	format    Format
	text      textFormat // nil for Parquet
	separator byte
	notes     []string

	names   []string  // of its columns, as it spells them
	keys    nameIndex // of names
	targets []int     // the input's column for each
	absent  []int     // the input's other columns
}

func (f *file) note(format string, args ...any) {
	f.notes = append(f.notes, f.name+": "+fmt.Sprintf(format, args...))
}

// named puts the file's name before an error.
func (f *file) named(err error) error {
	var foreign callerError
	if err == nil || errors.As(err, &foreign) || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

// callerError is an error of the caller's encode, which no file is to blame for.
type callerError struct{ error }

func (e callerError) Unwrap() error { return e.error }

// Open finds the schema, which for text formats takes a pass over every row.
func Open(ctx context.Context, sources []Source, options Options) (*Input, error) {
	in := &Input{options: options, root: &shape{}}
	if err := in.open(ctx, sources); err != nil {
		_ = in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Input) open(ctx context.Context, sources []Source) error {
	if err := in.options.normalize(); err != nil {
		return err
	}
	if len(sources) == 0 {
		return fault.New(fault.Invalid, "there are no files to read")
	}
	for _, source := range sources {
		f := &file{stored: &stored{name: source.Name}, options: &in.options}
		in.files = append(in.files, f)
		err := f.store(ctx, source.Reader)
		if err == nil {
			f.format, err = f.detect(ctx, f.options)
		}
		if err != nil {
			return f.named(err)
		}
		in.total += 2 * f.info.Size()
	}
	err := inOrder(ctx, func(submit submitter) error {
		for _, f := range in.files {
			if err := in.survey(ctx, f, submit); err != nil {
				return f.named(err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return in.settle()
}

// survey submits the tasks that find a file's columns.
func (in *Input) survey(ctx context.Context, f *file, submit submitter) (err error) {
	root, members := &shape{}, 0
	switch f.format {
	case Parquet:
		err = f.withParquet(func(p *ParquetFile) error {
			for _, field := range p.Fields() {
				root.members = append(root.members, &shape{name: field.Name, stated: field.Type})
			}
			return nil
		})
	case JSON:
		f.text = &jsonFormat{}
	default:
		f.text = &csvFormat{}
	}
	if f.text != nil {
		err = f.chunks(ctx, submit, in.progress(1), func(c chunk) (func() error, error) {
			if err := c.checkEncoding(in.options.Encoding); err != nil {
				return nil, err
			}
			o := &observer{chunk: c, file: f.name, shortYears: in.options.DateOrder != ""}
			found, err := f.text.survey(o)
			return func() error {
				for _, note := range o.notes {
					f.note("%s", note)
				}
				if members += root.merge(found); members > maxMembers {
					return f.named(errTooManyKeys)
				}
				return nil
			}, err
		})
	}
	if err != nil {
		return err
	}
	return submit(func() (func() error, error) {
		return func() error {
			columns := root.members
			if f.text != nil {
				columns = f.text.columns(root)
			}
			in.notes = append(in.notes, f.notes...)
			return f.named(in.adopt(f, columns))
		}, nil
	})
}

// progress returns the function that reports how far one pass over a file has come.
func (in *Input) progress(weight int64) func(position int64) {
	var reported int64
	return func(position int64) {
		in.done, reported = in.done+weight*(position-reported), position
		if in.options.Progress != nil {
			in.options.Progress(min(in.done, in.total)/2, in.total/2)
		}
	}
}

// Fields returns the schema of the batches.
func (in *Input) Fields() []vector.Field { return in.fields }

// Notes returns what the user should hear about how the files were read, such as a skipped title.
func (in *Input) Notes() []string {
	const most = 20
	if len(in.notes) <= most {
		return in.notes
	}
	return append(in.notes[:most:most], fmt.Sprintf("and %d more notes", len(in.notes)-most))
}

// Close releases the files.
func (in *Input) Close() error {
	for _, f := range in.files {
		f.close()
	}
	return nil
}

// Read reads every row. It calls encode with each batch, on several goroutines
// at once, and then deliver with the results, one at a time and in file order.
// A batch and its strings last only until encode returns.
func Read[T any](ctx context.Context, in *Input, encode func(*vector.Batch) (T, error), deliver func(T) error) error {
	return in.read(ctx, func(produce func(emit func(*vector.Batch) error) error) (func() error, error) {
		var results []T
		err := produce(func(batch *vector.Batch) error {
			result, err := encode(batch)
			if err != nil {
				return callerError{err}
			}
			results = append(results, result)
			return nil
		})
		return func() error {
			for _, result := range results {
				if err := deliver(result); err != nil {
					return err
				}
			}
			return nil
		}, err
	})
}

// encoder encodes the batches that produce emits, and returns the step that delivers them.
type encoder func(produce func(emit func(*vector.Batch) error) error) (step func() error, err error)

func (in *Input) read(ctx context.Context, encode encoder) error {
	return inOrder(ctx, func(submit submitter) error {
		for _, f := range in.files {
			var err error
			if f.text == nil {
				err = f.withParquet(func(p *ParquetFile) error { return in.readParquet(ctx, f, p, submit, encode) })
			} else {
				err = f.chunks(ctx, submit, in.progress(1), func(c chunk) (func() error, error) {
					return encode(func(emit func(*vector.Batch) error) error { return in.convert(f, c, emit) })
				})
			}
			if err != nil {
				return f.named(err)
			}
		}
		return nil
	})
}

func (f *file) withParquet(read func(*ParquetFile) error) error {
	return f.use(func(content *io.SectionReader) error {
		p, err := OpenParquet(content, content.Size())
		if err != nil {
			return err
		}
		return read(p)
	})
}
