package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"
)

// from adds a source to l for each table in items, whatever parentheses are around it.
func (r *resolver) from(l *level, items []*ast.TableRef) {
	for _, item := range items {
		switch {
		case joinsBy(item, ast.JoinRight):
			r.refuse("it has a RIGHT or FULL join")
		case item.List == nil:
			r.source(l, item)
		default:
			r.checkParentheses(item)
			r.from(l, item.List)
		}
	}
}

// checkParentheses refuses the joins in parentheses that a flat list of sources cannot describe.
func (r *resolver) checkParentheses(item *ast.TableRef) {
	inside := func(match func(*ast.TableRef) bool) bool {
		return has(item, func(n ast.Node) bool { t, ok := n.(*ast.TableRef); return ok && t != item && match(t) })
	}
	merges := func(t *ast.TableRef) bool { return len(t.Using) > 0 || joinsBy(t, ast.JoinNatural) }
	isLeft := func(t *ast.TableRef) bool { return joinsBy(t, ast.JoinLeft) }
	switch {
	case item.Alias != nil:
		r.refuse("it gives a name to a join in parentheses")
	case item.Join != nil && (merges(item) || inside(merges)):
		r.refuse("it has USING or NATURAL with a join in parentheses")
	case isLeft(item) && (inside(isLeft) || has(item, is[*ast.SelectStmt])):
		r.refuse("it has a LEFT JOIN to parentheses that involve a subquery or another LEFT JOIN")
	}
}

func joinsBy(item *ast.TableRef, kind ast.JoinType) bool {
	return item.Join != nil && item.Join.Type&kind != 0
}

func (r *resolver) source(l *level, item *ast.TableRef) {
	src := &source{level: l}
	src.together = []*source{src}
	switch {
	case item.Select != nil:
		src.derived = r.level(item.Select, &level{host: l, outer: l.outer})
		for _, out := range src.derived.outputs {
			collation, _ := r.collationOf(out.expr)
			src.columns = append(src.columns, columnInfo{name: out.name, affinity: r.affinityOf(out.expr), collation: collation})
		}
	case item.HasArgs && slices.Contains([]string{"json_each", "json_tree"}, fold(item.Name.Name.Name)):
		src.name, src.columns = item.Name.Name.Name, jsonEachColumns()
	case r.err == nil:
		if src.table, r.err = r.catalog.table(item.Name.Name.Name); r.err == nil {
			src.name, src.columns = item.Name.Name.Name, src.table.columns
		}
	}
	if item.Alias != nil {
		src.name = item.Alias.Name
	}
	if src.name != "" && slices.ContainsFunc(l.sources, func(s *source) bool { return fold(s.name) == fold(src.name) }) {
		r.refuse("it joins two tables that are both called " + src.name)
	}
	src.optional = joinsBy(item, ast.JoinLeft)
	r.merge(l, src, item)
	l.sources, r.sources = append(l.sources, src), append(r.sources, src)
}

// merge turns USING and NATURAL into equalities.
func (r *resolver) merge(l *level, src *source, item *ast.TableRef) {
	for i, c := range src.columns {
		named := slices.ContainsFunc(item.Using, func(name *ast.Ident) bool { return fold(name.Name) == fold(c.name) })
		if !named && (!joinsBy(item, ast.JoinNatural) || c.hidden) {
			continue
		}
		if left, found := l.find("", c.name); found && !left.info().hidden {
			src.merged = append(src.merged, i)
			src.on = append(src.on, &ast.BinaryExpr{Op: ast.OpEq, X: r.mention(left, l), Y: r.mention(column{src, i}, l)})
		} else if named {
			r.refuse("it joins USING a hidden column")
		}
	}
}

// joinConditions resolves the ON of each item. Their sources are at the front of sources, and it returns the rest.
func (r *resolver) joinConditions(l *level, items []*ast.TableRef, sources []*source) []*source {
	for _, item := range items {
		members := sources[:countTables(item)]
		if sources = sources[len(members):]; item.List != nil {
			r.parenthesised(l, item, members)
			continue
		}
		src := members[0]
		r.inOn = src
		for _, arg := range item.Args {
			r.names(l, arg)
		}
		r.names(l, item.On)
		r.inOn = nil
		if src.on = append(src.on, r.split(item.On, ast.OpAnd)...); !src.optional {
			l.facts = append(l.facts, src.on...)
		}
	}
	return sources
}

func countTables(item *ast.TableRef) (n int) {
	for _, inner := range item.List {
		n += countTables(inner)
	}
	return max(n, 1)
}

// parenthesised resolves a join in parentheses. On the right of a LEFT JOIN its tables are present or
// missing together, so each of them has the conditions of all.
func (r *resolver) parenthesised(l *level, item *ast.TableRef, members []*source) {
	optional := joinsBy(item, ast.JoinLeft)
	for _, src := range members {
		src.optional = src.optional || optional
	}
	sources, outputs := l.sources, l.outputs
	if item.Join != nil {
		l.sources, l.outputs = members, nil // Unless it comes first, it sees no names but its own.
	}
	r.joinConditions(l, item.List, members)
	l.sources, l.outputs = sources, outputs
	r.names(l, item.On)
	on := r.split(item.On, ast.OpAnd)
	if !optional {
		l.facts = append(l.facts, on...)
		return
	}
	for _, src := range members {
		on = append(on, src.on...)
	}
	for _, src := range members {
		src.on, src.together = on, members
	}
}
