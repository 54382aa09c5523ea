package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
	"github.com/syncer/syncer/pipeline/plan"
	"github.com/syncer/syncer/pipeline/queries"
)

const (
	// maxJobs bounds the snapshots being read at once. Jobs that are known to be slow get half of them.
	maxJobs = 16
	// quick is the longest run that one connection may be made to wait for on another's behalf.
	quick = 20 * time.Millisecond
	// maxMissed bounds the changes that are kept for a job to catch up on.
	maxMissed = 100_000
)

// workers is the loop's record of its jobs.
type workers struct {
	jobs     map[*job]bool
	slowJobs int
	idle     []*ops.Env
	finished chan *job
	waiting  []*Session // For a free worker, in order of arrival.
}

// job runs one connection's stale views on one snapshot. Its goroutine owns runs and graphs until it
// hands the job back.
type job struct {
	runs   []*run
	graphs map[*plan.Plan]*ops.Graph // Private until they have caught up.
	env    *ops.Env

	// The rest belongs to the loop.
	doubtful []*view // Those not known to be quick.
	slow     bool
	done     bool
	waiters  []*Session
	missed   []ops.Changes
	count    int
	unlisted []string // Tables whose changes it has missed for good.
}

// pace returns how long v's next run is likely to take, or a negative time if nobody knows.
func (v *view) pace() time.Duration {
	if v.lastRun >= 0 {
		return v.lastRun
	}
	return v.query.lastRun
}

func isSlow(v *view) bool { return v.pace() > quick }

func (w *workers) hasRoomFor(views []*view) bool {
	return len(w.jobs) < maxJobs && (w.slowJobs < maxJobs/2 || !slices.ContainsFunc(views, isSlow))
}

// bind returns the plan for a view.
func (p *Pipeline) bind(q *query, params value.Row) (*plan.Plan, error) {
	if q.compiled == nil {
		return nil, q.err
	}
	p.onLoop()
	bound, err := q.compiled.Bind(params)
	if err != nil {
		return nil, queries.Errorf(queries.BadParams, "%v", err)
	}
	return bound, nil
}

// start runs views as of the present commit.
func (p *Pipeline) start(ctx context.Context, views []*view) *job {
	j := &job{graphs: map[*plan.Plan]*ops.Graph{}, slow: slices.ContainsFunc(views, isSlow)}
	for _, v := range views {
		r := &run{job: j, view: v, compiled: v.query.compiled, columns: v.query.columns, last: v.result, plain: time.Now().Before(v.restUntil)}
		r.plan, r.err = p.bind(v.query, v.params)
		j.runs, v.latest, v.outdated = append(j.runs, r), r, false
		if v.pace() < 0 || isSlow(v) {
			j.doubtful = append(j.doubtful, v)
		}
		if r.err == nil && r.plan.Root == nil {
			p.metrics.reruns.Inc()
		} else if r.err == nil && v.result != nil {
			p.metrics.reloads.Inc()
		}
	}
	if p.jobs[j] = true; j.slow {
		p.slowJobs++
	}
	if last := len(p.idle) - 1; last >= 0 {
		j.env, p.idle = p.idle[last], p.idle[:last]
	}
	snapshot, err := p.takeSnapshot()
	p.running.Go(func() {
		if err == nil {
			stop := context.AfterFunc(ctx, snapshot.Conn.Interrupt)
			err = j.work(snapshot.Conn, &p.opts)
			stop()
			snapshot.Close()
		}
		for _, r := range j.runs {
			if r.err = cmp.Or(r.err, err); r.err != nil {
				r.result = &result{err: p.opts.clientError(r.err)}
			}
		}
		p.finished <- j
	})
	return j
}

func (j *job) work(conn *sqlite.Conn, opts *Options) (err error) {
	if j.env == nil {
		if j.env, err = newEnv(*opts); err != nil {
			return err
		}
	}
	j.env.DB = func() (*sqlite.Conn, error) { return conn, nil }
	for _, r := range j.runs {
		if r.view.dropped.Load() {
			r.err = errUnavailable
		}
		if r.err == nil {
			start := time.Now()
			j.env.Deadline = start.Add(opts.Timeout)
			r.execute(j.env)
			r.took = time.Since(start)
		}
	}
	return nil
}

// miss keeps a batch that came after the job's snapshot.
func (j *job) miss(changes ops.Changes, unlisted []string) {
	for name, list := range changes {
		j.count += len(list)
		if (j.count > maxMissed || slices.Contains(unlisted, name)) && !slices.Contains(j.unlisted, name) {
			j.unlisted = append(j.unlisted, name)
		}
	}
	if j.count <= maxMissed && len(changes) > 0 {
		j.count++
		j.missed = append(j.missed, changes)
	}
}

func (w *workers) reclaim(j *job) {
	delete(w.jobs, j)
	if j.done = true; j.slow {
		w.slowJobs--
	}
	if j.env != nil {
		w.idle = append(w.idle, j.env)
	}
}

// finish takes back a job: its results go to their views, and its graphs are adopted.
func (p *Pipeline) finish(j *job) {
	p.reclaim(j)
	caughtUp := map[*plan.Plan]bool{}
	for _, r := range j.runs {
		if v := r.view; !v.dropped.Load() {
			p.record(r)
			p.adopt(r, caughtUp)
		}
	}
	for _, s := range j.waiters {
		s.wake()
	}
	j.graphs, j.missed, j.waiters = nil, nil, nil
}

// record gives a run's result to its view, if nothing has changed since.
func (p *Pipeline) record(r *run) {
	v, now := r.view, time.Now()
	if r.took > 0 {
		v.lastRun, v.query.lastRun = r.took, r.took
		v.query.busy += r.took
	}
	if v.blame(r.loadErr); v.latest != r {
		return
	}
	if v.latest = nil; v.root != nil {
		return
	}
	v.set(r.result)
	v.timedOut = sqlite.Is(r.err, sqlite.Interrupted) && r.compiled == v.query.compiled
	v.stale = v.outdated && !v.timedOut
	switch refresh := v.query.block.Refresh; {
	case v.timedOut:
		v.restUntil = now.Add(rest)
		p.staleAt(v, v.restUntil)
	case r.result.err == errUnavailable:
		p.staleAt(v, now.Add(time.Second))
	case r.plan != nil && r.plan.Root == nil && (r.plan.Clock || refresh > 0):
		// On the same beat, all the views of a connection are refreshed together.
		period := cmp.Or(refresh, time.Second)
		p.staleAt(v, now.Add(now.Truncate(period).Add(period).Sub(now)))
	}
}

// adopt attaches a view that a run has loaded, once the run's private graph has caught up.
func (p *Pipeline) adopt(r *run, caughtUp map[*plan.Plan]bool) {
	v, j := r.view, r.job
	if r.root == nil || v.root != nil || r.compiled != v.query.compiled || overlaps(r.compiled.Tables, j.unlisted) {
		return
	}
	if _, tried := caughtUp[r.plan]; !tried {
		_, err := j.graphs[r.plan].Advance(p.onLoop(), j.missed...)
		caughtUp[r.plan] = err == nil
	}
	if !caughtUp[r.plan] || r.root.Err() != nil {
		v.blame(r.root.Err())
		return
	}
	f := v.query.family(r.plan)
	f.graph.Adopt(r.root)
	f.attached++
	f.account(&p.metrics)
	r.root.Owner = v
	v.family, v.root, v.stale = f, r.root, false
	delete(v.query.detached, v)
	v.set(newResult(v.query.columns, v.root.Rows()))
	v.notify()
}
