package ops

import (
	"slices"

	"github.com/syncer/syncer/internal/value"
)

// Hop is one step of a walk along join conditions, from tuples of values to other tuples.
type Hop struct {
	Nulls Nulls
	// SQL takes a tuple as its parameters. With none, the tuples pass as they are.
	SQL string
}

// Nulls says what a hop makes of NULL.
type Nulls uint8

const (
	// NullStops is for an equality: a tuple with a NULL matches nothing.
	NullStops Nulls = iota
	// NullMatches is for IS and for GROUP BY.
	NullMatches
	// NullSpreads is for NOT IN, where a NULL on the right bears on every row, and a NULL on the left
	// depends on whether there is any row at all.
	NullSpreads
)

// walk follows hops from start. It gives up, reporting that the walk leads anywhere, when there are more
// than most tuples or a hop fails: the caller then does more work, but is still right.
func (e *Env) walk(hops []Hop, start value.Row, most int) (tuples []value.Row, anywhere bool) {
	tuples = []value.Row{start}
	for _, hop := range hops {
		switch {
		case hop.Nulls == NullStops:
			tuples = slices.DeleteFunc(tuples, hasNull)
		case hop.Nulls == NullSpreads && slices.ContainsFunc(tuples, hasNull):
			return nil, true
		case hop.Nulls == NullSpreads && len(tuples) > 0:
			tuples = append(tuples, make(value.Row, len(tuples[0])))
		}
		if hop.SQL == "" {
			continue
		}
		var next []value.Row
		read := 0
		seen := map[string]bool{}
		for _, tuple := range tuples {
			err := e.Each(hop.SQL, tuple, func(cells value.Row) error {
				if read++; read > most {
					return errEnough
				}
				if key := cells.Key(); !seen[key] {
					seen[key] = true
					next = append(next, slices.Clone(cells))
				}
				return nil
			})
			if err != nil || read > most {
				return nil, true
			}
		}
		tuples = next
	}
	return tuples, false
}

func hasNull(tuple value.Row) bool { return slices.ContainsFunc(tuple, value.Value.IsNull) }
