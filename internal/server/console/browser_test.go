package console_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
)

func TestARequestArrivesLiveAndIsEditedAndApproved(t *testing.T) {
	g := newTeam(t, "")
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.WaitText("#queue", "All clear")

	const id = "9007199254740993123"
	r := g.propose(call("send_email", `{"to":"all@example.com","campaign":`+id+`,"filter":{"after":`+id+`},"body":"\nHello,\nall","api_key":"sk-live-4eC39HqLyjWDarjtT1zdp7dc"}`, approval.High))
	tab.WaitText("#queue", "all@example.com")
	tab.Wait(`document.title.startsWith("(1) Inbox")`)
	tab.Wait(`/^(4h 0m|3h 59m) left$/.test(document.querySelector(".end time").textContent)`)

	waiting, stop := context.WithCancel(t.Context())
	defer stop()
	go g.bot.Wait(waiting, r.ID) //nolint:errcheck // it only has to be waiting
	tab.Leave(func() { tab.Press("j\r") })
	tab.WaitText("#presence", "The agent is waiting")
	tab.Leave(func() { tab.Press("e") })
	tab.Fill("#p0", "ops@example.com")
	tab.Follow("#save")
	if removed, added := tab.Text(".revision del"), tab.Text(".revision ins"); removed != "all@example.com" || added != "ops@example.com" {
		t.Errorf("the diff removes %q and adds %q", removed, added)
	}
	tab.WaitText("#call", id)
	g.wantState(r.ID, approval.Pending)

	tab.Press("a")
	g.wantState(r.ID, approval.Pending) // a key alone decides nothing
	tab.Leave(func() { tab.Press("\r") })
	tab.WaitText("#notice", "You approved")
	claimed := must(g.bot.Claim(t.Context(), r.ID, approval.Claim{ClaimToken: "first-attempt-0123456789"}))(t)
	if want := strings.Replace(string(r.Parameters), "all@", "ops@", 1); string(claimed.Parameters) != want {
		t.Errorf("the agent runs\n%s, want\n%s", claimed.Parameters, want)
	}
	tab.WaitText("#request-head", "Running")
	if actor := g.lastEvent(approval.EventDecided).Actor; actor.Name != "ana" || actor.Method != "link" {
		t.Errorf("the log names %+v", actor)
	}
}

func TestTwoPeopleApproveACriticalCall(t *testing.T) {
	g := newTeam(t, "")
	r := g.propose(shell("rm -rf /srv/backups", approval.Critical))
	ana, ben := browsertest.SignIn(t, g.Gate, "ana"), browsertest.SignIn(t, g.Gate, "ben")
	ana.Follow("[data-row]")
	ben.Resize(390, 844)
	ben.Follow("[data-row]")
	ben.Fill("#reason", "typed before ana voted")

	ana.Click("#approve")
	ana.Wait(`document.activeElement.id === "confirm"`)
	ana.Click("#confirm")
	ana.Follow("#approve")
	ana.WaitText("#notice", "1 of 2")
	if ana.Count("#approve") != 0 {
		t.Error("ana is offered a second vote")
	}
	g.wantState(r.ID, approval.Pending)

	ben.WaitText("#votes", "ana")
	ben.Click("#confirm")
	ben.Follow("#approve")
	if got := g.wantState(r.ID, approval.Approved).Approvals[1]; got.By != "ben" || got.Reason != "typed before ana voted" {
		t.Errorf("the second vote is %+v", got)
	}
	ana.WaitText("#request-head", "Approved")
}

func TestAStalePageSaysSoAndApprovesNothing(t *testing.T) {
	g := newTeam(t, "")
	r := g.propose(shell("rm -rf /srv/old", approval.High))
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Follow("[data-row]")
	must(g.ben.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Modify, Parameters: json.RawMessage(`{"command":"rm -rf /srv/new"}`)}))(t)

	tab.WaitText("#stale", "Someone has changed this")
	tab.WaitText("#call", "/srv/old")
	tab.Follow("#approve")
	tab.WaitText("#notice", "your decision did not count")
	tab.WaitText("#call", "/srv/new")
	if votes := g.wantState(r.ID, approval.Pending).Approvals; len(votes) > 0 {
		t.Errorf("the stale page voted: %v", votes)
	}
}

func TestLikeRequestsAreDecidedTogether(t *testing.T) {
	g := newTeam(t, "")
	like := func(key string) string {
		c := shell("rm -rf /srv/cache", approval.High)
		c.IdempotencyKey = key
		return g.propose(c).ID
	}
	first, other, second := like("1"), g.propose(shell("rm -rf /srv/data", approval.High)).ID, like("2")
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Click("[data-all]")
	late := like("3")
	tab.Click("#held")
	tab.WaitText(".group-head", "3 like calls")
	tab.WaitText("#selected", "2") // what arrived later was not chosen
	tab.Click(".batch-bar input")
	tab.Press("ok\r")
	tab.Follow(".batch-bar .approve")
	tab.WaitText("#notice", "You approved 2")
	g.wantState(first, approval.Approved)
	g.wantState(second, approval.Approved)
	g.wantState(late, approval.Pending)
	g.wantState(other, approval.Pending)
}

func TestAMailScannerUsesNothingUp(t *testing.T) {
	g := newTeam(t, "")
	r := g.propose(shell("rm -rf /srv/old", approval.High))
	link := must(g.ana.SignInLink(t.Context(), approval.LinkOrder{Next: "/requests/" + r.ID}))(t).URL

	scanner := browsertest.New(t, g.URL)
	for _, url := range []string{"/requests/" + r.ID, link} {
		scanner.Open(url)
		scanner.WaitText("h1", "Sign in")
		browsertest.Eval[bool](scanner, `document.querySelector("#redeem").click(); [...document.forms].forEach(f => f.submit()); true`)
		if n := scanner.Count("form"); n != 0 {
			t.Errorf("%s has %d forms to submit", url, n)
		}
	}
	g.wantState(r.ID, approval.Pending)

	tab := browsertest.New(t, g.URL)
	tab.Open(link)
	tab.Follow("#redeem")
	tab.Follow("#approve")
	g.wantState(r.ID, approval.Approved)

	scanner.Follow("#redeem")
	scanner.WaitText("#notice", "This link has been used")
}

func TestOpenPagesLearnOfPausesRestartsAndRevocation(t *testing.T) {
	g := newTeam(t, "")
	tab := browsertest.SignIn(t, g.Gate, "ana")
	browsertest.Eval[bool](tab, `window.shown = []; window.Notification = class {
		static permission = "default"; static requestPermission = async () => (this.permission = "granted");
		constructor(title, {body}) { shown.push(title + ": " + body) } }; true`)
	if err := g.admin.PauseAll(t.Context()); err != nil {
		t.Fatal(err)
	}
	tab.WaitText(".alarm", "admin has paused every agent")
	g.propose(shell("rm -rf /srv/before", approval.High))
	tab.WaitText("#queue", "/srv/before")
	tab.Wait(`document.title.startsWith("(1)")`) // its pulse has come, and so will not ring the bell
	tab.Click("#notify")
	tab.Wait(`document.querySelector("#notify").ariaPressed === "true"`)
	g.propose(shell("rm -rf /srv/after", approval.High))
	tab.Wait(`shown.join() === "bot asks for approval (risk: High): rm -rf /srv/after"`)

	g.Stop()
	tab.WaitText("#offline", "cannot be reached")
	g.Skip(time.Second)
	g.Restart()
	tab.Wait(`document.querySelector("#offline").hidden`)
	must(g.admin.RevokePrincipal(t.Context(), "ana"))(t)
	tab.WaitText("h1", "Sign in")
}
