package pipeline

import (
	"github.com/syncer/syncer/ops"
	"github.com/syncer/syncer/pipeline/plan"
)

// family is the graph that all bindings of a query share. A query with optional filters has one for each
// combination of them that is in use.
type family struct {
	graph    *ops.Graph
	attached int
	stats    []ops.NodeStats
	reported ops.NodeStats // The sums that the metrics hold.
}

func (q *query) family(p *plan.Plan) *family {
	if q.families[p] == nil {
		q.families[p] = &family{graph: ops.NewGraph(p.Root)}
	}
	return q.families[p]
}

// account brings the metrics up to date with the graph.
func (f *family) account(m *metrics) {
	f.stats = f.graph.Stats(f.stats[:0])
	var sum ops.NodeStats
	for _, node := range f.stats {
		sum.Partitions += node.Partitions
		sum.Rows += node.Rows
		sum.Evictions += node.Evictions
	}
	m.partitions.Add(float64(sum.Partitions - f.reported.Partitions))
	m.rows.Add(float64(sum.Rows - f.reported.Rows))
	m.evictions.Add(float64(sum.Evictions - f.reported.Evictions))
	f.reported = sum
}
