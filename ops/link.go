package ops

import (
	"fmt"
	"strings"

	"github.com/syncer/syncer/internal/value"
)

// Match is an equality between an expression and a value from another column, as a join would test it.
type Match struct {
	Collation value.Collation
	// Numeric is true when the comparison turns text into numbers, and Cast when that is owed to the
	// value's column alone, whose affinity a bound value has lost.
	Numeric, Cast bool
}

// Matches is a list of equalities that hold together.
type Matches []Match

// Condition returns SQL that holds for at least the rows in which each expr(i) matches the parameter
// first+i. NULL matches NULL.
func (m Matches) Condition(first int, expr func(i int) string) string {
	conditions := make([]string, len(m))
	for i, match := range m {
		conditions[i] = fmt.Sprintf("(%s) IS ?%d COLLATE %s", expr(i), first+i, match.Collation)
		if match.Cast {
			conditions[i] = fmt.Sprintf("(%s OR (%s) = CAST(?%d AS NUMERIC))", conditions[i], expr(i), first+i)
		}
	}
	return strings.Join(conditions, " AND ")
}

// Link names some cells by which a node's rows can be both dropped and fetched again. A fetch by a link's
// values returns at least the rows that have the same link key.
type Link struct {
	Cells []int
	Matches
	// Lookups lead from the link's values to the partitions in which rows with them could now appear. With
	// none, that could be any of them.
	Lookups []Lookup
}

// Lookup is a walk that ends at the columns of a Route.
type Lookup struct {
	Hops []Hop
	Routing
}

// key returns what rows with matching values of the link at index i have in common.
func (l Link) key(env *Env, i int, values value.Row) (string, error) {
	key := append(make([]byte, 0, 32), byte(i))
	for j, match := range l.Matches {
		v := values[j]
		if match.Numeric {
			var err error
			if v, err = env.coerce(v, value.AffinityNumeric); err != nil {
				return "", err
			}
		}
		key = value.Order{Collation: match.Collation}.AppendKey(key, v)
	}
	return string(key), nil
}
