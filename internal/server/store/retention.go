package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Unpruned returns a page of the finished requests that were proposed before a
// time and still have their contents.
func (r Reader) Unpruned(ctx context.Context, before time.Time, span Range) ([]lifecycle.Request, int64, error) {
	var w where
	w.add("pruned = 0 AND due IS NULL AND created_at < ?", micros(before))
	return page[lifecycle.Request](ctx, r, "requests", w, span)
}

// A Remnant is a finished request that has lost its contents or its secrets, encoded and ready to be saved.
type Remnant struct {
	ID, agent, execution string
	text                 string
	// Call has all of a large one.
	Call    EncodedCall
	eraseAt time.Time
}

// NewRemnant needs no transaction. If r still has secrets, they stay due for erasure at the same time as before.
func NewRemnant(r lifecycle.Request) (Remnant, error) {
	text, err := wire.MarshalString(&r)
	remnant := Remnant{ID: r.ID, agent: r.Agent, execution: r.ExecutionID, text: pack(text), eraseAt: r.EraseAt()}
	if len(text) > partSize {
		remnant.text, remnant.Call.text = allApart, "\n"+text
	}
	return remnant, err
}

// saveRemnant replaces both parts of a request, if its row meets a condition, and reports whether it did.
func (tx *Tx) saveRemnant(ctx context.Context, r Remnant, set, condition string, args ...any) (bool, error) {
	tx.saved[r.ID] = nil
	n, err := tx.count(ctx, `UPDATE requests SET doc = $2, bulk = $3, `+set+` WHERE id = $1 AND `+condition,
		append([]any{r.ID, r.text, bulk(len(r.text) + len(r.Call.text))}, args...)...)
	if err != nil || n == 0 {
		return false, err
	}
	seq, err := one(ctx, tx.Reader, plain[int64], `SELECT seq FROM requests WHERE id = $1`, r.ID)
	if err == nil {
		err = tx.dropCalls(ctx, `= $1`, seq)
	}
	if err != nil {
		return false, err
	}
	return true, tx.addCall(ctx, seq, &r.Call)
}

// SavePruned stores a request without its contents, and reports whether it did:
// it leaves alone one that is pruned already, or that changed after the event
// at position. The request keeps its place among like calls.
func (tx *Tx) SavePruned(ctx context.Context, r Remnant, position int64) (bool, error) {
	tx.removed = removedContents
	saved, err := tx.saveRemnant(ctx, r, `pruned = 1, erase_at = NULL`, `pruned = 0 AND last_seq <= $4`, position)
	if !saved || err != nil {
		return false, err
	}
	return true, tx.pruneOutcome(ctx, r)
}

// DueForErasure returns the ids of up to limit requests whose secrets are to be erased by now.
func (r Reader) DueForErasure(ctx context.Context, now time.Time, limit int) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT id FROM requests WHERE erase_at <= $1 ORDER BY erase_at LIMIT $2`, micros(now), limit)
}

// SaveErased stores a request that has lost secrets and is otherwise unchanged,
// and reports whether it did: it leaves alone one that has changed since
// version, or that another replica has erased or pruned.
func (tx *Tx) SaveErased(ctx context.Context, r Remnant, version int64, someLeft bool) (bool, error) {
	if tx.removed = max(tx.removed, removedSecrets); !someLeft {
		r.eraseAt = time.Time{}
	}
	return tx.saveRemnant(ctx, r, `erase_at = $4`, `last_seq = $5 AND erase_at IS NOT NULL`, null(micros(r.eraseAt)), version)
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
