package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
)

// Unpruned returns a page of the finished requests that were proposed before a
// time and still have their contents.
func (r Reader) Unpruned(ctx context.Context, before time.Time, span Range) ([]lifecycle.Request, int64, error) {
	var w where
	w.add("pruned = 0 AND due IS NULL AND created_at < ?", micros(before))
	return page[lifecycle.Request](ctx, r, "requests", w, span)
}

// SavePruned stores a request without its contents, and reports whether it did:
// it leaves alone one that is pruned already, or that changed after the event
// at position. The request keeps its place among like calls.
func (tx *Tx) SavePruned(ctx context.Context, r lifecycle.Request, position int64) (bool, error) {
	tx.saved[r.ID], tx.removed = nil, removedContents
	n, err := tx.count(ctx, `UPDATE requests SET pruned = 1, erase_at = NULL, doc = $1 WHERE id = $2 AND pruned = 0 AND last_seq <= $3`,
		doc{r.Pruned()}, r.ID, position)
	if err != nil || n == 0 {
		return false, err
	}
	return true, tx.pruneOutcome(ctx, &r)
}

// DueForErasure returns the ids of up to limit requests whose secrets are to be erased by now.
func (r Reader) DueForErasure(ctx context.Context, now time.Time, limit int) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT id FROM requests WHERE erase_at <= $1 ORDER BY erase_at LIMIT $2`, micros(now), limit)
}

// SaveErased stores a request that has lost secrets and is otherwise unchanged,
// and reports whether it did: it leaves alone one that has changed since
// r.Version, or that another replica has erased or pruned. If some secrets are
// left, they stay due for erasure at the same time as before.
func (tx *Tx) SaveErased(ctx context.Context, r Request, someLeft bool) (bool, error) {
	var eraseAt time.Time
	if someLeft {
		eraseAt = r.EraseAt()
	}
	tx.saved[r.ID], tx.removed = nil, max(tx.removed, removedSecrets)
	n, err := tx.count(ctx, `UPDATE requests SET erase_at = $1, doc = $2 WHERE id = $3 AND last_seq = $4 AND erase_at IS NOT NULL`,
		null(micros(eraseAt)), doc{r.Request}, r.ID, r.Version)
	return n > 0, err
}

// UncheckedReviews returns the ids of up to limit reviews that closed before a
// time, and have not yet been checked for secrets.
func (r Reader) UncheckedReviews(ctx context.Context, before time.Time, limit int) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT id FROM reviews
		WHERE due IS NULL AND unchecked = 1 AND updated_at < $1 ORDER BY updated_at LIMIT $2`, micros(before), limit)
}

// ReviewHasContent reports whether match accepts any of the files of a review.
func (r Reader) ReviewHasContent(ctx context.Context, id string, match func(string) bool) (found bool, err error) {
	err = r.each(ctx, func(rows *sql.Rows) (bool, error) {
		var data string
		err := rows.Scan(&data)
		found = match(data)
		return !found, err
	}, `SELECT data FROM review_contents WHERE review_id = $1`, id)
	return found, err
}

// MarkReviewChecked notes that a review has been checked for secrets. It
// reports false if another replica was first.
func (tx *Tx) MarkReviewChecked(ctx context.Context, id string) (bool, error) {
	n, err := tx.count(ctx, `UPDATE reviews SET unchecked = 0 WHERE id = $1 AND unchecked = 1`, id)
	return n > 0, err
}

// SaveErasedReview is [Tx.SaveReview] for a review that has lost its secrets.
func (tx *Tx) SaveErasedReview(ctx context.Context, r *approval.Review, position int64) error {
	before := tx.removed
	err := tx.SaveReview(ctx, r, position)
	tx.removed = max(before, removedSecrets) // nobody is waiting for it, as they are for a prune
	return err
}
