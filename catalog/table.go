package catalog

import (
	"sync"
	"sync/atomic"

	"github.com/axiomhq/hyperloglog"
)

// Table is one revision of a table. It never changes, and is safe for concurrent use.
type Table struct {
	Name string
	ID   string // outlasts a rename, but not a replacement
	// Revision names this version of the table. It is no counter.
	Revision uint64
	Schema   `msgpack:",noinline"`
	Shards   int
	External *External // nil if the nodes store the rows
	Index    *Index    `msgpack:",omitempty"` // nil unless it is an index

	Rows   int64
	Blocks int
	Bytes  int64
	// UniqueKey is true when it is proven that no two rows share a key and no key has a NULL.
	UniqueKey bool

	contents `msgpack:"-"`
	catalog  *Catalog
	distinct []func() float64
	parts    []func() []*Table
	writes   *atomic.Pointer[map[WriteID]contribution] // once they have been counted
}

// contents is the part of a table's record that only the catalog reads.
type contents struct {
	Manifest manifest
	Summary  summary  // one stats for each field, in order
	Sketches []Sketch // likewise
	// Stale is true when the sketches include rows that are gone.
	Stale bool
}

// External says where the files of an external table are.
type External struct {
	Path string // under the external root
	// Fingerprint covers the names and stamps of the files when they were measured.
	Fingerprint uint64
}

// BlockID names a block for good, whichever nodes hold it and whatever its table is called.
type BlockID struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by msgpack
	Shard    int
	Write    WriteID
	Serial   uint64
}

// Block is the catalog's record of a block.
type Block struct {
	ID      BlockID
	Summary summary
	// DistinctKeys is true when no key repeats within the block and none has a NULL.
	DistinctKeys bool
	Source       *Source `msgpack:",omitempty"` // nil if the nodes store the rows
}

// Rows returns the number of rows in the block.
func (b *Block) Rows() int { return int(b.Summary.Rows) }

// Source is the row group of a file that holds a block of an external table.
type Source struct {
	Path  string // under the external root
	Stamp string // differs once the file has changed
	Group int
}

// attach readies a table whose stored fields are set.
func (t *Table) attach(c *Catalog) {
	t.catalog, t.writes = c, new(atomic.Pointer[map[WriteID]contribution])
	t.attachParts()
	t.distinct = make([]func() float64, len(t.Sketches))
	for i := range t.Sketches {
		t.distinct[i] = sync.OnceValue(func() float64 {
			var sketch hyperloglog.Sketch
			if sketch.UnmarshalBinary(t.Sketches[i].Distinct) != nil {
				return 0
			}
			return float64(sketch.Estimate())
		})
	}
}
