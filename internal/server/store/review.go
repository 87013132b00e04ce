package store

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// ReviewID completes a review's id, as [Reader.RequestID] does a request's.
func (r Reader) ReviewID(ctx context.Context, prefix string) (string, error) {
	return r.completeID(ctx, "reviews", prefix)
}

// Review returns the review with this whole id.
func (r Reader) Review(ctx context.Context, id string) (approval.Review, error) {
	return one(ctx, r, document[approval.Review], `SELECT doc FROM reviews WHERE id = $1`, id)
}

// ReviewByKey returns the review that an agent submitted under an idempotency key.
func (r Reader) ReviewByKey(ctx context.Context, agent, key string) (approval.Review, error) {
	return one(ctx, r, document[approval.Review], `SELECT doc FROM reviews WHERE agent = $1 AND idempotency_key = $2`, agent, key)
}

// OpenReview returns an execution's review of the same changes that is still
// open at a time.
func (r Reader) OpenReview(ctx context.Context, agent, execution, digest string, at time.Time) (approval.Review, error) {
	return one(ctx, r, document[approval.Review], `SELECT doc FROM reviews
		WHERE due IS NOT NULL AND agent = $1 AND execution_id = $2 AND digest = $3 AND due > $4 LIMIT 1`, agent, execution, digest, micros(at))
}

// CountOpenReviews counts the reviews that wait for people, of one agent if that is set.
func (r Reader) CountOpenReviews(ctx context.Context, agent string) (int, error) {
	w := ReviewFilter{Open: true, Agent: agent}.where()
	return one(ctx, r, plain[int], "SELECT count(*) FROM reviews"+w.String(), w.args...)
}

// BlockingReviews returns the ids of the reviews that keep an execution waiting.
func (r Reader) BlockingReviews(ctx context.Context, agent, execution string) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT id FROM reviews
		WHERE due IS NOT NULL AND agent = $1 AND execution_id = $2 AND holds = 1 ORDER BY seq`, agent, execution)
}

// OverdueReviews returns the ids of up to limit open reviews whose deadline has come.
func (r Reader) OverdueReviews(ctx context.Context, now time.Time, limit int) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT id FROM reviews WHERE due IS NOT NULL AND due <= $1 ORDER BY due LIMIT $2`, micros(now), limit)
}

// UnprunedReviews returns the ids of up to limit closed reviews that last
// changed before a time and still have their contents.
func (r Reader) UnprunedReviews(ctx context.Context, before time.Time, limit int) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT id FROM reviews
		WHERE due IS NULL AND pruned = 0 AND updated_at < $1 ORDER BY updated_at LIMIT $2`, micros(before), limit)
}

// A ReviewFilter selects reviews. Its zero value selects all.
type ReviewFilter struct {
	State approval.ReviewState
	// Open selects those with items still to decide.
	Open bool
	// Unfinished selects those too that have accepted items which nobody is writing.
	Unfinished  bool
	Agent       string
	ExecutionID string
}

func (f ReviewFilter) where() where {
	var w where
	if f.Open {
		w.add("due IS NOT NULL")
	}
	if f.Unfinished {
		w.add("(due IS NOT NULL OR unwritten = 1)")
	}
	addIf(&w, "state = ?", string(f.State))
	addIf(&w, "agent = ?", f.Agent)
	addIf(&w, "execution_id = ?", f.ExecutionID)
	return w
}

// Reviews returns a page of reviews, newest first.
func (r Reader) Reviews(ctx context.Context, f ReviewFilter, span Range) (_ []approval.Review, next int64, err error) {
	if f.ExecutionID, err = r.ExecutionID(ctx, f.ExecutionID); err != nil {
		return nil, 0, err
	}
	return page[approval.Review](ctx, r, "reviews", f.where(), span)
}

// ReviewContent returns the bytes of one version of a review's file.
func (r Reader) ReviewContent(ctx context.Context, id, sha256 string) (string, error) {
	return one(ctx, r, plain[string], `SELECT data FROM review_contents WHERE review_id = $1 AND sha256 = $2`, id, sha256)
}

// SaveReview stores a review as changed by the event at position. A pruned one
// loses its contents.
func (tx *Tx) SaveReview(ctx context.Context, r *approval.Review, position int64) error {
	var due, holds, pruned int64
	if r.State.Open() {
		due = micros(r.Deadline)
	}
	if r.Holds() {
		holds = 1
	}
	if r.Pruned {
		pruned, tx.removed = 1, removedContents
		if err := tx.exec(ctx, `DELETE FROM review_contents WHERE review_id = $1`, r.ID); err != nil {
			return err
		}
	}
	return tx.exec(ctx, `INSERT INTO reviews VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 1, $13)
		ON CONFLICT (id) DO UPDATE SET state = $7, due = $8, holds = $9, updated_at = $10, pruned = $11, doc = $12, unwritten = $13`,
		position, r.ID, r.Agent, r.ExecutionID, null(r.IdempotencyKey), r.Digest,
		string(r.State), null(due), holds, micros(r.UpdatedAt), pruned, doc{r}, int64(min(r.Tally.Unwritten, 1)))
}

// AddReviewContents stores the bytes of a new review's files, by their hashes.
func (tx *Tx) AddReviewContents(ctx context.Context, id string, contents map[string]string) error {
	for sha256, data := range contents {
		if err := tx.exec(ctx, `INSERT INTO review_contents VALUES ($1, $2, $3)`, id, sha256, []byte(data)); err != nil {
			return err
		}
	}
	return nil
}
