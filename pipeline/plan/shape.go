package plan

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
)

// mode is the way in which an expression's value becomes JSON.
type mode int

const (
	asValue   mode = iota // An ordinary result column.
	asJSON                // A JSON result column: text is read as JSON.
	asParsed              // The argument of json() or jsonb(): JSONB is too.
	asElement             // An argument of json_object or its kin: JSON nests, if it was made right there.
	asForeign             // The same, but it has come out of a subquery, so that even JSON is a string.
)

var constructors = []string{"json_object", "json_array", "json_group_array", "json_group_object"}

// callJSON is call for JSON functions, and takes in their JSONB twins where m would turn those into text.
func (b *builder) callJSON(e ast.Expr, m mode, names ...string) *ast.FuncCall {
	if f, ok := b.strip(e).(*ast.FuncCall); ok && m != asJSON && slices.Contains(names, strings.Replace(fold(f.Name.Name), "jsonb", "json", 1)) {
		return f
	}
	return b.call(e, names...)
}

func (b *builder) emitText(text string) {
	b.emitPiece(ops.Piece{Text: text})
}

func (b *builder) emitPiece(piece ops.Piece) {
	shape := b.node.Shape
	if last := len(shape) - 1; last >= 0 && shape[last].Format == ops.Nothing {
		piece.Text, shape = shape[last].Text+piece.Text, shape[:last]
	}
	b.node.Shape = append(shape, piece)
}

// emit adds e to the node's shape. It takes JSON constructors apart, so that Go can write them, and makes
// children of the subqueries in them. What is left is a cell, which SQLite evaluates as it was written; a
// subquery in a cell is one more feed of the node's Join.
func (b *builder) emit(e ast.Expr, m mode) {
	e = b.strip(e)
	if inner := b.wrapped(e); inner != nil {
		b.emit(inner, m.crossed())
		return
	}
	if b.level.isDistinct() || !b.emitParts(e, m) {
		b.emitCell(e, m)
	}
}

func (m mode) readsText() bool { return m == asJSON || m == asParsed }

func (m mode) crossed() mode {
	if m == asElement {
		return asForeign
	}
	return m
}

// wrapped returns the expression behind e, if e names a column of the wrapped SELECT.
func (b *builder) wrapped(e ast.Expr) ast.Expr {
	if r, ok := b.refs[b.strip(e)]; ok && r.src.derived == b.level {
		return b.level.outputs[r.index].expr
	}
	return nil
}

func (b *builder) emitParts(e ast.Expr, m mode) bool {
	if m != asValue && m != asForeign {
		if f := b.callJSON(e, m, "json"); f != nil && b.isDocument(f.Args[0]) {
			b.emit(f.Args[0], asParsed)
			return true
		}
		if f := b.callJSON(e, m, "json_object", "json_array"); f != nil {
			return b.emitConstructor(f)
		}
	}
	otherwise := "null"
	if f := b.call(e, "coalesce", "ifnull"); f != nil && len(f.Args) == 2 {
		e, otherwise = b.strip(f.Args[0]), b.fallback(f, m)
	}
	subquery, ok := e.(*ast.SubqueryExpr)
	return ok && otherwise != "" && b.emitChild(b.levels[subquery.Select], m.crossed(), otherwise)
}

// fallback returns the JSON of the second argument of a coalesce, or "" if it is not a simple constant.
func (b *builder) fallback(f *ast.FuncCall, m mode) string {
	format := ops.Plain
	switch literal := b.strip(f.Args[1]); {
	case m.readsText() && b.isDocument(f):
		format = ops.JSON
	case m.readsText() || !is[*ast.Literal](literal) || isLiteral(literal, ast.LitBlob):
		return ""
	}
	text, _, _ := ops.AppendRow(nil, []ops.Piece{{Format: format}}, value.Row{b.evaluate(f.Args[1])})
	return string(text)
}

// isDocument reports whether e is sure to be NULL, an array or an object.
func (b *builder) isDocument(e ast.Expr) bool {
	e = b.strip(e)
	if r, ok := b.refs[e]; ok {
		return r.src.derived != nil && b.isDocument(r.src.derived.outputs[r.index].expr)
	}
	if subquery, ok := e.(*ast.SubqueryExpr); ok {
		return b.isDocument(b.levels[subquery.Select].outputs[0].expr)
	}
	if f := b.call(e, "coalesce", "ifnull"); f != nil && len(f.Args) == 2 {
		empty := b.call(f.Args[1], "json_array", "json_object")
		literal, ok := b.strip(f.Args[1]).(*ast.Literal)
		return b.isDocument(f.Args[0]) && (empty != nil && len(empty.Args) == 0 || ok && literal.Kind == ast.LitString && json.Valid([]byte(literal.Value)))
	}
	if f := b.callJSON(e, asParsed, "json"); f != nil {
		return b.isDocument(f.Args[0])
	}
	return b.callJSON(e, asParsed, constructors...) != nil
}

func (b *builder) emitConstructor(f *ast.FuncCall) bool {
	brackets, stride := "[]", 1
	if strings.HasSuffix(fold(f.Name.Name), "object") {
		brackets, stride = "{}", 2
	}
	members := slices.Collect(slices.Chunk(f.Args, stride))
	if stride == 2 && slices.ContainsFunc(members, func(m []ast.Expr) bool { return len(m) < 2 || !isLiteral(m[0], ast.LitString) }) {
		return false
	}
	b.emitText(brackets[:1])
	for i, member := range members {
		if i > 0 {
			b.emitText(",")
		}
		if stride == 2 {
			b.emitText(string(value.AppendString(nil, member[0].(*ast.Literal).Value)) + ":")
		}
		b.emit(member[stride-1], asElement)
	}
	b.emitText(brackets[1:])
	return true
}

func (b *builder) emitCell(e ast.Expr, m mode) {
	switch {
	case m == asValue:
		b.emitPiece(ops.Piece{Format: ops.Plain, Index: b.cell(e)})
	case m == asJSON:
		b.emitPiece(ops.Piece{Format: jsonFormat(e), Index: b.cell(e)})
	case m == asParsed:
		b.emitThrough("json", e)
	case m == asForeign || b.isNeverJSON(e):
		b.emitPiece(ops.Piece{Format: ops.Element, Index: b.cell(e)})
	default:
		// Only SQLite knows whether the value is marked as JSON, and json_quote writes it as a constructor would.
		b.emitThrough("json_quote", e)
	}
}

// emitThrough adds a cell that makes JSON text of e by calling a function.
func (b *builder) emitThrough(function string, e ast.Expr) {
	if b.level.isDistinct() {
		b.refuse("its JSON is made from a computed column")
	}
	call := &ast.FuncCall{Name: &ast.Ident{Name: function}, Args: []ast.Expr{e}}
	b.emitPiece(ops.Piece{Format: jsonFormat(e), Index: b.cellAs(call, function+"("+b.sql(e)+")")})
}

func (b *builder) isNeverJSON(e ast.Expr) bool {
	if c, ok := b.columnOf(e); ok {
		return c.src.table != nil && !c.info().virtual
	}
	return is[*ast.Literal](e) || b.call(e, "count", "sum", "total", "avg") != nil
}

// emitChild tries to make a node of a scalar subquery.
func (b *builder) emitChild(sub *level, m mode, otherwise string) bool {
	rows, shown, format := sub, sub.outputs[0].expr, ops.One
	if sub.isWrapper() {
		rows = sub.sources[0].derived
		if element := b.arrayElement(shown, m); element != nil && m.readsText() && len(rows.OrderBy) > 0 {
			shown, format, m = element, ops.Array, asElement
		} else if sub.isAggregate() {
			return false
		}
	}
	child := b.newBuilder(rows, sub)
	// With no order, which row comes first is up to SQLite's plan, so SQLite must evaluate the subquery.
	if len(rows.OrderBy) == 0 && !child.yieldsOneRow() {
		return false
	}
	child.emit(shown, m)
	if child.build(format == ops.One) != nil {
		return false
	}
	index, ok := b.addChild(child, false)
	if ok {
		b.emitPiece(ops.Piece{Format: format, Index: index, Otherwise: otherwise})
	}
	return ok
}

// isWrapper reports whether l does nothing to the rows of a subquery but list or aggregate them.
func (l *level) isWrapper() bool {
	return len(l.sources) == 1 && l.sources[0].derived != nil && !l.isDistinct() &&
		l.Where == nil && l.GroupBy == nil && l.Having == nil && l.OrderBy == nil && l.Limit == nil
}

// arrayElement returns x if e is json_group_array(x), which is never NULL and so ignores a coalesce.
func (b *builder) arrayElement(e ast.Expr, m mode) ast.Expr {
	if f := b.callJSON(e, m, "coalesce", "ifnull", "json"); f != nil {
		return b.arrayElement(f.Args[0], m)
	}
	if f := b.callJSON(e, m, "json_group_array"); f != nil && !f.Distinct && f.Filter == nil && f.OrderBy == nil {
		return f.Args[0]
	}
	return nil
}

func (b *builder) yieldsOneRow() bool {
	l := b.level
	if l.isAggregate() && len(l.GroupBy) == 0 {
		return true
	}
	if len(l.sources) != 1 || l.sources[0].table == nil {
		return false
	}
	src := l.sources[0]
	pinned := src.table.exactly(b.pinned(src))
	if l.isAggregate() {
		groups := b.columnsOf(src, l.GroupBy)
		return groups != nil && containsAll(pinned, groups) && !b.contains(l.SelectQuery, is[*ast.CollateExpr])
	}
	return src.table.isUnique(pinned)
}

// addChild passes child its variables, from this node's variables and cells.
func (b *builder) addChild(child *builder, witness bool) (int, bool) {
	args := make([]int, len(child.vars))
	for i, v := range child.vars {
		if args[i] = slices.Index(b.vars, v); args[i] >= 0 {
			continue
		}
		c, ok := b.columnOf(b.mention(v.column, b.level))
		if !ok || c.src.level != b.level {
			return 0, false
		}
		args[i] = len(b.vars) + b.columnCell(c)
	}
	b.children = append(b.children, child)
	b.node.Children = append(b.node.Children, ops.Child{Node: child.node, Args: args, Witness: witness})
	return len(b.children) - 1, true
}
