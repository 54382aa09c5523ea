package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/ops"
)

// need is a way in which operators read a table: the rows with some columns equal to given values, in an order.
type need struct {
	table *table
	equal []int
	order []orderNeed
}

type orderNeed struct {
	column int    // -1 for an expression.
	sql    string // As it would stand in an index.
	desc   bool
}

// needSeek records a lookup by columns. In the table that orders the result, the rows are then wanted in order.
func (b *builder) needSeek(src *source, columns []int) {
	if len(columns) > 0 {
		b.needs = append(b.needs, need{table: src.table, equal: columns, order: b.orderIn(src)})
	}
}

// needOrder records how the node is loaded and refilled, and how each join and subquery is entered.
func (b *builder) needOrder() {
	for _, src := range b.feeds {
		order := b.orderIn(src)
		// SQLite reads the subquery of an IN by itself, like the only table of a node.
		if src.level == b.level && (len(order) > 0 || len(b.level.sources) == 1) || is[*ast.InExpr](src.level.site) && len(src.level.sources) == 1 {
			b.needLoad(src, order)
		} else if src.level == b.level && !src.optional && b.routings(src, src.conditions()) != nil {
			b.needLoad(src, nil)
		}
		for _, e := range b.edges(src, src.conditions()) {
			if src.level != b.level {
				b.needs = append(b.needs, need{table: src.table, equal: slices.Concat(b.pinned(src), e.fromColumns), order: order})
			} else {
				b.needSeek(src, e.fromColumns)
			}
		}
	}
}

// needLoad records a read of src by the columns that a binding fixes. Each side of an OR is a read of its own.
func (b *builder) needLoad(src *source, order []orderNeed) {
	routings := b.routings(src, src.conditions())
	if routings == nil {
		routings = []ops.Routing{{}}
	}
	for _, routing := range routings {
		b.needs = append(b.needs, need{table: src.table, equal: slices.Concat(routing.Columns, b.pinned(src)), order: order})
	}
}

// needExtremes records the seeks of a Reduce: for a new least or greatest value, and for count(DISTINCT).
func (b *builder) needExtremes(src *source, reduce *ops.Reduce, inputs []ast.Expr) {
	groups := b.columnsOf(src, inputs[:len(reduce.Groups)])
	for i, a := range reduce.Aggregates {
		index := b.columnIn(src, inputs[len(reduce.Groups)+i])
		if groups != nil && index >= 0 && (a.Func == "min" || a.Func == "max" || a.Distinct) {
			b.needs = append(b.needs, need{src.table, slices.Concat(b.pinned(src), groups), []orderNeed{{index, plainName(src.columns[index].name), false}}})
		}
	}
}

// orderIn returns the leading terms of src's level's order that an index on src could serve.
func (b *builder) orderIn(src *source) []orderNeed {
	l := src.level
	if l.Limit == nil && !is[*ast.SubqueryExpr](l.site) || l.isAggregate() {
		return nil
	}
	var order []orderNeed
	for _, term := range l.OrderBy {
		foreign := b.contains(term.Expr, func(n ast.Node) bool {
			r, ok := b.refs[n]
			return ok && r.src != src || is[*ast.BindParam](n) || is[*ast.SelectStmt](n)
		})
		if foreign {
			break
		}
		var unqualified replacer
		unqualified = func(n ast.Node) string {
			if a, ok := b.aliases[n]; ok {
				return rewrite(b.text, a.expr, unqualified)
			}
			if r, ok := b.refs[n]; ok {
				return plainName(r.info().name)
			}
			return ""
		}
		sql := strings.Join(strings.Fields(rewrite(b.text, term.Expr, unqualified)), " ")
		order = append(order, orderNeed{b.columnIn(src, b.withoutCollate(term.Expr)), sql, term.Order == ast.SortDesc})
	}
	return order
}

// advise returns a CREATE INDEX for each need that no index serves, counting those it has advised.
func advise(needs []need) []string {
	var advice []string
	advised := map[*table][]tableIndex{}
	for _, n := range needs {
		n = n.trimmed()
		serves := func(x tableIndex) bool { return n.servedBy(x) }
		if len(n.equal)+len(n.order) == 0 || n.table.isUnique(n.equal) || serves(tableIndex{}) ||
			slices.ContainsFunc(n.table.indexes, serves) || slices.ContainsFunc(advised[n.table], serves) {
			continue
		}
		index, sql := n.index()
		advised[n.table], advice = append(advised[n.table], index), append(advice, sql)
	}
	return advice
}

// trimmed drops the columns that add nothing: repeats, and the rowid that ends every index.
func (n need) trimmed() need {
	var equal []int
	for _, index := range n.equal {
		if !slices.Contains(equal, index) {
			equal = append(equal, index)
		}
	}
	order := slices.DeleteFunc(slices.Clone(n.order), func(o orderNeed) bool { return slices.Contains(equal, o.column) })
	if i := slices.IndexFunc(order, func(o orderNeed) bool { return o.column >= 0 && o.column == n.table.rowid }); i >= 0 {
		if order = order[:i+1]; i == 0 || order[i].desc == order[i-1].desc {
			order = order[:i]
		}
	}
	return need{n.table, equal, order}
}

func (n need) servedBy(x tableIndex) bool {
	if len(x.columns) < len(n.equal)+len(n.order) || !containsAll(x.columns[:len(n.equal)], n.equal) {
		return false
	}
	columns, desc := x.columns[len(n.equal):], x.desc[len(n.equal):]
	for i, o := range n.order {
		if columns[i] != o.column || (desc[i] != o.desc) != (desc[0] != n.order[0].desc) {
			return false
		}
	}
	return true
}

var (
	notWord   = regexp.MustCompile(`\W+`)
	plainWord = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (n need) index() (tableIndex, string) {
	var x tableIndex
	var terms []string
	for _, index := range n.equal {
		x.columns, x.desc, terms = append(x.columns, index), append(x.desc, false), append(terms, plainName(n.table.columns[index].name))
	}
	for _, o := range n.order {
		desc := o.desc != n.order[0].desc
		if x.columns, x.desc = append(x.columns, o.column), append(x.desc, desc); desc {
			o.sql += " DESC"
		}
		terms = append(terms, o.sql)
	}
	list := strings.Join(terms, ", ")
	name := strings.Trim(notWord.ReplaceAllString(fold(n.table.name+" "+list), "_"), "_")
	return x, fmt.Sprintf("CREATE INDEX %s ON %s (%s);", plainName(name), plainName(n.table.name), list)
}

// plainName quotes a name only if it must.
func plainName(name string) string {
	if plainWord.MatchString(name) && !isKeyword(name) {
		return name
	}
	return sqlite.Quote(name)
}
