package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/token"

	"github.com/syncer/syncer/internal/value"
)

var (
	volatileFunctions = []string{"random", "randomblob", "changes", "total_changes", "last_insert_rowid", "sqlite_offset"}
	// algebraic lists the aggregates that can be kept by deltas, and whose results do not depend on row order.
	algebraic       = []string{"count", "sum", "total", "avg", "min", "max"}
	otherAggregates = []string{
		"group_concat", "string_agg", "json_group_array", "json_group_object", "jsonb_group_array", "jsonb_group_object", "geopoly_group_bbox",
	}
)

func isAggregate(f *ast.FuncCall) bool {
	name := fold(f.Name.Name)
	return slices.Contains(algebraic, name) && len(f.Args) <= 1 || slices.Contains(otherAggregates, name)
}

func isAggregateCall(n ast.Node) bool {
	f, ok := n.(*ast.FuncCall)
	return ok && isAggregate(f)
}

func isLiteral(n ast.Node, kind ast.LiteralKind) bool {
	literal, ok := n.(*ast.Literal)
	return ok && literal.Kind == kind
}

// isLabel reports whether child is a name in parent's syntax, and not an operand.
func isLabel(parent, child ast.Node) bool {
	switch parent := parent.(type) {
	case *ast.FuncCall:
		return child == parent.Name || is[*ast.WindowDef](child)
	case *ast.LikeExpr:
		return child == parent.Op
	case *ast.CollateExpr:
		return child == parent.Name
	}
	return is[*ast.TypeName](child) || is[*ast.QualifiedName](child)
}

// nameOf returns the parts of a column's name, or nothing if e is not one.
func nameOf(e ast.Node) (qualifier, name string) {
	switch e := e.(type) {
	case *ast.Ident:
		return "", e.Name
	case *ast.QualifiedRef:
		return e.Parts[len(e.Parts)-2].Name, e.Parts[len(e.Parts)-1].Name
	}
	return "", ""
}

func (s *statement) withoutCollate(e ast.Expr) ast.Expr {
	if c, ok := s.strip(e).(*ast.CollateExpr); ok {
		return s.withoutCollate(c.X)
	}
	return s.strip(e)
}

func (s *statement) affinityOf(e ast.Expr) value.Affinity {
	e = s.withoutCollate(e)
	if r, ok := s.refs[e]; ok {
		return r.info().affinity
	}
	switch e := e.(type) {
	case *ast.CastExpr:
		if e.Type == nil || e.Type.Name == "" {
			return value.AffinityNumeric
		}
		return value.AffinityOf(e.Type.Name)
	case *ast.SubqueryExpr:
		if l := s.levels[e.Select]; l != nil && len(l.outputs) > 0 {
			return s.affinityOf(l.outputs[0].expr)
		}
	}
	return value.AffinityNone
}

// strength says where an expression's collation comes from. The stronger side of a comparison decides.
type strength int

const (
	byDefault strength = iota
	byColumn
	byClause
)

func (s *statement) collationOf(e ast.Expr) (value.Collation, strength) {
	e = s.strip(e)
	if r, ok := s.refs[e]; ok {
		if r.src.table != nil && r.index == r.src.table.rowid {
			return value.Binary, byDefault
		}
		return r.info().collation, byColumn
	}
	switch e := e.(type) {
	case *ast.CastExpr:
		return s.collationOf(e.X)
	case *ast.UnaryExpr:
		if e.Op == ast.OpPlus {
			return s.collationOf(e.X)
		}
	}
	var clause *ast.CollateExpr
	s.walk(e, func(n ast.Node) bool {
		if c, ok := n.(*ast.CollateExpr); ok && clause == nil {
			clause = c
		}
		return clause == nil && !is[*ast.SelectStmt](n)
	})
	if clause == nil {
		return value.Binary, byDefault
	}
	collation, _ := value.CollationNamed(clause.Name.Name)
	return collation, byClause
}

// comparedBy returns the collation of a comparison of x with y.
func (s *statement) comparedBy(x, y ast.Expr) value.Collation {
	left, leftStrength := s.collationOf(x)
	if right, rightStrength := s.collationOf(y); rightStrength > leftStrength {
		return right
	}
	return left
}

// comparison returns the operands of =, <, IS and their kin.
func comparison(n ast.Node) (x, y ast.Expr, ok bool) {
	switch n := n.(type) {
	case *ast.BinaryExpr:
		return n.X, n.Y, n.Op >= ast.OpEq && n.Op <= ast.OpGe
	case *ast.IsExpr:
		return n.X, n.Y, true
	}
	return nil, nil, false
}

// equated recognises an equality between a column of a source that matches and another column. The two must
// have the same affinity and collation, so that it does not matter which side is which.
func (s *statement) equated(e ast.Expr, match func(*source) bool) (matched, other column, ok bool) {
	equality, ok := e.(*ast.BinaryExpr)
	if !ok || equality.Op != ast.OpEq {
		return matched, other, false
	}
	matched, other = s.refs[s.strip(equality.X)].column, s.refs[s.strip(equality.Y)].column
	if matched.src == nil || other.src == nil {
		return matched, other, false
	}
	if !match(matched.src) {
		matched, other = other, matched
	}
	x, y := matched.info(), other.info()
	return matched, other, match(matched.src) && x.affinity == y.affinity && x.collation == y.collation
}

func isKeyword(word string) bool { return lexer.Lex(word)[0].Kind != token.ID }
