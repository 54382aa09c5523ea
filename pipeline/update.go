package pipeline

import "github.com/syncer/syncer/pipeline/queries"

// Update is what a connection must be told. Its views are all as of one commit.
type Update struct {
	Version uint64
	// Failed must reach the client before the rest, as a Done may be waiting for one of them.
	Failed []Failure
	Views  []View
	Done   []Done
}

// View is the news of one subscription: Columns and Rows, or a Patch, or an error. All three are JSON.
type View struct {
	ID                   int64
	Tag                  string
	Columns, Rows, Patch string
	Err                  *queries.Error
}

// Done answers a Sync.
type Done struct {
	ID   int64
	Rows string
}

// Failure ends a request.
type Failure struct {
	ID  int64
	Err *queries.Error
}

// outbox is what has been published and not taken. It holds only the newest result of each subscription,
// so a client that reads slowly costs no more than one that keeps up.
type outbox struct {
	version uint64
	entries []entry
	done    []Done
	failed  []Failure
}

// Ready receives when Take may have something.
func (s *Session) Ready() <-chan struct{} { return s.ready }

func (s *Session) signal() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *Session) fail(id int64, err *queries.Error) {
	s.mu.Lock()
	s.outbox.failed = append(s.outbox.failed, Failure{id, err})
	s.mu.Unlock()
	s.signal()
}

// publish hands a complete cut to the connection.
func (s *Session) publish(c *cut) {
	for i := range c.entries {
		e := &c.entries[i]
		if e.run != nil {
			e.result = e.run.result
		}
		if !e.sub.answered && !e.sub.closed {
			s.answer(e.sub, e.result)
		}
	}
	s.mu.Lock()
	for _, e := range c.entries {
		if e.sub.next == nil {
			s.outbox.entries = append(s.outbox.entries, entry{sub: e.sub})
		}
		e.sub.next = e.result
	}
	for _, a := range c.acks {
		s.outbox.done = append(s.outbox.done, a.Done)
	}
	s.outbox.version = c.version
	s.mu.Unlock()
	s.signal()
}

// answer deals with a subscription's first result. A tag is looked up in the view's own history alone, so
// it cannot tell a client anything about another binding.
func (s *Session) answer(sub *subscription, r *result) {
	sub.answered = true
	switch have := sub.request.Have; {
	case r.err != nil:
		s.end(sub)
		s.fail(sub.id, r.err)
	case have == "":
	case have == r.tag():
		sub.sent = r
	case sub.view != nil && sub.view.result != nil && sub.view.result.err == nil && have == sub.view.result.tag():
		sub.sent = sub.view.result
	case sub.view != nil:
		sub.sent = sub.view.history.find(have)
	}
}

// Take fills u with what has happened since the last Take, and reports whether there is anything. It reuses
// u's slices. One goroutine calls it, and that goroutine does the work of diffing. Done and Failed pile up
// until they are taken, so the caller must bound a connection's unanswered requests.
func (s *Session) Take(u *Update) bool {
	s.mu.Lock()
	s.outbox, s.taken = outbox{s.outbox.version, s.taken.entries[:0], s.taken.done[:0], s.taken.failed[:0]}, s.outbox
	for i := range s.taken.entries {
		if e := &s.taken.entries[i]; !e.sub.closed {
			e.result, e.sub.next = e.sub.next, nil
		}
	}
	s.mu.Unlock()

	clear(u.Views)
	*u = Update{s.taken.version, append(u.Failed[:0], s.taken.failed...), u.Views[:0], append(u.Done[:0], s.taken.done...)}
	for _, e := range s.taken.entries {
		if e.result != nil && (!e.sub.delivered || !e.sub.sent.equals(e.result)) {
			u.Views = append(u.Views, e.sub.deliver(e.result, s.p.opts.MaxPatchBytes))
		}
	}
	clear(s.taken.entries)
	clear(s.taken.done)
	return len(u.Failed)+len(u.Views)+len(u.Done) > 0
}

func (sub *subscription) deliver(r *result, maxPatch int) View {
	from := sub.sent
	if sub.replaces == nil {
		maxPatch = min(maxPatch, r.worthwhile())
	}
	if old := sub.replaces; old != nil && old.delivered && old.sent.err == nil && (sub.request.Have == "" || sub.request.Have == old.sent.tag()) {
		from = old.sent
	}
	sub.sent, sub.delivered, sub.replaces = r, true, nil
	if r.err != nil {
		return View{ID: sub.id, Err: r.err}
	}
	v := View{ID: sub.id, Tag: r.tag(), Patch: r.since(from, maxPatch)}
	if v.Patch == "" {
		v.Columns, v.Rows = r.columns, r.json()
	}
	return v
}
