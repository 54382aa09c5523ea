package store

import (
	"os"

	"github.com/syncer/syncer/internal/sqlite"
)

const (
	// checkpointBytes is how much is written to the replica's WAL between checkpoints.
	checkpointBytes = 2 << 20
	// patientBytes is the length at which a checkpoint waits for readers. Without that, snapshots
	// that always overlap would keep the WAL from ever starting again.
	patientBytes = 128 << 20
)

// journal checkpoints the replica's own WAL. As nothing else may write to the main file, it also
// knows how that file must look.
type journal struct {
	path      string
	main, wal os.FileInfo
	unsaved   int   // Bytes written since the last checkpoint.
	limit     int64 // The length of the WAL at which to wait for readers next.
}

func (j *journal) start(path string) (err error) {
	*j = journal{path: path, limit: patientBytes}
	if j.main, err = os.Stat(path); err == nil {
		j.wal, err = os.Stat(path + walSuffix)
	}
	return err
}

// untouched reports whether the files are as this process left them.
func (j *journal) untouched() bool {
	main, _ := os.Stat(j.path)
	wal, _ := os.Stat(j.path + walSuffix)
	return os.SameFile(wal, j.wal) && os.SameFile(main, j.main) &&
		main.Size() == j.main.Size() && main.ModTime().Equal(j.main.ModTime())
}

// wrote counts a transaction, and checkpoints when one is due.
func (j *journal) wrote(writer *sqlite.Conn, bytes int) {
	if j.unsaved += bytes; j.unsaved < checkpointBytes || !j.untouched() {
		return
	}
	j.unsaved = 0
	mode := "PASSIVE"
	if wal, err := os.Stat(j.path + walSuffix); err == nil && wal.Size() < patientBytes {
		j.limit = patientBytes
	} else if err == nil && wal.Size() >= j.limit {
		mode, j.limit = "TRUNCATE", wal.Size()+patientBytes
	}
	// A checkpoint that fails loses nothing, and the next commit reports a full disk.
	_ = writer.Exec("PRAGMA wal_checkpoint(" + mode + ")")
	if main, err := os.Stat(j.path); err == nil && os.SameFile(main, j.main) {
		j.main = main
	}
}
