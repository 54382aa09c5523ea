package ops

import "github.com/syncer/syncer/internal/value"

// witnessed reports whether a change to a row of an EXISTS is known to leave its truth alone.
//
// An EXISTS is a feed of its parent's Join, like any subquery. Besides that, each visible row holds a few
// witnesses: rows that make its EXISTS true, in a Cap that is a hidden child. Children advance first, so
// by now they have seen the batch, and churn that leaves a witness standing needs no SQL. The witnesses go
// with their parent when Take drops it.
//
// The planner adds witnesses only where all the subquery's variables are in its route, so that any
// partition which the row routes to speaks for every parent that the row bears on.
func (j join) witnessed(feed *Feed, image value.Row) bool {
	if feed.Reach.Witness == nil {
		return false
	}
	witnesses := j.children[*feed.Reach.Witness]
	for _, p := range witnesses.candidates(witnesses.Feeds[0], image) {
		if p.err == nil && !p.flipped {
			return true
		}
	}
	return false
}
