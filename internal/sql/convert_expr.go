package sql

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/joinbus/joinbus/internal/fault"
)

func (c *converter) exprs(nodes []*ast.Node) []Expr { return each(nodes, c.expr) }

// expr returns nil for a nil node.
func (c *converter) expr(node *ast.Node) Expr {
	defer c.descend()()
	switch n := node.GetNode().(type) {
	case nil:
		return nil
	case *ast.Node_AConst:
		return c.literal(n.AConst)
	case *ast.Node_ParamRef:
		return &Param{c.at(n.ParamRef.Location), int(n.ParamRef.Number)}
	case *ast.Node_SetToDefault:
		return &Default{c.at(n.SetToDefault.Location)}
	case *ast.Node_ColumnRef:
		path, fields := &Path{Pos: c.at(n.ColumnRef.Location)}, n.ColumnRef.Fields
		if path.Star = fields[len(fields)-1].GetAStar() != nil; path.Star {
			fields = fields[:len(fields)-1]
		}
		path.Names = c.names(fields)
		return path
	case *ast.Node_AIndirection:
		return c.indirection(n.AIndirection)
	case *ast.Node_AExpr:
		return c.operator(n.AExpr)
	case *ast.Node_BoolExpr:
		ops := map[ast.BoolExprType]string{ast.BoolExprType_AND_EXPR: And, ast.BoolExprType_OR_EXPR: Or, ast.BoolExprType_NOT_EXPR: Not}
		return &Operation{c.at(n.BoolExpr.Location), ops[n.BoolExpr.Boolop], c.exprs(n.BoolExpr.Args)}
	case *ast.Node_NullTest:
		ops := map[ast.NullTestType]string{ast.NullTestType_IS_NULL: IsNull, ast.NullTestType_IS_NOT_NULL: IsNotNull}
		return &Operation{c.at(n.NullTest.Location), ops[n.NullTest.Nulltesttype], []Expr{c.expr(n.NullTest.Arg)}}
	case *ast.Node_BooleanTest:
		return c.booleanTest(n.BooleanTest)
	case *ast.Node_RowExpr:
		return &Operation{c.at(n.RowExpr.Location), Row, c.exprs(n.RowExpr.Args)}
	case *ast.Node_AArrayExpr:
		return &Operation{c.at(n.AArrayExpr.Location), Array, c.exprs(n.AArrayExpr.Elements)}
	case *ast.Node_GroupingFunc:
		return &Operation{c.at(n.GroupingFunc.Location), Grouping, c.exprs(n.GroupingFunc.Args)}
	case *ast.Node_CaseExpr:
		return c.caseExpr(n.CaseExpr)
	case *ast.Node_TypeCast:
		return c.cast(n.TypeCast)
	case *ast.Node_FuncCall:
		return c.call(n.FuncCall)
	case *ast.Node_CoalesceExpr:
		return &Call{Pos: c.at(n.CoalesceExpr.Location), Name: "coalesce", Args: c.exprs(n.CoalesceExpr.Args)}
	case *ast.Node_MinMaxExpr:
		name, _ := c.label(node)
		return &Call{Pos: c.at(n.MinMaxExpr.Location), Name: name, Args: c.exprs(n.MinMaxExpr.Args)}
	case *ast.Node_SqlvalueFunction:
		name, _ := c.label(node)
		c.at(n.SqlvalueFunction.Location).Refuse(strings.HasSuffix(name, "_n"), "a precision for the current time")
		return &Call{Pos: c.last, Name: name}
	case *ast.Node_SubLink:
		return c.subLink(n.SubLink)
	case *ast.Node_CollateClause:
		// Text always compares by bytes, which is what these collations ask for.
		name := c.builtin(n.CollateClause.Collname).Text
		c.at(n.CollateClause.Location).Refuse(name != "C" && name != "POSIX", "the collation "+name)
		return c.expr(n.CollateClause.Arg)
	case *ast.Node_NamedArgExpr:
		c.at(n.NamedArgExpr.Location).Refuse(true, "a named argument")
	}
	message := node.ProtoReflect()
	kind := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
	if location := kind.Message().Fields().ByName("location"); location != nil {
		c.at(int32(message.Get(kind).Message().Get(location).Int()))
	}
	c.last.Refuse(true, "the expression "+strings.ToUpper(strings.TrimSuffix(string(kind.Name()), "_expr")))
	return nil
}

func (c *converter) literal(node *ast.A_Const) Expr {
	at := c.at(node.Location)
	switch value := node.Val.(type) {
	case *ast.A_Const_Ival:
		return &Literal{at, Number, strconv.Itoa(int(value.Ival.Ival))}
	case *ast.A_Const_Fval:
		digits := strings.ReplaceAll(value.Fval.Fval, "_", "")
		if strings.ContainsAny(digits, "xXoObB") {
			whole, ok := new(big.Int).SetString(digits[:min(len(digits), 200)], 0)
			if !ok || whole.BitLen() > 126 {
				at.Fail(fault.Data, "the number is out of range")
			}
			digits = whole.String()
		}
		return &Literal{at, Number, digits}
	case *ast.A_Const_Boolval:
		return &Literal{at, Bool, strconv.FormatBool(value.Boolval.Boolval)}
	case *ast.A_Const_Sval:
		return &Literal{at, String, value.Sval.Sval}
	}
	at.Refuse(!node.Isnull, "a bit string")
	return &Literal{Pos: at, Kind: Null}
}

func (c *converter) indirection(node *ast.A_Indirection) Expr {
	value := c.expr(node.Arg)
	for _, step := range node.Indirection {
		ascend := c.descend()
		defer ascend()
		at, indices := value.Position(), step.GetAIndices()
		switch {
		case indices == nil:
			value = &Member{at, value, c.name(step.GetString_().GetSval())}
		case indices.IsSlice:
			ends := []Expr{value, &Literal{at, Number, "1"}, &Literal{at, Number, "2147483647"}}
			for i, end := range []*ast.Node{indices.Lidx, indices.Uidx} {
				if end != nil {
					ends[i+1] = c.expr(end)
				}
			}
			value = &Operation{at, Slice, ends}
		default:
			value = &Operation{at, Subscript, []Expr{value, c.expr(indices.Uidx)}}
		}
	}
	return value
}

func negated(negate bool, e Expr) Expr {
	if negate {
		return &Operation{e.Position(), Not, []Expr{e}}
	}
	return e
}

func (c *converter) operator(node *ast.A_Expr) Expr {
	at, op := c.at(node.Location), c.builtin(node.Name).Text
	var args []Expr
	if node.Lexpr != nil {
		args = append(args, c.expr(node.Lexpr))
	}
	if list := node.Rexpr.GetList(); list != nil {
		args = append(args, c.exprs(list.Items)...)
	} else {
		args = append(args, c.expr(node.Rexpr))
	}
	switch kind := node.Kind; kind {
	case ast.A_Expr_Kind_AEXPR_OP_ANY, ast.A_Expr_Kind_AEXPR_OP_ALL:
		return &Quantified{Pos: at, Left: args[0], Op: op, All: kind == ast.A_Expr_Kind_AEXPR_OP_ALL, List: args[1]}
	case ast.A_Expr_Kind_AEXPR_DISTINCT, ast.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return negated(kind == ast.A_Expr_Kind_AEXPR_DISTINCT, &Operation{at, NotDistinct, args})
	case ast.A_Expr_Kind_AEXPR_NULLIF:
		return &Call{Pos: at, Name: "nullif", Args: args}
	case ast.A_Expr_Kind_AEXPR_IN:
		return negated(op == "<>", &Operation{at, In, args})
	case ast.A_Expr_Kind_AEXPR_BETWEEN, ast.A_Expr_Kind_AEXPR_NOT_BETWEEN:
		return negated(kind == ast.A_Expr_Kind_AEXPR_NOT_BETWEEN, &Operation{at, Between, args})
	case ast.A_Expr_Kind_AEXPR_BETWEEN_SYM, ast.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return negated(kind == ast.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM, &Operation{at, BetweenSymmetric, args})
	default: // LIKE, ILIKE and SIMILAR TO have symbols too
		return &Operation{at, op, args}
	}
}

func (c *converter) booleanTest(node *ast.BooleanTest) Expr {
	at, test := c.at(node.Location), node.Booltesttype.String()
	wanted := &Literal{at, Bool, strconv.FormatBool(strings.HasSuffix(test, "TRUE"))}
	if strings.HasSuffix(test, "UNKNOWN") {
		wanted = &Literal{Pos: at, Kind: Null}
	}
	// AND of one argument insists on a boolean.
	arg := &Operation{at, And, []Expr{c.expr(node.Arg)}}
	return negated(strings.Contains(test, "_NOT_"), &Operation{at, NotDistinct, []Expr{arg, wanted}})
}

func (c *converter) caseExpr(node *ast.CaseExpr) Expr {
	result := &Case{Pos: c.at(node.Location), Operand: c.expr(node.Arg)}
	for _, branch := range node.Args {
		result.Conditions = append(result.Conditions, c.expr(branch.GetCaseWhen().Expr))
		result.Results = append(result.Results, c.expr(branch.GetCaseWhen().Result))
	}
	result.Else = c.expr(node.Defresult)
	return result
}

func (c *converter) call(node *ast.FuncCall) Expr {
	call := &Call{Pos: c.at(node.Location), Star: node.AggStar, Distinct: node.AggDistinct, WithinGroup: node.AggWithinGroup}
	call.Refuse(node.FuncVariadic, "VARIADIC")
	call.Name = strings.ToLower(c.builtin(node.Funcname).Text)
	call.Args, call.OrderBy, call.Filter = c.exprs(node.Args), each(node.AggOrder, c.sortItem), c.expr(node.AggFilter)
	if node.Over != nil {
		call.Over = c.window(node.Over)
		if call.Over.Name.Text != "" {
			call.Over.Base, call.Over.Name = call.Over.Name, Name{}
		}
	}
	return call
}

func (c *converter) subLink(node *ast.SubLink) Expr {
	at := c.at(node.Location)
	switch node.SubLinkType {
	case ast.SubLinkType_EXISTS_SUBLINK:
		return &Subquery{at, Exists, c.subquery(node.Subselect)}
	case ast.SubLinkType_ARRAY_SUBLINK:
		return &Subquery{at, Collect, c.subquery(node.Subselect)}
	case ast.SubLinkType_ANY_SUBLINK, ast.SubLinkType_ALL_SUBLINK:
		test := &Quantified{Pos: at, Op: "=", All: node.SubLinkType == ast.SubLinkType_ALL_SUBLINK}
		if len(node.OperName) > 0 {
			test.Op = c.builtin(node.OperName).Text
		}
		test.Left, test.Query = c.expr(node.Testexpr), c.subquery(node.Subselect)
		return test
	default:
		return &Subquery{at, Scalar, c.subquery(node.Subselect)}
	}
}

// label names an output column as PostgreSQL does. A cast or CASE names it only
// if what is inside has no firm name of its own.
func (c *converter) label(node *ast.Node) (label string, firm bool) {
	last := func(nodes []*ast.Node) string {
		for i := len(nodes) - 1; i >= 0; i-- {
			if name := nodes[i].GetString_(); name != nil {
				return c.name(name.Sval).Text
			}
		}
		return ""
	}
	orElse := func(inner *ast.Node, fallback string) (string, bool) {
		if label, firm := c.label(inner); firm {
			return label, true
		}
		return fallback, false
	}
	switch n := node.GetNode().(type) {
	case *ast.Node_ColumnRef:
		label = last(n.ColumnRef.Fields)
	case *ast.Node_AIndirection:
		if label = last(n.AIndirection.Indirection); label == "" {
			return c.label(n.AIndirection.Arg)
		}
	case *ast.Node_FuncCall:
		label = last(n.FuncCall.Funcname)
	case *ast.Node_TypeCast:
		return orElse(n.TypeCast.Arg, last(n.TypeCast.TypeName.Names))
	case *ast.Node_CaseExpr:
		return orElse(n.CaseExpr.Defresult, "case")
	case *ast.Node_CollateClause:
		return c.label(n.CollateClause.Arg)
	case *ast.Node_SubLink:
		return c.subLinkLabel(n.SubLink)
	case *ast.Node_MinMaxExpr:
		label = strings.ToLower(strings.TrimPrefix(n.MinMaxExpr.Op.String(), "IS_"))
	case *ast.Node_SqlvalueFunction:
		label = strings.ToLower(strings.TrimPrefix(n.SqlvalueFunction.Op.String(), "SVFOP_"))
	case *ast.Node_AExpr:
		label = map[ast.A_Expr_Kind]string{ast.A_Expr_Kind_AEXPR_NULLIF: "nullif"}[n.AExpr.Kind]
	case *ast.Node_CoalesceExpr:
		label = "coalesce"
	case *ast.Node_AArrayExpr:
		label = Array
	case *ast.Node_RowExpr:
		label = Row
	case *ast.Node_GroupingFunc:
		label = Grouping
	}
	if label == "" {
		return "?column?", false
	}
	return label, true
}

func (c *converter) subLinkLabel(node *ast.SubLink) (label string, firm bool) {
	switch node.SubLinkType {
	case ast.SubLinkType_EXISTS_SUBLINK:
		return "exists", true
	case ast.SubLinkType_ARRAY_SUBLINK:
		return Array, true
	case ast.SubLinkType_EXPR_SUBLINK:
		query := node.Subselect.GetSelectStmt()
		for query.Larg != nil {
			query = query.Larg
		}
		if len(query.TargetList) == 0 {
			return "column1", true
		}
		target := query.TargetList[0].GetResTarget()
		if target.Name != "" {
			return c.name(target.Name).Text, true
		}
		label, _ = c.label(target.Val)
		return label, true
	}
	return c.label(nil)
}
