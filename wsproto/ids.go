package wsproto

import (
	"sync"

	"github.com/syncer/syncer/pipeline"
	"github.com/syncer/syncer/pipeline/queries"
)

// maxAwaited bounds the barriers that can gather behind a slow query.
const maxAwaited = 10_000

// ids holds the ids that are in use on a connection: its subscriptions, and the other requests that
// are not answered yet. It changes the session under its own lock, so the two always agree about
// what is subscribed, even when a client reuses ids.
type ids struct {
	mu         sync.Mutex
	subscribed map[int64]struct{}
	awaited    map[int64]struct{}
}

// check says whether a new request may have this id.
func (s *ids) check(id int64) *queries.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, subscribed := s.subscribed[id]
	if _, awaited := s.awaited[id]; awaited || subscribed {
		return badMessage("the id %d is already in use", id)
	}
	if len(s.awaited) >= maxAwaited {
		return queries.Errorf(queries.LimitExceeded, "a connection may have at most %d unanswered requests", maxAwaited)
	}
	return nil
}

func (s *ids) subscribe(session *pipeline.Session, id int64, r pipeline.Request, limit int) *queries.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Replaces != nil && !remove(s.subscribed, *r.Replaces) {
		r.Replaces = nil
	}
	if len(s.subscribed) >= limit {
		return queries.Errorf(queries.LimitExceeded, "a connection may have at most %d subscriptions", limit)
	}
	s.subscribed = add(s.subscribed, id)
	session.Subscribe(id, r)
	return nil
}

// unsubscribe ignores an id that is not subscribed, as an unsub can cross its sub's error.
func (s *ids) unsubscribe(session *pipeline.Session, id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if remove(s.subscribed, id) {
		session.Unsubscribe(id)
	}
}

func (s *ids) await(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited = add(s.awaited, id)
}

func (s *ids) answered(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.awaited, id)
}

// add makes the set at first use, since many connections never need one of the two.
func add(set map[int64]struct{}, id int64) map[int64]struct{} {
	if set == nil {
		set = map[int64]struct{}{}
	}
	set[id] = struct{}{}
	return set
}

func remove(set map[int64]struct{}, id int64) bool {
	_, found := set[id]
	delete(set, id)
	return found
}
