package gate

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/notice"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Review returns a review with its diffs, by its id or a unique start of it.
func (g *Gate) Review(ctx context.Context, c Caller, id string) (approval.Review, error) {
	v, r, err := g.currentReview(ctx, c, id)
	if err != nil {
		return r, err
	}
	return v.showReview(ctx, r, false)
}

// currentReview loads a review with its deadline applied.
func (g *Gate) currentReview(ctx context.Context, c Caller, id string) (v *view, r approval.Review, err error) {
	if v, err = g.read(ctx, c, anyone); err != nil {
		return nil, r, err
	}
	if r, err = v.review(ctx, id); err == nil && review.Overdue(&r, v.now) {
		r, err = g.stepReview(ctx, c, anyone, r.ID, nil)
	}
	return v, r, err
}

// A ReviewWait says for what and how long to wait.
type ReviewWait struct {
	Limit time.Duration
	// PastRelease waits for the last item even if the agent was released.
	PastRelease bool
	// Contents adds the bytes of each file's result.
	Contents bool
}

// WaitReview returns a review as soon as it no longer holds its agent, or as it
// is when the wait ends.
func (g *Gate) WaitReview(ctx context.Context, c Caller, id string, w ReviewWait) (approval.Review, error) {
	v, r, err := g.currentReview(ctx, c, id)
	if err == nil && w.Limit > 0 {
		err = g.await(ctx, r.ID, w.Limit, func() (done bool, due time.Time, err error) {
			v, r, err = g.currentReview(ctx, c, r.ID)
			return !r.State.Open() || r.Released && !w.PastRelease, r.Deadline, err
		})
	}
	if err != nil {
		return approval.Review{}, err
	}
	return v.showReview(ctx, r, w.Contents)
}

// Reviews lists reviews without their files and items, newest first. An agent
// sees only its own.
func (g *Gate) Reviews(ctx context.Context, c Caller, f store.ReviewFilter, p Paging) (page approval.Page[approval.Review], err error) {
	v, err := g.read(ctx, c, anyone)
	if err != nil {
		return page, err
	}
	span, err := p.span()
	if err = cmp.Or(err, lifecycle.CheckIdentifier("agent", f.Agent), lifecycle.CheckIdentifier("execution_id", f.ExecutionID)); err != nil {
		return page, err
	}
	if f.Agent = cmp.Or(f.Agent, v.onlyAgent()); !v.sees(f.Agent) {
		return page, nil
	}
	_ = g.sweepReviews(ctx) // as for a list of requests
	reviews, next, err := v.db.Reviews(ctx, f, span)
	return pageOf(reviews, next, func(r *approval.Review) approval.Review {
		r.Files, r.Items, r.LeftOut = nil, nil, nil
		return v.headOfReview(*r)
	}), err
}

// ReviewResult returns a file as it is with the items accepted so far. Only the
// agent gets its secrets.
func (g *Gate) ReviewResult(ctx context.Context, c Caller, id, path string) (review.Content, error) {
	v, r, err := g.currentReview(ctx, c, id)
	i := slices.IndexFunc(r.Files, func(f approval.ReviewFile) bool { return f.Path == path || f.RenamedFrom == path })
	switch {
	case err != nil:
		return review.Content{}, err
	case path == "":
		return review.Content{}, approval.ErrInvalid.Errorf("path is required")
	case i < 0:
		return review.Content{}, approval.ErrNotFound.Errorf("review %s has no file %.200q", r.ShortID(), path)
	case r.Pruned:
		return review.Content{}, approval.ErrExpired.Errorf("retention has removed the contents of review %s", r.ShortID())
	}
	f, err := review.Thaw(r.Files[i], v.contents(ctx, r.ID))
	if err != nil {
		return review.Content{}, err
	}
	at, content := f.With(review.InEffect(&r)[f.Path])
	if at != path || content.Absent() {
		return review.Content{}, approval.ErrNotFound.Errorf("with the items accepted so far, there is no file at %q", path)
	}
	if v.me.Name != r.Agent {
		content.Data = redact.String(content.Data)
	}
	return content, nil
}

// DecideReview accepts or rejects items of a review.
func (g *Gate) DecideReview(ctx context.Context, c Caller, id string, d approval.ReviewDecision) (approval.Review, error) {
	return g.changeReview(ctx, c, people, id, func(t *txn, change *review.Change) error {
		return change.Decide(t.me.Name, t.reviewers(change.Agent), d)
	})
}

// ReviewApplied records which accepted items the agent has written.
func (g *Gate) ReviewApplied(ctx context.Context, c Caller, id string, a approval.Application) (approval.Review, error) {
	return g.changeReview(ctx, c, agents, id, func(_ *txn, change *review.Change) error { return change.Apply(a) })
}

// DiscardReview withdraws a review that has not been applied.
func (g *Gate) DiscardReview(ctx context.Context, c Caller, id string) (approval.Review, error) {
	return g.changeReview(ctx, c, anyone, id, func(t *txn, change *review.Change) error {
		if err := t.mayIntervene(change.Agent, "discard"); err != nil {
			return err
		}
		return change.Discard()
	})
}

// mayIntervene refuses a caller who has no say in an agent's reviews.
func (v *view) mayIntervene(agent, verb string) error {
	if v.me.Name == agent || lifecycle.MayIntervene(v.me, v.principal(agent).Owner, v.reviewers(agent)) {
		return nil
	}
	return approval.ErrForbidden.Errorf("only a reviewer, the agent's owner or an admin may %s a review of %s", verb, agent)
}

// changeReview is stepReview, and shows the outcome once the lock is released.
func (g *Gate) changeReview(ctx context.Context, c Caller, who audience, id string, apply func(*txn, *review.Change) error) (approval.Review, error) {
	r, err := g.stepReview(ctx, c, who, id, apply)
	if err != nil {
		return approval.Review{}, err
	}
	v, err := g.read(ctx, c, who)
	if err != nil {
		return approval.Review{}, err
	}
	return v.showReview(ctx, r, false)
}

// stepReview applies the time, and then any step, to a review that the caller
// may see. What they did is kept even if the step refused its input.
func (g *Gate) stepReview(ctx context.Context, c Caller, who audience, id string, apply func(*txn, *review.Change) error) (r approval.Review, err error) {
	err = g.write(ctx, c, who, func(ctx context.Context, t *txn) (err error) {
		r, err = t.stepReview(ctx, id, apply)
		return err
	})
	return r, err
}

func (t *txn) stepReview(ctx context.Context, id string, apply func(*txn, *review.Change) error) (approval.Review, error) {
	r, err := t.review(ctx, id)
	if err != nil {
		return r, err
	}
	change := review.At(r, t.now)
	var refusal error
	if apply != nil {
		refusal = apply(t, change)
	}
	if _, err = t.recordReview(ctx, change); err == nil && refusal != nil {
		err = recorded{refusal}
	}
	return change.Review, err
}

// recordReview stores a change with its events, and returns the last one's position.
func (t *txn) recordReview(ctx context.Context, c *review.Change) (position int64, err error) {
	if len(c.Events) == 0 {
		return 0, nil
	}
	c.Assignees = t.reviewers(c.Agent) // whom the events concern
	for _, e := range c.Events {
		if e.Type == approval.EventReviewExpired {
			e.Actor = lifecycle.System
		}
		if position, err = t.notify(ctx, e, notice.Review(e.Type, &c.Review)); err != nil {
			return 0, err
		}
	}
	return position, t.tx.SaveReview(ctx, &c.Review, position)
}

// releaseReviews lets an execution go on although its reviews are only partly decided.
func (t *txn) releaseReviews(ctx context.Context, e approval.Execution) (released bool, err error) {
	ids, err := t.db.HoldingReviews(ctx, e.Agent, e.ID)
	if err == nil && len(ids) > 0 {
		err = t.mayIntervene(e.Agent, "release")
	}
	for i := 0; err == nil && i < len(ids); i++ {
		_, err = t.stepReview(ctx, ids[i], func(_ *txn, change *review.Change) error {
			change.Release()
			released = released || change.Released
			return nil
		})
	}
	return released, err
}

// sweepReviews ends every overdue review.
func (g *Gate) sweepReviews(ctx context.Context) error {
	for {
		ids, err := g.store.OverdueReviews(ctx, g.store.Now(), MaxPage)
		for i := 0; err == nil && i < len(ids); i++ {
			_, err = g.stepReview(ctx, System, admins, ids[i], nil)
		}
		if err != nil || len(ids) < MaxPage {
			return err
		}
	}
}

// reviewPruneBatch is smaller than that of requests, since each may hold many megabytes.
const reviewPruneBatch = 8

// pruneReviews removes the contents of one batch of reviews that closed before a time.
func (g *Gate) pruneReviews(ctx context.Context, c Caller, age time.Duration) (n int, err error) {
	err = g.write(ctx, c, admins, func(ctx context.Context, t *txn) error {
		before := t.now.Add(-age)
		ids, err := t.db.UnprunedReviews(ctx, before, reviewPruneBatch)
		if n = len(ids); err != nil || n == 0 {
			return err
		}
		position, err := t.append(ctx, approval.Event{Type: approval.EventPruned, Detail: map[string]string{
			"before": before.Format(time.RFC3339), "count": strconv.Itoa(n), "reviews": strings.Join(ids, ","),
		}})
		for i := 0; err == nil && i < n; i++ {
			var r approval.Review
			if r, err = t.db.Review(ctx, ids[i]); err == nil {
				r.Pruned = true
				err = t.tx.SaveReview(ctx, &r, position)
			}
		}
		return err
	})
	return n, err
}

// review loads a review by its id or a start of it. Another agent's does not exist.
func (v *view) review(ctx context.Context, prefix string) (r approval.Review, err error) {
	id, err := v.db.ReviewID(ctx, prefix, v.onlyAgent())
	if err == nil {
		r, err = v.db.Review(ctx, id)
	}
	if err == nil && !v.sees(r.Agent) {
		r, err = approval.Review{}, store.ErrNotFound
	}
	return r, missing(err, "review", prefix)
}

// reviewers follow the policy and the people of the moment, so that a review is
// never left with someone who has gone.
func (v *view) reviewers(agent string) []string {
	return v.policy.Reviewers(v.roster(), v.principal(agent).Principal)
}

func (v *view) contents(ctx context.Context, id string) func(approval.FileVersion) (string, error) {
	return func(version approval.FileVersion) (string, error) { return v.db.ReviewContent(ctx, id, version.SHA256) }
}

// headOfReview returns what needs no contents of a review, as the caller may see it.
func (v *view) headOfReview(r approval.Review) approval.Review {
	if v.me.Name != r.Agent {
		r = review.Masked(r)
	}
	if r.Assignees = nil; r.State.Open() {
		r.Assignees = v.reviewers(r.Agent)
	}
	r.URL = v.g.PublicURL() + "/reviews/" + r.ID
	return r
}

// showReview returns a review whole for its agent, and masked for everyone
// else. It reads every file, so it is not for use in a transaction.
func (v *view) showReview(ctx context.Context, r approval.Review, contents bool) (approval.Review, error) {
	r = v.headOfReview(r)
	if r.Feedback = review.Feedback(&r); r.Pruned {
		return r, nil
	}
	err := review.Expand(&r, v.contents(ctx, r.ID), review.Showing{Masked: v.me.Name != r.Agent, Contents: contents})
	return r, err
}
