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
			src.optional, l.facts = false, append(l.facts, src.on...)
		}
	}
	var positive []ast.Expr
	for _, fact := range l.facts {
		positive = s.appendPositive(positive, fact)
	}
	for _, sub := range s.levels {
		if in, ok := sub.site.(*ast.InExpr); ok && sub.host == l && sub.Limit == nil && !sub.isAggregate() {
			s.deduceIn(sub, in, !in.Not && slices.Contains(positive, sub.site))
		}
	}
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
			sub.facts = append(sub.facts, equality)
		} else if len(left) == 1 {
			sub.loose = equality
		}
	}
}
