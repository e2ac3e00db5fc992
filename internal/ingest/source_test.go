package ingest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"

	"github.com/joinbus/joinbus/internal/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func gzipped(text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return file.String()
}

func TestCompression(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil)
	whole := gzipped("a\n1\n2\n")
	check(t, []example{
		{name: "gzip", file: gzipped("a\n1\n") + gzipped("2\n"), rows: "[1],[2]"},
		{name: "zstd", file: string(encoder.EncodeAll([]byte(`{"a":1}`), nil)), rows: "[1]"},
		{name: "Parquet", file: gzipped(parquetOf(t, "a int", "a\n1\n")), rows: "[1]"},
		{name: "cut short", file: whole[:len(whole)-6], failure: "damaged or cut short"},
	})
}

func writeFiles(t *testing.T, names ...string) string {
	folder := t.TempDir()
	for _, name := range names {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("a\n1\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestGlob(t *testing.T) {
	t.Chdir(writeFiles(t, "b.csv", "a.csv", "._a.csv", "[x].txt", "d/_SUCCESS", "d/e/c.csv"))
	for pattern, want := range map[string][]string{
		"*.csv": {"a.csv", "b.csv"}, "**/c.csv": {"d/e/c.csv"}, "d": {"d/e/c.csv"}, "[x].txt": {"[x].txt"}, "-": {"stdin"}, "z*": nil,
	} {
		sources, err := Glob([]string{pattern}, strings.NewReader(""))
		var got []string
		for _, source := range sources {
			got = append(got, filepath.ToSlash(source.Name))
		}
		if !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %v, error %v; want %v", pattern, got, err, want)
		}
	}
}

func TestFileThatChanges(t *testing.T) {
	path := filepath.Join(writeFiles(t, "a.csv"), "a.csv")
	in, err := Open(t.Context(), []Source{{Name: path}}, Options{})
	if err = errors.Join(err, os.WriteFile(path, []byte("a\n2\n3\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	err = Read(t.Context(), in, func(*vector.Batch) (int, error) { return 0, nil }, func(int) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "changed while") {
		t.Errorf("got %v", err)
	}
}

func TestProgressAndCallerErrors(t *testing.T) {
	file, refusal := "a\n"+strings.Repeat("12345\n", 50_000), errors.New("refused")
	for _, c := range []struct{ encode, deliver error }{{}, {encode: refusal}, {deliver: refusal}} {
		var reports []int64
		in, err := Open(t.Context(), []Source{{Name: "f", Reader: strings.NewReader(file)}},
			Options{chunkBytes: 10_000, Progress: func(done, _ int64) { reports = append(reports, done) }})
		if err != nil {
			t.Fatal(err)
		}
		err = Read(t.Context(), in, func(*vector.Batch) (int, error) { return 0, c.encode }, func(int) error { return c.deliver })
		if failed := c.encode != nil || c.deliver != nil; failed && (!errors.Is(err, refusal) || err.Error() != "refused") {
			t.Errorf("got error %v", err)
		} else if !failed && (err != nil || !slices.IsSorted(reports) || reports[len(reports)-1] != int64(len(file))) {
			t.Errorf("got error %v and progress %v", err, reports)
		}
		_ = in.Close()
	}
}
