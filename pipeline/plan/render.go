package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/token"
)

// replacer returns new text for a node, or "" to leave it to its parts.
type replacer func(ast.Node) string

// rewrite returns the text of n as it was typed, but for the parts that are replaced. Keeping the user's
// text means that SQLite reads it as it read the original.
func rewrite(text string, n ast.Node, replace replacer) string {
	if replaced := replace(n); replaced != "" {
		return replaced
	}
	return rewriteParts(text, n.Pos(), n.End(), n.Children(), replace)
}

func rewriteParts(text string, from, to int, parts []ast.Node, replace replacer) string {
	slices.SortFunc(parts, func(a, b ast.Node) int { return a.Pos() - b.Pos() })
	var out strings.Builder
	for _, part := range parts {
		if part.Pos() < from || part.End() > to {
			continue
		}
		rewritten := rewrite(text, part, replace)
		if rewritten != text[part.Pos():part.End()] && len(part.Children()) == 0 {
			rewritten = " " + rewritten + " " // It must not run into the tokens beside it.
		}
		out.WriteString(text[from:part.Pos()] + rewritten)
		from = part.End()
	}
	return out.String() + text[from:to]
}

// nullLimits adds to replace that a LIMIT or OFFSET which is NULL means none, where SQLite would fail.
func nullLimits(text string, replace replacer) replacer {
	var self replacer
	self = func(n ast.Node) string {
		limit, ok := n.(*ast.Limit)
		if !ok {
			return replace(n)
		}
		return rewriteParts(text, limit.Pos(), limit.End(), limit.Children(), func(count ast.Node) string {
			if isLiteral(count, ast.LitInteger) {
				return ""
			}
			return fmt.Sprintf(" coalesce(%s, -1) ", rewrite(text, count, self))
		})
	}
	return self
}

// numbered writes each parameter with its number, so that text can be cut or moved.
func numbered(n ast.Node) string {
	if param, ok := n.(*ast.BindParam); ok {
		return fmt.Sprintf("?%d", param.Number)
	}
	return ""
}

func unchanged(ast.Node) string { return "" }

// oneLine returns SQL without its comments, and with at most one space between tokens.
func oneLine(sql string) string {
	var out strings.Builder
	var last token.Token
	for _, t := range lexer.Lex(sql) {
		if out.Len() > 0 && t.Pos > last.End && t.End > t.Pos && last.Kind != token.LP && t.Kind != token.RP && t.Kind != token.COMMA {
			out.WriteByte(' ')
		}
		out.WriteString(t.Text(sql))
		last = t
	}
	return out.String()
}
