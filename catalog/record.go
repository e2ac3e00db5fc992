package catalog

import (
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// MaxShards is the most shards that a table has.
const MaxShards = 1024

// tableRecord is a Table as it is stored.
type tableRecord struct {
	Table    Table
	Contents contents
}

// table returns what the record describes, unless the sizes and positions by which it would be read contradict each other.
func (r *tableRecord) table(c *Catalog) (*Table, error) {
	t := &r.Table
	t.contents = r.Contents
	if t.Shards < 1 || t.Shards > MaxShards || !t.Manifest.fits(t.Shards) || len(t.Sketches) != len(t.Fields) || len(t.Summary.Fields) != len(t.Fields) || t.Check() != nil {
		return nil, fault.New(fault.Corrupt, "the catalog's record of table %.80q contradicts itself", t.Name)
	}
	t.attach(c)
	return t, nil
}

func (m *manifest) fits(shards int) bool {
	return !slices.ContainsFunc(m.Pages, func(ref pageRef) bool { return len(ref.Blocks) != shards }) &&
		!slices.ContainsFunc(m.Blocks, func(b Block) bool { return b.ID.Shard < 0 || b.ID.Shard >= shards })
}

// shaped reports whether a value has the members that its type calls for.
func shaped(value vector.Value, t vector.Type) bool {
	if t.Kind == vector.Struct && !value.Null && len(value.Items) != len(t.Fields) {
		return false
	}
	for i, item := range value.Items {
		if len(t.Fields) == 0 || !shaped(item, t.Fields[min(i, len(t.Fields)-1)].Type) {
			return false
		}
	}
	return true
}
