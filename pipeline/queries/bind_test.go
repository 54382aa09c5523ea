package queries_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/syncer/syncer/pipeline/queries"
)

// outcome shows a result, or an error with the code that a client would get.
func outcome(result any, err error) string {
	if failure, ok := errors.AsType[*queries.Error](err); ok {
		return failure.Code + ": " + failure.Message
	}
	return fmt.Sprint(result, err)
}

func TestBind(t *testing.T) {
	const board = "-- default: limit = 50\nSELECT :wiki, :auth_sub, :wiki LIMIT :limit"
	for _, c := range []struct{ sql, params, claims, want string }{
		{board, `{"wiki": "en"}`, `{"sub": 7}`, `[["en" 7 50]] <nil>`},
		{board, `{"wiki": true, "limit": null}`, `null`, `[[1 null null]] <nil>`},
		{board, `{"wiki": [1, 2]}`, `{"wiki": "de", "limit": 1}`, `[["[1,2]" null 50]] <nil>`},
		{board, `{}`, `{"wiki": "de"}`, `bad_params: missing parameter "wiki"`},
		{board, `{"wiki": 1, "limt": 2}`, `null`, `bad_params: unknown parameter "limt"; did you mean "limit"?`},
		{board, `{"wiki": 1, "": 2}`, `null`, `bad_params: unknown parameter ""`},
		{board, `{"wiki": 1, "auth_sub": 2}`, `null`, `bad_params: "auth_sub" comes from the verified identity; a client cannot supply it`},
		{board, `{"wiki": {"$blob": 1}}`, `null`, `bad_params: parameter "wiki": "$blob" must hold a base64 string`},
		{"SELECT :auth_sub, ?, ?", `{"1": "a", "2": "b"}`, `{"sub": "me"}`, `[["me" "a" "b"]] <nil>`},
		{"SELECT ?3, ?1, ?, @x, $x", `{"1": 1, "3": 3, "4": 4, "x": 5}`, `null`, `[[1 null 3 4 5 5]] <nil>`},
		{"DELETE FROM a WHERE ?; DELETE FROM b WHERE ?", `{"1": 1, "2": 2}`, `null`, `[[1] [2]] <nil>`},
		{`SELECT ':a', ":b", [:c], a$d -- :e`, `null`, `null`, `[[]] <nil>`},
	} {
		var params map[string]json.RawMessage
		var claims queries.Claims
		if err := errors.Join(json.Unmarshal([]byte(c.params), &params), json.Unmarshal([]byte(c.claims), &claims)); err != nil {
			t.Fatal(err)
		}
		if got := outcome(mustParse(t, "-- name: a\n"+c.sql).Blocks[0].Bind(params, claims)); got != c.want {
			t.Errorf("%s with %s\n got %s\nwant %s", c.sql, c.params, got, c.want)
		}
	}
}

func TestFindKeepsQueriesAndMutationsApart(t *testing.T) {
	set := mustParse(t, clean)
	if block, err := set.Find("rename", true); err != nil || block != set.Blocks[1] {
		t.Errorf("got %v, %v", block, err)
	}
	for name, want := range map[string]string{
		"rename":                   `"rename" is a mutation, not a query`,
		"renam":                    `no query named "renam"`,
		"latst":                    `no query named "latst"; did you mean "latest"?`,
		"LATEST":                   `no query named "LATEST"; did you mean "latest"?`,
		strings.Repeat("x", 1<<20): `no query named "` + strings.Repeat("x", 80) + `"`,
	} {
		if got := outcome(set.Find(name, false)); got != "unknown_query: "+want {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
}

func TestAdHocTakesOneSelectOnly(t *testing.T) {
	block, err := queries.AdHoc("-- public\n-- default: n = 1\nSELECT :n;")
	if err != nil || block.Public || block.Statements[0].SQL != "SELECT :n" || len(block.Defaults) != 1 {
		t.Errorf("got %+v, %v", block, err)
	}
	for _, sql := range []string{
		"", "DELETE FROM t", "SELECT 1; DELETE FROM t", "WITH a AS (SELECT 1) DELETE FROM t",
		"ATTACH 'x' AS x", "PRAGMA user_version = 1", "SELECT 1\n-- name: b\nSELECT 2",
	} {
		if got := outcome(queries.AdHoc(sql)); !strings.HasPrefix(got, "query_failed: ") {
			t.Errorf("%q: got %s", sql, got)
		}
	}
}
