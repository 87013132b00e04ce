package reviews

import (
	"cmp"
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// SubmitReview opens a review of staged edits. Created is false if it repeats
// an idempotency key or, without one, an open review of the same execution.
func (s *Service) SubmitReview(ctx context.Context, c gate.Caller, sub approval.Submission) (r approval.Review, created bool, err error) {
	if _, err := s.gate.Read(ctx, c, gate.Agents); err != nil {
		return r, false, err
	}
	if sub.ExecutionID == "" {
		return r, false, approval.ErrInvalid.Errorf("execution_id is required")
	}
	p, err := prepare(&sub)
	if err != nil {
		return r, false, err
	}
	err = s.gate.Write(ctx, c, gate.Agents, func(ctx context.Context, t *gate.Txn) error {
		var repeated bool
		if r, repeated, err = earlierReview(ctx, t, &sub, p); !repeated && err == nil {
			r, err = openReview(ctx, t, approval.Review{ID: store.NewID()}, &sub, p)
		}
		created = !repeated
		return err
	})
	if err == nil {
		r, err = s.Review(ctx, c, r.ID)
	}
	return r, created, err
}

// prepare checks a submission and compares its files. That can take a while, so
// it happens before the transaction.
func prepare(sub *approval.Submission) (*review.Proposal, error) {
	if err := cmp.Or(review.CheckSubmission(sub),
		lifecycle.CheckIdentifier("execution_id", sub.ExecutionID), lifecycle.CheckIdentifier("idempotency_key", sub.IdempotencyKey),
	); err != nil {
		return nil, err
	}
	return review.Propose(sub.Files)
}

func earlierReview(ctx context.Context, t *gate.Txn, sub *approval.Submission, p *review.Proposal) (r approval.Review, ok bool, err error) {
	if sub.IdempotencyKey == "" {
		r, err = t.DB.OpenReview(ctx, t.Me.Name, sub.ExecutionID, p.Digest, t.Now)
	} else {
		r, err = t.DB.ReviewByKey(ctx, t.Me.Name, sub.IdempotencyKey)
	}
	if ok, err = store.Found(err); ok && r.Digest != p.Digest {
		err = approval.ErrIdempotencyConflict.Errorf("that idempotency key belongs to review %s, which has other changes", r.ShortID())
	}
	return r, ok, err
}

// openReview stores the caller's new review r, which has its id.
func openReview(ctx context.Context, t *gate.Txn, r approval.Review, sub *approval.Submission, p *review.Proposal) (approval.Review, error) {
	r.Agent = t.Me.Name
	if n, err := t.DB.CountOpenReviews(ctx, r.Agent); err != nil {
		return r, err
	} else if n >= t.Rules.PendingPerAgent() {
		return r, approval.ErrTooMany.Errorf("%s has %d open reviews, which is the limit; wait for decisions or discard some", r.Agent, n)
	}
	change := review.Open(r, sub, p, t.Rules.ReviewTTL(), t.Now)
	position, err := recordReview(ctx, t, change)
	if err != nil {
		return r, err
	}
	if err := t.Tx.AddReviewContents(ctx, r.ID, p.Contents); err != nil {
		return r, err
	}
	return change.Review, t.Tx.AddExecution(ctx, r.Agent, sub.ExecutionID, position)
}

// Report is [gate.Gate.Report] for a result that may ask for a review. It records
// the result and opens the review in one transaction.
func (s *Service) Report(ctx context.Context, c gate.Caller, id string, report approval.Report) (approval.Request, error) {
	if !lifecycle.AsksForReview(report) {
		return s.gate.Report(ctx, c, id, report)
	}
	v, err := s.gate.Read(ctx, c, gate.Agents)
	if err = cmp.Or(lifecycle.CheckReport(report), err); err != nil {
		return approval.Request{}, err
	}
	r, err := v.Request(ctx, id)
	switch {
	case err != nil:
		return approval.Request{}, err
	case !report.RequiresReview || len(report.Files) == 0:
		return approval.Request{}, approval.ErrInvalid.Errorf("requires_review and files go together: a review needs both")
	}
	sub := approval.Submission{ExecutionID: r.ExecutionID, Title: cmp.Or(report.Title, r.Summary, r.Action.ToolName), Files: report.Files}
	p, err := prepare(&sub)
	if err != nil {
		return approval.Request{}, err
	}
	err = s.gate.Write(ctx, c, gate.Agents, func(ctx context.Context, t *gate.Txn) error {
		if r, err = t.DB.Request(ctx, r.ID); err != nil {
			return err
		}
		change, err := r.Report(report, t.World(r.Agent, r.ExecutionID))
		if err != nil {
			return err
		}
		if r.Result != nil {
			return checkSameReview(ctx, t, &r.Request, p)
		}
		change.ReviewID = store.NewID()
		if r, err = t.Record(ctx, r, change); err == nil {
			_, err = openReview(ctx, t, approval.Review{ID: r.ReviewID, RequestID: r.ID}, &sub, p)
		}
		return err
	})
	if err != nil {
		return approval.Request{}, err
	}
	return v.Show(&r.Request), nil
}

// checkSameReview refuses a repeated result whose files differ from those that are under review.
func checkSameReview(ctx context.Context, t *gate.Txn, r *lifecycle.Request, p *review.Proposal) error {
	earlier, err := t.DB.Review(ctx, r.ReviewID)
	if _, err = store.Found(err); err == nil && earlier.Digest != p.Digest {
		return approval.ErrAlreadyDecided.Errorf("request %s already has a result, without these files", r.ShortID())
	}
	return err
}
