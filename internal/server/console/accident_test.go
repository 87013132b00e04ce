package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
)

// wantNothingSent fails if what act does sends a form. It stops any form that is
// sent, so that the page stays to be asked.
func wantNothingSent(t *testing.T, tab *browsertest.Tab, what string, act func()) {
	t.Helper()
	browsertest.Eval[bool](tab, `window.forms = []; window.stop = (e) => { forms.push(e.submitter?.textContent); e.preventDefault(); e.stopPropagation() };
		addEventListener("submit", stop, true); true`)
	act()
	if sent := browsertest.Eval[[]string](tab, `removeEventListener("submit", stop, true); forms`); len(sent) > 0 {
		t.Errorf("%s pressed %q", what, sent)
	}
}

// answerQuestions makes the page's next questions get this answer, and keeps the last in window.asked.
func answerQuestions(tab *browsertest.Tab, yes bool) {
	browsertest.Eval[bool](tab, fmt.Sprintf(`window.asked = ""; window.confirm = (question) => (asked = question, %t); true`, yes))
}

func (g *team) edit(id, command string) {
	g.t.Helper()
	must(g.ben.Decide(g.t.Context(), id, approval.Decision{Decision: approval.Modify, Parameters: json.RawMessage(`{"command":"` + command + `"}`)}))(g.t)
}

func (g *team) wantGrants(want int) {
	g.t.Helper()
	if grants := must(g.ana.Grants(g.t.Context()))(g.t); len(grants) != want {
		g.t.Errorf("there are %d grants, want %d", len(grants), want)
	}
}

func threeChanges(g *team) *approval.Review {
	return g.submit(approval.FileChange{Path: "a", Proposed: new("a\n")}, approval.FileChange{Path: "b", Proposed: new("b\n")}, approval.FileChange{Path: "c", Proposed: new("c\n")})
}

func TestEnterPressesOnlyTheButtonThatHasTheFocus(t *testing.T) {
	g := newTeam(t, "")
	high, critical := g.propose(shell("rm -rf /srv/old", approval.High)), g.propose(shell("rm -rf /srv/backups", approval.Critical))
	tab := browsertest.SignIn(t, g.Gate, "admin")
	for _, page := range []struct{ path, first string }{
		{"/", "[name=id]"}, {"/requests/" + high.ID, "#hand-over"}, {"/requests/" + critical.ID, "#confirm"}, {"/requests/" + high.ID + "/edit", "h1"},
		{"/reviews/" + threeChanges(g).ID, "h1"}, {"/people/ben", "h1"},
	} {
		tab.Open(page.path)
		tab.Click(page.first)
		answerQuestions(tab, true)
		n := browsertest.Eval[int](tab, `(window.fields = [...document.querySelectorAll("form[method=post] :is(input, select)")].filter(f => f.checkVisibility())).length`)
		if n == 0 {
			t.Fatalf("%s has no fields", page.path)
		}
		for i := range n {
			name := browsertest.Eval[string](tab, fmt.Sprintf("fields[%d].focus(); fields[%[1]d].name", i))
			wantNothingSent(t, tab, "Enter in "+name+" of "+page.path, func() { tab.Press("\r") })
		}
	}

	tab.Open("/requests/" + critical.ID)
	wantNothingSent(t, tab, "a and Enter on a critical call", func() { tab.Press("a\r") })
	tab.Leave(func() { tab.Press(" a\r") })
	tab.WaitText("#notice", "1 of 2")
}

func TestASecondClickActsOnNothingNew(t *testing.T) {
	g := newTeam(t, "")
	critical, high := g.propose(shell("rm -rf /srv/backups", approval.Critical)), g.propose(shell("rm -rf /srv/old", approval.High))
	tab := browsertest.SignIn(t, g.Gate, "ana")
	// Wherever the next page puts a button, the second click may land on it.
	doubleClick := func(first, second string) {
		t.Helper()
		tab.Follow(first)
		answerQuestions(tab, true)
		wantNothingSent(t, tab, "a quick tap after "+first, func() { tab.Hastily(func() { tab.Click(second) }) })
		wantNothingSent(t, tab, "a slow double click on "+first, func() { tab.ClickAt(tab.Aim(second), 2) })
	}

	doubleClick("#open-"+high.ID, "#approve")
	g.edit(high.ID, "rm -rf /srv/new")
	doubleClick("#approve", "#approve")
	tab.WaitText("#notice", "your decision did not count")

	tab.Open("/reviews/" + threeChanges(g).ID)
	doubleClick("#accept-1", "#accept-2")
	tab.WaitText("#notice", "Accepted. a · 1")
	tab.Screenshot("accident-review")

	tab.Open("/requests/" + critical.ID)
	tab.Click("#confirm")
	doubleClick("#approve", "#cancel")
	answerQuestions(tab, false)
	wantNothingSent(t, tab, "Withdraw, answered with no,", func() { tab.Click("#cancel") })
	tab.Wait(`asked.includes("rm -rf /srv/backups")`)
	answerQuestions(tab, true)
	tab.Follow("#cancel")
	g.wantState(critical.ID, approval.Cancelled)
}

func TestAFormIsSentOnce(t *testing.T) {
	g := newTeam(t, "")
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Open("/people/ana")
	// The first answer never comes, as on a slow line.
	browsertest.Eval[bool](tab, `window.sent = 0; window.fetch = (_, {method}) => new Promise(() => (sent += method === "POST")); true`)
	tab.Click("[action$=link] button")
	tab.Click("[action$=link] button")
	if n := browsertest.Eval[int](tab, "sent"); n != 1 {
		t.Errorf("the form was sent %d times", n)
	}
}

func TestAListHoldsStillWhileItIsUsed(t *testing.T) {
	g := newTeam(t, "")
	in := func(execution, command string, risk approval.Risk) *approval.Request {
		c := shell(command, risk)
		c.ExecutionID = execution
		return g.propose(c)
	}
	meant := in("first", "rm -rf /srv/meant", approval.Medium)
	tab := browsertest.SignIn(t, g.Gate, "ana")
	box := tab.Aim("[name=id]")
	tab.Hover(box)
	in("first", "rm -rf /srv/a-riskier-one", approval.Critical)
	tab.Wait(`document.querySelector("#held")?.checkVisibility() || queue.textContent.includes("riskier")`)
	tab.ClickAt(box, 1)
	if ticked := browsertest.Eval[string](tab, `document.querySelector("[name=id]:checked")?.value ?? ""`); ticked != meant.ID {
		t.Fatalf("the click ticked %q", ticked)
	}
	tab.Screenshot("accident-held")
	// The page learns of this call only after the click, which must show it all the same.
	browsertest.Eval[bool](tab, `window.clicked = new Promise(go => held.addEventListener("click", go));
		window.fetch = (real => async (...args) => (await clicked, real(...args)))(fetch); true`)
	in("first", "rm -rf /srv/the-latest", approval.High)
	tab.Click("#held")
	tab.WaitText("#queue", "riskier")
	tab.WaitText("#queue", "latest")
	tab.WaitText("#selected", "1")

	// A finger is not on the list until it taps, so here the rows do move.
	tab.Open("/executions")
	pause := tab.Aim(".row button")
	in("second", "rm -rf /srv/b", approval.High)
	tab.WaitText("#results", "second")
	wantNothingSent(t, tab, "a tap on a row that had just moved", func() { tab.Hastily(func() { tab.ClickAt(pause, 1) }) })
	tab.Follow("[action$=first] button")
	tab.WaitText("#notice", "Paused. bot · first")
}

func TestNothingIsReplacedDuringAPress(t *testing.T) {
	g := newTeam(t, "")
	tab := browsertest.SignIn(t, g.Gate, "ana")
	// The page's clock stands still, and it notes when it has read an update.
	browsertest.Eval[bool](tab, `performance.now = (now => () => now)(performance.now());
		DOMParser.prototype.parseFromString = (parse => function (text, type) {
			window.read ||= text.includes("/srv/new"); return parse.call(this, text, type) })(DOMParser.prototype.parseFromString);
		dispatchEvent(new PointerEvent("pointerdown"))`)
	g.propose(shell("rm -rf /srv/new", approval.High))
	if tab.Wait("window.read"); tab.Count("[data-row]") > 0 {
		t.Error("the list changed under the pointer")
	}
	tab.Click("h1")
	tab.WaitText("#queue", "/srv/new")
}

func TestEveryNoticeNamesWhatItActedOn(t *testing.T) {
	g := newTeam(t, "")
	u := g.signIn("admin")
	held := func(name string) string { return g.propose(shell("rm -rf /srv/"+name, approval.High)).ID }
	one, two := "/requests/"+held("one"), "/requests/"+held("two")
	for _, c := range []struct {
		want, path string
		fields     []string
	}{
		{"/srv/one", one, []string{"decision", "approved", "revision", "1", "scope", "remember"}},
		{"/srv/one", one, []string{"decision", "rejected", "revision", "1"}},
		{"/srv/one", one + "/cancel", nil},
		{"/srv/two", two + "/edit", []string{"revision", "1", "p0", "rm -rf /srv/two"}},
		{"/srv/two", two + "/hand-over", []string{"to", "nobody"}},
		{"/srv/two", two + "/reopen", nil},
		{"/srv/four", "/batch", []string{"decision", "skip", "id", held("three"), "id", held("four")}},
		{"run-1", "/executions/pause?agent=bot&id=run-1", nil},
		{"Every agent", "/executions/pause-all", nil},
		{"ben", "/people/ben", []string{"role", "approver"}},
		{"ben", "/people/ben/revoke", nil},
	} {
		_, subject, _ := strings.Cut(u.post(c.path, c.fields...).body, `class="subject">`)
		if subject, _, _ = strings.Cut(subject, "<"); !strings.Contains(subject, c.want) {
			t.Errorf("%s names %q, want %q", c.path, subject, c.want)
		}
	}
}

func TestARefusalKeepsWhatWasChosenAndTyped(t *testing.T) {
	g := newTeam(t, "")
	r := g.propose(shell("touch a", approval.Low))
	tab := browsertest.SignIn(t, g.Gate, "ana")
	typeIn := func(selector, text string) { tab.Click(selector); tab.Press(text) }
	wantValue := func(selector, want string) {
		t.Helper()
		if got := browsertest.Eval[string](tab, fmt.Sprintf(`(f => f?.checkVisibility() ? f.value : "")(document.querySelector(%q))`, selector)); got != want {
			t.Errorf("%s is %q, want %q", selector, got, want)
		}
	}
	tab.Follow("[data-row]")
	tab.Click("#scope-once")
	typeIn("#reason", "just this once")
	g.edit(r.ID, "touch b")
	tab.Follow("#approve")
	wantValue("[name=scope]:checked", "once")

	tab.Follow("#edit")
	tab.Fill("#p0", "touch mine")
	g.edit(r.ID, "touch c")
	tab.Follow("#save")
	wantValue("#p0", "touch c")
	if typed := tab.Text("#overtaken pre"); typed != "touch mine" {
		t.Errorf("of the overtaken edit, %q is left", typed)
	}

	tab.Open("/requests/" + r.ID)
	tab.Click("#hand-over")
	tab.Fill("#to", "ben")
	typeIn("#why", "yours")
	must(g.admin.RevokePrincipal(t.Context(), "ben"))(t)
	tab.Follow("#hand-over-form button")
	wantValue("#why", "yours")
	wantValue("#reason", "just this once")
	tab.Press("\x1b")
	tab.Wait(`!document.querySelector("#to")?.textContent.includes("ben")`) // the update that the open form held back
	tab.Follow("#approve")
	g.wantState(r.ID, approval.Approved)
	g.wantGrants(0)
}

func TestABatchGrantsNothingUnlessItsButtonSaysSo(t *testing.T) {
	g := newTeam(t, "")
	once, remembered := g.propose(shell("touch a", approval.Low)), g.propose(shell("touch b", approval.Low))
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Click("#pick-" + once.ID)
	tab.Follow(".batch-bar .approve")
	g.wantState(once.ID, approval.Approved)
	g.wantGrants(0)
	tab.Resize(390, 844)
	tab.Click("#pick-" + remembered.ID)
	tab.Screenshot("accident-batch")
	tab.Follow("#remember")
	tab.WaitText("#notice", "for up to 30 days")
	g.wantGrants(1)
	tab.Open("/grants")
	tab.Follow(".row button")
	tab.WaitText("#notice .subject", "/srv/app/b")
}

func TestTypingNeverDecidesOrSends(t *testing.T) {
	g := newTeam(t, "")
	request, review := g.propose(shell("rm -rf /srv/old", approval.High)), threeChanges(g)
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Open("/requests/" + request.ID)
	for _, prose := range []string{"a bad plan\r", "ask\r", "too far\r", "s \r"} {
		wantNothingSent(t, tab, prose, func() { tab.Press(prose) })
	}

	tab.Open("/reviews/" + review.ID)
	for _, prose := range []string{"No.\ra bad idea\r", "No.\rand this is better\r", "No.\rr u sure\r"} {
		tab.Click("#feedback-1")
		wantNothingSent(t, tab, prose, func() { tab.Press(prose) })
	}
	tab.Press("not ok, junk")
	tab.Wait(`document.activeElement.id === "item-1"`)
	tab.Click("#comment")
	tab.Press("half a thou\x1b")
	tab.Click("#item-2 .lines")
	tab.Leave(func() { tab.Press("v") })
	tab.Leave(func() { tab.Press("a\r") })
	got := must(g.bot.Review(t.Context(), review.ID))(t)
	if got.Tally.Accepted != 1 || got.Items[1].DecidedBy != "ana" || len(got.Comments) > 0 {
		t.Errorf("after v and a on the second change: %+v, with the comments %v", got.Items, got.Comments)
	}

	tab.Wait(`!document.querySelector("#accept-2")`) // which moves what follows
	tab.Follow("#accept-1")
	tab.Wait(`!document.querySelector("#accept-1")`)
	answerQuestions(tab, false)
	tab.Follow("#accept-3")
	tab.Wait(`asked.includes("comment has not been sent")`)
	if got := must(g.bot.Review(t.Context(), review.ID))(t); got.Tally.Pending != 1 {
		t.Errorf("with a comment unsent, the review ended: %+v", got.Tally)
	}
}

func TestARowThatCanBeBatchedShowsItsFolderAndWhatWouldBeLost(t *testing.T) {
	g := newTeam(t, "")
	reset := func(folder string, impact ...approval.Message) string {
		c := shell("git reset --hard", approval.High)
		c.Workspace.Cwd, c.Workspace.Root, c.Impact = folder, folder, impact
		return g.propose(c).ID
	}
	thesis := phrase.New("impact.uncommitted", "1", "thesis.tex")
	reset("/srv/scratch")
	reset("/srv/thesis", thesis)
	tooMuch := reset("/srv/large", thesis, thesis, thesis, thesis, thesis)
	g.signIn("ana").get("/").want(t, http.StatusOK, "in /srv/scratch", "in /srv/thesis", "would lose them: thesis.tex", "!like calls from", "!pick-"+tooMuch)
}
