// Package plan turns a SELECT into a tree of operators, or says why it must be rerun instead.
//
// It is a part of Syncer and not a library: its arguments are internal types. It is the only package that
// parses SQL. Read it in this order: resolve finds what each name means; a builder makes a node of each
// SELECT, with its shape, window and input; and edge, join and lookup find the ways from a changed row to
// the results that it can affect.
package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
)

// Query is a SELECT compiled against one Catalog. Its fields never change, and may be shared; its methods
// belong to the catalog's goroutine.
type Query struct {
	// SQL is the text as it was written, but that a NULL LIMIT or OFFSET means none.
	SQL     string
	Columns []string
	// Shape writes a row of SQL as JSON.
	Shape []ops.Piece
	// The result can change with Tables, with any commit if Anything is set, and with time if Clock is.
	Tables          []string
	Anything, Clock bool
	// Plan serves any parameters. Bind may find a better one.
	Plan     *Plan
	Warnings []string

	catalog    *Catalog
	dates, now bool     // It calls a date function; it mentions 'now'.
	counts     []string // Table-free queries for each LIMIT and OFFSET that has parameters.
	statement  *statement
	switches   []ast.Expr
	switchSQL  string
	plans      map[string]*Plan // By setting of the switches.
}

// Plan is a way to keep a query's results live.
type Plan struct {
	// Root is nil if the query must be rerun, and then Reason says why.
	Root   *ops.Node
	Reason string
	Clock  bool
	// Routing says how each table's changes find their partitions, and Indexes which would remove a scan.
	Routing, Indexes []string
}

// Compile checks a SELECT with SQLite and plans it. A fault in the text is a *sqlite.Error.
func Compile(catalog *Catalog, sql string) (*Query, error) {
	q := &Query{catalog: catalog, SQL: sql, plans: map[string]*Plan{}}
	params, err := q.check()
	if err != nil {
		return nil, err
	}
	if tree := parseSelect(sql); tree != nil {
		q.SQL = rewrite(sql, tree, nullLimits(sql, unchanged))
		q.counts, q.Warnings = findCounts(sql, tree), findWarnings(sql, tree)
	}
	q.Shape = Shape(sql, q.Columns)
	if err := q.findReads(); err != nil {
		return nil, err
	}
	if q.Clock {
		q.Plan = &Plan{Reason: "it reads the clock", Clock: true}
	} else if q.Plan, q.statement = q.plan(sql, params); q.Plan.Root != nil {
		q.switches = q.statement.findSwitches()
		q.switchSQL = switchSQL(sql, q.switches)
		// SQLite leaves out a join that it can prove idle, but operators may still walk through it.
		for _, src := range q.statement.sources {
			if src.table != nil {
				q.addTable(src.table.name)
			}
		}
	}
	return q, nil
}

// check has SQLite compile the text, and returns how many parameters it has.
func (q *Query) check() (int, error) {
	statement, err := q.catalog.prepare(q.SQL)
	if err != nil {
		return 0, err
	}
	defer statement.Close()
	if q.Columns = statement.Columns(); !statement.ReadOnly() || len(q.Columns) == 0 {
		return 0, &sqlite.Error{Message: "a live query must be a SELECT", Offset: -1}
	}
	return len(statement.Params()), checkColumns(q.SQL, q.Columns)
}

func (q *Query) plan(sql string, params int) (*Plan, *statement) {
	tree := parseSelect(sql)
	if tree == nil {
		return &Plan{Reason: "it uses syntax that only SQLite can read"}, nil
	}
	s, err := resolve(q.catalog, sql, tree, params)
	if err != nil {
		return &Plan{Reason: err.Error()}, nil
	}
	p := &planner{statement: s, env: q.catalog.env, tables: map[*table]*ops.Table{}}
	b := p.newBuilder(s.root, s.root)
	if len(s.root.outputs) != len(q.Columns) {
		b.refuse("its result columns could not be traced")
	}
	for i := 0; i < len(q.Columns) && b.err == nil; i++ {
		m := asValue
		if q.Shape[i].Format != ops.Plain {
			m = asJSON
		}
		b.emitText(q.Shape[i].Text)
		b.emit(s.root.outputs[i].expr, m)
	}
	b.emitText("}")
	if err = b.build(false); err == nil {
		err = q.catalog.verify(b.node)
	}
	if err != nil {
		return &Plan{Reason: err.Error()}, nil
	}
	plan := &Plan{Root: b.node}
	b.explain(q.catalog, plan)
	return plan, s
}

// verify has SQLite compile what a node will run, so that a plan which cannot work is never chosen.
func (c *Catalog) verify(n *ops.Node) error {
	for _, sql := range n.Statements() {
		statement, err := c.prepare(sql)
		if err != nil {
			return fmt.Errorf("SQLite refuses a part of its plan: %w", err)
		}
		statement.Close()
	}
	for _, child := range n.Children {
		if err := c.verify(child.Node); err != nil {
			return err
		}
	}
	return nil
}

// Bind returns the best plan for these parameters, or says what is wrong with them. Parameters that
// lead to the same plan get the same pointer.
func (q *Query) Bind(params value.Row) (*Plan, error) {
	env := q.catalog.env
	for _, sql := range q.counts {
		rows, err := env.Compute(sql, params...)
		if err == nil {
			_, err = ops.Count(rows[0][0], 0, 0)
		}
		if err != nil {
			return nil, err
		}
	}
	if q.dates && slices.ContainsFunc(params, func(v value.Value) bool { return meansNow(v.Bytes()) }) {
		return &Plan{Reason: "a parameter reads the clock", Clock: true}, nil
	}
	if len(q.switches) == 0 {
		return q.Plan, nil
	}
	setting, err := env.Compute(q.switchSQL, params...)
	if _, failed := errors.AsType[*sqlite.Error](err); failed {
		return q.Plan, nil // Running the query will tell whether the failure matters.
	}
	return q.planFor(setting[0][0].Bytes()), nil
}

// Typical returns the plan for when every optional filter is in force.
func (q *Query) Typical() *Plan {
	if len(q.switches) == 0 {
		return q.Plan
	}
	return q.planFor(strings.Repeat("0", len(q.switches)))
}

func (q *Query) planFor(setting string) *Plan {
	if q.plans[setting] == nil {
		if q.plans[setting], _ = q.plan(q.statement.folded(q.switches, setting), q.statement.params); q.plans[setting].Root == nil {
			q.plans[setting] = q.Plan
		}
	}
	return q.plans[setting]
}

func findCounts(sql string, tree ast.Node) []string {
	var counts []string
	ast.Walk(tree, func(n ast.Node) bool {
		if limit, ok := n.(*ast.Limit); ok {
			for _, count := range limit.Children() {
				if has(count, is[*ast.BindParam]) && !has(count, is[*ast.SelectStmt]) {
					counts = append(counts, "SELECT "+rewrite(sql, count, numbered))
				}
			}
		}
		return true
	})
	return counts
}

// has is statement.contains for a tree whose names are not resolved.
func has(n ast.Node, match func(ast.Node) bool) bool { return new(statement).contains(n, match) }
