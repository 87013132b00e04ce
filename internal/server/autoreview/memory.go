package autoreview

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// The bounds on what is kept in memory.
const (
	maxRecords = 200
	maxBytes   = 32 << 20
)

// memory is the [recordWriter] for records that must not reach the disk. Its
// methods do what those of [store.Tx] do, and need the lock to be held.
type memory struct {
	sync.Mutex
	now time.Time

	records []*record // the newest first
	added   int64
	// sightings is keyed by match. expiry has the same ones, the oldest first.
	sightings map[string][]*sighting
	expiry    []*sighting
	tees      map[string][]teeRun // by agent, the latest to report first
}

type record struct {
	approval.AutoReview
	seen     *approval.AutoReviewContext
	position int64
	match    string
	size     int
}

type sighting struct {
	store.Sighting
	at    time.Time
	taken bool
}

type teeRun struct {
	id                 string
	at                 time.Time
	suspected, dropped int64
}

func (m *memory) AddAutoReview(_ context.Context, r approval.AutoReview, match string) error {
	text, err := wire.Marshal(r)
	m.added++
	added := &record{AutoReview: r, seen: r.Context, position: m.added, match: match, size: len(text)}
	added.Time, added.Context, added.Match = m.now, nil, ""
	var count, size int
	m.records = slices.DeleteFunc(slices.Insert(m.records, 0, added), func(r *record) bool {
		count, size = count+1, size+r.size
		return count > maxRecords || size > maxBytes
	})
	return err
}

func (m *memory) SaveLink(_ context.Context, linked approval.AutoReview) error {
	if i := slices.IndexFunc(m.records, func(r *record) bool { return r.ID == linked.ID }); i >= 0 {
		m.records[i].AutoReview = linked
	}
	return nil
}

func (m *memory) AutoReview(_ context.Context, prefix string) (found approval.AutoReview, err error) {
	err = store.ErrNotFound
	for _, r := range m.records {
		if prefix != "" && strings.HasPrefix(r.ID, strings.ToLower(prefix)) {
			if err == nil {
				return found, store.ErrAmbiguous
			}
			found, err = r.AutoReview, nil
			found.Context = r.seen
		}
	}
	return found, err
}

func (m *memory) AutoReviews(_ context.Context, f store.AutoReviewFilter, span store.Range) (page []approval.AutoReview, next int64, _ error) {
	for _, r := range m.records {
		switch {
		case span.Before != 0 && r.position >= span.Before, f.Linked != nil && *f.Linked != (r.RequestID != ""):
		case f.ExecutionID != "" && f.ExecutionID != cmp.Or(r.ExecutionID, r.Session), f.RequestID != "" && f.RequestID != r.RequestID:
		case len(page) == span.Limit:
			return page, next, nil
		default:
			page, next = append(page, r.AutoReview), r.position
		}
	}
	return page, 0, nil
}

// sameExecution reports whether two ids could name one execution. An empty one could be any.
func sameExecution(a, b string) bool { return a == b || a == "" || b == "" }

func (m *memory) Unclaimed(_ context.Context, call store.Sighting, since time.Time) (found []approval.AutoReview, _ error) {
	for _, r := range m.records {
		if r.match == call.Match && r.Agent == call.Agent && r.RequestID == "" && !r.Time.Before(since) && sameExecution(r.Session, call.ExecutionID) {
			found = append(found, r.AutoReview)
		}
	}
	return found, nil
}

func (m *memory) sighting(call store.Sighting) *sighting {
	for _, s := range m.sightings[call.Match] {
		if s.RequestID == call.RequestID && s.CallID == call.CallID {
			return s
		}
	}
	return nil
}

func (m *memory) AddSighting(_ context.Context, call store.Sighting, before time.Time) (bool, error) {
	for ; len(m.expiry) > 0 && m.expiry[0].at.Before(before); m.expiry = m.expiry[1:] {
		match := m.expiry[0].Match
		if m.sightings[match] = m.sightings[match][1:]; len(m.sightings[match]) == 0 {
			delete(m.sightings, match)
		}
	}
	if m.sighting(call) != nil {
		return false, nil
	}
	s := &sighting{Sighting: call, at: m.now}
	m.sightings[call.Match], m.expiry = append(m.sightings[call.Match], s), append(m.expiry, s)
	return true, nil
}

func (m *memory) TakeSighting(_ context.Context, call store.Sighting) error {
	m.sighting(call).taken = true
	return nil
}

func (m *memory) Sightings(_ context.Context, r approval.AutoReview, since time.Time) (found []store.Sighting, _ error) {
	for _, s := range m.sightings[r.Match] {
		if s.Agent == r.Agent && !s.taken && !s.at.Before(since) && sameExecution(s.ExecutionID, r.Session) {
			found = append(found, s.Sighting)
		}
	}
	return found, nil
}

func (m *memory) SaveTee(_ context.Context, agent string, t approval.TeeReport) error {
	others := slices.DeleteFunc(m.tees[agent], func(run teeRun) bool { return run.id == t.Tee })
	m.tees[agent] = slices.Insert(others[:min(len(others), store.MaxTees-1)], 0, teeRun{t.Tee, m.now, t.Suspected, t.Dropped})
	return nil
}

func (m *memory) Tees(_ context.Context, since time.Time) (all []store.Tees, _ error) {
	for agent, runs := range m.tees {
		sum := store.Tees{Agent: agent, Live: !runs[0].at.Before(since)}
		for _, run := range runs {
			sum.Suspected, sum.Dropped = sum.Suspected+run.suspected, sum.Dropped+run.dropped
		}
		all = append(all, sum)
	}
	return all, nil
}
