package pipeline

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	partitions, rows, views, subscriptions prometheus.Gauge
	reruns, reloads, evictions             prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return metrics{
		partitions:    gauge("syncer_operator_partitions", "Partitions that operators hold now."),
		rows:          gauge("syncer_operator_rows", "Rows and groups that operators hold now."),
		views:         gauge("syncer_views", "Distinct bindings that are kept live, lingering ones included."),
		subscriptions: gauge("syncer_subscriptions", "Open subscriptions."),
		reruns:        counter("syncer_reruns_total", "Runs of queries in rerun mode."),
		reloads:       counter("syncer_reloads_total", "Incremental views loaded again after a huge batch, a schema change or an error."),
		evictions:     counter("syncer_evict_partition_total", "Partitions freed when their last holder went."),
	}
}
