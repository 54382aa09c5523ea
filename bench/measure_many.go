package main

import (
	"context"
	"errors"
)

const (
	few       = 100
	many      = 10_000
	manyEdits = 120
)

// measureMany has a server for each query and size, so that all can take turns.
func measureMany(ctx context.Context, l *lab) ([]figure, error) {
	var audiences []*audience
	var trials []trial
	add := func(s server, query string, size int) error {
		a := newAudience(s, query)
		audiences, trials = append(audiences, a), append(trials, a.isolated(manyEdits))
		return a.grow(ctx, size)
	}
	for _, query := range []string{"page", "membership"} {
		for _, size := range []int{many, few} {
			s, err := l.startSyncer(ctx, standardPages)
			if err == nil {
				err = add(s, query, size)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	theirs, err := l.startRindled(ctx)
	if err == nil {
		err = add(theirs, "page", many)
	}
	if err != nil {
		return nil, err
	}
	r, err := l.alternate(ctx, trials...)
	if err != nil {
		return nil, err
	}
	const name = "10,000 subscriptions: CPU for an isolated edit"
	return []figure{
		{name, "µs", r[0][cpu], "100 subscriptions", r[1][cpu], atMost(1.3)},
		{name + ", by membership", "µs", r[2][cpu], "100 subscriptions", r[3][cpu], atMost(1.3)},
		{name, "µs", r[0][cpu], "rindled", r[4][cpu], atMost(0.1)},
	}, verify(audiences...)
}

// measureMemory counts both what subscriptions hold and what the process takes from the system for them.
// The second includes the garbage collector's headroom and SQLite's caches.
func measureMemory(ctx context.Context, l *lab) ([]figure, error) {
	s, err := l.startSyncer(ctx, standardPages)
	if err != nil {
		return nil, err
	}
	live := func() (float64, error) { return s.liveHeap(ctx) }
	ours, err := growth(ctx, s, s.resident, live)
	if err == nil && l.Profile != "" {
		err = s.saveProfile(ctx, "heap", "heap")
	}
	if err != nil {
		return nil, err
	}
	r, err := l.startRindled(ctx)
	if err != nil {
		return nil, err
	}
	theirs, err := growth(ctx, r, r.resident)
	if err != nil {
		return nil, err
	}
	return []figure{
		{"Memory a subscription, live heap", "KB", ours[1], budget, 5, atMost(1)},
		{"Memory a subscription, resident", "KB", ours[0], budget, 5, atMost(1)},
		{"Memory a subscription, resident", "KB", ours[0], "rindled", theirs[0], target{}},
	}, nil
}

// growth returns the kilobytes that each gauge gains for a subscription, on the way from few to many.
func growth(ctx context.Context, s server, gauges ...func() (float64, error)) ([]float64, error) {
	a, gains := newAudience(s, "page"), make([]float64, len(gauges))
	add := func(size int, sign float64) error {
		err := a.grow(ctx, size)
		for i, gauge := range gauges {
			bytes, failure := gauge()
			gains[i], err = gains[i]+sign*bytes/1000/(many-few), errors.Join(err, failure)
		}
		return err
	}
	if err := errors.Join(add(few, -1), add(many, +1)); err != nil {
		return nil, err
	}
	return gains, verify(a)
}
