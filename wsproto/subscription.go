package wsproto

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/syncer/syncer/pipeline/queries"
)

// Query says what a [Client] subscribes to.
type Query struct {
	Name   string
	SQL    string // In place of Name, for a server that runs with --dev.
	Params map[string]any
	// Have is a result of the same query from an earlier connection. The server sends only what it lacks.
	Have *Result
	// Replaces is a subscription of the same client. It ends, and its rows are patched into the new one's.
	Replaces *Subscription
}

// Result is a view at one moment. It is never changed, and its holder must not change it.
type Result struct {
	Columns []string
	Rows    []json.RawMessage // Each is a JSON object.
	Tag     string
	Version uint64         // Of the update that made it.
	Err     *queries.Error // Set, with no rows, while the query is broken.
}

// Subscription is a live view.
type Subscription struct {
	client  *Client
	changed chan struct{}

	// The client's lock guards these.
	id       int64
	result   Result
	replaces *Subscription // Until the first answer, as updates to it may still be on their way.
}

// viewChange is an entry of an update's views.
type viewChange struct {
	ID      int64
	Tag     string
	Columns []string
	Rows    []json.RawMessage
	Patch   []operation
	Error   *queries.Error
}

// Subscribe returns once the view has its first result.
func (c *Client) Subscribe(ctx context.Context, q Query) (*Subscription, error) {
	params, err := encodeParams(q.Params)
	if err != nil {
		return nil, err
	}
	r := request{Kind: kindSub, Name: q.Name, SQL: q.SQL, Params: params}
	sub := &Subscription{client: c, changed: make(chan struct{}, 1), replaces: q.Replaces}
	if q.Replaces != nil {
		r.Replaces = &q.Replaces.id
		defer q.Replaces.forget()
	} else if q.Have != nil {
		r.Have, sub.result = q.Have.Tag, *q.Have
	}
	if _, err := c.call(ctx, r, sub); err != nil {
		sub.Close()
		return nil, err
	}
	return sub, nil
}

// Result returns the view as it is now.
func (s *Subscription) Result() Result {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	return s.result
}

// Changed receives when there has been a new result, the first included, since it last did.
func (s *Subscription) Changed() <-chan struct{} { return s.changed }

// Close ends the subscription, which keeps its last result.
func (s *Subscription) Close() {
	if s.forget() {
		s.client.send(request{Kind: kindUnsub, ID: &s.id})
	}
}

// forget reports whether the subscription was open.
func (s *Subscription) forget() bool {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	_, open := s.client.subs[s.id]
	delete(s.client.subs, s.id)
	return open
}

func (s *Subscription) apply(version uint64, change viewChange) error {
	if s.replaces != nil {
		s.result, s.replaces = s.replaces.result, nil
	}
	next := Result{Columns: change.Columns, Rows: change.Rows, Tag: change.Tag, Version: version, Err: change.Error}
	if change.Patch != nil {
		rows, err := applyPatch(s.result.Rows, change.Patch)
		if err != nil {
			return fmt.Errorf("the server sent a patch that does not fit: %w", err)
		}
		next.Columns, next.Rows = s.result.Columns, rows
	}
	s.result = next
	signal(s.changed)
	return nil
}
