package ops

import (
	"slices"

	"github.com/syncer/syncer/internal/value"
)

// capped is Cap, the unordered top-N window: for a LIMIT with no ORDER BY, and for the witnesses of an
// EXISTS.
//
// Invariant: a partition holds some of the rows that match, by key, and all of them if it is complete. The
// visible rows come first, then the skipped ones and the slack, so a row keeps its place among the visible
// ones for as long as it matches.
//
// Cost: a full partition ignores new rows. A refill reads from the start and stops at the count.
type capped struct{ *node }

func (capped) wants(*Partition, []byte) bool { return true }

func (capped) remove(p *Partition, key []byte) {
	if slices.ContainsFunc(p.rows, func(r *row) bool { return r.key == string(key) }) {
		p.soil(string(key), nil)
	}
}

func (capped) visible(p *Partition) []*row {
	return p.rows[:min(len(p.rows)-p.skipped(len(p.rows)), p.limit)]
}

func (c capped) apply(env *Env, p *Partition) error {
	e := p.edit
	fresh := e.admit
	err := c.refetch(env, p, func(r *row) bool {
		fresh = append(fresh, r)
		return true
	})
	if err == nil && e.everything {
		p.complete = false
	}
	byKey := make(map[string]*row, len(fresh))
	for _, r := range fresh {
		byKey[r.key] = r
	}
	// A fetch that was cut short may have missed a held row that still matches.
	unsure := e.everything || len(fresh) >= p.capacity
	before := slices.Clone(p.rows)
	p.dropWhere(func(*row) bool { return true })
	for _, r := range before {
		_, removed := e.dirty[r.key]
		if removed || e.isDirty(r) || byKey[r.key] != nil {
			if byKey[r.key] == nil && unsure && err == nil {
				byKey[r.key], err = c.fetchByKey(env, p, r.key)
			}
			r = byKey[r.key]
		}
		if r != nil {
			p.insertAt(len(p.rows), r)
		}
	}
	if err != nil {
		return err
	}
	admit := c.admitter(p)
	for _, r := range fresh {
		admit(r)
	}
	if len(p.rows) < p.need() && !p.complete {
		return c.fill(env, p)
	}
	return nil
}

// prefer puts first those of the rows shown before that still match, so that a reload changes no more than it must.
func (c capped) prefer(env *Env, p *Partition, shown []*value.Object) error {
	loaded := slices.Clone(p.rows)
	p.dropWhere(func(*row) bool { return true })
	admit := c.admitter(p)
	for _, object := range shown {
		r, err := c.fetchByKey(env, p, object.ID)
		if err != nil {
			return err
		} else if r != nil {
			admit(r)
		}
	}
	for _, r := range loaded {
		admit(r)
	}
	return nil
}

// admitter returns a function that adds a row unless it is held, and reports whether there is room for more.
func (capped) admitter(p *Partition) func(*row) bool {
	held := make(map[string]bool, len(p.rows))
	for _, r := range p.rows {
		held[r.key] = true
	}
	return func(r *row) bool {
		if !held[r.key] && len(p.rows) < p.capacity {
			held[r.key] = true
			p.insertAt(len(p.rows), r)
		}
		p.complete = p.complete && len(p.rows) < p.capacity
		return len(p.rows) < p.capacity
	}
}

func (c capped) fill(env *Env, p *Partition) error {
	first := len(p.rows) == 0
	p.complete = true
	err := c.fetch(env, p, seek{statement: c.sql.all}, p.capacity, c.admitter(p))
	if first {
		// Show the rows that SQLite would, so that successive offsets page through the table.
		skipped := p.skipped(len(p.rows))
		p.rows = slices.Concat(p.rows[skipped:], p.rows[:skipped])
	}
	return err
}
