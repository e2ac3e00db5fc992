package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/vector"
)

// The columns that a stream or a bucket has whatever its payloads hold.
const (
	SubjectColumn  = "_subject"
	SeqColumn      = "_seq"
	TimeColumn     = "_time"
	HeadersColumn  = "_headers"
	KeyColumn      = "_key"
	RevisionColumn = "_revision"
	// PayloadColumn exists only where it is declared, and holds the payload unparsed.
	PayloadColumn = "_payload"
)

// The positions in Source.Metadata.
const (
	SubjectField = iota // or the key
	SeqField            // or the revision
	TimeField
	HeadersField // streams only
)

var (
	headerType     = vector.StructOf(vector.Field{Name: "name", Type: vector.TextType}, vector.Field{Name: "value", Type: vector.TextType})
	streamMetadata = []vector.Field{
		{Name: SubjectColumn, Type: vector.TextType}, {Name: SeqColumn, Type: vector.BigIntType},
		{Name: TimeColumn, Type: vector.TimestampTZType}, {Name: HeadersColumn, Type: vector.ListOf(headerType)},
	}
	bucketMetadata = []vector.Field{
		{Name: KeyColumn, Type: vector.TextType}, {Name: RevisionColumn, Type: vector.BigIntType},
		{Name: TimeColumn, Type: vector.TimestampTZType},
	}
)

// Source is a JetStream stream or a KV bucket that is read as a table.
type Source struct {
	Bucket bool
	Name   string // as NATS spells it
	// Fields are the members of the payloads, under the names that they have there.
	Fields         []vector.Field
	Declared       bool // Fields come from the statement, not from the payloads
	SkipUnreadable bool
	// Narrowing holds for every message that can reach the result. Its fields are positions in Metadata.
	Narrowing []catalog.Predicate `msgpack:"-"`
	// Snapshot is what a one-off statement reads.
	Snapshot *Snapshot `msgpack:",omitempty"`
}

// Kind returns the word that SQL puts before the name.
func (s *Source) Kind() string {
	if s.Bucket {
		return "kv"
	}
	return "stream"
}

func (s *Source) String() string { return s.Kind() + "." + s.Name }

// Metadata returns the columns that do not come from the payloads. It is read-only.
func (s *Source) Metadata() []vector.Field {
	if s.Bucket {
		return bucketMetadata
	}
	return streamMetadata
}

// IsMetadata reports whether an unquoted name could mean one of the Metadata.
func (s *Source) IsMetadata(name string) bool {
	return slices.ContainsFunc(s.Metadata(), func(f vector.Field) bool { return strings.EqualFold(f.Name, name) })
}

// Columns returns Fields and then Metadata. A field that is named like one of those gets a number, as in _seq_2.
func (s *Source) Columns() []vector.Field {
	columns := slices.Concat(s.Fields, s.Metadata())
	for i, field := range s.Fields {
		for n := 2; s.IsMetadata(columns[i].Name); n++ {
			name := field.Name + "_" + strconv.Itoa(n)
			if !slices.ContainsFunc(columns, func(f vector.Field) bool { return f.Name == name }) {
				columns[i].Name = name
			}
		}
	}
	return columns
}

// Table returns the source as a table of about this many rows.
func (s *Source) Table(rows int64) Table {
	meta := &catalog.Table{Name: s.String(), Rows: rows}
	for i, column := range s.Columns() {
		meta.Add(catalog.Field{Name: column.Name, Type: column.Type, NotNull: i >= len(s.Fields)})
	}
	return Table{Name: meta.Name, Meta: meta, Source: s}
}
