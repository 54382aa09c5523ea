package ops

import (
	"strings"

	"github.com/syncer/syncer/internal/value"
)

// Child is a node whose partitions a parent's visible rows hold.
type Child struct {
	Node *Node
	// Args gives each of the child's variables, as an index into the parent's variables followed by its cells.
	Args []int
	// Witness marks a child that is never shown. See exists.go.
	Witness bool
}

// nest joins a row to its children.
//
// Invariant: a row holds its children exactly while it is visible. Slack and skipped rows hold none.
//
// Cost: a row that becomes visible loads the children that nobody else holds. A change in a child writes
// the JSON of the rows above it again, and runs no SQL.
type nest struct {
	template string // The row's JSON, with a hole for each child that is shown.
	args     []value.Row
	children []*Partition
	visible  bool
}

func (n *node) newNest(p *Partition, template string, cells value.Row) *nest {
	args := make([]value.Row, len(n.Children))
	for i, child := range n.Children {
		args[i] = make(value.Row, len(child.Args))
		for j, at := range child.Args {
			if at < n.Vars {
				args[i][j] = p.vars[at]
			} else {
				args[i][j] = cells[at-n.Vars]
			}
		}
	}
	return &nest{template: template, args: args}
}

// markChanged records that p and all that shows it must be settled.
func (p *Partition) markChanged() {
	if p.changed {
		return
	}
	p.changed, p.stale = true, true
	p.node.graph.changed = append(p.node.graph.changed, p)
	if p.node.isWitness {
		return
	}
	for _, holder := range p.holders {
		if holder != nil {
			holder.markChanged()
		}
	}
}

// settle brings the JSON of p's visible rows up to date, once its own rows and its children's are.
func (p *Partition) settle(env *Env) {
	if !p.stale || p.err != nil {
		return
	}
	p.stale = false
	visible := p.node.window.visible(p)
	if len(p.node.children) > 0 {
		p.show(visible)
	}
	p.total = p.skipped(len(p.rows))
	size := 0
	for _, r := range visible {
		p.total += 1 + r.nested
		if r.nest != nil {
			if p.err = p.settleRow(env, r); p.err != nil {
				return
			}
		}
		if size += len(r.out.JSON); size > env.MaxBytes || p.total > env.MaxRows {
			break
		}
	}
	if p.total > env.MaxRows {
		p.err = ErrTooManyRows
	} else if size > env.MaxBytes {
		p.err = ErrTooLarge
	}
}

// show records which rows are visible, and queues the release of the children of those that no longer are.
func (p *Partition) show(visible []*row) {
	for _, r := range p.shown {
		r.nest.visible = false
	}
	for _, r := range visible {
		r.nest.visible = true
	}
	g := p.node.graph
	for _, r := range p.shown {
		if !r.nest.visible {
			for _, child := range r.nest.children {
				g.releases = append(g.releases, release{child, p})
			}
			r.nest.children = nil
		}
	}
	clear(p.shown)
	p.shown = append(p.shown[:0], visible...)
}

func (p *Partition) settleRow(env *Env, r *row) error {
	rewrite := r.nest.children == nil
	if rewrite {
		for i, child := range p.node.children {
			r.nest.children = append(r.nest.children, child.acquire(env, r.nest.args[i], p))
		}
	}
	for _, child := range r.nest.children {
		if child.node.isWitness {
			continue
		}
		if child.settle(env); child.err != nil {
			return child.err
		}
		rewrite = rewrite || child.changed
		if child.node.isArray {
			p.total += child.total
		} else {
			p.total += max(child.total-1, 0) // A single value is part of its parent's row.
		}
	}
	if rewrite {
		env.buffer = p.node.fillHoles(env.buffer[:0], r.nest)
		if r.out.JSON != string(env.buffer) {
			r.out = &value.Object{ID: r.out.ID, JSON: string(env.buffer)}
		}
	}
	return nil
}

func (n *node) fillHoles(out []byte, nest *nest) []byte {
	rest := nest.template
	for _, piece := range n.Shape {
		if piece.Format != Array && piece.Format != One {
			continue
		}
		var before string
		before, rest, _ = strings.Cut(rest, hole)
		out = append(out, before...)
		child := nest.children[piece.Index]
		rows := child.node.window.visible(child)
		switch {
		case piece.Format == Array:
			out = appendArray(out, rows)
		case len(rows) == 0 || rows[0].out.JSON == "null":
			out = append(out, piece.Otherwise...)
		default:
			out = append(out, rows[0].out.JSON...)
		}
	}
	return append(out, rest...)
}

func appendArray(out []byte, rows []*row) []byte {
	out = append(out, '[')
	for i, r := range rows {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, r.out.JSON...)
	}
	return append(out, ']')
}
