package channel_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

func (w *world) forms() (forms []ct.Form) {
	w.fake.With(func() {
		for _, f := range w.fake.Forms {
			forms = append(forms, *f)
		}
	})
	return forms
}

func (w *world) lastForm() ct.Form {
	w.Helper()
	forms := w.forms()
	if len(forms) == 0 {
		w.Fatalf("there is no form:\n%s", w.audit())
	}
	return forms[len(forms)-1]
}

// change alters the latest form without telling the gate.
func (w *world) change(status ct.Status, steps ...ct.Step) string {
	ref := w.lastForm().Ref
	w.fake.With(func() {
		f := w.fake.Form(ref)
		f.Status, f.Steps = status, append(f.Steps, steps...)
	})
	return ref
}

func (w *world) act(status ct.Status, steps ...ct.Step) {
	w.fake.Prompt(w.change(status, steps...))
	w.flush()
}

func TestAFormAndItsRequestStayInStep(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, ", form: true")
		r := w.ask("by form", approval.High)
		if form := w.lastForm(); form.Submitter != lead || !slices.Equal(form.Approvers, []string{ana}) || !strings.Contains(form.Text, "by form") {
			t.Errorf("the form is %+v", form)
		}
		w.act(ct.Running) // a callback alone says nothing
		w.act(ct.Running, ct.Step{By: ana, Status: ct.Transferred, To: ben})
		if r = w.want(r, approval.Pending); !slices.Equal(r.Assignees, []string{"ben"}) || len(w.forms()) != 1 {
			t.Errorf("after a transfer, %v decide on %d forms", r.Assignees, len(w.forms()))
		}
		w.act(ct.Agreed, ct.Step{By: ben, Status: ct.Agreed})
		w.want(r, approval.Approved)

		r = w.ask("missed callback", approval.High)
		w.change(ct.Refused, ct.Step{By: ana, Status: ct.Refused, Comment: "不行"})
		w.pass(15 * time.Minute)
		if r = w.want(r, approval.Rejected); r.Reason != "不行" {
			t.Errorf("the reason is %q", r.Reason)
		}

		r = w.ask("withdrawn there", approval.High)
		w.act(ct.Withdrawn)
		w.want(r, approval.Cancelled)

		r = w.ask("decided here", approval.High)
		w.decide("ana", r, approval.Decision{Decision: approval.Approve})
		w.pass(time.Minute)
		if status := w.lastForm().Status; status != ct.Withdrawn && !strings.Contains(f.Settings, "wecom") {
			t.Errorf("the form is still open: %v", status)
		}
		w.act(w.lastForm().Status)
		w.want(r, approval.Approved) // our own withdrawal cancels nothing
	}, offices)
}

func TestAFormCountsOnlyWhatThePolicyWould(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, ", form: true")
		for _, steps := range [][]ct.Step{nil, {{By: ana, Status: ct.Transferred, To: stranger}, {By: stranger, Status: ct.Agreed}}} {
			r := w.ask("passed by nobody who counts", approval.High)
			w.act(ct.Agreed, steps...)
			w.has(w.notes(w.want(r, approval.Pending)), "without the approvals")
			must(w.agent.Cancel(t.Context(), r.ID))
		}

		r := w.ask("two people", approval.Critical)
		w.act(ct.Running, ct.Step{By: ana, Status: ct.Agreed})
		w.want(r, approval.Pending)
		w.act(ct.Agreed, ct.Step{By: ben, Status: ct.Agreed})
		w.want(r, approval.Approved)

		r = w.ask("late", approval.Medium)
		w.pass(time.Hour)
		before := len(w.events(approval.EventRefused))
		w.act(ct.Agreed, ct.Step{By: ana, Status: ct.Agreed})
		if w.want(r, approval.TimedOut); len(w.events(approval.EventRefused)) != before+1 {
			t.Error("the late approval is not on record")
		}

		w.ask("escalated", approval.High)
		w.pass(4 * time.Hour)
		if form := w.lastForm(); !slices.Equal(form.Approvers, []string{lead}) {
			t.Errorf("after an escalation the form is %+v", form)
		}
	}, offices)
}

func TestAFormNeverApprovesOrHandsOverByMistake(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, ", form: true")
		r := w.ask("agreed by the template", approval.High)
		w.act(ct.Agreed, ct.Step{By: ana, Status: ct.Agreed, Automatic: true})
		w.has(w.notes(w.want(r, approval.Pending)), "without the approvals")

		r = w.ask("approved and taken back before it was read", approval.High)
		w.act(ct.Withdrawn, ct.Step{By: ana, Status: ct.Agreed})
		if w.want(r, approval.Cancelled); len(w.events(approval.EventDecided)) > 0 {
			t.Error("it was approved for a moment, in which the agent could have claimed it")
		}

		r = w.ask("approved and rejected before it was read", approval.Medium)
		w.act(ct.Refused, ct.Step{By: ana, Status: ct.Agreed}, ct.Step{By: ben, Status: ct.Refused})
		w.want(r, approval.Rejected)

		r = w.ask("transferred, and then a co-signer is added", approval.High)
		w.act(ct.Running, ct.Step{By: ana, Status: ct.Transferred, To: stranger}, ct.Step{By: stranger, Status: ct.Added, To: ben})
		w.act(ct.Running, ct.Step{By: ben, Status: ct.Agreed})
		w.has(w.notes(w.want(r, approval.Pending)), "the form was transferred, but the request was not")
	}, offices)
}

func TestARequestThatReturnsGetsANewForm(t *testing.T) {
	w := parallelWorld(t, offices["feishu"], ", form: true")
	r := w.ask("tightened", approval.Medium)
	w.act(ct.Agreed, ct.Step{By: ana, Status: ct.Agreed})
	w.SetSettings(strings.Replace(policy, "ttl: 1h", "ttl: 1h, quorum: 2", 1) + "channels:\n" + entry("main", w.fake, ", form: true"))
	if _, err := w.agent.Claim(t.Context(), r.ID, approval.Claim{ClaimToken: "claim"}); err == nil {
		t.Fatal("one approval was enough")
	}
	w.flush()
	if form := w.lastForm(); form.Status != ct.Running || !slices.Contains(form.Approvers, ben) {
		t.Errorf("the last form is %+v", form)
	}
}

func TestALostReplyOpensNoSecondForm(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, ", form: true")
		w.ask("another", approval.High)
		f.With(func() { f.LoseReply = true })
		r := w.ask("once", approval.High)
		w.Restart()
		w.pass(time.Minute)
		w.change(ct.Agreed, ct.Step{By: ana, Status: ct.Agreed})
		w.pass(15 * time.Minute)
		if w.want(r, approval.Approved); len(w.forms()) != 2 {
			t.Errorf("two requests have %d forms", len(w.forms()))
		}
	}, offices)
}
