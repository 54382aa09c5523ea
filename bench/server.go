package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// server is a whole contestant: a database that takes writes, and a process that serves live views of it.
type server interface {
	// The edits of its stream must all be written, in order.
	anywhere(count int) []edit
	among(pages int64, count int) []edit
	// write commits the edits, one every interval, or flat out if that is zero. It returns the
	// CPU that the commits cost their writer, if that is known.
	write(ctx context.Context, edits []edit, interval time.Duration) (time.Duration, error)
	// connect opens a socket, and returns once it has the rows of these views.
	connect(ctx context.Context, views []view) (client, error)
	// cpu is that of the process that serves the views.
	cpu() time.Duration
	// profile records where that process spends its time until stop, if the run asks for it.
	profile(ctx context.Context) (stop func())
	oracle() oracle
}

// client is one socket, which decodes and applies all that it is sent.
type client interface {
	// await returns once the view's first row shows the edit made at ts, or a later one.
	await(ctx context.Context, v view, ts int64) error
	rows(v view) ([]page, error)
}

// viewsPerSocket is how many subscriptions share a connection.
const viewsPerSocket = 100

// audience is a server and its subscriptions.
type audience struct {
	server
	query   string
	clients map[view]client
}

func newAudience(s server, query string) *audience {
	return &audience{server: s, query: query, clients: map[view]client{}}
}

// watchBoard gives a server one subscriber.
func watchBoard(ctx context.Context, s server) (*audience, error) {
	a := newAudience(s, board().query)
	return a, a.join(ctx, []view{board()})
}

// grow subscribes until there is a view for each id from 1 to size.
func (a *audience) grow(ctx context.Context, size int) error {
	var views []view
	for id := len(a.clients) + 1; id <= size; id++ {
		views = append(views, view{a.query, int64(id)})
	}
	for some := range slices.Chunk(views, viewsPerSocket) {
		if err := a.join(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (a *audience) join(ctx context.Context, views []view) error {
	c, err := a.connect(ctx, views)
	for _, v := range views {
		a.clients[v] = c
	}
	return err
}

// edits returns the next edits, each of which changes exactly one view.
func (a *audience) edits(count int) []edit {
	if a.query == board().query {
		return a.anywhere(count)
	}
	return a.among(int64(len(a.clients)), count)
}

// deliver writes edits. It returns when a client had the last, which may be before the writer is done: a
// commit can be followed by a checkpoint, or by the answer to a request.
func (a *audience) deliver(ctx context.Context, edits []edit, interval time.Duration) (writerCPU time.Duration, arrived time.Time, err error) {
	last, v := edits[len(edits)-1], board()
	if a.query != v.query {
		v = view{a.query, last.Page}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		writerCPU, err = a.write(ctx, edits, interval)
		return err
	})
	err = a.clients[v].await(ctx, v, last.TS)
	arrived = time.Now()
	err = errors.Join(group.Wait(), err)
	return writerCPU, arrived, err
}

// isolated is a trial of edits that each find the server at rest.
func (a *audience) isolated(count int) trial {
	const rest = 10 * time.Millisecond
	return func(ctx context.Context) (reading, error) {
		defer a.profile(ctx)()
		var latencies []float64
		before := a.cpu()
		for _, e := range a.edits(count) {
			sent := time.Now()
			_, arrived, err := a.deliver(ctx, []edit{e}, 0)
			if err != nil {
				return nil, err
			}
			latencies = append(latencies, micros(arrived.Sub(sent), 1))
			time.Sleep(rest)
		}
		return reading{cpu: micros(a.cpu()-before, count), p50: quantile(latencies, 0.5), p99: quantile(latencies, 0.99)}, nil
	}
}

// sustained is a trial of edits that come one every interval, or flat out if that is zero.
func (a *audience) sustained(count int, interval time.Duration) trial {
	return func(ctx context.Context) (reading, error) {
		defer a.profile(ctx)()
		edits := a.edits(count)
		start, before := time.Now(), a.cpu()
		spent, _, err := a.deliver(ctx, edits, interval)
		return reading{cpu: micros(a.cpu()-before, count), writerCPU: micros(spent, count), rate: perSecond(count, start)}, err
	}
}

// verify checks every view of each audience against SQLite.
func verify(audiences ...*audience) error {
	for _, a := range audiences {
		held := map[view][]page{}
		for v, c := range a.clients {
			var err error
			if held[v], err = c.rows(v); err != nil {
				return err
			}
		}
		if err := a.oracle().check(held); err != nil {
			return err
		}
	}
	return nil
}
