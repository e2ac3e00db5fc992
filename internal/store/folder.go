package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// parquetName matches the files in a folder that count. Hive gives its files no
// extension, Spark may end one in a counter, and users of pandas add the codec.
var parquetName = regexp.MustCompile(`(?i)^[^.]*$|\.c\d{3}$|\.(parquet|parq|pq)(\.(gz|gzip|snappy|zst|zstd|lz4|br|brotli))?$`)

func stamp(info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x-%x", info.Size(), info.ModTime().UnixNano(), changeTime(info))
}

var errNoRoot = fault.New(fault.Denied, "external tables are off; start every node with --external-root")

// underRoot returns a user's path as a path under the external root.
func (s *Store) underRoot(name string) (string, error) {
	if s.root == nil {
		return "", errNoRoot
	}
	relative := filepath.Clean(name)
	if filepath.IsAbs(name) {
		relative, _ = filepath.Rel(s.options.ExternalRoot, name) // empty, which is not local, if there is no way
	}
	if name == "" || !filepath.IsLocal(relative) {
		return "", fault.New(fault.Denied, "the path %q is not under the external root", name)
	}
	return filepath.ToSlash(relative), nil
}

func fileError(name string, err error) error {
	var failed *fs.PathError
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.NotFound, "%q does not exist under the external root", name)
	case errors.As(err, &failed):
		return fault.New(fault.Denied, "cannot read %q under the external root: %v", name, failed.Err)
	default:
		return fmt.Errorf("%s: %w", name, err)
	}
}

// sources lists the files at or below a path, and returns a fingerprint of their names and stamps.
func (s *Store) sources(top string) ([]catalog.Source, uint64, error) {
	var files []catalog.Source
	fingerprint := xxh3.New()
	err := fs.WalkDir(s.root.FS(), top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fileError(name, err)
		}
		base := entry.Name()
		hidden := name != top && (base[0] == '.' || base[0] == '_' && !strings.Contains(base, "="))
		switch {
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir() || hidden || name != top && !parquetName.MatchString(base):
			return nil
		}
		info, err := s.root.Stat(name)
		if err != nil {
			return fileError(name, err)
		}
		if !info.Mode().IsRegular() {
			return fault.New(fault.Invalid, "%q is neither a file nor a link to one", name)
		}
		files = append(files, catalog.Source{Path: name, Stamp: stamp(info)})
		fmt.Fprintf(fingerprint, "%q %s\n", name, stamp(info))
		return nil
	})
	return files, fingerprint.Sum64(), err
}

// Changed reports whether files were added to an external table, removed or changed since it was measured.
func (s *Store) Changed(external *catalog.External) (bool, error) {
	if s.root == nil {
		return false, errNoRoot
	}
	_, fingerprint, err := s.sources(external.Path)
	return fingerprint != external.Fingerprint, err
}

// partition is a folder such as day=2026-01-31.
type partition struct {
	name, text string
}

func partitions(file string) []partition {
	unescape := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			return plain
		}
		return text
	}
	var found []partition
	for folder := range strings.SplitSeq(path.Dir(file), "/") {
		if name, text, ok := strings.Cut(folder, "="); ok && name != "" {
			found = append(found, partition{unescape(name), unescape(text)})
		}
	}
	return found
}

func (p partition) null() bool { return p.text == "__HIVE_DEFAULT_PARTITION__" || p.text == "NULL" }

// kind returns the type that spells the value as the folder does, so that 007 stays text.
func (p partition) kind() vector.Type {
	if p.null() {
		return vector.NullType
	}
	for _, t := range []vector.Type{vector.BigIntType, vector.DateType} {
		if value, err := scalar.Parse(t, p.text); err == nil && scalar.Format(t, value) == p.text {
			return t
		}
	}
	return vector.TextType
}

// partitionValue returns the value that a file's folders give a field, or NULL.
func partitionValue(file string, field *catalog.Field) (vector.Value, error) {
	for _, p := range slices.Backward(partitions(file)) {
		if strings.EqualFold(p.name, field.Name) && !p.null() {
			return scalar.Parse(field.Type, p.text)
		}
	}
	return vector.NullValue, nil
}
