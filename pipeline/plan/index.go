package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/parser"
	"github.com/sqlc-dev/meyer/token"

	"github.com/syncer/syncer/internal/value"
)

type tableIndex struct {
	parts  []part
	unique bool
	where  []string // The conjuncts of a partial index, in canonical form.
}

// part is one term of an index, or of a need for one.
type part struct {
	column    int    // -1 for an expression.
	expr      string // Only for an expression.
	collation value.Collation
	desc      bool
}

// sameValues reports whether two parts sort the same values by the same rules, in either direction.
func (p part) sameValues(other part) bool {
	return p.column == other.column && p.collation == other.collation && canonical(p.expr) == canonical(other.expr)
}

// canonical returns an expression without the differences of case, quoting, spacing and parentheses. It is
// good enough for advice.
func canonical(sql string) string {
	var words []string
	for _, t := range lexer.Lex(sql) {
		if t.Kind != token.LP && t.Kind != token.RP {
			words = append(words, fold(strings.Trim(t.Text(sql), "\"`[]")))
		}
	}
	return strings.Join(words, " ")
}

func (c *Catalog) inspectIndexes(t *table, withoutRowid bool) error {
	const sql = `SELECT x.seqno, l."unique", l.name, l.origin, x.cid, x.desc, x.coll
		FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE x.key`
	var expressions []string
	return c.env.Each(sql, value.Row{value.Text(t.name)}, func(r value.Row) error {
		position := int(r[0].Int())
		if position == 0 {
			index := tableIndex{unique: r[1].Int() == 1}
			expressions, index.where = readIndex(c.objects[fold(r[2].Bytes())].sql)
			t.indexes = append(t.indexes, index)
		}
		p := part{column: max(int(r[4].Int()), -1), desc: r[5].Int() == 1}
		if p.collation, _ = value.CollationNamed(r[6].Bytes()); p.column < 0 && position < len(expressions) {
			p.expr = expressions[position]
		}
		index := &t.indexes[len(t.indexes)-1]
		if index.parts = append(index.parts, p); r[3].Bytes() != "pk" {
			return nil
		}
		if t.rowid = -1; withoutRowid {
			if t.key = append(t.key, p.column); !strings.EqualFold(r[6].Bytes(), t.columns[p.column].collation.String()) {
				return unsupported(fmt.Sprintf("the primary key of %s has a collation of its own", t.name))
			}
		}
		return nil
	})
}

// readIndex returns the terms of a CREATE INDEX and the conjuncts of its WHERE. A constraint's index has no text.
func readIndex(sql string) (terms, where []string) {
	parsed, _ := parser.ParseStatement(sql)
	create, ok := parsed.(*ast.CreateIndexStmt)
	if !ok && sql != "" {
		return nil, []string{sql} // It may be partial, so it gets a condition that no query has.
	} else if !ok {
		return nil, nil
	}
	s := new(statement)
	for _, term := range create.Columns {
		e := s.withoutCollate(term.Expr)
		terms = append(terms, sql[e.Pos():e.End()])
	}
	for _, e := range s.split(create.Where, ast.OpAnd) {
		where = append(where, canonical(sql[e.Pos():e.End()]))
	}
	return terms, where
}

// part returns a column under its own collation.
func (t *table) part(column int) part {
	return part{column: column, collation: t.columns[column].collation}
}

// exactly returns the columns among parts that are under their own collations.
func (t *table) exactly(parts []part) []int {
	var columns []int
	for _, p := range parts {
		if p.column >= 0 && (p.column == t.rowid || p.sameValues(t.part(p.column))) {
			columns = append(columns, p.column)
		}
	}
	return columns
}

// uniques returns the sets of columns in which no two rows are equal, the table's key first.
func (t *table) uniques() [][]int {
	sets := [][]int{t.key}
	for _, x := range t.indexes {
		if columns := t.exactly(x.parts); x.unique && x.where == nil && len(columns) == len(x.parts) {
			sets = append(sets, columns)
		}
	}
	return sets
}

// keys returns the uniques that cannot hold NULL, which any number of rows could share.
func (t *table) keys() [][]int {
	return slices.DeleteFunc(t.uniques(), func(columns []int) bool {
		return slices.ContainsFunc(columns, func(i int) bool { return !t.columns[i].notNull })
	})
}

// isUnique reports whether values for these columns pick at most one row.
func (t *table) isUnique(columns []int) bool {
	return slices.ContainsFunc(t.uniques(), func(set []int) bool { return containsAll(columns, set) })
}

func containsAll[T comparable](list, wanted []T) bool {
	return !slices.ContainsFunc(wanted, func(x T) bool { return !slices.Contains(list, x) })
}
