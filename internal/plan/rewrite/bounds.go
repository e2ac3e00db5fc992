package rewrite

import (
	"math"
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// Nearly all arithmetic can overflow in theory, which would keep price * quantity > 100
// above every join. The bounds of the stored values mostly prove that it will not.

// origin is the field of a table that a column holds.
type origin struct {
	table *catalog.Table
	field int
}

func (o *optimizer) findOrigins() {
	o.origins = map[expr.ColumnID]origin{}
	for _, node := range o.query.Nodes() {
		if node.Scan == nil || o.exactTable(node.Scan) == nil {
			continue
		}
		for _, read := range node.Scan.Reads {
			if read.Field != plan.RowAddress {
				o.origins[read.ID] = origin{node.Scan.Table.Meta, read.Field}
			}
		}
	}
}

// canFail is Expr.CanFail for the values that the tables hold.
func (o *optimizer) canFail(e *expr.Expr) bool {
	if !e.CanFail() || o.extremes(e) != nil {
		return false
	}
	alone := call(e.Type, e.Func, slices.Clone(e.Args)...)
	for i, arg := range e.Args {
		if arg.Func != "" {
			alone.Args[i] = expr.Ref(1, arg.Type)
		}
	}
	return alone.CanFail() || slices.ContainsFunc(e.Args, o.canFail)
}

// monotonic is the calls that are least and greatest where their arguments are.
var monotonic = []string{"+", "-", "*", "/", expr.CastTo}

// extremes returns literals for a least and a greatest value of e, or nil unless it is sure not to fail.
func (o *optimizer) extremes(e *expr.Expr) []*expr.Expr {
	switch {
	case e.Type.Class() > vector.FloatClass:
		return nil
	case e.Value != nil:
		return finite(e, e)
	case e.Type.Kind == vector.Interval || e.Type.Kind == vector.Time || e.Type.Kind == vector.Bool:
		return nil // their parts overflow separately, or they wrap around
	case e.Column != 0:
		from, ok := o.origins[e.Column]
		if !ok {
			return nil
		}
		low, high, known := from.table.Bounds(from.field)
		if !known {
			return nil
		}
		return finite(expr.Literal(e.Type, low), expr.Literal(e.Type, high))
	case !slices.Contains(monotonic, e.Func):
		return nil
	}
	ranges := make([][]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		if ranges[i] = o.extremes(arg); ranges[i] == nil {
			return nil
		}
	}
	if e.Func == "/" && (sign(ranges[1][0])*sign(ranges[1][1]) <= 0) {
		return nil
	}
	return atCorners(e, ranges)
}

// atCorners folds a call at every combination of its arguments' extremes. A call that fails does not fold.
func atCorners(e *expr.Expr, ranges [][]*expr.Expr) []*expr.Expr {
	shape := call(e.Type, e.Func)
	for i, arg := range e.Args {
		shape.Args = append(shape.Args, expr.Ref(expr.ColumnID(i+1), arg.Type))
	}
	corners := make([]*expr.Expr, 1<<len(ranges))
	for corner := range corners {
		corners[corner] = shape.Replace(func(part *expr.Expr) *expr.Expr {
			if part.Column == 0 {
				return nil
			}
			return ranges[part.Column-1][corner>>(part.Column-1)&1]
		})
	}
	if finite(corners...) == nil {
		return nil
	}
	compare := func(a, b *expr.Expr) int { return vector.CompareValues(e.Type, *a.Value, *b.Value) }
	return []*expr.Expr{slices.MinFunc(corners, compare), slices.MaxFunc(corners, compare)}
}

// finite returns its arguments if all are literals other than NULL, NaN and the infinities, and otherwise nil.
func finite(values ...*expr.Expr) []*expr.Expr {
	for _, e := range values {
		if e.Value == nil || e.Value.Null || math.IsNaN(e.Value.Float) || math.IsInf(e.Value.Float, 0) {
			return nil
		}
	}
	return values
}

func sign(literal *expr.Expr) int {
	return vector.CompareValues(literal.Type, *literal.Value, vector.Value{})
}
