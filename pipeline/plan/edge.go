package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/ops"
)

// edge is a set of equalities between the columns of two tables, to be walked from one to the other.
type edge struct {
	from, to               *source
	fromColumns, toColumns []int
	matches                ops.Matches
	nulls                  ops.Nulls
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
		to, ok := b.columnOf(there)
		if from.src != src || !ok || to.src == src || !slices.Contains(b.feeds, to.src) {
			continue
		}
		i := slices.IndexFunc(edges, func(e *edge) bool { return e.to == to.src })
		if i < 0 {
			i, edges = len(edges), append(edges, &edge{from: src, to: to.src})
		}
		fromNumeric, toNumeric := from.info().affinity.IsNumeric(), to.info().affinity.IsNumeric()
		edges[i].fromColumns, edges[i].toColumns = append(edges[i].fromColumns, from.index), append(edges[i].toColumns, to.index)
		edges[i].matches = append(edges[i].matches, ops.Match{
			Collation: b.comparedBy(equality.X, equality.Y), Numeric: fromNumeric || toNumeric, Cast: fromNumeric && !toNumeric,
		})
	}
	return edges
}

// outward returns the edges along which a row of src bears on the result: it affects only results that
// are made with a row that it joins to.
func (b *builder) outward(src *source) []*edge {
	edges := b.edges(src, src.conditions())
	if src.level != b.level && src.level.loose != nil && !src.optional {
		for _, e := range b.edges(src, []ast.Expr{src.level.loose}) {
			e.nulls = ops.NullSpreads
			edges = append(edges, e)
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
		if hops[i].Nulls = e.nulls; selected != nil {
			hops[i].SQL = lookupSQL(selected, e.to, columnNames(e.to, e.toColumns), e.matches)
		}
		b.needSeek(e.to, e.toColumns)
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
