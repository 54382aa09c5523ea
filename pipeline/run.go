package pipeline

import (
	"errors"
	"time"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
	"github.com/syncer/syncer/pipeline/plan"
)

// run is one evaluation of a view on a snapshot.
type run struct {
	job      *job
	view     *view
	compiled *plan.Query
	plan     *plan.Plan
	columns  string
	last     *result // The view's result when the run began, or nil.
	plain    bool    // Do not load a graph, as it would not be attached.

	result *result
	root   *ops.Partition // Set if a graph was loaded.
	err    error
	took   time.Duration
}

// execute loads the view's graph, or else runs its text. An error in the graph need not be one in the
// text, since operators read rows that the query would not, so only the text's own error is reported.
func (r *run) execute(env *ops.Env) {
	if r.plan.Root != nil && !r.plain {
		if r.load(env); r.err == nil || errors.Is(r.err, ops.ErrTooManyRows) || sqlite.Is(r.err, sqlite.Interrupted) {
			return
		}
	}
	r.result, r.err = r.rerun(env)
}

func (r *run) load(env *ops.Env) {
	graph := r.job.graphs[r.plan]
	if graph == nil {
		graph = ops.NewGraph(r.plan.Root)
		r.job.graphs[r.plan] = graph
	}
	root := graph.Hold(env, r.view.params)
	if r.err = root.Err(); r.err != nil {
		graph.Release(root)
		return
	}
	r.root, r.result = root, newResult(r.columns, root.Rows())
}

// rerun is Rerun, the operator of last resort: it runs the query as it was written. Rows that have not
// changed are shared with the last result, and so cost nothing to keep or to diff.
func (r *run) rerun(env *ops.Env) (*result, error) {
	known := map[string]*value.Object{}
	if r.last != nil {
		for _, row := range r.last.rows {
			if row.ID == "" {
				known[row.JSON] = row
			}
		}
	}
	var rows []*value.Object
	var text []byte
	count, size := 0, 0
	err := env.Each(r.compiled.SQL, r.view.params, func(cells value.Row) (err error) {
		var nested int
		text, nested, err = ops.AppendRow(text[:0], r.compiled.Shape, cells)
		if count += 1 + nested; count > env.MaxRows {
			return ops.ErrTooManyRows
		}
		if size += len(text); size > env.MaxBytes {
			return ops.ErrTooLarge
		}
		row := known[string(text)]
		if row == nil {
			row = (&value.Object{JSON: string(text)}).Seal()
		}
		rows = append(rows, row)
		return err
	})
	return newResult(r.columns, rows), err
}
