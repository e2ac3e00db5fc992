package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/fault"
)

// partPattern matches the files that Install has not finished.
const partPattern = "*.part"

// Holding compares a node's files with the blocks of every table and index.
type Holding struct {
	Present, Absent map[int][]catalog.BlockID // by shard
	// Writing is true while files of the node may yet be committed.
	Writing bool
}

// Holding takes stock.
func (s *Store) Holding(ctx context.Context) (*Holding, error) {
	// In this order, a write that ends meanwhile is either still counted or in the snapshot.
	writes := s.storing()
	snapshot, used, err := s.census(ctx)
	if err != nil {
		return nil, err
	}
	files, err := s.list()
	h := &Holding{Present: map[int][]catalog.BlockID{}, Absent: map[int][]catalog.BlockID{}}
	for _, id := range files {
		if used[id] {
			h.Present[id.Shard] = append(h.Present[id.Shard], id)
			delete(used, id)
			delete(writes, id.Write)
		}
	}
	for id := range used {
		h.Absent[id.Shard] = append(h.Absent[id.Shard], id)
	}
	for id := range writes {
		h.Writing = h.Writing || !snapshot.Committed(id) && !snapshot.Abandoned(id)
	}
	return h, err
}

// storing returns the writes that may put files here, or have and are not yet settled.
func (s *Store) storing() map[catalog.WriteID]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := map[catalog.WriteID]bool{}
	for id := range s.unsettled {
		writes[id] = true
	}
	for session := range s.sessions {
		if session.access.Stores {
			writes[session.access.Target.Write] = true
		}
	}
	return writes
}

// Expedite shortens the time that staged blocks wait for their commit.
func (s *Store) Expedite(patience time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, deadline := range s.unsettled {
		if soon := time.Now().Add(patience); deadline.After(soon) {
			s.unsettled[id] = soon
		}
	}
}

// ReadAt fills data from a place in a block's file, as far as the file goes, and returns that part and the file's size.
func (s *Store) ReadAt(id catalog.BlockID, data []byte, offset int64) ([]byte, int64, error) {
	f, err := os.Open(s.path(id))
	if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, 0, err
	}
	n, err := f.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], info.Size(), err
}

// Check tests every checksum of a block's file.
func (s *Store) Check(id catalog.BlockID) error { return checkFile(s.path(id)) }

func checkFile(path string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.New(fault.Corrupt, "it cannot be read: %v", cause)
		}
	}()
	f, err := openFile(path, smallFile)
	if err != nil {
		return err
	}
	defer f.close()
	for i := 0; i < len(f.Types) && err == nil; i++ {
		_, err = f.block.Column(i)
	}
	return err
}

// Install stores what copyTo adds as the file of a committed block, in place of any other, if it passes its checksums.
func (s *Store) Install(id catalog.BlockID, copyTo func(add func([]byte) error) error) error {
	part, err := os.CreateTemp(s.dir, partPattern)
	if err != nil {
		return err
	}
	if err = part.Close(); err == nil {
		err = copyTo(func(data []byte) error { return addToFile(part.Name(), 0, nil, data) })
	}
	if err == nil {
		err = checkFile(part.Name())
	}
	if err == nil {
		err = s.sync(part.Name())
	}
	if err == nil {
		err = os.Rename(part.Name(), s.path(id))
	}
	if err != nil {
		_ = os.Remove(part.Name()) // or else the next start will
		return err
	}
	s.cache.forget(id)
	s.collector.installed.Store(true)
	return s.Sync()
}

// Sync makes the names of the files durable.
func (s *Store) Sync() error { return s.sync(s.dir) }

func (s *Store) removeParts() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if part, _ := filepath.Match(partPattern, entry.Name()); part {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, entry.Name())))
		}
	}
	return err
}

// Reading reports whether a statement that runs here may read a shard.
func (s *Store) Reading(shard int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for session := range s.sessions {
		if access := &session.access; len(access.Revisions) > 0 && shard < len(access.Shards) && access.Shards[shard] {
			return true
		}
	}
	return false
}

// Release deletes the files of blocks that other nodes have taken over.
func (s *Store) Release(ids []catalog.BlockID) error {
	var errs []error
	for _, id := range ids {
		errs = append(errs, s.remove(id))
	}
	return errors.Join(errs...)
}

// Fetcher replaces the file of a block with a copy from another node, through Install.
type Fetcher func(ctx context.Context, id catalog.BlockID, cause error) error

// SetFetcher lets statements mend the files that they find damaged or missing. It must be called before any begins.
func (s *Store) SetFetcher(fetch Fetcher) { s.fetch = fetch }

// mendable reports whether another copy of the file may do better.
func mendable(err error) bool {
	_, file := errors.AsType[*os.PathError](err)
	return file || err != nil && fault.From(err).Code == fault.Corrupt
}

// unreadable explains a block that could neither be read nor fetched.
func (s *Store) unreadable(ctx context.Context, t *catalog.Table, id catalog.BlockID, read, fetch error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if disk.IsFull(fetch) {
		return fault.New(disk.Full, "block %s of table %q cannot be copied from its replica: %v", fileName(id), t.Name, fetch)
	}
	if !errors.Is(read, os.ErrNotExist) {
		return fmt.Errorf("block %s of table %q, in shard %d: %w; %s", fileName(id), t.Name, id.Shard, read, fetch.Error())
	}
	if _, used, err := s.census(ctx); err == nil && !used[id] { // it was collected
		return fault.New(fault.Conflict, "table %q changed while the statement waited to start; try again", t.Name)
	}
	return fault.New(fault.Unavailable, "shard %d of table %q has no live replica of block %s: %v", id.Shard, t.Name, fileName(id), fetch)
}
