package source

import "time"

const (
	// pause is the time between surveys under load. It is short, or the WAL could start again twice unseen.
	pause = 3 * time.Millisecond
	// maxHold is the longest that commits gather into one batch: less than a frame of a 60 Hz screen.
	maxHold = 4 * pause
	// probeEvery is how many close commits are announced one by one before a hold is tried.
	probeEvery = 256
)

// pacer decides when to let commits gather. A batch has a fixed cost, so holding it back saves CPU when
// commits keep coming. But that only delays a lone commit, or those of a writer that waits to see each one.
// The two are told apart by trying: holds go on, and grow, for as long as they gather more than one commit.
type pacer struct {
	last   time.Time // When commits were last found, or the present hold began.
	streak int       // Commits found singly, each within a pause of the one before.

	hold     time.Duration // Zero when there is no load.
	gathered int
}

// due reports whether to announce what has been found, after a survey that found that many commits.
func (p *pacer) due(commits int, now time.Time) bool {
	if p.loaded() {
		return p.gather(commits, now)
	}
	if commits == 0 {
		return true
	}
	if p.streak++; now.Sub(p.last) > pause {
		p.streak = 0
	}
	if p.last = now; commits > 1 || p.streak >= probeEvery {
		p.hold, p.streak = pause, 0
	}
	return true
}

func (p *pacer) gather(commits int, now time.Time) (over bool) {
	if p.gathered += commits; now.Sub(p.last) < p.hold {
		return false
	}
	if p.hold = min(2*p.hold, maxHold); p.gathered <= 1 {
		p.hold = 0
	}
	p.last, p.gathered = now, 0
	return true
}

// loaded reports whether the next survey should come after a pause, and not at an event.
func (p *pacer) loaded() bool { return p.hold > 0 }
