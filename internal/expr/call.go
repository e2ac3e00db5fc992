package expr

import (
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// The most that a function may make: text in one value, and text or list elements for one batch.
const (
	maxTextBytes  = 16 << 20
	maxBatchBytes = 256 << 20
	maxElements   = maxBatchBytes / 16
)

var (
	errTooLarge = fault.New(fault.TooLarge,
		"a function's result is too large: the limits are %d MiB for one text, and %d MiB of text or %d list elements for one batch of rows",
		maxTextBytes>>20, maxBatchBytes>>20, maxElements)
	errDivisionByZero = fault.New(fault.Data, "division by zero")
)

func outOfRange(t vector.Type) error {
	return fault.New(fault.Data, "value out of range for type %s", t)
}

// operand is an argument's values. A constant has one row, which stands for all.
type operand struct {
	*vector.Vector
	mask int // row&mask is where a row's value is: -1 for a column, 0 for a constant
}

func (o operand) constant() bool { return o.mask == 0 }

// kernel computes a call for a batch. It reports an error with raise, and its result is then ignored.
type kernel func(c *call) *vector.Vector

// call is one step of a program, with the buffers that it reuses.
type call struct {
	id     int
	expr   *Expr
	form   *form
	kernel kernel
	inputs []*call
	once   bool // the result is a constant, computed when a row first needs it
	result *vector.Vector

	batch *vector.Batch
	n     int
	args  []operand
	row   int // the row that a function of one row is to compute
	err   error

	out     *vector.Vector
	view    vector.Vector
	high    []int64
	nulls   []bool
	rows    []int32
	offsets []int32
	bytes   []byte
	state   any // what a kernel keeps between rows or batches; see kept
}

func (c *call) operand() operand { return operand{c.result, vector.Bit(c.once) - 1} }

func (c *call) compute(batch *vector.Batch) error {
	if c.once && c.result != nil {
		return nil
	}
	c.batch, c.n, c.err = batch, batch.Len, nil
	if c.once {
		c.n = 1
	}
	for k, input := range c.inputs {
		c.args[k] = input.operand()
	}
	if c.result = c.kernel(c); c.err != nil {
		c.result = nil
	}
	return c.err
}

// raise reports an error, unless err is nil or the call has already failed.
func (c *call) raise(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *call) fail(format string, args ...any) { c.raise(fault.New(fault.Data, format, args...)) }

// check fails the call unless its result is in range.
func (c *call) check(inRange bool) {
	if !inRange {
		c.raise(outOfRange(c.expr.Type))
	}
}

// kept returns the call's state, which starts as a zero T.
func kept[T any](c *call) *T {
	if c.state == nil {
		c.state = new(T)
	}
	return c.state.(*T)
}

type compiledText[T any] struct {
	known bool
	text  string
	value T
}

// compiled returns compile's result, calling it only when text differs from the last row's.
func compiled[T any](c *call, text string, compile func(string) (T, error)) (T, bool) {
	last := kept[compiledText[T]](c)
	if !last.known || last.text != text {
		value, err := compile(text)
		c.raise(err)
		*last = compiledText[T]{err == nil, text, value}
	}
	return last.value, last.known
}

// owned returns the vector in which the call may build its result.
func (c *call) owned() *vector.Vector {
	if c.out == nil {
		c.out = vector.New(c.expr.Type)
	}
	return c.out
}

// start returns the result with room for every row, NULL where a strict argument is.
func (c *call) start() *vector.Vector {
	out := c.owned()
	out.Reset(c.n)
	for k, arg := range c.args {
		if arg.Nulls == nil || c.form.param(k).takesNull || !arg.HasNulls() {
			continue
		}
		if out.Nulls == nil && !arg.constant() {
			copy(out.NullMask(), arg.Nulls)
			continue
		}
		nulls := out.NullMask()
		for i := range nulls {
			nulls[i] = vector.Bit(nulls[i])|vector.Bit(arg.Nulls[i&arg.mask]) != 0
		}
	}
	return out
}

// relabel returns v's values as the call's type.
func (c *call) relabel(v *vector.Vector) *vector.Vector {
	c.view = *v
	c.view.Type = c.expr.Type
	return &c.view
}

// The arguments of the current row.

func (c *call) has(k int) bool { return k < len(c.args) }

func (c *call) at(k int) int { return c.row & c.args[k].mask }

func (c *call) isNull(k int) bool { return c.args[k].IsNull(c.at(k)) }

func (c *call) int(k int) int64 { return c.args[k].Ints[c.at(k)] }

func (c *call) float(k int) float64 { return c.args[k].Floats[c.at(k)] }

func (c *call) text(k int) string { return c.args[k].Text(c.at(k)) }

func (c *call) intOr(k int, otherwise int64) int64 {
	if c.has(k) {
		return c.int(k)
	}
	return otherwise
}

func (c *call) textOr(k int, otherwise string) string {
	if c.has(k) {
		return c.text(k)
	}
	return otherwise
}

// decimal returns the digits of an integer or a decimal.
func (c *call) decimal(k int) scalar.Int128 { return scalar.Join(c.args[k].HighAt(c.at(k)), c.int(k)) }

func (c *call) interval(k int) scalar.Interval {
	return scalar.UnpackInterval(c.args[k].HighAt(c.at(k)), c.int(k))
}

// list returns the elements of a list and the range that belongs to the current row, which is empty for NULL.
func (c *call) list(k int) (elements *vector.Vector, from, to int) {
	arg, row := c.args[k], c.at(k)
	if arg.IsNull(row) {
		return arg.Children[0], 0, 0
	}
	return arg.Children[0], int(arg.Offsets[row]), int(arg.Offsets[row+1])
}

func (c *call) compare(j, k int) int {
	return vector.Compare(c.args[j].Vector, c.at(j), c.args[k].Vector, c.at(k))
}

// setNull makes the current row's result NULL.
func (c *call) setNull() { c.out.NullMask()[c.row] = true }

// These adapters make a kernel of a function of one row, which is not called for rows that are already NULL.

func fill[T any](c *call, values []T, compute func(*call) T) {
	nulls := c.out.Nulls
	for i := range values {
		if nulls != nil && nulls[i] {
			var zero T
			values[i] = zero
			continue
		}
		c.row = i
		if values[i] = compute(c); c.err != nil {
			return
		}
	}
}

func ints(compute func(*call) int64) kernel {
	return func(c *call) *vector.Vector {
		fill(c, c.start().Ints, compute)
		return c.out
	}
}

func bools(compute func(*call) bool) kernel {
	return ints(func(c *call) int64 { return bit(compute(c)) })
}

func floats(compute func(*call) float64) kernel {
	return func(c *call) *vector.Vector {
		fill(c, c.start().Floats, compute)
		return c.out
	}
}

// substrings is for functions that return parts of their arguments, and so copy nothing.
func substrings(compute func(*call) string) kernel {
	return func(c *call) *vector.Vector {
		fill(c, c.start().Texts, compute)
		return c.out
	}
}

// texts is for functions that append their result. One allocation holds a whole batch's.
func texts(compute func(c *call, out []byte) []byte) kernel {
	length := func(c *call) int32 {
		start := len(c.bytes)
		c.bytes = compute(c, c.bytes)
		c.fits(c.bytes[start:], 0)
		if len(c.bytes) > maxBatchBytes {
			c.raise(errTooLarge)
		}
		return int32(len(c.bytes) - start)
	}
	return func(c *call) *vector.Vector {
		out := c.start()
		c.bytes, c.rows = c.bytes[:0], vector.Sized(c.rows, c.n)
		if fill(c, c.rows, length); c.err != nil {
			return nil
		}
		all := string(c.bytes)
		for i, size := range c.rows {
			out.Texts[i], all = all[:size], all[size:]
		}
		return out
	}
}

// fits reports whether text may grow by more bytes, and fails the call if not.
func (c *call) fits(text []byte, more int64) bool {
	if more > maxTextBytes-int64(len(text)) {
		c.raise(errTooLarge)
	}
	return c.err == nil
}

// wide is for results that use High. It is left nil if they turn out not to.
func wide(compute func(*call) (high, low int64)) kernel {
	low := func(c *call) int64 {
		high, low := compute(c)
		if high != 0 {
			if c.out.High == nil {
				c.high = vector.Sized(c.high, c.n)
				clear(c.high)
				c.out.High = c.high
			}
			c.out.High[c.row] = high
		}
		return low
	}
	return ints(low)
}

// exacts is for results that are integers, decimals, dates or timestamps, and checks their range.
func exacts(compute func(*call) (scalar.Int128, bool)) kernel {
	return wide(func(c *call) (high, low int64) {
		value, ok := compute(c)
		high, low = value.Split()
		if t := &c.expr.Type; t.Kind == vector.Decimal {
			c.check(ok && value.Fits(t.Precision))
		} else {
			limits := limitsOf(t)
			c.check(ok && high == 0 && limits.Min <= low && low <= limits.Max)
		}
		return high, low
	})
}

func intervals(compute func(*call) (scalar.Interval, bool)) kernel {
	return wide(func(c *call) (high, low int64) {
		value, ok := compute(c)
		high, low, packed := value.Pack()
		c.check(ok && packed)
		return high, low
	})
}

// values is for results of any type, where speed does not matter.
func values(compute func(*call) vector.Value) kernel {
	return func(c *call) *vector.Vector {
		c.nulls = append(c.nulls[:0], c.start().Nulls...)
		c.out.Reset(0)
		for c.row = 0; c.row < c.n && c.err == nil; c.row++ {
			value := vector.NullValue
			if len(c.nulls) == 0 || !c.nulls[c.row] {
				value = compute(c)
			}
			if c.err == nil {
				c.out.AppendValue(value)
			}
		}
		return c.out
	}
}
