package disk

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"github.com/joinbus/joinbus/internal/fault"
)

func TestFailureNamesAFullDisk(t *testing.T) {
	for cause, want := range map[error]fault.Code{
		&fs.PathError{Op: "write", Err: syscall.ENOSPC}:            Full,
		&fs.PathError{Op: "write", Err: syscall.EFBIG}:             Full,
		errors.New("nats: write 1.blk: " + syscall.EDQUOT.Error()): Full,
		fault.New(Full, "no room"):                                 Full,
		syscall.EIO:                                                fault.Unavailable,
	} {
		if got := fault.From(Failure(cause, fault.Unavailable, "cannot store")); got.Code != want || got.Message != "cannot store: "+cause.Error() {
			t.Errorf("%v: got %s: %v", cause, got.Code, got)
		}
	}
}
