// Package reviews has the operations on reviews of staged edits. Their rules are
// in package review; here they are authorised, stored and shown.
package reviews

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/notice"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A Service has the operations on reviews.
type Service struct {
	gate *gate.Gate
}

// New returns the reviews behind a gate, which must have been given [Steps].
func New(g *gate.Gate) *Service { return &Service{gate: g} }

// Review returns a review with its diffs, by its id or a unique start of it.
func (s *Service) Review(ctx context.Context, c gate.Caller, id string) (approval.Review, error) {
	return s.WaitReview(ctx, c, id, ReviewWait{})
}

// currentReview loads a review with its deadline applied.
func (s *Service) currentReview(ctx context.Context, c gate.Caller, id string) (v *gate.View, r approval.Review, err error) {
	if v, err = s.gate.Read(ctx, c, gate.Anyone); err != nil {
		return nil, r, err
	}
	if r, err = load(ctx, v, id); err == nil && review.Overdue(&r, v.Now) {
		id = r.ID
		err = s.gate.Write(ctx, gate.System, gate.Admins, func(ctx context.Context, t *gate.Txn) (err error) {
			r, err = stepReview(ctx, t, id, nil)
			return err
		})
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

// WaitReview returns a review as soon as it no longer blocks its agent, or as it
// is when the wait ends. It is whole for its agent, and masked for everyone else.
func (s *Service) WaitReview(ctx context.Context, c gate.Caller, id string, w ReviewWait) (approval.Review, error) {
	v, r, err := s.currentReview(ctx, c, id)
	if err == nil && w.Limit > 0 {
		err = v.Await(ctx, r.ID, w.Limit, func() (done bool, due time.Time, err error) {
			v, r, err = s.currentReview(ctx, c, r.ID)
			return !r.State.Open() || r.Released && !w.PastRelease, r.Deadline, err
		})
	}
	if err != nil {
		return approval.Review{}, err
	}
	r = s.showHeader(v, r)
	if r.Feedback = review.Feedback(&r); !r.Pruned {
		err = review.Expand(&r, fileContents(ctx, v, r.ID), review.Showing{Masked: v.Me.Name != r.Agent, Contents: w.Contents})
	}
	return r, err
}

// Reviews lists reviews without their files and items, newest first. An agent
// sees only its own.
func (s *Service) Reviews(ctx context.Context, c gate.Caller, f store.ReviewFilter, p gate.Paging) (page approval.Page[approval.Review], err error) {
	v, span, err := s.gate.ReadPage(ctx, c, gate.Anyone, p)
	if err = cmp.Or(err, lifecycle.CheckIdentifier("agent", f.Agent), lifecycle.CheckIdentifier("execution_id", f.ExecutionID)); err != nil {
		return page, err
	}
	_ = s.gate.Sweep(ctx, gate.System) // as for a list of requests
	reviews, next, err := v.DB.Reviews(ctx, f, span)
	return gate.PageOf(reviews, next, func(r *approval.Review) approval.Review {
		r.Files, r.Items, r.LeftOut = nil, nil, nil
		return s.showHeader(v, *r)
	}), err
}

// ReviewResult returns a file as it is with the items accepted so far. Only the
// agent gets its secrets.
func (s *Service) ReviewResult(ctx context.Context, c gate.Caller, id, path string) (review.Content, error) {
	v, r, err := s.currentReview(ctx, c, id)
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
	f, err := review.Thaw(r.Files[i], fileContents(ctx, v, r.ID))
	if err != nil {
		return review.Content{}, err
	}
	at, content := f.With(review.InEffect(&r)[f.Path])
	if at != path || content.Absent() {
		return review.Content{}, approval.ErrNotFound.Errorf("with the items accepted so far, there is no file at %q", path)
	}
	if v.Me.Name != r.Agent {
		content.Data = redact.File(path, content.Data)
	}
	return content, nil
}

// DecideReview accepts or rejects items of a review.
func (s *Service) DecideReview(ctx context.Context, c gate.Caller, id string, d approval.ReviewDecision) (approval.Review, error) {
	return s.changeReview(ctx, c, gate.People, id, func(t *gate.Txn, change *review.Change) error {
		return change.Decide(t.Me.Name, reviewers(t.View, change.Agent), d)
	})
}

// ReviewApplied records which accepted items the agent has written.
func (s *Service) ReviewApplied(ctx context.Context, c gate.Caller, id string, a approval.Application) (approval.Review, error) {
	return s.changeReview(ctx, c, gate.Agents, id, func(_ *gate.Txn, change *review.Change) error { return change.Apply(a) })
}

// DiscardReview withdraws a review that has not been applied.
func (s *Service) DiscardReview(ctx context.Context, c gate.Caller, id string) (approval.Review, error) {
	return s.changeReview(ctx, c, gate.Anyone, id, func(t *gate.Txn, change *review.Change) error {
		if err := mayIntervene(t.View, change.Agent, "discard"); err != nil {
			return err
		}
		return change.Discard()
	})
}

// mayIntervene refuses a caller who has no say in an agent's reviews.
func mayIntervene(v *gate.View, agent, verb string) error {
	if v.Me.Name == agent || lifecycle.MayIntervene(v.Me, v.Principal(agent).Owner, reviewers(v, agent)) {
		return nil
	}
	return approval.ErrForbidden.Errorf("only a reviewer, the agent's owner or an admin may %s a review of %s", verb, agent)
}

// changeReview applies a step, and shows the review once the lock is released.
func (s *Service) changeReview(ctx context.Context, c gate.Caller, who gate.Audience, id string, apply func(*gate.Txn, *review.Change) error) (r approval.Review, err error) {
	if err := s.gate.Write(ctx, c, who, func(ctx context.Context, t *gate.Txn) (err error) {
		r, err = stepReview(ctx, t, id, apply)
		return err
	}); err != nil {
		return approval.Review{}, err
	}
	return s.Review(ctx, c, r.ID)
}

// stepReview applies the time that has passed, and then any step, to a review that
// the caller may see. What they did is kept even if the step refuses its input.
func stepReview(ctx context.Context, t *gate.Txn, id string, apply func(*gate.Txn, *review.Change) error) (approval.Review, error) {
	r, err := load(ctx, t.View, id)
	if err != nil {
		return r, err
	}
	change := review.At(r, t.Now)
	var refusal error
	if apply != nil {
		refusal = apply(t, change)
	}
	if _, err = recordReview(ctx, t, change); err == nil && refusal != nil {
		err = gate.Recorded(refusal)
	}
	return change.Review, err
}

// recordReview stores a change with its events, and returns the last one's position.
func recordReview(ctx context.Context, t *gate.Txn, c *review.Change) (position int64, err error) {
	if len(c.Events) == 0 {
		return 0, nil
	}
	c.Assignees = reviewers(t.View, c.Agent) // whom the events concern
	for _, e := range c.Events {
		if e.Type == approval.EventReviewExpired {
			e.Actor = lifecycle.System
		}
		if position, err = t.Notify(ctx, e, notice.Review(e.Type, &c.Review)); err != nil {
			return 0, err
		}
	}
	return position, t.Tx.SaveReview(ctx, &c.Review, position)
}

// load finds a review by its id or a prefix of it. One that the caller may not see is "not found".
func load(ctx context.Context, v *gate.View, prefix string) (r approval.Review, err error) {
	db := v.Seen()
	id, err := db.ReviewID(ctx, prefix)
	if err == nil {
		r, err = db.Review(ctx, id)
	}
	return r, gate.Missing(err, "review", prefix)
}

// reviewers returns who may decide an agent's reviews. They are looked up each time, so that a review is
// never left with someone who has gone.
func reviewers(v *gate.View, agent string) []string {
	return v.Rules.Reviewers(v.Roster(), v.Principal(agent).Principal)
}

func fileContents(ctx context.Context, v *gate.View, id string) func(approval.FileVersion) (string, error) {
	return func(version approval.FileVersion) (string, error) { return v.DB.ReviewContent(ctx, id, version.SHA256) }
}

// showHeader returns a review without its diffs, as the caller may see it.
func (s *Service) showHeader(v *gate.View, r approval.Review) approval.Review {
	if v.Me.Name != r.Agent {
		r = review.Masked(r)
	}
	if r.Assignees = nil; r.State.Open() {
		r.Assignees = reviewers(v, r.Agent)
	}
	r.URL = s.gate.PublicURL() + "/reviews/" + r.ID
	return r
}

// Steps are the changes to reviews that the gate makes as part of its own operations.
type Steps struct{}

// Expire implements [gate.ReviewSteps].
func (Steps) Expire(ctx context.Context, t *gate.Txn, id string) error {
	_, err := stepReview(ctx, t, id, nil)
	return err
}

// Release implements [gate.ReviewSteps].
func (Steps) Release(ctx context.Context, t *gate.Txn, e approval.Execution) (released bool, err error) {
	ids, err := t.DB.BlockingReviews(ctx, e.Agent, e.ID)
	if err == nil && len(ids) > 0 {
		err = mayIntervene(t.View, e.Agent, "release")
	}
	for i := 0; err == nil && i < len(ids); i++ {
		_, err = stepReview(ctx, t, ids[i], func(_ *gate.Txn, change *review.Change) error {
			change.Release()
			released = released || change.Released
			return nil
		})
	}
	return released, err
}

// Withdraw implements [gate.ReviewSteps].
func (Steps) Withdraw(ctx context.Context, t *gate.Txn, agent string) error {
	for {
		open, next, err := t.DB.Reviews(ctx, store.ReviewFilter{Open: true, Agent: agent}, store.Range{Limit: gate.MaxPage})
		for i := 0; err == nil && i < len(open); i++ {
			_, err = stepReview(ctx, t, open[i].ID, func(_ *gate.Txn, change *review.Change) error { return change.Discard() })
		}
		if err != nil || next == 0 {
			return err
		}
	}
}

// Prune implements [gate.ReviewSteps].
func (Steps) Prune(ctx context.Context, t *gate.Txn, before time.Time, limit int) (int, error) {
	ids, err := t.DB.UnprunedReviews(ctx, before, limit)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	position, err := t.Append(ctx, approval.Event{Type: approval.EventPruned, Detail: map[string]string{
		"before": before.Format(time.RFC3339), "count": strconv.Itoa(len(ids)), "reviews": strings.Join(ids, ","),
	}})
	for i := 0; err == nil && i < len(ids); i++ {
		var r approval.Review
		if r, err = t.DB.Review(ctx, ids[i]); err == nil {
			r.Pruned = true
			err = t.Tx.SaveReview(ctx, &r, position)
		}
	}
	return len(ids), err
}

// EraseSecrets prunes the old reviews that hold a secret. Their files cannot be
// masked instead, since each is known by the hash of its bytes.
func (Steps) EraseSecrets(ctx context.Context, g *gate.Gate, c gate.Caller) error {
	v, err := g.Read(ctx, c, gate.Admins)
	if err != nil {
		return err
	}
	for {
		ids, err := v.DB.UncheckedReviews(ctx, v.Now.Add(-lifecycle.SecretLife), 1)
		if err != nil || len(ids) == 0 {
			return err
		}
		inFiles, err := v.DB.ReviewHasContent(ctx, ids[0], func(data string) bool { return redact.String(data) != data })
		if err != nil {
			return err
		}
		err = g.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
			r, err := t.DB.Review(ctx, ids[0])
			if err != nil {
				return err
			}
			erased := review.Erased(r, inFiles)
			if first, err := t.Tx.MarkReviewChecked(ctx, r.ID); err != nil || !first || reflect.DeepEqual(erased, r) {
				return err
			}
			position, err := t.Append(ctx, gate.Erasure("reviews", r.ID))
			if err != nil {
				return err
			}
			return t.Tx.SaveErasedReview(ctx, &erased, position)
		})
		if err != nil {
			return err
		}
	}
}
