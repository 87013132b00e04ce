package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/delivery/card"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// formSettling is the least wait between attempts. A form whose reply was lost
// may take a moment to be listed, and a new one to become withdrawable.
const formSettling = 15 * time.Second

// formTraits keep a form's text within what the services take in one field.
var formTraits = channel.Traits{Call: 6000, Facts: 1500}

func (c *Channel) forms() channel.Forms {
	if o, ok := c.service.(channel.Office); ok {
		return o.Forms()
	}
	return nil
}

// FormChanged implements [Inbox]. A callback says only when to look.
func (d *desk) FormChanged(ctx context.Context, ref string) error {
	p, err := d.store.PostByRef(ctx, d.Name(), ref)
	if errors.Is(err, store.ErrNotFound) {
		return nil // someone else's form, or ours before its ref came, which is then read anyway
	} else if err != nil {
		return err
	}
	return d.gate.Enqueue(ctx, p.Lane, store.Refresh)
}

// panel changes whenever a form that is open would ask the wrong thing or the wrong people.
func panel(r *approval.Request) string {
	return wire.Digest(fmt.Sprint(r.Revision, r.EscalationLevel, r.Quorum, r.Seats, r.Assignees))[:16]
}

// keepForm keeps a request and its forms in step, and comes back while either can still move.
func (j *job) keepForm(ctx context.Context, r *approval.Request, posts []store.Post) error {
	forms := j.forms()
	if forms == nil {
		return nil
	}
	var failed error
	var asked bool
	for _, p := range posts {
		err := j.follow(ctx, forms, r, &p)
		j.keep(p)
		failed, asked = cmp.Or(failed, err), asked || p.Shows == panel(r)
	}
	if r.State == approval.Pending && !asked {
		p := store.Post{Lane: j.Lane, Round: len(posts) + 1, Revision: r.Revision, Shows: panel(r), At: j.store.Now()}
		failed = cmp.Or(j.openForm(ctx, forms, r, &p), failed)
	}
	if now := j.store.Now(); r.State.Open() {
		j.Again = now.Add(forms.Interval())
		// An approval that was given in time should be read in time.
		if last := r.Deadline.Add(-10 * time.Second); last.After(now) && last.Before(j.Again) {
			j.Again = last
		}
	}
	j.reached = failed == nil
	return failed
}

func (j *job) form(p *store.Post) channel.Form {
	key := "fermata-" + wire.Digest(p.Subject, p.Channel, strconv.Itoa(p.Round))[:24]
	return channel.Form{Key: key, Since: p.At, Submitter: p.Submitter, Approvers: p.Approvers}
}

func (j *job) openForm(ctx context.Context, forms channel.Forms, r *approval.Request, p *store.Post) error {
	l := j.cards.Layout(r, formTraits, j.gate.PublicURL())
	if l.Cut {
		return channel.Permanentf("the call is too long for an approval form; decide it in the console")
	}
	owner, err := j.gate.Owner(ctx, r.Agent)
	if err != nil {
		return err
	} else if owner == "" {
		return channel.Permanentf("a form needs someone to submit it; give the agent an owner with `fermata principal update %s --owner PERSON`", r.Agent)
	}
	if p.Submitter, err = j.account(ctx, owner); errors.Is(err, errNoAccount) {
		return j.unreachable(owner)
	} else if err != nil {
		return err
	}
	if p.Approvers, err = j.accounts(ctx, card.Awaited(r)); err != nil {
		return err
	} else if len(p.Approvers) == 0 {
		return j.unreachable(card.Awaited(r)...)
	}
	f := j.form(p)
	f.Title, f.Text = l.Card.Title, f.Key+"\n"+l.Card.Text()
	f.Several = r.Quorum-len(r.Approvals) > 1 || len(r.Seats) > 0
	// The post goes on record first, so that after a lost reply or a crash the
	// form is looked for and not opened again.
	if err := j.gate.SavePost(ctx, *p); err != nil {
		return err
	}
	if p.Ref, err = forms.Open(ctx, f); err != nil {
		return err
	}
	j.keep(*p)
	return j.gate.Enqueue(ctx, j.Lane, store.Refresh) // its first callback may have come before its ref
}

// asks reports whether a form puts the question that r waits on.
func asks(p *store.Post, r *approval.Request) bool {
	return r.State == approval.Pending && p.Shows == panel(r)
}

// follow passes what people did on a form to the gate, and withdraws the form
// once it is of no more use. It updates r and p.
func (j *job) follow(ctx context.Context, forms channel.Forms, r *approval.Request, p *store.Post) (err error) {
	if p.Ref == "" && !p.Closed {
		if p.Ref, err = forms.Recover(ctx, j.form(p)); err != nil {
			return err
		}
		if p.Ref == "" && asks(p, r) {
			return j.openForm(ctx, forms, r, p)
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
	for _, act := range standing(&state) {
		if slices.Contains(p.Applied, act.ID) {
			continue
		}
		if err := j.apply(ctx, r, p, act); err != nil {
			return err
		}
	}
	switch {
	case state.Withdrawn && !p.Recalled && p.Shows == panel(r) && r.State.Open():
		return j.cancel(ctx, r, p)
	case p.Closed:
	case state.Closed:
		p.Closed = true
		if asks(p, r) {
			j.Failure = "the form has ended without the approvals that the policy needs; decide the request elsewhere"
		}
	case !asks(p, r):
		return j.recall(ctx, forms, r, p)
	}
	return nil
}

// passing reports whether the gate failed to answer, as opposed to refusing.
func passing(err error) bool {
	return err != nil && approval.AsProblem(err).Code == approval.ErrUnavailable
}

// apply gives the gate an act in the name of whoever really did it. A refusal is final.
func (j *job) apply(ctx context.Context, r *approval.Request, p *store.Post, act channel.Act) error {
	current, comment := asks(p, r), channel.Clip(act.Comment, 1000)
	caller, refusal := j.decider(ctx, act.Account, r.ID, act.Choice)
	switch {
	case refusal != nil:
	case act.Choice == "":
		refusal = j.handOver(ctx, caller, act.To, comment)
	default:
		_, refusal = j.gate.Decide(ctx, caller, r.ID, approval.Decision{Decision: act.Choice, Reason: comment, Revision: p.Revision})
	}
	if passing(refusal) {
		return refusal
	}
	p.Applied = append(p.Applied, act.ID)
	if err := j.reread(ctx, r); err != nil || act.Choice != "" || !current {
		return err
	}
	if refusal == nil {
		p.Shows = panel(r) // the form has moved with the request
	} else {
		j.Failure = "the form was transferred, but the request was not: " + j.explain(refusal)
	}
	return nil
}

func (j *job) handOver(ctx context.Context, from gate.Caller, account, reason string) error {
	if account == "" {
		return approval.ErrAmbiguous.Errorf("the form does not show to whom")
	}
	to, err := j.identify(ctx, account)
	if errors.Is(err, approval.ErrUnauthenticated) {
		return approval.ErrForbidden.Errorf("the account %s is linked to nobody", account)
	} else if err != nil {
		return err
	}
	_, err = j.gate.HandOver(ctx, from, j.Subject, approval.HandOver{To: to.Principal().Name, Reason: reason})
	return err
}

// cancel ends a request whose form was withdrawn, in its submitter's name.
// If they have lost their access, or their say in the request, it stays open.
func (j *job) cancel(ctx context.Context, r *approval.Request, p *store.Post) error {
	caller, err := j.identify(ctx, p.Submitter)
	if err == nil {
		_, err = j.gate.Cancel(ctx, caller, r.ID)
	}
	if passing(err) {
		return err
	}
	p.Closed = true
	return j.reread(ctx, r)
}

// recall withdraws a form. That goes on record first, or it would be taken for
// the submitter's own withdrawal and cancel the request.
func (j *job) recall(ctx context.Context, forms channel.Forms, r *approval.Request, p *store.Post) error {
	p.Recalled = true
	if err := j.gate.SavePost(ctx, *p); err != nil {
		return err
	}
	switch err := forms.Withdraw(ctx, p.Ref, p.Submitter, j.cards.Status(r)); {
	case err == nil, errors.Is(err, errors.ErrUnsupported):
	case channel.AsFailure(err).Permanent: // which must not end the watch on its successor
		j.Failure = "the form could not be withdrawn: " + j.explain(err)
	default:
		return err
	}
	p.Closed = true
	return nil
}

func (j *job) reread(ctx context.Context, r *approval.Request) error {
	now, version, err := j.gate.Showable(ctx, r.ID, nil)
	if err == nil {
		*r, j.Version = now, version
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
	var transfers []*channel.Act
	for i := range s.Acts {
		if s.Acts[i].Choice == "" {
			transfers = append(transfers, &s.Acts[i])
		}
	}
	if len(transfers) != len(added) {
		return
	}
	for i, act := range transfers {
		act.To = cmp.Or(act.To, added[i])
	}
}

// standing returns the acts to pass to the gate. An agent claims an approval
// within moments, so one that has already been overtaken must never land:
// approvals come after any rejection, and those on a withdrawn form not at all.
func standing(s *channel.FormState) []channel.Act {
	var acts, approvals []channel.Act
	for _, act := range s.Acts {
		if act.Choice != approval.Approve {
			acts = append(acts, act)
		} else if !s.Withdrawn {
			approvals = append(approvals, act)
		}
	}
	return append(acts, approvals...)
}
