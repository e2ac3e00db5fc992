package joinstate

import "github.com/joinbus/joinbus/internal/vector"

// Splitter lists the rows of a batch by destination.
type Splitter struct {
	rows []int32
	ends []int32
}

// Split orders the rows by their entry in destinations, each of which is below count.
func (s *Splitter) Split(destinations []int32, count int) {
	s.rows, s.ends = vector.Sized(s.rows, len(destinations)), vector.Sized(s.ends, count+1)
	clear(s.ends)
	for _, destination := range destinations {
		s.ends[destination+1]++
	}
	for i := range count {
		s.ends[i+1] += s.ends[i]
	}
	for row, destination := range destinations {
		s.rows[s.ends[destination]] = int32(row)
		s.ends[destination]++
	}
}

// Rows returns one destination's rows, ascending.
func (s *Splitter) Rows(destination int) []int32 {
	if destination == 0 {
		return s.rows[:s.ends[0]]
	}
	return s.rows[s.ends[destination-1]:s.ends[destination]]
}

// Partitions is a cache's rows divided by key into parts that fit the processor's cache.
type Partitions struct {
	Count  int
	chunks []*vector.Batch
	splits []Splitter
}

const (
	partitionRows  = 1 << 14
	manyPartitions = 32
	maxPartitions  = 256
)

// Partition divides the rows so that equal keys share a part.
// It charges hold for what it adds.
func (c *Cache) Partition(keys []int, hold *Hold, parallel Parallel) (_ *Partitions, err error) {
	p := &Partitions{Count: 1}
	if p.chunks, err = c.load(hold, parallel); err != nil {
		return nil, err
	}
	for len(keys) > 0 && p.Count < maxPartitions && p.Count*partitionRows < c.Rows() {
		p.Count *= 2
	}
	if p.Count == 1 {
		return p, nil
	}
	if err := hold.Add(4 * int64(c.Rows())); err != nil {
		return nil, err
	}
	// A part's few rows in each chunk cost a cache miss apiece, unless they are first brought together.
	bytes, _ := c.Bytes()
	together := p.Count >= manyPartitions && bytes < c.memory.Spare()/3 && hold.Add(bytes) == nil
	p.splits = make([]Splitter, len(p.chunks))
	return p, parallel(len(p.chunks), c.Rows(), func(_, task int) error {
		var hashes [vector.BatchRows]uint64
		var parts [vector.BatchRows]int32
		chunk := p.chunks[task]
		for row, hash := range vector.Hash(chunk.Pick(keys, nil), chunk.Len, hashes[:]) {
			parts[row] = int32(hash>>16) & int32(p.Count-1) // bits that hash tables do not index by
		}
		p.splits[task].Split(parts[:chunk.Len], p.Count)
		if together {
			p.chunks[task] = vector.NewBatch(c.types)
			p.chunks[task].Gather(chunk, p.splits[task].rows)
			p.splits[task].rows = vector.AllRows(chunk.Len)
		}
		return nil
	})
}

// Each passes one part's rows to visit in batches, which it assembles in buffer.
func (p *Partitions) Each(part int, buffer *vector.Batch, visit func(*vector.Batch) error) error {
	buffer.Reset()
	for i, chunk := range p.chunks {
		if p.Count == 1 {
			if err := visit(chunk); err != nil {
				return err
			}
			continue
		}
		rows := p.splits[i].Rows(part)
		if buffer.Len+len(rows) > vector.BatchRows {
			if err := visit(buffer); err != nil {
				return err
			}
			buffer.Reset()
		}
		buffer.AppendRows(chunk, rows)
	}
	if buffer.Len == 0 {
		return nil
	}
	return visit(buffer)
}
