package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/ops"
)

// maxOrDepth bounds how many ORs deep the search for lookups goes, as each one multiplies the work.
const maxOrDepth = 2

// addLookups lets a link find its partitions when the parameter sits in another table, as it does in a
// permission: from a document, say, to the members of its team, and from each of those to a user's partition.
func (b *builder) addLookups(link int) {
	src := b.linked[link]
	if b.node.Links[link].Lookups == nil {
		// A lookup is never made for NULL, so the source's row is there even if it is optional.
		b.node.Links[link].Lookups = b.lookups(link, b.implied(slices.Concat(b.level.facts, src.on)), maxOrDepth)
	}
}

// implied adds to facts those of the subqueries that they require to have a row.
func (b *builder) implied(facts []ast.Expr) []ast.Expr {
	for i := 0; i < len(facts); i++ {
		var body *ast.SelectStmt
		switch fact := facts[i].(type) {
		case *ast.ExistsExpr:
			body = fact.Select
		case *ast.InExpr:
			if !fact.Not {
				body = fact.Select
			}
		}
		if sub := b.levels[body]; sub != nil && (!sub.isAggregate() || len(sub.GroupBy) > 0) {
			facts = append(facts, sub.facts...)
		}
	}
	return facts
}

// lookups returns walks that between them find every partition in which the facts can hold, or nil.
func (b *builder) lookups(link int, facts []ast.Expr, depth int) []ops.Lookup {
	start := b.linked[link]
	var routed []*source
	for _, src := range b.feeds {
		if src != start && b.routings(src, facts) != nil {
			routed = append(routed, src)
		}
	}
	// Another table's route comes first: the rows of the link's own table have been routed by their images.
	way := b.pathsTo(routed, func(src *source, _ paths) []*edge { return b.edges(src, facts) }).from(start)
	end := start
	if len(way) > 0 {
		end = way[len(way)-1].to
	}
	var lookups []ops.Lookup
	for _, routing := range b.routings(end, facts) {
		first := routing.Columns
		if len(way) > 0 {
			first = way[0].fromColumns
		}
		hops := append([]ops.Hop{{SQL: b.selectByLink(link, columnNames(start, first))}}, b.hops(way, columnNames(end, routing.Columns))...)
		lookups = append(lookups, ops.Lookup{Hops: hops, Routing: *inOrder(routing)})
	}
	for i := 0; i < len(facts) && lookups == nil && depth > 0; i++ {
		if alternatives := b.split(facts[i], ast.OpOr); len(alternatives) > 1 {
			lookups = b.eitherLookups(link, slices.Concat(facts[:i], facts[i+1:]), alternatives, depth-1)
		}
	}
	return lookups
}

func (b *builder) eitherLookups(link int, facts, alternatives []ast.Expr, depth int) []ops.Lookup {
	var union []ops.Lookup
	for _, e := range alternatives {
		lookups := b.lookups(link, slices.Concat(facts, b.implied(b.split(e, ast.OpAnd))), depth)
		if lookups == nil {
			lookups = b.guard(link, e)
		}
		if lookups == nil {
			return nil
		}
		union = append(union, lookups...)
	}
	return union
}

// guard handles an alternative with no parameter, such as "it is public": a row that meets it leads to
// every partition, and any other row to none.
func (b *builder) guard(link int, e ast.Expr) []ops.Lookup {
	if b.soleSource(e) != b.linked[link] || b.contains(e, b.isVariable) || b.contains(e, is[*ast.SelectStmt]) {
		return nil
	}
	return []ops.Lookup{{Hops: []ops.Hop{{SQL: b.selectByLink(link, []string{"1"}) + " AND (" + b.sql(e) + ") LIMIT 1"}}}}
}

func (b *builder) selectByLink(link int, selected []string) string {
	var matched []string
	for _, cell := range b.node.Links[link].Cells {
		matched = append(matched, b.node.Cells[cell])
	}
	return lookupSQL(selected, b.linked[link], matched, b.node.Links[link].Matches)
}
