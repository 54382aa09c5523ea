package plan

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
)

var affinityTypes = map[value.Affinity]string{
	value.AffinityBlob: "BLOB", value.AffinityText: "TEXT", value.AffinityNumeric: "NUMERIC",
	value.AffinityInteger: "INTEGER", value.AffinityReal: "REAL",
}

// describe tells operators how to read a table's changes. The scratch copy has the table's affinities and
// collations and none of its constraints. It has virtual columns only on request, as they may call
// functions that we lack.
func (t *table) describe(withVirtual bool) (*ops.Table, error) {
	var generated map[string]string
	if withVirtual {
		var err error
		if generated, err = t.generated(); err != nil {
			return nil, err
		}
	}
	var definitions, all, stored, params []string
	for i, column := range t.columns {
		name := sqlite.Quote(column.name)
		definition := fmt.Sprintf("%s %s COLLATE %s", name, affinityTypes[column.affinity], column.collation)
		if expr := generated[fold(column.name)]; column.virtual && expr != "" {
			definition += " AS (" + expr + ")"
		} else {
			stored, params = append(stored, name), append(params, fmt.Sprintf("?%d", i+1))
		}
		if all = append(all, name); !column.hidden {
			definitions = append(definitions, definition)
		}
	}
	columns := strings.Join(definitions, ", ")
	scratch := fmt.Sprintf("image_%.8x", sha256.Sum256([]byte(columns)))
	described := &ops.Table{
		Name: t.name, Key: t.key, Scratch: scratch,
		Create: fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", scratch, columns),
		Insert: fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", scratch, strings.Join(stored, ", "), strings.Join(params, ", ")),
	}
	if withVirtual {
		described.Complete = fmt.Sprintf("SELECT %s FROM %s", strings.Join(all, ", "), scratch)
	}
	return described, nil
}

// generated returns the expression of each generated column, by folded name.
func (t *table) generated() (map[string]string, error) {
	statement, _ := parser.ParseStatement(t.sql)
	create, ok := statement.(*ast.CreateTableStmt)
	if !ok {
		return nil, unsupported("the generated columns of " + t.name + " could not be read")
	}
	expressions := map[string]string{}
	for i, column := range create.Columns {
		for _, constraint := range column.Constraints {
			if constraint.Kind == ast.ColumnGenerated {
				expressions[fold(t.columns[i].name)] = t.sql[constraint.Expr.Pos():constraint.Expr.End()]
			}
		}
	}
	return expressions, nil
}
