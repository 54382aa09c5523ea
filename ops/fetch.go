package ops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/syncer/syncer/internal/value"
)

// statements are the ranges of a node's rows that can be fetched. Each takes the variables, then a limit
// and an offset, and then values of its own.
type statements struct {
	all    statement
	onward statement   // From a value of the first term on.
	values statement   // Where it is at least the Floor.
	nulls  statement   // Where the first term is NULL.
	links  []statement // With the values of a link.
	byKey  statement
}

// statement is SQL, and perhaps a rival spelling that gives the same rows by another plan. See race.
type statement struct{ sql, rival string }

func newStatements(n *Node) statements {
	own := n.Vars + 3
	s := statements{all: n.selectRange("1")}
	if n.Window == Take && len(n.Order) > 0 {
		first, op := n.Order[0], ">="
		if first.Desc {
			op = "<="
		}
		s.onward = n.selectRange(fmt.Sprintf("(%s) %s ?%d", n.Cells[first.Cell], op, own))
		s.nulls = n.selectRange(fmt.Sprintf("(%s) IS NULL", n.Cells[first.Cell]))
		if n.Floor != "" {
			s.values = n.selectRange(fmt.Sprintf("unlikely((%s) >= %s)", n.Cells[first.Cell], n.Floor))
			s.onward = n.selectRange(fmt.Sprintf("unlikely((%s) %s ?%d)", n.Cells[first.Cell], op, own))
		}
	}
	for _, link := range n.Links {
		condition := link.Condition(own, func(i int) string { return n.Cells[link.Cells[i]] })
		s.links = append(s.links, statement{sql: n.selectWhere(n.ProbingWhere, condition)})
	}
	if n.Window == Cap {
		conditions := []string{"1"}
		for i, term := range n.Key {
			conditions = append(conditions, fmt.Sprintf("(%s) IS ?%d", n.Cells[term.Cell], own+i))
		}
		s.byKey.sql = n.selectWhere(n.ProbingWhere, strings.Join(conditions, " AND "))
	}
	return s
}

// Statements returns the SQL that the node can run, so that a planner can check it.
func (n *Node) Statements() (list []string) {
	if n.Reduce != nil {
		return []string{newReduce(&node{Node: n}).all}
	}
	s := newStatements(n)
	for _, each := range append(s.links, s.all, s.onward, s.values, s.nulls, s.byKey) {
		list = append(list, each.sql, each.rival)
	}
	return slices.DeleteFunc(list, func(sql string) bool { return sql == "" })
}

func (n *Node) selectRange(condition string) statement {
	s := statement{sql: n.selectWhere(n.Where, condition)}
	// TakeAll cannot stop early, and a Cap has no order to make two plans agree.
	if n.ProbingWhere != n.Where && n.Window == Take && len(n.Key) > 0 {
		s.rival = n.selectWhere(n.ProbingWhere, condition)
	}
	return s
}

func (n *Node) selectWhere(where, condition string) string {
	var sql strings.Builder
	sql.WriteString("SELECT ")
	if n.Distinct {
		sql.WriteString("DISTINCT ")
	}
	sql.WriteString(strings.Join(n.Cells, ", "))
	if n.From != "" {
		sql.WriteString(" FROM " + n.From)
	}
	// The condition comes first, so that it wins when the query's own cursor bounds the same column.
	fmt.Fprintf(&sql, " WHERE %s AND (%s) %s", condition, where, n.Grouping)
	if n.Window != Cap && len(n.Order) > 0 {
		terms := make([]string, len(n.Order))
		for i, term := range n.Order {
			terms[i] = fmt.Sprint(term.Cell+1) + direction(term.Order)
		}
		sql.WriteString(" ORDER BY " + strings.Join(terms, ", "))
	}
	fmt.Fprintf(&sql, " LIMIT ?%d OFFSET ?%d", n.Vars+1, n.Vars+2)
	return sql.String()
}

func direction(o value.Order) string {
	switch {
	case o.Desc && o.NullsLast:
		return " DESC"
	case o.Desc:
		return " DESC NULLS FIRST"
	case o.NullsLast:
		return " NULLS LAST"
	}
	return ""
}

// seek is one range to fetch.
type seek struct {
	statement
	values value.Row
	skip   int
}

// fetch calls visit with up to limit rows of a range, until it returns false.
func (n *node) fetch(env *Env, p *Partition, s seek, limit int, visit func(*row) bool) error {
	if s.rival != "" {
		return n.race(env, p, s, limit, visit)
	}
	args := slices.Concat(p.vars, value.Row{value.Int(int64(limit)), value.Int(int64(s.skip))}, s.values)
	budget := env.heldBytes()
	return env.Each(s.sql, args, func(cells value.Row) error {
		r, err := n.newRow(env, p, cells)
		if err != nil {
			return err
		}
		if budget -= r.size(); budget < 0 {
			return ErrTooLarge
		}
		if !visit(r) {
			return errEnough
		}
		return nil
	})
}

// heldBytes bounds what one partition may load, skipped rows, slack and hidden groups included.
func (e *Env) heldBytes() int { return 8 * e.MaxBytes }

// refetch fetches the rows of each dirty key in p's edit.
func (n *node) refetch(env *Env, p *Partition, visit func(*row) bool) error {
	if p.edit.everything {
		return nil
	}
	for key, values := range p.edit.dirty {
		if values == nil {
			continue
		}
		if err := n.fetch(env, p, seek{statement: n.sql.links[key[0]], values: values}, p.capacity, visit); err != nil {
			return err
		}
	}
	return nil
}

// fetchByKey returns the row of a Cap that has that key, or nil.
func (n *node) fetchByKey(env *Env, p *Partition, key string) (found *row, err error) {
	var values value.Row
	for key != "" {
		var v value.Value
		v, key = value.Order{}.CutKey(key)
		values = append(values, v)
	}
	if len(values) != len(n.Key) {
		return nil, nil // It is from before a migration.
	}
	err = n.fetch(env, p, seek{statement: n.sql.byKey, values: values}, 1, func(r *row) bool {
		found = r
		return false
	})
	return found, err
}
