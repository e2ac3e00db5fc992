package source

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// Session is one job's exec.Storage on one node. It serves the sources, and passes other tables on.
type Session struct {
	exec.Storage
	reader  *Reader
	env     *exec.Env
	pruning bool

	mu    sync.Mutex
	scans map[string]*scanned // by table ID
}

// scanned is the blocks of a source. All its scans in a statement see the same.
type scanned struct {
	*reading
	parts []*part // by shard
}

// part is one block that a scan may read.
type part struct {
	shard int
	to    uint64 // the piece may have grown past it
	rows  int
	piece atomic.Pointer[piece] // nil if the cache does not have it
	// decode goes back to the payloads, and keep offers the cache a piece in other types.
	decode func(context.Context) (*piece, error)
	keep   func(*piece)
}

// Session returns a session whose Storage is yet to be set.
func (r *Reader) Session(env *exec.Env, pruning bool) *Session {
	return &Session{reader: r, env: env, pruning: pruning, scans: map[string]*scanned{}}
}

// Fetched counts the messages that the scans had to fetch.
func (s *Session) Fetched() (messages int64) {
	for _, scan := range s.scans {
		messages += scan.fetched.Load()
	}
	return messages
}

func (s *Session) scanned(ctx context.Context, table plan.Table) (*scanned, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if scan := s.scans[table.ID]; scan != nil {
		return scan, nil
	}
	g, err := s.reader.begin(ctx, table.Source, s.env)
	scan := &scanned{reading: g}
	switch {
	case err != nil:
	case table.Source.Bucket:
		scan.parts, err = g.bucketParts(ctx)
	default:
		scan.parts, err = g.streamParts()
	}
	if err != nil {
		return nil, Named(table.Source, err)
	}
	slices.SortStableFunc(scan.parts, func(a, b *part) int { return cmp.Compare(a.shard, b.shard) })
	s.scans[table.ID] = scan
	return scan, nil
}

// Blocks implements exec.Storage. A source's ordinals run on across its shards.
func (s *Session) Blocks(ctx context.Context, table plan.Table, predicates []catalog.Predicate) ([]exec.BlockRef, int, error) {
	if table.Source == nil {
		return s.Storage.Blocks(ctx, table, predicates)
	}
	scan, err := s.scanned(ctx, table)
	if err != nil {
		return nil, 0, err
	}
	var refs []exec.BlockRef
	for i, part := range scan.parts {
		p := part.piece.Load()
		if part.rows > 0 && (p == nil || !s.pruning || !p.excludes(table.Source, predicates)) {
			refs = append(refs, exec.BlockRef{Shard: part.shard, Ordinal: i, Rows: part.rows})
		}
	}
	return refs, len(scan.parts) - len(refs), nil
}

// excludes reports whether the statistics show that no row passes the predicates.
func (p *piece) excludes(source *plan.Source, predicates []catalog.Predicate) bool {
	return slices.ContainsFunc(predicates, func(predicate catalog.Predicate) bool {
		at := p.find(source, predicate.Field)
		if at < 0 {
			return predicate.Test != catalog.IsNull && predicate.Part == 0
		}
		typed := at >= len(p.fields) || p.fields[at].Type.Equal(source.Fields[predicate.Field].Type)
		return typed && p.columns[at].figures.Excludes(predicate)
	})
}

// Open implements exec.Storage. A block that is fetched again may have lost rows, so there is always a column to count them by.
func (s *Session) Open(ctx context.Context, table plan.Table, ref exec.BlockRef, fields []int) ([]*block.Column, error) {
	source := table.Source
	if source == nil {
		return s.Storage.Open(ctx, table, ref, fields)
	}
	scan, err := s.scanned(ctx, table)
	if err != nil {
		return nil, err
	}
	if len(fields) == 0 {
		fields = []int{len(source.Fields) + plan.SeqField}
	}
	part := scan.parts[ref.Ordinal]
	p, err := part.open(ctx, source, fields)
	if err != nil {
		return nil, Named(source, err)
	}
	rows, columns := p.rowsThrough(part.to), make([]*block.Column, len(fields))
	absent := map[string]*block.Column{} // by type
	for i, field := range fields {
		switch at := p.find(source, field); {
		case at < 0:
			t := source.Fields[field].Type
			if err := checkPlaces(source.Fields[field], rows); err != nil {
				return nil, Named(source, err)
			}
			if absent[t.String()] == nil {
				absent[t.String()] = block.FromVector(vector.Repeat(t, vector.NullValue, rows))
			}
			columns[i] = absent[t.String()]
		case rows < p.rows:
			columns[i] = block.FromVector(p.columns[at].data.Vector().Slice(0, rows))
		default:
			columns[i] = p.columns[at].data
		}
	}
	return columns, nil
}

// open returns the part's piece, with the source's types in these columns.
func (part *part) open(ctx context.Context, source *plan.Source, fields []int) (p *piece, err error) {
	cached := part.piece.Load()
	if cached != nil {
		if p, err = cached.conformed(source, fields); p == cached || err != nil {
			return p, err
		}
	}
	if p == nil {
		if p, err = part.decode(ctx); err != nil {
			return nil, err
		}
		if len(p.unreadable) > 0 && !source.SkipUnreadable {
			return nil, unreadableError(source, p.unreadable[0], p.reason.Error())
		}
	}
	if cached != nil {
		part.piece.Store(p)
		part.keep(p)
	}
	return p, nil
}
