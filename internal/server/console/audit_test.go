package console_test

import (
	"archive/zip"
	"encoding/csv"
	"html"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func inProd(c approval.Call) approval.Call {
	c.Environment = approval.Prod
	return c
}

func (g *team) approveBy(id string, people ...*client.Client) {
	g.t.Helper()
	for _, person := range people {
		must(person.Decide(g.t.Context(), id, approval.Decision{Decision: approval.Approve, Scope: approval.Once}))(g.t)
	}
}

func rowsOf(t *testing.T, a answer) [][]string {
	return must(csv.NewReader(strings.NewReader(a.want(t, http.StatusOK).body)).ReadAll())(t)[1:]
}

func TestWhatAnAgentRanInProdOnADayAndWhoApprovedIt(t *testing.T) {
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		g := newTeam(t, "", db)
		day := g.Now().Truncate(24 * time.Hour).Add(48 * time.Hour)
		g.Skip(day.Sub(g.Now()) - time.Hour) // which in Shanghai is that day already
		early := g.propose(inProd(shell("touch early", approval.High))).ID
		g.approveBy(early, g.ben)
		g.Skip(2 * time.Hour)
		both, dev := g.propose(inProd(shell("touch both", approval.Critical))).ID, g.propose(shell("touch products", approval.High)).ID
		g.approveBy(both, g.ana, g.ben)
		g.approveBy(dev, g.ana)
		g.Skip(24 * time.Hour)
		late := g.propose(inProd(call("issue_refund", `{}`, approval.High))).ID

		u, date := g.signIn("admin"), day.Format(time.DateOnly)
		check := func(query string, want ...string) {
			t.Helper()
			var history, log []string
			for _, row := range rowsOf(t, u.get("/history/csv?"+query)) {
				history = append(history, row[0])
			}
			for _, row := range rowsOf(t, u.get("/audit/csv?agent=bot&"+query)) {
				log = append(log, row[4])
			}
			if !slices.Equal(history, want) || !slices.Equal(slices.Compact(slices.Sorted(slices.Values(log))), slices.Sorted(slices.Values(want))) {
				t.Errorf("%s: the history has %v and the log %v, want %v", query, history, log, want)
			}
		}
		check("environment=prod", late, both, early)
		check("environment=prod&since="+date+"&until="+date, both)
		check("approver=ana", dev, both)
		check("approver=an")
		check("tool=Issue_Refund", late)
		u.get("/history?environment=prod&approver=ana").want(t, http.StatusOK, "approved by ana, ben", `data-style="when"`, "!products")
		u.get("/audit?environment=dev").want(t, http.StatusOK, `class="tag dev"`, "!touch both")
		u.get("/history?q=issue_refund").want(t, http.StatusOK, late)
		u.get("/history?q="+url.QueryEscape("touch\x00 both "+strings.Repeat("touch ", 500))).want(t, http.StatusOK, both)
		u.get("/history?since=yesterday").want(t, http.StatusBadRequest, "write a date such as")
		u.http.Jar.SetCookies(u.get("/").url, []*http.Cookie{{Name: "fermata_zone", Value: "Asia/Shanghai"}})
		check("environment=prod&since="+date+"&until="+date, both, early)

		var listed []string
		for r, err := range g.ana.List(t.Context(), client.Filter{Environment: approval.Prod, Approver: "ben", Tool: "shell", Until: day.Add(2 * time.Hour), PageSize: 1}) {
			listed = append(listed, must(r, err)(t).ID)
		}
		if !slices.Equal(listed, []string{both, early}) {
			t.Errorf("the API lists %v", listed)
		}
	})
}

func TestTheFiltersWorkInABrowser(t *testing.T) {
	g := newTeam(t, "")
	g.propose(inProd(call("issue_refund", `{}`, approval.High)))
	g.propose(shell("touch products", approval.High))
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Open("/history")
	tab.Fill("[name=since]", "2020-01-01")
	tab.Click("[name=tool]")
	tab.Leave(func() { tab.Press("issue_refund\r") })
	if n := tab.Count("#results .row"); n != 1 || !browsertest.Eval[bool](tab, `csv.href.includes("tool=issue_refund") && document.cookie.includes("fermata_zone=")`) {
		t.Errorf("there are %d rows, or the CSV lacks the filter", n)
	}
	tab.Screenshot("history-filtered")
}

func TestAnAgentsTextIsNoFormulaInACSV(t *testing.T) {
	g := newTeam(t, "")
	c := shell("=1+1;@SUM(A1) \u202e", approval.High)
	c.ExecutionID = "+run"
	g.propose(c)
	if row := rowsOf(t, g.signIn("ana").get("/history/csv"))[0]; row[3] != "'+run" || !strings.HasPrefix(row[6], "'=1+1;'@SUM") || strings.Contains(row[6], "\u202e") {
		t.Errorf("the row is %q", row)
	}
}

func TestTheDownloadVerifiesWhileCallsComeIn(t *testing.T) {
	g := newTeam(t, "")
	u, done := g.signIn("ana"), make(chan struct{})
	go func() {
		defer close(done)
		for range 50 {
			_, _ = g.bot.Propose(t.Context(), gatetest.Ask(g.t.Name()+time.Now().String(), approval.High))
		}
	}()
	defer func() { <-done }()
	for range 10 {
		body := u.get("/audit/bundle").want(t, http.StatusOK).body
		bundle := must(zip.NewReader(strings.NewReader(body), int64(len(body))))(t)
		checkpoint := must(audit.OpenCheckpoint(must(fs.ReadFile(bundle, audit.CheckpointFile))(t), string(must(fs.ReadFile(bundle, audit.KeyFile))(t))))(t)
		must(audit.Verify(io.Reader(must(bundle.Open(audit.LogFile))(t)), checkpoint))(t)
	}
}

func TestTheOverviewNamesWhatAsksMostAndItsRuleCanBeTried(t *testing.T) {
	g := newTeam(t, "")
	unasked := func(command string) approval.Call {
		c := shell(command, 0)
		c.AlwaysAsk = false
		return c
	}
	for range 3 {
		r := g.propose(unasked("git push origin main"))
		g.approveBy(r.ID, g.ana)
		g.run(r.ID, "null")
	}
	must(g.ana.Pause(t.Context(), "bot", "run-1"))(t)
	g.propose(unasked("touch paused"))
	u := g.signIn("ana")
	page := u.get("/overview").want(t, http.StatusOK, "git push origin main", "/history?agent=bot&amp;like=", "!touch paused")
	g.SetSettings(html.UnescapeString(page.matches(`(?s)<code>(rules:.*?)</code>`)[0]))
	try := func(folder string) answer {
		return u.post("/policy", "text", "git push origin main", "agent", "bot", "folder", folder)
	}
	try("/srv/app").want(t, http.StatusOK, `<h2><span class="state allow"`)
	try("/srv/other").want(t, http.StatusOK, `<h2><span class="state ask"`)
	try("app").want(t, http.StatusBadRequest, "whole path")
}

func TestThePolicyPageShowsLevelsAndBudgets(t *testing.T) {
	g := newTeam(t, `
ask_at: {dev: high}
levels: {high: {approvers: [ana], escalation: [ben], ttl: 2h}}
rules:
  - {name: refunds, when: 'tool == "issue_refund"', then: allow, budget: {per: 24h, calls: 20, sum: parameters.amount, max: 500, by: parameters.order}}
  - {name: trial, when: 'tool == "sql"', then: deny, observe_only: true}`)
	for range 2 {
		g.propose(approval.Call{Action: approval.Action{ToolName: "issue_refund"}, Parameters: []byte(`{"amount": 99.5, "order": "A-7"}`)})
	}
	g.signIn("ana").get("/policy").want(t, http.StatusOK,
		"dev: from high risk", "prod: from low risk", "It goes to ana.", "2h to decide", "Budget for 24h", "A-7", "2 of 20 calls", "199 of 500", "Only observed")
}

func TestGrantsShowWhatTellsThemApart(t *testing.T) {
	g := newTeam(t, "")
	for _, query := range []string{"DELETE FROM jobs WHERE id = 1", "DELETE FROM jobs WHERE id = 2"} {
		r := g.propose(call("sql", `{"query": "`+query+`"}`, approval.High))
		must(g.ana.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Approve, Scope: approval.Remember}))(t)
	}
	g.signIn("ana").get("/grants").want(t, http.StatusOK, "id = 1", "id = 2", "in /srv/app")
}

func TestSavingAnAuditorKeepsTheRoleAndSetsTeams(t *testing.T) {
	g := newTeam(t, "")
	kim := client.New(g.URL, g.Add(approval.Principal{Name: "kim", Role: approval.RoleAuditor}))
	u := g.signIn("admin")
	u.get("/people/kim").want(t, http.StatusOK, `value="auditor" selected`)
	u.post("/people/kim", "role", "auditor", "teams", "db, finance").want(t, http.StatusOK, "in db, finance")
	if me := must(kim.Me(t.Context()))(t); me.Role != approval.RoleAuditor || len(me.Teams) != 2 {
		t.Errorf("kim is now %+v", me)
	}
}
