// Package patch writes the difference between two results as a JSON Patch (RFC 6902).
//
// It works on JSON text, so it serves rows that operators wrote and rows that SQLite wrote alike, and never
// changes how a number is spelt.
package patch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/syncer/syncer/internal/value"
)

// maxDepth is how far into nested JSON a patch reaches. Each level scans its text once more.
const maxDepth = 16

// Diff returns the operations that turn one array of rows into another, as a JSON array. It reports false
// when they would pass limit bytes or be slow to find, and then the rows themselves should be sent.
func Diff(from, to []*value.Object, limit int) (string, bool) {
	same := func(a, b *value.Object) bool { return a == b || a.JSON == b.JSON }
	from, to, skipped := trim(from, to, same)
	w := writer{out: make([]byte, 0, 1024), limit: limit}
	if !w.list("", skipped, items(from), items(to), 0) {
		return "", false
	}
	if len(w.out) == 0 {
		return "[]", true
	}
	w.out[0] = '['
	return string(append(w.out, ']')), true
}

// trim removes the common ends of two lists, and says how long the common start was.
func trim[T any](a, b []T, same func(x, y T) bool) (_, _ []T, start int) {
	for len(a) > 0 && len(b) > 0 && same(a[0], b[0]) {
		a, b, start = a[1:], b[1:], start+1
	}
	for len(a) > 0 && len(b) > 0 && same(a[len(a)-1], b[len(b)-1]) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b, start
}

func items(objects []*value.Object) []item {
	list := make([]item, len(objects))
	for i, o := range objects {
		list[i] = item{o.ID, o.JSON}
	}
	return list
}

// writer collects operations, each after a comma. Paths are kept as they stand inside a JSON string.
type writer struct {
	out   []byte
	limit int
}

func (w *writer) op(name, path, rest string) {
	w.out = append(append(append(w.out, `,{"op":"`...), name...), `","path":"`...)
	w.out = append(append(append(append(w.out, path...), '"'), rest...), '}')
}

func element(path string, i int) string { return path + "/" + strconv.Itoa(i) }

// value writes whichever is shorter: the changes inside a value, or its replacement.
func (w *writer) value(path, from, to string, depth int) {
	if from == to {
		return
	}
	const replaceOverhead = 40
	start := len(w.out)
	if depth < maxDepth && from[0] == to[0] && w.inside(path, from, to, depth+1) &&
		(depth == 0 || len(w.out)-start <= len(path)+len(to)+replaceOverhead) {
		return
	}
	w.out = w.out[:start]
	w.op("replace", path, `,"value":`+to)
}

func (w *writer) inside(path, from, to string, depth int) bool {
	if from[0] != '[' && from[0] != '{' {
		return false
	}
	a, b := value.Split(make([]string, 0, 16), from), value.Split(make([]string, 0, 16), to)
	if from[0] == '{' {
		return w.object(path, a, b, depth)
	}
	a, b, skipped := trim(a, b, func(x, y string) bool { return x == y })
	return w.list(path, skipped, unkeyed(a), unkeyed(b), depth)
}

func unkeyed(texts []string) []item {
	list := make([]item, len(texts))
	for i, text := range texts {
		list[i].text = text
	}
	return list
}

// object patches an object whose names, which are at the even places, have not changed.
func (w *writer) object(path string, from, to []string, depth int) bool {
	if len(from) != len(to) {
		return false
	}
	var names []string
	for i := 0; i < len(from); i += 2 {
		// A client holds a blob as bytes. An escaped name could be a second spelling of another.
		if from[i] != to[i] || from[i] == `"$blob"` || strings.Contains(from[i], `\`) {
			return false
		}
		names = append(names, from[i])
	}
	if slices.Sort(names); len(slices.Compact(names)) < len(from)/2 {
		return false
	}
	for i := 0; i < len(from); i += 2 {
		if from[i+1] != to[i+1] {
			name := strings.ReplaceAll(strings.ReplaceAll(strings.Trim(from[i], `"`), "~", "~0"), "/", "~1")
			w.value(path+"/"+name, from[i+1], to[i+1], depth)
		}
	}
	return true
}
