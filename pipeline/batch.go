package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/syncer/syncer/ops"
	"github.com/syncer/syncer/replica"
)

// advance applies every commit made so far to the replica, and then to every view.
func (p *Pipeline) advance(ctx context.Context) error {
	p.closeSnapshot()
	batch, err := p.source.Advance(ctx)
	if err != nil {
		return err
	}
	if batch.Moved {
		p.version++
	}
	if batch.Schema || p.catalog == nil {
		p.replan()
		return nil
	}
	if !batch.Moved {
		return nil
	}
	changes, unlisted := split(batch)
	for j := range p.jobs {
		j.miss(changes, unlisted)
	}
	for _, q := range p.queries {
		if len(q.views) > 0 && q.reads(batch) {
			p.advanceQuery(q, changes, unlisted)
		}
	}
	return nil
}

// split separates the tables whose changes are listed from those whose changes are not.
func split(batch replica.Batch) (changes ops.Changes, unlisted []string) {
	changes = make(ops.Changes, len(batch.Tables))
	for name, table := range batch.Tables {
		if table.Unlisted {
			unlisted = append(unlisted, name)
		}
		list := make([]ops.Change, len(table.Changes))
		for i, change := range table.Changes {
			list[i] = ops.Change(change)
		}
		changes[name] = list
	}
	return changes, unlisted
}

func overlaps(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

func (p *Pipeline) advanceQuery(q *query, changes ops.Changes, unlisted []string) {
	start := time.Now()
	for v := range q.detached {
		if !v.resting() {
			p.invalidate(v)
		}
	}
	for _, f := range q.families {
		if f.attached == 0 {
			continue
		}
		if overlaps(q.compiled.Tables, unlisted) {
			p.detachFamily(q, f)
			continue
		}
		roots, err := f.graph.Advance(p.onLoop(), changes)
		if err != nil {
			p.detachFamily(q, f)
			continue
		}
		for _, root := range roots {
			p.update(root.Owner.(*view))
		}
		f.account(&p.metrics)
	}
	q.busy += time.Since(start)
}

func (p *Pipeline) detachFamily(q *query, f *family) {
	for _, v := range q.views {
		if v.family == f {
			p.detach(v)
		}
	}
}
