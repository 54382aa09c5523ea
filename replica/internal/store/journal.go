package store

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/syncer/syncer/internal/sqlite"
)

const (
	// checkpointBytes is how much is written to the replica's WAL between checkpoints. A page that is
	// written many times in that span is copied to the main file once.
	checkpointBytes = 16 << 20
	// patientBytes is the length at which a checkpoint waits for readers. Without that, snapshots
	// that always overlap would keep the WAL from ever starting again.
	patientBytes = 128 << 20
)

// journal checkpoints the replica's own WAL. The bulk is copied in the background, so that no batch
// waits for it. The WAL starts again only once all of it has been copied, so the writer then copies
// what it has added meanwhile.
//
// As nothing else may write to the main file, the journal also knows how that file must look.
type journal struct {
	path      string
	main, wal os.FileInfo
	unsaved   int   // Bytes written since the last checkpoint began.
	limit     int64 // The length of the WAL at which to wait for readers next.

	background sync.WaitGroup
	copying    atomic.Bool // While it is true, main belongs to the background checkpoint.
	begun      bool        // Whether the writer has yet to finish a checkpoint.
}

func (j *journal) start(path string) (err error) {
	j.path, j.limit, j.unsaved, j.begun = path, patientBytes, 0, false
	if j.main, err = os.Stat(path); err == nil {
		j.wal, err = os.Stat(path + walSuffix)
	}
	return err
}

func (j *journal) stop() { j.background.Wait() }

// untouched reports whether the files are as this process left them.
func (j *journal) untouched() bool {
	wal, _ := os.Stat(j.path + walSuffix)
	return os.SameFile(wal, j.wal) && (j.copying.Load() || j.unchanged())
}

func (j *journal) unchanged() bool {
	main, _ := os.Stat(j.path)
	return os.SameFile(main, j.main) && main.Size() == j.main.Size() && main.ModTime().Equal(j.main.ModTime())
}

// prepare is called before each transaction, when the owner's snapshots are likeliest to be closed.
func (j *journal) prepare(writer *sqlite.Conn) {
	if j.unsaved >= checkpointBytes {
		j.background.Wait() // The writer must not outrun it.
	}
	if !j.begun || j.copying.Load() {
		return
	}
	j.begun = false
	mode := "PASSIVE"
	if wal, err := os.Stat(j.path + walSuffix); err == nil && wal.Size() < patientBytes {
		j.limit = patientBytes
	} else if err == nil && wal.Size() >= j.limit {
		mode, j.limit = "TRUNCATE", wal.Size()+patientBytes
	}
	j.checkpoint(writer, mode)
}

// wrote counts a transaction, and begins a checkpoint when one is due.
func (j *journal) wrote(bytes int) {
	if j.unsaved += bytes; j.unsaved < checkpointBytes || j.begun {
		return
	}
	conn, err := sqlite.Open(j.path, sqlite.ReadWrite)
	if j.unsaved, j.begun = 0, true; err != nil {
		return // The writer does it all, then.
	}
	j.copying.Store(true)
	j.background.Go(func() {
		defer j.copying.Store(false)
		defer conn.Close() // It holds no transaction.
		if conn.Script("PRAGMA synchronous = OFF") == nil {
			j.checkpoint(conn, "PASSIVE")
		}
	})
}

// checkpoint ignores failure, which loses nothing. The next commit reports a full disk.
func (j *journal) checkpoint(conn *sqlite.Conn, mode string) {
	if !j.unchanged() {
		return // Another program's file must not be written, nor its damage hidden.
	}
	_ = conn.Exec("PRAGMA wal_checkpoint(" + mode + ")")
	if main, err := os.Stat(j.path); err == nil && os.SameFile(main, j.main) {
		j.main = main
	}
}
