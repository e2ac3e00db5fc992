package exec

import (
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// count is what one node tells the others about its part of a side.
type count struct {
	Rows   int               `msgpack:"r"`
	Bytes  int64             `msgpack:"b"` // on the wire
	Shapes []joinstate.Shape `msgpack:"s"` // for each of the side's filters
	Block  []byte            `msgpack:"d"` // the rows themselves, if offered
	// Portion is the most memory that the node will spend on one filter.
	Portion int64 `msgpack:"p"`
}

// census tells every node the true size of a side. It takes an exchange step the first time.
func (x *execution) census(node *plan.Node, s *side) error {
	if s.counts != nil {
		return nil
	}
	own, err := x.count(s)
	if err != nil {
		return err
	}
	payload, err := envelope.Marshal(own)
	if err != nil {
		return err
	}
	payloads, err := x.trade(node, payload)
	if err != nil {
		return err
	}
	s.counts = make([]count, x.Nodes)
	complete := s.offerRows
	for from, payload := range payloads {
		c := &s.counts[from]
		if err := envelope.Unmarshal(payload, c); err != nil {
			return err
		}
		if len(c.Shapes) != len(own.Shapes) {
			return fault.New(fault.Corrupt, "node %d describes %d filters, not %d", from, len(c.Shapes), len(own.Shapes))
		}
		complete = complete && (c.Rows == 0 || c.Block != nil)
	}
	if complete {
		return x.assemble(s)
	}
	return nil
}

func (x *execution) count(s *side) (count, error) {
	own := count{Rows: s.rows.Rows(), Portion: x.optionalBytes(x.Memory.Portion())}
	for _, filter := range s.filters {
		shape, err := filter.localShape()
		if err != nil {
			return own, err
		}
		own.Shapes = append(own.Shapes, shape)
	}
	sample := vector.NewBatch(plan.Types(s.columns))
	err := each(s.rows.Reader(nil), func(chunk *vector.Batch) error {
		if sample.Append(chunk); sample.Len >= 2*vector.BatchRows || chunk.Bytes() > parcelBytes {
			return errEnough
		}
		return nil
	})
	if err = unlessEnough(err); err != nil || own.Rows == 0 {
		return own, err
	}
	encoded := block.Encode(sample)
	own.Bytes = int64(len(encoded)) * int64(own.Rows) / int64(sample.Len)
	share := int64(x.Nodes)
	if s.placement.Single {
		share = 1
	}
	if s.offerRows && sample.Len == own.Rows && own.Bytes*share <= strategy.SmallBytes {
		own.Block = encoded
	}
	return own, nil
}

func (x *execution) assemble(s *side) error {
	s.whole = x.newSide(s.columns, strategy.Placement{})
	for _, c := range s.counts {
		if c.Rows == 0 {
			continue
		}
		rows, err := block.Decode(c.Block, plan.Types(s.columns))
		if err == nil {
			err = s.whole.rows.Keep(0, rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// size returns the totals of a census.
func (s *side) size() strategy.Side {
	size := strategy.Side{Placement: s.placement}
	for _, c := range s.counts {
		size.Rows += float64(c.Rows)
		size.Bytes += float64(c.Bytes)
	}
	return size
}
