package replica

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// followerOf returns a Follower in the state where the feed stands.
func followerOf(t *testing.T, r *Replica, feed *Feed) *Follower {
	t.Helper()
	c := &cut{wantImage: true, done: make(chan struct{})}
	feed.waiting = c
	_, err := r.Advance(t.Context())
	must(t, err)
	defer c.image.Close()
	var pages bytes.Buffer
	must(t, c.image.Write(&pages))
	f, err := OpenFollower(t.Context(), Options{Path: filepath.Join(t.TempDir(), "follower")})
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	must(t, f.Load(c.image.State, c.image.PageSize, &pages))
	return f
}

func TestDamageToTheLeadersReplicaStaysOutOfItsDeltas(t *testing.T) {
	r := newRig(t, oneTable+"CREATE TABLE ballast (data);")
	r.close()
	app, feed := r.app(), NewFeed()
	var err error
	r.Replica, err = Open(t.Context(), r.path, Options{Feed: feed})
	must(t, err)
	app.run("INSERT INTO t VALUES (5000, 'needle')")
	f := followerOf(t, r.Replica, feed)

	content, err := os.ReadFile(r.path + "-replica-wal")
	must(t, err)
	overwrite(t, r.path+"-replica-wal", int64(bytes.LastIndex(content, []byte("needle"))), []byte("noodle"))
	// The ballast pushes the sound copy of that page out of the cache.
	for _, write := range []string{"INSERT INTO ballast VALUES (zeroblob(20000000))", "INSERT INTO t VALUES (5001, 'thread')"} {
		app.run(write)
		r.audit.due = false
		_, err = r.Advance(t.Context())
		must(t, err)
	}

	d := feed.Take()
	must(t, f.Push(t.Context(), d))
	equal(t, "released", f.Release(d.To), true)
	_, err = f.Advance(t.Context())
	must(t, err)
}
