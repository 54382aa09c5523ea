package queries_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/syncer/syncer/pipeline/queries"
)

const clean = `-- The wiki's queries.

-- name: latest
-- public
-- refresh: 10s
-- default: n = 50
SELECT id, 'é;
-- name: quoted' AS odd /* ;
-- name: commented */
  FROM page WHERE wiki = :wiki LIMIT :n;

-- name: rename
UPDATE page SET title = :title WHERE owner = :auth_sub;
WITH t(x) AS (SELECT :title) INSERT INTO log SELECT x FROM t;
`

const cleanBlocks = `latest mutation=false public=true refresh=10s [wiki n] map[n:50]
  "SELECT id, 'é;\n-- name: quoted' AS odd /* ;\n-- name: commented */\n  FROM page WHERE wiki = :wiki LIMIT :n" ["wiki" "n"]
rename mutation=true public=false refresh=0s [title] map[]
  "UPDATE page SET title = :title WHERE owner = :auth_sub" ["title" "auth_sub"]
  "WITH t(x) AS (SELECT :title) INSERT INTO log SELECT x FROM t" ["title"]
`

func describe(set *queries.Set) string {
	var out strings.Builder
	for _, b := range set.Blocks {
		fmt.Fprintf(&out, "%s mutation=%t public=%t refresh=%s %v %v\n", b.Name, b.Mutation, b.Public, b.Refresh, b.Params, b.Defaults)
		for _, s := range b.Statements {
			fmt.Fprintf(&out, "  %q %q\n", s.SQL, s.Params)
		}
	}
	return out.String()
}

func mustParse(t *testing.T, text string) *queries.Set {
	t.Helper()
	set, err := queries.Parse("q.sql", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestFilesAsPeopleSaveThemReadTheSame(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(replace("\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"clean":                clean,
		"CRLF":                 replace("\n", "\r\n"),
		"CR":                   replace("\n", "\r"),
		"byte-order mark":      "\ufeff" + clean,
		"two files joined":     replace("-- name: rename", "\ufeff-- name: rename"),
		"UTF-16LE":             utf16(unicode.LittleEndian),
		"UTF-16BE":             utf16(unicode.BigEndian),
		"Latin-1 in a comment": replace("wiki's", "caf\xe9's"),
		"other case":           replace("name: l", "Name: l", "name: r", "NAME: r", "public", "Public", "default", "DEFAULT"),
		"sqlc suffixes":        replace("latest", "latest :many", "rename", "rename :exec"),
		"no semicolons":        replace(":n;", ":n", "FROM t;\n", "FROM t"),
		"spare semicolons":     replace(":n;", ":n;;\n;"),
		"tight":                replace("-- name: l", "--name:l", "-- default: n = 50", "--default:n=50"),
		"loose":                replace("-- name: latest", " \t--- name :\u00a0latest  ", "-- public", "--  public\t", "n = 50", ":n  =  50 "),
		"remarks":              replace("latest", "latest -- the front page", "10s", "10s -- cheap", ":n;", ":n; -- public pages"),
		"prose":                replace("-- name: rename", "-- Named for its job.\n-- name: rename\n-- Public pages too.\n-- Note: slow\n-----"),
		"a block switched off": replace("-- name: rename", "-- -- name: old\n-- -- public\n-- SELECT 1;\n-- name: rename"),
	} {
		t.Run(name, func(t *testing.T) {
			if got := describe(mustParse(t, text)); got != cleanBlocks {
				t.Errorf("got\n%s", got)
			}
		})
	}
}

func TestFaultsAreNamedWithTheirPlace(t *testing.T) {
	const a, write = "-- name: a\n", "DELETE FROM t;\n"
	for text, want := range map[string]string{
		"-- nothing yet\n":                                "q.sql holds no queries",
		"\n SELECT 1":                                     "q.sql:2:2: this SQL has no name",
		a + "-- name: b\nSELECT 1":                        `q.sql:1:1: block "a" has no SQL`,
		a + "SELECT 1;\n" + a + write:                     `q.sql:3:1: the name "a" is already used at q.sql:1:1`,
		"-- name:\nSELECT 1":                              `q.sql:1:1: cannot read "-- name:"`,
		"-- name: two words\nSELECT 1":                    `q.sql:1:1: cannot read "-- name: two words"`,
		a + "SELECT 1; SELECT 2":                          "q.sql:2:11: a SELECT must be alone",
		a + write + "SELECT 2":                            "q.sql:3:1: a SELECT must be alone",
		a + "SELECT 1;\n" + write:                         "q.sql:3:1: a SELECT must be alone",
		a + "DROP TABLE t":                                `q.sql:2:1: expected SELECT, INSERT, UPDATE or DELETE, but found "DROP"`,
		a + write + "PRAGMA foreign_keys = 0":             `q.sql:3:1: expected SELECT, INSERT, UPDATE or DELETE, but found "PRAGMA"`,
		a + "begin;\n" + write:                            "q.sql:2:1: remove begin",
		a + "SELECT 'é', 'x":                              "q.sql:2:13: this ' is never closed",
		a + "SELECT 1 /*/\n-- name: b":                    "q.sql:2:10: this comment is never closed",
		a + "SELECT 'caf\xe9'":                            "q.sql:2:8: this text is not UTF-8",
		a + "DELETE FROM t\x00 WHERE 0":                   "q.sql:2:14: this is not a text file",
		a + write + "-- nmae: b\n" + write:                "q.sql:3:1: to open a block",
		a + write + "-- name b\n" + write:                 "q.sql:3:1: to open a block",
		a + write + "-- name = b\n" + write:               "q.sql:3:1: to open a block",
		a + write + "/* name: b */\n" + write:             "q.sql:3:1: to open a block",
		a + "DELETE FROM t; " + a + write:                 "q.sql:2:16: to open a block",
		a + write + "-- public\n" + a:                     `q.sql:3:1: "-- public" must come between`,
		"-- public\n" + a + write:                         `q.sql:1:1: "-- public" must come between`,
		a + "SELECT 1\n-- refresh: 1s\n":                  `q.sql:3:1: "-- refresh" must come between`,
		a + "-- public: false\n" + write:                  `q.sql:2:1: cannot read "-- public: false"`,
		a + "-- pubic\n" + write:                          `q.sql:2:1: cannot read "-- pubic": write it like "-- public"`,
		a + "-- refersh: 1s\nSELECT 1":                    `q.sql:2:1: cannot read "-- refersh: 1s"`,
		a + "-- refresh 1s\nSELECT 1":                     `q.sql:2:1: cannot read "-- refresh 1s"`,
		a + "-- refresh: 10\nSELECT 1":                    `q.sql:2:1: "10" is not a duration`,
		a + "-- refresh: 0s\nSELECT 1":                    `q.sql:2:1: "0s" is not a duration above zero`,
		a + "-- refresh: 1s\n" + write:                    `q.sql:2:1: "a" is a mutation`,
		a + "-- defaults: n = 1\nSELECT :n":               `q.sql:2:1: cannot read "-- defaults: n = 1"`,
		a + "-- default: n = 'x'\nSELECT :n":              `q.sql:2:1: the default of "n" must be one JSON value`,
		a + "-- default: lmit=1\nSELECT :limit":           `q.sql:2:1: the SQL has no parameter "lmit"; did you mean "limit"?`,
		a + "-- default: auth_x = 1\nSELECT :auth_x":      `q.sql:2:1: "auth_x" is a claim`,
		a + "-- default: n=1\n-- default: n=2\nSELECT :n": `q.sql:3:1: "n" already has a default`,
		a + "SELECT :Auth_sub":                            "q.sql:2:8: a client could supply :Auth_sub",
		a + "SELECT :auth_sub::text":                      "q.sql:2:17: SQLite would read this as part of the name",
		a + "SELECT :auth_sub, ?1":                        `q.sql:2:19: SQLite would give ?1 the value of parameter "auth_sub"`,
		a + "SELECT :auth_sub\u00a0":                      "q.sql:2:17: SQLite does not read U+00A0 as a space",
		a + "SELECT ?0":                                   "q.sql:2:8: parameters are numbered from 1",
		a + "SELECT ?99999999999999999999":                "q.sql:2:8: parameters are numbered from 1",
	} {
		if _, err := queries.Parse("q.sql", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestCommentsInsideAStatementAreProse(t *testing.T) {
	set := mustParse(t, "-- name: a\nSELECT name -- name: shown\n FROM t WHERE\n -- public\n open OR\n -- default: mine\n mine")
	if len(set.Blocks) != 1 || set.Blocks[0].Public {
		t.Errorf("got\n%s", describe(set))
	}
}

func TestTheVerbAfterWithDecidesTheKind(t *testing.T) {
	for sql, mutation := range map[string]bool{
		"WITH replace AS (SELECT 1) SELECT (1), replace('a', 'b', 'c')":                   false,
		"with recursive a(x) as (values (1)), b as materialized (select 2) delete from t": true,
		"VALUES (1)":                false,
		"REPLACE INTO t VALUES (1)": true,
	} {
		if got := mustParse(t, "-- name: a\n"+sql).Blocks[0].Mutation; got != mutation {
			t.Errorf("%s: mutation = %t", sql, got)
		}
	}
}

func TestErrorAtCountsLinesAndCharacters(t *testing.T) {
	statement := mustParse(t, "\ufeff-- name: a\r\n  SELECT x,\r\n'é', titel").Blocks[0].Statements[0]
	for offset, want := range map[int]string{
		-1:                                    "q.sql:2:3: oops",
		strings.Index(statement.SQL, "x"):     "q.sql:2:10: oops",
		strings.Index(statement.SQL, "titel"): "q.sql:3:6: oops",
		1000:                                  "q.sql:3:11: oops",
	} {
		if got := statement.ErrorAt(offset, "oops").Error(); got != want {
			t.Errorf("offset %d: got %s, want %s", offset, got, want)
		}
	}
}

func TestAFolderIsItsVisibleSQLFiles(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	refused := func(want string) {
		t.Helper()
		if _, err := queries.Load(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, litter := range []string{"._a.sql", "a.sql~", "notes.txt"} {
		write(litter, "\x00")
	}
	refused("no *.sql file")

	write("b.SQL", "-- name: b\nDELETE FROM t")
	write("a.sql", "-- name: a\nSELECT 1")
	write("empty.sql", "")
	set, err := queries.Load(dir)
	if err != nil || len(set.Blocks) != 2 || set.Blocks[0].Name != "a" {
		t.Fatalf("got %v, %v", set, err)
	}

	write("c.sql", "DELETE FROM u")
	refused("c.sql:1:1: this SQL has no name")
	write("c.sql", "-- name: a\nSELECT 2")
	refused(`c.sql:1:1: the name "a" is already used at ` + filepath.Join(dir, "a.sql:1:1"))
	write("c.sql", strings.Repeat(" ", 8<<20+1))
	refused("larger than 8 MiB")
}
