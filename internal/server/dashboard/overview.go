package dashboard

import (
	"context"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	overviewDays = 14
	// overviewSample is how many held requests an overview reads whole.
	overviewSample = 1000
	oneDay         = 24 * time.Hour
)

// An Overview is how the gate has been doing lately.
type Overview struct {
	// Days are those of UTC, and end with today.
	Days []Day
	// OldestPending is zero if nothing waits.
	OldestPending time.Time

	// The rest is about the latest Sample held calls of those days.
	Sample, Escalated, TimedOut int
	// Waits are the times that people took to decide, the shortest first.
	Waits []time.Duration
	// Causes has the most frequent first.
	Causes []Cause
}

// A Day counts one day's calls.
type Day struct {
	Start time.Time
	store.Volume
	// The positions [from, to) of the log have been counted. Once over is true, that is the whole day.
	from, to int64
	over     bool
}

// Overview sums up the last days. Its cost does not grow with older history.
func (s *Service) Overview(ctx context.Context, c gate.Caller) (o Overview, err error) {
	v, err := s.gate.Read(ctx, c, gate.People)
	if err != nil {
		return o, err
	}
	if o.Days, err = s.days(ctx, v); err != nil {
		return o, err
	}
	oldest, err := v.DB.OldestPending(ctx)
	if ok, err := store.Found(err); err != nil {
		return o, err
	} else if ok {
		o.OldestPending = oldest
	}
	held, err := v.DB.LatestHeld(ctx, o.Days[0].from, overviewSample)
	for i := range held {
		r := &held[i]
		if r.EscalationLevel > 0 {
			o.Escalated++
		}
		if r.State == approval.TimedOut {
			o.TimedOut++
		}
		if r.DecidedBy != "" {
			o.Waits = append(o.Waits, r.DecidedAt.Sub(r.CreatedAt))
		}
	}
	if err == nil {
		o.Causes, err = causes(v, held)
	}
	slices.Sort(o.Waits)
	o.Sample = len(held)
	return o, err
}

// counts are the days of one reader's last overview. In another epoch, they may see other agents.
type counts struct {
	days  []Day
	epoch string
}

// days counts each day's calls. It goes on from the last count, so only new calls cost anything.
func (s *Service) days(ctx context.Context, v *gate.View) (days []Day, err error) {
	var known []Day
	var reader string // those who see everything share their counts
	if !v.SeesAll() {
		reader = v.Me.Name
	}
	last, _ := s.counted.Load(reader)
	if c, ok := last.(counts); ok && (reader == "" || c.epoch == v.Epoch()) {
		known = c.days
	}
	today := v.Now.Truncate(oneDay)
	for start := today.Add(-(overviewDays - 1) * oneDay); !start.After(today); start = start.Add(oneDay) {
		day := Day{Start: start}
		if i := slices.IndexFunc(known, func(d Day) bool { return d.Start.Equal(start) }); i >= 0 {
			day = known[i]
		} else if day.from, err = v.DB.PositionAt(ctx, start); err != nil {
			return nil, err
		}
		if !day.over {
			if err := countNewCalls(ctx, v, &day); err != nil {
				return nil, err
			}
		}
		days = append(days, day)
	}
	s.counted.Store(reader, counts{slices.Clone(days), v.Epoch()})
	return days, nil
}

// countNewCalls adds to a day the calls that have come since it was last counted.
func countNewCalls(ctx context.Context, v *gate.View, day *Day) error {
	to, err := v.DB.PositionAt(ctx, day.Start.Add(oneDay))
	if err != nil {
		return err
	}
	more, err := v.DB.Volume(ctx, max(day.from, day.to), to)
	day.Volume = store.Volume{Allowed: day.Allowed + more.Allowed, Held: day.Held + more.Held, Denied: day.Denied + more.Denied}
	day.to, day.over = to, v.Now.Sub(day.Start) > oneDay+time.Minute // by when its last commit has landed
	return err
}
