package replica

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/syncer/syncer/internal/sqlite"
)

// run runs a shell command in the database's folder.
func run(t testing.TB, r *rig, command string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir = filepath.Dir(r.path)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", command, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func (r *rig) awaitSettled() {
	r.t.Helper()
	r.serve("the WAL is empty", func() bool { return fileSize(r.t, r.path+"-wal") == 0 })
}

// linger serves for long enough that settling would have happened, if it were going to.
func (r *rig) linger() {
	time.Sleep(150 * time.Millisecond)
	r.advance()
}

func TestTheFileAloneIsWholeOnceTheApplicationHasLeft(t *testing.T) {
	r := newRig(t, oneTable, "t")
	for id := 2; id < 5; id++ {
		once(t, r.path, fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", id))
		r.awaitSettled()
		equal(t, "the copy's last row", run(t, r, "cp app.db copy.db; sqlite3 copy.db 'SELECT max(id) FROM t'"), fmt.Sprint(id))
		equal(t, "rows", len(r.model["t"]), id)
	}
	equal(t, "rescans", r.metric("rescans_total"), 0)
}

func TestAConnectedApplicationIsLeftToCheckpointForItself(t *testing.T) {
	r := newRig(t, oneTable, "t")
	before := run(t, r, "cksum app.db")
	r.app().run("INSERT INTO t VALUES (2, 0)")
	r.advance()
	r.linger()
	r.close()
	equal(t, "the database", run(t, r, "cksum app.db"), before)
	equal(t, "rows", once(t, r.path, "SELECT count(*) FROM t"), "2")
}

func TestCloseLeavesOnlyTheDatabaseAndTheReplica(t *testing.T) {
	r := newRig(t, oneTable, "t")
	once(t, r.path, "INSERT INTO t VALUES (2, 0)")
	r.close()
	equal(t, "files", run(t, r, "ls"), "app.db app.db-replica app.db-replica-lock")
	equal(t, "content", once(t, r.path, "SELECT count(*) FROM t; SELECT name FROM sqlite_schema"), "2\nt")
}

// Visitors come and go around the moment of settling, when Syncer holds no lock on the file.
func TestNoVisitIsMissedWhileSettling(t *testing.T) {
	r := newRig(t, oneTable, "t")
	for i := range 25 {
		app := startShell(t, ":memory:")
		visit := fmt.Sprintf(".open %s\n.timeout 20000\nPRAGMA synchronous = OFF; INSERT INTO t (v) VALUES (0);\n.open :memory:\n", r.path)
		app.run(visit)
		r.advance()
		time.Sleep(100 * time.Millisecond)
		done := make(chan struct{})
		go func() {
			defer close(done)
			time.Sleep(time.Duration(i) * 100 * time.Microsecond)
			_, _ = fmt.Fprint(app.in, visit) // A failure shows as a missing row.
		}()
		r.advance()
		<-done
		app.quit()
		r.advance()
		equal(t, "rows", len(r.model["t"]), 3+2*i)
	}
}

func TestAConnectionInThisProcessKeepsItsLocks(t *testing.T) {
	r := newRig(t, oneTable, "t")
	conn, err := sqlite.Open(r.path, sqlite.ReadWrite)
	must(t, err)
	defer func() { must(t, conn.Close()) }()
	must(t, conn.Script("INSERT INTO t VALUES (2, 0)"))
	r.advance()
	must(t, conn.Script("BEGIN IMMEDIATE; INSERT INTO t VALUES (3, 0)"))
	r.linger()
	equal(t, "rescans", r.metric("rescans_total"), 0)
	r.close()
	answer := run(t, r, "sqlite3 app.db 'INSERT INTO t VALUES (4, 0)' || true")
	equal(t, "another writer is locked out: "+answer, strings.Contains(answer, "locked"), true)
	must(t, conn.Script("COMMIT"))
	equal(t, "rows", once(t, r.path, "SELECT count(*) FROM t"), "3")
}

func (r *rig) write(sql string) error {
	return r.Write(r.t.Context(), func(conn *sqlite.Conn) error { return conn.Script(sql) })
}

func TestAMutationIsFollowedAndSettled(t *testing.T) {
	r := newRig(t, oneTable, "t")
	for id := 2; id < 4; id++ {
		must(t, r.write(fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", id)))
		equal(t, "changes", len(r.advance().Tables["t"].Changes), 1)
		r.awaitSettled()
	}
	equal(t, "rescans", r.metric("rescans_total"), 0)
}

func TestAMutationCannotLeaveTheDatabaseLocked(t *testing.T) {
	r := newRig(t, oneTable, "t")
	must(t, r.write("BEGIN IMMEDIATE; DELETE FROM t"))
	equal(t, "rows", run(t, r, "sqlite3 app.db 'INSERT INTO t VALUES (2, 0); SELECT count(*) FROM t'"), "2")
}

func TestAMutationGoesToTheFileThatIsThereNow(t *testing.T) {
	r := newRig(t, oneTable, "t")
	must(t, r.write("SELECT * FROM t"))
	run(t, r, `sqlite3 new.db "`+oneTable+`UPDATE t SET v = 'new'"; mv new.db app.db`)
	written := make(chan error, 1)
	go func() { written <- r.write("INSERT INTO t VALUES (2, 'b')") }()
	r.serve("the mutation shows", func() bool { return len(r.model["t"]) == 2 })
	must(t, <-written)
	equal(t, "rows", once(t, r.path, "SELECT group_concat(v) FROM t"), "new,b")
}

func TestAMutationNeverCreatesTheDatabase(t *testing.T) {
	r := newRig(t, oneTable, "t")
	run(t, r, "rm app.db app.db-wal app.db-shm")
	mentions(t, r.write("CREATE TABLE t (a)"), "missing")
	_, err := os.Stat(r.path)
	equal(t, "the file is absent", errors.Is(err, os.ErrNotExist), true)
}
