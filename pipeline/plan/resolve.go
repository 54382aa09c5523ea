package plan

import (
	"slices"
	"strconv"

	"github.com/sqlc-dev/meyer/ast"
)

// resolver works out what each name in a SELECT means, by SQLite's rules. SQLite has accepted the text
// already, so no name is missing or ambiguous. It stops at the first thing that cannot be incremental.
type resolver struct {
	*statement
	catalog *Catalog
	err     error
	inOn    *source
}

func resolve(catalog *Catalog, text string, tree *ast.SelectStmt, params int) (*statement, error) {
	r := &resolver{catalog: catalog, statement: &statement{
		text: text, params: params,
		levels: map[*ast.SelectStmt]*level{}, refs: map[ast.Node]ref{}, aliases: map[ast.Node]alias{},
	}}
	r.root = r.level(tree, &level{})
	return r.statement, r.err
}

func (r *resolver) refuse(why string) {
	if r.err == nil {
		r.err = unsupported(why)
	}
}

// level fills in l, whose place in the statement is set.
func (r *resolver) level(tree *ast.SelectStmt, l *level) *level {
	query, isSelect := tree.Cores[0].(*ast.SelectQuery)
	switch {
	case tree.With != nil:
		r.refuse("it has a WITH clause")
	case len(tree.Cores) > 1 || !isSelect:
		r.refuse("it has a compound SELECT or VALUES")
	}
	if r.err != nil {
		return l
	}
	defer func(inOn *source) { r.inOn = inOn }(r.inOn)
	l.SelectQuery, l.inOn, r.inOn, r.levels[tree] = query, r.inOn, nil, l
	if r.from(l, l.From); r.err != nil {
		return l
	}
	r.outputs(l)
	r.joinConditions(l, l.From, l.sources)
	r.names(l, l.Where)
	l.facts = append(l.facts, r.split(l.Where, ast.OpAnd)...)
	for _, e := range l.GroupBy {
		r.term(l, e, false)
	}
	r.names(l, l.Having)
	for _, term := range l.OrderBy {
		r.term(l, term.Expr, true)
	}
	if r.contains(l.Limit, is[*ast.SelectStmt]) {
		r.refuse("it has a subquery in a LIMIT")
	}
	if r.err == nil {
		r.deduce(l)
	}
	return l
}

func (r *resolver) outputs(l *level) {
	var outputs []output // The list cannot see its own names.
	for _, item := range l.Columns {
		star, isStar := item.Expr.(*ast.Star)
		if !isStar {
			r.names(l, item.Expr)
			outputs = append(outputs, r.output(item))
			continue
		}
		for _, src := range l.sources {
			if star.Table != nil && fold(star.Table.Name) != fold(src.name) {
				continue
			}
			for i, c := range src.columns {
				if !c.hidden && (star.Table != nil || !slices.Contains(src.merged, i)) {
					outputs = append(outputs, output{c.name, true, r.mention(column{src, i}, l)})
				}
			}
		}
	}
	l.outputs = outputs
}

func (r *resolver) output(item *ast.ResultColumn) output {
	if item.Alias != nil {
		return output{item.Alias.Name, true, item.Expr}
	}
	if _, name := nameOf(r.withoutCollate(item.Expr)); name != "" {
		return output{name, false, item.Expr}
	}
	return output{r.text[item.Expr.Pos():item.Expr.End()], false, item.Expr}
}

// term resolves a term of GROUP BY or ORDER BY, which may be a result column's number. In ORDER BY, a
// result column's name also comes before a table's.
func (r *resolver) term(l *level, e ast.Expr, ordering bool) {
	bare := r.withoutCollate(e)
	if literal, ok := bare.(*ast.Literal); ok {
		if n, err := strconv.Atoi(literal.Raw); err == nil && n >= 1 && n <= len(l.outputs) {
			r.aliases[bare] = alias{l.outputs[n-1].expr, l}
			return
		}
	}
	if name, ok := bare.(*ast.Ident); ok && ordering && r.alias(l, name) {
		return
	}
	if !r.contains(bare, func(n ast.Node) bool {
		return !is[*ast.UnaryExpr](n) && !is[*ast.ParenExpr](n) && !isLiteral(n, ast.LitInteger)
	}) {
		r.refuse("it groups or orders by an oddly written number")
	}
	r.names(l, e)
}

func (r *resolver) alias(l *level, name *ast.Ident) bool {
	i := slices.IndexFunc(l.outputs, func(o output) bool { return o.aliased && fold(o.name) == fold(name.Name) })
	if i >= 0 {
		r.aliases[name] = alias{l.outputs[i].expr, l}
	}
	return i >= 0
}

// names resolves an expression, which may be nil.
func (r *resolver) names(l *level, e ast.Node) {
	switch e := e.(type) {
	case nil:
	case *ast.Ident, *ast.QualifiedRef:
		r.name(l, e)
	case *ast.SubqueryExpr:
		r.level(e.Select, &level{host: l, outer: l, site: e})
	case *ast.ExistsExpr:
		r.tested(l, e, e.Select)
	default:
		r.check(e)
		for _, child := range e.Children() {
			if body, ok := child.(*ast.SelectStmt); ok {
				r.tested(l, e.(*ast.InExpr), body)
			} else if !isLabel(e, child) {
				r.names(l, child)
			}
		}
		if f, ok := e.(*ast.FuncCall); ok && isAggregate(f) {
			r.aggregate(l, f)
		}
	}
}

// tested resolves the subquery of an IN or an EXISTS, which asks only what rows there are. VALUES reads no
// table, so it needs no level. Each SELECT of a compound gets one, with no site, as it is not the whole body.
func (r *resolver) tested(l *level, site ast.Expr, body *ast.SelectStmt) {
	if len(body.Cores) == 1 && valuesOf(body) == nil || body.With != nil {
		r.level(body, &level{host: l, outer: l, site: site})
		return
	}
	for _, core := range body.Cores {
		if query, ok := core.(*ast.SelectQuery); ok {
			if r.level(&ast.SelectStmt{Cores: []ast.SelectCore{core}}, &level{host: l, outer: l}); query.Limit != nil || query.OrderBy != nil {
				r.refuse("it orders or limits a compound SELECT")
			}
			continue
		}
		aggregates := len(l.aggregates)
		for _, e := range core.Children() {
			r.names(l, e)
		}
		if len(l.aggregates) > aggregates {
			r.refuse("it has an aggregate in VALUES")
		}
	}
}

func valuesOf(body *ast.SelectStmt) *ast.ValuesClause {
	if body == nil || body.With != nil || len(body.Cores) > 1 {
		return nil
	}
	values, _ := body.Cores[0].(*ast.ValuesClause)
	return values
}

func (r *resolver) check(e ast.Node) {
	switch e := e.(type) {
	case *ast.FuncCall:
		if e.Over != nil {
			r.refuse("it calls the window function " + e.Name.Name)
		} else if slices.Contains(volatileFunctions, fold(e.Name.Name)) {
			r.refuse("it calls " + e.Name.Name + ", whose result varies")
		}
	case *ast.InExpr:
		if e.Table != nil {
			r.refuse("it has IN with a table's name; write IN (SELECT …)")
		}
	}
}

func (r *resolver) aggregate(l *level, f *ast.FuncCall) {
	l.aggregates = append(l.aggregates, f)
	mentions := func(match func(*level) bool) bool {
		return r.contains(f, func(n ast.Node) bool { ref, ok := r.refs[n]; return ok && match(ref.src.level) })
	}
	if !mentions(func(at *level) bool { return at == l }) && mentions(func(at *level) bool { return !at.within(l) }) {
		r.refuse("a subquery aggregates the columns of an outer query")
	}
}

// name resolves a column's name. One that is not found is a constant: TRUE, FALSE or a "string".
func (r *resolver) name(at *level, e ast.Node) {
	qualifier, name := nameOf(e)
	for l := at; l != nil; l = l.outer {
		if c, found := l.find(qualifier, name); found {
			r.bind(e, c, at)
			return
		}
		if ident, ok := e.(*ast.Ident); ok && r.alias(l, ident) {
			if l != at {
				r.refuse("a subquery uses the result column " + name + " of an outer query")
			}
			return
		}
	}
	if ident, ok := e.(*ast.Ident); !ok || ident.Quote != ast.QuoteDouble && fold(name) != "true" && fold(name) != "false" {
		r.refuse("the name " + name + " could not be traced to a column")
	}
}

func (l *level) find(qualifier, name string) (column, bool) {
	var rowids []column
	for _, src := range l.sources {
		if qualifier != "" && fold(qualifier) != fold(src.name) {
			continue
		}
		if i := findColumn(src.columns, name); i >= 0 && (src.table == nil || !src.columns[i].hidden) {
			return column{src, i}, true
		}
		if src.table != nil && src.table.rowid >= 0 && slices.Contains(rowidNames, fold(name)) {
			rowids = append(rowids, column{src, src.table.rowid})
		}
	}
	if len(rowids) == 1 {
		return rowids[0], true
	}
	return column{}, false
}
