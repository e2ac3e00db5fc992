package ingest

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/vector"
)

// loaded is an input's schema, rows and notes, as text.
type loaded struct {
	schema, rows, notes string
	count               int
}

func load(t testing.TB, sources []Source, options Options) (result loaded, err error) {
	in, err := Open(t.Context(), sources, options)
	if err != nil {
		return result, err
	}
	defer in.Close()
	var rows []string
	err = Read(t.Context(), in, func(batch *vector.Batch) (loaded, error) {
		text, _ := output.AppendJSONRows(nil, batch, 0, 1<<40)
		return loaded{rows: string(text), count: batch.Len}, nil
	}, func(part loaded) error {
		rows, result.count = append(rows, part.rows), result.count+part.count
		return nil
	})
	schema := vector.StructOf(in.Fields()...).String()
	result.schema = schema[len("struct(") : len(schema)-1]
	result.rows, result.notes = strings.Join(rows, ","), strings.Join(in.Notes(), "\n")
	return result, err
}

// example is some files and what reading them gives. Note and failure are parts of the messages.
type example struct {
	name, file     string
	more           []string // further files
	extension      string
	options        Options
	columns, table string
	schema, rows   string
	note, failure  string
}

func columnsOf(t testing.TB, list string) []Column {
	t.Helper()
	if list == "" {
		return nil
	}
	columns, err := ParseColumns(list)
	if err != nil {
		t.Fatal(err)
	}
	return columns
}

// check reads each example in normal chunks and in tiny ones.
func check(t *testing.T, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			e.options.Columns, e.options.Table = columnsOf(t, e.columns), columnsOf(t, e.table)
			for _, e.options.chunkBytes = range []int{1 << 16, 1, 13} {
				var sources []Source
				for i, content := range append([]string{e.file}, e.more...) {
					sources = append(sources, Source{Name: "f" + strconv.Itoa(i+1) + e.extension, Reader: strings.NewReader(content)})
				}
				got, err := load(t, sources, e.options)
				e.compare(t, got, err)
			}
		})
	}
}

func (e example) compare(t *testing.T, got loaded, err error) {
	t.Helper()
	if err != nil || e.failure != "" {
		if err == nil || e.failure == "" || !strings.Contains(err.Error(), e.failure) {
			t.Fatalf("chunks of %d: error %v, want %q; got %+v", e.options.chunkBytes, err, e.failure, got)
		}
		return
	}
	if got.schema != cmp.Or(e.schema, got.schema) || got.rows != e.rows {
		t.Fatalf("chunks of %d:\n got %s\n     %s\nwant %s\n     %s", e.options.chunkBytes, got.schema, got.rows, e.schema, e.rows)
	}
	if !strings.Contains(got.notes, e.note) || e.note == "" && got.notes != "" {
		t.Fatalf("notes %q, want %q", got.notes, e.note)
	}
}

// publicFiles finds sample files that are kept outside the repository, or skips the test.
func publicFiles(t *testing.T, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join("../../../shared/data", pattern))
	if len(paths) == 0 {
		t.Skip("the public sample files are absent")
	}
	return paths
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
