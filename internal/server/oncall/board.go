package oncall

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
)

const (
	refreshInterval = 30 * time.Second
	lookUpTimeout   = 5 * time.Second
	// staleAfter guards against refreshing having stopped, as on a machine that slept.
	staleAfter = 2 * time.Minute
)

// A Board keeps the latest answer of each schedule's source, so that a
// transaction can ask who is on call without waiting for the network. If it
// cannot be sure, it gives the schedule's fallback.
type Board struct {
	log *slog.Logger
	// updating keeps a refresh from undoing a load. Readers do not take it.
	updating  sync.Mutex
	schedules map[string]Schedule
	entries   atomic.Pointer[map[string]*entry]
}

// An entry does not change once it is on the board.
type entry struct {
	Schedule
	people  []string
	err     error
	checked time.Time
}

// NewBoard returns a board with no schedules.
func NewBoard(log *slog.Logger) *Board {
	b := &Board{log: log}
	b.entries.Store(&map[string]*entry{})
	return b
}

// Load replaces the schedules, having looked up those that are new or changed.
// That takes a few seconds at most, and the old ones answer meanwhile.
func (b *Board) Load(ctx context.Context, schedules map[string]Schedule) {
	b.updating.Lock()
	defer b.updating.Unlock()
	b.update(ctx, schedules, false)
}

// update replaces the entries. It looks up those that are new or changed or, with all, every one.
func (b *Board) update(ctx context.Context, schedules map[string]Schedule, all bool) {
	old, next := *b.entries.Load(), map[string]*entry{}
	var lookUps sync.WaitGroup
	for name, s := range schedules {
		e := &entry{Schedule: s}
		unchanged := old[name] != nil && reflect.DeepEqual(old[name].Schedule, s)
		if next[name] = e; unchanged {
			*e = *old[name]
		}
		if all || !unchanged {
			lookUps.Go(func() { b.lookUp(ctx, name, e) })
		}
	}
	lookUps.Wait()
	b.schedules = schedules
	b.entries.Store(&next)
}

// Run keeps the board fresh until ctx ends.
func (b *Board) Run(ctx context.Context) {
	for retry.Sleep(ctx, refreshInterval) {
		b.refresh(ctx)
	}
}

func (b *Board) refresh(ctx context.Context) {
	b.updating.Lock()
	defer b.updating.Unlock()
	b.update(ctx, b.schedules, true)
}

// lookUp asks e's source, and logs when that starts or stops failing.
func (b *Board) lookUp(ctx context.Context, name string, e *entry) {
	bounded, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	failed := e.err != nil
	switch {
	case e.PagerDuty != nil:
		e.people, e.err = pagerDuty(bounded, e.PagerDuty)
	case e.Opsgenie != nil:
		e.people, e.err = opsgenie(bounded, e.Opsgenie)
	default:
		return
	}
	e.people = slices.Compact(slices.Sorted(slices.Values(e.people)))
	e.checked = time.Now().UTC() // by the wall clock, which goes on during sleep
	switch {
	case e.err != nil && !failed && ctx.Err() == nil:
		b.log.Warn("cannot tell who is on call; using the fallback", "schedule", name, "error", e.err)
	case e.err == nil && failed:
		b.log.Info("the on-call look-up works again", "schedule", name)
	}
}

// onCall returns who has the duty. Only a rota can tell that for any time; a
// service's answer is about the present.
func (e *entry) onCall(at time.Time) ([]string, error) {
	switch {
	case e.Rota != nil:
		return e.Rota.at(at), nil
	case e.err != nil:
		return nil, e.err
	case time.Since(e.checked) > staleAfter:
		return nil, errors.New("the last answer is too old to rely on")
	}
	return e.people, nil
}

// Shift returns a schedule's shift. One that is not on the board has nobody.
func (b *Board) Shift(schedule string, at time.Time) policy.Shift {
	e := (*b.entries.Load())[schedule]
	if e == nil {
		return policy.Shift{}
	}
	people, _ := e.onCall(at) // with nobody on call, the request notes the fallback
	return policy.Shift{People: people, Fallback: e.Fallback}
}

// Duties says what each schedule's source has answered, in order of name.
func (b *Board) Duties(at time.Time) []approval.Duty {
	entries := *b.entries.Load()
	var duties []approval.Duty
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		people, err := e.onCall(at)
		d := approval.Duty{Schedule: name, Source: e.source(), OnCall: people, CheckedAt: e.checked}
		if err != nil {
			d.Error = err.Error()
		}
		duties = append(duties, d)
	}
	return duties
}
