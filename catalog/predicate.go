// Package catalog describes tables: their schemas, blocks and statistics.
package catalog

import "github.com/joinbus/joinbus/internal/vector"

// Predicate is a condition on one field that statistics can test. Values have the field's type.
type Predicate struct {
	Field int // position in the table's schema
	// Part, unless it is 0, is the one of the field's Parts that is tested, counted from 1. Inside a list, any element may pass.
	Part   int `msgpack:",omitempty"`
	Test   Test
	Values []vector.Value // one, except for In (any number) and the NULL tests (none)
}

// Test is how a Predicate compares its field.
type Test uint8

// The tests. All but IsNull reject NULL.
const (
	In Test = iota // equality, too
	NotEqual
	Less
	LessEqual
	Greater
	GreaterEqual
	HasPrefix
	IsNull
	IsNotNull
)
