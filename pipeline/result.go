package pipeline

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	"github.com/syncer/syncer/internal/patch"
	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/pipeline/queries"
)

// result is a view's rows at one commit, or its error. It never changes, and connections share it. Its tag
// and its patch are made once, by whichever connection asks first, and not on the loop.
type result struct {
	columns string
	rows    []*value.Object
	size    int
	err     *queries.Error

	mu        sync.Mutex
	cachedTag string
	patchFrom string // A tag, as a pointer would keep every earlier result alive.
	patch     string
}

func newResult(columns string, rows []*value.Object) *result {
	r := &result{columns: columns, rows: rows, size: len("[]")}
	for _, row := range rows {
		r.size += len(row.JSON) + len(",")
	}
	return r
}

func (r *result) equals(other *result) bool {
	if r.err != nil || other.err != nil {
		return r.err != nil && other.err != nil && *r.err == *other.err
	}
	return r.size == other.size && r.columns == other.columns &&
		slices.EqualFunc(r.rows, other.rows, func(a, b *value.Object) bool { return a == b || a.Hash == b.Hash })
}

// tag depends on the content alone, so that any server gives the same rows the same tag.
func (r *result) tag() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cachedTag == "" {
		content := append(make([]byte, 0, 2048), r.columns...)
		for _, row := range r.rows {
			content = append(content, row.Hash[:]...)
		}
		sum := sha256.Sum256(content)
		r.cachedTag = base64.RawURLEncoding.EncodeToString(sum[:15])
	}
	return r.cachedTag
}

// since returns the patch that leads here from another result, or "" if the rows should be sent instead.
func (r *result) since(from *result, limit int) string {
	if from == nil || from.err != nil || from.columns != r.columns {
		return ""
	}
	tag := from.tag()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.patchFrom != tag || r.patch == "" && limit > r.worthwhile() {
		r.patch, _ = patch.Diff(from.rows, r.rows, limit)
		r.patchFrom = tag
	}
	return r.patch
}

// worthwhile is the size past which the rows are better than a patch. A short patch is worth more bytes than
// the rows, as it lets a client keep the rows that it has.
func (r *result) worthwhile() int {
	const short = 1024
	return max(r.size, short)
}

func (r *result) json() string {
	var text strings.Builder
	text.Grow(r.size)
	text.WriteByte('[')
	for i, row := range r.rows {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(row.JSON)
	}
	text.WriteByte(']')
	return text.String()
}

// history holds a view's last few results, for clients that come back. It weighs about as much as the view
// at most: a client that is further behind is better served by the rows.
type history struct {
	past   []pastResult // Oldest first.
	weight int
}

type pastResult struct {
	*result
	weight int
}

const (
	maxHistory       = 32
	minHistoryWeight = 2048
)

// add records old, which may be nil, now that next has replaced it.
func (h *history) add(old, next *result) {
	if old != nil && old.err == nil {
		weight := old.weightBeside(next)
		h.past, h.weight = append(h.past, pastResult{old, weight}), h.weight+weight
	}
	for len(h.past) > maxHistory || len(h.past) > 1 && h.weight > max(next.size, minHistoryWeight) {
		h.weight -= h.past[0].weight
		h.past = slices.Delete(h.past, 0, 1)
	}
}

// weightBeside is at least the bytes that r holds and next does not.
func (r *result) weightBeside(next *result) int {
	const pointer, overhead, lookAhead = 8, 256, 16
	weight, rest := overhead+pointer*len(r.rows), next.rows
	for _, row := range r.rows {
		if i := slices.Index(rest[:min(len(rest), lookAhead)], row); i >= 0 {
			rest = rest[i+1:]
		} else {
			weight += len(row.JSON)
		}
	}
	return weight
}

func (h *history) find(tag string) *result {
	for _, past := range slices.Backward(h.past) {
		if past.tag() == tag {
			return past.result
		}
	}
	return nil
}
