package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
)

// filter compiles what Go can judge of e from a row of src alone.
func (b *builder) filter(src *source, e ast.Expr) ops.Filter {
	e = b.strip(e)
	if b.isConstant(e) {
		sql := fmt.Sprintf("SELECT NOT NOT (%s)", b.sql(e))
		return ops.Filter{Op: ops.Holds, Operand: b.addOperand(ops.Operand{SQL: sql})}
	}
	switch e := e.(type) {
	case *ast.BinaryExpr:
		switch e.Op {
		case ast.OpAnd:
			return b.filters(src, ops.And, e.X, e.Y)
		case ast.OpOr:
			return b.filters(src, ops.Or, e.X, e.Y)
		default:
			return b.compare(src, e.Op, e.X, e.Y)
		}
	case *ast.UnaryExpr:
		if e.Op == ast.OpNot {
			return negate(b.filter(src, e.X), true)
		}
	case *ast.IsExpr:
		if !b.isTruthTest(e) {
			return negate(b.compareColumn(src, ops.Is, e.X, e.Y), e.Not != e.Distinct)
		}
	case *ast.NullCheckExpr:
		if column := b.columnIn(src, e.X); column >= 0 {
			return negate(ops.Filter{Op: ops.Is, Column: column, Operand: b.addOperand(ops.Operand{})}, e.Test != ast.TestIsNull)
		}
	case *ast.BetweenExpr:
		return negate(all(ops.And, b.compare(src, ast.OpGe, e.X, e.Lo), b.compare(src, ast.OpLe, e.X, e.Hi)), e.Not)
	case *ast.InExpr:
		if list, ok := b.plainList(e); ok {
			either := all(ops.Or)
			for _, item := range list {
				either.Args = append(either.Args, b.compare(src, ast.OpEq, e.X, item))
			}
			return negate(either, e.Not)
		}
	}
	if column := b.columnIn(src, e); column >= 0 {
		return ops.Filter{Op: ops.Truth, Column: column}
	}
	return ops.Filter{}
}

func (b *builder) filters(src *source, op ops.FilterOp, list ...ast.Expr) ops.Filter {
	f := all(op)
	for _, e := range list {
		f.Args = append(f.Args, b.filter(src, e))
	}
	return f
}

func all(op ops.FilterOp, args ...ops.Filter) ops.Filter { return ops.Filter{Op: op, Args: args} }

func negate(f ops.Filter, not bool) ops.Filter {
	if not {
		return all(ops.Not, f)
	}
	return f
}

// isTruthTest reports whether e is IS TRUE or the like, which is no comparison.
func (b *builder) isTruthTest(e *ast.IsExpr) bool {
	y := b.withoutCollate(e.Y)
	_, isColumn := b.refs[y]
	return is[*ast.Ident](y) && !isColumn
}

// plainList returns the right side of an IN, if that is constants which leave the collation to its left side.
func (b *builder) plainList(e *ast.InExpr) (list []ast.Expr, ok bool) {
	if values := valuesOf(e.Select); values != nil {
		list = slices.Concat(values.Rows...)
	} else if list = e.List; e.Select != nil {
		return nil, false
	}
	return list, !b.isConstant(e.X) && !is[*ast.VectorExpr](b.strip(e.X)) && !slices.ContainsFunc(list, func(item ast.Expr) bool {
		_, strength := b.collationOf(item)
		return strength != byDefault || !b.isConstant(item)
	})
}

func (b *builder) compare(src *source, op ast.Operator, x, y ast.Expr) ops.Filter {
	switch op {
	case ast.OpEq, ast.OpNe:
		return negate(b.compareRows(src, ops.Equal, x, y), op == ast.OpNe)
	case ast.OpLt, ast.OpGe:
		return negate(b.compareRows(src, ops.Less, x, y), op == ast.OpGe)
	case ast.OpGt, ast.OpLe:
		return negate(b.compareRows(src, ops.Greater, x, y), op == ast.OpLe)
	default:
		return ops.Filter{}
	}
}

// compareRows spells out a comparison of row values: (a, b) < (x, y) is a < x OR a = x AND b < y.
func (b *builder) compareRows(src *source, op ops.FilterOp, x, y ast.Expr) ops.Filter {
	left, leftIsRow := b.strip(x).(*ast.VectorExpr)
	right, rightIsRow := b.strip(y).(*ast.VectorExpr)
	if !leftIsRow || !rightIsRow {
		return b.compareColumn(src, op, x, y)
	}
	last := len(left.List) - 1
	f := b.compareColumn(src, op, left.List[last], right.List[last])
	for i := last - 1; i >= 0; i-- {
		if f = all(ops.And, b.compareColumn(src, ops.Equal, left.List[i], right.List[i]), f); op != ops.Equal {
			f = all(ops.Or, b.compareColumn(src, op, left.List[i], right.List[i]), f)
		}
	}
	return f
}

// compareColumn compiles a comparison of a column of src with a constant, either way round.
func (b *builder) compareColumn(src *source, op ops.FilterOp, x, y ast.Expr) ops.Filter {
	collation := b.comparedBy(x, y)
	if b.isConstant(x) {
		if x, y = y, x; op == ops.Less || op == ops.Greater {
			op = ops.Less + ops.Greater - op
		}
	}
	column := b.columnIn(src, b.withoutCollate(x))
	if column < 0 || !b.isConstant(y) {
		return ops.Filter{}
	}
	return ops.Filter{Op: op, Column: column, Operand: b.operand(y, src.columns[column].affinity), Collation: collation}
}

// equalities returns the conditions that hold a column of src equal to a constant.
func (b *builder) equalities(src *source, conditions []ast.Expr) []ops.Filter {
	var found []ops.Filter
	for _, e := range conditions {
		if x, y, ok := comparison(e); ok && b.isConstant(x) != b.isConstant(y) {
			if f := b.filter(src, e); f.Op == ops.Equal || f.Op == ops.Is {
				found = append(found, f)
			}
		}
	}
	return found
}

// routings returns ways to find, from a row of src, all the partitions in which the conditions can hold.
// It returns nil if that could be any of them.
func (b *builder) routings(src *source, conditions []ast.Expr) []ops.Routing {
	var route ops.Route
	var columns []int
	for _, f := range b.equalities(src, conditions) {
		if operand := b.node.Operands[f.Operand]; operand.Var > 0 || operand.SQL != "" {
			route, columns = append(route, ops.RouteTerm{Operand: f.Operand, Collation: f.Collation}), append(columns, f.Column)
		}
	}
	for _, e := range conditions {
		if term, column := b.listTerm(src, e); column >= 0 {
			route, columns = append(route, term), append(columns, column)
			break
		}
	}
	if len(route) > 0 {
		index := slices.IndexFunc(b.node.Routes, func(r ops.Route) bool { return slices.Equal(r, route) })
		if index < 0 {
			index, b.node.Routes = len(b.node.Routes), append(b.node.Routes, route)
		}
		return []ops.Routing{{Route: index, Columns: columns}}
	}
	for _, e := range conditions {
		if routings := b.eitherRoutings(src, b.split(e, ast.OpOr)); routings != nil {
			return routings
		}
	}
	return nil
}

func (b *builder) eitherRoutings(src *source, alternatives []ast.Expr) []ops.Routing {
	if len(alternatives) < 2 {
		return nil
	}
	var union []ops.Routing
	for _, e := range alternatives {
		routings := b.routings(src, b.split(e, ast.OpAnd))
		if routings == nil {
			return nil
		}
		union = append(union, routings...)
	}
	return union
}

// listTerm recognises column IN (:a, :b) and column IN (SELECT value FROM json_each(:list)).
func (b *builder) listTerm(src *source, e ast.Expr) (ops.RouteTerm, int) {
	in, ok := e.(*ast.InExpr)
	if !ok || in.Not || b.columnIn(src, in.X) < 0 || !b.contains(in, b.isVariable) {
		return ops.RouteTerm{}, -1
	}
	index := b.columnIn(src, in.X)
	term := ops.RouteTerm{Affinity: src.columns[index].affinity, Collation: src.columns[index].collation}
	if list, ok := b.plainList(in); ok {
		rows := make([]string, len(list))
		for i, item := range list {
			rows[i] = "(" + b.sql(item) + ")"
		}
		term.List = "VALUES " + strings.Join(rows, ", ")
	} else if sub := b.levels[in.Select]; sub != nil && b.isTableFree(sub) {
		out := sub.outputs[0].expr
		if affinity := b.affinityOf(out); affinity != value.AffinityNone && affinity != value.AffinityBlob {
			return term, -1
		}
		term.List, term.Collation = b.sql(in.Select), b.comparedBy(in.X, out)
	} else {
		return term, -1
	}
	return term, index
}

// isTableFree reports whether a subquery depends on nothing but the node's variables.
func (b *builder) isTableFree(sub *level) bool {
	return !slices.ContainsFunc(b.sources, func(s *source) bool { return s.table != nil && s.level.within(sub) }) &&
		!b.contains(sub.SelectQuery, func(n ast.Node) bool {
			r, ok := b.refs[n]
			return ok && !r.src.level.within(sub) && !b.isVariable(n)
		})
}
