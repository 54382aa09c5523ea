package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
)

// narrowLoads lets loads and refills start from the parameter when it sits in an EXISTS, as it does in a
// permission. SQLite never starts there: it would test every page to find the ten that a user may see.
// So beside
//
//	EXISTS (SELECT 1 FROM member m WHERE m.page_id = p.id AND m.user_id = :id)
//
// goes p.id IN (SELECT m.page_id FROM member m WHERE m.user_id = :id). The first implies the second, so the
// rows are the same. It is added only if indexes serve it, and otherwise they are advised.
func (b *builder) narrowLoads() {
	l := b.level
	hasOwnStart := slices.ContainsFunc(l.sources, func(s *source) bool { return s.table == nil || !s.optional && b.routings(s, l.facts) != nil })
	if hasOwnStart || b.dependsOnRowOrder(l) {
		return
	}
	for _, e := range b.split(l.Where, ast.OpAnd) {
		sql, needs := b.narrowing(e)
		if b.needs = append(b.needs, needs...); sql != "" && !slices.ContainsFunc(needs, func(n need) bool { return !n.isServed() }) {
			b.node.Where = "(" + b.node.Where + ") AND (" + sql + ")"
			return
		}
	}
}

// narrowing returns a condition that e implies and that indexes could serve, or "". Each alternative of an
// OR must be an EXISTS or an equality with a parameter, and all must lead to the same table.
func (b *builder) narrowing(e ast.Expr) (string, []need) {
	var target *source
	var conditions []string
	var needs []need
	var others []ast.Expr
	for _, alternative := range b.split(e, ast.OpOr) {
		test, ok := alternative.(*ast.ExistsExpr)
		if !ok {
			others = append(others, alternative)
			continue
		}
		sub := b.levels[test.Select]
		x, in := b.asIn(sub)
		if in == "" || target != nil && x.src != target {
			return "", nil
		}
		inner := b.startingNeeds(sub)
		if inner == nil {
			return "", nil
		}
		target, conditions = x.src, append(conditions, in)
		needs = append(append(needs, inner...), b.newNeed(target, []part{target.table.part(x.index)}, b.orderIn(target), target.conditions()))
	}
	for _, alternative := range others {
		if target == nil || b.soleSource(alternative) != target {
			return "", nil
		}
		routed := b.routedNeeds(target, b.split(alternative, ast.OpAnd), b.orderIn(target))
		if routed == nil {
			return "", nil
		}
		conditions, needs = append(conditions, "("+b.sql(alternative)+")"), append(needs, routed...)
	}
	return strings.Join(conditions, " OR "), needs
}

// asIn returns x IN (SELECT y …) for the body of an EXISTS that has x = y in its WHERE, or "". The other
// conditions that mention the outer row are left out, which can only add to the values of y.
func (b *builder) asIn(sub *level) (x column, sql string) {
	if sub == nil || sub.isAggregate() || len(sub.From) == 0 {
		return x, ""
	}
	isTied := func(n ast.Node) bool {
		return has(n, func(n ast.Node) bool {
			r, isColumn := b.refs[n]
			_, isAlias := b.aliases[n]
			return isAlias || isColumn && !r.src.level.within(sub) && !b.isVariable(n)
		})
	}
	var y column
	kept := []string{"1"}
	for _, e := range b.split(sub.Where, ast.OpAnd) {
		if e.Pos() < sub.Where.Pos() {
			continue // It is a result column, named in the WHERE.
		}
		inner, outer, ok := b.equated(e, func(src *source) bool { return src.level == sub })
		if ok && outer.src.level == b.level && (x.src == nil || outer.src.table.isUnique([]int{outer.index})) {
			x, y = outer, inner
		} else if !isTied(e) {
			kept = append(kept, "("+b.sql(e)+")")
		}
	}
	if x.src == nil || slices.ContainsFunc(sub.From, func(item *ast.TableRef) bool { return isTied(item) }) {
		return x, ""
	}
	from := rewriteParts(b.text, sub.From[0].Pos(), sub.From[len(sub.From)-1].End(), sub.Children(), b.replacer())
	return x, fmt.Sprintf("%s IN (SELECT %s FROM %s WHERE %s)", x, y, from, strings.Join(kept, " AND "))
}

// startingNeeds returns the reads by which SQLite could run sub by itself, starting from a parameter, or nil.
func (b *builder) startingNeeds(sub *level) []need {
	var starts []*source
	var needs []need
	for _, src := range sub.sources {
		if src.table == nil {
			return nil
		}
		if routed := b.routedNeeds(src, sub.facts, nil); routed != nil && !src.optional && starts == nil {
			starts, needs = []*source{src}, routed
		}
	}
	ways := b.pathsTo(starts, func(src *source, _ paths) []*edge {
		return slices.DeleteFunc(b.edges(src, src.conditions()), func(e *edge) bool { return src.level != sub || len(e.fromParts) == 0 })
	})
	for _, src := range sub.sources {
		if e, reached := ways[src]; !reached {
			return nil
		} else if e != nil {
			needs = append(needs, b.newNeed(src, e.fromParts, nil, src.conditions()))
		}
	}
	return needs
}

// routedNeeds returns the reads of src by the parameters that the conditions tie it to, or nil.
func (b *builder) routedNeeds(src *source, conditions []ast.Expr, order []part) []need {
	var needs []need
	for _, routing := range b.routings(src, conditions) {
		needs = append(needs, b.newNeed(src, b.routedParts(routing), order, conditions))
	}
	return needs
}
