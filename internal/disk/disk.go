// Package disk keeps joinbus from filling a disk, and names the cause when one is full.
//
// A NATS server whose write has failed once stores nothing more until it is
// restarted. So rows stop short of a reserve, which leaves the catalog room to drop tables.
package disk

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus/internal/fault"
)

// Full is the code of an error that more room would end.
const Full fault.Code = "disk_full"

// What must stay free is an eighth of a small disk, and the catalog may use all but an eighth of that.
const (
	maxReserve = 256 << 20
	share      = 8
)

// Admit returns an error unless the disk of a path has room for that many bytes of rows.
func Admit(path string, bytes int) error { return admit(path, bytes, 1) }

// AdmitRecord is Admit for the catalog, which may use most of the reserve.
func AdmitRecord(path string, bytes int) error { return admit(path, bytes, share) }

func admit(path string, bytes int, part uint64) error {
	free, size := Space(path)
	if kept := min(size/share, maxReserve) / part; size > 0 && free < kept+uint64(bytes) {
		return fault.New(Full, "the disk is full: it has %s free, and %s must stay free", humanize.IBytes(free), humanize.IBytes(kept))
	}
	return nil
}

// AwaitRoom reports, once it is so, that the disk of a path has room for rows. It gives up when the context ends.
func AwaitRoom(ctx context.Context, path string) bool {
	for Admit(path, 0) != nil {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Second):
		}
	}
	return true
}

// IsFull reports whether an error tells of a full disk. It goes by the text too, which is all that NATS passes on.
func IsFull(err error) bool {
	if coded, ok := errors.AsType[*fault.Error](err); ok && coded.Code == Full {
		return true
	}
	text := err.Error()
	return strings.Contains(text, syscall.ENOSPC.Error()) || strings.Contains(text, syscall.EDQUOT.Error()) || errors.Is(err, syscall.EFBIG)
}

// Failure is the error of a write: what could not be done, and why. Its code is Full, or else otherwise.
func Failure(err error, otherwise fault.Code, format string, args ...any) error {
	if IsFull(err) {
		otherwise = Full
	}
	return fault.New(otherwise, "%s: %v", fmt.Sprintf(format, args...), err)
}
