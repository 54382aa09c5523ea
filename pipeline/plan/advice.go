package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/value"
)

// advise returns a CREATE INDEX for each need that no index serves, counting those it has advised.
func (c *Catalog) advise(needs []need) []string {
	var advice []string
	advised := map[*table][]tableIndex{}
	// An index that serves a longer need may serve a shorter one too.
	slices.SortStableFunc(needs, func(x, y need) int { return cmp.Compare(len(y.equal)+len(y.order), len(x.equal)+len(x.order)) })
	for _, n := range needs {
		if n.isServed() || slices.ContainsFunc(advised[n.table], n.servedBy) {
			continue
		}
		index := n.index(needs)
		advised[n.table], advice = append(advised[n.table], index), append(advice, c.createIndex(n.table, index))
	}
	return advice
}

func (n need) isServed() bool {
	t := n.table
	rowids := tableIndex{parts: []part{{column: t.rowid}}}
	return t.isUnique(t.exactly(slices.Concat(n.equal, n.known))) || n.servedBy(rowids) || slices.ContainsFunc(t.indexes, n.servedBy)
}

func (n need) servedBy(x tableIndex) bool {
	equal := n.equal
	for _, condition := range x.where {
		pins, stated := n.facts[condition]
		if !stated {
			return false
		}
		equal = slices.DeleteFunc(slices.Clone(equal), func(p part) bool { return pins != nil && p.sameValues(*pins) })
	}
	// Every index ends with the table's key.
	parts := slices.Clone(x.parts)
	for _, column := range n.table.key {
		if p := n.table.part(column); !slices.ContainsFunc(parts, p.sameValues) {
			parts = append(parts, p)
		}
	}
	given := 0
	for given < len(parts) && (slices.ContainsFunc(equal, parts[given].sameValues) || slices.ContainsFunc(n.known, parts[given].sameValues)) {
		given++
	}
	if len(parts) < given+len(n.order) || slices.ContainsFunc(equal, func(p part) bool { return !slices.ContainsFunc(parts[:given], p.sameValues) }) {
		return false
	}
	parts = parts[given:]
	for i, o := range n.order {
		if !o.sameValues(parts[i]) || (parts[i].desc != o.desc) != (parts[0].desc != n.order[0].desc) {
			return false
		}
	}
	return true
}

// index returns the shortest index that serves n. Columns by which others look rows up come first, so
// that it may serve them too.
func (n need) index(others []need) tableIndex {
	alone := func(p part) int {
		if slices.ContainsFunc(others, func(o need) bool {
			return o.table == n.table && len(o.equal) == 1 && !o.isServed() && p.sameValues(o.equal[0])
		}) {
			return 0
		}
		return 1
	}
	parts := slices.SortedStableFunc(slices.Values(n.equal), func(x, y part) int { return alone(x) - alone(y) })
	// Ties run in the last term's direction, and the key at the end of an index runs upwards.
	for _, o := range n.order {
		o.desc = o.desc != n.order[len(n.order)-1].desc
		parts = append(parts, o)
	}
	for len(parts) > 1 && n.servedBy(tableIndex{parts: parts[:len(parts)-1]}) {
		parts = parts[:len(parts)-1]
	}
	return tableIndex{parts: parts}
}

var (
	notWord   = regexp.MustCompile(`[^\pL\pN]+`)
	plainWord = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
)

func (c *Catalog) createIndex(t *table, x tableIndex) string {
	terms := make([]string, len(x.parts))
	for i, p := range x.parts {
		usual := value.Binary
		if terms[i] = p.expr; p.column >= 0 {
			terms[i], usual = plainName(t.columns[p.column].name), t.columns[p.column].collation
		}
		if p.collation != usual {
			terms[i] += " COLLATE " + p.collation.String()
		}
		if p.desc {
			terms[i] += " DESC"
		}
	}
	list := strings.Join(terms, ", ")
	name := strings.Trim(notWord.ReplaceAllString(fold(t.name+" "+list), "_"), "_")
	for c.objects[name].name != "" {
		name += "_index"
	}
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s);", plainName(name), plainName(t.name), list)
}

// plainName quotes a name only if it must.
func plainName(name string) string {
	if plainWord.MatchString(name) && !isKeyword(name) {
		return name
	}
	return sqlite.Quote(name)
}
