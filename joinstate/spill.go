package joinstate

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"

	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/fault"
)

// spillFile holds the batches that one query had no memory for. It has no name,
// so its space comes back when it is closed or the process dies.
//
// It is read through mappings, as stored blocks are. A string that an operator
// keeps then holds on to a page that the kernel can drop, not to a whole buffer of the heap.
type spillFile struct {
	dir  string
	size atomic.Int64 // bytes written

	mu       sync.Mutex
	file     *os.File
	segments []mmap.MMap
	end      int64  // of the last segment, in the file
	room     []byte // its unused part
}

// segmentBytes is how much of the file is mapped at a time. What is never written takes no disk.
const segmentBytes = 256 << 20

// write returns the file's copy of data, which lasts until close.
func (f *spillFile) write(data []byte) ([]byte, error) {
	place, at, err := f.allot(len(data))
	if err == nil {
		err = disk.Admit(f.dir, len(data))
	}
	if err == nil {
		_, err = f.file.WriteAt(data, at) // a store through the mapping could not report a full disk
	}
	if err != nil {
		return nil, disk.Failure(err, fault.Memory, "the query does not fit in memory, and its rows cannot be spilled to disk")
	}
	f.size.Add(int64(len(data)))
	return place, nil
}

func (f *spillFile) allot(size int) (place []byte, at int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if size > len(f.room) {
		if err := f.extend((size + segmentBytes - 1) / segmentBytes * segmentBytes); err != nil {
			return nil, 0, err
		}
	}
	place, at, f.room = f.room[:size:size], f.end-int64(len(f.room)), f.room[size:]
	return place, at, nil
}

func (f *spillFile) extend(size int) (err error) {
	if f.file == nil {
		if f.file, err = os.CreateTemp(f.dir, "spill-"); err != nil {
			return err
		}
		if err := os.Remove(f.file.Name()); err != nil {
			return err
		}
	}
	if err := f.file.Truncate(f.end + int64(size)); err != nil {
		return err
	}
	segment, err := mmap.MapRegion(f.file, size, mmap.RDONLY, 0, f.end)
	if err == nil {
		f.segments, f.end, f.room = append(f.segments, segment), f.end+int64(size), segment
	}
	return err
}

// close ignores errors, since nothing in the file is wanted.
func (f *spillFile) close() {
	for _, segment := range f.segments {
		_ = segment.Unmap()
	}
	if f.file != nil {
		_ = f.file.Close()
	}
	f.file, f.segments, f.end, f.room = nil, nil, 0, nil
}
