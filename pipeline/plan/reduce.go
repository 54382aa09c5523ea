package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/ops"
)

// planReduce tries to keep the aggregates over one table by deltas. It cannot if the query shows a column
// that it does not group by, or calls some other aggregate; dirty groups are then computed again.
func (b *builder) planReduce() bool {
	l, src := b.level, b.feeds[0]
	if len(l.aggregates) == 0 || b.node.Window == ops.Cap {
		return false
	}
	reduce := &ops.Reduce{}
	var inputs []ast.Expr
	var slots []string
	for _, e := range l.GroupBy {
		collation, _ := b.collationOf(e)
		if sql := b.sql(b.strip(e)); !slices.Contains(slots, sql) {
			reduce.Collations, inputs, slots = append(reduce.Collations, collation), append(inputs, e), append(slots, sql)
		}
	}
	reduce.Groups = slices.Clone(slots)
	selected := slices.Clone(slots)
	for _, f := range l.aggregates {
		aggregate, input, ok := b.aggregate(f)
		if !ok {
			return false
		}
		if sql := b.sql(f); !slices.Contains(slots, sql) {
			reduce.Aggregates, inputs = append(reduce.Aggregates, aggregate), append(inputs, input)
			slots, selected = append(slots, sql), append(selected, aggregate.Arg)
		}
	}
	if !b.planFinish(reduce, slots) {
		return false
	}
	reduce.Columns = b.columnsOf(src, inputs)
	reduce.Inputs = fmt.Sprintf("SELECT %s FROM %s WHERE %s", strings.Join(selected, ", "), aliased(b.node.Feeds[0].Table.Scratch, src), b.node.Where)
	b.node.Reduce, b.node.Window = reduce, ops.TakeAll
	b.noteRouting(0, "")
	b.needExtremes(src, reduce, inputs)
	return true
}

// aggregate describes a call, and returns the expression that it takes in.
func (b *builder) aggregate(f *ast.FuncCall) (_ ops.Aggregate, input ast.Expr, ok bool) {
	name, src := fold(f.Name.Name), b.feeds[0]
	extreme := name == "min" || name == "max"
	if !slices.Contains(algebraic, name) || f.Distinct && !extreme && name != "count" {
		return ops.Aggregate{}, nil, false
	}
	// count(*) counts a column that is never NULL.
	if input = b.mention(column{src, src.table.key[0]}, b.level); len(f.Args) > 0 {
		input = f.Args[0]
	}
	aggregate := ops.Aggregate{Func: name, Arg: b.sql(input), Distinct: f.Distinct && !extreme}
	aggregate.Collation, _ = b.collationOf(input)
	if f.Filter != nil {
		aggregate.Arg = fmt.Sprintf("CASE WHEN %s THEN %s END COLLATE %s", b.sql(f.Filter), aggregate.Arg, aggregate.Collation)
		input = f
	}
	return aggregate, input, true
}

// planFinish writes the node's cells and HAVING over slots, which are the groups and aggregates as SQL.
func (b *builder) planFinish(reduce *ops.Reduce, slots []string) bool {
	slotOf := func(n ast.Node) int {
		if _, isRef := b.refs[n]; !isRef && (!is[ast.Expr](n) || is[*ast.Ident](n) || n.End() == 0) {
			return -1
		}
		return slices.Index(slots, b.sql(n))
	}
	isSlot := func(e ast.Expr) bool { return slotOf(e) >= 0 }
	possible := true
	var overSlots replacer
	overSlots = func(n ast.Node) string {
		if a, ok := b.aliases[n]; ok {
			return "(" + rewrite(b.text, a.expr, overSlots) + ")"
		}
		if slot := slotOf(n); slot >= 0 {
			return fmt.Sprintf(" ?%d ", len(b.vars)+slot+1)
		}
		_, isColumn := b.refs[n]
		possible = possible && (!isColumn || b.isVariable(n)) && !is[*ast.SelectStmt](n)
		return b.replacer()(n)
	}
	finish := func(e ast.Expr) string {
		// A bound value has also lost the mark that makes JSON nest.
		possible = possible && b.substitutable(e, isSlot) && !b.contains(e, b.makesJSON)
		return rewrite(b.text, e, overSlots)
	}
	cells, having := make([]string, len(b.cells)), "1"
	for i, e := range b.cells {
		if reduce.Slots = append(reduce.Slots, slices.Index(slots, b.node.Cells[i])); reduce.Slots[i] >= 0 {
			cells[i] = fmt.Sprintf("?%d", len(b.vars)+reduce.Slots[i]+1)
		} else if added := b.call(e, "json", "json_quote"); added != nil && e.End() == 0 {
			cells[i] = added.Name.Name + "(" + finish(added.Args[0]) + ")"
		} else {
			cells[i] = finish(e)
		}
	}
	if b.level.Having != nil {
		having = finish(b.level.Having)
	}
	if b.level.Having != nil || slices.Contains(reduce.Slots, -1) {
		reduce.Finish = fmt.Sprintf("SELECT %s WHERE %s", strings.Join(cells, ", "), having)
	}
	return possible
}

func (b *builder) makesJSON(n ast.Node) bool {
	r, isColumn := b.refs[n]
	e, isExpr := n.(ast.Expr)
	return isColumn && r.info().virtual || isExpr && isJSON(e) || is[*ast.FuncCall](n) && strings.HasPrefix(fold(n.(*ast.FuncCall).Name.Name), "json")
}
