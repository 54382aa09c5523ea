package patch

import (
	"slices"
	"sort"
	"strings"
)

// item is an element of an array. Its id is empty unless it is a row with a key.
type item struct{ id, text string }

// maxWork bounds the elements that one list may shift in all, to some tens of milliseconds.
const maxWork = 1 << 27

// list patches a stretch of an array that starts at index offset. It removes what has gone, then goes
// through the new list adding and moving. The longest run of elements that kept their order stays put.
func (w *writer) list(path string, offset int, from, to []item, depth int) bool {
	origin := match(from, to)
	// current holds, for each element of the array as patched so far, its index in to.
	current := slices.Repeat([]int{-1}, len(from))
	for j, i := range origin {
		if i >= 0 {
			current[i] = j
		}
	}
	for i, j := range slices.Backward(current) {
		if j < 0 {
			w.op("remove", element(path, offset+i), "")
		}
	}
	current = slices.DeleteFunc(current, func(j int) bool { return j < 0 })
	stays := longestRising(current, len(to))
	next, work := 0, 0 // next is just after the element that was placed last.
	for j, i := range origin {
		switch {
		case stays[j]:
			next += slices.Index(current[next:], j)
		case i < 0:
			w.op("add", element(path, offset+next), `,"value":`+to[j].text)
			work += len(current) - next
			current = slices.Insert(current, next, j)
		default:
			at := slices.Index(current, j)
			if at < next {
				next--
			}
			w.op("move", element(path, offset+next), `,"from":"`+element(path, offset+at)+`"`)
			work += 3 * len(current)
			current = slices.Insert(slices.Delete(current, at, at+1), next, j)
		}
		if i >= 0 && from[i].text != to[j].text {
			w.value(element(path, offset+next), from[i].text, to[j].text, depth)
		}
		if next++; work > maxWork || len(w.out) > w.limit {
			return false
		}
	}
	return len(w.out) <= w.limit
}

// match returns, for each element of to, the index of the element of from that it continues, or -1. Any
// matching gives a right patch, and a good one gives a short patch.
func match(from, to []item) []int {
	origin := slices.Repeat([]int{-1}, len(to))
	if len(from) == 0 || len(to) == 0 {
		return origin
	}
	taken := make([]bool, len(from))
	pass := func(key func(item) string) {
		// first and then chain list the free elements that have each key, in order.
		first, chain := make(map[string]int, len(from)), make([]int, len(from))
		for i, it := range slices.Backward(from) {
			if k := key(it); !taken[i] && k != "" {
				chain[i], first[k] = first[k], i+1
			}
		}
		for j, it := range to {
			if k := key(it); origin[j] < 0 && first[k] > 0 {
				i := first[k] - 1
				origin[j], taken[i], first[k] = i, true, chain[i]
			}
		}
	}
	if from[0].id != "" && to[0].id != "" {
		pass(func(it item) string { return it.id })
		return origin
	}
	pass(func(it item) string { return it.text })
	pass(leadingMember)
	if len(from) == 1 && len(to) == 1 {
		origin[0] = 0
	}
	return origin
}

// leadingMember returns about the first member of an array or object, which is most often its id.
func leadingMember(it item) string {
	if it.text[0] != '{' && it.text[0] != '[' {
		return ""
	}
	lead, _, _ := strings.Cut(it.text, ",")
	return lead
}

// longestRising marks the values of a longest increasing subsequence of distinct values below n.
func longestRising(values []int, n int) []bool {
	var ends []int // ends[k] is the least value that ends a subsequence of length k+1.
	before := make([]int, n)
	for _, v := range values {
		k := sort.SearchInts(ends, v)
		if before[v] = -1; k > 0 {
			before[v] = ends[k-1]
		}
		if k == len(ends) {
			ends = append(ends, v)
		}
		ends[k] = v
	}
	marked := make([]bool, n)
	if len(ends) > 0 {
		for v := ends[len(ends)-1]; v >= 0; v = before[v] {
			marked[v] = true
		}
	}
	return marked
}
