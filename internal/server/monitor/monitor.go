// Package monitor measures the gate for Prometheus.
//
// Gauges are read from the database and counters from the log, both when they
// are scraped. So every replica reports the whole gate, whichever of them did
// the work, and to count something new it is enough to log it and add it to
// [Monitor.count]. Only answers, alarms and on-call look-ups are a replica's own.
package monitor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/oncall"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A Monitor is safe for concurrent use.
type Monitor struct {
	gate      *gate.Gate
	dashboard *dashboard.Service
	store     *store.Store
	board     *oncall.Board

	set              *metrics.Set
	answered, failed *metrics.Counter
	byType           map[string]*metrics.Counter
	escalated        *metrics.Counter
	secondsToDecide  map[approval.Risk]*metrics.PrometheusHistogram

	// scraping guards the fields below. position is that of the last event counted.
	scraping sync.Mutex
	position int64
	// escalating holds the pending requests that have escalated, to count each once.
	escalating map[string]bool
}

// New returns a monitor whose counters start at the present end of the log.
// Every series exists from the start, since Prometheus cannot see a rise from nothing.
func New(ctx context.Context, g *gate.Gate, d *dashboard.Service, s *store.Store, board *oncall.Board) (*Monitor, error) {
	head, err := s.Head(ctx)
	if err != nil {
		return nil, err
	}
	metrics.ExposeMetadata(true)
	set := metrics.NewSet()
	m := &Monitor{
		gate: g, dashboard: d, store: s, board: board, set: set, position: head.Position, escalating: map[string]bool{},
		answered:  set.NewCounter("fermata_api_answers_total"),
		failed:    set.NewCounter("fermata_api_errors_total"),
		escalated: set.NewCounter("fermata_escalated_total"),
		byType: map[string]*metrics.Counter{
			approval.EventAllowed:        set.NewCounter("fermata_allowed_total"),
			approval.EventDenied:         set.NewCounter("fermata_denied_total"),
			approval.EventRequested:      set.NewCounter("fermata_held_total"),
			approval.EventTimedOut:       set.NewCounter("fermata_timed_out_total"),
			approval.EventDeliveryFailed: set.NewCounter("fermata_delivery_failures_total"),
		},
		secondsToDecide: map[approval.Risk]*metrics.PrometheusHistogram{},
	}
	buckets := []float64{10, 60, 300, 900, 1800, 3600, 2 * 3600, 4 * 3600, 8 * 3600, 24 * 3600}
	for risk := approval.Auto; risk <= approval.Critical; risk++ {
		m.secondsToDecide[risk] = set.NewPrometheusHistogramExt("fermata_decision_seconds"+riskLabel(risk), buckets)
	}
	return m, nil
}

func riskLabel(risk approval.Risk) string { return fmt.Sprintf("{risk=%q}", risk) }

// Answered counts one answer of the API.
func (m *Monitor) Answered(status int) {
	if m.answered.Inc(); status >= 500 {
		m.failed.Inc()
	}
}

// Write writes the metrics in Prometheus's text format. Without the database
// it writes nothing, so that a gate which cannot work counts as down.
func (m *Monitor) Write(ctx context.Context, c gate.Caller, w io.Writer) error {
	if err := m.measure(ctx, c); err != nil {
		return err
	}
	m.set.WritePrometheus(w)
	metrics.WriteProcMetrics(w)
	return nil
}

func (m *Monitor) measure(ctx context.Context, c gate.Caller) error {
	m.scraping.Lock()
	defer m.scraping.Unlock()
	backlog, err := m.dashboard.Backlog(ctx, c)
	if err != nil {
		return err
	}
	gauge := func(name string, n int) { m.set.GetOrCreateGauge(name, nil).Set(float64(n)) }
	for risk := range m.secondsToDecide {
		gauge("fermata_pending"+riskLabel(risk), backlog.Pending[risk])
	}
	gauge("fermata_dead_letters", backlog.DeadLetters)
	gauge("fermata_unknown_outcomes", backlog.Unknown)
	failing := slices.DeleteFunc(m.board.Duties(time.Now()), func(d approval.Duty) bool { return d.Error == "" })
	gauge("fermata_oncall_failing_schedules", len(failing))
	alarms := map[string]int{}
	for _, a := range m.gate.Alarms(ctx) {
		alarms[a.Key]++
	}
	gauge("fermata_settings_refused", alarms[gate.AlarmSettings])
	gauge("fermata_disk_full", alarms[gate.AlarmStorage])
	return m.catchUp(ctx)
}

// catchUp counts the events since the last scrape. If it is cut short, the
// next scrape goes on from there.
func (m *Monitor) catchUp(ctx context.Context) error {
	return m.store.EachEntry(ctx, m.position, func(entry store.Entry) error {
		var e approval.Event
		if err := wire.Unmarshal(entry.Line, &e); err != nil {
			return err
		}
		m.count(e)
		m.position = entry.Position
		return nil
	})
}

func (m *Monitor) count(e approval.Event) {
	if counter := m.byType[e.Type]; counter != nil {
		counter.Inc()
	}
	id := e.Subject.RequestID
	switch e.Type {
	case approval.EventEscalated:
		if !m.escalating[id] {
			m.escalating[id] = true
			m.escalated.Inc()
		}
	case approval.EventDecided:
		byPerson := e.Actor != lifecycle.System && e.Actor.Method != approval.MethodModel && e.Detail["resumed"] == ""
		if h := m.secondsToDecide[e.Subject.RiskLevel]; h != nil && byPerson {
			h.Update(e.Decision.Seconds)
		}
	}
	if state := e.Subject.State; state != "" && !state.Open() {
		delete(m.escalating, id)
	}
}
