package joinstate

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// spillFile holds the batches that one query had no memory for. It has no name,
// so its space comes back when it is closed or the process dies.
type spillFile struct {
	dir      string
	creation sync.Once
	file     *os.File
	err      error
	size     atomic.Int64
}

// extent is where a batch is in the file.
type extent struct{ at, size int64 }

func (f *spillFile) write(batch *vector.Batch) (extent, error) {
	f.creation.Do(func() {
		if f.file, f.err = os.CreateTemp(f.dir, "spill-"); f.err == nil {
			f.err = os.Remove(f.file.Name())
		}
	})
	data := block.EncodeTransient(batch)
	place, err := extent{at: f.size.Add(int64(len(data))) - int64(len(data)), size: int64(len(data))}, f.err
	if err == nil {
		err = disk.Admit(f.dir, len(data))
	}
	if err == nil {
		_, err = f.file.WriteAt(data, place.at)
	}
	if err != nil {
		return place, disk.Failure(err, fault.Memory, "the query does not fit in memory, and its rows cannot be spilled to disk")
	}
	return place, nil
}

func (f *spillFile) read(place extent, types []vector.Type, columns []int) (*vector.Batch, error) {
	data := make([]byte, place.size)
	if _, err := f.file.ReadAt(data, place.at); err != nil {
		return nil, fault.New(fault.Corrupt, "spilled rows cannot be read back: %v", err)
	}
	if columns == nil {
		return block.Decode(data, types)
	}
	stored, err := block.Open(data, types)
	if err != nil {
		return nil, err
	}
	return stored.Decode(columns)
}

func (f *spillFile) close() {
	if f.file != nil {
		_ = f.file.Close() // nothing in it is wanted
	}
}
