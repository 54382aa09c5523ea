package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/value"
)

// substitutable reports whether n keeps its meaning when each part of it that matches is replaced by a
// parameter bound to the same value. A parameter has no affinity and no collation, so it may not.
// If n itself matches, it does: only its value is then used.
func (s *statement) substitutable(n ast.Node, match func(ast.Expr) bool) bool {
	safe := true
	s.walk(n, func(parent ast.Node) bool {
		if e, ok := parent.(ast.Expr); ok && match(s.strip(e)) {
			return false
		}
		for _, child := range parent.Children() {
			if e, ok := child.(ast.Expr); ok && match(s.strip(e)) && !s.usesValueOnly(parent, e, match) {
				safe = false
			}
		}
		return safe
	})
	return safe
}

func (s *statement) usesValueOnly(parent ast.Node, operand ast.Expr, match func(ast.Expr) bool) bool {
	_, strength := s.collationOf(operand)
	if strength == byClause {
		return false
	}
	if strength == byDefault && s.affinityOf(operand) == value.AffinityNone {
		return true
	}
	if x, y, ok := comparison(parent); ok {
		other := x
		if x == operand {
			other = y
		}
		if isLiteral(s.strip(other), ast.LitNull) {
			return true
		}
		collation, _ := s.collationOf(other)
		return !match(s.strip(other)) && collation == s.comparedBy(x, y) && convertsAlike(s.affinityOf(operand), s.affinityOf(other))
	}
	switch parent := parent.(type) {
	case *ast.FuncCall:
		// These compare their arguments.
		return !slices.Contains([]string{"min", "max", "nullif"}, fold(parent.Name.Name)) && !parent.Distinct
	case *ast.UnaryExpr:
		return parent.Op != ast.OpPlus
	}
	return is[*ast.BinaryExpr](parent) || is[*ast.LikeExpr](parent) || is[*ast.NullCheckExpr](parent)
}

// convertsAlike reports whether a comparison converts its operands in the same way once one of them has
// lost its affinity.
func convertsAlike(lost, other value.Affinity) bool {
	switch {
	case other.IsNumeric():
		return true
	case other == value.AffinityText:
		return lost == value.AffinityText
	case other == value.AffinityBlob:
		return !lost.IsNumeric()
	}
	return lost == value.AffinityBlob
}
