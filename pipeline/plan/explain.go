package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/syncer/syncer/ops"
)

// label names the node's operators, in the order that a change passes through them.
func (b *builder) label() {
	l, n := b.level, b.node
	var joined, tested, others []string
	for _, src := range b.feeds {
		switch {
		case src.level == l:
			joined = append(joined, src.table.name)
		case is[*ast.ExistsExpr](src.level.site) || is[*ast.InExpr](src.level.site):
			tested = append(tested, src.table.name)
		default:
			others = append(others, src.table.name)
		}
	}
	var steps []string
	step := func(applies bool, words ...string) {
		if applies {
			steps = append(steps, strings.TrimSpace(strings.Join(words, " ")))
		}
	}
	step(len(joined) == 0 && !l.readsSubquery(), "Constant")
	step(len(joined) == 1, "Source", strings.Join(joined, ""))
	step(len(joined) > 1, "Join", strings.Join(joined, ", "))
	step(len(others) > 0, "Join subquery of", strings.Join(others, ", "))
	step(len(tested) > 0, "Exists", strings.Join(tested, ", "))
	step(l.Where != nil, "Filter")
	step(n.Reduce != nil, "Reduce by deltas")
	step(n.Reduce == nil && (l.isAggregate() || l.isDistinct()), "Reduce by dirty groups")
	count, window := "all", "Take"
	if l.Limit != nil {
		count = b.source(l.Limit.Count)
	} else if limit := n.Operands[n.Limit].Constant; !limit.IsNull() {
		count = limit.String()
	}
	if n.Window == ops.Cap {
		window = "Cap"
	}
	step(len(n.Key) > 0, window, count)
	if l.Limit != nil && l.Limit.Offset != nil {
		step(true, "Skip", b.source(l.Limit.Offset))
	}
	n.Label = strings.Join(steps, " → ")
}

func (b *builder) source(n ast.Node) string { return oneLine(b.text[n.Pos():n.End()]) }

// noteRouting says how a change to a feed finds its partitions, and for a Join what it dirties there.
func (b *builder) noteRouting(i int, dirties string) {
	src, feed := b.feeds[i], b.node.Feeds[i]
	var routes []string
	for _, routing := range feed.Routings {
		routes = append(routes, plainNames(src, routing.Columns))
	}
	reach := feed.Reach
	var how string
	switch {
	case len(routes) > 0:
		how = "is routed by " + strings.Join(routes, " or ")
	case reach.HeldOnly && reach.Link != nil:
		how = "goes to the partitions that hold its rows"
	case reach.Routing != nil || reach.Link != nil && b.node.Links[*reach.Link].Lookups != nil:
		how = "is routed by a lookup along its joins"
	case len(b.vars) == 0:
		how = "goes to the only partition"
	default:
		how = "visits every partition, as no equality ties it to a parameter"
	}
	if dirties != "" && reach.Link == nil {
		how += "; it dirties all " + dirties
	} else if dirties != "" {
		cells := b.node.Links[*reach.Link].Cells
		by := make([]string, len(cells))
		for i, cell := range cells {
			by[i] = strings.ReplaceAll(b.node.Cells[cell], `"`, "")
		}
		how += fmt.Sprintf("; it dirties %s by %s", dirties, strings.Join(by, ", "))
	}
	b.routing = append(b.routing, fmt.Sprintf("a change to %s %s", src.table.name, how))
}

func plainNames(src *source, columns []int) string {
	names := make([]string, len(columns))
	for i, index := range columns {
		names[i] = src.columns[index].name
	}
	return strings.Join(names, ", ")
}

func (b *builder) explain(catalog *Catalog, plan *Plan) {
	var needs []need
	var visit func(b *builder)
	visit = func(b *builder) {
		for _, line := range b.routing {
			if !slices.Contains(plan.Routing, line) {
				plan.Routing = append(plan.Routing, line)
			}
		}
		needs = append(needs, b.needs...)
		for _, child := range b.children {
			visit(child)
		}
	}
	visit(b)
	plan.Indexes = catalog.advise(needs)
}
