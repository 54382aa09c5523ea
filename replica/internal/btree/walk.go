package btree

import "encoding/binary"

// walker goes down one state of a tree in key order, and lists the cells that it passes. In the new
// state it records where pages now stand; in the old, it forgets those that have left.
type walker struct {
	forest *Forest
	file   File
	isNew  bool
	spans  []span
	nodes  [maxDepth]node
	buffer []byte
}

func (w *walker) start(forest *Forest, file File, isNew bool) {
	w.forest, w.file, w.isNew, w.spans = forest, file, isNew, w.spans[:0]
}

// enter notes that a page stands at a place, and reports whether to look inside it.
func (w *walker) enter(number uint32, at place) (bool, error) {
	f := w.forest
	if number == 0 || number > w.file.Count {
		return false, damaged(number, "is outside the file")
	}
	was := &f.places[number]
	switch {
	case w.isNew && f.has(number, inNew), !w.isNew && f.has(number, inOld):
		return false, damaged(number, "is used twice")
	case w.isNew:
		same := was.root == at.root && was.overflow == at.overflow && !f.has(number, dirty)
		was.parent, was.root, was.overflow = at.parent, at.root, at.overflow
		if f.set(number, inNew); same {
			f.set(number, shared)
		}
	default:
		if f.set(number, inOld); !f.has(number, inNew) {
			was.parent, was.root, was.overflow = 0, 0, false
		}
	}
	return !f.has(number, shared), nil
}

func (w *walker) descend(number uint32, at place, depth int) error {
	if inside, err := w.enter(number, at); !inside {
		return err
	}
	if depth == maxDepth {
		return damaged(number, "is too deep")
	}
	n := &w.nodes[depth]
	if err := n.load(w.file, number); err != nil {
		return err
	}
	under := place{parent: number, root: at.root}
	var c cell
	for i := range n.cells() {
		err := n.cell(i, &c)
		if err == nil && !n.leaf {
			err = w.descend(c.child, under, depth+1)
		}
		if err == nil && c.overflow != 0 {
			err = w.follow(c.overflow, under)
		}
		if err != nil {
			return err
		}
		if n.hasRows() {
			w.list(number, i)
		}
	}
	if n.leaf {
		return nil
	}
	return w.descend(n.right, under, depth+1)
}

// follow walks a chain of overflow pages.
func (w *walker) follow(number uint32, at place) error {
	for at.overflow = true; number != 0; number = binary.BigEndian.Uint32(w.buffer) {
		if inside, err := w.enter(number, at); !inside {
			return err
		}
		if err := w.file.load(number, &w.buffer); err != nil {
			return err
		}
		at.parent = number
	}
	return nil
}

func (w *walker) list(number uint32, i int) {
	if last := len(w.spans) - 1; last >= 0 && w.spans[last].page == number {
		w.spans[last].end = i + 1
		return
	}
	w.spans = append(w.spans, span{number, i, i + 1})
}
