package store

import (
	"slices"
	"sync"
)

// maxKept bounds the bytes of pages that one update keeps in memory for its diff.
const maxKept = 2 << 20

// kept is the changed pages of the watched tables, with both contents of as many as fit. It spares
// the diff of an ordinary update from reading anything back.
type kept struct {
	changed []uint32 // Ascending.
	content []byte   // Old then new, for each of the first pages in changed.
	partial bool     // Whether some did not fit.
}

// keptPool reuses their memory under load, and gives it back while nothing is written.
var keptPool = sync.Pool{New: func() any { return new(kept) }}

func (k *kept) release() {
	k.changed, k.content, k.partial = k.changed[:0], k.content[:0], false
	keptPool.Put(k)
}

func (k *kept) add(number uint32, old, now []byte) {
	k.changed = append(k.changed, number)
	if k.partial = len(k.content) >= maxKept; !k.partial {
		k.content = append(append(k.content, old...), now...)
	}
}

// find returns both contents of a page, or nil.
func (k *kept) find(number uint32, size int) (old, now []byte) {
	i, found := slices.BinarySearch(k.changed, number)
	if !found || 2*i*size >= len(k.content) {
		return nil, nil
	}
	both := k.content[2*i*size:]
	return both[:size], both[size : 2*size]
}
