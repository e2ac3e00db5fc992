package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback sets the disk to work while a load goes on, so that the sync at its end finds little to do.
func startWriteback(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // the sync reports any error
}
