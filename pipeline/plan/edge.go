package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
)

// edge is a set of equalities between the columns of two tables, to be walked from one to the other.
type edge struct {
	from, to               *source
	fromColumns, toColumns []int
	matches                ops.Matches
	nulls                  ops.Nulls
	// The columns on each side that an index could serve: none serves text that is compared as a number.
	fromParts, toParts []part
}

// edges returns the equalities among conditions that join src to each of the node's other tables.
func (b *builder) edges(src *source, conditions []ast.Expr) []*edge {
	var edges []*edge
	for _, e := range conditions {
		equality, ok := e.(*ast.BinaryExpr)
		if !ok || equality.Op != ast.OpEq {
			continue
		}
		here, there := b.withoutCollate(equality.X), b.withoutCollate(equality.Y)
		if b.refs[here].src != src {
			here, there = there, here
		}
		from := b.refs[here].column
		to, cast := b.rowidAsText(there)
		if ok = cast; !cast {
			to, ok = b.columnOf(there)
		}
		if from.src != src || !ok || to.src == src || !slices.Contains(b.feeds, to.src) {
			continue
		}
		i := slices.IndexFunc(edges, func(e *edge) bool { return e.to == to.src })
		if i < 0 {
			i, edges = len(edges), append(edges, &edge{from: src, to: to.src})
		}
		edges[i].add(from, to, b.comparedBy(equality.X, equality.Y), cast)
	}
	return edges
}

func (e *edge) add(from, to column, collation value.Collation, cast bool) {
	fromNumeric, toNumeric := from.info().affinity.IsNumeric(), to.info().affinity.IsNumeric()
	e.fromColumns, e.toColumns = append(e.fromColumns, from.index), append(e.toColumns, to.index)
	e.matches = append(e.matches, ops.Match{Collation: collation, Numeric: fromNumeric || toNumeric, Cast: fromNumeric && !toNumeric})
	if fromNumeric || !toNumeric || cast {
		e.fromParts = append(e.fromParts, part{column: from.index, collation: collation})
	}
	if toNumeric || !fromNumeric {
		e.toParts = append(e.toParts, part{column: to.index, collation: collation})
	}
}

// rowidAsText recognises CAST(id AS TEXT), which generic relations compare with. Whatever equals it also
// equals the rowid itself, as a number.
func (b *builder) rowidAsText(e ast.Expr) (column, bool) {
	cast, ok := e.(*ast.CastExpr)
	if !ok || b.affinityOf(cast) != value.AffinityText {
		return column{}, false
	}
	c, ok := b.columnOf(cast.X)
	return c, ok && c.src.table != nil && c.index == c.src.table.rowid
}

// outward returns the edges along which a row of src bears on the result: it affects only results that
// are made with a row that it joins to.
func (b *builder) outward(src *source) []*edge {
	edges := b.edges(src, src.conditions())
	if src.level != b.level && src.level.loose != nil && !src.optional {
		for _, e := range b.edges(src, []ast.Expr{src.level.loose}) {
			// A NULL on the left matters too. A link finds every result that has one, but a lookup only stored ones.
			endsAtLink := e.to.level == b.level && !b.level.isAggregate() && !b.level.isDistinct()
			if e.nulls = ops.NullSpreads; endsAtLink || !b.canBeMissing(src.level.site.(*ast.InExpr).X) {
				edges = append(edges, e)
			}
		}
	}
	// A subquery in the ON of a LEFT JOIN also affects results in which that table's row is missing.
	return slices.DeleteFunc(edges, func(e *edge) bool {
		for l := src.level; l != nil; l = l.host {
			if l.inOn == e.to && e.to.optional {
				return true
			}
		}
		return false
	})
}

// canBeMissing reports whether e can read a NULL that no row holds: from a LEFT JOIN, or beside an aggregate
// of no rows, perhaps by way of a subquery in FROM.
func (b *builder) canBeMissing(e ast.Expr) bool {
	return b.contains(e, func(n ast.Node) bool {
		r, ok := b.refs[n]
		if !ok {
			return false
		}
		l := r.src.level
		inWhere := l.Where != nil && b.contains(l.Where, func(other ast.Node) bool { return other == n })
		return r.src.optional || r.src.derived != nil || l.isAggregate() && len(l.GroupBy) == 0 && !inWhere
	})
}

// paths gives each table the first edge of a shortest way to one of the targets. All the ways form a
// forest, so that a table on another's way follows the rest of that way itself. The Join relies on that.
type paths map[*source]*edge

func (b *builder) pathsTo(targets []*source, edges func(*source, paths) []*edge) paths {
	found := paths{}
	for _, target := range targets {
		found[target] = nil
	}
	for frontier := targets; len(frontier) > 0; {
		var next []*source
		for _, src := range b.feeds {
			if _, done := found[src]; done {
				continue
			}
			out := edges(src, found)
			if i := slices.IndexFunc(out, func(e *edge) bool { return slices.Contains(frontier, e.to) }); i >= 0 {
				found[src], next = out[i], append(next, src)
			}
		}
		frontier = next
	}
	return found
}

// from returns the edges that lead from src to a target.
func (p paths) from(src *source) []*edge {
	var way []*edge
	for e := p[src]; e != nil; e = p[e.to] {
		way = append(way, e)
	}
	return way
}

// hops returns a walk that starts with the first edge's own columns. It ends by selecting last from the
// table that the way leads to, or just before that table if last is nil.
func (b *builder) hops(way []*edge, last []string) []ops.Hop {
	hops := make([]ops.Hop, len(way))
	for i, e := range way {
		selected := last
		if i+1 < len(way) {
			selected = columnNames(e.to, way[i+1].fromColumns)
		}
		// Constants narrow the lookup too, as the type does in a polymorphic relation.
		fixed := slices.DeleteFunc(slices.Clone(e.to.conditions()), func(c ast.Expr) bool { return !b.isOver(e.to, c) || b.pins(e.to, c) == nil })
		if hops[i].Nulls = e.nulls; selected == nil {
			b.needSeek(e.to, e.toParts, e.to.conditions())
			continue
		}
		hops[i].SQL = lookupSQL(selected, e.to, columnNames(e.to, e.toColumns), e.matches)
		for _, condition := range fixed {
			hops[i].SQL += " AND " + b.unqualified(condition)
		}
		b.needSeek(e.to, e.toParts, fixed)
	}
	return hops
}

func lookupSQL(selected []string, src *source, matched []string, matches ops.Matches) string {
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s", strings.Join(selected, ", "), aliased(sqlite.Quote(src.table.name), src),
		matches.Condition(1, func(i int) string { return matched[i] }))
}

func columnNames(src *source, columns []int) []string {
	names := make([]string, len(columns))
	for i, index := range columns {
		names[i] = column{src, index}.String()
	}
	return names
}
