package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/ops"
)

// planInput lists the tables that the node reads and picks its input.
func (b *builder) planInput() {
	l, n := b.level, b.node
	deciding := b.decidingSubqueries()
	inline := slices.Clone(deciding)
	for _, e := range b.cells {
		inline = b.appendSubqueries(inline, e)
	}
	for _, src := range b.sources {
		if src.table != nil && (src.level == l || slices.Contains(inline, src.level)) {
			b.feeds = append(b.feeds, src)
			n.Feeds = append(n.Feeds, b.newFeed(src))
		}
	}
	alone := len(l.sources) == 1 && len(b.feeds) == 1 && b.feeds[0].level == l
	switch {
	case alone && !l.isAggregate() && !l.isDistinct():
		b.planSource()
	case alone && b.planReduce():
	case l.isAggregate() || l.isDistinct():
		b.planGroupJoin()
	default:
		b.planJoin(deciding)
	}
	for i, src := range b.feeds {
		n.Feeds[i].Used = b.usedColumns(src)
	}
	b.needReads()
}

// decidingSubqueries returns the subqueries that bear on which rows there are, or on their order.
func (b *builder) decidingSubqueries() []*level {
	l := b.level
	levels := b.appendSubqueries(b.appendSubqueries(nil, l.Where), l.Having)
	for _, item := range l.From {
		levels = b.appendSubqueries(levels, item)
	}
	for _, term := range b.node.Order {
		levels = b.appendSubqueries(levels, b.cells[term.Cell])
	}
	return levels
}

func (b *builder) appendSubqueries(levels []*level, n ast.Node) []*level {
	b.walk(n, func(n ast.Node) bool {
		if !is[*ast.SelectQuery](n) {
			return true
		}
		for _, sub := range b.levels {
			if n == sub.SelectQuery {
				levels = append(levels, sub)
			}
		}
		return true
	})
	return levels
}

func (b *builder) newFeed(src *source) *ops.Feed {
	if b.tables[src.table] == nil {
		readsVirtual := slices.ContainsFunc(b.sources, func(s *source) bool {
			return s.table == src.table && slices.ContainsFunc(s.used, func(i int) bool { return s.columns[i].virtual })
		})
		described, err := src.table.describe(readsVirtual)
		if b.tables[src.table] = described; err != nil {
			b.fail(err)
			b.tables[src.table] = &ops.Table{}
		}
	}
	return &ops.Feed{
		Table:    b.tables[src.table],
		Filter:   b.filters(src, ops.And, src.conditions()...),
		Routings: b.routings(src, src.conditions()),
	}
}

// usedColumns returns the columns of src whose changes matter. Where the result can depend on the order in
// which SQLite happens to meet rows, that takes in the columns of every index.
func (b *builder) usedColumns(src *source) []int {
	used := slices.Concat(src.used, src.table.key)
	l := src.level
	picksFirst := l != b.level && !is[*ast.ExistsExpr](l.site) && (!l.isAggregate() || l.Limit != nil)
	if picksFirst || b.dependsOnRowOrder(l) {
		for _, index := range src.table.indexes {
			for _, p := range index.parts {
				used = append(used, p.column)
			}
		}
	}
	slices.Sort(used)
	return slices.DeleteFunc(slices.Compact(used), func(i int) bool { return i < 0 })
}

// dependsOnRowOrder reports whether l has an aggregate such as group_concat.
func (b *builder) dependsOnRowOrder(l *level) bool {
	return slices.ContainsFunc(l.aggregates, func(f *ast.FuncCall) bool { return b.call(f, algebraic...) == nil })
}

func (b *builder) planSource() {
	n, src := b.node, b.feeds[0]
	b.keyLink(src)
	n.Source = &ops.Source{Cells: b.columnsOf(src, b.cells)}
	for _, term := range n.Order {
		if term.Cell = b.columnIn(src, b.withoutCollate(b.cells[term.Cell])); term.Cell < 0 {
			n.Source.Order = nil
			break
		}
		n.Source.Order = append(n.Source.Order, term)
	}
	b.noteRouting(0, "")
}

// columnsOf returns the column of src that each expression is, or nil unless they all are.
func (b *builder) columnsOf(src *source, exprs []ast.Expr) []int {
	columns := make([]int, len(exprs))
	for i, e := range exprs {
		if columns[i] = b.columnIn(src, b.withoutCollate(e)); columns[i] < 0 {
			return nil
		}
	}
	return columns
}
