package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/joinbus/joinbus/internal/fault"
)

// Source is a file or a stream to read.
type Source struct {
	Name   string    // the path, or what to call Reader in messages
	Reader io.Reader // nil for a file
}

// Glob turns paths, patterns and folders into sources. The path "-" is stdin.
func Glob(patterns []string, stdin io.Reader) ([]Source, error) {
	var sources []Source
	for _, pattern := range patterns {
		if pattern == "-" {
			if stdin == nil {
				return nil, fault.New(fault.Invalid, "standard input cannot be read as a file here")
			}
			sources = append(sources, Source{Name: "stdin", Reader: stdin})
			continue
		}
		paths, err := expand(pattern)
		if err != nil {
			return nil, fault.New(fault.Invalid, "%s: %v", pattern, err)
		}
		if len(paths) == 0 {
			return nil, fault.New(fault.NotFound, "%s: no such file", pattern)
		}
		slices.Sort(paths)
		for _, path := range paths {
			sources = append(sources, Source{Name: path})
		}
	}
	return sources, nil
}

func expand(pattern string) (paths []string, err error) {
	info, err := os.Stat(pattern)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, err
	case err != nil:
		return doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
	case !info.IsDir():
		return []string{pattern}, nil
	}
	// Writers leave markers and checksums, such as _SUCCESS, beside their data.
	err = fs.WalkDir(os.DirFS(pattern), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		hidden := strings.ContainsAny(entry.Name()[:1], "._")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !hidden && !entry.IsDir() {
			paths = append(paths, filepath.Join(pattern, path))
		}
		return nil
	})
	return paths, err
}

// stored is a source's bytes, which can be read more than once.
type stored struct {
	name  string
	spool *os.File // a temporary copy, for what is not a regular file
	info  fs.FileInfo
}

// store finds the named file, or copies reader if there is one.
func (s *stored) store(ctx context.Context, reader io.Reader) error {
	if reader == nil {
		file, err := openFile(s.name)
		if err != nil {
			return err
		}
		defer file.Close()
		if s.info, err = file.Stat(); err != nil || s.info.Mode().IsRegular() {
			return err
		}
		reader = file
	}
	return s.copyFrom(ctx, reader)
}

func openFile(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot open the file: %v", errors.Unwrap(err))
	}
	return file, nil
}

// copyFrom replaces the bytes with a temporary copy of reader's.
func (s *stored) copyFrom(ctx context.Context, reader io.Reader) error {
	spool, err := os.CreateTemp("", "joinbus-input-")
	if err != nil {
		return err
	}
	_ = os.Remove(spool.Name()) // so that a crash leaves nothing; close retries where open files cannot be removed
	copied := make(chan error, 1)
	go func() { // a read from a terminal or pipe cannot be interrupted
		_, err := io.Copy(spool, reader)
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = ctx.Err()
	}
	s.close()
	if s.spool = spool; err == nil {
		s.info, err = spool.Stat()
	}
	return err
}

func (s *stored) close() {
	if s.spool != nil {
		_ = s.spool.Close()
		_ = os.Remove(s.spool.Name())
	}
}

// use passes the bytes to read, and fails if they changed since they were first seen.
func (s *stored) use(read func(*io.SectionReader) error) error {
	file := s.spool
	if file == nil {
		var err error
		if file, err = openFile(s.name); err != nil {
			return err
		}
		defer file.Close()
	}
	err := read(io.NewSectionReader(file, 0, s.info.Size()))
	if now, statErr := file.Stat(); statErr == nil && (now.Size() != s.info.Size() || !now.ModTime().Equal(s.info.ModTime())) {
		return fault.New(fault.Conflict, "the file changed while it was being read")
	}
	return err
}

// stream is a source's bytes after decompression.
type stream struct {
	*bufio.Reader
	raw        *io.SectionReader
	compressed bool
}

// position returns how many of the stored bytes have been read.
func (s stream) position() int64 {
	position, _ := s.raw.Seek(0, io.SeekCurrent)
	return position
}

func (s stream) startsWith(magic string) bool {
	head, _ := s.Peek(len(magic))
	return string(head) == magic
}

// decompress is use for a reader that undoes gzip or zstd.
func (s *stored) decompress(read func(stream) error) error {
	return s.use(func(raw *io.SectionReader) error {
		outer := stream{Reader: bufio.NewReader(raw), raw: raw}
		var inner io.Reader
		switch {
		case outer.startsWith("\x1f\x8b"):
			reader, err := gzip.NewReader(outer.Reader)
			if err != nil {
				return damaged(err)
			}
			inner = reader
		case outer.startsWith("\x28\xb5\x2f\xfd"), outer.startsWith("\x50\x2a\x4d\x18"):
			reader, err := zstd.NewReader(outer.Reader, zstd.WithDecoderConcurrency(1))
			if err != nil {
				return damaged(err)
			}
			defer reader.Close()
			inner = reader
		default:
			return read(outer)
		}
		return read(stream{Reader: bufio.NewReader(inner), raw: raw, compressed: true})
	})
}

func damaged(err error) error {
	return fault.New(fault.Corrupt, "the file is damaged or cut short: %v", err)
}

var (
	extensions = map[string]Format{
		".csv": CSV, ".tsv": CSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON, ".parquet": Parquet,
	}
	foreignMagic = map[string]string{
		"PK\x03\x04": "a zip archive or a spreadsheet", "\xd0\xcf\x11\xe0": "a spreadsheet", "\xfd7zXZ\x00": "compressed with xz",
		"BZh91AY": "compressed with bzip2", "ARROW1": "an Arrow file", "SQLite format 3\x00": "a SQLite database",
		"Obj\x01": "an Avro file", "%PDF-": "a PDF document",
	}
)

// extension returns a name's extension in lower case, looking past that of a compressed file.
func extension(name string) string {
	name = strings.ToLower(name)
	if slices.Contains([]string{".gz", ".zst", ".zstd"}, filepath.Ext(name)) {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	return filepath.Ext(name)
}

// detect finds the format. Parquet is read out of order, so a compressed file of it is unpacked.
func (s *stored) detect(ctx context.Context, options *Options) (format Format, err error) {
	err = s.decompress(func(content stream) error {
		if _, err := content.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(err)
		}
		for magic, kind := range foreignMagic {
			if content.startsWith(magic) {
				return fault.New(fault.Unsupported, "the file is %s; joinbus reads CSV, JSON and Parquet, plain or with gzip or zstd", kind)
			}
		}
		format = cmp.Or(options.Format, extensions[extension(s.name)])
		if options.Format == "" && content.startsWith("PAR1\x15") || format == "" && content.startsWith("PAR1") {
			format = Parquet
		}
		if format == Parquet && content.compressed {
			return s.copyFrom(ctx, content)
		}
		if format == "" {
			head, _ := io.ReadAll(io.LimitReader(decode(content, options.Encoding), 4096))
			format = guessFormat(head)
		}
		return nil
	})
	return format, err
}

func guessFormat(head []byte) Format {
	head = bytes.TrimSpace(head)
	head, array := bytes.CutPrefix(head, []byte("["))
	head = bytes.TrimSpace(head)
	inner, object := bytes.CutPrefix(head, []byte("{"))
	if inner = bytes.TrimSpace(inner); object && bytes.IndexAny(inner, `"}`) == 0 || array && string(head) == "]" {
		return JSON
	}
	return CSV
}
