package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"
)

// deduce adds the facts that a level implies without stating them.
func (s *statement) deduce(l *level) {
	// An equality in WHERE rejects the NULLs of a LEFT JOIN, which makes it an inner join.
	for _, src := range slices.Backward(l.sources) {
		rejects := func(e ast.Expr) bool { c, ok := s.columnOf(e); return ok && c.src == src }
		if src.optional && slices.ContainsFunc(l.facts, func(fact ast.Expr) bool {
			b, ok := fact.(*ast.BinaryExpr)
			return ok && b.Op == ast.OpEq && (rejects(b.X) || rejects(b.Y))
		}) {
			l.facts = append(l.facts, src.on...)
			for _, member := range src.together {
				member.optional = false
			}
		}
	}
	var positive []ast.Expr
	for _, fact := range l.facts {
		positive = s.appendPositive(positive, fact)
	}
	for _, sub := range s.levels {
		in, ok := sub.site.(*ast.InExpr)
		switch {
		case !ok || sub.host != l || sub.Limit != nil:
		case !sub.isAggregate() || s.testsGroups(in, sub):
			s.deduceIn(sub, in, !in.Not && slices.Contains(positive, sub.site))
		default:
			s.deduceOwnGroup(sub, in)
		}
	}
}

// testsGroups reports whether in is x IN (SELECT y … GROUP BY y), where x = y keeps or drops whole groups.
func (s *statement) testsGroups(in *ast.InExpr, sub *level) bool {
	out := sub.outputs[0].expr
	y, ok := s.refs[s.strip(out)]
	return ok && len(sub.outputs) == 1 && s.comparedBy(in.X, out) == y.info().collation &&
		slices.ContainsFunc(sub.GroupBy, func(e ast.Expr) bool { return s.refs[s.strip(e)] == y })
}

// appendPositive appends the conditions under e's ANDs and ORs, for which NULL is as good as false.
func (s *statement) appendPositive(list []ast.Expr, e ast.Expr) []ast.Expr {
	if b, ok := s.strip(e).(*ast.BinaryExpr); ok && (b.Op == ast.OpAnd || b.Op == ast.OpOr) {
		return s.appendPositive(s.appendPositive(list, b.X), b.Y)
	}
	return append(list, s.strip(e))
}

// deduceIn treats x IN (SELECT y …) as EXISTS (SELECT … AND x = y), which it is when NULL is as good as false.
func (s *statement) deduceIn(sub *level, in *ast.InExpr, positive bool) {
	// A condition that is also a result column shows its NULL.
	positive = positive && !slices.ContainsFunc(sub.host.Columns, func(c *ast.ResultColumn) bool {
		return s.contains(c, func(n ast.Node) bool { return n == in })
	})
	left := []ast.Expr{in.X}
	if vector, ok := s.strip(in.X).(*ast.VectorExpr); ok {
		left = vector.List
	}
	if len(left) != len(sub.outputs) {
		return
	}
	for i, x := range left {
		equality := &ast.BinaryExpr{Op: ast.OpEq, X: x, Y: sub.outputs[i].expr}
		if positive {
			sub.facts, sub.strict = append(sub.facts, equality), equality
		} else if len(left) == 1 {
			sub.loose = equality
		}
	}
}

// deduceOwnGroup handles t.id IN (SELECT max(id) FROM t … GROUP BY g), the usual way to ask for the latest row
// of each group. A row's id can come only from the row's own group.
func (s *statement) deduceOwnGroup(sub *level, in *ast.InExpr) {
	x, extreme := s.refs[s.strip(in.X)], s.call(sub.outputs[0].expr, "min", "max")
	if x.src == nil || x.src.level != sub.host || x.src.table == nil || x.isNullable() || !x.src.table.isUnique([]int{x.index}) ||
		len(sub.sources) != 1 || sub.sources[0].table != x.src.table ||
		extreme == nil || len(extreme.Args) != 1 || s.refs[s.strip(extreme.Args[0])].column != (column{sub.sources[0], x.index}) {
		return
	}
	var groups []int
	for _, e := range sub.GroupBy {
		g := s.refs[s.strip(e)]
		if g.src != sub.sources[0] || g.isNullable() {
			return
		}
		groups = append(groups, g.index)
	}
	sub.ownGroup = groups
	for _, g := range groups {
		sub.facts = append(sub.facts, &ast.BinaryExpr{Op: ast.OpEq, X: s.mention(column{sub.sources[0], g}, sub), Y: s.mention(column{x.src, g}, sub)})
	}
}
