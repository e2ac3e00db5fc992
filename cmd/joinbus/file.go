package main

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// writeWhole gives a file its name only once write has succeeded, so the name
// never leads to a part. With no path, it calls write with otherwise.
func writeWhole(path string, otherwise io.Writer, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(otherwise)
	}
	old, err := os.Stat(path)
	mode := fs.FileMode(0o666)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case isFile(old, os.Stdout): // /dev/stdout may lead to a log that must not be replaced
		return write(os.Stdout)
	case isFile(old, os.Stderr):
		return write(os.Stderr)
	case !old.Mode().IsRegular(): // a device or a pipe must not be replaced
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	default:
		mode = old.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".joinbus-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(write(draft), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func isFile(info fs.FileInfo, file *os.File) bool {
	other, err := file.Stat()
	return err == nil && os.SameFile(info, other)
}
