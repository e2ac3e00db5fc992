package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

func (s *scope) exprs(syntax []sql.Expr) []*expr.Expr { return each(syntax, s.expr) }

func (s *scope) expr(e sql.Expr) *expr.Expr {
	defer s.visit(e.Position())()
	if key := s.keyWritten(e); key != nil {
		return key
	}
	return s.grouped(s.ungrouped(e))
}

func (s *scope) ungrouped(e sql.Expr) *expr.Expr {
	switch e := e.(type) {
	case *sql.Literal:
		return s.literal(e)
	case *sql.Param:
		return s.param(e)
	case *sql.Path:
		if len(e.Names) == 0 {
			e.Fail(fault.Invalid, "* is not allowed here")
		}
		value, _ := s.path(e.Names)
		return value
	case *sql.Member:
		if e.Name.Text == "" {
			e.Fail(fault.Invalid, "* is not allowed here")
		}
		value, _ := s.member(s.expr(e.Of), e.Name)
		return value
	case *sql.Operation:
		return s.operation(e)
	case *sql.Case:
		return s.caseExpr(e)
	case *sql.Cast:
		return s.explicitCast(e)
	case *sql.Call:
		return s.function(e)
	case *sql.Subquery:
		return s.subquery(e)
	case *sql.Quantified:
		return s.quantified(e)
	default:
		s.at.Fail(fault.Invalid, "DEFAULT is allowed only as a whole value in INSERT or UPDATE")
		return nil
	}
}

// condition binds an expression that must be a boolean.
func (s *scope) condition(e sql.Expr) *expr.Expr {
	defer s.visit(e.Position())()
	value := s.expr(e)
	if kind := value.Type.Kind; kind != vector.Bool && kind != vector.Null && (kind != vector.Text || value.Value == nil) {
		s.at.Fail(fault.Invalid, "a condition must be a boolean, not %s", value.Type)
	}
	return s.cast(value, vector.BoolType)
}

func (b *binder) literal(e *sql.Literal) *expr.Expr {
	switch e.Kind {
	case sql.Bool:
		return expr.Bool(e.Text == "true")
	case sql.Number:
		return b.checked(expr.Number(e.Text))
	case sql.String:
		return expr.Untyped(e.Text)
	default:
		return expr.Null(vector.NullType)
	}
}

func (b *binder) param(e *sql.Param) *expr.Expr {
	if e.Number < 1 || e.Number > len(b.env.Params) {
		e.Fail(fault.Invalid, "$%d has no value: the request gives %d parameters", e.Number, len(b.env.Params))
	}
	return asQuoted(b.env.Params[e.Number-1])
}

// asQuoted lets a text constant take the type of its place.
func asQuoted(value *expr.Expr) *expr.Expr {
	switch {
	case value.Type.Kind != vector.Text:
		return value
	case value.Value.Null:
		return expr.Null(vector.NullType)
	default:
		return expr.Untyped(value.Value.Text)
	}
}

func (s *scope) operation(e *sql.Operation) *expr.Expr {
	switch e.Op {
	case sql.And, sql.Or, sql.Not:
		args := each(e.Args, s.condition)
		if len(args) == 1 && e.Op != sql.Not {
			return args[0]
		}
		return s.call(e.Op, args...)
	case sql.IsNull, sql.IsNotNull:
		return expr.AllOf(each(s.row(e.Args[0], false), func(value *expr.Expr) *expr.Expr { return s.call(e.Op, value) })...)
	case sql.Grouping:
		return s.groupingCall(e)
	case sql.Row:
		return s.call(e.Op, s.row(e, false)...)
	case sql.In:
		return s.inList(e.Args[0], e.Args[1:])
	case sql.Between, sql.BetweenSymmetric:
		rows := s.rowsToCompare(e.Args)
		between := func(low, high []*expr.Expr) *expr.Expr {
			return s.call(expr.And, s.compare(expr.GreaterEqual, rows[0], low), s.compare(expr.LessEqual, rows[0], high))
		}
		if e.Op == sql.Between {
			return between(rows[1], rows[2])
		}
		return s.call(expr.Or, between(rows[1], rows[2]), between(rows[2], rows[1]))
	}
	if len(e.Args) == 2 && slices.Contains(comparisons, e.Op) {
		rows := s.rowsToCompare(e.Args)
		return s.compare(e.Op, rows[0], rows[1])
	}
	return s.call(e.Op, s.exprs(e.Args)...)
}

func (s *scope) caseExpr(e *sql.Case) *expr.Expr {
	var operand *expr.Expr
	if e.Operand != nil {
		operand = s.once(s.expr(e.Operand))
	}
	var args, failed []*expr.Expr
	for i, syntax := range e.Conditions {
		condition := s.inBranch(failed, expr.Bool(true), func() *expr.Expr {
			if operand == nil {
				return s.condition(syntax)
			}
			return s.call(expr.Equal, operand, s.expr(syntax))
		})
		args = append(args, condition, s.inBranch(failed, condition, func() *expr.Expr { return s.expr(e.Results[i]) }))
		failed = append(failed, condition)
	}
	otherwise := expr.Null(vector.NullType)
	if e.Else != nil {
		otherwise = s.inBranch(failed, expr.Bool(true), func() *expr.Expr { return s.expr(e.Else) })
	}
	return s.call(expr.Case, append(args, otherwise)...)
}

func (s *scope) explicitCast(e *sql.Cast) *expr.Expr {
	// The cast gives the elements of ARRAY[...] their type, which an empty one has no other way to get.
	if array, ok := e.Arg.(*sql.Operation); ok && array.Op == sql.Array && e.Type.Kind == vector.List {
		if len(array.Args) == 0 {
			return expr.Literal(e.Type, vector.Value{})
		}
		return s.call(sql.Array, each(array.Args, func(arg sql.Expr) *expr.Expr {
			t := e.Type.Element()
			if inner, ok := arg.(*sql.Operation); ok && inner.Op == sql.Array && t.Kind != vector.List {
				t = e.Type // PostgreSQL's array types do not count dimensions
			}
			return s.expr(&sql.Cast{Pos: arg.Position(), Arg: arg, Type: t})
		})...)
	}
	value := s.expr(e.Arg)
	if e.Type.Kind != vector.Decimal || e.Type.Precision > 0 {
		return s.cast(value, e.Type)
	}
	// Plain numeric keeps the digits that its argument has, where the type tells them.
	switch {
	case value.Value != nil && !value.Value.Null && value.Type.Kind == vector.Text:
		if number, err := expr.Number(strings.TrimSpace(value.Value.Text)); err == nil {
			value = number
		}
	case value.Value != nil && !value.Value.Null && value.Type.Kind == vector.Float:
		if number, err := expr.Number(strconv.FormatFloat(value.Value.Float, 'g', map[uint8]int{32: 6, 64: 15}[value.Type.Bits], 64)); err == nil {
			value = number
		}
	}
	switch value.Type.Kind {
	case vector.Decimal:
		return value
	case vector.Int:
		return s.cast(value, vector.DecimalOf(vector.MaxPrecision, 0))
	default:
		return s.cast(value, sql.PlainNumeric)
	}
}

// clocks has the type of each function that tells when the statement began.
var clocks = map[string]vector.Type{
	"now": vector.TimestampTZType, "current_timestamp": vector.TimestampTZType,
	"transaction_timestamp": vector.TimestampTZType, "statement_timestamp": vector.TimestampTZType,
	"localtimestamp": vector.TimestampType, "current_date": vector.DateType,
	"current_time": vector.TimeType, "localtime": vector.TimeType,
}

func (b *binder) clock(t vector.Type) *expr.Expr {
	b.at.Refuse(b.env.Endless, "the present time in a standing join, where _time tells when a message was stored,")
	b.at.Refuse(b.env.Now.IsZero(), "a default that is not a constant")
	return b.cast(expr.Literal(vector.TimestampTZType, vector.Value{Int: b.env.Now.UnixMicro()}), t)
}

func (s *scope) function(call *sql.Call) *expr.Expr {
	_, isAggregate := recipes[call.Name]
	_, needsOver := windowArity[call.Name]
	call.Refuse(slices.Contains(missingAggregates, call.Name) || strings.HasPrefix(call.Name, "regr_"), "the aggregate "+call.Name)
	switch {
	case call.Over != nil:
		return s.windowCall(call)
	case isAggregate:
		return s.groupAggregate(call)
	case needsOver:
		call.Refuse(call.WithinGroup, call.Name+" with WITHIN GROUP")
		call.Fail(fault.Invalid, "the window function %s needs OVER", call.Name)
	}
	checkPlainCall(call)
	if call.Name == unnest || call.Name == generateSeries {
		return s.setCall(call)
	}
	args := s.exprs(call.Args)
	if t, isClock := clocks[call.Name]; isClock && len(args) == 0 {
		return s.clock(t)
	}
	if call.Name == "age" && len(args) == 1 {
		args = []*expr.Expr{s.cast(s.clock(vector.DateType), vector.TimestampType), args[0]}
	}
	return s.call(call.Name, args...)
}

func checkPlainCall(call *sql.Call) {
	if call.Star || call.Distinct || call.Filter != nil || len(call.OrderBy) > 0 {
		call.Fail(fault.Invalid, "%s is not a known aggregate, so it takes no *, DISTINCT, ORDER BY or FILTER", call.Name)
	}
}
