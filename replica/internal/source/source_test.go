package source

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/rs/zerolog"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/replica/internal/page"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mirror applies updates to pages in memory, to be compared with the application's own view.
type mirror struct {
	*Source
	t     *testing.T
	app   *sqlite.Conn
	pages map[uint32]string
	whole bool // Whether the last update was.

	meanwhile func() // Runs once, in the middle of the next Read.
}

// newMirror returns a mirror that has caught up, and whose watcher has stopped: the WAL is looked at
// only when the test says so.
func newMirror(t *testing.T) *mirror {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app.db")
	app, err := sqlite.Open(path, sqlite.Create)
	must(t, err)
	must(t, app.Script("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE a (x); CREATE TABLE b (x)"))
	s, err := Open(t.Context(), path, zerolog.Nop())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()); must(t, app.Close()) })
	s.stop()
	s.stopped.Wait()
	m := &mirror{Source: s, t: t, app: app, pages: map[uint32]string{}}
	m.catchUp()
	return m
}

func (m *mirror) Sound() bool { return true }

func (m *mirror) Holds(number uint32, data []byte) bool {
	m.interrupt()
	return m.pages[number] == string(data)
}

func (m *mirror) interrupt() {
	if meanwhile := m.meanwhile; meanwhile != nil {
		m.meanwhile = nil
		meanwhile()
	}
}

func (m *mirror) Apply(_ context.Context, u page.Update) error {
	m.interrupt()
	m.whole = u.Whole
	return u.Pages(func(number uint32, data []byte) error {
		m.pages[number] = string(data)
		return nil
	})
}

func (m *mirror) read() {
	m.t.Helper()
	_, err := m.Read(m.t.Context(), m)
	must(m.t, err)
}

func (m *mirror) catchUp() {
	m.t.Helper()
	m.read()
	m.verify()
}

func (m *mirror) verify() {
	m.t.Helper()
	want := map[uint32]string{}
	must(m.t, m.app.Each("SELECT pgno, data FROM sqlite_dbpage", nil, func(s *sqlite.Stmt) error {
		want[uint32(s.Value(0).Int())] = s.Value(1).Bytes()
		return nil
	}))
	if !maps.Equal(m.pages, want) {
		m.t.Fatal("the pages differ")
	}
}

// unseen is a commit that leaves nothing in the WAL.
const unseen = "INSERT INTO b VALUES (1); PRAGMA wal_checkpoint(TRUNCATE)"

func TestACommitJustBeforeTheSnapshotIsInIt(t *testing.T) {
	for script, whole := range map[string]bool{"INSERT INTO b VALUES (1)": false, unseen: true} {
		m := newMirror(t)
		must(t, m.app.Script("INSERT INTO a VALUES (1)"))
		m.take()
		must(t, m.app.Script(script))
		must(t, m.offer(t.Context(), m))
		if m.verify(); m.whole != whole {
			t.Fatalf("after %s, Whole is %v", script, m.whole)
		}
	}
}

func TestWhatIsLearntDuringAnUpdateIsKeptForTheNext(t *testing.T) {
	for _, script := range []string{"INSERT INTO b VALUES (1)", unseen} {
		m := newMirror(t)
		must(t, m.app.Script("INSERT INTO a VALUES (1)"))
		m.meanwhile = func() { must(t, m.app.Script(script)); m.look() }
		m.read()
		m.catchUp()
	}
}

func TestALargeFileIsRescannedWithoutHoldingBackItsWAL(t *testing.T) {
	m := newMirror(t)
	must(t, m.app.Script("INSERT INTO a VALUES (zeroblob(20000000)); PRAGMA wal_autocheckpoint = 0"))
	m.catchUp()
	// Table b's page is in the first stride, and has been read by the time that it changes again.
	for script, whole := range map[string]bool{"INSERT INTO b VALUES (2)": false, unseen: true} {
		must(t, m.app.Script("INSERT INTO a VALUES (1); PRAGMA wal_checkpoint(TRUNCATE)"))
		m.meanwhile = func() {
			if m.link.conn.InTransaction() {
				t.Error("a snapshot is open")
			}
			must(t, m.app.Script(script))
		}
		if m.catchUp(); m.whole != whole {
			t.Fatalf("after %s, Whole is %v", script, m.whole)
		}
		m.catchUp()
	}
}

func TestReadyRestsAfterARescanButNotForHints(t *testing.T) {
	m := newMirror(t)
	w := watcher{Source: m.Source}
	must(t, m.app.Script(unseen))
	m.meanwhile = func() { time.Sleep(time.Second) } // The rest is then three, ample for what follows.
	m.read()
	must(t, m.app.Script("INSERT INTO a VALUES (1)"))
	if !w.survey().work {
		t.Fatal("an ordinary commit waits")
	}
	must(t, m.app.Script(unseen))
	if w.survey().work {
		t.Fatal("a second rescan follows at once")
	}
	m.catchUp()
}

func TestTheWatcherKnowsWhenACommitMayFollowWithoutAnEvent(t *testing.T) {
	m := newMirror(t)
	w := watcher{Source: m.Source}
	for _, step := range []string{"BEGIN IMMEDIATE", "COMMIT"} {
		must(t, m.app.Script(step))
		if got := w.survey().writing; got != m.app.InTransaction() {
			t.Fatalf("after %s, writing is %v", step, got)
		}
	}
}

func TestTheWatcherSleepsLongestOnlyWhenNothingIsGoingOn(t *testing.T) {
	m := newMirror(t)
	w := watcher{Source: m.Source, events: make(chan fsnotify.Event)}
	expect := func(when string, want time.Duration) {
		t.Helper()
		if got := w.survey().next; got != want {
			t.Fatalf("%s, it sleeps for %v", when, got)
		}
	}
	must(t, m.app.Script("INSERT INTO a VALUES (1)"))
	expect("after a commit", idlePoll)
	m.lastCommit = time.Now().Add(-2 * restAfter)
	expect("long after a commit", restPoll)
	must(t, m.app.Script("BEGIN IMMEDIATE"))
	expect("during a transaction", idlePoll)
}

func TestEventsAreOffOnlyUnderLastingLoad(t *testing.T) {
	m := newMirror(t)
	w := watcher{Source: m.Source}
	for _, hold := range []time.Duration{0, minHold, maxHold, maxHold, 0} {
		w.pacer.hold = hold
		deaf := w.survey().deaf
		if watched := len(m.events.WatchList()) == 1; deaf != (hold == maxHold) || watched == deaf {
			t.Fatalf("with a hold of %v, deaf is %v and watched is %v", hold, deaf, watched)
		}
	}
}

func TestALoadOutlastsItsWritersCheckpointButNotALongTransaction(t *testing.T) {
	for busy, want := range map[bool]int{false: 1, true: int(maxStall/maxHold) + 1} {
		var p pacer
		now := time.Now()
		for p.hold < maxHold {
			now = now.Add(p.hold)
			p.due(activity{6, 30}, busy, now)
		}
		empty := 0
		for ; p.hold > 0 && empty < 100; empty++ {
			now = now.Add(p.hold)
			p.due(activity{}, busy, now)
		}
		if empty != want {
			t.Errorf("when busy is %v, the load ends after %d empty holds, want %d", busy, empty, want)
		}
	}
}

func TestASmallReadLetsGoOfABurstsBuffer(t *testing.T) {
	large := make([]byte, 4096, maxBuffered)
	recycle(&large)
	for buffer := buffers.Get().(*[]byte); cap(*buffer) > 0; buffer = buffers.Get().(*[]byte) {
		if buffer == &large {
			t.Fatal("it is still in the pool")
		}
	}
}

func TestPacing(t *testing.T) {
	for _, c := range []struct {
		name            string
		gap             time.Duration
		found           activity
		pauses, batches int // In 1,024 surveys.
	}{
		{"lone commits never wait", 10 * time.Millisecond, activity{1, 5}, 0, 1024},
		{"a light load is surveyed once a batch", 0, activity{6, 30}, 1024, 1024},
		{"a heavy one is surveyed four times", 0, activity{6, 500}, 1024, 258},
		{"a writer that waits for each commit seldom does", 300 * time.Microsecond, activity{1, 5}, 3, 1024},
	} {
		var p pacer
		pauses, batches, now := 0, 0, time.Now()
		for range 1024 {
			if p.due(c.found, false, now) {
				batches++
			}
			if p.pause == 0 {
				now = now.Add(c.gap)
				continue
			}
			pauses, now = pauses+1, now.Add(p.pause)
		}
		if pauses != c.pauses || batches != c.batches {
			t.Errorf("%s: got %d pauses and %d batches, want %d and %d", c.name, pauses, batches, c.pauses, c.batches)
		}
	}
}

type ownedBy struct {
	os.FileInfo
	user uint32
}

func (o ownedBy) Sys() any { return &syscall.Stat_t{Uid: o.user} }

func TestOnlyTheOwnerAndRootMayAttach(t *testing.T) {
	file := ownedBy{user: 1000}
	must(t, checkOwner("app.db", file, 1000))
	must(t, checkOwner("app.db", file, 0))
	if err := checkOwner("app.db", file, 1001); err == nil || !strings.Contains(err.Error(), "run it as the owner") {
		t.Fatalf("got %v", err)
	}
}
