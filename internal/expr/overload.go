package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// function is one line of a table of functions.
type function struct {
	names string // separated by commas
	// signature is as in "text int? -> text". A parameter with ? may be left
	// out, and one with ... may repeat. One with ~ is given NULLs; NULL in any
	// other makes the result NULL. With no result, bind must give the type.
	signature string
	// bind, if set, finishes a call whose arguments have the parameters' kinds.
	bind func(name string, args []*Expr) (*Expr, error)
	// fails reports whether a call can raise an error. If it is nil, any can.
	fails func(*Expr) bool
	run   kernel
	// test, if set, makes a quicker form of a predicate. It may decline with nil.
	test func(*Expr) tester
}

func never(*Expr) bool { return false }

// safe declares a function that raises no errors.
func safe(names, signature string, run kernel) function {
	return function{names: names, signature: signature, fails: never, run: run}
}

// checked declares a function that can raise an error.
func checked(names, signature string, run kernel) function {
	return function{names: names, signature: signature, run: run}
}

// macro declares a function that is another way to write some other expression.
func macro(names, signature string, bind func(string, []*Expr) (*Expr, error)) function {
	return function{names: names, signature: signature, bind: bind}
}

func (f function) bound(bind func(string, []*Expr) (*Expr, error)) function {
	f.bind = bind
	return f
}

func (f function) failing(when func(*Expr) bool) function {
	f.fails = when
	return f
}

func (f function) tested(test func(*Expr) tester) function {
	f.test = test
	return f
}

// unlessValid is for a function that fails only if its argument k does not compile.
func unlessValid[T any](k int, compile func(string) (T, error)) func(*Expr) bool {
	return func(e *Expr) bool {
		if e.Args[k].Value == nil {
			return true
		}
		_, err := compile(e.Args[k].Value.Text)
		return err != nil
	}
}

// form is a function with its signature read.
type form struct {
	function
	params   []param
	required int
	repeats  bool
	result   vector.Type
}

type param struct {
	typ       vector.Type // of kind Null if any type will do
	takesNull bool
}

var signatureTypes = map[string]vector.Type{
	"any": vector.NullType, "bool": vector.BoolType, "int": vector.BigIntType, "int4": vector.IntegerType,
	"decimal": vector.DecimalOf(1, 0), "double": vector.DoubleType, "text": vector.TextType, "bytea": vector.BytesType,
	"date": vector.DateType, "timestamp": vector.TimestampType, "timestamptz": vector.TimestampTZType,
	"time": vector.TimeType, "interval": vector.IntervalType, "list": vector.ListOf(vector.NullType),
	"text[]": vector.ListOf(vector.TextType), "int[]": vector.ListOf(vector.BigIntType),
	"timestamp[]": vector.ListOf(vector.TimestampType), "timestamptz[]": vector.ListOf(vector.TimestampTZType),
}

// forms holds each name's overloads. The first of those that suit a call equally well is chosen.
var forms = map[string][]*form{}

func init() {
	for _, f := range slices.Concat(
		logicFunctions(), comparisonFunctions(), castFunctions(), arithmeticFunctions(), mathFunctions(),
		timeFunctions(), timeFormatFunctions(), listFunctions(), textFunctions(), patternFunctions(), nestedFunctions(),
	) {
		// A signature with "moment" stands for one with each kind of timestamp.
		for _, moment := range []string{"timestamp", "timestamptz"} {
			read := readSignature(f, strings.ReplaceAll(f.signature, "moment", moment))
			for name := range strings.SplitSeq(f.names, ",") {
				forms[name] = append(forms[name], read)
			}
			if !strings.Contains(f.signature, "moment") {
				break
			}
		}
	}
}

func readSignature(f function, signature string) *form {
	params, result, _ := strings.Cut(signature, "-> ")
	read := &form{function: f, result: signatureTypes[result]}
	read.signature = strings.TrimSpace(params)
	for word := range strings.FieldsSeq(params) {
		read.params = append(read.params, param{signatureTypes[strings.Trim(word, "~?.")], strings.Contains(word, "~")})
		read.required += vector.Bit(!strings.Contains(word, "?"))
		read.repeats = strings.Contains(word, "...")
	}
	return read
}

func (f *form) param(k int) param { return f.params[min(k, len(f.params)-1)] }

func (f *form) takes(count int) bool {
	return count >= f.required && (f.repeats || count <= len(f.params))
}

func (f *form) canFail(e *Expr) bool { return f.fails == nil || f.fails(e) }

// unknownForm serves a plan made by a node that has more functions than this one.
var unknownForm = readSignature(checked("", "", func(c *call) *vector.Vector {
	c.raise(fault.New(fault.Unsupported, "this node cannot compute %s", c.expr))
	return nil
}), "any~?...")

// form returns the overload that a finished call uses.
func (e *Expr) form() *form {
search:
	for _, f := range forms[e.Func] {
		if !f.takes(len(e.Args)) || f.run == nil && f.fails == nil {
			continue
		}
		for k, arg := range e.Args {
			if kind := f.param(k).typ.Kind; kind != vector.Null && kind != arg.Type.Kind {
				continue search
			}
		}
		return f
	}
	return unknownForm
}

// strictArgs returns the arguments of which any NULL makes the call NULL.
func (e *Expr) strictArgs() []*Expr {
	var strict []*Expr
	f := e.form()
	for k, arg := range e.Args {
		if !f.param(k).takesNull {
			strict = append(strict, arg)
		}
	}
	return strict
}

// Call applies the function or operator of that SQL name. It picks the overload,
// casts the arguments, and computes what is constant.
func Call(name string, args ...*Expr) (*Expr, error) {
	candidates, known := forms[name]
	if !known {
		return nil, unknownFunction(name)
	}
	var best *form
	least := unsuitable
	for _, f := range candidates {
		if cost := f.cost(args); cost < least {
			best, least = f, cost
		}
	}
	if best == nil {
		return nil, noOverload(name, args)
	}
	args = slices.Clone(args)
	for k, arg := range args {
		var err error
		if args[k], err = best.param(k).convert(arg); err != nil {
			return nil, err
		}
	}
	if best.bind != nil {
		return best.bind(name, args)
	}
	return build(name, best.result, args...), nil
}

// What it costs to pass an argument, beyond the steps of widening.
const (
	anyCost    = 3
	narrowCost = 8
	unreadable = 1 << 20 // still chosen if nothing else is, for the sake of its error
	unsuitable = 1 << 50
)

func (f *form) cost(args []*Expr) int {
	if !f.takes(len(args)) {
		return unsuitable
	}
	total := 0
	for k, arg := range args {
		total = min(total+f.param(k).cost(arg, args), unsuitable)
	}
	return total
}

func (p param) cost(arg *Expr, all []*Expr) int {
	from, to := arg.Type.Kind, p.typ.Kind
	switch {
	case to == vector.Null:
		return anyCost
	case arg.untyped || from == vector.Null:
		if _, err := p.convert(arg); err != nil {
			return unreadable
		}
		// As in PostgreSQL, the other operand's type comes first, then text, then double.
		if len(all) == 2 && slices.ContainsFunc(all, func(e *Expr) bool { return !e.untyped && e.Type.Kind == to }) {
			return 0
		}
		return 3 - 2*vector.Bit(to == vector.Text) - vector.Bit(to == vector.Float)
	case from == to:
		return 0
	case widening(from, to) > 0:
		return widening(from, to)
	case from == vector.Decimal && to == vector.Int && arg.Type.Scale == 0:
		return narrowCost // a sum of integers is a decimal here
	default:
		return unsuitable
	}
}

func (p param) convert(arg *Expr) (*Expr, error) {
	to := p.typ
	switch {
	case to.Kind == vector.Null || to.Kind == arg.Type.Kind && !arg.untyped:
		return arg, nil
	case arg.untyped && to.Kind == vector.List:
		return arg, nil // bind reads it, once it knows the elements' type
	case arg.untyped:
		read, err := arg.ReadAs(to)
		if err != nil {
			return nil, err
		}
		if read.Type.Kind == vector.Float && to.Kind == vector.Decimal {
			return nil, outOfRange(vector.DecimalOf(vector.MaxPrecision, 0))
		}
		return p.convert(read)
	case to.Kind == vector.Decimal && arg.Type.Kind == vector.Int:
		to = arg.asDecimal()
	}
	return Cast(arg, to)
}

func unknownFunction(name string) error {
	if isOperator(name) {
		return fault.New(fault.Unsupported, "operator %s does not exist", name)
	}
	return fault.New(fault.Unsupported, "function %s does not exist%s", name, fault.Suggestion(name, slices.Sorted(maps.Keys(forms))))
}

func noOverload(name string, args []*Expr) error {
	var given, offered []string
	for _, arg := range args {
		given = append(given, arg.Type.String())
	}
	if isOperator(name) {
		return fault.New(fault.Invalid, "operator %s does not apply to %s; add a cast", name, strings.Join(given, " and "))
	}
	readable := strings.NewReplacer("~", "", " ", ", ")
	for _, f := range forms[name] {
		offered = append(offered, "("+readable.Replace(f.signature)+")")
	}
	return fault.New(fault.Invalid, "%s takes %s, not (%s)", name, strings.Join(offered, " or "), strings.Join(given, ", "))
}
