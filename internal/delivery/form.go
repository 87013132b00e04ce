package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/gate"
	"github.com/fermata-gate/fermata/internal/store"
	"github.com/fermata-gate/fermata/internal/wire"
)

// An Office is a service that may have a company approval system. Forms
// returns nil if the settings name no template.
type Office interface{ Forms() Forms }

// Forms is a company approval system.
type Forms interface {
	// Check reports whether the template can be used.
	Check(ctx context.Context) error
	// Open submits a form and returns its ref.
	Open(ctx context.Context, f Form) (ref string, err error)
	// Recover returns the ref of a form whose Open gave no answer, or "" if there is none.
	Recover(ctx context.Context, f Form) (ref string, err error)
	Read(ctx context.Context, ref string) (FormState, error)
	// Withdraw takes a form off people's lists, or says [errors.ErrUnsupported].
	Withdraw(ctx context.Context, ref, submitter, why string) error
	// Interval is how often a form may be read in case a callback was missed.
	Interval() time.Duration
}

// A Form asks for approval in a company's own system.
type Form struct {
	// Key is the same on each attempt, and Text starts with it.
	Key, Title, Text string
	// Since is no later than the first attempt.
	Since     time.Time
	Submitter string
	Approvers []string
	// Several is true if one approval is not enough.
	Several bool
}

// A FormState is a form as its service has it. Only its acts count: a template
// can pass a form with nobody acting.
type FormState struct {
	// Acts are people's, oldest first.
	Acts []Act
	// Closed means that it waits for nobody, and Withdrawn that it was taken back.
	Closed, Withdrawn bool
}

// An Act is an approval or a rejection, or with To, a transfer.
type Act struct {
	ID, Account string
	Choice      approval.Choice
	To, Comment string
}

// formSettling is the least wait between attempts. A form whose reply was lost
// may take a moment to be listed, and a new one to become withdrawable.
const formSettling = 15 * time.Second

// formTraits keep a form's text within what the services take in one field.
var formTraits = Traits{Call: 6000, Facts: 1500}

func (c *Channel) forms() Forms {
	if o, ok := c.service.(Office); ok {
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
	return wire.Digest(append([]string{strconv.Itoa(r.Revision), strconv.Itoa(r.EscalationLevel)}, r.Assignees...)...)[:16]
}

// keepForm keeps a request and its forms in step, and comes back while either can still move.
func (j *job) keepForm(ctx context.Context, r *approval.Request, posts []store.Post) error {
	forms := j.forms()
	if forms == nil {
		return nil
	}
	var failed error
	asked := false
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
	return failed
}

func (j *job) form(p *store.Post) Form {
	key := "fermata-" + wire.Digest(p.Subject, p.Channel, strconv.Itoa(p.Round))[:24]
	return Form{Key: key, Since: p.At, Submitter: p.Submitter}
}

func (j *job) openForm(ctx context.Context, forms Forms, r *approval.Request, p *store.Post) error {
	l := j.layOut(r, formTraits, j.gate.PublicURL())
	if l.cut {
		return Permanentf("the call is too long for an approval form; decide it in the console")
	}
	owner, err := j.gate.Owner(ctx, r.Agent)
	if err != nil {
		return err
	} else if owner == "" {
		return Permanentf("a form needs someone to submit it; give the agent an owner with `fermata principal update %s --owner PERSON`", r.Agent)
	}
	if p.Submitter, err = j.account(ctx, owner); errors.Is(err, errNoAccount) {
		return j.unreachable(owner)
	} else if err != nil {
		return err
	}
	f := j.form(p)
	f.Title, f.Text, f.Several = l.card.Title, f.Key+"\n"+l.card.Text(), max(r.Quorum, len(r.Seats))-len(r.Approvals) > 1 || len(r.Seats) > 0
	for _, name := range r.Assignees {
		if id, err := j.account(ctx, name); err != nil && !errors.Is(err, errNoAccount) {
			return err
		} else if err == nil && !slices.Contains(voters(r), name) {
			f.Approvers = append(f.Approvers, id)
		}
	}
	if len(f.Approvers) == 0 {
		return j.unreachable(r.Assignees...)
	}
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

// follow passes what people did on a form to the gate, and withdraws the form
// once it is of no more use. It updates r and p.
func (j *job) follow(ctx context.Context, forms Forms, r *approval.Request, p *store.Post) (err error) {
	wanted := func() bool { return r.State == approval.Pending && p.Shows == panel(r) }
	if p.Ref == "" && !p.Closed {
		if p.Ref, err = forms.Recover(ctx, j.form(p)); err != nil {
			return err
		}
		if p.Ref == "" && wanted() {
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
	for _, act := range state.Acts {
		if slices.Contains(p.Applied, act.ID) {
			continue
		}
		current := wanted()
		err := j.apply(ctx, p, act)
		if err != nil && approval.AsProblem(err).Code == approval.ErrUnavailable {
			return err
		}
		p.Applied = append(p.Applied, act.ID) // a refusal is on record, and final
		if err := j.reread(ctx, r); err != nil {
			return err
		}
		if act.To != "" && err == nil && current {
			p.Shows = panel(r) // the form has moved with the request
		}
	}
	// A withdrawal of our own was noted first, and cancels nothing.
	if state.Withdrawn && p.Shows == panel(r) && r.State.Open() && !slices.Contains(p.Applied, "withdrawn") {
		caller, err := j.identify(ctx, p.Submitter)
		if err != nil {
			caller = gate.System
		}
		if _, err := j.gate.Cancel(ctx, caller, r.ID); err != nil && approval.AsProblem(err).Code == approval.ErrUnavailable {
			return err
		}
		p.Closed = true
		return j.reread(ctx, r)
	}
	switch {
	case p.Closed:
	case state.Closed:
		if p.Closed = true; wanted() {
			j.Failure = "the form has ended without the approvals that the policy needs; decide the request elsewhere"
		}
	case !wanted():
		if !slices.Contains(p.Applied, "withdrawn") {
			p.Applied = append(p.Applied, "withdrawn")
			if err := j.gate.SavePost(ctx, *p); err != nil {
				return err
			}
		}
		switch err := forms.Withdraw(ctx, p.Ref, p.Submitter, j.status(r)); {
		case err == nil, errors.Is(err, errors.ErrUnsupported):
		case classify(err).Permanent: // which must not end the watch on its successor
			j.Failure = "the form could not be withdrawn: " + j.explain(err)
		default:
			return err
		}
		p.Closed = true
	}
	return nil
}

func (j *job) reread(ctx context.Context, r *approval.Request) error {
	now, version, err := j.gate.Showable(ctx, r.ID, nil)
	if err == nil {
		*r, j.Version = now, version
	}
	return err
}

// apply gives the gate an act in the name of whoever really did it.
func (j *job) apply(ctx context.Context, p *store.Post, act Act) error {
	caller, err := j.decider(ctx, act.Account, p.Subject, act.Choice)
	if err != nil {
		return err
	}
	comment := Clip(act.Comment, 1000)
	if act.To == "" {
		_, err = j.gate.Decide(ctx, caller, p.Subject, approval.Decision{Decision: act.Choice, Reason: comment, Revision: p.Revision})
		return err
	}
	to, err := j.identify(ctx, act.To)
	if err == nil {
		_, err = j.gate.HandOver(ctx, caller, p.Subject, approval.HandOver{To: to.Principal().Name, Reason: comment})
	}
	return err
}
