package source

import (
	"errors"
	"path/filepath"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/replica/internal/page"
)

// Peek lends read a connection that can only query the database, whose journal mode stays as it is.
// Errors from read are returned as they are.
func Peek(path string, read func(*sqlite.Conn) error) (err error) {
	if _, err := vet(path, path, true); err != nil {
		return err
	}
	absolute, err := filepath.Abs(path) // Never ":memory:", which is a legal name for a file.
	if err != nil {
		return err
	}
	// A read-only connection would leave behind the -wal and -shm files that it makes.
	conn, err := sqlite.Open(absolute, sqlite.ReadWrite)
	if err != nil {
		return explain(path, err)
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	conn.SetBusyTimeout(startPatience)
	if err := conn.Script("PRAGMA query_only = ON"); err != nil {
		return explain(path, err)
	}
	if _, err := readHeader(conn); err != nil && !errors.Is(err, page.ErrMissing) {
		return explain(path, err)
	}
	return read(conn)
}
