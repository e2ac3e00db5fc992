package catalog

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/axiomhq/hyperloglog"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/vector"
)

// maxSample is the most rows that one goroutine's sample holds. With at least
// half as many, a percentile's rank is typically off by half a percent.
const maxSample = 16384

// SampleBytes is about the most that a Meter keeps for one field and one goroutine.
const SampleBytes = maxSample * int64(unsafe.Sizeof(sampled{}))

// sparseRows is how long distinct counts keep their sparse form, which is small and nearly exact, but slow to fill.
const sparseRows = 2048

// Meter measures the blocks that one node writes for one table. It is safe for concurrent use.
type Meter struct {
	schema *Schema

	mu   sync.Mutex
	idle []*tally
}

// NewMeter returns a meter for rows of the schema.
func NewMeter(schema *Schema) *Meter { return &Meter{schema: schema} }

// Measure returns the record of a block that holds these rows, of which it keeps nothing.
func (m *Meter) Measure(id BlockID, rows *vector.Batch, storedBytes int64) Block {
	t := m.borrow()
	t.expect(rows.Len)
	block := Block{ID: id, DistinctKeys: distinctKeys(rows, m.schema.Key)}
	block.Summary = summary{Rows: int64(rows.Len), Bytes: storedBytes, Fields: make([]stats, len(rows.Columns))}
	for i, column := range rows.Columns {
		block.Summary.Fields[i] = t.measure(&m.schema.Fields[i], column, t.distinct[i])
	}
	t.draw(rows)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.idle = append(m.idle, t)
	return block
}

func (m *Meter) borrow() *tally {
	m.mu.Lock()
	defer m.mu.Unlock()
	if last := len(m.idle) - 1; last >= 0 {
		t := m.idle[last]
		m.idle = m.idle[:last]
		return t
	}
	t := &tally{stride: 1, random: rand.New(rand.NewPCG(1, 2)), sample: make([][]sampled, len(m.schema.Fields))}
	for _, field := range m.schema.Fields {
		sketches := make([]*hyperloglog.Sketch, 1+len(Parts(field.Type)))
		for i := range sketches {
			sketches[i] = newDistinct(true)
		}
		t.distinct = append(t.distinct, sketches)
	}
	return t
}

// Sketches returns the sketches of all that was measured. No Measure may be running.
func (m *Meter) Sketches() ([]Sketch, error) {
	var all []Sketch
	for _, t := range m.idle {
		part := make([]Sketch, len(m.schema.Fields))
		var group errgroup.Group
		for i := range part {
			group.Go(func() (err error) {
				part[i], err = newSketch(&m.schema.Fields[i], t.seen, t.distinct[i], t.sample[i], t.stride)
				return err
			})
		}
		err := group.Wait()
		if err == nil {
			all, err = MergeSketches(m.schema, all, part)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// tally is the state of one measuring goroutine. Its sample has one row in every stride.
type tally struct {
	gauge
	distinct [][]*hyperloglog.Sketch // by field: its own, and then its parts'
	seen     int64

	random *rand.Rand
	stride int
	drawn  int
	sample [][]sampled // by field
}

type sampled struct {
	datum
	null bool
}

// expect counts rows that are about to be measured.
func (t *tally) expect(rows int) {
	wasSparse := t.seen <= sparseRows
	if t.seen += int64(rows); wasSparse && t.seen > sparseRows {
		for _, sketches := range t.distinct {
			for i, sparse := range sketches {
				sketches[i] = newDistinct(false)
				_ = sketches[i].Merge(sparse) // fails only for another precision
			}
		}
	}
}

func (t *tally) draw(rows *vector.Batch) {
	for t.drawn+rows.Len/t.stride > maxSample {
		t.halve()
	}
	// A random row of each run, not the first, so that no period in the data shows through.
	picks := t.rows[:0]
	for start := 0; start < rows.Len; start += t.stride {
		if row := start + t.random.IntN(t.stride); row < rows.Len {
			picks = append(picks, int32(row))
		}
	}
	t.rows, t.drawn = picks, t.drawn+len(picks)
	for i, column := range rows.Columns {
		if !ordered(column.Type) {
			continue
		}
		sample := slices.Grow(t.sample[i], len(picks))
		plain := column.Narrow() && column.Nulls == nil
		for _, row := range picks {
			if plain {
				sample = append(sample, sampled{datum: datum{Int: column.Ints[row]}})
				continue
			}
			value := column.Value(int(row))
			// The byte past the limit marks a text as cut.
			value.Text = strings.Clone(value.Text[:min(len(value.Text), maxText+1)])
			sample = append(sample, sampled{datumOf(column.Type, value), value.Null})
		}
		t.sample[i] = sample
	}
}

func (t *tally) halve() {
	var keep []int
	for pair := 0; pair < t.drawn; pair += 2 {
		if pick := pair + t.random.IntN(2); pick < t.drawn {
			keep = append(keep, pick)
		}
	}
	for i, sample := range t.sample {
		if len(sample) > 0 {
			for to, from := range keep {
				sample[to] = sample[from]
			}
			t.sample[i] = sample[:len(keep)]
		}
	}
	t.stride, t.drawn = 2*t.stride, len(keep)
}
