package syncer_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/syncer/syncer"
)

// A program goes on using its database as before, and mounts Syncer under a path of its own.
// Its pages then import /live/client.js.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	path, queries := filepath.Join(dir, "app.db"), filepath.Join(dir, "queries.sql")
	check(os.WriteFile(queries, []byte("-- name: latest\nSELECT title FROM page ORDER BY id DESC LIMIT 10;"), 0o600))

	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)")
	check(err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE page (id INTEGER PRIMARY KEY, title TEXT)")
	check(err)

	live, err := syncer.Open(context.Background(), path, queries, syncer.Options{})
	check(err)
	defer live.Close()
	mux := http.NewServeMux()
	mux.Handle("/live/", http.StripPrefix("/live", live))
	site := httptest.NewServer(mux)
	defer site.Close()

	_, err = db.Exec("INSERT INTO page (title) VALUES ('Oak'), ('Elm')")
	check(err)

	response, err := http.Get(site.URL + "/live/query/latest")
	check(err)
	defer response.Body.Close()
	var answer struct{ Rows json.RawMessage }
	check(json.NewDecoder(response.Body).Decode(&answer))
	fmt.Println(string(answer.Rows))
	// Output: [{"title":"Elm"},{"title":"Oak"}]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
