// Package store keeps the replica file: it applies page updates from any source, says which rows
// they changed, and lends snapshots.
//
// The file is an ordinary SQLite database in WAL mode, written through the sqlite_dbpage table, so an
// update is one transaction and readers are isolated from it. It is never synced to disk: whoever
// opens it offers a Whole update first, which mends anything that a power cut left.
package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/replica/internal/btree"
	"github.com/syncer/syncer/replica/internal/page"
)

// Store is one replica file. It serves one goroutine at a time.
type Store struct {
	files files
	log   zerolog.Logger

	// writer is nil while the file is missing or unsound. It touches pages and nothing else, because
	// its cache of parsed b-tree pages does not see them change.
	writer  *sqlite.Conn
	readers *pool
	header  page.Header // As the source last had it.
	cookie  uint32      // Ours: two databases that take turns at one path may share a cookie.
	count   uint32
	journal journal

	forest *btree.Forest
	tables map[uint32]*table // The watched tables, by root page.
}

// Result is what an update did.
type Result struct {
	Moved bool
	// Schema is true when the schema changed or the file was rebuilt. Nothing is watched afterwards.
	Schema bool
	// Tables has the watched tables that changed, with nil for one whose rows are not listed.
	Tables map[string][]Change
}

// Change is one row before and after.
type Change struct{ Old, New value.Row }

// Open claims the replica file at path, which need not exist. The database, if there is one on this
// machine, is only named so that it can never be taken for the replica.
func Open(path, database string, log zerolog.Logger) (*Store, error) {
	s := &Store{log: log}
	if err := s.files.claim(path, database, log); err != nil {
		return nil, err
	}
	if _, err := os.Stat(s.files.path); err != nil {
		return s, nil //nolint:nilerr // The first update builds it, or says why it cannot.
	}
	if err := s.attach(); err != nil {
		s.Discard(err)
	}
	return s, nil
}

// Sound reports whether the file can take an update that is not Whole. It notices if anything else
// has deleted or overwritten the file.
func (s *Store) Sound() bool {
	if s.writer != nil && !s.journal.untouched() {
		s.Discard(errors.New("another program deleted or changed it"))
	}
	return s.writer != nil
}

// Apply takes the file to the update's state. After an error it is as it was, or no longer Sound.
func (s *Store) Apply(ctx context.Context, u page.Update) (Result, error) {
	if u.Whole {
		u = withProgress(u, s.log, s.writer == nil)
	}
	if s.writer != nil && u.Size == s.header.Size() {
		return s.patch(ctx, u)
	}
	if !u.Whole {
		return Result{}, errors.New("the replica needs every page, and was offered only some")
	}
	if err := s.rebuild(ctx, u); err != nil {
		return Result{}, err
	}
	return Result{Moved: true, Schema: true}, nil
}

// Matches reports whether a page of the source is in the file.
func (s *Store) Matches(snapshot *Snapshot, number uint32, data []byte) (bool, error) {
	same, err := holds(snapshot.Conn, number, data)
	return same, s.fault(err)
}

// Close releases the file. Snapshots that are still open stay valid.
func (s *Store) Close() error { return errors.Join(s.detach(), s.files.release()) }

func (s *Store) attach() (err error) {
	if s.writer, err = sqlite.Open(s.files.path, sqlite.ReadWrite); err != nil {
		return err
	}
	s.readers = &pool{path: s.files.path}
	s.writer.SetBusyTimeout(time.Second)
	if err := s.writer.Script(writerSettings); err != nil {
		return err
	}
	if s.header, s.count, err = page.Measure(s.writer); err != nil {
		return err
	}
	s.cookie = s.header.Cookie()
	if err := s.journal.start(s.files.path); err != nil {
		return err
	}
	return s.unwatch()
}

const writerSettings = `PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 0;
	PRAGMA journal_size_limit = 33554432; PRAGMA cache_size = -16384`

func (s *Store) detach() error {
	if s.writer == nil {
		return nil
	}
	s.journal.stop()
	s.readers.close()
	err := s.writer.Close()
	s.writer, s.readers, s.forest, s.tables = nil, nil, nil, nil
	return err
}

// Holds is Matches for the present state, with false for a page that cannot be read.
func (s *Store) Holds(number uint32, data []byte) bool {
	same, _ := holds(s.writer, number, data)
	return same
}

func holds(conn *sqlite.Conn, number uint32, data []byte) (same bool, err error) {
	err = page.Read(conn, number, func(_ uint32, held []byte) error {
		same = samePage(number, held, data)
		return nil
	})
	return same, err
}

// Discard gives up on the file, so that the next update builds it afresh.
func (s *Store) Discard(why error) {
	s.log.Warn().Str("replica", s.files.path).AnErr("cause", why).Msg("the replica is unsound and will be rebuilt")
	_ = s.detach() // The file is about to be replaced.
}

// ErrDiscarded means that the file was found to be corrupt. The next update rebuilds it.
var ErrDiscarded = errors.New("it must be rebuilt")

// fault names the replica in an error from it, and discards a file that SQLite finds corrupt.
func (s *Store) fault(err error) error {
	if err == nil {
		return nil
	}
	if sqlite.Is(err, sqlite.Corrupt) || sqlite.Is(err, sqlite.NotADB) || errors.Is(err, page.ErrMissing) {
		s.Discard(err)
		err = fmt.Errorf("%w: %w", ErrDiscarded, err)
	}
	return fmt.Errorf("replica %s: %w", s.files.path, err)
}
