package shadow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// ErrNoChanges means that the working copy holds nothing to review.
var ErrNoChanges = errors.New("nothing has changed in the working copy")

// Options shape a submission. All are optional.
type Options struct {
	Title       string
	ExecutionID string
	Timeout     time.Duration
	// Without names files and folders whose changes are not submitted.
	Without []string
}

// Submit puts the working copy's changes up for review, in place of any earlier
// review that is still open. If nothing has changed since that one, it returns it.
// What was left out is returned with [ErrNoChanges] too.
func (s *Shadow) Submit(ctx context.Context, c *client.Client, o Options) (r *approval.Review, leftOut []approval.PathNote, err error) {
	err = s.locked(ctx, func() error {
		changes, err := s.Changes(ctx, o.Without)
		if err != nil {
			return err
		}
		leftOut = changes.LeftOut
		earlier, err := s.latest(ctx, c)
		if err != nil {
			return err
		}
		live := earlier != nil && earlier.State != approval.ReviewDiscarded
		switch {
		case live && !earlier.Expired && changes.digest == s.Submitted:
			r = earlier
			return nil
		case live && slices.ContainsFunc(review.Accepted(earlier.Items), s.awaitsApply):
			return fmt.Errorf("review %s has accepted changes that are not written yet; run `fermata shadow apply %s` first", earlier.ShortID(), s.ID)
		case len(changes.Files) > 0:
			r, err = s.send(ctx, c, changes, o)
		}
		if err == nil && live && earlier.State.Open() {
			_, err = c.DiscardReview(ctx, earlier.ID)
		}
		if err != nil || r == nil {
			return cmp.Or(err, ErrNoChanges)
		}
		s.ReviewID, s.Submitted, s.Applied = r.ID, changes.digest, nil
		return s.save()
	})
	return r, leftOut, err
}

// FullySubmitted reports whether the latest submission held all that is in the
// working copy now. Someone may have gone on working there during the review.
func (s *Shadow) FullySubmitted(ctx context.Context) bool {
	changes, err := s.Changes(ctx, nil)
	return err == nil && len(changes.LeftOut) == 0 && changes.digest == s.Submitted
}

// awaitsApply reports whether no apply has tried to write an accepted item yet.
func (s *Shadow) awaitsApply(it approval.ReviewItem) bool {
	return it.Conflict == "" && !slices.Contains(s.Applied, it.ID)
}

// send keeps the proposed bytes, since the agent may go on editing, and submits them.
func (s *Shadow) send(ctx context.Context, c *client.Client, changes *Changes, o Options) (*approval.Review, error) {
	files, err := s.Read(changes)
	if err != nil {
		return nil, err
	}
	p, err := review.Propose(files)
	if err != nil {
		return nil, err
	}
	sub := approval.Submission{
		ExecutionID: cmp.Or(o.ExecutionID, "shadow-"+s.ID), Title: cmp.Or(o.Title, "Changes to "+filepath.Base(s.Root)),
		TimeoutSecs: int((o.Timeout + time.Second - 1) / time.Second), Files: files, LeftOut: changes.LeftOut,
	}
	if n := review.MaxLeftOut - 1; len(sub.LeftOut) > n+1 {
		sub.LeftOut = append(sub.LeftOut[:n:n], approval.PathNote{Path: "…", Reason: fmt.Sprintf("and %d more", len(sub.LeftOut)-n)})
	}
	for _, f := range p.Files {
		if _, err := s.saveContent(review.Content{Mode: f.Proposed.Mode, Data: p.Contents[f.Proposed.SHA256]}); err != nil {
			return nil, err
		}
	}
	// The key makes a repeat after a crash find the review that was not recorded here.
	sub.IdempotencyKey = "shadow/" + wire.Digest(s.ID, s.ReviewID, p.Digest)
	return c.SubmitReview(ctx, sub)
}
