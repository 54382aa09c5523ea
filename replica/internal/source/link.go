package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/replica/internal/page"
	"github.com/syncer/syncer/replica/internal/wal"
)

// lockPatience is how long a connection waits for one of the application's locks.
const lockPatience = 250 * time.Millisecond

// link is everything that is open on one database file. The file itself and its -shm are opened only
// by SQLite: closing another descriptor of either would drop the whole process's locks on it.
type link struct {
	path string // With no symbolic links, as SQLite names the WAL after it.
	conn *sqlite.Conn
	shm  sqlite.Shm
	wal  *os.File
	tail *wal.Tail

	// file is the database as last seen, and checkpointed what the tail said just before.
	file         os.FileInfo
	checkpointed uint64
}

// vet returns the file's details if it is one that may be opened.
func vet(path, name string, allowEmpty bool) (os.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("database %s does not exist", name)
	case err != nil:
		return nil, fmt.Errorf("database %s: %w", name, errors.Unwrap(err))
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory, not a SQLite database", name)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() == 1, info.Size() == 0 && !allowEmpty:
		// SQLite would take either for a new database, and write a header over it.
		return nil, fmt.Errorf("%s is empty or is not a SQLite database", name)
	}
	return info, checkOwner(name, info, os.Geteuid())
}

func checkOwner(name string, info os.FileInfo, user int) error {
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); user != 0 && user != owner {
		return fmt.Errorf("%s belongs to user %d, and Syncer runs as user %d: run it as the owner, "+
			"or the -wal and -shm files that it makes will lock the application out", name, owner, user)
	}
	return nil
}

// connect opens the file that info describes, for reading only.
func (s *Source) connect(info os.FileInfo) (_ *link, err error) {
	l := &link{file: info}
	defer func() {
		if err != nil {
			err = errors.Join(explain(s.name, err), l.close())
		}
	}()
	if l.path, err = filepath.EvalSymlinks(s.path); err != nil {
		return nil, err
	}
	header, err := l.open()
	if errors.Is(err, errNotWAL) || sqlite.Is(err, sqlite.ReadOnlyFile) {
		if err = errors.Join(l.close(), s.switchToWAL(l.path)); err == nil {
			header, err = l.open()
		}
	}
	if err != nil {
		return nil, err
	}
	if l.wal, err = os.Open(l.path + "-wal"); err != nil {
		return nil, err
	}
	if l.file, err = os.Stat(s.path); err != nil || !os.SameFile(l.file, info) {
		return nil, errors.New("it was replaced while it was being opened")
	}
	l.tail = wal.NewTail(l.shm, l.wal, header.Size())
	return l, nil
}

var errNotWAL = errors.New("it is not in WAL mode, and did not stay in it when switched")

func (l *link) open() (header page.Header, err error) {
	if l.conn, err = sqlite.Open(l.path, sqlite.ReadOnly); err != nil {
		return header, err
	}
	l.conn.SetBusyTimeout(lockPatience)
	// Every commit empties the cache, but it must still hold a batch. A full cache takes its pages from the
	// process's other connections, and the replica's writer would be left with none.
	if err := l.conn.Script("PRAGMA cache_size = -8192"); err != nil {
		return header, err
	}
	if header, err = readHeader(l.conn); err != nil && !errors.Is(err, page.ErrMissing) {
		return header, err
	}
	if l.shm, err = l.conn.Shm(); err != nil {
		return header, errNotWAL
	}
	return header, nil
}

// readHeader refuses what cannot be followed. An empty database gives page.ErrMissing.
func readHeader(conn *sqlite.Conn) (page.Header, error) {
	header, _, err := page.Measure(conn)
	if err == nil && header.IsUTF16() {
		err = errors.New("it stores text as UTF-16, which is not supported: convert it to UTF-8 with the sqlite3 shell's .dump")
	}
	return header, err
}

// switchToWAL also rolls back the journal of a writer that crashed, as any connection would.
func (s *Source) switchToWAL(path string) error {
	conn, err := sqlite.Open(path, sqlite.ReadWrite)
	if err != nil {
		return err
	}
	conn.SetBusyTimeout(lockPatience)
	if err = conn.Script("PRAGMA journal_mode = WAL"); err == nil {
		s.log.Info().Str("database", s.name).Msg("switched the database to WAL mode")
	}
	return errors.Join(err, conn.Close())
}

// close never checkpoints, because a read-only connection cannot.
func (l *link) close() error {
	var err error
	if l.conn != nil {
		err = l.conn.Close()
	}
	if l.wal != nil {
		err = errors.Join(err, l.wal.Close())
	}
	l.conn, l.wal = nil, nil
	return err
}

// ownsWAL reports whether the WAL beside the database is the one that the link has open.
func (l *link) ownsWAL() bool {
	held, _ := l.wal.Stat()
	current, _ := os.Stat(l.path + "-wal")
	return os.SameFile(held, current)
}

// replacedSinceLastWrite reports whether another file came to the path after the WAL was last written.
// The same file with new content does not count: a checkpoint that died halfway looks just like that,
// and needs its WAL.
func (l *link) replacedSinceLastWrite() bool {
	var arrived unix.Stat_t // A rename sets a file's change time.
	now, err := os.Stat(l.path)
	if err != nil || os.SameFile(now, l.file) || unix.Stat(l.path, &arrived) != nil {
		return false
	}
	written, err := l.wal.Stat()
	return err == nil && !written.ModTime().After(time.Unix(arrived.Ctim.Unix()))
}

func sameContent(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
