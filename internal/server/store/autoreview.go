package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// maxAutoReviews is how many records the database keeps.
const maxAutoReviews = 100_000

// AddAutoReview stores a record, which a call with that match may later claim, and drops the oldest.
func (tx *Tx) AddAutoReview(ctx context.Context, r approval.AutoReview, match string) error {
	seen, err := wire.Marshal(r.Context)
	r.Time, r.Context, r.Match = tx.Now, nil, ""
	text, err2 := wire.Marshal(r)
	if err := errors.Join(err, err2); err != nil {
		return err
	}
	if err := tx.exec(ctx, `DELETE FROM auto_reviews WHERE seq <= (SELECT max(seq) FROM auto_reviews) - $1`, int64(maxAutoReviews-1)); err != nil {
		return err
	}
	return tx.exec(ctx, `INSERT INTO auto_reviews VALUES ((SELECT coalesce(max(seq), 0) + 1 FROM auto_reviews), $1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		r.ID, r.Agent, match, cmp.Or(r.ExecutionID, r.Session), r.RequestID, micros(r.Time), int64(len(text)+len(seen)), string(text), string(seen))
}

// SaveLink stores what became of a record that [Reader.Unclaimed] returned.
func (tx *Tx) SaveLink(ctx context.Context, r approval.AutoReview) error {
	return tx.exec(ctx, `UPDATE auto_reviews SET execution_id = $2, request_id = $3, doc = $4 WHERE id = $1`,
		r.ID, cmp.Or(r.ExecutionID, r.Session), r.RequestID, doc{r})
}

// Unclaimed returns the newest records since a time that have no request, and
// could be of a call in an execution.
func (r Reader) Unclaimed(ctx context.Context, s Sighting, since time.Time) ([]approval.AutoReview, error) {
	return all(ctx, r, document[approval.AutoReview], `SELECT doc FROM auto_reviews WHERE match_key = $1 AND created_at >= $2
		AND agent = $3 AND request_id = '' AND (execution_id IN ('', $4) OR $4 = '') ORDER BY seq DESC LIMIT 32`,
		s.Match, micros(since), s.Agent, s.ExecutionID)
}

// AutoReview returns a record with its context.
func (r Reader) AutoReview(ctx context.Context, prefix string) (approval.AutoReview, error) {
	id, err := r.completeID(ctx, "auto_reviews", prefix)
	if err != nil {
		return approval.AutoReview{}, err
	}
	return one(ctx, r, func(a *approval.AutoReview) []any { return []any{doc{a}, doc{&a.Context}} },
		`SELECT doc, context FROM auto_reviews WHERE id = $1`, id)
}

// An AutoReviewFilter selects records. Its zero value selects all.
type AutoReviewFilter struct {
	// ExecutionID also selects unlinked records that name it as their session.
	ExecutionID string
	RequestID   string
	// Linked, if set, is whether they have a request.
	Linked *bool
}

// AutoReviews returns a page of records without their contexts, and where the next one starts.
func (r Reader) AutoReviews(ctx context.Context, f AutoReviewFilter, span Range) ([]approval.AutoReview, int64, error) {
	var w where
	addIf(&w, "execution_id = ?", f.ExecutionID)
	addIf(&w, "request_id = ?", f.RequestID)
	if f.Linked != nil && *f.Linked {
		w.add("request_id <> ''")
	} else if f.Linked != nil {
		w.add("request_id = ''")
	}
	return page[approval.AutoReview](ctx, r, "auto_reviews", w, span)
}

// ExpireAutoReviews removes the records from before a time, and forgets the tees
// that have been silent since, which would otherwise be reported lost for ever.
func (tx *Tx) ExpireAutoReviews(ctx context.Context, before time.Time) error {
	if err := tx.exec(ctx, `DELETE FROM tees WHERE seen_at < $1`, micros(before)); err != nil {
		return err
	}
	return tx.exec(ctx, `DELETE FROM auto_reviews WHERE created_at < $1`, micros(before))
}

// A Sighting remembers a proposed call for a minute, so that a record which arrives later can be linked to it.
type Sighting struct {
	Agent, Match string
	approval.AutoReviewLink
}

// AddSighting stores a sighting and drops those from before a time. It reports
// false for one that it has already: the same proposal, sent again.
func (tx *Tx) AddSighting(ctx context.Context, s Sighting, before time.Time) (bool, error) {
	if err := tx.exec(ctx, `DELETE FROM sightings WHERE created_at < $1`, micros(before)); err != nil {
		return false, err
	}
	n, err := tx.count(ctx, `INSERT INTO sightings VALUES ($1, $2, $3, $4, $5, $6, 0, $7) ON CONFLICT DO NOTHING`,
		s.Match, s.RequestID, s.CallID, s.Agent, s.ExecutionID, string(s.Downstream), micros(tx.Now))
	return n == 1, err
}

// TakeSighting marks a call as linked, so that no later record is linked to it too.
func (tx *Tx) TakeSighting(ctx context.Context, s Sighting) error {
	return tx.exec(ctx, `UPDATE sightings SET taken = 1 WHERE match_key = $1 AND request_id = $2 AND call_id = $3`, s.Match, s.RequestID, s.CallID)
}

// Sightings returns those since a time that could be a record's call.
func (r Reader) Sightings(ctx context.Context, a approval.AutoReview, since time.Time) ([]Sighting, error) {
	return all(ctx, r, func(s *Sighting) []any {
		return []any{&s.Agent, &s.Match, &s.RequestID, &s.CallID, &s.ExecutionID, &s.Downstream}
	}, `SELECT agent, match_key, request_id, call_id, execution_id, verdict FROM sightings WHERE match_key = $1 AND created_at >= $2
		AND agent = $3 AND taken = 0 AND (execution_id IN ('', $4) OR $4 = '')`, a.Match, micros(since), a.Agent, a.Session)
}

// MaxTees is how many runs of a tee are remembered for each agent.
const MaxTees = 100

// SaveTee notes that an agent's tee has reported.
func (tx *Tx) SaveTee(ctx context.Context, agent string, t approval.TeeReport) error {
	err := tx.exec(ctx, `INSERT INTO tees VALUES ($1, $2, $3, $4, $5) ON CONFLICT (agent, id) DO UPDATE SET
		seen_at = excluded.seen_at, suspected = excluded.suspected, dropped = excluded.dropped`, agent, t.Tee, micros(tx.Now), t.Suspected, t.Dropped)
	if err != nil {
		return err
	}
	return tx.exec(ctx, `DELETE FROM tees WHERE agent = $1 AND id NOT IN (SELECT id FROM tees WHERE agent = $1 ORDER BY seen_at DESC LIMIT $2)`, agent, MaxTees)
}

// Tees sums up one agent's tees.
type Tees struct {
	Agent              string
	Suspected, Dropped int64
	// Live is true if one has reported since the time that was asked about.
	Live bool
}

// Tees returns an entry for each agent that has had a tee.
func (r Reader) Tees(ctx context.Context, since time.Time) ([]Tees, error) {
	return all(ctx, r, func(t *Tees) []any { return []any{&t.Agent, &t.Suspected, &t.Dropped, &t.Live} },
		`SELECT agent, CAST(sum(suspected) AS BIGINT), CAST(sum(dropped) AS BIGINT), max(seen_at) >= $1 FROM tees GROUP BY agent`, micros(since))
}

// ModelDenials counts an agent's requests since a time that a model denied and nobody approved.
func (r Reader) ModelDenials(ctx context.Context, agent string, since time.Time) (int, error) {
	type marked struct {
		ModelDenied bool `json:"model_denied"`
	}
	// Time has no index, so the last earlier request bounds the search.
	requests, err := all(ctx, r, document[marked], `SELECT `+stateDoc+` FROM requests WHERE agent = $1
		AND seq > coalesce((SELECT seq FROM requests WHERE agent = $1 AND created_at < $2 ORDER BY seq DESC LIMIT 1), 0)
		AND state IN ('pending', 'rejected', 'skipped', 'cancelled', 'timed_out')`, agent, micros(since))
	return len(slices.DeleteFunc(requests, func(r marked) bool { return !r.ModelDenied })), err
}
