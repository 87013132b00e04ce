// Package form puts a request to people as a form in their company's approval
// system, and passes what they do there to the gate.
package form

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/delivery/account"
	"github.com/fermata-gate/fermata/internal/server/delivery/card"
	"github.com/fermata-gate/fermata/internal/server/delivery/queue"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// minWait is the least wait between attempts. A form whose reply was lost
// may take a moment to be listed, and a new one to become withdrawable.
const minWait = 15 * time.Second

// formTraits keep a form's text within what the services take in one field.
var formTraits = channel.Traits{Call: 6000, Facts: 1500}

// A Syncer looks after the forms of one channel.
type Syncer struct {
	Channel  *channel.Channel
	Accounts *account.Directory
	Gate     *gate.Gate
	Store    *store.Store
}

// Changed has a form read again. A callback is trusted only to say when to look.
func (s *Syncer) Changed(ctx context.Context, ref string) error {
	p, err := s.Store.PostByRef(ctx, s.Channel.Name, ref)
	if errors.Is(err, store.ErrNotFound) {
		return nil // the form is someone else's, or is ours and still being opened, after which it is read anyway
	} else if err != nil {
		return err
	}
	return s.Store.QueueNow(ctx, p.Lane, store.Refresh)
}

// question is a digest that changes whenever an open form would now ask the wrong thing or the wrong people.
func question(r *approval.Request) string {
	return wire.Digest(fmt.Sprint(r.Revision, r.EscalationLevel, r.Quorum, r.Seats, r.Assignees))[:16]
}

// Sync keeps a request and its forms in step, and asks to be called again while the request is open.
func (s *Syncer) Sync(ctx context.Context, a *queue.Attempt) error {
	forms, r := s.Channel.Forms(), new(approval.Request)
	if a.MinWait = minWait; forms == nil {
		return nil
	}
	posts, err := s.Store.LanePosts(ctx, a.Lane)
	if err = cmp.Or(err, s.reread(ctx, a, r)); err != nil {
		return err
	}
	var failed error
	var asked bool
	for _, p := range posts {
		err := s.syncForm(ctx, a, forms, r, &p)
		a.Save(p)
		failed, asked = cmp.Or(failed, err), asked || p.Shows == question(r)
	}
	if r.State == approval.Pending && !asked {
		p := store.Post{Lane: a.Lane, Round: len(posts) + 1, Revision: r.Revision, Shows: question(r), At: s.Store.Now()}
		failed = cmp.Or(s.openForm(ctx, a, forms, r, &p), failed)
	}
	if now := s.Store.Now(); r.State.Open() {
		a.RetryAt = now.Add(s.Channel.Traits.FormPoll)
		// An approval that was given in time should be read in time.
		if last := r.Deadline.Add(-10 * time.Second); last.After(now) && last.Before(a.RetryAt) {
			a.RetryAt = last
		}
	}
	a.Reached = failed == nil
	return failed
}

// savePost stores a post at once, where [queue.Attempt.Save] would wait for the end of the attempt.
func (s *Syncer) savePost(ctx context.Context, p store.Post) error {
	return s.Store.Update(ctx, func(ctx context.Context, tx *store.Tx) error { return tx.SavePost(ctx, p) })
}

func formOf(p *store.Post) channel.Form {
	key := "fermata-" + wire.Digest(p.Subject, p.Channel, strconv.Itoa(p.Round))[:24]
	return channel.Form{Key: key, Since: p.At, Submitter: p.Submitter, Approvers: p.Approvers}
}

func (s *Syncer) openForm(ctx context.Context, a *queue.Attempt, forms channel.Forms, r *approval.Request, p *store.Post) error {
	l := card.For(s.Channel).Layout(r, formTraits, s.Gate.PublicURL())
	if l.Cut {
		return channel.Permanentf("the call is too long for an approval form; decide it in the console")
	}
	v, err := s.Gate.Read(ctx, gate.System, gate.Admins)
	if err != nil {
		return err
	}
	owner := v.Principal(r.Agent).Owner
	if owner == "" {
		return channel.Permanentf("a form needs someone to submit it; give the agent an owner with `fermata principal update %s --owner PERSON`", r.Agent)
	}
	if p.Submitter, err = s.Accounts.Of(ctx, owner); errors.Is(err, account.ErrNone) {
		return s.Accounts.Unreachable(owner)
	} else if err != nil {
		return err
	}
	if p.Approvers, err = s.Accounts.OfAll(ctx, card.Awaited(r)); err != nil {
		return err
	} else if len(p.Approvers) == 0 {
		return s.Accounts.Unreachable(card.Awaited(r)...)
	}
	f := formOf(p)
	f.Title, f.Text = l.Card.Title, f.Key+"\n"+l.Card.Text()
	f.NeedsSeveral = r.Quorum-len(r.Approvals) > 1 || len(r.Seats) > 0
	// The post goes on record first, so that after a lost reply or a crash the
	// form is looked for and not opened again.
	if err := s.savePost(ctx, *p); err != nil {
		return err
	}
	if p.Ref, err = forms.Open(ctx, f); err != nil {
		return err
	}
	a.Save(*p)
	return s.Store.QueueNow(ctx, a.Lane, store.Refresh) // its first callback may have come before its ref
}

// isCurrent reports whether a form asks what r is now waiting for.
func isCurrent(p *store.Post, r *approval.Request) bool {
	return r.State == approval.Pending && p.Shows == question(r)
}

// syncForm passes what people did on a form to the gate, and withdraws the form
// once it is of no more use. It updates r and p.
func (s *Syncer) syncForm(ctx context.Context, a *queue.Attempt, forms channel.Forms, r *approval.Request, p *store.Post) (err error) {
	if p.Ref == "" && !p.Closed {
		if p.Ref, err = forms.Recover(ctx, formOf(p)); err != nil {
			return err
		}
		if p.Ref == "" && isCurrent(p, r) {
			return s.openForm(ctx, a, forms, r, p)
		}
		p.Closed = p.Ref == ""
	}
	if p.Ref == "" {
		return nil
	}
	state, err := forms.Read(ctx, p.Ref)
	if err != nil {
		return err
	}
	nameHolders(&state, p.Approvers)
	for _, action := range actionsToApply(&state) {
		if slices.Contains(p.Applied, action.ID) {
			continue
		}
		if err := s.apply(ctx, a, r, p, action); err != nil {
			return err
		}
	}
	switch {
	case state.Withdrawn && !p.Recalled && p.Shows == question(r) && r.State.Open():
		return s.cancel(ctx, a, r, p)
	case p.Closed:
	case state.Closed:
		p.Closed = true
		if isCurrent(p, r) {
			a.Failure = "the form has ended without the approvals that the policy needs; decide the request elsewhere"
		}
	case !isCurrent(p, r):
		return s.withdraw(ctx, a, forms, r, p)
	}
	return nil
}

// isTemporary reports whether the gate failed to answer, as opposed to refusing.
func isTemporary(err error) bool {
	return err != nil && approval.AsProblem(err).Code == approval.ErrUnavailable
}

// apply gives the gate an action in the name of whoever really did it. A refusal is final.
func (s *Syncer) apply(ctx context.Context, a *queue.Attempt, r *approval.Request, p *store.Post, action channel.Action) error {
	current, comment := isCurrent(p, r), redact.Clip(action.Comment, 1000)
	caller, refusal := s.Accounts.IdentifyVoter(ctx, action.Account, r.ID, action.Choice)
	switch {
	case refusal != nil:
	case action.Choice == "":
		refusal = s.handOver(ctx, a, caller, action.To, comment)
	default:
		_, refusal = s.Gate.Decide(ctx, caller, r.ID, approval.Decision{Decision: action.Choice, Reason: comment, Revision: p.Revision})
	}
	if isTemporary(refusal) {
		return refusal
	}
	p.Applied = append(p.Applied, action.ID)
	if err := s.reread(ctx, a, r); err != nil || action.Choice != "" || !current {
		return err
	}
	if refusal == nil {
		p.Shows = question(r) // the form has moved with the request
	} else {
		a.Failure = "the form was transferred, but the request was not: " + s.Channel.Explain(refusal)
	}
	return nil
}

func (s *Syncer) handOver(ctx context.Context, a *queue.Attempt, from gate.Caller, account, reason string) error {
	if account == "" {
		return approval.ErrAmbiguous.Errorf("the form does not show to whom")
	}
	to, err := s.Accounts.Identify(ctx, account)
	if errors.Is(err, approval.ErrUnauthenticated) {
		return approval.ErrForbidden.Errorf("the account %s is linked to nobody", account)
	} else if err != nil {
		return err
	}
	_, err = s.Gate.HandOver(ctx, from, a.Subject, approval.HandOver{To: to.Principal().Name, Reason: reason})
	return err
}

// cancel ends a request whose form was withdrawn, in its submitter's name.
// If they have lost their access, or their say in the request, it stays open.
func (s *Syncer) cancel(ctx context.Context, a *queue.Attempt, r *approval.Request, p *store.Post) error {
	caller, err := s.Accounts.Identify(ctx, p.Submitter)
	if err == nil {
		_, err = s.Gate.Cancel(ctx, caller, r.ID)
	}
	if isTemporary(err) {
		return err
	}
	p.Closed = true
	return s.reread(ctx, a, r)
}

// withdraw withdraws a form. That goes on record first, or it would be taken for
// the submitter's own withdrawal and cancel the request.
func (s *Syncer) withdraw(ctx context.Context, a *queue.Attempt, forms channel.Forms, r *approval.Request, p *store.Post) error {
	p.Recalled = true
	if err := s.savePost(ctx, *p); err != nil {
		return err
	}
	switch err := forms.Withdraw(ctx, p.Ref, p.Submitter, card.For(s.Channel).Status(r)); {
	case err == nil, errors.Is(err, errors.ErrUnsupported):
	case channel.AsFailure(err).Permanent: // returning this would stop the retries for the newer form too
		a.Failure = "the form could not be withdrawn: " + s.Channel.Explain(err)
	default:
		return err
	}
	p.Closed = true
	return nil
}

func (s *Syncer) reread(ctx context.Context, a *queue.Attempt, r *approval.Request) error {
	now, version, err := s.Gate.Showable(ctx, gate.System, a.Subject, nil)
	if err == nil {
		*r, a.Version = now, version
	}
	return err
}

// nameHolders works out to whom each transfer went, on a form that was opened
// for approvers. A transfer adds one task, but so does a co-signer or a step of
// the template's own. Unless the counts agree it names nobody, since a wrong
// guess would give a stranger the vote.
func nameHolders(s *channel.FormState, approvers []string) {
	added := slices.Clone(s.Tasks)
	for _, account := range approvers {
		if i := slices.Index(added, account); i >= 0 {
			added = slices.Delete(added, i, i+1)
		}
	}
	var transfers []*channel.Action
	for i := range s.Actions {
		if s.Actions[i].Choice == "" {
			transfers = append(transfers, &s.Actions[i])
		}
	}
	if len(transfers) != len(added) {
		return
	}
	for i, action := range transfers {
		action.To = cmp.Or(action.To, added[i])
	}
}

// actionsToApply returns the actions to pass to the gate. An agent claims an approval
// within moments, so one that has already been overtaken must never land:
// approvals come after any rejection, and those on a withdrawn form not at all.
func actionsToApply(s *channel.FormState) []channel.Action {
	var actions, approvals []channel.Action
	for _, action := range s.Actions {
		if action.Choice != approval.Approve {
			actions = append(actions, action)
		} else if !s.Withdrawn {
			approvals = append(approvals, action)
		}
	}
	return append(actions, approvals...)
}
