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
	return replaceFile(path, otherwise, 0o666, func(*os.File) error { return nil }, write)
}

// writeDurably is writeWhole for a file that must outlast a power cut, and that only its owner may read.
func writeDurably(path string, otherwise io.Writer, write func(io.Writer) error) error {
	return replaceFile(path, otherwise, 0o600, (*os.File).Sync, write)
}

// replaceFile calls sync with the new file and, once that has its name, with its folder.
func replaceFile(path string, otherwise io.Writer, mode fs.FileMode, sync func(*os.File) error, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(otherwise)
	}
	old, err := os.Stat(path)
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
	if err := errors.Join(write(draft), sync(draft), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil { // one that may only be written to cannot be synced
		return errors.Join(sync(folder), folder.Close())
	}
	return nil
}

func isFile(info fs.FileInfo, file *os.File) bool {
	other, err := file.Stat()
	return err == nil && os.SameFile(info, other)
}
