package plan

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/token"

	"github.com/syncer/syncer/internal/sqlite"
)

var dateFunctions = []string{"date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"}

// findReads works out what can change a query's result. It needs no syntax tree, so it serves every query.
func (q *Query) findReads() error {
	// The compiled program names every b-tree that it opens, through any views. It is compiled afresh, as an
	// EXPLAIN that stayed prepared would not notice a change of schema.
	program, err := q.catalog.prepare("EXPLAIN " + q.SQL)
	if err != nil {
		return err
	}
	defer program.Close()
	pages := map[int64]bool{}
	err = program.Each(nil, func(op *sqlite.Stmt) error {
		const opcode, rootPage, database = 1, 3, 4
		if name := op.Value(opcode).Bytes(); (name == "OpenRead" || name == "ReopenIdx") && op.Value(database).Int() == 0 {
			pages[op.Value(rootPage).Int()] = true
		}
		return nil
	})
	for _, o := range q.catalog.objects {
		if pages[o.rootPage] {
			q.addTable(o.owner)
		}
	}
	q.scan(q.SQL, false, map[string]bool{})
	slices.Sort(q.Tables)
	return err
}

func (q *Query) addTable(name string) {
	if name = q.catalog.objects[fold(name)].name; !slices.Contains(q.Tables, name) {
		q.Tables = append(q.Tables, name)
	}
}

// scan looks through a query, and through the views and virtual tables that it names, for what a program
// does not show: the clock, and the tables behind a virtual one. All that a virtual table names counts as
// read, which covers an FTS5 index whose content is another table's.
func (q *Query) scan(sql string, virtual bool, seen map[string]bool) {
	tokens := lexer.Lex(sql)
	for i, t := range tokens {
		word := fold(strings.Trim(t.Text(sql), "\"'`[]"))
		q.now = q.now || len(word) < t.End-t.Pos && meansNow(word) && !isModifier(sql, tokens[:i])
		q.scanClock(word, tokens[i:])
		q.Anything = q.Anything || word == "dbstat" || word == "sqlite_dbpage" || strings.HasPrefix(word, "pragma_")
		o, known := q.catalog.objects[word]
		if virtual && known && o.kind == "table" && !o.isVirtual() {
			q.addTable(o.name)
		}
		if seen[word] || o.kind != "view" && !o.isVirtual() {
			continue
		}
		seen[word] = true
		q.scan(o.sql, virtual || o.isVirtual(), seen)
		for name, shadow := range q.catalog.objects {
			if o.isVirtual() && shadow.kind == "table" && !shadow.isVirtual() && strings.HasPrefix(name, word+"_") {
				q.addTable(name)
			}
		}
	}
}

func (q *Query) scanClock(word string, from []token.Token) {
	kind := func(i int) token.Kind { return from[min(i, len(from)-1)].Kind }
	if slices.Contains(dateFunctions, word) && kind(1) == token.LP {
		q.dates = true
		// With no time given, they use the present.
		q.Clock = q.Clock || kind(2) == token.RP || word == "strftime" && kind(3) == token.RP
	}
	q.Clock = q.Clock || kind(0) == token.CTIME_KW || q.dates && q.now
}

// isModifier reports whether the token after these is an argument of a date function that follows its time.
// There 'subsec' asks for fractions, and not for the present.
func isModifier(sql string, before []token.Token) bool {
	depth, commas := 0, 0
	for i := len(before) - 1; i > 0; i-- {
		switch kind := before[i].Kind; {
		case kind == token.COMMA && depth == 0:
			commas++
		case kind == token.RP:
			depth++
		case kind == token.LP && depth > 0:
			depth--
		case kind == token.LP:
			name := fold(before[i-1].Text(sql))
			return slices.Contains(dateFunctions, name) && (commas > 1 || commas == 1 && name != "strftime" && name != "timediff")
		}
	}
	return false
}

func meansNow(text string) bool {
	return slices.Contains([]string{"now", "subsec", "subsecond"}, fold(text))
}
