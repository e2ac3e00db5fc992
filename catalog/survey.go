package catalog

import (
	"cmp"
	"context"
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Question asks about the rows for which every predicate is true.
type Question struct {
	Predicates []Predicate
	Aggregates []Aggregate
	Shards     []bool // the shards to consider; nil means all
}

// Aggregate is a figure that statistics may be able to give.
type Aggregate struct {
	Func     Func
	Field    int
	Fraction float64 // for ApproxPercentile
}

// Func is the function of an Aggregate.
type Func uint8

// The functions, with the type of their answers.
const (
	CountRows           Func = iota // bigint
	Count                           // bigint
	Sum                             // decimal(38, scale) of integers and decimals; double of doubles
	Min                             // the field's type
	Max                             // the field's type
	ApproxCountDistinct             // bigint
	ApproxPercentile                // the field's type
)

// Answer is the value of an Aggregate, if statistics settle it.
type Answer struct {
	Known bool
	Value vector.Value
}

// Findings is the reply to a Question.
type Findings struct {
	Answers []Answer // one for each aggregate
	// Answered is true when there are aggregates and all are known. No blocks are then listed.
	Answered bool
	Blocks   []Located // those that may hold a matching row, by shard and then by ordinal
	Rows     int64     // in Blocks
	Pruned   int       // the other blocks of the shards considered
}

// Located is a block with its place among the table's blocks on its shard.
type Located struct {
	*Block
	Ordinal int
}

// Survey returns what statistics can answer, and otherwise the blocks to read.
func (t *Table) Survey(ctx context.Context, question Question) (Findings, error) {
	s := surveyor{table: t, conditions: t.conditions(question.Predicates), considered: question.Shards}
	s.keyed = t.keyShards(s.conditions)
	s.Answers = make([]Answer, len(question.Aggregates))
	if len(question.Aggregates) > 0 && question.Shards == nil && t.catalog != nil {
		if err := s.answer(ctx, question.Aggregates); err != nil || s.Answered {
			return s.Findings, err
		}
	}
	s.ordinals = make([]int, t.Shards)
	s.Blocks = make([]Located, 0, len(t.Manifest.Blocks))
	err := s.list(ctx, &t.Manifest)
	if len(t.Manifest.Pages) > 0 {
		slices.SortStableFunc(s.Blocks, func(a, b Located) int { return cmp.Compare(a.ID.Shard, b.ID.Shard) })
	}
	for shard, blocks := range s.ordinals {
		s.Pruned += blocks * vector.Bit(includes(s.considered, shard))
	}
	s.Pruned -= len(s.Blocks)
	return s.Findings, err
}

type surveyor struct {
	Findings
	table             *Table
	conditions        []condition
	considered, keyed []bool
	ordinals          []int // for each shard, the blocks passed so far

	fields []Field // those that the aggregates need
	total  summary // of the matching rows
}

func includes(shards []bool, shard int) bool { return shards == nil || shards[shard] }

func (s *surveyor) wants(shard int) bool {
	return includes(s.considered, shard) && includes(s.keyed, shard)
}

func (s *surveyor) judgePage(ref *pageRef) verdict {
	for shard, blocks := range ref.Blocks {
		if blocks > 0 && s.wants(shard) {
			return judge(s.conditions, &ref.Summary)
		}
	}
	return none
}

func (s *surveyor) judgeBlock(block *Block) verdict {
	if !s.wants(block.ID.Shard) {
		return none
	}
	return judge(s.conditions, &block.Summary)
}

func (s *surveyor) list(ctx context.Context, m *manifest) error {
	for i := range m.Pages {
		ref := &m.Pages[i]
		if s.judgePage(ref) == none {
			for shard, blocks := range ref.Blocks {
				s.ordinals[shard] += blocks
			}
			continue
		}
		page, err := s.table.catalog.page(ctx, ref.Name)
		if err == nil {
			err = s.list(ctx, page)
		}
		if err != nil {
			return err
		}
	}
	for i := range m.Blocks {
		block := &m.Blocks[i]
		if s.judgeBlock(block) != none {
			s.Blocks = append(s.Blocks, Located{block, s.ordinals[block.ID.Shard]})
			s.Rows += block.Summary.Rows
		}
		s.ordinals[block.ID.Shard]++
	}
	return nil
}

func (s *surveyor) answer(ctx context.Context, aggregates []Aggregate) error {
	t := s.table
	for _, aggregate := range aggregates {
		if aggregate.Func != CountRows {
			s.fields = append(s.fields, t.Fields[aggregate.Field])
		}
	}
	s.total = emptySummary(s.fields)
	whole := judge(s.conditions, &t.Summary) == all
	if whole {
		s.total.add(s.fields, &t.Summary)
	} else if settled, err := s.sum(ctx, &t.Manifest); !settled {
		return err
	}
	s.Answered = true
	figures := s.total.Fields
	for i, aggregate := range aggregates {
		answer := &s.Answers[i]
		if aggregate.Func == CountRows {
			*answer = Answer{Known: true, Value: vector.Value{Int: s.total.Rows}}
			continue
		}
		*answer, figures = figures[0].answer(aggregate.Func, t.Fields[aggregate.Field].Type), figures[1:]
		switch {
		case answer.Known || !whole:
		case aggregate.Func == ApproxPercentile:
			*answer = t.percentile(aggregate.Field, aggregate.Fraction)
		case aggregate.Func == ApproxCountDistinct && t.sketched(aggregate.Field):
			*answer = Answer{Known: true, Value: vector.Value{Int: int64(t.Distinct(aggregate.Field))}}
		}
		s.Answered = s.Answered && answer.Known
	}
	return nil
}

// sum adds up the matching blocks, and gives up at one that may match only in part.
func (s *surveyor) sum(ctx context.Context, m *manifest) (settled bool, err error) {
	for i := range m.Blocks {
		switch s.judgeBlock(&m.Blocks[i]) {
		case all:
			s.total.add(s.fields, &m.Blocks[i].Summary)
		case some:
			return false, nil
		case none:
		}
	}
	for i := range m.Pages {
		switch ref := &m.Pages[i]; s.judgePage(ref) {
		case all:
			s.total.add(s.fields, &ref.Summary)
		case some:
			page, err := s.table.catalog.page(ctx, ref.Name)
			if err != nil {
				return false, err
			}
			if settled, err := s.sum(ctx, page); !settled {
				return false, err
			}
		case none:
		}
	}
	return true, nil
}

// answer gives an aggregate that exact figures settle.
func (s *stats) answer(f Func, t vector.Type) Answer {
	switch {
	case f == Count && s.has(counted):
		return Answer{true, vector.Value{Int: s.Present}}
	case f == ApproxCountDistinct && s.has(listed):
		return Answer{true, vector.Value{Int: int64(len(s.Values))}}
	case s.empty():
		return Answer{true, vector.Value{Null: f != ApproxCountDistinct}}
	case f == Min && s.has(bounded|exactMin):
		return Answer{true, s.Min.value(t)}
	case f == Max && s.has(bounded|exactMax):
		return Answer{true, s.Max.value(t)}
	case f == Sum && s.has(summed) && t.Kind == vector.Float:
		return Answer{true, vector.Value{Float: s.FloatSum}}
	case f == Sum && s.has(summed) && s.Sum.Fits(vector.MaxPrecision):
		return Answer{true, s.Sum.Value()}
	default:
		return Answer{}
	}
}

// Block returns the block at a place that Survey gave.
func (t *Table) Block(ctx context.Context, shard, ordinal int) (*Block, error) {
	m := &t.Manifest
	for i := 0; i < len(m.Pages); i++ {
		if blocks := m.Pages[i].Blocks[shard]; ordinal >= blocks {
			ordinal -= blocks
			continue
		}
		var err error
		if m, err = t.catalog.page(ctx, m.Pages[i].Name); err != nil {
			return nil, err
		}
		i = -1
	}
	first, _ := slices.BinarySearchFunc(m.Blocks, shard, func(b Block, shard int) int { return cmp.Compare(b.ID.Shard, shard) })
	if at := first + ordinal; ordinal >= 0 && at < len(m.Blocks) && m.Blocks[at].ID.Shard == shard {
		return &m.Blocks[at], nil
	}
	return nil, fault.New(fault.Internal, "table %q has no such block on shard %d", t.Name, shard)
}
