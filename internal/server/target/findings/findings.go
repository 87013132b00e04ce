// Package findings looks up what a held call would affect: in the PostgreSQL
// target that it names, and through the webhooks under `lookups`.
package findings

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/target"
)

const (
	// timeout leaves room to answer within two seconds.
	timeout = 1900 * time.Millisecond
	// maxConnections is how many look-ups may use one target at once.
	maxConnections = 4
)

// A Finder is the gate's [gate.Finder]. It is safe for concurrent use.
type Finder struct {
	Targets *target.Set
	// Lookups returns the webhooks of the settings in force.
	Lookups func() []target.Lookup
	Log     *slog.Logger

	slots sync.Map // a target's name to its *semaphore.Weighted
}

// Active reports whether there is anything to ask.
func (f *Finder) Active() bool { return len(f.Targets.All()) > 0 || len(f.Lookups()) > 0 }

// Environment returns the highest among the targets that a call names.
func (f *Finder) Environment(call *approval.Call, a risk.Assessment) (env approval.Environment) {
	if t := f.Targets.Get(call.Target); t != nil {
		return t.Environment
	}
	for _, u := range uses(f.Targets, call, a) {
		if !u.namesake {
			env = max(env, u.target.Environment)
		}
	}
	return env
}

// Find asks, all at once, every target and webhook that knows about the call.
func (f *Finder) Find(ctx context.Context, agent approval.Principal, r *approval.Request, a risk.Assessment) lifecycle.Findings {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var reports []*report
	var group sync.WaitGroup
	ask := func(source string, look func(*report) error) {
		rep := &report{source: source}
		reports = append(reports, rep)
		group.Go(func() {
			if err := look(rep); err != nil {
				f.Log.Warn("a look-up failed", "in", source, "error", err)
				rep.fail(cmp.Or(ctx.Err(), err))
			}
		})
	}
	for _, u := range uses(f.Targets, &r.Call, a) {
		ask(u.target.Name, func(rep *report) error {
			// The agent can read its request's findings, and a plan is made from its SQL.
			if !u.target.Admits(agent) {
				rep.say("finding.scope.closed", u.target.Name, agent.Name)
				return nil
			}
			return f.askPostgres(ctx, u, r, rep)
		})
	}
	if name := destinationOf(&r.Call).name; name != "" && len(a.Queries) > 0 && len(reports) == 0 && len(f.Targets.All()) > 0 {
		ask(name, func(rep *report) error {
			rep.say("finding.scope.unknown", redact.Line(name, 100))
			return nil
		})
	}
	for _, l := range f.Lookups() {
		if l.Covers(r.Action.ToolName) {
			ask(l.Name, func(rep *report) error { return askWebhook(ctx, l, r, rep) })
		}
	}
	group.Wait()
	return merge(reports)
}

// A report collects the findings of one target or webhook.
type report struct {
	source string
	lifecycle.Findings
}

func (r *report) say(key string, args ...string) {
	if m := phrase.New(key, args...); !slices.ContainsFunc(r.Sentences, func(said approval.Message) bool { return said.Text == m.Text }) {
		r.Sentences = append(r.Sentences, m)
	}
}

// note records a dependent: see [lifecycle.Findings].
func (r *report) note(parts ...string) {
	r.Dependents = append(r.Dependents, wire.Digest(append(parts, r.source)...)[:16])
}

// done says where and when the findings were looked up.
func (r *report) done() { r.say("finding.scope.asked", r.source, stamp(time.Now())) }

// A cause is a reason for a failure that anyone may read. Other errors can hold
// addresses or a table's data, so they go only to the server's log.
type cause string

func (c cause) Error() string { return string(c) }

func (r *report) fail(err error) {
	r.note("failed")
	if errors.Is(err, context.DeadlineExceeded) {
		r.say("finding.alarm.timeout", r.source)
		return
	}
	why, _ := errors.AsType[cause](err)
	r.say("finding.alarm.failed", r.source, string(cmp.Or(why, "no connection")))
}

// merge joins reports, with the worst findings first.
func merge(reports []*report) (all lifecycle.Findings) {
	for _, r := range reports {
		all.Sentences, all.Dependents = append(all.Sentences, r.Sentences...), append(all.Dependents, r.Dependents...)
	}
	topics := []string{"alarm", "cascade", "estimate", "size", "depends", "activity", "webhook", "scope"}
	rank := func(m approval.Message) int { return slices.Index(topics, strings.Split(m.Key, ".")[1]) }
	slices.SortStableFunc(all.Sentences, func(a, b approval.Message) int { return rank(a) - rank(b) })
	slices.Sort(all.Dependents)
	all.Dependents = slices.Compact(all.Dependents)
	return all
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
