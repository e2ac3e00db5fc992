package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/joinbus/joinbus/internal/fault"
)

// maxGroupingSets is the most sets that a GROUP BY may multiply out to.
const maxGroupingSets = 256

func (c *converter) subquery(node *ast.Node) *Query {
	c.last.Refuse(node.GetSelectStmt() == nil, "a statement other than a query in this place")
	return c.query(node.GetSelectStmt())
}

func (c *converter) query(node *ast.SelectStmt) *Query {
	defer c.descend()()
	c.refuse(node.IntoClause != nil, "into", "SELECT INTO")
	c.refuse(len(node.LockingClause) > 0, "for", "row locking with FOR UPDATE or FOR SHARE")
	query := &Query{Pos: c.last, With: c.with(node.WithClause)}
	switch {
	case node.Larg != nil:
		kinds := map[ast.SetOperation]SetKind{
			ast.SetOperation_SETOP_UNION: Union, ast.SetOperation_SETOP_INTERSECT: Intersect, ast.SetOperation_SETOP_EXCEPT: Except,
		}
		query.SetOp = &SetOp{kinds[node.Op], node.All, c.query(node.Larg), c.query(node.Rarg)}
	case len(node.ValuesLists) > 0:
		query.Values = each(node.ValuesLists, func(row *ast.Node) []Expr { return c.exprs(row.GetList().Items) })
		query.Pos = query.Values[0][0].Position()
	default:
		if len(node.TargetList) == 0 {
			c.last.Fail(fault.Syntax, "SELECT needs at least one column")
		}
		query.Pos = c.at(node.TargetList[0].GetResTarget().Location)
		query.Select = c.selectBody(node)
	}
	query.OrderBy = each(node.SortClause, c.sortItem)
	query.Limit, query.Offset = c.expr(node.LimitCount), c.expr(node.LimitOffset)
	query.WithTies = node.LimitOption == ast.LimitOption_LIMIT_OPTION_WITH_TIES
	return query
}

func (c *converter) with(node *ast.WithClause) []CTE {
	if node == nil {
		return nil
	}
	c.at(node.Location).Refuse(node.Recursive, "WITH RECURSIVE")
	return each(node.Ctes, func(item *ast.Node) CTE {
		cte := item.GetCommonTableExpr()
		c.at(cte.Location).Refuse(cte.SearchClause != nil || cte.CycleClause != nil, "SEARCH or CYCLE")
		return CTE{Alias{c.name(cte.Ctename), c.names(cte.Aliascolnames)}, c.subquery(cte.Ctequery)}
	})
}

func (c *converter) selectBody(node *ast.SelectStmt) *Select {
	body := &Select{}
	// Plain DISTINCT is a list of one empty node.
	if body.Distinct = len(node.DistinctClause) == 1 && node.DistinctClause[0].GetNode() == nil; !body.Distinct {
		body.DistinctOn = c.exprs(node.DistinctClause)
	}
	body.Items = each(node.TargetList, func(item *ast.Node) SelectItem {
		target := item.GetResTarget()
		value := c.expr(target.Val)
		label, _ := c.label(target.Val)
		return SelectItem{value, c.name(target.Name), label}
	})
	body.From = each(node.FromClause, c.from)
	body.Where = c.expr(node.WhereClause)
	c.refuse(node.GroupDistinct, "group", "GROUP BY DISTINCT")
	if len(node.GroupClause) > 0 {
		body.GroupingSets = product(c.last, each(node.GroupClause, c.groupingSets))
	}
	body.Having = c.expr(node.HavingClause)
	body.Windows = each(node.WindowClause, func(item *ast.Node) *Window { return c.window(item.GetWindowDef()) })
	return body
}

// groupingSets returns the sets for which one entry of GROUP BY stands.
func (c *converter) groupingSets(node *ast.Node) [][]Expr {
	set := node.GetGroupingSet()
	if set == nil {
		if row := node.GetRowExpr(); row.GetRowFormat() == ast.CoercionForm_COERCE_IMPLICIT_CAST {
			return [][]Expr{c.exprs(row.Args)}
		}
		return [][]Expr{{c.expr(node)}}
	}
	at, parts := c.at(set.Location), each(set.Content, c.groupingSets)
	switch set.Kind {
	case ast.GroupingSetKind_GROUPING_SET_SETS:
		return slices.Concat(parts...)
	case ast.GroupingSetKind_GROUPING_SET_ROLLUP:
		checkGroupingSets(at, len(parts)+1)
		var sets [][]Expr
		for n := len(parts); n >= 0; n-- {
			sets = append(sets, product(at, parts[:n])...)
		}
		return sets
	default: // CUBE, or () with no parts
		return product(at, each(parts, func(part [][]Expr) [][]Expr { return append(part, nil) }))
	}
}

// product returns every way to join one set from each of the choices.
func product(at Pos, choices [][][]Expr) [][]Expr {
	sets := [][]Expr{nil}
	for _, choice := range choices {
		checkGroupingSets(at, len(sets)*len(choice))
		var longer [][]Expr
		for _, set := range sets {
			for _, more := range choice {
				longer = append(longer, append(set, more...))
				set = slices.Clip(set)
			}
		}
		sets = longer
	}
	return sets
}

func checkGroupingSets(at Pos, count int) {
	if count > maxGroupingSets {
		at.Fail(fault.TooLarge, "GROUP BY has more than %d grouping sets", maxGroupingSets)
	}
}

func (c *converter) sortItem(node *ast.Node) SortItem {
	by := node.GetSortBy()
	item := SortItem{Expr: c.expr(by.Node), Descending: by.SortbyDir == ast.SortByDir_SORTBY_DESC}
	c.refuse(len(by.UseOp) > 0, "using", "ORDER BY ... USING")
	item.NullsFirst = by.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_FIRST ||
		item.Descending && by.SortbyNulls != ast.SortByNulls_SORTBY_NULLS_LAST
	return item
}

func (c *converter) alias(node *ast.Alias) Alias {
	return Alias{c.name(node.GetAliasname()), c.names(node.GetColnames())}
}

func (c *converter) from(node *ast.Node) From {
	defer c.descend()()
	switch n := node.Node.(type) {
	case *ast.Node_RangeVar:
		return c.tableRef(n.RangeVar)
	case *ast.Node_RangeSubselect:
		return &Derived{c.subquery(n.RangeSubselect.Subquery), n.RangeSubselect.Lateral, c.alias(n.RangeSubselect.Alias)}
	case *ast.Node_RangeFunction:
		function := n.RangeFunction
		c.refuse(function.IsRowsfrom, "rows", "ROWS FROM")
		call, isCall := c.expr(function.Functions[0].GetList().Items[0]).(*Call)
		c.last.Refuse(!isCall, "this function in FROM")
		c.last.Refuse(len(function.Coldeflist) > 0, "a list of column definitions after a function")
		return &TableFunc{call, function.Ordinality, c.alias(function.Alias)}
	case *ast.Node_JoinExpr:
		return c.join(n.JoinExpr)
	case *ast.Node_RangeTableSample:
		c.at(n.RangeTableSample.Location).Refuse(true, "TABLESAMPLE")
	}
	c.last.Refuse(true, "XMLTABLE or JSON_TABLE")
	return nil
}

func (c *converter) join(node *ast.JoinExpr) From {
	kinds := map[ast.JoinType]JoinKind{ast.JoinType_JOIN_LEFT: LeftJoin, ast.JoinType_JOIN_RIGHT: RightJoin, ast.JoinType_JOIN_FULL: FullJoin}
	join := &Join{Kind: kinds[node.Jointype], Natural: node.IsNatural, Left: c.from(node.Larg), Right: c.from(node.Rarg), Pos: c.last}
	join.On, join.Using, join.Alias = c.expr(node.Quals), c.names(node.UsingClause), c.alias(node.Alias)
	c.refuse(node.JoinUsingAlias != nil, "as", "an alias for USING")
	return join
}

// The parser's frame options. Each bit for the end of a frame follows that for its start.
const (
	frameWritten            = 1 << 0
	frameRows               = 1 << 2
	frameGroups             = 1 << 3
	frameUnboundedPreceding = 1 << 5
	frameUnboundedFollowing = 1 << 7
	frameOffsetPreceding    = 1 << 11
	frameExclusions         = 7 << 15
)

func (c *converter) window(node *ast.WindowDef) *Window {
	window := &Window{Pos: c.at(node.Location), Name: c.name(node.Name), Base: c.name(node.Refname)}
	window.Partition, window.Order = c.exprs(node.PartitionClause), each(node.OrderClause, c.sortItem)
	options := node.FrameOptions
	c.refuse(options&frameExclusions != 0, "exclude", "EXCLUDE in a window frame")
	if options&frameWritten == 0 {
		return window
	}
	bound := func(options int32, offset *ast.Node) FrameBound {
		return FrameBound{options&(frameUnboundedPreceding|frameUnboundedFollowing) != 0, c.expr(offset), options&frameOffsetPreceding != 0}
	}
	window.Frame = &Frame{Start: bound(options, node.StartOffset), End: bound(options>>1, node.EndOffset)}
	window.Frame.Unit = map[int32]FrameUnit{frameRows: Rows, frameGroups: Groups}[options&(frameRows|frameGroups)]
	return window
}
