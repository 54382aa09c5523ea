package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
)

// probingWhere spells the WHERE for fetches of a few rows. SQLite reads the whole subquery of an IN before
// it tests the first row, so where an index allows, each row probes for its own match instead.
func (b *builder) probingWhere() string {
	replace := b.replacer()
	return rewrite(b.text, b.level.Where, func(n ast.Node) string {
		switch in, _ := n.(*ast.InExpr); {
		case in != nil && b.canProbe(in):
			sub := b.levels[in.Select]
			return exists(in, b.narrowed(sub, fmt.Sprintf("%s = %s", b.refs[b.strip(in.X)], b.refs[b.strip(sub.outputs[0].expr)]), true))
		case in != nil && b.canProbeOwnGroup(in):
			return exists(in, b.ownGroupProbe(in))
		}
		return replace(n)
	})
}

// exists returns the EXISTS that stands in for an IN.
func exists(in *ast.InExpr, body string) string {
	if in.Not {
		return " (NOT EXISTS (" + body + ")) "
	}
	return " EXISTS (" + body + ") "
}

// narrowed spells a subquery with one more condition, with or without the clauses after its WHERE.
func (b *builder) narrowed(sub *level, condition string, whole bool) string {
	part := func(from, to int) string { return rewriteParts(b.text, from, to, sub.Children(), b.replacer()) }
	end := sub.From[len(sub.From)-1].End()
	sql := part(sub.Pos(), end) + " WHERE " + condition
	if sub.Where != nil {
		sql, end = sql+" AND ("+b.sql(sub.Where)+")", sub.Where.End()
	}
	if whole {
		sql += " " + part(end, sub.End())
	}
	return sql
}

// ownGroupProbe reads only the tested row's group. The row's values pass through a subquery that renames
// them, since the two uses of the table often share a name.
func (b *builder) ownGroupProbe(in *ast.InExpr) string {
	sub, x := b.levels[in.Select], b.refs[b.strip(in.X)]
	passed, conditions := []string{x.String() + ` AS "probed"`}, []string{}
	for i, g := range sub.ownGroup {
		passed = append(passed, fmt.Sprintf(`%s AS "probed %d"`, column{x.src, g}, i))
		conditions = append(conditions, fmt.Sprintf(`%s = "probed row"."probed %d"`, column{sub.sources[0], g}, i))
	}
	return fmt.Sprintf(`SELECT 1 FROM (SELECT %s) AS "probed row" WHERE "probed" IN (%s)`,
		strings.Join(passed, ", "), b.narrowed(sub, strings.Join(conditions, " AND "), sub.Having != nil))
}

func (b *builder) canProbeOwnGroup(in *ast.InExpr) bool {
	sub := b.levels[in.Select]
	if sub == nil || sub.host != b.level || sub.ownGroup == nil {
		return false
	}
	src := sub.sources[0]
	var parts []part
	for _, g := range sub.ownGroup {
		parts = append(parts, src.table.part(g))
	}
	return b.newNeed(src, parts, nil, src.conditions()).isServed()
}

// canProbe reports whether x IN (SELECT y …) means the same as an EXISTS, and an index finds y.
func (b *builder) canProbe(in *ast.InExpr) bool {
	sub := b.levels[in.Select]
	if sub == nil || sub.host != b.level || sub.strict == nil && sub.loose == nil {
		return false
	}
	x, y := b.refs[b.strip(in.X)], b.refs[b.strip(sub.outputs[0].expr)]
	if x.src == nil || x.src.level != b.level || y.src == nil || y.src.level != sub || y.src.table == nil ||
		slices.ContainsFunc(sub.sources, func(s *source) bool { return fold(s.name) == fold(x.src.name) }) {
		return false
	}
	equality := sub.strict
	if equality == nil {
		if equality = sub.loose; x.isNullable() || y.isNullable() {
			return false
		}
	}
	return slices.ContainsFunc(b.edges(y.src, []ast.Expr{equality}), func(e *edge) bool {
		return len(e.fromParts) > 0 && b.newNeed(y.src, e.fromParts, nil, y.src.conditions()).isServed()
	})
}

func (c column) isNullable() bool { return c.src.optional || !c.info().notNull }
