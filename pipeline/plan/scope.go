package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/internal/sqlite"
)

// statement is a SELECT whose names have been resolved.
type statement struct {
	text    string
	params  int
	root    *level
	levels  map[*ast.SelectStmt]*level
	sources []*source
	refs    map[ast.Node]ref
	// aliases maps a name or number that stands for a result column to that column.
	aliases map[ast.Node]alias
}

// level is one SELECT, the whole statement or a subquery.
type level struct {
	*ast.SelectQuery
	host  *level   // The level that contains it.
	outer *level   // The nearest level whose names it can see. A FROM's subquery skips its host.
	site  ast.Expr // The scalar subquery, EXISTS or IN that it is the body of, if any.
	inOn  *source  // The source in whose ON it stands, if any.

	sources    []*source
	outputs    []output
	aggregates []*ast.FuncCall
	// facts are true of every row that it yields: the conjuncts of its WHERE and of its inner joins.
	facts []ast.Expr
	// loose is the equality of an IN whose NULL is told from its false, as under NOT.
	loose ast.Expr
	// strict is the equality of an IN whose NULL is as good as false.
	strict ast.Expr
	// ownGroup lists the columns that it groups by, if it is an IN that only the tested row's group can satisfy.
	ownGroup []int
}

type output struct {
	name    string
	aliased bool
	expr    ast.Expr
}

// source is one item of a FROM: a table, a subquery or json_each.
type source struct {
	level   *level
	name    string
	columns []columnInfo
	table   *table
	derived *level
	// optional is true on the right of a LEFT JOIN, and on then holds the conjuncts of its ON.
	optional bool
	on       []ast.Expr
	together []*source // The sources that are missing whenever it is, itself included.
	merged   []int     // Columns that a USING has merged into an earlier source's.
	used     []int
}

type column struct {
	src   *source
	index int
}

// ref is a mention of a column, at some level.
type ref struct {
	column
	at *level
}

type alias struct {
	expr ast.Expr
	at   *level
}

func (c column) info() columnInfo { return c.src.columns[c.index] }

func (c column) String() string { return sqlite.Quote(c.src.name) + "." + sqlite.Quote(c.info().name) }

// key returns the columns that identify a row of a table or of json_each.
func (s *source) key() []int {
	if s.table != nil {
		return s.table.key
	}
	return []int{len(s.columns) - 1}
}

// conditions returns what a row of s must satisfy to have any bearing on its level's result.
func (s *source) conditions() []ast.Expr {
	if s.optional {
		return s.on
	}
	return s.level.facts
}

// within reports whether l is top or lies inside it.
func (l *level) within(top *level) bool {
	for ; l != nil; l = l.host {
		if l == top {
			return true
		}
	}
	return false
}

func (l *level) isAggregate() bool { return len(l.aggregates) > 0 || len(l.GroupBy) > 0 }

func (l *level) readsSubquery() bool {
	return slices.ContainsFunc(l.sources, func(s *source) bool { return s.derived != nil })
}

func (l *level) isDistinct() bool { return l.Distinct == ast.DistinctDistinct }

// mention returns a new expression that refers to c.
func (s *statement) mention(c column, at *level) ast.Expr {
	e := &ast.Ident{Name: c.info().name}
	s.bind(e, c, at)
	return e
}

func (s *statement) bind(e ast.Node, c column, at *level) {
	if s.refs[e] = (ref{c, at}); !slices.Contains(c.src.used, c.index) {
		c.src.used = append(c.src.used, c.index)
	}
}

// strip removes what has no meaning of its own: parentheses, and the names of result columns.
func (s *statement) strip(e ast.Expr) ast.Expr {
	for {
		if paren, ok := e.(*ast.ParenExpr); ok {
			e = paren.X
		} else if a, ok := s.aliases[e]; ok {
			e = a.expr
		} else {
			return e
		}
	}
}

// columnOf returns the column that e is, looking through subqueries in FROM that only pass it on.
func (s *statement) columnOf(e ast.Expr) (column, bool) {
	r, ok := s.refs[s.strip(e)]
	if ok && r.src.derived != nil {
		return s.columnOf(r.src.derived.outputs[r.index].expr)
	}
	return r.column, ok
}

// walk visits n and all below it until visit returns false, following names of result columns.
func (s *statement) walk(n ast.Node, visit func(ast.Node) bool) {
	ast.Walk(n, func(n ast.Node) bool {
		if a, ok := s.aliases[n]; ok {
			s.walk(a.expr, visit)
			return false
		}
		return visit(n)
	})
}

// contains reports whether anything in n, subqueries included, matches.
func (s *statement) contains(n ast.Node, match func(ast.Node) bool) (found bool) {
	s.walk(n, func(n ast.Node) bool {
		found = found || match(n)
		return !found
	})
	return found
}

// split returns the operands of a chain of ANDs or of ORs. e may be nil.
func (s *statement) split(e ast.Expr, op ast.Operator) []ast.Expr {
	if e == nil {
		return nil
	}
	if b, ok := s.strip(e).(*ast.BinaryExpr); ok && b.Op == op {
		return append(s.split(b.X, op), s.split(b.Y, op)...)
	}
	return []ast.Expr{s.strip(e)}
}

// call returns e if it is a call of one of the named functions, and else nil.
func (s *statement) call(e ast.Expr, names ...string) *ast.FuncCall {
	if f, ok := s.strip(e).(*ast.FuncCall); ok && slices.Contains(names, fold(f.Name.Name)) {
		return f
	}
	return nil
}

func is[T ast.Node](n ast.Node) bool {
	_, ok := n.(T)
	return ok
}
