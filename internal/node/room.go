package node

import (
	"context"
	"os"
	"path/filepath"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/disk"
)

// sparing is a catalog's store that never asks an embedded server for a write that its disk cannot take.
type sparing struct {
	catalog.Store
	dir string
}

func (s sparing) Put(ctx context.Context, name string, value []byte) error {
	if err := disk.AdmitRecord(s.dir, len(value)); err != nil {
		return err
	}
	return s.Store.Put(ctx, name, value)
}

func (s sparing) Swap(ctx context.Context, value []byte, revision uint64) (bool, error) {
	if err := disk.AdmitRecord(s.dir, len(value)); err != nil {
		return false, err
	}
	return s.Store.Swap(ctx, value, revision)
}

// removeSpills deletes the spill files of a process that died before it could unlink them.
func removeSpills(dir string) {
	entries, _ := os.ReadDir(dir) // they are empty, so one that stays costs nothing
	for _, entry := range entries {
		if stray, _ := filepath.Match("spill-*", entry.Name()); stray {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// AwaitRestart reports, once it is so, that an embedded server has stopped storing because
// its disk was full, and that the disk has room again. It gives up when the context ends, or the nodes cannot go on.
func (c *Cluster) AwaitRestart(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-c.life.Done():
		return false
	case <-c.starved:
		return disk.AwaitRoom(ctx, c.dir.path)
	}
}
