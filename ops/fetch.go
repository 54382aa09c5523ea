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
	all    string
	onward string   // From a value of the first term on.
	values string   // Where it is at least the Floor.
	nulls  string   // Where the first term is NULL.
	links  []string // With the values of a link.
	byKey  string
}

func newStatements(n *Node) statements {
	own := n.Vars + 3
	s := statements{all: n.selectWhere(n.Where, "1")}
	if n.Window == Take && len(n.Order) > 0 {
		first, op := n.Order[0], ">="
		if first.Desc {
			op = "<="
		}
		s.onward = n.selectWhere(n.Where, fmt.Sprintf("(%s) %s ?%d", n.Cells[first.Cell], op, own))
		s.nulls = n.selectWhere(n.Where, fmt.Sprintf("(%s) IS NULL", n.Cells[first.Cell]))
		if n.Floor != "" {
			s.values = n.selectWhere(n.Where, fmt.Sprintf("unlikely((%s) >= %s)", n.Cells[first.Cell], n.Floor))
			s.onward = n.selectWhere(n.Where, fmt.Sprintf("unlikely((%s) %s ?%d)", n.Cells[first.Cell], op, own))
		}
	}
	for _, link := range n.Links {
		s.links = append(s.links, n.selectWhere(n.LinkWhere, link.Condition(own, func(i int) string { return n.Cells[link.Cells[i]] })))
	}
	if n.Window == Cap {
		conditions := []string{"1"}
		for i, term := range n.Key {
			conditions = append(conditions, fmt.Sprintf("(%s) IS ?%d", n.Cells[term.Cell], own+i))
		}
		s.byKey = n.selectWhere(n.LinkWhere, strings.Join(conditions, " AND "))
	}
	return s
}

// Statements returns the SQL that the node can run, so that a planner can check it.
func (n *Node) Statements() []string {
	if n.Reduce != nil {
		return []string{newReduce(&node{Node: n}).all}
	}
	s := newStatements(n)
	return slices.DeleteFunc(append(s.links, s.all, s.onward, s.values, s.nulls, s.byKey), func(sql string) bool { return sql == "" })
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
	sql    string
	values value.Row
	skip   int
}

// fetch calls visit with up to limit rows of a range, until it returns false.
func (n *node) fetch(env *Env, p *Partition, s seek, limit int, visit func(*row) bool) error {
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
		if err := n.fetch(env, p, seek{sql: n.sql.links[key[0]], values: values}, p.capacity, visit); err != nil {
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
	err = n.fetch(env, p, seek{sql: n.sql.byKey, values: values}, 1, func(r *row) bool {
		found = r
		return false
	})
	return found, err
}
