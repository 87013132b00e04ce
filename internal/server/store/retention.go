package store

import (
	"context"
	"time"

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
	tx.saved[r.ID] = nil
	n, err := tx.count(ctx, `UPDATE requests SET pruned = 1, doc = $1 WHERE id = $2 AND pruned = 0 AND last_seq <= $3`,
		doc{r.Pruned()}, r.ID, position)
	return n > 0, err
}
