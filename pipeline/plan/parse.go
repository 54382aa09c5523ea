package plan

import (
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/parser"
	"github.com/sqlc-dev/meyer/token"
)

// parseSelect returns the tree of a SELECT, or nil if the parser cannot read it.
//
// The parser gives "x NOT NULL" the wrong precedence, so it is shown NOTNULL over the same bytes.
func parseSelect(sql string) *ast.SelectStmt {
	parsed, _ := parser.ParseStatement(sql)
	tree, ok := parsed.(*ast.SelectStmt)
	if !ok {
		return nil
	}
	ends := map[int]bool{}
	ast.Walk(tree, func(n ast.Node) bool {
		if check, ok := n.(*ast.NullCheckExpr); ok && check.Test == ast.TestNotNullWords {
			ends[n.End()] = true
		}
		return true
	})
	if len(ends) == 0 {
		return tree
	}
	const oneWord = "NOTNULL"
	respelt, tokens := []byte(sql), lexer.Lex(sql)
	for i, t := range tokens {
		if t.Kind == token.NULL && ends[t.End] {
			from := tokens[i-1].Pos
			copy(respelt[from:], strings.Repeat(" ", t.End-from-len(oneWord))+oneWord)
		}
	}
	return parseSelect(string(respelt))
}
