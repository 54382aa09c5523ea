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
	for _, item := range l.From {
		r.source(l, item)
	}
	if r.err != nil {
		return l
	}
	r.outputs(l)
	for i, item := range l.From {
		r.joinCondition(l, l.sources[i], item)
	}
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

func (r *resolver) source(l *level, item *ast.TableRef) {
	src := &source{level: l}
	switch {
	case item.List != nil:
		r.refuse("it has a join in parentheses")
	case item.Join != nil && item.Join.Type&ast.JoinRight != 0:
		r.refuse("it has a RIGHT or FULL join")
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
	src.optional = item.Join != nil && item.Join.Type&ast.JoinLeft != 0
	r.merge(l, src, item)
	l.sources, r.sources = append(l.sources, src), append(r.sources, src)
}

// merge turns USING and NATURAL into equalities.
func (r *resolver) merge(l *level, src *source, item *ast.TableRef) {
	for i, c := range src.columns {
		named := slices.ContainsFunc(item.Using, func(name *ast.Ident) bool { return fold(name.Name) == fold(c.name) })
		if !named && (item.Join == nil || item.Join.Type&ast.JoinNatural == 0 || c.hidden) {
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

func (r *resolver) joinCondition(l *level, src *source, item *ast.TableRef) {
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
		r.level(e.Select, &level{host: l, outer: l, site: e})
	default:
		r.check(e)
		for _, child := range e.Children() {
			if body, ok := child.(*ast.SelectStmt); ok {
				r.level(body, &level{host: l, outer: l, site: e.(*ast.InExpr)})
			} else if !isLabel(e, child) {
				r.names(l, child)
			}
		}
		if f, ok := e.(*ast.FuncCall); ok && isAggregate(f) {
			r.aggregate(l, f)
		}
	}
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
	case *ast.NullCheckExpr:
		// The parser gives this spelling the wrong precedence.
		if e.Test == ast.TestNotNullWords {
			r.refuse("it has x NOT NULL; write x IS NOT NULL")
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
