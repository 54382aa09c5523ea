package replica

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	batches, rescans, audited, mismatches prometheus.Counter
	lag                                   prometheus.GaugeFunc
}

func newMetrics(r *Replica) metrics {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return metrics{
		batches:    counter("syncer_replica_batches_total", "Batches of commits applied to the replica."),
		rescans:    counter("syncer_replica_rescans_total", "Passes over every page of the database, after start-up."),
		audited:    counter("syncer_replica_audit_pages_total", "Pages that the background audit has compared."),
		mismatches: counter("syncer_replica_audit_mismatches_total", "Pages that the background audit found to differ."),
		lag: prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "syncer_replica_lag_seconds",
			Help: "How long the oldest commit that the replica lacks has been known.",
		}, func() float64 { return r.Lag().Seconds() }),
	}
}

func (m metrics) register(registry prometheus.Registerer) error {
	if registry == nil {
		return nil
	}
	for _, collector := range []prometheus.Collector{m.batches, m.rescans, m.audited, m.mismatches, m.lag} {
		if err := registry.Register(collector); err != nil {
			return err
		}
	}
	return nil
}
