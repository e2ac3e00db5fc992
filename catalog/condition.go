package catalog

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// maxKeyLookups is the most combinations of key values that are hashed to find their shards.
const maxKeyLookups = 4096

// verdict says how many of some rows meet a condition.
type verdict uint8

const (
	none verdict = iota
	some         // or no way to tell
	all
)

// condition is all the predicates on one field.
type condition struct {
	position int
	field    *Field
	part     int
	of       Part // what is tested: the part, or else the field itself

	null, notNull bool
	opaque        bool // a predicate that statistics cannot test
	finite        bool // only values can match
	values        []datum
	excluded      []datum
	low, high     limit
	prefix        string // for estimates; low and high imply it
}

type limit struct {
	set, open bool
	value     datum
}

// admits reports whether d is on the inner side of a lower (side 1) or upper (side -1) limit.
func (l *limit) admits(d datum, side int) bool {
	if !l.set {
		return true
	}
	order := compare(d, l.value) * side
	return order > 0 || order == 0 && !l.open
}

func (l *limit) tighten(d datum, open bool, side int) {
	if l.admits(d, side) {
		*l = limit{set: true, open: open, value: d}
	}
}

func (s *Schema) conditions(predicates []Predicate) []condition {
	var conditions []condition
	for _, predicate := range predicates {
		i := slices.IndexFunc(conditions, func(c condition) bool { return c.position == predicate.Field && c.part == predicate.Part })
		if i < 0 || conditions[i].of.Arrays > 0 { // each test of a list may be met by another element
			field := &s.Fields[predicate.Field]
			c := condition{position: predicate.Field, field: field, part: predicate.Part, of: Part{Type: field.Type}}
			if c.part > 0 {
				c.of = Parts(field.Type)[c.part-1]
			}
			i, conditions = len(conditions), append(conditions, c)
		}
		conditions[i].add(predicate)
	}
	for i := range conditions {
		c := &conditions[i]
		c.values = slices.DeleteFunc(c.values, func(d datum) bool { return !c.inRange(d) })
	}
	return conditions
}

func (c *condition) add(p Predicate) {
	if p.Test == IsNull {
		c.null = true
		return
	}
	c.notNull = true
	if p.Test == IsNotNull {
		return
	}
	if !ordered(c.of.Type) {
		c.opaque = true
		return
	}
	values := make([]datum, 0, len(p.Values))
	for _, value := range p.Values {
		if !value.Null {
			values = append(values, datumOf(c.of.Type, value))
		}
	}
	switch {
	case p.Test == In || len(values) == 0:
		slices.SortFunc(values, compare)
		c.values = slices.DeleteFunc(slices.Compact(values), func(d datum) bool { return c.finite && !c.lists(d) })
		c.finite = true
	case p.Test == NotEqual:
		c.excluded = append(c.excluded, values[0])
	case p.Test == Less || p.Test == LessEqual:
		c.high.tighten(values[0], p.Test == Less, -1)
	case p.Test == Greater || p.Test == GreaterEqual:
		c.low.tighten(values[0], p.Test == Greater, 1)
	case p.Test == HasPrefix:
		c.prefix = values[0].Text
		c.low.tighten(values[0], false, 1)
		if end, ok := after(c.prefix); ok {
			c.high.tighten(datum{Text: end}, true, -1)
		}
	default:
		c.opaque = true
	}
}

func (c *condition) lists(d datum) bool {
	_, found := slices.BinarySearchFunc(c.values, d, compare)
	return found
}

func (c *condition) inRange(d datum) bool {
	return c.low.admits(d, 1) && c.high.admits(d, -1) && !slices.Contains(c.excluded, d)
}

func (c *condition) accepts(d datum) bool {
	if c.finite {
		return c.lists(d)
	}
	return c.inRange(d)
}

func (c *condition) judge(s *stats) verdict {
	switch {
	case c.part == 0:
		return c.judgeOwn(s)
	case c.part > len(s.Parts):
		return some
	default:
		return min(c.judgeOwn(&s.Parts[c.part-1]), some)
	}
}

func (c *condition) judgeOwn(s *stats) verdict {
	switch {
	case c.null && c.notNull:
		return none
	case !s.has(counted):
		return some
	case c.null && s.Missing == 0, c.notNull && s.Present == 0:
		return none
	case c.null && s.Present == 0:
		return all
	case c.null || c.opaque:
		return some
	case s.Missing > 0:
		return min(c.judgeValues(s), some)
	default:
		return c.judgeValues(s)
	}
}

func (c *condition) judgeValues(s *stats) verdict {
	switch {
	case !c.finite && !c.low.set && !c.high.set && len(c.excluded) == 0:
		return all
	case s.has(listed):
		accepted := 0
		for _, value := range s.Values {
			accepted += vector.Bit(c.accepts(value))
		}
		return verdict(vector.Bit(accepted > 0) + vector.Bit(accepted == len(s.Values)))
	case !s.has(bounded):
		return some
	case c.finite:
		first, _ := slices.BinarySearchFunc(c.values, s.Min, compare)
		return verdict(vector.Bit(first < len(c.values) && compare(c.values[first], s.Max) <= 0))
	case !c.low.admits(s.Max, 1) || !c.high.admits(s.Min, -1):
		return none
	case c.low.admits(s.Min, 1) && c.high.admits(s.Max, -1) &&
		!slices.ContainsFunc(c.excluded, func(d datum) bool { return compare(s.Min, d) <= 0 && compare(d, s.Max) <= 0 }):
		return all
	default:
		return some
	}
}

func judge(conditions []condition, s *summary) verdict {
	result := all
	for i := 0; i < len(conditions) && result != none; i++ {
		result = min(result, conditions[i].judge(s.of(conditions[i].field)))
	}
	return result
}

// keyShards returns the shards on which matching rows can be, or nil if the conditions leave the key open.
func (t *Table) keyShards(conditions []condition) []bool {
	if len(t.Key) == 0 {
		return nil
	}
	var keys []*vector.Vector
	combinations := 1
	for _, field := range t.Key {
		i := slices.IndexFunc(conditions, func(c condition) bool { return c.position == field && c.part == 0 && (c.finite || c.null) })
		if i < 0 {
			return nil
		}
		c := &conditions[i]
		if combinations *= len(c.values) + vector.Bit(c.null); combinations > maxKeyLookups {
			return nil
		}
		key := vector.New(c.field.Type)
		if c.null {
			key.AppendValue(vector.NullValue)
		}
		for _, d := range c.values {
			key.AppendValue(d.value(key.Type))
		}
		keys = append(keys, key)
	}
	rows, run := make([]int32, combinations), 1
	for k, key := range keys {
		for row := range rows {
			rows[row] = int32(row / run % key.Len)
		}
		run *= key.Len
		keys[k] = vector.New(key.Type)
		keys[k].AppendRows(key, rows)
	}
	shards := make([]bool, t.Shards)
	for _, hash := range vector.Hash(keys, combinations, nil) {
		shards[vector.Shard(hash, t.Shards)] = true
	}
	return shards
}
