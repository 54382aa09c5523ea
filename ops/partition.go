package ops

import (
	"slices"

	"github.com/syncer/syncer/internal/value"
)

// Partition is a node's state for one value of its variables. Its key is all of them, LIMIT and OFFSET
// included: leave one out, and rows would leak between bindings.
type Partition struct {
	// Owner is the caller's, on a root partition.
	Owner any

	node     *node
	key      string
	vars     value.Row
	operands value.Row
	routed   []routeKey
	holders  []*Partition // Once for each holding row. A binding is nil.
	err      error

	span
	rows   []*row
	bound  string            // See take.
	groups map[string]*group // See reduce.
	shown  []*row            // The rows that hold children.

	total    int  // Rows shown, skipped and nested.
	counted  int  // What this partition adds to node.rows.
	complete bool // It holds every row that there is.

	// The rest lasts for one batch.
	edit    *edit
	changed bool // It, or something nested in it, was edited.
	stale   bool // It has changed and is yet to be settled.
	flipped bool // It went from empty to not, or back.
}

// Err returns why the partition failed, or nil. A failed partition never recovers.
func (p *Partition) Err() error { return p.err }

// Rows returns the visible rows of a root partition that has not failed.
func (p *Partition) Rows() []*value.Object {
	visible := p.node.window.visible(p)
	objects := make([]*value.Object, len(visible))
	for i, r := range visible {
		objects[i] = r.out.Seal()
	}
	return objects
}

// acquire returns the partition for vars with one more holder, and loads it if it had none.
func (n *node) acquire(env *Env, vars value.Row, holder *Partition) *Partition {
	key := vars.Key()
	p := n.partitions[key]
	if p == nil {
		p = &Partition{node: n, key: key, vars: vars, stale: true}
		p.err = p.prepare(env)
		p.register()
		if p.err == nil && p.capacity > 0 {
			p.err = n.input.load(env, p)
		}
		p.recount()
	}
	p.holders = append(p.holders, holder)
	return p
}

// prepare works out all that depends on the variables alone.
func (p *Partition) prepare(env *Env) (err error) {
	p.operands = make(value.Row, len(p.node.Operands))
	for i, operand := range p.node.Operands {
		if p.operands[i], err = env.operand(operand, p.vars); err != nil {
			return err
		}
	}
	if p.span, err = newSpan(p, env.MaxRows); err != nil {
		return err
	}
	p.routed, err = p.routeKeys(env)
	return err
}

// register makes changes find p.
func (p *Partition) register() {
	n := p.node
	n.partitions[p.key] = p
	for _, r := range p.routed {
		n.routes[r.route].add(r.key, p)
	}
	for _, r := range p.rows {
		p.link(r)
	}
}

type release struct{ child, holder *Partition }

func (p *Partition) release(holder *Partition) {
	if p.holders = withoutOne(p.holders, holder); len(p.holders) == 0 {
		p.node.evictPartition(p)
	}
}

// evictPartition frees a partition that has lost its last holder, and lets go of all that it held.
func (n *node) evictPartition(p *Partition) {
	delete(n.partitions, p.key)
	for _, r := range p.routed {
		n.routes[r.route].remove(r.key, p)
	}
	for _, r := range p.rows {
		p.unlink(r)
	}
	for _, r := range p.shown {
		for _, child := range r.nest.children {
			child.release(p)
		}
	}
	n.rows -= p.counted
	n.evictions++
}

// adopt is acquire for a partition that another graph has loaded.
func (n *node) adopt(p, holder *Partition) *Partition {
	if existing := n.partitions[p.key]; existing != nil {
		existing.holders = append(existing.holders, holder)
		return existing
	}
	p.node, p.holders, p.counted = n, []*Partition{holder}, 0
	p.register()
	p.recount()
	for _, r := range p.shown {
		for i, child := range r.nest.children {
			r.nest.children[i] = n.children[i].adopt(child, p)
		}
	}
	return p
}

func (p *Partition) recount() {
	held := max(len(p.rows), len(p.groups))
	p.node.rows += held - p.counted
	p.counted = held
}

// withoutOne removes one copy of p from an unordered list.
func withoutOne(list []*Partition, p *Partition) []*Partition {
	last := len(list) - 1
	list[slices.Index(list, p)] = list[last]
	list[last] = nil
	return list[:last]
}
