package source

import "time"

const (
	// pause is how long commits gather into one batch under load.
	pause = 3 * time.Millisecond
	// probeEvery is how many close commits are announced one by one before a pause is tried.
	probeEvery = 256
)

// pacer decides when to let commits gather. A batch has a fixed cost, so pausing saves CPU when commits
// keep coming. But it only delays a lone commit, or those of a writer that waits to see each one. The
// two are told apart by trying: pauses go on for as long as they gather more than one commit.
type pacer struct {
	last   time.Time // When commits were last found.
	streak int       // Commits found singly, each within a pause of the one before.
}

// loaded reports whether to pause, after a survey that found that many commits.
func (p *pacer) loaded(commits int, now time.Time) bool {
	if commits == 0 {
		return false
	}
	if p.streak++; now.Sub(p.last) > pause {
		p.streak = 0
	}
	p.last = now
	if commits == 1 && p.streak < probeEvery {
		return false
	}
	p.streak = 0
	return true
}
