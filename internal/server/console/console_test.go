package console_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

func onBothDatabases(t *testing.T, settings string, test func(*testing.T, *team)) {
	t.Run("SQLite", func(t *testing.T) { test(t, newTeam(t, settings)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		db := pgtest.URL(t)
		test(t, newTeam(t, settings, func(o *server.Options) { o.DB = db }))
	})
}

// matches returns the first group of each match in the page.
func (a answer) matches(pattern string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.body, -1) {
		found = append(found, html.UnescapeString(m[1]))
	}
	return found
}

// listed follows a list through its pages, and returns the ids in it.
func (u *userAgent) listed(path string) (ids []string) {
	u.t.Helper()
	for next := []string{path}; len(next) > 0; {
		a := u.get(next[0]).want(u.t, http.StatusOK)
		ids, next = append(ids, a.matches(`<a id="open-(\w+)"`)...), a.matches(`rel="next" href="([^"]+)"`)
	}
	return ids
}

func TestListsAreOrderedFilteredAndPaged(t *testing.T) {
	onBothDatabases(t, "levels: {medium: {approvers: [ben]}}", func(t *testing.T, g *team) {
		var all []string
		at := map[approval.Risk][]string{}
		for i := range 110 {
			risk := approval.Low + approval.Risk(i%4)
			id := g.propose(shell(fmt.Sprint("touch File-", i), risk)).ID
			all, at[risk] = slices.Insert(all, 0, id), append(at[risk], id)
		}
		u := g.signIn("ana")
		byUrgency := slices.Concat(at[approval.Critical], at[approval.High], at[approval.Medium], at[approval.Low])
		for path, want := range map[string][]string{
			"/":                              byUrgency,
			"/?mine=1":                       slices.Concat(at[approval.Critical], at[approval.High], at[approval.Low]),
			"/?risk=MEDIUM&agent=bot":        at[approval.Medium],
			"/?q=file-109+TOUCH":             all[:1],
			"/?agent=local-agent":            nil,
			"/history?state=held":            all,
			"/history?q=file-10&risk=medium": {all[0], all[4], all[8]},
			"/history?state=allowed":         nil,
		} {
			if got := u.listed(path); !slices.Equal(got, want) {
				t.Errorf("%s lists %d requests, want %d, or in another order", path, len(got), len(want))
			}
		}
		var fromAPI []string
		for r, err := range g.ana.Inbox(t.Context(), 40) {
			fromAPI = append(fromAPI, must(r, err)(t).ID)
		}
		if !slices.Equal(fromAPI, byUrgency) {
			t.Error("the API's inbox differs from the console's")
		}
		for _, bad := range []string{"/?risk=huge", "/?cursor=x", "/history?state=x", "/history?environment=moon"} {
			u.get(bad).want(t, http.StatusBadRequest)
		}
	})
}

func TestTheOverviewCountsItsDays(t *testing.T) {
	onBothDatabases(t, busySettings, func(t *testing.T, g *team) {
		g.Skip(g.Now().Truncate(24 * time.Hour).Add(25 * time.Hour).Sub(g.Now()))
		u := g.signIn("ana")
		u.get("/overview").want(t, http.StatusOK, "No calls yet")
		for _, wait := range []time.Duration{10 * time.Second, 90 * time.Second, 5 * time.Hour} {
			r := g.propose(call("deploy", `{}`, approval.High))
			g.Advance(wait)
			if _, err := g.ana.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Skip}); err != nil { // it has escalated
				must(g.admin.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Skip}))(t)
			}
		}
		first := g.Now().Format(time.DateOnly)
		g.Advance(24 * time.Hour)
		g.propose(call("send_email", `{"to":"all@example.com"}`, 0))
		g.propose(approval.Call{Action: approval.Action{ToolName: "shell"}, Parameters: []byte(`{"command":"ls"}`)})
		u.get("/overview").want(t, http.StatusOK, g.Now().Format(time.DateOnly)+": 1 allowed, 0 held, 1 denied")
		g.propose(shell("ls", approval.Medium))
		u.get("/overview").want(t, http.StatusOK,
			first+": 0 allowed, 3 held, 0 denied", g.Now().Format(time.DateOnly)+": 1 allowed, 1 held, 1 denied",
			`"calls">6<`, `"backlog">1<`, `"median">1.5m<`, "9 in 10 within 5h", `"escalated">25%<`,
			"review-deploys", "<b>3<", "<code>shell: ls</code>")
		g.Advance(13 * 24 * time.Hour)
		g.signIn("ana").get("/overview").want(t, http.StatusOK, `"calls">3<`, "!review-deploys", "100% timed out")
	})
}

func TestReplicasShareSessionsAndKnowWhoWaits(t *testing.T) {
	db, key := pgtest.URL(t), filepath.Join(t.TempDir(), "key")
	g := newTeam(t, "", func(o *server.Options) { o.DB, o.SigningKeyFile = db, key })
	other := gatetest.New(t, "", func(o *server.Options) {
		o.DB, o.SigningKeyFile, o.AdminToken, o.Clock = db, key, g.AdminToken, g.Now
	})
	// A balancer keeps the host's name, whichever replica it picks.
	u, host := newUserAgent(t, g.URL), strings.TrimPrefix(g.URL, "http://")
	u.redeem(g.link("ana"))
	cookie := u.http.Jar.Cookies(u.get("/").url)[0].String()
	page := "/requests/" + g.propose(shell("rm -rf /srv/old", approval.High)).ID
	elsewhere := func() answer { return newUserAgent(t, other.URL).get(page, "Host", host, "Cookie", cookie) }
	waiting, stop := context.WithCancel(t.Context())
	defer stop()
	wait := func(c *client.Client) { _, _ = c.Wait(waiting, filepath.Base(page)) }

	must(g.ben.Get(t.Context(), filepath.Base(page)))(t)
	go wait(g.ben)
	u.get(page).want(t, http.StatusOK, "is not waiting")
	elsewhere().want(t, http.StatusOK, "is not waiting")
	go wait(g.bot)
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(elsewhere().body, "The agent is waiting"); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the other replica never learnt of the wait")
		}
	}
	g.Stop()
	g.Skip(7 * time.Second)
	elsewhere().want(t, http.StatusOK, "is not waiting")
}

func TestEachWayToDecide(t *testing.T) {
	g := newTeam(t, "levels: {high: {approvers: [ana]}}")
	u, n := g.signIn("ana"), 0
	hold := func(risk approval.Risk) (id, page string) {
		n++
		id = g.propose(shell(fmt.Sprint("touch file-", n), risk)).ID
		return id, "/requests/" + id
	}

	id, page := hold(approval.High)
	u.post(page, "decision", "approved").want(t, http.StatusBadRequest, "must name the revision")
	u.post(page, "decision", "rejected", "revision", "1", "scope", "remember", "reason", "Not\r\ntoday").want(t, http.StatusOK, "You rejected")
	if r := g.wantState(id, approval.Rejected); r.Reason != "Not\ntoday" {
		t.Errorf("the reason is %q", r.Reason)
	}
	u.post(page, "decision", "approved", "revision", "1").want(t, http.StatusConflict, "already settled", "already rejected by ana")
	u.post(page+"/reopen").want(t, http.StatusOK, "put to people again", "Your decision")

	id, page = hold(approval.Critical)
	u.post(page, "decision", "approved", "revision", "1", "reason", "my words").want(t, http.StatusBadRequest, "Tick the confirmation", "my words")
	u.post("/batch", "decision", "approved", "id", id).want(t, http.StatusOK, "Only 0 of 1")
	u.post(page, "decision", "skip", "revision", "1").want(t, http.StatusOK, "You skipped")

	id, page = hold(approval.High)
	u.post(page+"/hand-over", "to", "ben").want(t, http.StatusOK, "Handed over to ben", "not yours to decide")
	u.post(page, "decision", "approved", "revision", "1").want(t, http.StatusForbidden)
	g.wantState(id, approval.Pending)

	id, page = hold(approval.Low)
	u.post(page, "decision", "approved", "revision", "1").want(t, http.StatusOK)
	u.get("/grants").want(t, http.StatusOK, "No grants")
	u.post(page+"/cancel").want(t, http.StatusOK, "withdrawn")
	g.wantState(id, approval.Cancelled)

	_, page = hold(approval.Medium)
	u.post(page, "decision", "approved", "revision", "1", "scope", "session")
	revoke := u.get("/grants").want(t, http.StatusOK, "only in run-1").matches(`action="(/grants/\w+/revoke)"`)
	u.post(revoke[0]).want(t, http.StatusOK, "The grant is revoked", "No grants")

	id, page = hold(approval.Medium)
	g.Skip(9 * time.Hour)
	u.post(page, "decision", "approved", "revision", "1").want(t, http.StatusConflict, "The time to decide is over")
	u.get("/dead-letters").want(t, http.StatusOK, id)
}

func TestABadEditLosesNothing(t *testing.T) {
	g := newTeam(t, busySettings)
	u := g.signIn("ana")
	r := g.propose(call("send_email", `{"to":"ops@example.com","copies":1}`, approval.High))
	page := "/requests/" + r.ID + "/edit"
	u.post(page, "revision", "1", "p0", "typed@example.com", "p1", `2,"extra":3`).want(t, http.StatusBadRequest, "parameters copies", "typed@example.com")
	u.post(page, "revision", "1", "p0", "all@example.com", "p1", "1").want(t, http.StatusForbidden, "no-mass-mail", "all@example.com")
	u.post(page+"?as=json", "revision", "1", "p0", `{"to":"a","to":"b"}`).want(t, http.StatusBadRequest, "repeated key")
	u.post(page+"?as=json", "revision", "1", "p0", `{"to":"ops@example.com","copies":"1","cc":18446744073709551615}`).want(t, http.StatusOK,
		"<ins>18446744073709551615</ins>", "<del>1</del><ins>&#34;1&#34;</ins>")
	u.post(page, "revision", "1", "p0", "late@example.com", "p1", "1").want(t, http.StatusConflict, "edited while you were looking", "late@example.com")
	if got := g.wantState(r.ID, approval.Pending).Revision; got != 2 {
		t.Errorf("the request is at revision %d", got)
	}
}

func TestWarningsAreOnEveryPage(t *testing.T) {
	g := newTeam(t, busySettings)
	pages := busy(g)
	g.SetSettings("levels: {critical: {quorum: 9}}")
	unreachable := g.propose(shell("touch x", approval.Critical))
	g.SetSettings("observe_only: true")
	u := g.signIn("admin")
	u.post("/executions/pause-all")
	delete(pages, "sign-in")
	for _, path := range pages {
		a := u.get(path, "Accept-Language", "fr-CH, zh-CN;q=0.9, en;q=0.8")
		a.want(t, map[bool]int{true: http.StatusNotFound, false: http.StatusOK}[path == "/nowhere"], "仅观察模式：当前", "admin 已暂停所有智能体")
	}
	for _, path := range []string{"/", "/requests/" + unreachable.ID} {
		u.get(path).want(t, http.StatusOK, "This needs 9 different people")
	}
	u.post("/executions/resume-all").want(t, http.StatusOK, "Resumed", "!has paused")
}

func TestTheAuditPageVerifiesAndExports(t *testing.T) {
	g := newTeam(t, "")
	for i := range 60 {
		g.propose(shell(fmt.Sprint("touch file-", i), approval.High))
	}
	u := g.signIn("ana")
	head := must(audit.OpenCheckpoint(must(g.ana.AuditCheckpoint(t.Context()))(t), must(g.ana.AuditKey(t.Context()))(t)))(t)
	first := u.get("/audit").want(t, http.StatusOK, fmt.Sprintf("all %d events", head.Position))
	second := u.get(first.matches(`rel="next" href="([^"]+)"`)[0])
	if n := len(first.matches(`<span>#(\d+)`)) + len(second.matches(`<span>#(\d+)`)); int64(n) != head.Position {
		t.Errorf("two pages list %d of %d events", n, head.Position)
	}

	db := database(t, g)
	must(db.Exec(`DELETE FROM events WHERE seq = $1`, head.Position))(t)
	u.get("/audit").want(t, http.StatusOK, "does not verify", "the chain ends here")
	must(db.Exec(`UPDATE events SET line = replace(line, 'touch', 'tough') WHERE seq = 40`))(t)
	u.get("/audit").want(t, http.StatusOK, "does not verify", "position 40")
}

func TestManagingPeopleAndAgents(t *testing.T) {
	g := newTeam(t, "")
	admin, ana := g.signIn("admin"), g.signIn("ana")
	secret := func(a answer) string { return a.want(t, http.StatusOK).matches(`id="secret">([^<]+)`)[0] }

	invitation := secret(admin.post("/people", "name", "王芳", "role", "approver", "groups", "ops， dba"))
	newUserAgent(t, g.URL).redeem(invitation).want(t, http.StatusOK, "<span>王芳</span>")
	admin.get("/people/王芳").want(t, http.StatusOK, `value="ops, dba"`)

	agent := client.New(g.URL, secret(admin.post("/people", "name", "ci", "role", "agent", "environment", "prod", "owner", "ana")))
	admin.post("/people/ci", "role", "agent", "environment", "staging", "owner", "ben").want(t, http.StatusOK, "Saved")
	if me := must(agent.Me(t.Context()))(t); me.Environment != approval.Staging || me.Owner != "ben" {
		t.Errorf("the agent is %+v", me)
	}
	admin.post("/people", "name", "ci", "role", "agent").want(t, http.StatusOK, "already in use")

	ana.post("/people/ana", "role", "admin").want(t, http.StatusOK, "only an admin")
	ana.post("/people/ben/link").want(t, http.StatusForbidden)
	ana.post("/people/ben/rotate").want(t, http.StatusForbidden)
	must(client.New(g.URL, secret(ana.post("/people/ana/rotate"))).Me(t.Context()))(t)
	admin.post("/people/ana/revoke", "successor", "ben").want(t, http.StatusOK, "Access is revoked")
	if e := g.lastEvent(approval.EventPrincipalOffboarded); e.Detail["successor"] != "ben" {
		t.Errorf("the log has %+v", e)
	}
}

func TestTryingACommandRecordsNothing(t *testing.T) {
	g := newTeam(t, "")
	u := g.signIn("ana")
	u.post("/policy", "text", "ls -l").want(t, http.StatusOK, `"state allow"`)
	u.post("/policy", "text", "DROP TABLE users", "tool", "sql", "environment", "prod").want(t, http.StatusOK, `"state ask"`, "Approvals needed: 2")
	u.post("/policy", "text", "ls", "agent", "nobody").want(t, http.StatusNotFound)
	u.get("/history").want(t, http.StatusOK, "No calls yet")
}

func TestEveryWordThatIsUsedExists(t *testing.T) {
	var keys []string
	used := regexp.MustCompile(`(?:\bt|Label\(|, nil,|, err,|refusal\{[\w.]+,) ?"([a-z]+\.[\w-]+)"`)
	for _, file := range slices.Concat(must(filepath.Glob("templates/*.html"))(t), must(filepath.Glob("*.go"))(t)) {
		for _, m := range used.FindAllStringSubmatch(string(must(os.ReadFile(file))(t)), -1) {
			keys = append(keys, m[1])
		}
	}
	for kind, names := range map[string][]string{
		"state": slices.Concat(approval.Pending.Names(), approval.Paused.Names(), approval.Ask.Names()),
		"means": slices.DeleteFunc(approval.Pending.Names(), func(s string) bool { return s == "pending" }),
		"risk":  approval.Low.Names(), "scope": approval.Once.Names(), "role": approval.RoleAdmin.Names(),
	} {
		for _, name := range names {
			keys = append(keys, kind+"."+name)
		}
	}
	if len(keys) < 200 {
		t.Fatalf("found only %d keys", len(keys))
	}
	for _, key := range keys {
		if phrase.Chinese.Label(key) == key {
			t.Errorf("there is no phrase %s", key)
		}
	}
}
