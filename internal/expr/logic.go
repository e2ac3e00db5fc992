package expr

import (
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

func logicFunctions() []function {
	return []function{
		safe("and,or", "bool~... -> bool", nil),
		safe(Not, "bool -> bool", notKernel),
		safe(Case, "any~...", nil).bound(bindCase),
		safe(Coalesce, "any~...", nil).bound(bindUnified),
		macro("ifnull", "any any", alias(Coalesce)),
		safe("greatest", "any~...", extremeKernel(1)).bound(bindUnified),
		safe("least", "any~...", extremeKernel(-1)).bound(bindUnified),
		safe("nullif", "any any~", nullIfKernel).bound(bindNullIf),
		checked("error", "text~ -> any", ints(func(c *call) int64 {
			c.fail("%s", c.text(0))
			return 0
		})),
	}
}

func bindUnified(name string, args []*Expr) (*Expr, error) {
	args, err := Unify(args...)
	if err != nil {
		return nil, err
	}
	return build(name, args[0].Type, args...), nil
}

func bindNullIf(name string, args []*Expr) (*Expr, error) {
	args, err := MakeComparable(args...)
	if err != nil {
		return nil, err
	}
	return build(name, args[0].Type, args...), nil
}

func bindCase(_ string, args []*Expr) (*Expr, error) {
	if len(args)%2 == 0 {
		args = append(args, Null(vector.NullType))
	}
	results, err := Unify(caseResults(args)...)
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		args[min(2*i+1, len(args)-1)] = result
	}
	condition := param{typ: vector.BoolType}
	for i := 0; i+1 < len(args); i += 2 {
		if condition.cost(args[i], nil) == unsuitable {
			return nil, fault.New(fault.Invalid, "a condition of CASE must be boolean, not %s", args[i].Type)
		}
		if args[i], err = condition.convert(args[i]); err != nil {
			return nil, err
		}
	}
	return build(Case, results[0].Type, args...), nil
}

func notKernel(c *call) *vector.Vector {
	out := c.start()
	for i, value := range c.args[0].Ints {
		out.Ints[i] = bit(value == 0)
	}
	out.Bounds = boolBounds
	return out
}

func nullIfKernel(c *call) *vector.Vector {
	c.nulls = vector.Sized(c.nulls, c.n)
	for c.row = range c.n {
		c.nulls[c.row] = c.isNull(0) || c.compare(0, 1) == 0
	}
	first, err := kept[repeater](c).column(c.args[0], c.n)
	if c.raise(err); err != nil {
		return nil
	}
	out := c.relabel(first)
	out.Nulls = c.nulls
	return out
}

// merger puts together a result whose rows come from several vectors.
type merger struct {
	pool   *vector.Vector
	places []int32 // of each row in pool
}

func (m *merger) reset(t vector.Type, n int) {
	if m.pool == nil {
		m.pool = vector.New(t)
	}
	m.pool.Reset(0)
	m.places = vector.Sized(m.places, n)
}

// add pools o's values and returns the place of the first.
func (m *merger) add(o operand) int {
	m.pool.Append(o.Vector)
	return m.pool.Len - o.Len
}

// assign gives each of rows the next of o's values.
func (m *merger) assign(rows []int32, o operand) {
	first, places := m.add(o), m.places
	for i, row := range rows {
		places[row] = int32(first + i&o.mask)
	}
}

func (m *merger) finish(c *call) *vector.Vector {
	c.owned().Gather(m.pool, m.places)
	return c.out
}

func extremeKernel(sign int) kernel {
	return func(c *call) *vector.Vector {
		m := kept[merger](c)
		m.reset(c.expr.Type, c.n)
		for k, arg := range c.args {
			first := m.add(arg)
			for row, best := range m.places {
				place := first + row&arg.mask
				if k == 0 || m.pool.IsNull(int(best)) || !m.pool.IsNull(place) && sign*vector.Compare(m.pool, place, m.pool, int(best)) > 0 {
					m.places[row] = int32(place)
				}
			}
		}
		return m.finish(c)
	}
}

// isLazy reports whether e computes its later arguments only for the rows that the earlier ones leave open.
func isLazy(e *Expr) bool {
	return e.Func == And || e.Func == Or || e.Func == Case || e.Func == Coalesce
}

func (s scope) lazyKernel(e *Expr) kernel {
	args := e.Args
	if e.Func == Case {
		args = caseResults(args)
	}
	l := &lazy{parts: make([]*subprogram, len(args))}
	for i, arg := range args {
		l.parts[i] = s.subprogram(arg)
	}
	switch e.Func {
	case Coalesce:
		return l.coalesce
	case Case:
		for i := 0; i+1 < len(e.Args); i += 2 {
			l.conditions = append(l.conditions, s.selector(e.Args[i]))
		}
		if every(args, (*Expr).isLiteral) {
			l.literals = vector.New(e.Type)
			for _, arg := range args {
				l.literals.Append(constantVector(e.Type, *arg.Value))
			}
			l.literals = coded(l.literals)
		}
		return l.choose
	default:
		return l.connect
	}
}

// lazy is the state of an AND, OR, CASE or COALESCE.
type lazy struct {
	merger
	parts      []*subprogram
	conditions []selector
	literals   *vector.Vector // a CASE's results, if all are literals
	all, found []int32
	marks      rowMarks
}

// begin returns every row as open.
func (l *lazy) begin(c *call) []int32 {
	l.all, l.found = allRows(l.all, c.n), vector.Sized(l.found, c.n)
	c.rows = append(c.rows[:0], l.all...)
	return c.rows
}

func (l *lazy) eval(c *call, part int, rows []int32) (operand, bool) {
	operands, err := l.parts[part].eval(c.batch, rows)
	c.raise(err)
	return operands[0], err == nil
}

func (l *lazy) choose(c *call) *vector.Vector {
	open := l.begin(c)
	l.reset(c.expr.Type, c.n)
	for arm := 0; len(open) > 0 && c.err == nil; arm++ {
		taken := open
		if arm < len(l.conditions) {
			var err error
			taken, err = l.conditions[arm](c.batch, open, l.found)
			c.raise(err)
		}
		if l.literals != nil {
			for _, row := range taken {
				l.places[row] = int32(arm)
			}
		} else if len(taken) > 0 {
			value, ok := l.eval(c, arm, taken)
			if !ok || len(taken) == c.n && !value.constant() {
				return value.Vector
			}
			l.assign(taken, value)
		}
		if len(taken) == len(open) {
			break
		}
		open = l.marks.without(open, taken, open)
	}
	switch {
	case c.err != nil:
		return nil
	case l.literals != nil:
		c.owned().Gather(l.literals, l.places)
		return c.out
	default:
		return l.finish(c)
	}
}

func (l *lazy) coalesce(c *call) *vector.Vector {
	open := l.begin(c)
	l.reset(c.expr.Type, c.n)
	for part := 0; part < len(l.parts) && len(open) > 0; part++ {
		value, ok := l.eval(c, part, open)
		if !ok || part == 0 && !value.constant() && !value.HasNulls() {
			return value.Vector
		}
		l.assign(open, value)
		pool, places := l.pool, l.places
		open = keep(open, open, func(row int32) bool { return pool.IsNull(int(places[row])) })
	}
	out := l.finish(c)
	if len(open) == 0 {
		out = c.relabel(out)
		out.Nulls = nil
	}
	return out
}

func (l *lazy) connect(c *call) *vector.Vector {
	open, decisive := l.begin(c), bit(c.expr.Func == Or)
	out := c.start()
	for row := range out.Ints {
		out.Ints[row] = 1 - decisive
	}
	for part := 0; part < len(l.parts) && len(open) > 0; part++ {
		value, ok := l.eval(c, part, open)
		if !ok {
			return nil
		}
		for i, row := range open {
			if value.IsNull(i & value.mask) {
				out.NullMask()[row] = true
			} else {
				out.Ints[row] = value.Ints[i&value.mask]
			}
		}
		open = slices.DeleteFunc(open, func(row int32) bool { return out.Ints[row] == decisive })
	}
	for row := range out.Nulls {
		out.Nulls[row] = out.Nulls[row] && out.Ints[row] != decisive
	}
	out.Bounds = boolBounds
	return out
}
