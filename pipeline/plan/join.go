package plan

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/ops"
)

// planJoin gives each feed a way to the results that it can affect. An inner-joined table reaches them by
// its own key. Any other reaches them by the columns that it is joined to.
func (b *builder) planJoin(deciding []*level) {
	var joined []*source
	for _, src := range b.feeds {
		if src.level == b.level {
			joined = append(joined, src)
		}
	}
	outward := func(src *source, _ paths) []*edge { return b.outward(src) }
	ways := b.pathsTo(joined, outward)
	for i, src := range b.feeds {
		reach := &b.node.Feeds[i].Reach
		way := ways.from(src)
		if src.level == b.level && src.optional {
			others := slices.DeleteFunc(slices.Clone(joined), func(s *source) bool { return slices.Contains(src.together, s) })
			way = b.pathsTo(others, outward).from(src)
		}
		if src.level == b.level && !src.optional {
			reach.Columns, reach.Link = src.table.key, b.keyLink(src)
		} else if len(way) > 0 {
			last := way[len(way)-1]
			reach.Columns, reach.Hops = way[0].fromColumns, b.hops(way, nil)
			reach.Link = b.link(last.to, b.columnCells(last.to, last.toColumns), last.matches)
		}
		reach.HeldOnly = src.level != b.level && !slices.Contains(deciding, src.level)
		if reach.Link != nil && !reach.HeldOnly {
			b.addLookups(*reach.Link)
		}
		reach.Witness = b.witness(src)
		b.noteRouting(i, "rows")
	}
}

// planGroupJoin does the same for a result whose rows are groups. A group holds many rows of each table,
// so every feed must reach the one table whose values the groups are known by.
func (b *builder) planGroupJoin() {
	target, link := b.groupLink()
	var routing *ops.Routing
	var last []string
	if link != nil {
		b.addLookups(*link)
		for _, cell := range b.node.Links[*link].Cells {
			last = append(last, b.node.Cells[cell])
		}
	} else if target, routing = b.routedSource(); target != nil {
		last = columnNames(target, routing.Columns)
	}
	ways := paths{}
	if target != nil {
		ways = b.pathsTo([]*source{target}, func(src *source, found paths) []*edge { return b.towardGroups(src, target, found) })
	}
	for i, src := range b.feeds {
		feed, way := b.node.Feeds[i], ways.from(src)
		switch {
		case link != nil && src == target:
			feed.Reach = ops.Reach{Link: link, Unmatched: target.optional}
			if feed.Reach.Columns = b.columnsOf(src, b.linkExprs(*link)); feed.Reach.Columns == nil {
				feed.Reach.Start = "SELECT " + strings.Join(last, ", ") + " FROM " + aliased(feed.Table.Scratch, src)
			}
		case link != nil && len(way) > 0:
			feed.Reach = ops.Reach{Columns: way[0].fromColumns, Hops: b.hops(way, last), Link: link, Unmatched: target.optional}
		case len(way) > 0 && feed.Routings == nil:
			feed.Reach = ops.Reach{Columns: way[0].fromColumns, Hops: b.hops(way, last), Routing: inOrder(*routing)}
		}
		b.noteRouting(i, "groups")
	}
}

// towardGroups adds the edges that lead into the optional side of a LEFT JOIN. They find nothing for a
// result in which that side is missing, so they are taken only where all such results are in the NULL group.
func (b *builder) towardGroups(src, target *source, found paths) []*edge {
	edges := b.outward(src)
	for _, other := range b.feeds {
		intoOptional := func(e *edge) bool { return !e.to.optional || !slices.ContainsFunc(b.edges(e.from, e.to.on), e.equals) }
		if _, reached := found[other]; reached && target.optional && other.optional && other.level == b.level && src.level == b.level &&
			slices.Index(b.feeds, src) < slices.Index(b.feeds, other) && !slices.ContainsFunc(found.from(other), intoOptional) {
			edges = append(edges, slices.DeleteFunc(b.edges(src, other.on), func(e *edge) bool { return e.to != other })...)
		}
	}
	return edges
}

func (e *edge) equals(other *edge) bool {
	return e.to == other.to && slices.Equal(e.fromColumns, other.fromColumns) && slices.Equal(e.toColumns, other.toColumns)
}

// groupLink links by the parts of the group's key that come from one table.
func (b *builder) groupLink() (*source, *int) {
	var target *source
	var cells []int
	var matches ops.Matches
	for _, term := range b.node.Key {
		e := b.cells[term.Cell]
		src := b.soleSource(e)
		if src == nil || src.table == nil || target != nil && src != target ||
			b.contains(e, b.isVariable) || b.contains(e, is[*ast.SelectStmt]) || src.optional && b.columnIn(src, e) < 0 {
			continue
		}
		target, cells, matches = src, append(cells, term.Cell), append(matches, ops.Match{Collation: term.Collation})
	}
	if target == nil {
		return nil, nil
	}
	link := b.link(target, cells, matches)
	var parts []part
	for _, e := range b.linkExprs(*link) {
		parts = append(parts, b.partOf(target, e))
	}
	b.needSeek(target, parts, target.conditions())
	return target, link
}

// routedSource returns a table whose row says which partitions a result belongs to.
func (b *builder) routedSource() (*source, *ops.Routing) {
	for i, src := range b.feeds {
		if routings := b.node.Feeds[i].Routings; src.level == b.level && !src.optional && len(routings) == 1 {
			return src, &routings[0]
		}
	}
	return nil, nil
}

// inOrder returns the routing for a tuple that holds just the columns of r.
func inOrder(r ops.Routing) *ops.Routing {
	columns := make([]int, len(r.Columns))
	for i := range columns {
		columns[i] = i
	}
	return &ops.Routing{Route: r.Route, Columns: columns}
}

func (b *builder) keyLink(src *source) *int {
	matches := make(ops.Matches, len(src.table.key))
	for i, index := range src.table.key {
		matches[i].Collation = src.columns[index].collation
	}
	return b.link(src, b.columnCells(src, src.table.key), matches)
}

func (b *builder) columnCells(src *source, columns []int) []int {
	cells := make([]int, len(columns))
	for i, index := range columns {
		cells[i] = b.columnCell(column{src, index})
	}
	return cells
}

// link returns the index of the link by these cells, which depend on src alone.
func (b *builder) link(src *source, cells []int, matches ops.Matches) *int {
	index := slices.IndexFunc(b.node.Links, func(l ops.Link) bool { return slices.Equal(l.Cells, cells) && slices.Equal(l.Matches, matches) })
	if index < 0 {
		index = len(b.node.Links)
		b.node.Links, b.linked = append(b.node.Links, ops.Link{Cells: cells, Matches: matches}), append(b.linked, src)
	}
	if index > maxLink {
		b.refuse("it joins too many tables")
	}
	return &index
}

// maxLink is the last index that fits in the first byte of a link key.
const maxLink = 255

func (b *builder) linkExprs(link int) []ast.Expr {
	var exprs []ast.Expr
	for _, cell := range b.node.Links[link].Cells {
		exprs = append(exprs, b.cells[cell])
	}
	return exprs
}

// witness adds a child that holds a few rows for the EXISTS whose only table is src, where that saves SQL:
// the EXISTS must be one that visible rows satisfy, and Go must be able to judge its rows.
func (b *builder) witness(src *source) *int {
	sub := src.level
	if !is[*ast.ExistsExpr](sub.site) || sub.host != b.level || len(sub.sources) != 1 || sub.isAggregate() || sub.isDistinct() ||
		sub.Limit != nil || sub.OrderBy != nil || b.level.Where == nil || !slices.Contains(b.appendPositive(nil, b.level.Where), sub.site) {
		return nil
	}
	child := b.newBuilder(sub, sub)
	if child.build(true) != nil || child.node.Source == nil {
		return nil
	}
	mentions := 0
	b.walk(sub.SelectQuery, func(n ast.Node) bool {
		if child.isVariable(n) {
			mentions++
		}
		return true
	})
	feed := child.node.Feeds[0]
	if len(feed.Routings) != 1 || !feed.Filter.Exact() {
		return nil
	}
	route := child.node.Routes[feed.Routings[0].Route]
	if len(route) != mentions || slices.ContainsFunc(route, func(t ops.RouteTerm) bool { return t.List != "" }) {
		return nil
	}
	child.node.Window, child.node.Label, child.routing = ops.Cap, "Source "+src.table.name+" → Cap of witnesses", nil
	if index, ok := b.addChild(child, true); ok {
		return &index
	}
	return nil
}
