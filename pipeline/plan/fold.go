package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
)

// maxSwitches bounds the conditions that are folded, as each doubles the plans that a query can have.
const maxSwitches = 10

// findSwitches returns the alternatives of ORs that depend on parameters alone. Folding them away turns
// ":tag IS NULL OR tag = :tag" into nothing or into an equality, which an index and a route can serve.
func (s *statement) findSwitches() []ast.Expr {
	var switches []ast.Expr
	var visit func(e ast.Expr, alternative bool)
	visit = func(e ast.Expr, alternative bool) {
		if alternative && s.isOfParams(e) {
			switches = append(switches, e)
			return
		}
		switch e := e.(type) {
		case *ast.ParenExpr:
			visit(e.X, alternative)
		case *ast.BinaryExpr:
			if e.Op == ast.OpAnd || e.Op == ast.OpOr {
				visit(e.X, e.Op == ast.OpOr)
				visit(e.Y, e.Op == ast.OpOr)
			}
		}
	}
	for _, l := range s.levels {
		visit(l.Where, false)
	}
	slices.SortFunc(switches, func(a, b ast.Expr) int { return a.Pos() - b.Pos() })
	return switches[:min(len(switches), maxSwitches)]
}

func (s *statement) isOfParams(e ast.Expr) bool {
	found, other := false, false
	ast.Walk(e, func(n ast.Node) bool {
		_, isColumn := s.refs[n]
		_, isAlias := s.aliases[n]
		found, other = found || is[*ast.BindParam](n), other || isColumn || isAlias || is[*ast.SelectStmt](n)
		return !other
	})
	return found && !other
}

// switchSQL returns a table-free query for the setting of the switches: a "0" or a "1" for each.
func switchSQL(text string, switches []ast.Expr) string {
	tests := []string{"''"}
	for _, e := range switches {
		tests = append(tests, fmt.Sprintf("iif(%s, 1, 0)", rewrite(text, e, numbered)))
	}
	return "SELECT " + strings.Join(tests, " || ")
}

// folded returns the query's text with its switches set.
func (s *statement) folded(switches []ast.Expr, setting string) string {
	holdsSwitch := func(n ast.Node) bool {
		return slices.ContainsFunc(switches, func(e ast.Expr) bool { return n.Pos() <= e.Pos() && e.End() <= n.End() })
	}
	var replace replacer
	replace = func(n ast.Node) string {
		if i := slices.IndexFunc(switches, func(e ast.Expr) bool { return e == n }); i >= 0 {
			return "(" + setting[i:i+1] + ")"
		}
		if paren, ok := n.(*ast.ParenExpr); ok && holdsSwitch(n) {
			if inner := rewrite(s.text, paren.X, replace); inner == "(0)" || inner == "(1)" {
				return inner
			}
		}
		or, ok := n.(*ast.BinaryExpr)
		if !ok || or.Op != ast.OpOr || !slices.ContainsFunc(s.appendPositive(nil, or), s.leadsTo(switches)) {
			return numbered(n)
		}
		switch x, y := rewrite(s.text, or.X, replace), rewrite(s.text, or.Y, replace); {
		case x == "(1)" || y == "(0)":
			return x
		case x == "(0)" || y == "(1)":
			return y
		default:
			return "(" + x + " OR " + y + ")"
		}
	}
	return rewrite(s.text, s.root.SelectQuery, replace)
}

// leadsTo returns a test of whether a condition is one of the switches or a part of one.
func (s *statement) leadsTo(switches []ast.Expr) func(ast.Expr) bool {
	return func(part ast.Expr) bool {
		return slices.ContainsFunc(switches, func(e ast.Expr) bool { return e.Pos() <= part.Pos() && part.End() <= e.End() })
	}
}
