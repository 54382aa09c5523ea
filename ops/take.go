package ops

import (
	"slices"
	"strings"

	"github.com/syncer/syncer/internal/value"
)

// take is the ordered top-N window.
//
// Invariant: a partition holds exactly the rows whose sort key is at most its bound, in order. The bound
// is a stored key, or +∞ (complete) once a fetch has come back short. It is not "the last row held":
// with rows 1, 2 and 3 held out of 1 to 9, deleting 3 and inserting 2.5 must admit 2.5, while deleting 3
// and inserting 8.5 must not admit 8.5 ahead of 4. So removals leave the bound alone, and only
// trimming and refilling move it.
//
// Cost: a row beyond the bound is one comparison. A refill is one index seek, and happens only when
// removals have used up the slack.
type take struct{ *node }

func (take) wants(p *Partition, key []byte) bool { return p.complete || string(key) <= p.bound }

func (take) find(p *Partition, key string) (int, bool) {
	return slices.BinarySearchFunc(p.rows, key, func(r *row, key string) int { return strings.Compare(r.key, key) })
}

func (t take) remove(p *Partition, key []byte) {
	if i, held := t.find(p, string(key)); held {
		p.editing()
		p.removeAt(i)
	}
}

func (t take) visible(p *Partition) []*row {
	return p.rows[p.skipped(len(p.rows)):min(len(p.rows), p.need())]
}

// admit adds r if it is within the bound, and reports whether it is.
func (t take) admit(p *Partition, r *row) bool {
	if !p.complete && r.key > p.bound {
		return false
	}
	i, held := t.find(p, r.key)
	if held {
		return true
	}
	if len(p.rows) == p.capacity {
		if i == p.capacity {
			p.bound, p.complete = p.rows[i-1].key, false
			return false
		}
		p.removeAt(p.capacity - 1)
	}
	// A fetch stops after capacity rows, so a full partition cannot vouch for anything past its last.
	if p.insertAt(i, r); len(p.rows) == p.capacity {
		p.bound, p.complete = p.rows[p.capacity-1].key, false
	}
	return true
}

func (t take) apply(env *Env, p *Partition) error {
	e := p.edit
	if e.everything || len(e.dirty) > 0 {
		p.dropWhere(e.isDirty)
	}
	if e.everything {
		p.bound, p.complete = "", false
		return t.fill(env, p)
	}
	for _, r := range e.admit {
		t.admit(p, r)
	}
	if err := t.refetch(env, p, func(r *row) bool { return t.admit(p, r) }); err != nil {
		return err
	}
	if len(p.rows) < p.need() && !p.complete {
		return t.fill(env, p)
	}
	return nil
}

func (t take) fill(env *Env, p *Partition) error {
	enough := p.capacity
	if p.bound == "" && t.Window == Take && t.node != t.graph.root {
		// Most nested partitions leave with their parent before they lose a row, so slack can wait for a refill.
		enough = p.need()
	}
	for _, s := range t.seeks(p) {
		err := t.fetch(env, p, s, enough-len(p.rows), func(r *row) bool {
			p.insertAt(len(p.rows), r)
			return true
		})
		if err != nil {
			return err
		}
		if len(p.rows) == enough {
			p.bound = p.rows[enough-1].key
			return nil
		}
	}
	p.bound, p.complete = "", true
	return nil
}

// seeks returns the ranges that hold the rows past the bound, in order. They narrow by the first term
// alone, which any index for the order can serve, and skip the held rows that tie on it. NULLs get a
// range of their own, because no comparison finds them.
func (t take) seeks(p *Partition) []seek {
	switch {
	case p.bound == "" && t.sql.values.sql != "" && t.Order[0].NullsLast:
		return []seek{{statement: t.sql.values}, {statement: t.sql.nulls}}
	case p.bound == "" && t.sql.values.sql != "":
		return []seek{{statement: t.sql.nulls}, {statement: t.sql.values}}
	case p.bound == "" || len(t.Order) == 0:
		return []seek{{statement: t.sql.all}}
	}
	first := t.Order[0]
	from, rest := first.CutKey(p.bound)
	start, _ := t.find(p, p.bound[:len(p.bound)-len(rest)])
	ties := len(p.rows) - start
	switch {
	case from.IsNull() && first.NullsLast:
		return []seek{{statement: t.sql.nulls, skip: ties}}
	case from.IsNull():
		return []seek{{statement: t.sql.all, skip: ties}}
	case first.NullsLast:
		return []seek{{t.sql.onward, value.Row{from}, ties}, {statement: t.sql.nulls}}
	}
	return []seek{{t.sql.onward, value.Row{from}, ties}}
}
