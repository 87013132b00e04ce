package console_test

import (
	"encoding/json"
	"html"
	"net/http"
	"path"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
)

func (g *team) reject(id string) {
	g.t.Helper()
	must(g.ben.Decide(g.t.Context(), id, approval.Decision{Decision: approval.Reject}))(g.t)
}

// run is the agent's part in an approved call.
func (g *team) run(id, output string) {
	g.t.Helper()
	const token = "attempt-0123456789"
	must(g.bot.Claim(g.t.Context(), id, approval.Claim{ClaimToken: token}))(g.t)
	must(g.bot.Report(g.t.Context(), id, approval.Report{ClaimToken: token, OK: new(true), Output: json.RawMessage(output)}))(g.t)
}

func (u *userAgent) approve(id string, fields ...string) answer {
	u.t.Helper()
	return u.post("/requests/"+id, append(fields, "decision", "approved", "revision", "1", "confirm", "yes")...)
}

func TestAskAgainSaysWhetherAnyoneWasAsked(t *testing.T) {
	g := newTeam(t, "")
	u := g.signIn("ana")
	ran, denied := g.propose(shell("rm -rf /srv/a", approval.High)).ID, g.propose(shell("rm -rf /srv/b", approval.High)).ID
	g.reject(ran)
	g.reject(denied)
	u.post("/requests/"+ran+"/reopen").want(t, http.StatusOK, "It waits for admin, ana, ben.")
	next := must(g.ana.Reopen(t.Context(), ran))(t)
	u.approve(next.ID)
	g.run(next.ID, "null")
	u.post("/requests/"+ran+"/reopen").want(t, http.StatusOK, "asked again before", "Its state: Completed", "!put to people again")
	g.SetSettings(`rules: [{name: never, when: 'tool == "shell"', then: deny}]`)
	u.post("/requests/"+denied+"/reopen").want(t, http.StatusOK, "the policy now denies", "The rule never denies it", "!put to people again")
}

func TestADecisionsNoticeFollowsFromItsResult(t *testing.T) {
	g := newTeam(t, "levels: {high: {quorum: 2}}")
	u := g.signIn("ana")
	held := func(name string, risk approval.Risk) string { return g.propose(shell("touch "+name, risk)).ID }
	one, two, three := held("a", approval.High), held("b", approval.High), held("c", approval.Medium)
	u.post("/batch", "decision", "approved", "id", one, "id", two, "id", three).want(t, http.StatusOK, "You approved 1.", "counted for 2. More people", "!without asking")

	g.reject(one)
	u.approve(one).want(t, http.StatusOK, "it will not run. Its state: Rejected", "decided by ben", "!You rejected")
	u.post("/batch", "decision", "approved", "id", one).want(t, http.StatusOK, "1 that you had approved will not run", "!You approved")
	u.approve(three, "scope", "remember").want(t, http.StatusOK, "No grant was made")
	g.run(three, "null")
	u.approve(three).want(t, http.StatusOK, "already approved", "Its state: Completed")

	u.approve(held("d", approval.Medium), "scope", "remember").want(t, http.StatusOK, "For 30 days, like calls pass")
	u.approve(held("e", approval.Medium), "scope", "session").want(t, http.StatusOK, "rest of this session")
	paused, alsoPaused := held("f", approval.Medium), held("g", approval.Medium)
	must(g.ben.Pause(t.Context(), "bot", "run-1"))(t)
	u.approve(paused).want(t, http.StatusOK, `"detail">ben has paused`, `id="paused"`)
	u.post("/batch", "decision", "approved", "id", alsoPaused).want(t, http.StatusOK, "A pause keeps 1 of them")
}

func TestResumeSaysWhatStaysPaused(t *testing.T) {
	g := newTeam(t, "")
	g.propose(shell("touch a", approval.High))
	ana, admin := g.signIn("ana"), g.signIn("admin")
	const which = "?agent=bot&id=run-1"
	ana.post("/executions/pause" + which)
	admin.post("/executions/pause-all")
	ana.post("/executions/resume"+which).want(t, http.StatusOK, "does not go on yet: admin has paused every agent", "!Resumed.")
	ana.post("/executions/pause-all")
	ana.post("/executions/resume-all").want(t, http.StatusOK, "It was not resumed", "stays paused by admin", "!nothing was changed")
	ana.post("/executions/pause" + which)
	admin.post("/executions/resume-all").want(t, http.StatusOK, "Resumed.", "one by one stay paused: 1")
	ana.post("/executions/resume"+which).want(t, http.StatusOK, "Resumed.", "!stay paused")
}

func TestAStalledGateShowsABannerAndThePageThenCatchesUp(t *testing.T) {
	g := newTeam(t, "")
	tab := browsertest.SignIn(t, g.Gate, "ana")
	browsertest.Eval[bool](tab, `{ const [real, now] = [fetch, performance.now.bind(performance)];
		const stall = new Promise((resolve) => (window.wake = resolve));
		window.fetch = (...args) => { performance.now = () => now() + 25000; return real(...args).then((answer) => stall.then(() => answer)) } } true`)
	g.propose(shell("rm -rf /srv/before", approval.High))
	tab.WaitText("#offline", "may be out of date")
	g.propose(shell("rm -rf /srv/during", approval.High))
	browsertest.Eval[bool](tab, "wake(); true")
	tab.WaitText("#queue", "/srv/during")
	tab.Wait(`document.querySelector("#offline").hidden`)
}

func TestAnEditedRequestsOldPageFollowsItToTheEnd(t *testing.T) {
	g := newTeam(t, "levels: {high: {quorum: 2}}")
	r := g.propose(shell("rm -rf /srv/old", approval.High))
	must(g.admin.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Approve}))(t)
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Follow("[data-row]")
	tab.WaitText("#votes", "admin")
	g.edit(r.ID, "rm -rf /srv/new")
	tab.WaitText("#votes", "0 of 2")
	tab.WaitText("#stale", "Someone has changed this")
	tab.WaitText("#call", "/srv/old")
	tab.Screenshot("truth-stale")

	must(g.admin.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Approve, Revision: 2}))(t)
	must(g.ben.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Approve, Revision: 2}))(t)
	g.run(r.ID, "null")
	tab.WaitText("#request-head", "Completed")
	tab.WaitText("#call", "/srv/new")
	tab.Wait(`!document.querySelector("#approve") && document.querySelector("#stale").hidden`)
}

func TestAHandOversNoteAndGiverReachTheColleague(t *testing.T) {
	g := newTeam(t, "levels: {high: {approvers: [ana]}}")
	r := g.propose(shell("rm -rf /srv/old", approval.High))
	g.signIn("ana").post("/requests/"+r.ID+"/hand-over", "to", "ben", "why", "It is your service, PASSWORD=hunter2abc")
	ben := g.signIn("ben")
	for _, path := range []string{"/", "/requests/" + r.ID} {
		ben.get(path).want(t, http.StatusOK, "Passed on by a colleague", "ana handed this to ben: It is your service", "!hunter2abc")
	}
}

func TestAModelsVerdictSaysWhenItIsOutdatedOrSettled(t *testing.T) {
	g := newTeam(t, "")
	parameters := json.RawMessage(`{"command":"rm -r build"}`)
	record := approval.AutoReview{ID: "1", Reviewer: "dsh/sections", Tool: "shell", Arguments: parameters, Match: wire.Match("shell", parameters), Verdict: approval.OpinionAllow, Ending: approval.EndStop}
	if err := g.bot.TeeReport(t.Context(), approval.TeeReport{Tee: "tee", Record: &record}); err != nil {
		t.Fatal(err)
	}
	r, u := g.propose(shell("rm -r build", approval.High)), g.signIn("ana")
	u.get("/requests/"+r.ID).want(t, http.StatusOK, "opinion allow", "gate: held", "!before it was edited")
	g.edit(r.ID, "rm -r /srv")
	g.reject(r.ID)
	for _, path := range []string{"/requests/" + r.ID, "/auto-reviews"} {
		u.get(path).want(t, http.StatusOK, "before it was edited", "request: Rejected", "!opinion allow", "!gate: held")
	}
}

func TestAChangedSecretIsNamed(t *testing.T) {
	g := newTeam(t, "")
	r, u := g.propose(shell("PGPASSWORD=first1secret psql -c 'drop table a'", approval.High)), g.signIn("ana")
	g.edit(r.ID, "PGPASSWORD=other2secret psql -c 'drop table a'")
	u.get("/requests/"+r.ID).want(t, http.StatusOK, "a masked secret in command was replaced", "!<del>", "!other2secret")

	r = g.propose(shell("PGPASSWORD=first1secret psql -c 'drop table b'", approval.High))
	g.edit(r.ID, "PGPASSWORD=[REDACTED] psql -c 'drop table c'")
	u.get("/requests/"+r.ID).want(t, http.StatusOK, "<del>", "!was replaced")
	g.edit(r.ID, "PGPASSWORD=other2secret psql -c 'drop table d'")
	u.get("/requests/"+r.ID).want(t, http.StatusOK, "was replaced")
}

func TestChinesePagesHaveNoEnglishOfOurs(t *testing.T) {
	g := newTeam(t, busySettings)
	pages := busy(g)
	cancelled, late := g.propose(shell("touch a", approval.High)).ID, g.propose(shell("touch b", approval.Medium)).ID
	must(g.bot.Cancel(t.Context(), cancelled))(t)
	u := g.signIn("ana")
	u.http.Jar.SetCookies(u.get("/").url, []*http.Cookie{{Name: "fermata_language", Value: "zh"}})
	answers := []answer{u.approve(cancelled), u.post("/people/ben", "role", "admin"), u.post("/policy", "text", "ls", "environment", "prod")}
	clashing := "/reviews/" + threeChanges(g).ID
	answers = append(answers, u.post(clashing+"/decisions", "decide", "keep_mine 1"), u.post(clashing+"/decisions", "decide", "accept rest"))
	must(g.bot.ReportApplied(t.Context(), path.Base(clashing), approval.Application{Conflicts: []approval.ItemConflict{{ID: "1", Reason: "line 2 was changed meanwhile"}}}))(t)
	answers = append(answers, u.get(clashing))
	for name, path := range pages {
		if name != "audit" { // it shows the log's own names and values
			answers = append(answers, u.get(path))
		}
	}
	g.Advance(9 * time.Hour)
	answers = append(answers, u.approve(late))

	markup := regexp.MustCompile(`(?s)<(code|pre|textarea)\b.*?</(code|pre|textarea)>|<[^>]*>`)
	english := regexp.MustCompile(`(?i)\b(auto|low|medium|high|critical|dev|staging|prod|pending|request|nobody|by|only|conflict|meanwhile)\b`)
	for _, a := range answers {
		if found := english.FindAllString(html.UnescapeString(markup.ReplaceAllString(a.body, " ")), -1); found != nil {
			t.Errorf("%s says %q", a.url.Path, slices.Compact(found))
		}
	}
}
