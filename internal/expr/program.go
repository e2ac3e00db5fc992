package expr

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Program computes expressions over batches. It serves one goroutine.
type Program struct {
	steps   []*call // each after its arguments
	outputs []*call
	results []*vector.Vector
	repeats []repeater
}

// Compile prepares expressions for batches whose columns are input.
func Compile(exprs []*Expr, input []ColumnID) (*Program, error) {
	s := newScope(input)
	return s.program(exprs...), *s.err
}

// Eval returns one vector an expression. They are read-only, may share memory
// with batch, and last until the next call.
func (p *Program) Eval(batch *vector.Batch) ([]*vector.Vector, error) {
	if p.results == nil {
		p.results, p.repeats = make([]*vector.Vector, len(p.outputs)), make([]repeater, len(p.outputs))
	}
	if batch.Len == 0 {
		for i, output := range p.outputs {
			p.results[i] = vector.New(output.expr.Type)
		}
		return p.results, nil
	}
	err := p.run(batch)
	for i := 0; i < len(p.outputs) && err == nil; i++ {
		p.results[i], err = p.repeats[i].column(p.outputs[i].operand(), batch.Len)
	}
	return p.results, err
}

// run computes every step for a batch that has rows.
func (p *Program) run(batch *vector.Batch) error {
	for _, step := range p.steps {
		if err := step.compute(batch); err != nil {
			return err
		}
	}
	return nil
}

// repeater turns a constant into a column.
type repeater struct{ repeated, view *vector.Vector }

func (r *repeater) column(o operand, n int) (*vector.Vector, error) {
	if !o.constant() {
		return o.Vector, nil
	}
	if r.repeated == nil || r.repeated.Len < n {
		if isNested(o.Type) && o.Bytes()*int64(n) > maxBatchBytes {
			return nil, errTooLarge
		}
		r.repeated, r.view = vector.New(o.Type), &vector.Vector{}
		r.repeated.Gather(coded(o.Vector), make([]int32, n))
	}
	r.view.View(r.repeated, 0, n)
	return r.view, nil
}

// scope is what the programs and filters compiled for one kind of batch share.
type scope struct {
	positions map[ColumnID]int
	// perRow is set inside an expression that is itself computed once a dictionary entry.
	perRow  bool
	sources map[*Expr]*Expr
	err     *error
}

func newScope(input []ColumnID) scope {
	s := scope{positions: make(map[ColumnID]int, len(input)), sources: map[*Expr]*Expr{}, err: new(error)}
	for i, id := range input {
		s.positions[id] = i
	}
	return s
}

func (s scope) position(id ColumnID) int {
	position, found := s.positions[id]
	if !found {
		*s.err = fault.New(fault.Internal, "an expression reads column #%d, which its input lacks", id)
	}
	return position
}

func (s scope) program(exprs ...*Expr) *Program {
	c := compiler{scope: s, Program: &Program{}, byExpr: map[*Expr]*call{}, byKey: map[string]*call{}}
	for _, e := range exprs {
		c.outputs = append(c.outputs, c.step(e))
	}
	return c.Program
}

// compiler adds steps to a program, once for all expressions that are alike.
type compiler struct {
	scope
	*Program
	byExpr map[*Expr]*call
	byKey  map[string]*call
}

func (c *compiler) step(e *Expr) *call {
	if step, found := c.byExpr[e]; found {
		return step
	}
	step := &call{expr: e}
	switch {
	case e.Value != nil:
		step.once, step.result = true, constantVector(e.Type, *e.Value)
	case e.Column != 0:
		position := c.position(e.Column)
		step.kernel = func(c *call) *vector.Vector { return c.batch.Columns[position] }
	case c.textSource(e) != nil:
		step.kernel = c.dictionaryKernel(e)
	case isLazy(e):
		step.kernel = c.lazyKernel(e)
	default:
		c.prepare(step)
	}
	key := step.key()
	if earlier := c.byKey[key]; earlier != nil && e.Func != random && (step.inputs != nil || e.Same(earlier.expr) && !e.Volatile()) {
		step = earlier
	} else {
		step.id, c.byKey[key] = len(c.steps), step
		c.steps = append(c.steps, step)
	}
	c.byExpr[e] = step
	return step
}

// prepare gives a call its kernel and the steps that compute its arguments.
func (c *compiler) prepare(step *call) {
	e := step.expr
	step.form = e.form()
	step.kernel = step.form.run
	args := e.Args
	if test := e.tester(); test != nil {
		step.kernel, args = testKernel(test), testedArgs(e)
	}
	step.once = e.Func != random
	for _, arg := range args {
		input := c.step(arg)
		step.inputs, step.once = append(step.inputs, input), step.once && input.once
	}
	step.args = make([]operand, len(args))
}

// key is the same for steps that are alike. For a step with inputs, only for those.
func (c *call) key() string {
	key := fmt.Appendf(nil, "%s %v", c.expr.Func, c.expr.Type.Fields)
	key = append(key, byte(c.expr.Type.Kind), c.expr.Type.Bits, c.expr.Type.Precision, c.expr.Type.Scale)
	if c.inputs == nil {
		return string(key) + c.expr.String()
	}
	for _, input := range c.inputs {
		key = strconv.AppendInt(append(key, ' '), int64(input.id), 10)
	}
	for _, candidate := range c.expr.Args[len(c.inputs):] {
		key = append(append(key, ' '), candidate.String()...)
	}
	return string(key)
}

func constantVector(t vector.Type, value vector.Value) *vector.Vector {
	v := vector.Of(t, value)
	if t.Class() == vector.IntClass {
		v.Bounds = vector.MinMax(v.Ints)
	}
	return v
}

// subprogram computes expressions for only some of a batch's rows, so that the others cost nothing and raise no errors.
type subprogram struct {
	*Program
	reads    []int
	narrowed vector.Batch
	operands []operand
}

func (s scope) subprogram(exprs ...*Expr) *subprogram {
	sub := &subprogram{Program: s.program(exprs...), operands: make([]operand, len(exprs))}
	for _, id := range (&Expr{Args: exprs}).Columns() {
		sub.reads = append(sub.reads, s.position(id))
	}
	return sub
}

// eval returns operands with one entry for each of rows, which are ascending and not empty.
func (s *subprogram) eval(batch *vector.Batch, rows []int32) ([]operand, error) {
	if len(rows) < batch.Len {
		batch = s.narrow(batch, rows)
	}
	err := s.run(batch)
	for i, output := range s.outputs {
		s.operands[i] = output.operand()
	}
	return s.operands, err
}

func (s *subprogram) narrow(batch *vector.Batch, rows []int32) *vector.Batch {
	if s.narrowed.Columns == nil && s.reads != nil {
		s.narrowed.Columns = make([]*vector.Vector, slices.Max(s.reads)+1)
		for _, position := range s.reads {
			s.narrowed.Columns[position] = vector.New(batch.Columns[position].Type)
		}
	}
	s.narrowed.Len = len(rows)
	for _, position := range s.reads {
		s.narrowed.Columns[position].Gather(batch.Columns[position], rows)
	}
	return &s.narrowed
}
