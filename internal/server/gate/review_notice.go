package gate

import (
	"context"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// logReview appends an event about a review, and announces those that start or end its wait.
func (t *txn) logReview(ctx context.Context, e approval.Event, r *approval.Review) (int64, error) {
	if e.Type != approval.EventReviewRequested && e.Type != approval.EventReviewDecided && e.Type != approval.EventReviewExpired {
		return t.append(ctx, e)
	}
	return t.notify(ctx, e, store.Notice{
		ID: r.ID, ExecutionID: r.ExecutionID, Path: reviewPath(r.ID), People: r.Assignees,
		Title: phrase.New("notice."+e.Type, r.ShortID()),
		Lines: []approval.Message{
			phrase.New("card.agent", r.Agent),
			phrase.New("card.says", redact.String(r.Title)),
			phrase.New("notice.review.items", strconv.Itoa(len(r.Items))),
		},
	})
}
