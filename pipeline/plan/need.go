package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/ops"
)

// need is a way in which operators read a table: the rows with some parts equal to given values, in an order.
type need struct {
	table        *table
	equal, order []part
	// known has more parts whose values are given. An index may have them, and need not.
	known []part
	// facts holds the read's other conditions, in canonical form, and the part that each one pins, if any.
	// They decide which partial indexes it can use.
	facts map[string]*part
}

// newNeed describes a read of src under some conditions. It leaves out the parts that add nothing.
func (b *builder) newNeed(src *source, equal, order []part, conditions []ast.Expr) need {
	n := need{table: src.table, facts: map[string]*part{}}
	var seen []part
	for i, p := range slices.Concat(equal, order) {
		if p.column == src.table.rowid && p.column >= 0 {
			p = part{column: p.column, desc: p.desc}
		}
		switch {
		case slices.ContainsFunc(seen, p.sameValues):
		case i < len(equal):
			n.equal = append(n.equal, p)
		case !slices.ContainsFunc(src.table.keys(), func(key []int) bool { return containsAll(src.table.exactly(seen), key) }):
			n.order = append(n.order, p)
		}
		seen = append(seen, p)
	}
	for _, p := range n.equal {
		if p.column >= 0 {
			n.facts[canonical(plainName(src.columns[p.column].name)+" IS NOT NULL")] = nil
		}
	}
	for _, e := range conditions {
		pins := b.pins(src, e)
		if pins != nil {
			n.known = append(n.known, *pins)
		}
		if b.isOver(src, e) {
			n.facts[canonical(b.unqualified(e))] = pins
		}
	}
	return n
}

func (b *builder) addNeed(src *source, equal, order []part, conditions []ast.Expr) {
	b.needs = append(b.needs, b.newNeed(src, equal, order, conditions))
}

// needSeek records a lookup along a join. In the table that orders the result, the rows are then wanted in order.
func (b *builder) needSeek(src *source, parts []part, conditions []ast.Expr) {
	if len(parts) > 0 {
		b.addNeed(src, parts, b.orderIn(src), conditions)
	}
}

// needReads records how the node is loaded and refilled, and how each join and subquery is entered.
func (b *builder) needReads() {
	for _, src := range b.feeds {
		order, l := b.orderIn(src), src.level
		edges := b.edges(src, src.conditions())
		switch {
		case l == b.level && (len(order) > 0 || len(l.sources) == 1):
			b.needLoad(src, order)
		case l == b.level && !src.optional && b.routings(src, src.conditions()) != nil:
			b.needLoad(src, nil)
		case l != b.level && len(l.sources) == 1 && (is[*ast.InExpr](l.site) || len(edges) == 0):
			b.needLoad(src, order) // SQLite reads the subquery by itself, like the only table of a node.
		}
		if l != b.level && l.loose != nil {
			edges = append(edges, b.edges(src, []ast.Expr{l.loose})...)
		}
		for _, e := range edges {
			if l == b.level {
				b.needSeek(src, e.fromParts, src.conditions())
			} else if len(e.fromParts) > 0 {
				b.addNeed(src, slices.Concat(e.fromParts, b.pinned(src)), order, src.conditions())
			}
		}
	}
}

// needLoad records a read of src by what a binding fixes. Each side of an OR is a read of its own.
func (b *builder) needLoad(src *source, order []part) {
	if len(order) == 0 {
		order = b.ranged(src)
	}
	routings := b.routings(src, src.conditions())
	if routings == nil {
		routings = []ops.Routing{{}}
	}
	for _, routing := range routings {
		b.addNeed(src, append(b.routedParts(routing), b.pinned(src)...), order, src.conditions())
	}
}

func (b *builder) routedParts(routing ops.Routing) []part {
	var parts []part
	for i, term := range b.node.Routes[routing.Route] {
		parts = append(parts, part{column: routing.Columns[i], collation: term.Collation})
	}
	return parts
}

// needExtremes records the seeks of a Reduce: for a new least or greatest value, and for count(DISTINCT).
func (b *builder) needExtremes(src *source, reduce *ops.Reduce, inputs []ast.Expr) {
	equal := b.pinned(src)
	for _, e := range inputs[:len(reduce.Groups)] {
		if !b.isOver(src, e) {
			return
		}
		equal = append(equal, b.partOf(src, e))
	}
	for i, a := range reduce.Aggregates {
		input := inputs[len(reduce.Groups)+i]
		if (a.Func == "min" || a.Func == "max" || a.Distinct) && b.isOver(src, input) {
			b.addNeed(src, equal, []part{b.partOf(src, input)}, src.conditions())
		}
	}
}

// orderIn returns the leading terms of src's level's order that an index on src could serve.
func (b *builder) orderIn(src *source) []part {
	l := src.level
	if l != b.level && len(l.aggregates) == 1 && len(l.GroupBy) == 0 {
		if f := b.call(l.aggregates[0], "min", "max"); f != nil && b.isOver(src, f.Args[0]) {
			return []part{b.partOf(src, f.Args[0])}
		}
	}
	if l.Limit == nil && !is[*ast.SubqueryExpr](l.site) || l.isAggregate() && (l != b.level || b.node.Window != ops.Take) {
		return nil
	}
	var order []part
	for _, term := range l.OrderBy {
		if !b.isOver(src, term.Expr) {
			break
		}
		p := b.partOf(src, term.Expr)
		if p.desc = term.Order == ast.SortDesc; !slices.ContainsFunc(b.pinned(src), p.sameValues) {
			order = append(order, p)
		}
	}
	return order
}

// pinned returns the parts of src that have one value for a whole partition.
func (b *builder) pinned(src *source) []part {
	var parts []part
	for _, e := range src.conditions() {
		if p := b.pins(src, e); p != nil {
			parts = append(parts, *p)
		}
	}
	return parts
}

// pins returns the part of src that a condition holds equal to a constant, or nil.
func (b *builder) pins(src *source, condition ast.Expr) *part {
	if found := b.equalities(src, []ast.Expr{condition}); found != nil {
		return &part{column: found[0].Column, collation: found[0].Collation}
	}
	equality, ok := condition.(*ast.BinaryExpr)
	if !ok || equality.Op != ast.OpEq || !b.isOver(src, equality.X) || !b.isConstant(equality.Y) {
		return nil
	}
	p := b.partOf(src, equality.X)
	p.collation = b.comparedBy(equality.X, equality.Y)
	return &p
}

// ranged returns the first column of src that a condition keeps within bounds which a binding sets.
func (b *builder) ranged(src *source) []part {
	for _, e := range src.conditions() {
		var bounded ast.Expr
		if between, ok := e.(*ast.BetweenExpr); ok && !between.Not {
			bounded = between.X
		} else if c, ok := e.(*ast.BinaryExpr); ok && slices.Contains([]ast.Operator{ast.OpLt, ast.OpLe, ast.OpGt, ast.OpGe}, c.Op) && b.isConstant(c.Y) {
			bounded = c.X
		}
		if bounded != nil && b.columnIn(src, bounded) >= 0 && b.contains(e, b.isVariable) {
			return []part{b.partOf(src, bounded)}
		}
	}
	return nil
}

// isOver reports whether e could stand in an index on src.
func (b *builder) isOver(src *source, e ast.Expr) bool {
	return b.contains(e, func(n ast.Node) bool { return b.refs[n].src == src }) && !b.contains(e, func(n ast.Node) bool {
		r, ok := b.refs[n]
		return ok && r.src != src || is[*ast.BindParam](n) || is[*ast.SelectStmt](n) || isAggregateCall(n) || !ok && n.End() == 0
	})
}

// partOf returns e, which is over src, as a part of an index.
func (b *builder) partOf(src *source, e ast.Expr) part {
	p := part{column: b.columnIn(src, b.withoutCollate(e))}
	if p.collation, _ = b.collationOf(e); p.column < 0 {
		p.expr = b.unqualified(b.withoutCollate(e))
	}
	return p
}

// unqualified spells e as an index would.
func (b *builder) unqualified(e ast.Expr) string {
	var replace replacer
	replace = func(n ast.Node) string {
		if a, ok := b.aliases[n]; ok {
			return "(" + rewrite(b.text, a.expr, replace) + ")"
		}
		if r, ok := b.refs[n]; ok {
			return plainName(r.info().name)
		}
		return ""
	}
	return oneLine(rewrite(b.text, e, replace))
}
