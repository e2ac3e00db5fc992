package source

import (
	"slices"
	"sync/atomic"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/ingest"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

const (
	// piecePlaces bounds a block of sparse payloads, where every absent member takes a place.
	piecePlaces = 2 << 20
	// maxPlaces bounds one column of a block, once it has the members that other blocks brought.
	maxPlaces = 32 << 20
	// messageOverhead is what a fetched message takes beside its payload.
	messageOverhead = 160
)

// piece is the block made of a range of messages, in the types that they alone call
// for, or else in wider ones that a statement has needed. Only checked ever changes.
type piece struct {
	from, to uint64
	rows     int
	weight   int64         // of the messages
	shape    *ingest.Shape // nil if the columns are declared
	fields   []vector.Field
	columns  []*column // of the fields, and then of the metadata

	unreadable []uint64
	reason     error // of the first of them

	// checked is the stream's count of removed messages when none of these was known to be among them.
	checked atomic.Uint64
}

type column struct {
	data    *block.Column
	figures *catalog.Figures
	size    int64
}

func newColumn(v *vector.Vector) (*column, error) {
	encoded := block.Encode(&vector.Batch{Len: v.Len, Columns: []*vector.Vector{v}})
	opened, err := block.Open(encoded, []vector.Type{v.Type})
	if err != nil {
		return nil, err
	}
	c := &column{figures: catalog.Measure(v)}
	c.size = int64(cap(encoded)) + c.figures.Bytes()
	c.data, err = opened.Column(0)
	return c, err
}

func weigh(m *Message) int64 {
	return int64(len(m.Subject)+len(m.Data)) + messageOverhead*int64(1+len(m.Header))
}

// firstPiece decodes as many of the messages as suit one block, and returns their number.
func firstPiece(source *plan.Source, messages []Message) (*piece, int, error) {
	if source.Declared {
		messages = messages[:min(len(messages), max(piecePlaces/ingest.Places(vector.StructOf(source.Fields...)), 1))]
		p, err := newPiece(source, messages, nil, nil)
		return p, len(messages), err
	}
	payloads := payloadsOf(messages)
	shape, err := payloads.Survey()
	if err != nil {
		return nil, 0, err
	}
	if shape.Members()*len(messages) > piecePlaces {
		return firstPiece(source, messages[:piecePlaces/shape.Members()])
	}
	typed := *source
	typed.Fields = shape.Fields()
	p, err := newPiece(&typed, messages, payloads, shape)
	return p, len(messages), err
}

// retypedPiece decodes messages in the types that a statement has settled on.
func retypedPiece(source *plan.Source, messages []Message) (*piece, error) {
	if source.Declared {
		return newPiece(source, messages, nil, nil)
	}
	payloads := payloadsOf(messages)
	shape, err := payloads.Survey()
	if err != nil {
		return nil, err
	}
	typed, settled := *source, positions(source.Fields)
	typed.Fields = shape.Fields()
	for i, field := range typed.Fields {
		if at, found := settled[field.Name]; found {
			if err := checkPlaces(source.Fields[at], len(messages)); err != nil {
				return nil, err
			}
			typed.Fields[i] = source.Fields[at]
		}
	}
	return newPiece(&typed, messages, payloads, shape)
}

func checkPlaces(field vector.Field, rows int) error {
	if places := ingest.Places(field.Type); places*rows > maxPlaces {
		return fault.New(fault.TooLarge, "column %q has %d members, too many for the rows that lack them; declare the columns that you need", field.Name, places-1)
	}
	return nil
}

func positions(fields []vector.Field) map[string]int {
	at := make(map[string]int, len(fields))
	for i, field := range fields {
		at[field.Name] = i
	}
	return at
}

func newPiece(source *plan.Source, messages []Message, payloads *ingest.Payloads, shape *ingest.Shape) (*piece, error) {
	rows, unreadable := decode(source, messages, payloads)
	p := &piece{rows: rows.Len, shape: shape, fields: source.Fields}
	for i := range messages {
		p.weight += weigh(&messages[i])
	}
	for _, u := range slices.Backward(unreadable) {
		p.unreadable, p.reason = append(p.unreadable, messages[u.Index].Seq), u.Reason
		if source.Bucket {
			p.reason = fault.New(fault.Data, "key %q: %v", messages[u.Index].Key(), u.Reason)
		}
	}
	slices.Reverse(p.unreadable)
	return p, p.encode(rows.Columns)
}

func (p *piece) encode(vectors []*vector.Vector) (err error) {
	p.columns = make([]*column, len(vectors))
	for i := 0; i < len(vectors) && err == nil; i++ {
		p.columns[i], err = newColumn(vectors[i])
	}
	return err
}

// clone returns a piece that may be changed.
func (p *piece) clone() *piece {
	clone := &piece{
		from: p.from, to: p.to, rows: p.rows, weight: p.weight, shape: p.shape,
		fields: slices.Clone(p.fields), columns: slices.Clone(p.columns), unreadable: p.unreadable, reason: p.reason,
	}
	clone.checked.Store(p.checked.Load())
	return clone
}

func (p *piece) size() int64 {
	size := 256 + 8*int64(len(p.unreadable))
	if p.shape != nil {
		size += 512 * int64(p.shape.Members())
	}
	for _, c := range p.columns {
		size += c.size
	}
	return size
}

// find returns the position in p.columns of one of the source's columns, or -1 if no message here has it.
func (p *piece) find(source *plan.Source, field int) int {
	if field >= len(source.Fields) {
		return len(p.fields) + field - len(source.Fields)
	}
	name := source.Fields[field].Name
	if field < len(p.fields) && p.fields[field].Name == name {
		return field
	}
	return slices.IndexFunc(p.fields, func(f vector.Field) bool { return f.Name == name })
}

func (p *piece) seqs() *block.Column { return p.columns[len(p.fields)+plan.SeqField].data }

// rowsThrough counts the rows up to a sequence.
func (p *piece) rowsThrough(seq uint64) int {
	if seq >= p.to {
		return p.rows
	}
	rows, _ := slices.BinarySearch(p.seqs().Vector().Ints, int64(seq+1))
	return rows
}

// oldest returns the first sequence that the piece depends on, if there is one.
func (p *piece) oldest() (uint64, bool) {
	seqs := p.unreadable[:min(len(p.unreadable), 1):min(len(p.unreadable), 1)]
	if p.rows > 0 {
		first := vector.New(vector.BigIntType)
		p.seqs().Read(first, block.Rows{To: 1})
		seqs = append(seqs, uint64(first.Ints[0]))
	}
	if len(seqs) == 0 {
		return 0, false
	}
	return slices.Min(seqs), true
}

// holdsAny reports whether one of these sequences is among its messages.
func (p *piece) holdsAny(seqs []uint64) bool {
	if len(seqs) == 0 {
		return false
	}
	own := p.seqs().Vector().Ints
	return slices.ContainsFunc(seqs, func(seq uint64) bool {
		_, row := slices.BinarySearch(own, int64(seq))
		_, unreadable := slices.BinarySearch(p.unreadable, seq)
		return row || unreadable
	})
}

// conformed returns a piece in which these columns of the source have the source's
// types, which is p if they do already, or nil if that takes the payloads.
func (p *piece) conformed(source *plan.Source, fields []int) (*piece, error) {
	changed := p
	for _, field := range fields {
		at := p.find(source, field)
		if at < 0 || at >= len(p.fields) || p.fields[at].Type.Equal(source.Fields[field].Type) {
			continue
		}
		if err := checkPlaces(source.Fields[field], p.rows); err != nil {
			return nil, err
		}
		v := ingest.Retype(p.columns[at].data.Vector(), source.Fields[field].Type)
		if v == nil {
			return nil, nil
		}
		if changed == p {
			changed = p.clone()
		}
		var err error
		if changed.columns[at], err = newColumn(v); err != nil {
			return nil, err
		}
		changed.fields[at].Type = v.Type
	}
	return changed, nil
}

// followedBy returns one piece with the rows of p and of the next, or nil if that takes their payloads.
func (p *piece) followedBy(source *plan.Source, next *piece) (*piece, error) {
	both := next.clone()
	both.from, both.rows, both.weight = p.from, p.rows+next.rows, p.weight+next.weight
	if len(p.unreadable) > 0 {
		both.unreadable, both.reason = slices.Concat(p.unreadable, next.unreadable), p.reason
	}
	if next.rows == 0 {
		both.shape, both.fields, both.columns = p.shape, p.fields, p.columns
		return both, nil
	}
	if !source.Declared {
		both.shape = &ingest.Shape{}
		if both.shape.Merge(p.shape) != nil || both.shape.Merge(next.shape) != nil || both.shape.Members()*both.rows > piecePlaces {
			return nil, nil //nolint:nilerr // they stay apart, and the statement finds that there are too many fields
		}
		both.fields = both.shape.Fields()
	}
	typed := *source
	typed.Fields = both.fields
	rows := vector.NewBatch(vector.Types(typed.Columns()))
	for i, out := range rows.Columns {
		for _, part := range []*piece{p, next} {
			var v *vector.Vector
			if at := part.find(&typed, i); at < 0 {
				v = vector.Repeat(out.Type, vector.NullValue, part.rows)
			} else if v = ingest.Retype(part.columns[at].data.Vector(), out.Type); v == nil {
				return nil, nil
			}
			out.Append(v)
		}
	}
	return both, both.encode(rows.Columns)
}
