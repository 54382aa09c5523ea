package pipeline

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/pipeline/queries"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the differential test")
	seeds     = flag.Uint64("seeds", 12, "how many seeds it runs")
	commits   = flag.Int("commits", 60, "how many commits it makes for each")
	shapes    = flag.Int("queries", 8, "how many queries it makes for each")
)

// TestViewsMatchSQLite compares every view of random queries with SQLite after each random commit, while
// subscribers come and go.
func TestViewsMatchSQLite(t *testing.T) {
	var total coverage
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { differ(t, seed, &total) })
	}
	if t.Logf("%+v", total); total.withRows < total.checks/3 || total.reloads > total.checks/10 {
		t.Error("too few views had rows that operators kept up to date")
	}
}

type coverage struct{ commits, checks, withRows, reloads int }

type binding struct {
	*held
	genQuery
	block *queries.Block
	args  map[string]json.RawMessage
}

func differ(t *testing.T, seed uint64, total *coverage) {
	g := &gen{Rand: rand.New(rand.NewPCG(seed, 0))}
	schema := g.schema()
	var text strings.Builder
	generated := make([]genQuery, *shapes)
	for i := range generated {
		generated[i] = g.query()
		fmt.Fprintf(&text, "-- name: q%d\n%s;\n", i, generated[i].sql)
	}
	fill := ""
	for range 8 {
		fill += g.transaction() + ";"
	}
	r := newRig(t, schema+fill, text.String(), Options{})
	for i, e := range must(Explain(r.db, r.Queries())) {
		if e.Mode != "incremental" {
			t.Errorf("%s\nis rerun because %s", generated[i].sql, e.Reason)
		}
	}
	// SQLite's automatic indexes are left out of the oracle: they are built without regard to some collations.
	r.write("PRAGMA automatic_index = OFF")
	c := r.connect()
	subscribe := func(i int) *binding {
		b := &binding{genQuery: generated[i], block: r.Queries().Blocks[i], args: map[string]json.RawMessage{}}
		for _, name := range b.block.Params {
			b.args[name] = json.RawMessage(g.argument(name))
		}
		b.held = c.ask(Request{Name: b.block.Name, Params: b.args}, nil)
		return b
	}
	var bindings []*binding
	for i, block := range r.Queries().Blocks {
		for range 1 + min(4, 3*len(block.Params)) {
			bindings = append(bindings, subscribe(i))
		}
	}
	last := "the load"
	for round := range *commits {
		c.sync()
		for i, b := range bindings {
			// A subscription that failed at once has ended, perhaps before the last commit.
			ended := b.err != nil && b.last.ID == 0
			if problem := b.check(r.db); problem != "" && (!ended || round == 0) {
				t.Fatalf("%s%s\nwith %s\nafter %s\n%s", schema, b.sql, must(json.Marshal(b.args)), last, problem)
			}
			total.checks++
			if rows, _ := b.rows.([]any); len(rows) > 0 {
				total.withRows++
			}
			if ended || g.chance(1) {
				c.unsub(b.held)
				bindings[i] = subscribe(slices.Index(r.Queries().Blocks, b.block))
			}
		}
		last = g.transaction()
		r.write(last)
	}
	total.commits, total.reloads = total.commits+*commits, total.reloads+r.metric("reloads_total")
	c.Close()
	r.connect().sync()
	if partitions, rows := r.metric("operator_partitions"), r.metric("operator_rows"); partitions != 0 || rows != 0 {
		t.Errorf("%d partitions and %d rows are left", partitions, rows)
	}
}

// ask returns SQLite's own answer, with each row as a client would hold it.
func (b *binding) ask(db *sqlite.Conn, sql string) (rows []any, err error) {
	statement, err := db.Cached(sql)
	if err != nil {
		panic(fmt.Sprint(err, sql))
	}
	var args value.Row
	for _, name := range statement.Params() {
		if name == "" {
			args = must(b.block.Bind(b.args, nil))[0]
			break
		}
		args = append(args, must(value.FromJSON(b.args[name[1:]])))
	}
	err = statement.Each(args, func(s *sqlite.Stmt) error {
		row := map[string]any{}
		for i, name := range s.Columns() {
			row[name] = decode(s.Value(i).String())
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func (b *binding) check(db *sqlite.Conn) (problem string) {
	// After an error in a row that is held but not shown, the text is run as it stands, ties and all.
	if b.oracle != "" && b.compare(db, b.oracle) == "" {
		return ""
	}
	return b.compare(db, b.sql)
}

func (b *binding) compare(db *sqlite.Conn, sql string) (problem string) {
	want, err := b.ask(db, sql)
	pool := want
	if b.pool != "" && err == nil {
		pool, err = b.ask(db, b.pool)
	}
	if err != nil {
		return "" // Whether SQLite meets the row that it fails on depends on its plan.
	}
	if b.err != nil {
		return "the view failed: " + b.err.Message
	}
	got := b.rows.([]any)
	agrees := len(got) == len(want)
	for i := 0; i < len(got) && agrees; i++ {
		if b.pool == "" {
			agrees = b.same(got[i], want[i])
		} else if at := slices.IndexFunc(pool, func(row any) bool { return b.same(got[i], row) }); at < 0 {
			agrees = false
		} else {
			pool = slices.Delete(slices.Clone(pool), at, at+1)
		}
	}
	if agrees {
		return ""
	}
	return fmt.Sprintf("client: %s\nSQLite: %s", b.held, must(json.Marshal(want)))
}

func (b *binding) same(got, want any) bool {
	if text, ok := want.(string); ok {
		if s, ok := got.(string); ok {
			return s == text || b.folds && strings.EqualFold(strings.TrimRight(s, " "), strings.TrimRight(text, " "))
		}
		if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") {
			return false
		}
		want = decode(text)
	}
	switch want := want.(type) {
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, b.same)
	case map[string]any:
		object, ok := got.(map[string]any)
		for name := range want {
			ok = ok && b.same(object[name], want[name])
		}
		return ok && len(object) == len(want)
	case json.Number:
		number, ok := got.(json.Number)
		if !ok || !b.folds && !strings.ContainsAny(string(number+want), ".e") {
			return got == want
		}
		return math.Abs(must(number.Float64())-must(want.Float64())) <= 1e-12*math.Abs(must(want.Float64()))
	}
	return got == want
}
