package gate

import (
	"cmp"
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// SubmitReview opens a review of staged edits. Created is false if it repeats
// an idempotency key or, without one, an open review of the same execution.
func (g *Gate) SubmitReview(ctx context.Context, c Caller, s approval.Submission) (r approval.Review, created bool, err error) {
	if _, err := g.read(ctx, c, agents); err != nil {
		return r, false, err
	}
	if s.ExecutionID == "" {
		return r, false, approval.ErrInvalid.Errorf("execution_id is required")
	}
	p, err := prepare(&s)
	if err != nil {
		return r, false, err
	}
	err = g.write(ctx, c, agents, func(ctx context.Context, t *txn) error {
		var repeated bool
		if r, repeated, err = t.earlierReview(ctx, &s, p); !repeated && err == nil {
			r, err = t.openReview(ctx, approval.Review{ID: store.NewID()}, &s, p)
		}
		created = !repeated
		return err
	})
	if err == nil {
		r, err = g.Review(ctx, c, r.ID)
	}
	return r, created, err
}

// prepare checks a submission and compares its files. That can take a while, so
// it happens before the transaction.
func prepare(s *approval.Submission) (*review.Proposal, error) {
	if err := cmp.Or(review.CheckSubmission(s),
		lifecycle.CheckIdentifier("execution_id", s.ExecutionID), lifecycle.CheckIdentifier("idempotency_key", s.IdempotencyKey),
	); err != nil {
		return nil, err
	}
	return review.Propose(s.Files)
}

func (t *txn) earlierReview(ctx context.Context, s *approval.Submission, p *review.Proposal) (r approval.Review, ok bool, err error) {
	if s.IdempotencyKey == "" {
		r, err = t.db.OpenReview(ctx, t.me.Name, s.ExecutionID, p.Digest, t.now)
	} else {
		r, err = t.db.ReviewByKey(ctx, t.me.Name, s.IdempotencyKey)
	}
	if ok, err = found(err); ok && r.Digest != p.Digest {
		err = approval.ErrIdempotencyConflict.Errorf("that idempotency key belongs to review %s, which has other changes", r.ShortID())
	}
	return r, ok, err
}

// openReview stores the caller's new review r, which has its id.
func (t *txn) openReview(ctx context.Context, r approval.Review, s *approval.Submission, p *review.Proposal) (approval.Review, error) {
	r.Agent = t.me.Name
	if n, err := t.db.CountOpenReviews(ctx, r.Agent); err != nil {
		return r, err
	} else if n >= t.policy.PendingPerAgent() {
		return r, approval.ErrTooMany.Errorf("%s has %d open reviews, which is the limit; wait for decisions or discard some", r.Agent, n)
	}
	change := review.Open(r, s, p, t.policy.ReviewTTL(), t.now)
	position, err := t.recordReview(ctx, change)
	if err != nil {
		return r, err
	}
	if err := t.tx.AddReviewContents(ctx, r.ID, p.Contents); err != nil {
		return r, err
	}
	return change.Review, t.tx.AddExecution(ctx, r.Agent, s.ExecutionID, position)
}

// reportForReview records a result and opens the review that it asks for: both, or neither.
func (g *Gate) reportForReview(ctx context.Context, c Caller, id string, report approval.Report) (approval.Request, error) {
	v, err := g.read(ctx, c, agents)
	if err != nil {
		return approval.Request{}, err
	}
	r, err := v.request(ctx, id)
	switch {
	case err != nil:
		return approval.Request{}, err
	case !report.RequiresReview || len(report.Files) == 0:
		return approval.Request{}, approval.ErrInvalid.Errorf("requires_review and files go together: a review needs both")
	}
	s := approval.Submission{ExecutionID: r.ExecutionID, Title: cmp.Or(report.Title, r.Summary, r.Action.ToolName), Files: report.Files}
	p, err := prepare(&s)
	if err != nil {
		return approval.Request{}, err
	}
	err = g.write(ctx, c, agents, func(ctx context.Context, t *txn) error {
		if r, err = t.db.Request(ctx, r.ID); err != nil {
			return err
		}
		change, err := r.Report(report, t.world(r.Agent, r.ExecutionID))
		if err != nil {
			return err
		}
		if r.Result != nil {
			return t.checkSameReview(ctx, &r.Request, p)
		}
		change.ReviewID = store.NewID()
		if r, err = t.record(ctx, r.Version, change); err == nil {
			_, err = t.openReview(ctx, approval.Review{ID: r.ReviewID, RequestID: r.ID}, &s, p)
		}
		return err
	})
	if err != nil {
		return approval.Request{}, err
	}
	return v.show(&r.Request), nil
}

// checkSameReview refuses to answer a second result as if its files were under review.
func (t *txn) checkSameReview(ctx context.Context, r *lifecycle.Request, p *review.Proposal) error {
	earlier, err := t.db.Review(ctx, r.ReviewID)
	if _, err = found(err); err == nil && earlier.Digest != p.Digest {
		return approval.ErrAlreadyDecided.Errorf("request %s already has a result, without these files", r.ShortID())
	}
	return err
}

func asksForReview(r approval.Report) bool {
	return r.RequiresReview || r.Files != nil || r.Title != ""
}

// checkOutput holds a result to the usual limit. Only the files of a review may
// use the rest of its route's larger one.
func checkOutput(r approval.Report) error {
	if len(r.Output) > wire.MaxBody {
		return approval.ErrTooLarge.Errorf("output is larger than %d MiB", wire.MaxBody>>20)
	}
	return nil
}
