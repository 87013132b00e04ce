package review

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// Limits on what is said about a review.
const (
	MaxLeftOut  = 1000
	maxTitle    = 1 << 10
	maxRemark   = 8 << 10
	maxComments = 100
)

// A Change is a review as its steps have left it, and the events that they
// caused. A step that refuses its input may still have added events.
type Change struct {
	approval.Review
	Events []approval.Event
	now    time.Time
}

// CheckSubmission refuses what is wrong with a submission, its files apart.
func CheckSubmission(s *approval.Submission) error {
	switch {
	case strings.TrimSpace(s.Title) == "" || len(s.Title) > maxTitle:
		return approval.ErrInvalid.Errorf("title is required, and may be at most %d bytes", maxTitle)
	case s.TimeoutSecs < 0:
		return approval.ErrInvalid.Errorf("timeout_secs must be positive")
	case len(s.LeftOut) > MaxLeftOut || slices.ContainsFunc(s.LeftOut, func(n approval.PathNote) bool { return len(n.Path)+len(n.Reason) > maxRemark }):
		return approval.ErrInvalid.Errorf("left_out may have at most %d entries, of %d bytes each", MaxLeftOut, maxRemark)
	}
	return nil
}

// Open starts the review r, which has its identity, of a submission.
func Open(r approval.Review, s *approval.Submission, p *Proposal, ttl time.Duration, now time.Time) *Change {
	if s.TimeoutSecs > 0 && int64(s.TimeoutSecs) < int64(ttl/time.Second) {
		ttl = time.Duration(s.TimeoutSecs) * time.Second
	}
	r.ExecutionID, r.Title, r.IdempotencyKey, r.LeftOut = s.ExecutionID, s.Title, s.IdempotencyKey, s.LeftOut
	r.Files, r.Items, r.Digest = p.Files, slices.Clone(p.Items), p.Digest
	r.State, r.CreatedAt, r.Deadline = approval.ReviewPending, now, now.Add(ttl)
	c := &Change{Review: r, now: now}
	c.emit(approval.EventReviewRequested, "files", strconv.Itoa(len(r.Files)), "items", strconv.Itoa(len(r.Items)), "request_id", r.RequestID)
	return c
}

// Overdue reports whether the deadline has passed with items undecided.
func Overdue(r *approval.Review, now time.Time) bool {
	return r.State.Open() && !now.Before(r.Deadline)
}

// At returns r as of now, ready for a step. So the deadline holds even if no
// sweep has run yet. It accepts nothing, and takes back nothing that was.
func At(r approval.Review, now time.Time) *Change {
	r.Items, r.Comments = slices.Clone(r.Items), slices.Clip(r.Comments)
	c := &Change{Review: r, now: now}
	if Overdue(&r, now) {
		c.Expired, c.State = true, approval.ReviewDecided
		if r.State == approval.ReviewPending {
			c.State = approval.ReviewDiscarded
		}
		c.emit(approval.EventReviewExpired, "expired", c.close(approval.ItemExpired))
	}
	return c
}

// close gives every pending item a fate, and returns their ids.
func (c *Change) close(fate approval.ItemState) string {
	var ids []string
	for i := range c.Items {
		if it := &c.Items[i]; it.State == approval.ItemPending {
			it.State, ids = fate, append(ids, it.ID)
		}
	}
	return strings.Join(ids, ",")
}

// emit adds an event. Detail is pairs of names and values; empty values are dropped.
func (c *Change) emit(kind string, detail ...string) {
	c.UpdatedAt, c.Tally = c.now, tally(&c.Review)
	e := approval.Event{Type: kind, Detail: map[string]string{"state": string(c.State)}, Subject: approval.Subject{
		ReviewID: c.ID, ExecutionID: c.ExecutionID, Agent: c.Agent, Digest: c.Digest, Summary: redact.Line(redact.String(c.Title), 200),
	}}
	for pair := range slices.Chunk(detail, 2) {
		if pair[1] != "" {
			e.Detail[pair[0]] = pair[1]
		}
	}
	c.Events = append(c.Events, e)
}

func tally(r *approval.Review) approval.Tally {
	count := map[approval.ItemState]int{}
	for _, it := range r.Items {
		count[it.State]++
	}
	return approval.Tally{
		Files: len(r.Files), Items: len(r.Items),
		Accepted: count[approval.ItemAccepted], Rejected: count[approval.ItemRejected], Pending: count[approval.ItemPending],
		Unwritten: len(Unwritten(r)),
	}
}

// item finds an item. Their ids count from 1.
func (c *Change) item(id string) (*approval.ReviewItem, error) {
	if n, _ := strconv.Atoi(id); n >= 1 && n <= len(c.Items) && c.Items[n-1].ID == id {
		return &c.Items[n-1], nil
	}
	return nil, approval.ErrInvalid.Errorf("review %s has no item %.40q", c.ShortID(), id)
}

func fateOf(choice approval.ItemChoice) approval.ItemState {
	if choice == approval.AcceptItem || choice == approval.TakeTheirs {
		return approval.ItemAccepted
	}
	return approval.ItemRejected
}

// Decide records a person's decisions: all of them, or none. An item is decided
// once, since the agent may write it the next moment; saying the same again
// changes nothing.
func (c *Change) Decide(by string, assignees []string, d approval.ReviewDecision) error {
	if err := c.checkDecision(d); err != nil {
		return err
	}
	if refusal := c.refusal(by, assignees, d); refusal != nil {
		c.emit(approval.EventReviewRefused, "code", string(refusal.Code), "reason", refusal.Detail)
		return refusal
	}
	ids := map[approval.ItemState][]string{}
	var remarks []string
	decide := func(it *approval.ReviewItem, choice approval.ItemChoice, feedback string) {
		if it.State != approval.ItemPending {
			return
		}
		it.State, it.Feedback, it.DecidedBy, it.DecidedAt = fateOf(choice), feedback, by, c.now
		if ids[it.State] = append(ids[it.State], it.ID); feedback != "" {
			remarks = append(remarks, it.ID+": "+feedback)
		}
	}
	for _, one := range d.Items {
		if it, _ := c.item(one.ID); resolves(one.Decision) { // it was checked above
			c.resolve(it, by, one.Decision)
		} else {
			decide(it, one.Decision, one.Feedback)
		}
	}
	for i := 0; d.Rest != "" && i < len(c.Items); i++ {
		decide(&c.Items[i], d.Rest, "")
	}
	if c.newComment(by, d) {
		c.Comments, remarks = append(c.Comments, approval.Comment{By: by, Text: d.Comment}), append(remarks, d.Comment)
	}
	event := approval.EventReviewUpdated
	switch {
	case len(ids) == 0 && len(remarks) == 0:
		return nil
	case len(ids) > 0 && tally(&c.Review).Pending == 0:
		c.State, event = approval.ReviewDecided, approval.EventReviewDecided
	case len(ids) > 0:
		c.State = approval.ReviewPartial
	}
	c.emit(event, "accepted", strings.Join(ids[approval.ItemAccepted], ","), "rejected", strings.Join(ids[approval.ItemRejected], ","),
		"feedback", redact.Line(redact.String(strings.Join(remarks, "\n")), maxRemark))
	return nil
}

func (c *Change) newComment(by string, d approval.ReviewDecision) bool {
	return d.Comment != "" && !slices.Contains(c.Comments, approval.Comment{By: by, Text: d.Comment})
}

func (c *Change) checkDecision(d approval.ReviewDecision) error {
	switch {
	case len(d.Items) == 0 && d.Rest == "" && d.Comment == "":
		return approval.ErrInvalid.Errorf("items is required")
	case resolves(d.Rest):
		return approval.ErrInvalid.Errorf("rest must be accept or reject")
	case len(d.Comment) > maxRemark || d.Comment != "" && len(c.Comments) >= maxComments:
		return approval.ErrInvalid.Errorf("a review may have %d comments, of at most %d bytes", maxComments, maxRemark)
	}
	named := map[string]bool{}
	for _, one := range d.Items {
		switch _, err := c.item(one.ID); {
		case err != nil:
			return err
		case named[one.ID]:
			return approval.ErrInvalid.Errorf("item %s is named twice", one.ID)
		case one.Decision == "":
			return approval.ErrInvalid.Errorf("item %s needs a decision: accept or reject", one.ID)
		case len(one.Feedback) > maxRemark:
			return approval.ErrInvalid.Errorf("feedback must be at most %d bytes", maxRemark)
		}
		named[one.ID] = true
	}
	return nil
}

// refusal says why a well-formed decision does not count, if it does not.
func (c *Change) refusal(by string, assignees []string, d approval.ReviewDecision) *approval.Problem {
	if !slices.Contains(assignees, by) {
		return approval.ErrForbidden.Errorf("%s is not among the reviewers of %s: %s", by, c.ShortID(), cmp.Or(strings.Join(assignees, ", "), "nobody"))
	}
	// On a closed review, only a repeat of what was said is no news.
	news := c.newComment(by, d) || d.Rest != "" && !c.endedWith(by, d)
	for _, one := range d.Items {
		switch it, _ := c.item(one.ID); {
		case resolves(one.Decision):
			if refusal := c.unresolvable(it, one.Decision); refusal != nil {
				return refusal
			}
		case it.DecidedBy == "":
			news = true
		case it.State != fateOf(one.Decision):
			return approval.ErrAlreadyDecided.Errorf("%s has already %s item %s", it.DecidedBy, it.State, it.ID)
		}
	}
	switch {
	case c.Expired && (news || d.Rest != ""):
		return approval.ErrExpired.Errorf("the time to decide review %s ended at %s", c.ShortID(), c.Deadline.Format(time.RFC3339))
	case !c.State.Open() && news, c.State == approval.ReviewDiscarded && d.Rest != "":
		return approval.ErrAlreadyDecided.Errorf("review %s is already %s", c.ShortID(), c.State)
	}
	return nil
}

// endedWith reports whether a decision on the rest changes nothing: all items have that fate, or by decided the last ones with it.
func (c *Change) endedWith(by string, d approval.ReviewDecision) bool {
	var last time.Time
	for _, it := range c.Items {
		if it.DecidedAt.After(last) {
			last = it.DecidedAt
		}
	}
	named := map[string]bool{}
	for _, one := range d.Items {
		named[one.ID] = true
	}
	var all, asRest, byName int
	for _, it := range c.Items {
		if it.DecidedBy != by || !it.DecidedAt.Equal(last) {
			continue
		}
		all++
		if named[it.ID] {
			byName++
		} else if it.State == fateOf(d.Rest) {
			asRest++
		}
	}
	return asRest > 0 || all > 0 && byName == all || !slices.ContainsFunc(c.Items, func(it approval.ReviewItem) bool { return it.State != fateOf(d.Rest) })
}

// Release lets the agent of a partly decided review go on. The other items stay pending.
func (c *Change) Release() {
	if c.State == approval.ReviewPartial && !c.Released {
		c.Released = true
		c.emit(approval.EventReviewReleased)
	}
}

// Discard withdraws the review, with whatever of it has not been written.
func (c *Change) Discard() error {
	switch c.State {
	case approval.ReviewApplied:
		return approval.ErrAlreadyDecided.Errorf("review %s is already applied", c.ShortID())
	case approval.ReviewDiscarded:
		return nil
	}
	c.State = approval.ReviewDiscarded
	c.emit(approval.EventReviewDiscarded, "withdrawn", c.close(approval.ItemWithdrawn))
	return nil
}

// Apply records which accepted items the agent has written, and which it could not.
func (c *Change) Apply(a approval.Application) error {
	if c.State == approval.ReviewDiscarded {
		return approval.ErrNotApproved.Errorf("review %s was discarded", c.ShortID())
	}
	named := slices.Clone(a.Items)
	for _, conflict := range a.Conflicts {
		if named = append(named, conflict.ID); conflict.Reason == "" || len(conflict.Reason) > maxRemark {
			return approval.ErrInvalid.Errorf("a conflict needs a reason, of at most %d bytes", maxRemark)
		}
	}
	for _, id := range named {
		if it, err := c.item(id); err != nil {
			return err
		} else if it.State != approval.ItemAccepted {
			return approval.ErrNotApproved.Errorf("item %s is %s", id, it.State)
		}
	}
	var applied, conflicts []string
	for _, id := range a.Items {
		if it, _ := c.item(id); !it.Applied {
			it.Applied, it.Conflict, applied = true, "", append(applied, id)
		}
	}
	for _, conflict := range a.Conflicts {
		if it, _ := c.item(conflict.ID); !it.Applied && it.Conflict != conflict.Reason {
			it.Conflict, it.Overwrite, conflicts = conflict.Reason, false, append(conflicts, it.ID)
		}
	}
	if c.finish() || len(applied)+len(conflicts) > 0 {
		c.emit(approval.EventReviewApplied, "applied", strings.Join(applied, ","), "conflicts", strings.Join(conflicts, ","))
	}
	return nil
}

// finish makes a decided review applied if all that it accepted is written, and reports whether it did.
func (c *Change) finish() bool {
	finished := c.State == approval.ReviewDecided && len(Applied(c.Items)) == len(Accepted(c.Items))
	if finished {
		c.State = approval.ReviewApplied
	}
	return finished
}
