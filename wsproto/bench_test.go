package wsproto

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

const crowdSize = 5000

// count has each peer mark every frame that it gets as done in received, until its socket closes.
func count(peers []peer, received *sync.WaitGroup) {
	for _, p := range peers {
		_ = p.SetReadDeadline(time.Time{})
		go func() {
			for {
				_, frame, err := p.NextReader()
				if err != nil {
					return
				}
				_, _ = io.Copy(io.Discard, frame)
				received.Done()
			}
		}()
	}
}

// bareBroadcaster returns a function that sends one prepared frame to its own crowd, from a loop on each core.
func bareBroadcaster(b *testing.B, frame string, received *sync.WaitGroup) func() {
	accepted := make(chan *websocket.Conn, 1)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, _ := new(websocket.Upgrader).Upgrade(w, r, nil)
		accepted <- socket
	}))
	b.Cleanup(site.Close)
	var sockets []*websocket.Conn
	for range crowdSize {
		count([]peer{dialPeer(b, site.URL)}, received)
		socket := <-accepted
		b.Cleanup(func() { _ = socket.Close() })
		sockets = append(sockets, socket)
	}
	prepared, err := websocket.NewPreparedMessage(websocket.TextMessage, []byte(frame))
	check(b, err)
	return func() {
		var loops sync.WaitGroup
		for share := range slices.Chunk(sockets, crowdSize/runtime.GOMAXPROCS(0)+1) {
			loops.Go(func() {
				for _, socket := range share {
					_ = socket.WritePreparedMessage(prepared)
				}
			})
		}
		loops.Wait()
	}
}

// BenchmarkBroadcast takes turns between a commit that reaches 5,000 sockets and a bare broadcast of
// the same bytes. The readers share the process, and cost the same in both.
func BenchmarkBroadcast(b *testing.B) {
	f := start(b, config{})
	edits := 0
	edit := func() {
		edits++
		f.exec(fmt.Sprintf("UPDATE page SET title = '%0400d' WHERE id = 1", edits))
	}
	peers := make([]peer, crowdSize)
	for i := range peers {
		peers[i] = dialPeer(b, f.url)
		peers[i].send(`{"t":"sub","id":1,"name":"pages"}`)
		peers[i].expect("Oak")
	}
	edit()
	var frame string
	for _, p := range peers {
		frame = p.expect("patch")
	}
	var received sync.WaitGroup
	count(peers, &received)
	bare := bareBroadcaster(b, frame, &received)
	timed := func(send func()) time.Duration {
		began := time.Now()
		received.Add(crowdSize)
		send()
		received.Wait()
		return time.Since(began)
	}
	var ratios []float64
	var total time.Duration
	for b.Loop() {
		took := timed(edit)
		total, ratios = total+took, append(ratios, 100*float64(timed(bare))/float64(took))
	}
	slices.Sort(ratios)
	b.ReportMetric(float64(b.N*crowdSize)/total.Seconds(), "frames/s")
	b.ReportMetric(ratios[len(ratios)/2], "median-%-of-bare")
}

// BenchmarkReconnect has 5,000 clients connect at once, each to load a view of its own, and reports
// the longest that a client who was already there waits to see an edit meanwhile.
func BenchmarkReconnect(b *testing.B) {
	f := start(b, config{auth: tokens})
	f.exec(`CREATE INDEX note_by_owner ON note (owner);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
		INSERT INTO note (owner, body) SELECT 'user ' || (i % 5000), hex(randomblob(40)) FROM n`)
	board := f.subscribe(f.dial(), "pages")
	<-board.Changed()
	var longest time.Duration
	for b.Loop() {
		served := make(chan *Client, crowdSize)
		for i := range crowdSize {
			token := sign(b, fmt.Sprint("user ", i), time.Hour)
			go func() { served <- f.loadMine(token) }()
		}
		for len(served) < crowdSize {
			began := time.Now()
			f.exec("UPDATE page SET title = hex(randomblob(8)) WHERE id = 1")
			<-board.Changed()
			longest = max(longest, time.Since(began))
			time.Sleep(10 * time.Millisecond)
		}
		for range crowdSize {
			if c := <-served; c != nil {
				c.Close()
			}
		}
	}
	b.ReportMetric(float64(longest.Milliseconds()), "longest-edit-ms")
}

func (f *fixture) loadMine(token string) *Client {
	c, err := Dial(f.ctx, f.url, header("Authorization", "Bearer "+token))
	if err != nil {
		f.t.Error(err)
		return nil
	}
	if sub, err := c.Subscribe(f.ctx, Query{Name: "mine"}); err != nil || len(sub.Result().Rows) != 20 {
		f.t.Errorf("a client was not served: %v", err)
	}
	return c
}
