package ops

import (
	"slices"

	"github.com/syncer/syncer/internal/value"
)

// edit is what a batch has yet to do to a partition. Inputs remove rows at once, but everything else
// waits until they have seen the whole batch.
type edit struct {
	wasEmpty bool
	admit    []*row
	// dirty maps link keys to their values. Held rows with one of the keys are dropped, and rows with
	// the values are fetched again unless the entry is nil.
	dirty map[string]value.Row
	// everything means that any row may differ.
	everything bool
}

// minDirty is the most dirty keys that are always worth fetching one by one.
const minDirty = 64

// editing returns p's edit for this batch.
func (p *Partition) editing() *edit {
	if p.edit == nil {
		p.edit = &edit{wasEmpty: len(p.rows) == 0}
		p.node.edited = append(p.node.edited, p)
	}
	return p.edit
}

func (p *Partition) fail(err error) {
	p.editing()
	p.err = err
}

// live reports whether p has any use for changes.
func (p *Partition) live() bool { return p.err == nil && p.capacity > 0 }

// soil marks the rows with a link key as dirty. values is nil if there can be no such rows any more.
func (p *Partition) soil(key string, values value.Row) {
	e := p.editing()
	if e.dirty == nil {
		e.dirty = map[string]value.Row{}
	}
	if e.dirty[key] == nil {
		e.dirty[key] = values
	}
	// A reload forgets which rows a Cap had picked, so only the ordered windows take the short cut.
	if len(e.dirty) > max(minDirty, len(p.rows)) && p.node.Window != Cap {
		e.everything = true
	}
}

func (p *Partition) applyEdit(env *Env) {
	if p.err == nil {
		p.err = p.node.window.apply(env, p)
	}
	p.flipped = p.edit.wasEmpty != (len(p.rows) == 0)
	p.edit = nil
	p.markChanged()
}

// isDirty reports whether the edit voids a held row.
func (e *edit) isDirty(r *row) bool {
	return e.everything || slices.ContainsFunc(r.links, func(key string) bool {
		_, dirty := e.dirty[key]
		return dirty
	})
}

// dropWhere removes the held rows that match.
func (p *Partition) dropWhere(match func(*row) bool) {
	p.rows = slices.DeleteFunc(p.rows, func(r *row) bool {
		if !match(r) {
			return false
		}
		p.unlink(r)
		return true
	})
}

func (p *Partition) insertAt(i int, r *row) {
	p.rows = slices.Insert(p.rows, i, r)
	p.link(r)
}

func (p *Partition) removeAt(i int) {
	p.unlink(p.rows[i])
	p.rows = slices.Delete(p.rows, i, i+1)
}

// link lets a Join find p by the link keys of a row that it holds. A Source has no need of that: a row's
// old image leads to its partitions.
func (p *Partition) link(r *row) {
	if p.node.Source == nil {
		for _, key := range r.links {
			p.node.linked.add(key, p)
		}
	}
}

func (p *Partition) unlink(r *row) {
	if p.node.Source == nil {
		for _, key := range r.links {
			p.node.linked.remove(key, p)
		}
	}
}
