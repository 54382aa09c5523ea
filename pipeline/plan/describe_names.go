package plan

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	dt "github.com/syncer/syncer/internal/datatype"
	"github.com/syncer/syncer/internal/value"
)

// namespace holds the names that one SELECT or one WITH brings in, with their types.
type namespace struct {
	outer     *namespace
	relations []relation
	common    map[string][]dt.Field // A WITH's tables, by folded name.
	grouped   bool                  // An aggregate has at least one row to work on.
	rowless   bool                  // Outside aggregates, every column may be NULL.
}

// relation is one item of a FROM.
type relation struct {
	name    string
	columns []dt.Field
	hidden  []dt.Field // Left out of *.
	merged  []string   // Folded names that a USING has merged into an earlier relation's.
}

func (n *namespace) clone() *namespace {
	return &namespace{outer: n.outer, relations: slices.Clone(n.relations)}
}

// find returns the column that a name means at this level, or nil.
func (n *namespace) find(qualifier, name string) *dt.Field {
	for _, r := range n.relations {
		for _, fields := range [][]dt.Field{r.columns, r.hidden} {
			i := slices.IndexFunc(fields, func(f dt.Field) bool { return fold(f.Name) == fold(name) })
			if i >= 0 && (qualifier == "" || fold(qualifier) == fold(r.name)) {
				return &fields[i]
			}
		}
	}
	return nil
}

func (n *namespace) typeOf(e ast.Expr) dt.Type {
	qualifier, name := nameOf(e)
	for ; n != nil; n = n.outer {
		if column := n.find(qualifier, name); column != nil {
			return column.Type.OrNull(n.rowless)
		}
	}
	if fold(name) == "true" || fold(name) == "false" {
		return dt.Of(dt.Number, dt.Boolean)
	}
	return dt.Unknown()
}

func (n *namespace) typesNamed(names []*ast.Ident) []dt.Type {
	var types []dt.Type
	for _, name := range names {
		types = append(types, n.typeOf(name))
	}
	return types
}

func (n *namespace) expand(star *ast.Star) []dt.Field {
	var columns []dt.Field
	for _, r := range n.relations {
		for _, column := range r.columns {
			if star.Table == nil && !slices.Contains(r.merged, fold(column.Name)) || star.Table != nil && fold(star.Table.Name) == fold(r.name) {
				columns = append(columns, dt.Field{Name: column.Name, Type: column.Type.OrNull(n.rowless)})
			}
		}
	}
	return columns
}

// narrow takes NULL from the columns that a WHERE plainly requires to have a value.
func (n *namespace) narrow(where ast.Expr) {
	for _, fact := range new(statement).split(where, ast.OpAnd) {
		var valued []ast.Expr
		if test, ok := fact.(*ast.IsExpr); ok {
			if test.Not != test.Distinct && isLiteral(test.Y, ast.LitNull) {
				valued = []ast.Expr{test.X}
			}
		} else if x, y, ok := comparison(fact); ok {
			valued = []ast.Expr{x, y}
		}
		for _, e := range valued {
			if qualifier, name := nameOf(e); name != "" && n.find(qualifier, name) != nil {
				column := n.find(qualifier, name)
				column.Type = column.Type.Without(dt.Null)
			}
		}
	}
}

// join adds the items of a FROM to in. element is what the values of a json_each should be.
func (d *describer) join(items []*ast.TableRef, in *namespace, element dt.Type) *namespace {
	start := len(in.relations)
	for _, item := range items {
		first := len(in.relations)
		if item.List != nil {
			d.join(item.List, in, nil)
		} else {
			in.relations = append(in.relations, d.relation(item, in, element))
		}
		if item.Join != nil {
			joinRelations(item, in.relations[start:first], in.relations[first:])
		}
		d.condition(item.On, in)
	}
	return in
}

func joinRelations(item *ast.TableRef, left, right []relation) {
	if item.Join.Type&ast.JoinLeft != 0 {
		makeOptional(right)
	}
	if item.Join.Type&ast.JoinRight != 0 {
		makeOptional(left)
	}
	for i, r := range right {
		for _, column := range r.columns {
			named := slices.ContainsFunc(item.Using, func(name *ast.Ident) bool { return fold(name.Name) == fold(column.Name) })
			earlier := (&namespace{relations: left}).find("", column.Name)
			if earlier == nil || !named && item.Join.Type&ast.JoinNatural == 0 {
				continue
			}
			if right[i].merged = append(right[i].merged, fold(column.Name)); item.Join.Type&ast.JoinRight != 0 {
				earlier.Type = dt.Union(earlier.Type, column.Type)
			}
		}
	}
}

func makeOptional(relations []relation) {
	for _, r := range relations {
		for _, fields := range [][]dt.Field{r.columns, r.hidden} {
			for i := range fields {
				fields[i].Type = fields[i].Type.OrNull(true)
			}
		}
	}
}

// relation returns a relation whose columns the caller may change.
func (d *describer) relation(item *ast.TableRef, in *namespace, element dt.Type) (r relation) {
	if item.Select != nil {
		r.columns = passedOn(d.query(item.Select, in.outer, nil), nil)
	} else {
		r = d.named(item.Name, in)
	}
	if len(item.Args) > 0 {
		wanted := dt.Of(dt.Text) // A full-text search, or a pragma's argument.
		if strings.HasPrefix(fold(r.name), "json") {
			wanted = dt.Of(dt.JSON)
			if len(item.Args) == 1 && element != nil {
				wanted = dt.Type{{Kind: dt.Array, Element: element}}
			}
			r.columns = untyped(r.columns) // Its values may be JSON.
		}
		d.expr(item.Args[0], in, wanted)
	}
	if item.Alias != nil {
		r.name = item.Alias.Name
	}
	return r
}

func (d *describer) named(name *ast.QualifiedName, in *namespace) relation {
	for n := in; n != nil && name.Schema == nil; n = n.outer {
		if columns, ok := n.common[fold(name.Name.Name)]; ok {
			return relation{name: name.Name.Name, columns: slices.Clone(columns)}
		}
	}
	return d.stored(name.Name.Name)
}

// stored returns a table, a view or a virtual table.
func (d *describer) stored(name string) relation {
	r := relation{name: name}
	err := d.catalog.env.Each(`SELECT name, type, "notnull" OR pk, hidden = 1 FROM pragma_table_xinfo(?)`, value.Row{value.Text(name)}, func(row value.Row) error {
		column := dt.Field{Name: row[0].Bytes(), Type: declaredType(row[1].Bytes()).OrNull(row[2].Int() == 0)}
		if row[3].Int() == 1 {
			r.hidden = append(r.hidden, column)
		} else {
			r.columns = append(r.columns, column)
		}
		return nil
	})
	if err != nil {
		d.err = err
	}
	for _, rowid := range rowidNames {
		r.hidden = append(r.hidden, dt.Field{Name: rowid, Type: dt.Of(dt.Number)})
	}
	tree, _ := parser.ParseStatement(d.catalog.objects[fold(name)].sql)
	if view, ok := tree.(*ast.CreateViewStmt); ok {
		if found := d.query(view.Select, nil, nil); len(found) == len(r.columns) {
			for i := range found {
				r.columns[i].Type = found[i].Type.Quoted()
			}
		}
	}
	return r
}

func declaredType(declared string) dt.Type {
	name := fold(declared)
	switch affinity := value.AffinityOf(declared); {
	case name == "" || name == "any":
		return dt.Stored().Without(dt.Null)
	case affinity == value.AffinityText:
		return dt.Of(dt.Text)
	case affinity == value.AffinityBlob:
		return dt.Of(dt.Blob)
	case strings.HasPrefix(name, "bool"):
		return dt.Of(dt.Number, dt.Boolean)
	case affinity != value.AffinityNumeric, strings.HasPrefix(name, "num"), strings.HasPrefix(name, "dec"):
		return dt.Of(dt.Number)
	}
	return dt.Of(dt.Text, dt.Number) // Applications keep a DATETIME, a JSON or a UUID as either.
}

// with returns outer, extended by the tables of a WITH clause, which may be nil.
func (d *describer) with(clause *ast.With, outer *namespace) *namespace {
	if clause == nil {
		return outer
	}
	in := &namespace{outer: outer, common: map[string][]dt.Field{}}
	for _, table := range clause.CTEs {
		in.common[fold(table.Name.Name)] = nil // One that is used early hides a stored table all the same.
	}
	for _, table := range clause.CTEs {
		name, body := fold(table.Name.Name), table.Select
		in.common[name] = passedOn(d.query(&ast.SelectStmt{With: body.With, Cores: body.Cores[:1]}, in, nil), table.Columns)
		// The later parts may read the table itself, so go round until its types stop growing.
		const rounds = 4
		for round, settled := 1, len(body.Cores) == 1; !settled; round++ {
			next := passedOn(d.query(body, in, nil), table.Columns)
			if settled = reflect.DeepEqual(next, in.common[name]); !settled && round == rounds {
				next, settled = untyped(next), true
			}
			in.common[name] = next
		}
	}
	return in
}

// passedOn returns a subquery's columns as its user sees them, under new names if there are any.
func passedOn(columns []dt.Field, names []*ast.Ident) []dt.Field {
	passed := make([]dt.Field, len(columns))
	for i, column := range columns {
		if passed[i] = (dt.Field{Name: column.Name, Type: column.Type.Quoted()}); i < len(names) {
			passed[i].Name = names[i].Name
		}
	}
	return passed
}

func untyped(columns []dt.Field) []dt.Field {
	for i := range columns {
		columns[i].Type = dt.Unknown()
	}
	return columns
}

// numberedColumns names the columns of a VALUES.
func numberedColumns(types []dt.Type) []dt.Field {
	var columns []dt.Field
	for i, t := range types {
		columns = append(columns, dt.Field{Name: "column" + strconv.Itoa(i+1), Type: t})
	}
	return columns
}
