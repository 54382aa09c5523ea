package queries

import (
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parser gathers one file's tokens into blocks.
type parser struct {
	text    string
	adHoc   bool // SQL may come before any name line.
	blocks  []*Block
	block   *draft  // The open block, if any.
	pending []token // The open statement, without its comments.
}

// draft is a block that is still being read.
type draft struct {
	Block
	directives []directive // They are applied last, when the block's kind and parameters are known.
	numbered   int         // The highest number that a ? has so far.
	mistyped   *token      // A comment that may have been meant to open the next block.
}

func parseFile(file string, saved []byte) ([]*Block, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return nil, unreadable(file, err)
	}
	return parse(file, string(text), false)
}

func parse(file, text string, adHoc bool) ([]*Block, error) {
	p := parser{text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), adHoc: adHoc}
	tokens, err := scan(file, p.text)
	if err != nil {
		return nil, err
	}
	for _, t := range tokens {
		switch {
		case t.kind == tokenComment:
			err = p.comment(t)
		case t.text == ";":
			err = p.endStatement()
		default:
			p.pending = append(p.pending, t)
		}
		if err != nil {
			return nil, err
		}
	}
	err = p.endBlock()
	return p.blocks, err
}

// comment acts on a directive, and refuses one that is out of place. The case to fear is a
// "-- public" above a name line, which would otherwise open up the block before it.
func (p *parser) comment(t token) error {
	d := readDirective(t)
	inStatement := len(p.pending) > 0
	switch {
	case d.keyword == "":
		return nil
	case d.keyword == "name":
		return p.nameLine(d)
	case inStatement && (d.keyword == "public" || !d.wellFormed()):
		return nil // Prose, such as a label on one arm of a WHERE.
	case !inStatement && p.inHeader(t.at):
		p.block.directives = append(p.block.directives, d)
	case d.wellFormed():
		return t.at.errorf(`"-- %s" must come between its block's "-- name:" line and the SQL`, d.keyword)
	}
	return nil
}

// inHeader reports whether a block is open and has no statement yet.
func (p *parser) inHeader(at position) bool {
	if p.adHoc && p.block == nil {
		p.block = &draft{Block: Block{at: at}}
	}
	return p.block != nil && len(p.block.Statements) == 0
}

func (p *parser) nameLine(d directive) error {
	if d.mistyped || !d.startsLine {
		if len(p.pending) == 0 && p.block != nil && len(p.block.Statements) > 0 {
			p.block.mistyped = &d.token
		}
		return nil
	}
	if err := p.endBlock(); err != nil {
		return err
	}
	if !d.wellFormed() {
		return d.malformed()
	}
	p.block = &draft{Block: Block{Name: d.args[0], at: d.at}}
	return nil
}

func (p *parser) endBlock() error {
	if err := p.endStatement(); err != nil || p.block == nil {
		return err
	}
	block := &p.block.Block
	if len(block.Statements) == 0 {
		return block.at.errorf("block %q has no SQL", block.Name)
	}
	for _, d := range p.block.directives {
		if err := d.apply(block); err != nil {
			return err
		}
	}
	p.blocks, p.block = append(p.blocks, block), nil
	return nil
}

func (p *parser) endStatement() error {
	tokens := p.pending
	if len(tokens) == 0 {
		return nil
	}
	p.pending = nil
	first, last := tokens[0], tokens[len(tokens)-1]
	if !p.inHeader(first.at) && p.block == nil {
		return first.at.errorf(`this SQL has no name: put a line such as "-- name: latest" above it`)
	}
	if err := p.block.admit(tokens); err != nil {
		return err
	}
	params, err := p.block.slots(tokens)
	if err != nil {
		return err
	}
	statement := Statement{SQL: p.text[first.offset : last.offset+len(last.text)], Params: params, at: first.at}
	if p.block.Mutation {
		statement.Run = withNullCounts(statement.SQL, tokens)
	}
	p.block.Statements = append(p.block.Statements, statement)
	return nil
}

// admit checks that the block may take one more statement, and notes which kind of block it is.
func (b *draft) admit(tokens []token) error {
	if b.mistyped != nil {
		// Reading on would run this statement as part of the mutation above it.
		return b.mistyped.at.errorf(`to open a block, write "-- name: NAME" on a line of its own; otherwise reword this comment`)
	}
	verb := verbOf(tokens)
	mutation := isOneOf(verb, "INSERT", "UPDATE", "DELETE", "REPLACE")
	switch {
	case isOneOf(verb, "BEGIN", "COMMIT", "END", "ROLLBACK"):
		return verb.at.errorf("remove %s: a mutation is already one transaction", verb.text)
	case !mutation && !isOneOf(verb, "SELECT", "VALUES", "WITH"):
		return verb.at.errorf("expected SELECT, INSERT, UPDATE or DELETE, but found %.40q", verb.text)
	case len(b.Statements) > 0 && (!mutation || !b.Mutation):
		return tokens[0].at.errorf(`a SELECT must be alone in its block; give this statement its own "-- name:" line`)
	}
	b.Mutation = mutation
	return nil
}

// verbOf returns the word that says what a statement does. After WITH, that is the first verb to
// follow a table expression's closing parenthesis; without one, SQLite will name the fault.
func verbOf(tokens []token) token {
	if !isOneOf(tokens[0], "WITH") {
		return tokens[0]
	}
	depth := 0
	for i, t := range tokens {
		switch {
		case t.text == "(":
			depth++
		case t.text == ")":
			depth--
		case depth == 0 && isOneOf(t, "SELECT", "VALUES", "INSERT", "UPDATE", "DELETE", "REPLACE") && tokens[i-1].text == ")":
			return t
		}
	}
	return tokens[0]
}

func isOneOf(t token, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(t.text, word) })
}
