package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/parser"
	"github.com/sqlc-dev/meyer/token"

	"github.com/syncer/syncer/internal/spelling"
	"github.com/syncer/syncer/internal/sqlite"
)

// CheckWrite has SQLite compile one statement of a mutation. A fault in the text is a *sqlite.Error.
func (c *Catalog) CheckWrite(sql string) error {
	statement, err := c.prepare(sql)
	if err != nil {
		return err
	}
	defer statement.Close()
	return checkColumns(sql, statement.Columns())
}

func (c *Catalog) prepare(sql string) (*sqlite.Stmt, error) {
	conn, err := c.env.DB()
	if err != nil {
		return nil, err
	}
	statement, _, err := conn.Prepare(sql)
	if fault, ok := errors.AsType[*sqlite.Error](err); ok {
		c.addHint(sql, fault)
	}
	return statement, err
}

// addHint points an unknown name at its place in the text, and at the nearest name that does exist.
func (c *Catalog) addHint(sql string, fault *sqlite.Error) {
	what, name, _ := strings.Cut(fault.Message, ": ")
	if what != "no such column" && what != "no such table" {
		return
	}
	name = name[strings.LastIndexByte(name, '.')+1:]
	var best string
	for _, t := range lexer.Lex(sql) {
		word := strings.Trim(t.Text(sql), "\"`[]")
		if fault.Offset < 0 && t.Kind == token.ID && word == name {
			fault.Offset = t.Pos
		}
		if table, err := c.table(word); err == nil && what == "no such column" && best == "" {
			var names []string
			for _, column := range table.columns[:len(table.columns)-1] {
				names = append(names, column.name)
			}
			if near := spelling.Nearest(name, names); near != "" {
				best = fmt.Sprintf(" (%s has %q)", table.name, near)
			}
		}
	}
	if what == "no such table" {
		var names []string
		for _, o := range c.objects {
			if o.kind != "index" {
				names = append(names, o.name)
			}
		}
		slices.Sort(names)
		if near := spelling.Nearest(name, names); near != "" {
			best = fmt.Sprintf(" (the database has %q)", near)
		}
	}
	fault.Message += best
}

// checkColumns refuses two result columns of one name, since a row is sent as an object.
func checkColumns(sql string, columns []string) error {
	for i, name := range columns {
		if slices.Index(columns, name) == i {
			continue
		}
		fault := &sqlite.Error{Message: fmt.Sprintf("two result columns are called %q; rename one with AS", name), Offset: -1}
		if tree, err := parser.ParseStatement(sql); err == nil {
			if e := resultExprs(tree, columns)[i]; e != nil {
				fault.Offset = e.Pos()
			}
		}
		return fault
	}
	return nil
}

// findWarnings points out JSON that SQLite will nest as a string, which is rarely what was meant.
func findWarnings(sql string, tree ast.Node) []string {
	var warnings []string
	ast.Walk(tree, func(n ast.Node) bool {
		f, ok := n.(*ast.FuncCall)
		if !ok || !slices.Contains(constructors, fold(f.Name.Name)) {
			return true
		}
		for _, arg := range f.Args {
			if subquery := jsonSubquery(arg); subquery != nil {
				line, _ := parser.LineCol(sql, subquery.Pos())
				warnings = append(warnings, fmt.Sprintf(
					"the subquery on line %d of the statement makes JSON that %s will nest as a string; wrap it in json()", line, f.Name.Name))
			}
		}
		return true
	})
	return warnings
}

func jsonSubquery(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return jsonSubquery(e.X)
	case *ast.FuncCall:
		if name := fold(e.Name.Name); name == "coalesce" || name == "ifnull" {
			return jsonSubquery(e.Args[0])
		}
	case *ast.SubqueryExpr:
		if isJSON(e) {
			return e
		}
	}
	return nil
}
