package plan

import (
	"fmt"
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
)

// planner holds what the nodes of one plan share.
type planner struct {
	*statement
	env    *ops.Env
	tables map[*table]*ops.Table
}

// builder turns one level into a node.
type builder struct {
	*planner
	level *level
	// top is level, or the SELECT around it that does nothing but turn its rows into JSON.
	top  *level
	node *ops.Node
	vars []variable
	// cells holds the expression of each of the node's cells.
	cells    []ast.Expr
	children []*builder
	feeds    []*source // By the node's Feeds.
	linked   []*source // By its Links.
	err      error

	routing []string // For explain.
	needs   []need
}

// variable is a parameter by number, or else a column of an outer node.
type variable struct {
	param int
	column
}

func (p *planner) newBuilder(l, top *level) *builder {
	b := &builder{planner: p, level: l, top: top, node: &ops.Node{Routes: []ops.Route{nil}}}
	if top == p.root {
		for i := range p.params {
			b.vars = append(b.vars, variable{param: i + 1})
		}
	}
	p.walk(top.SelectQuery, func(n ast.Node) bool {
		if v, ok := b.variableOf(n); ok && !slices.Contains(b.vars, v) {
			b.vars = append(b.vars, v)
		}
		return true
	})
	b.node.Vars = len(b.vars)
	// The rows of a subquery have no key, but a single row of aggregates needs none.
	isTotal := l == p.root && l.isAggregate() && len(l.GroupBy) == 0
	if !isTotal && l.readsSubquery() {
		b.refuse("it selects from a subquery")
	}
	isOuter := func(e ast.Expr) bool { v, ok := b.variableOf(e); return ok && v.param == 0 }
	if !p.substitutable(top.SelectQuery, isOuter) {
		b.refuse("it compares an outer column by rules that a parameter lacks")
	}
	return b
}

func (b *builder) refuse(why string) { b.fail(unsupported(why)) }

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *builder) variableOf(n ast.Node) (variable, bool) {
	if param, ok := n.(*ast.BindParam); ok {
		return variable{param: param.Number}, true
	}
	if r, ok := b.refs[n]; ok && !r.src.level.within(b.top) {
		return variable{column: r.column}, true
	}
	return variable{}, false
}

func (b *builder) isVariable(n ast.Node) bool {
	_, ok := b.variableOf(n)
	return ok
}

// build plans all but the shape, which the caller has emitted. single says that only the first row counts.
func (b *builder) build(single bool) error {
	if b.err != nil {
		return b.err
	}
	l, n := b.level, b.node
	n.Where = "1"
	if l.Where != nil {
		n.Where = b.sql(l.Where)
	}
	if len(l.From) > 0 {
		items := make([]ast.Node, len(l.From))
		for i, item := range l.From {
			items[i] = item
		}
		n.From = rewriteParts(b.text, l.From[0].Pos(), l.From[len(l.From)-1].End(), items, b.replacer())
	}
	b.planWindow(single)
	b.planInput()
	if n.ProbingWhere = n.Where; l.Where != nil {
		n.ProbingWhere = b.probingWhere()
		b.narrowLoads()
	}
	if len(n.Cells) == 0 {
		b.cellAs(&ast.Literal{Kind: ast.LitNull}, "NULL") // A SELECT needs a column.
	}
	b.label()
	return b.err
}

// sql returns e as the node's statements spell it.
func (b *builder) sql(e ast.Node) string { return rewrite(b.text, e, b.replacer()) }

func (b *builder) replacer() replacer {
	return nullLimits(b.text, func(n ast.Node) string {
		if v, ok := b.variableOf(n); ok {
			return fmt.Sprintf("?%d", slices.Index(b.vars, v)+1)
		}
		if a, ok := b.aliases[n]; ok && a.at == b.level {
			return "(" + b.sql(a.expr) + ")"
		}
		if deduced, ok := n.(*ast.BinaryExpr); ok && n.End() == 0 {
			return fmt.Sprintf("(%s) = (%s)", b.sql(deduced.X), b.sql(deduced.Y))
		}
		switch r, ok := b.refs[n]; {
		case ok && r.src.derived == b.level:
			return b.unwrap(r)
		case ok && r.at == b.level && (r.src.name != "" || n.End() == 0):
			return r.String()
		}
		return ""
	})
}

// unwrap spells a column of the wrapped SELECT as the table's column that it passes on.
func (b *builder) unwrap(r ref) string {
	c, ok := b.columnOf(b.level.outputs[r.index].expr)
	if !ok || c.src.level != b.level {
		b.refuse("its JSON is made from a computed column")
		return "NULL"
	}
	for l := r.at; l != b.top; l = l.host {
		if slices.ContainsFunc(l.sources, func(s *source) bool { return fold(s.name) == fold(c.src.name) }) {
			b.refuse("a subquery hides the name " + c.src.name)
		}
	}
	return c.String()
}

// cell returns the index of the cell that holds e, adding it if need be.
func (b *builder) cell(e ast.Expr) int { return b.cellAs(e, b.sql(b.strip(e))) }

func (b *builder) cellAs(e ast.Expr, sql string) int {
	i := slices.Index(b.node.Cells, sql)
	if i < 0 {
		i = len(b.cells)
		b.node.Cells, b.cells = append(b.node.Cells, sql), append(b.cells, e)
	}
	return i
}

func (b *builder) columnCell(c column) int { return b.cell(b.mention(c, b.level)) }

// columnIn returns which of src's columns e is, or -1.
func (b *builder) columnIn(src *source, e ast.Expr) int {
	if c, ok := b.columnOf(e); ok && c.src == src {
		return c.index
	}
	return -1
}

// isConstant reports whether e has one value for a whole partition, and no affinity that a value would lack.
func (b *builder) isConstant(e ast.Expr) bool {
	return (b.isVariable(b.withoutCollate(e)) || b.affinityOf(e) == value.AffinityNone) && !b.contains(e, func(n ast.Node) bool {
		_, isColumn := b.refs[n]
		return isColumn && !b.isVariable(n) || isAggregateCall(n) || is[*ast.SelectStmt](n) || is[*ast.VectorExpr](n)
	})
}

// operand returns the index of a constant expression's operand.
func (b *builder) operand(e ast.Expr, affinity value.Affinity) int {
	operand := ops.Operand{Affinity: affinity}
	if v, ok := b.variableOf(b.withoutCollate(e)); ok {
		operand.Var = slices.Index(b.vars, v) + 1
	} else if b.contains(e, b.isVariable) {
		operand.SQL = "SELECT " + b.sql(e)
	} else {
		operand.Constant = b.evaluate(e)
	}
	return b.addOperand(operand)
}

func (b *builder) addOperand(operand ops.Operand) int {
	if !slices.Contains(b.node.Operands, operand) {
		b.node.Operands = append(b.node.Operands, operand)
	}
	return slices.Index(b.node.Operands, operand)
}

// evaluate returns the value of an expression that has no columns and no variables.
func (b *builder) evaluate(e ast.Expr) value.Value {
	rows, err := b.env.Compute("SELECT " + b.sql(e))
	if err != nil {
		b.fail(err)
		return value.Value{}
	}
	return rows[0][0]
}

// aliased returns a FROM item that reads name as src.
func aliased(name string, src *source) string { return name + " AS " + sqlite.Quote(src.name) }
