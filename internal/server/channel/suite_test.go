package channel_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// These tests run on every channel that they apply to.

func TestTheRoundTrip(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, "")
		call := gatetest.Ask("drop the old table", approval.High)
		call.ContextWindow.Reasoning = "nothing reads it"
		r := w.propose(call)
		w.has(w.shownTo(ana), "drop the old table", "High risk", "bot", "nothing reads it", r.ShortID(), "Then it goes to lead", w.URL+"/requests/"+r.ID)
		w.do(w.yes(ana, r))
		if r = w.want(r, approval.Approved); r.DecidedBy != "ana" || !strings.Contains(f.Settings, w.events(approval.EventDecided)[0].Actor.Method) {
			t.Errorf("decided by %+v", w.events(approval.EventDecided)[0].Actor)
		}
		if w.has(w.shown(), "Approved by ana"); w.buttons() > 0 {
			t.Error("a settled card still has buttons")
		}

		f.Revoke() // tokens end early, and also on time
		r = w.ask("second", approval.High)
		w.Skip(3 * time.Hour)
		w.has(w.say(ana, "～～Ｎ  not on a Friday"), "Rejected by ana")
		if r = w.want(r, approval.Rejected); r.Reason != "not on a Friday" {
			t.Errorf("the reason is %q", r.Reason)
		}
	}, chats)
}

func TestOnlyAnAssigneesOwnFreshWordDecides(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, ", to: [77], direct: true")
		r := w.ask("first", approval.High)
		w.has(w.shownTo("77"), "first")

		w.has(w.do(w.yes(stranger, r)), "linked to nobody")
		w.has(w.do(w.yes(ben, r)), "assigned to ana")
		if refusals := w.events(approval.EventRefused); len(refusals) != 2 || refusals[0].Actor.Name != "main:999" || refusals[0].Subject.RequestID != r.ID {
			t.Errorf("the refusals on record are %+v", refusals)
		}
		w.do(ct.Act{From: ana, Text: "~~y", Foreign: true})
		if forged := w.yes(ana, r); f.Signed {
			forged.Forged = true
			w.do(forged)
		}
		w.has(w.say(ana, "~~y if the backup is done"), "Nothing was decided")
		w.do(ct.Act{From: ana, Text: "~~y", At: w.Now().Add(-time.Minute)}) // written before the card came
		w.want(r, approval.Pending)
		w.lacks(w.shown(), "Approved")

		bare := ct.Act{ID: "5", From: ana, Text: "~~Y", At: w.Now()}
		w.do(bare)
		w.want(r, approval.Approved)
		next := w.ask("second", approval.High)
		w.do(bare) // a replay
		w.want(next, approval.Pending)

		must(w.admin.RevokePrincipal(t.Context(), "ana"))
		w.has(w.do(w.yes(ana, next)), "linked to nobody")
		w.want(next, approval.Pending)
	}, chats)
}

func TestAnOutageLosesNothing(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		f.Fail(ct.Hanging)
		w := newWorld(t, f, ", timeout: 200ms")
		r := w.ask("through the storm", approval.High)
		w.SetSettings(policy + "channels:\n" + entry("main", f, ""))
		for _, fault := range []ct.Fault{ct.Broken, ct.Throttled} {
			f.Fail(fault)
			w.pass(10 * time.Second)
		}
		if w.has(w.notes(r), "Not delivered on main"); len(w.events(approval.EventDeliveryFailed)) != 1 {
			t.Errorf("want one failure on record:\n%s", w.audit())
		}
		w.Stop()
		f.Fail(ct.Healthy)
		w.Restart()
		w.pass(time.Minute)
		w.pass(time.Minute)
		if n := strings.Count(w.shown(), "/requests/"+r.ID); n != 1 {
			t.Errorf("the card came %d times:\n%s", n, w.shown())
		}
		w.lacks(w.notes(r), "Not delivered")
	}, chats, oneWay)
}

func TestAgentTextStaysTextAndSecretsStayOut(t *testing.T) {
	const token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, "")
		tricks := "😀 <!channel> <@U1> @all <at id=all></at> <a href='//x'>EVIL</a> [EVIL](//x) \u202e\x1b[2J"
		r := w.propose(approval.Call{
			Action: approval.Action{ToolName: "shell", Description: tricks}, RiskLevel: approval.High, Environment: approval.Dev,
			Parameters:    wire.Member("command", "psql postgres://app:s3cr3tpw9@db/app -c 'select 1' -v 'Authorization: Bearer "+token+"' # "+tricks+"\n# Approved by ana."),
			ContextWindow: approval.ContextWindow{Reasoning: "I found " + token + tricks},
		})
		w.has(w.shown(), "psql postgres://app:", "<!channel>")
		for _, m := range f.Shown() {
			w.lacks(m.Markup, "EVIL", "channel>", "@all", "@U1")
			if !strings.Contains(f.Settings, "webhook") { // a program gets the characters themselves
				w.lacks(m.Text, "\u202e", "\x1b", "\n# Approved")
			}
		}
		f.Fail(ct.Refusing)
		refused := w.ask("refused", approval.High)
		w.has(w.notes(refused), "Not delivered on main")
		trial := ct.Quote(must(w.admin.TestChannel(t.Context(), "main")))
		w.has(trial, "problem")
		everything := w.shown() + w.audit() + w.notes(refused) + w.notes(r) + trial
		w.Stop()
		w.lacks(everything+w.log.String(), token, "s3cr3tpw9", ct.Secret)
	}, chats, oneWay)
}

func TestALongCallIsShownWholeOrCannotBeApproved(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, "")
		var b strings.Builder
		for i := 0; b.Len() < 5000; i++ {
			fmt.Fprintf(&b, `步\"%d<a `, i)
		}
		whole := w.ask(b.String()+"THE-END", approval.High)
		parts := slices.DeleteFunc(f.Shown(), func(m ct.Message) bool { return strings.Contains(m.Text, "High risk") })
		if got, want := strings.Count(text(parts), "步"), strings.Count(b.String(), "步"); got != want {
			t.Errorf("%d of %d steps are shown", got, want)
		}
		w.has(w.shown(), "THE-END")
		w.do(w.yes(ana, whole))
		w.want(whole, approval.Approved)

		cut := w.ask(strings.Repeat("x", 60_000), approval.High)
		if w.has(w.shown(), "cut short"); w.buttons() > 1 {
			t.Error("a card that is cut has an Approve button")
		}
		w.has(w.say(ana, "~~y "+cut.ShortID()), "cannot be approved here")
		w.do(ct.Act{From: ana, Text: "~~y " + cut.ID + ".1", Pressed: true})
		w.want(cut, approval.Pending)
		w.say(ana, "~~n "+cut.ShortID()+" too long")
		w.want(cut, approval.Rejected)
	}, chats)
}

func TestLinkingListingAndTesting(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, "")
		code := must(w.admin.LinkCode(t.Context(), "main"))
		w.has(w.say("100", code.Message), "counts as admin")
		w.has(w.say(stranger, code.Message), "wrong, used or too old")
		r := w.ask("waiting", approval.High)
		w.has(w.say(ana, "/approvals"), r.ShortID(), "waiting")
		w.has(w.say(ben, "/approvals"), "Nothing is waiting")
		w.lacks(w.say(stranger, "/approvals")+w.say(stranger, "~~login"), r.ShortID(), "sign-in")
		w.has(w.say(ana, "~~login"), w.URL+"/sign-in#")

		trial := must(w.admin.TestChannel(t.Context(), "main"))
		if !trial.Waiting || !must(w.admin.TestAnswer(t.Context(), "main", trial.ID)).Waiting {
			t.Fatalf("the test does not wait: %+v", trial)
		}
		w.do(ct.Act{From: "100", Text: "~~test " + trial.ID, Pressed: w.buttons() > 0})
		w.has(ct.Quote(must(w.admin.TestAnswer(t.Context(), "main", trial.ID))), `"waiting":false`, "know who answered: admin")
	}, chats)
}

func TestPeopleAreToldAsTimePasses(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, "")
		to := func(name, id string) string { return w.shownTo(id) + w.shownTo(name+"@example.com") }
		r := w.ask("slow", approval.High)
		w.pass(2*time.Hour - time.Second)
		w.lacks(w.shown(), "Half the time")
		w.pass(time.Second)
		w.has(to("ana", ana), "Half the time")
		w.pass(2 * time.Hour)
		w.has(to("lead", lead), "slow", "Then it is denied")
		w.has(to("ana", ana), "Waiting for lead")
		w.pass(4 * time.Hour)
		w.has(to("ana", ana), "fermata reopen "+r.ShortID())
		w.has(to("lead", lead), "fermata reopen "+r.ShortID())

		r = w.ask("lost", approval.High)
		w.decide("ana", r, approval.Decision{Decision: approval.Approve})
		must(w.agent.Claim(t.Context(), r.ID, approval.Claim{ClaimToken: "claim"}))
		w.pass(time.Hour)
		w.has(to("ana", ana), "may or may not have run")
	}, chats, fakes{"mail": oneWay["mail"]})
}
