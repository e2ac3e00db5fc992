package plan

import "github.com/joinbus/joinbus/internal/vector"

// Whole is a table of which every field is read.
type Whole struct {
	Table  Table
	Fields []vector.Type
}

// Export yields the rows of each table in turn, as one bytea column of encoded blocks.
// It is one query, so no block of a later table is collected while it reads an earlier one.
type Export struct{ Tables []Whole }

// Compact replaces each group of blocks with one that has their rows. It yields counts, as Write does.
type Compact struct {
	Whole  `msgpack:",noinline"`
	SortBy []int
	Groups []BlockGroup
}

// BlockGroup is some blocks of one shard.
type BlockGroup struct {
	Shard    int
	Ordinals []int // among all the table's blocks on the shard
}
