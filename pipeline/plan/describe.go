package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	dt "github.com/syncer/syncer/internal/datatype"
	"github.com/syncer/syncer/ops"
)

// Describe returns the types of a statement's parameter slots, and its result columns as clients get
// them. A slot's type is what its uses suggest, and is empty if they suggest nothing.
//
// It trusts declared types. It does not use resolve, which stops at whatever cannot be incremental:
// views, WITH, compounds and writes have types too. Where it cannot tell, it gives a wider type.
func (c *Catalog) Describe(sql string) (params []dt.Type, columns []dt.Field, err error) {
	statement, err := c.prepare(sql)
	if err != nil {
		return nil, nil, err
	}
	defer statement.Close()
	d := &describer{catalog: c, params: make([]dt.Type, len(statement.Params()))}
	tree, _ := parser.ParseStatement(sql) // Without a tree, every type is unknown.
	found, names := d.statement(tree), statement.Columns()
	shape := Shape(sql, names)
	for i, name := range names {
		t := dt.Unknown()
		if len(found) == len(names) {
			t = found[i].Type.Without(dt.Boolean)
		}
		if shape[i].Format == ops.Plain {
			t = t.Plain()
		} else {
			t = t.Parsed(dt.Text)
		}
		columns = append(columns, dt.Field{Name: name, Type: t})
	}
	return d.params, columns, d.err
}

// describer works out the types of one statement, which SQLite has accepted.
type describer struct {
	catalog *Catalog
	params  []dt.Type
	err     error
}

// statement returns the result columns.
func (d *describer) statement(tree ast.Node) []dt.Field {
	switch s := tree.(type) {
	case *ast.SelectStmt:
		return d.query(s, nil, nil)
	case *ast.InsertStmt:
		return d.insert(s)
	case *ast.UpdateStmt:
		in := d.target(s.With, s.Table, s.Alias)
		d.assign(d.join(s.From, in.clone(), nil), s.Set, s.Where)
		return d.results(s.Returning, in, nil)
	case *ast.DeleteStmt:
		in := d.target(s.With, s.Table, s.Alias)
		d.condition(s.Where, in)
		return d.results(s.Returning, in, nil)
	}
	return nil
}

// target returns the names that a write sees, with the table that it changes first.
func (d *describer) target(with *ast.With, name *ast.QualifiedName, alias *ast.Ident) *namespace {
	table := d.stored(name.Name.Name)
	if alias != nil {
		table.name = alias.Name
	}
	return &namespace{outer: d.with(with, nil), relations: []relation{table}}
}

func (d *describer) insert(s *ast.InsertStmt) []dt.Field {
	in := d.target(s.With, s.Table, s.Alias)
	table := in.relations[0]
	wanted := typesOf(table.columns)
	if s.Columns != nil {
		wanted = in.typesNamed(s.Columns)
	}
	if s.Select != nil {
		d.query(s.Select, in.outer, wanted)
	}
	table.name = "excluded"
	for _, upsert := range s.Upserts {
		d.assign(&namespace{outer: in.outer, relations: []relation{in.relations[0], table}}, upsert.Set, upsert.Where)
	}
	return d.results(s.Returning, in, nil)
}

func (d *describer) assign(in *namespace, pairs []*ast.SetPair, where ast.Expr) {
	for _, pair := range pairs {
		d.row(pair.Value, in, in.typesNamed(pair.Columns))
	}
	d.condition(where, in)
}

// query returns a SELECT's columns. wanted holds what its place suggests of them, if anything.
func (d *describer) query(s *ast.SelectStmt, outer *namespace, wanted []dt.Type) []dt.Field {
	outer = d.with(s.With, outer)
	var columns []dt.Field
	for _, core := range s.Cores {
		switch core := core.(type) {
		case *ast.SelectQuery:
			columns = widened(columns, d.core(core, outer, wanted))
		case *ast.ValuesClause:
			for _, row := range core.Rows {
				columns = widened(columns, numberedColumns(d.row(&ast.VectorExpr{List: row}, outer, wanted)))
			}
		}
	}
	return columns
}

// widened adds the types of a compound's next part to those so far.
func widened(columns, more []dt.Field) []dt.Field {
	if columns == nil {
		return more
	}
	columns = slices.Clone(columns)
	for i := range columns {
		other := dt.Unknown()
		if len(more) == len(columns) {
			other = more[i].Type
		}
		columns[i].Type = dt.Union(columns[i].Type, other)
	}
	return columns
}

func (d *describer) core(q *ast.SelectQuery, outer *namespace, wanted []dt.Type) []dt.Field {
	var element dt.Type
	for i, item := range q.Columns {
		if _, name := nameOf(item.Expr); fold(name) == "value" {
			element = typeAt(wanted, i) // As in: id IN (SELECT value FROM json_each(:ids))
		}
	}
	in := d.join(q.From, &namespace{outer: outer}, element)
	in.narrow(q.Where)
	in.grouped, in.rowless = len(q.GroupBy) > 0, aggregatesAll(q)
	columns := d.results(q.Columns, in, wanted)

	// The other clauses bear on parameters alone. They may use the results' names.
	in.rowless, in.relations = false, append(in.relations, relation{columns: columns})
	d.condition(q.Where, in)
	d.condition(q.Having, in)
	for _, term := range q.OrderBy {
		d.expr(term.Expr, in, nil)
	}
	for _, term := range q.GroupBy {
		d.expr(term, in, nil)
	}
	if q.Limit != nil {
		d.expr(q.Limit.Count, nil, dt.Of(dt.Number))
		d.expr(q.Limit.Offset, nil, dt.Of(dt.Number))
	}
	return columns
}

func (d *describer) results(items []*ast.ResultColumn, in *namespace, wanted []dt.Type) []dt.Field {
	var columns []dt.Field
	for _, item := range items {
		if star, ok := item.Expr.(*ast.Star); ok {
			columns = append(columns, in.expand(star)...)
			continue
		}
		_, name := nameOf(new(statement).withoutCollate(item.Expr))
		if item.Alias != nil {
			name = item.Alias.Name
		}
		columns = append(columns, dt.Field{Name: name, Type: d.expr(item.Expr, in, typeAt(wanted, len(columns)))})
	}
	return columns
}

// aggregatesAll reports whether q aggregates with no GROUP BY, and so makes a row even of none.
func aggregatesAll(q *ast.SelectQuery) (found bool) {
	for _, item := range q.Columns {
		ast.Walk(item.Expr, func(n ast.Node) bool {
			if f, ok := n.(*ast.FuncCall); ok && isAggregate(f) && f.Over == nil {
				found = true
			}
			return !is[*ast.SelectStmt](n)
		})
	}
	return found && len(q.GroupBy) == 0
}

// alwaysHasRow reports whether a scalar subquery is sure to find a row.
func alwaysHasRow(s *ast.SelectStmt) bool {
	q, ok := s.Cores[0].(*ast.SelectQuery)
	if !ok || len(s.Cores) > 1 || q.Having != nil || q.Limit != nil {
		return false
	}
	return aggregatesAll(q) || q.From == nil && q.Where == nil
}

func typesOf(fields []dt.Field) []dt.Type {
	var types []dt.Type
	for _, field := range fields {
		types = append(types, field.Type)
	}
	return types
}

func typeAt(types []dt.Type, i int) dt.Type {
	if i < len(types) {
		return types[i]
	}
	return nil
}
