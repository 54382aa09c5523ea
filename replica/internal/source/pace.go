package source

import "time"

const (
	// Under load, commits gather into one batch for between these times. A 60 Hz screen hides even the longer.
	minHold, maxHold = 3 * time.Millisecond, 12 * time.Millisecond
	// probeEvery is how many close commits are announced one by one before a hold is tried.
	probeEvery = 256
	// framesPerPause is how much the WAL may grow between two surveys of a hold. By default it starts again
	// every 1,000 frames, and a tail that misses a whole round has a gap.
	framesPerPause = 300
	// maxStall is how long a load lasts without commits while its writer is busy, as in a checkpoint's syncs.
	maxStall = 100 * time.Millisecond
)

// activity is what has been committed in some span.
type activity struct{ commits, frames int }

func (a *activity) add(more activity) {
	a.commits, a.frames = a.commits+more.commits, a.frames+more.frames
}

// pacer decides when to let commits gather. A batch has a fixed cost, so holding it back saves CPU when
// commits keep coming. But that only delays a lone commit, or those of a writer that waits to see each one.
// The two are told apart by trying: holds go on, and grow, for as long as they gather more than one commit.
type pacer struct {
	last   time.Time // When commits were last found, or the present hold began.
	streak int       // Commits found singly, each within minHold of the one before.

	// Both are zero when there is no load. Otherwise the next survey comes after pause, whatever the events.
	hold, pause time.Duration
	gathered    activity
	stalled     time.Duration // How long the holds have been gathering too little.
}

// due reports whether it is time to announce what surveys have found. busy means that the application is
// in a transaction or a checkpoint.
func (p *pacer) due(found activity, busy bool, now time.Time) bool {
	if p.hold > 0 {
		return p.gather(found, busy, now)
	}
	if found.commits == 0 {
		return true
	}
	if p.streak++; now.Sub(p.last) > minHold {
		p.streak = 0
	}
	if p.last = now; found.commits > 1 || p.streak >= probeEvery {
		p.hold, p.pause, p.streak = minHold, minHold, 0
	}
	return true
}

func (p *pacer) gather(found activity, busy bool, now time.Time) (over bool) {
	p.gathered.add(found)
	held := now.Sub(p.last)
	if held < p.hold {
		return false
	}
	if p.stalled += held; p.gathered.commits > 1 {
		p.stalled = 0
	}
	switch p.hold = min(2*p.hold, maxHold); {
	case p.gathered.commits <= 1 && (!busy || p.stalled > maxStall):
		p.hold, p.pause, p.stalled = 0, 0, 0
	case p.gathered.commits <= 1:
		// The load will resume at its old rate, so the pause stays as it is.
	case time.Duration(p.gathered.frames)*p.hold <= framesPerPause*held:
		p.pause = p.hold
	default:
		p.pause = minHold
	}
	p.last, p.gathered = now, activity{}
	return true
}
