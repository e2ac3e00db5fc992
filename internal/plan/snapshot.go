package plan

import "math"

// Snapshot is the part of a stream, or of a bucket's stream, that a statement reads.
type Snapshot struct {
	StreamState
	Selection
	// Window is how many sequences one node reads in a row, and so the most rows in a block.
	Window uint64
	// Ranges are the blocks that the nodes made of a stream, once they have gathered it.
	Ranges []SeqRange
}

// StreamState is a stream as its leader described it when the statement started. Times are nanoseconds since 1970.
type StreamState struct {
	Created               int64
	First, Last, Messages uint64
	FirstTime, LastTime   int64
	Replicated            bool
	OnePerSubject         bool
	// The ways in which it may be read in bulk.
	Consumable, Direct bool
	IdleLimit          int64 // for its consumers, if it has one
}

// Removed counts the messages that the stream has lost. It never falls.
func (s *StreamState) Removed() uint64 { return s.Last - s.Messages }

// Holes counts the removed messages that came after the first one that is left.
func (s *StreamState) Holes() uint64 {
	if s.Messages == 0 {
		return 0
	}
	return s.Last - s.First + 1 - s.Messages
}

// Selection is the messages that a statement's conditions leave.
type Selection struct {
	From, To uint64
	Prefix   string   // of the subject, or of the key
	Subjects []string // or keys, in order; none means any
}

// Everything is the selection that no condition has narrowed.
var Everything = Selection{From: 1, To: math.MaxUint64}

// Narrowed reports whether the selection may leave out some message.
func (s *Selection) Narrowed() bool {
	return s.From > Everything.From || s.To < Everything.To || s.Prefix != "" || len(s.Subjects) > 0
}

// SeqRange is the sequences from which one block was made.
type SeqRange struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by msgpack
	From, To uint64
	Rows     int
}
