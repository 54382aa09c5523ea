package main

import (
	"context"
	"fmt"
	"time"
)

// The steady load is 2,000 edits a second, for a second and a half a round.
const (
	steadyInterval = time.Second / 2000
	steadyEdits    = 3000
)

func measureLatency(ctx context.Context, l *lab) ([]figure, error) {
	ours, err := l.syncerBoard(ctx, standardPages)
	if err != nil {
		return nil, err
	}
	_, theirs, err := l.rindledBoard(ctx)
	if err != nil {
		return nil, err
	}
	const edits = 300
	r, err := l.alternate(ctx, ours.isolated(edits), theirs.isolated(edits))
	if err != nil {
		return nil, err
	}
	return []figure{
		{"Board: write sent to client has it, p50", "µs", r[0][p50], "rindled", r[1][p50], atMost(0.5)},
		{"Board: write sent to client has it, p99", "µs", r[0][p99], "rindled", r[1][p99], atMost(0.5)},
		{"Board: CPU for an isolated edit", "µs", r[0][cpu], "rindled", r[1][cpu], target{}},
	}, verify(ours, theirs)
}

// measureSustained finds how many writers get the most out of rindled, and gives Syncer that rate.
func measureSustained(ctx context.Context, l *lab) ([]figure, error) {
	ours, err := l.syncerBoard(ctx, standardPages)
	if err != nil {
		return nil, err
	}
	server, theirs, err := l.rindledBoard(ctx)
	if err != nil {
		return nil, err
	}
	const edits = 3000
	flatOut := theirs.sustained(edits, 0)
	best, bestWriters := 0.0, 0
	for server.writers = 1; server.writers <= maxWriters; server.writers *= 2 {
		r, err := flatOut(ctx)
		if err != nil {
			return nil, err
		}
		if r[rate] > best {
			best, bestWriters = r[rate], server.writers
		}
	}
	server.writers = bestWriters

	var interval time.Duration
	lead := func(ctx context.Context) (reading, error) {
		r, err := flatOut(ctx)
		interval = time.Duration(float64(time.Second) / r[rate])
		return r, err
	}
	follow := func(ctx context.Context) (reading, error) { return ours.sustained(edits, interval)(ctx) }
	r, err := l.alternate(ctx, lead, follow)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("Board: CPU an edit at rindled's highest rate, %s a second", number(r[0][rate]))
	return []figure{{name, "µs", r[1][cpu], "rindled", r[0][cpu], atMost(1.0 / 3)}}, verify(ours, theirs)
}

func measureSteady(ctx context.Context, l *lab) ([]figure, error) {
	ours, err := l.syncerBoard(ctx, standardPages)
	if err != nil {
		return nil, err
	}
	r, err := l.alternate(ctx, ours.sustained(steadyEdits, steadyInterval))
	if err != nil {
		return nil, err
	}
	return []figure{
		{"Board: CPU an edit at 2,000 a second", "µs", r[0][cpu], "the C writer", r[0][writerCPU], atMost(1.5)},
	}, verify(ours)
}

func measureScale(ctx context.Context, l *lab) ([]figure, error) {
	large, err := l.syncerBoard(ctx, 10*standardPages)
	if err != nil {
		return nil, err
	}
	standard, err := l.syncerBoard(ctx, standardPages)
	if err != nil {
		return nil, err
	}
	r, err := l.alternate(ctx, large.sustained(steadyEdits, steadyInterval), standard.sustained(steadyEdits, steadyInterval))
	if err != nil {
		return nil, err
	}
	return []figure{
		{"Tables ten times larger: CPU an edit", "µs", r[0][cpu], "standard tables", r[1][cpu], atMost(1.5)},
	}, verify(large, standard)
}

// measureHeap takes the first tenth of the edits as the warm-up, and looks again after each other tenth.
func measureHeap(ctx context.Context, l *lab) ([]figure, error) {
	s, err := l.startSyncer(ctx, standardPages)
	if err != nil {
		return nil, err
	}
	ours, err := watchBoard(ctx, s)
	if err != nil {
		return nil, err
	}
	s.perCommit = 10 // One each would take as long as all the other measures together.
	var heaps []float64
	for range 10 {
		if _, err := ours.sustained(100_000, 0)(ctx); err != nil {
			return nil, err
		}
		heap, err := s.liveHeap(ctx)
		if err != nil {
			return nil, err
		}
		heaps = append(heaps, heap/1e6)
	}
	return []figure{
		{"A million edits: largest live heap", "MB", quantile(heaps[1:], 1), "after 100,000", heaps[0], atMost(1.1)},
	}, verify(ours)
}

func measureCommits(ctx context.Context, l *lab) ([]figure, error) {
	ours, err := l.syncerBoard(ctx, standardPages)
	if err != nil {
		return nil, err
	}
	alone, err := l.startApplication(ctx, standardPages)
	if err != nil {
		return nil, err
	}
	const count = 8000
	r, err := l.alternate(ctx, ours.sustained(count, 0), func(ctx context.Context) (reading, error) {
		edits, start := alone.anywhere(count), time.Now()
		_, err := alone.write(ctx, edits, 0)
		return reading{rate: perSecond(count, start)}, err
	})
	if err != nil {
		return nil, err
	}
	return []figure{
		{"The application's commits with Syncer attached", "a second", r[0][rate], "alone", r[1][rate], atLeast(0.9)},
	}, verify(ours)
}
