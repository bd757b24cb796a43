package fleet

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/caulk-project/caulk/internal/fleet/store"
)

// metrics name no repository and no finding, since anybody who can reach the port may read them.
type metrics struct {
	registry         *prometheus.Registry
	jobs             *prometheus.HistogramVec
	troubles, writes *prometheus.CounterVec
	hooks            prometheus.Counter
}

func newMetrics(s *store.Store) metrics {
	m := metrics{
		registry: prometheus.NewRegistry(),
		jobs: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "caulk_job_seconds", Help: "Time that this process has spent on jobs.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 10),
		}, []string{"kind", "result"}),
		troubles: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "caulk_failed_looks_total", Help: "Looks that have failed in this process."}, []string{"kind"}),
		writes:   prometheus.NewCounterVec(prometheus.CounterOpts{Name: "caulk_forge_writes_total", Help: "Writes that this process has begun on forges."}, []string{"action"}),
		hooks:    prometheus.NewCounter(prometheus.CounterOpts{Name: "caulk_webhooks_total", Help: "Signed webhooks that this process has taken."}),
	}
	m.registry.MustRegister(m.jobs, m.troubles, m.writes, m.hooks, totals{s}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m metrics) observe(kind string, took time.Duration, err error) {
	result := "done"
	if err != nil {
		result = "failed"
	}
	m.jobs.WithLabelValues(kind, result).Observe(took.Seconds())
}

// totals reads the whole fleet's figures at each scrape.
type totals struct{ store *store.Store }

func (totals) Describe(chan<- *prometheus.Desc) {}

func (t totals) Collect(into chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	counts, countsErr := t.store.Totals(ctx)
	stopped, stoppedErr := t.store.Moment(ctx, store.Stopped)
	surveyed, surveyedErr := t.store.Moment(ctx, store.Surveyed)
	spent, err := t.store.Spent(ctx, time.Now())
	if cmp.Or(countsErr, stoppedErr, surveyedErr, err) != nil {
		return
	}
	for _, g := range []struct {
		name, help, label string
		values            map[string]int
	}{
		{"caulk_subjects", "What the fleet looks after.", "kind", counts.Subjects}, {"caulk_open_findings", "Findings that are open.", "severity", counts.Findings},
		{"caulk_changes", "Changes.", "state", counts.Changes}, {"caulk_unfinished_jobs", "Jobs that wait or run.", "queue", counts.Jobs},
	} {
		for label, value := range g.values {
			into <- prometheus.MustNewConstMetric(prometheus.NewDesc(g.name, g.help, []string{g.label}, nil), prometheus.GaugeValue, float64(value), label)
		}
	}
	gauge := func(name, help string, value float64) {
		into <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	gauge("caulk_stopped", "1 while a person has stopped the fleet.", float64(min(max(stopped.Unix(), 0), 1)))
	gauge("caulk_last_cycle_timestamp_seconds", "When the last cycle that was surveyed began.", float64(max(surveyed.Unix(), 0)))
	gauge("caulk_cost_today", "What models have cost today, with what running jobs have reserved.", spent)
}
