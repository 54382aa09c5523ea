package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
)

// planWindow decides what identifies a row, how rows are ordered, and how many are held.
func (b *builder) planWindow(single bool) {
	l, n := b.level, b.node
	for _, term := range l.OrderBy {
		collation, _ := b.collationOf(term.Expr)
		desc := term.Order == ast.SortDesc
		nullsLast := term.Nulls == ast.NullsLast || desc && term.Nulls == ast.NullsDefault
		n.Order = append(n.Order, ops.Term{Cell: b.cell(term.Expr), Order: value.Order{Collation: collation, Desc: desc, NullsLast: nullsLast}})
	}
	if l.isAggregate() || l.isDistinct() {
		b.keyByGroup()
	} else {
		b.keyByRow()
	}
	switch {
	case l.isAggregate() && len(l.GroupBy) == 0:
		n.Window = ops.TakeAll
	case len(l.OrderBy) == 0 && l.Limit != nil && len(n.Key) > 0:
		n.Window = ops.Cap
	case l.isAggregate() && len(n.Order) > 0 && !b.isFixedByKey(n.Order[0].Cell):
		n.Window = ops.TakeAll
	}
	b.breakTies()
	b.planLimit(single)
}

// keyByRow identifies a result by the keys of the rows that it joins. Those of the tables that it is
// ordered by come first, which lets their indexes serve the whole order.
func (b *builder) keyByRow() {
	var sources []*source
	for _, term := range b.node.Order {
		if c, ok := b.columnOf(b.cells[term.Cell]); ok && c.src.level == b.level {
			sources = append(sources, c.src)
		}
	}
	for _, src := range append(sources, b.level.sources...) {
		for _, index := range src.key() {
			b.addKey(b.columnCell(column{src, index}))
		}
	}
}

func (b *builder) addKey(cell int) {
	if !b.isKey(cell) {
		collation, _ := b.collationOf(b.cells[cell])
		b.node.Key = append(b.node.Key, ops.Term{Cell: cell, Order: value.Order{Collation: collation}})
	}
}

func (b *builder) isKey(cell int) bool {
	return slices.ContainsFunc(b.node.Key, func(t ops.Term) bool { return t.Cell == cell })
}

// keyByGroup identifies a result by what it is grouped by. DISTINCT groups by every result column.
func (b *builder) keyByGroup() {
	l, n := b.level, b.node
	for _, e := range l.GroupBy {
		b.addKey(b.cell(e))
	}
	// An aggregate that a wrapper does not show still makes the groups, and may pick their bare columns.
	for i := 0; i < len(l.aggregates) && b.top != l; i++ {
		b.cell(l.aggregates[i])
	}
	if len(n.Key) > 0 {
		numbers := make([]string, len(n.Key))
		for i, term := range n.Key {
			numbers[i] = fmt.Sprint(term.Cell + 1)
		}
		n.Grouping = "GROUP BY " + strings.Join(numbers, ", ")
	}
	if l.Having != nil {
		n.Grouping += " HAVING " + b.sql(l.Having)
	}
	if l.isDistinct() {
		b.keyByOutputs()
	}
	// A table's key speaks for its other columns.
	for _, term := range slices.Clone(n.Key) {
		if src := b.soleSource(b.cells[term.Cell]); src != nil && b.hasKeyOf(src) && !slices.Contains(src.key(), b.columnIn(src, b.cells[term.Cell])) {
			if _, strength := b.collationOf(b.cells[term.Cell]); strength != byClause {
				n.Key = slices.DeleteFunc(n.Key, func(t ops.Term) bool { return t == term })
			}
		}
	}
}

func (b *builder) keyByOutputs() {
	l, n := b.level, b.node
	var shown []int
	for _, out := range l.outputs {
		shown = append(shown, b.cell(out.expr))
	}
	if l.isAggregate() {
		// DISTINCT does nothing if each row shows its whole group.
		if slices.ContainsFunc(n.Key, func(t ops.Term) bool { return !slices.Contains(shown, t.Cell) }) {
			b.refuse("it has DISTINCT over a GROUP BY")
		}
		return
	}
	n.Distinct = true
	for _, cell := range shown {
		b.addKey(cell)
	}
	for cell := range b.cells {
		if !b.isFixedByKey(cell) {
			b.refuse("it has DISTINCT and is ordered by something that it does not select")
		}
	}
}

// isFixedByKey reports whether a cell has one value for all the rows of a group.
func (b *builder) isFixedByKey(cell int) bool {
	src := b.soleSource(b.cells[cell])
	return b.isKey(cell) || src != nil && b.hasKeyOf(src)
}

func (b *builder) hasKeyOf(src *source) bool {
	return !slices.ContainsFunc(src.key(), func(index int) bool {
		return !b.isKey(slices.Index(b.node.Cells, column{src, index}.String()))
	})
}

// soleSource returns the one source of the level that e depends on, if e has no aggregate of the level.
func (b *builder) soleSource(e ast.Expr) *source {
	var sole *source
	several := b.contains(e, func(n ast.Node) bool {
		if f, ok := n.(*ast.FuncCall); ok {
			return slices.Contains(b.level.aggregates, f)
		}
		r, ok := b.refs[n]
		if ok && r.src.level == b.level && sole == nil {
			sole = r.src
		}
		return ok && (r.src.derived == b.level || r.src.level == b.level && r.src != sole)
	})
	if several {
		return nil
	}
	return sole
}

// breakTies ends the order with the key. It runs in the last term's direction, or an index would be lost.
func (b *builder) breakTies() {
	n := b.node
	desc := len(n.Order) > 0 && n.Order[len(n.Order)-1].Desc
	for _, term := range n.Key {
		if !slices.ContainsFunc(n.Order, func(t ops.Term) bool { return t.Cell == term.Cell }) {
			term.Desc, term.NullsLast = desc, desc
			n.Order = append(n.Order, term)
		}
	}
}

func (b *builder) planLimit(single bool) {
	limit, n := b.level.Limit, b.node
	n.Limit = b.addOperand(ops.Operand{})
	n.Offset = n.Limit
	if limit != nil {
		n.Limit = b.operand(limit.Count, value.AffinityNone)
		if limit.Offset != nil {
			n.Offset = b.operand(limit.Offset, value.AffinityNone)
		}
	}
	if single && limit == nil {
		n.Limit = b.addOperand(ops.Operand{Constant: value.Int(1)})
	}
}
