package api_test

import (
	"bufio"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// A route is a line of the table. The table comes from the served document, so a new route is in it at once.
type route struct{ method, path, who string }

func routes(t *testing.T, g *gatetest.Gate) (all []route) {
	t.Helper()
	document := decode[struct {
		Paths map[string]map[string]struct {
			Who string `json:"x-who"`
		} `json:"paths"`
	}](t, send(t, g, "", "GET /openapi.json", ""))
	for path, operations := range document.Paths {
		for method, op := range operations {
			all = append(all, route{strings.ToUpper(method), path, op.Who})
		}
	}
	if len(all) < 40 {
		t.Fatalf("the document has only %d routes", len(all))
	}
	return append(all, route{"GET", "/metrics", "overseer"})
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

func (r route) at(id string) string { return r.method + " " + placeholder.ReplaceAllString(r.path, id) }

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	for _, teams := range [][]string{nil, {"db"}} {
		g := gatetest.New(t, "")
		tokens := map[string]string{
			"admin":    g.AdminToken,
			"auditor":  g.Add(approval.Principal{Name: "kim", Role: approval.RoleAuditor}),
			"approver": g.Add(approval.Principal{Name: "ana", Role: approval.RoleApprover, Teams: teams}),
			"agent":    g.Add(approval.Principal{Name: "bot", Role: approval.RoleAgent, Teams: teams}),
		}
		admitted := map[string][]string{
			"admin":    {"admin"},
			"overseer": {"admin", "auditor"},
			"person":   {"admin", "auditor", "approver"},
			"agent":    {"agent"},
			"any":      {"admin", "auditor", "approver", "agent"},
		}
		if teams == nil {
			admitted["overseer"] = admitted["person"]
		}
		for _, r := range routes(t, g) {
			pattern := r.at("nosuch")
			for _, token := range []string{"", "wrong"} {
				if got := send(t, g, token, pattern, ""); got.status != http.StatusUnauthorized {
					t.Errorf("%s with the token %q: %+v", pattern, token, got)
				}
			}
			for role, token := range tokens {
				want := slices.Contains(admitted[r.who], role)
				if role == "auditor" && r.method != "GET" {
					want = r.path == "/v1/sign-in-links"
				}
				if got := send(t, g, token, pattern, ""); (got.status != http.StatusForbidden) != want || got.status >= 500 {
					t.Errorf("with the teams %v, %s is for %s, and an %s got %+v", teams, pattern, r.who, role, got)
				}
			}
			send(t, g, g.AdminToken, "POST /v1/resume", "") // or the admin's pause would make another route refuse
		}
		for _, open := range []string{"GET /healthz", "GET /readyz"} {
			if got := send(t, g, "", open, ""); got.status != http.StatusOK {
				t.Errorf("%s: %+v", open, got)
			}
		}
	}
}

// leaveTraces has an agent leave a record of every kind, and returns their ids. All else about them has its name in it.
func leaveTraces(t *testing.T, g *gatetest.Gate, name, token string) (ids []string) {
	t.Helper()
	do := func(token, pattern, body string) answer {
		t.Helper()
		got := send(t, g, token, pattern, strings.ReplaceAll(body, "NAME", name))
		if got.status >= 300 {
			t.Fatalf("%s: %+v", pattern, got)
		}
		return got
	}
	propose := func(tool, more string) string {
		body := `{"action":{"tool_name":"` + tool + `"},"parameters":{"of":"NAME"},"execution_id":"NAME-run"` + more + `}`
		ids = append(ids, decode[approval.Request](t, do(token, "POST /v1/requests", body)).ID)
		return ids[len(ids)-1]
	}
	propose("list_things", "")
	propose("frobnicate", "")
	propose("twiddle", `,"timeout_secs":1`)
	g.Advance(time.Second)
	do(g.AdminToken, "POST /v1/requests/"+propose("wibble", "")+"/decision", `{"decision":"approve","scope":"remember"}`)
	do(token, "POST /v1/reviews", `{"execution_id":"NAME-run","title":"NAME","files":[{"path":"a","base":null,"proposed":"NAME"}]}`)
	do(token, "POST /v1/tee-reports", `{"tee":"t","suspected":1,"record":{"id":"1","reviewer":"dsh/sections","verdict":"allow","ending":"stop","reasoning":"NAME"}}`)
	do(g.AdminToken, "POST /v1/executions/"+name+"-run/pause", "")
	for _, list := range []string{"reviews", "grants", "auto-reviews"} {
		ids = append(ids, decode[approval.Page[struct {
			ID string `json:"id"`
		}]](t, do(g.AdminToken, "GET /v1/"+list, "")).Items[0].ID)
	}
	return append(ids, name+"-run", name)
}

// A hidden record must answer exactly as one that does not exist, on every route, and no list may name it.
func TestEveryRouteHidesAnotherTeam(t *testing.T) {
	bodies := map[string]string{
		"decision": `{"decision":"approve"}`, "hand-over": `{"to":"admin"}`, "decisions": `{"items":[{"id":"1","decision":"accept"}]}`,
		"approve": `{"decision":"approve","request_id":"ID"}`, "claim": `{"claim_token":"t"}`, "result": `{"claim_token":"t","ok":true}`,
	}
	for name, settings := range map[string]string{"auto-reviews in memory": "", "auto-reviews kept": "auto_review: {keep: 24h}"} {
		t.Run(name, func(t *testing.T) {
			gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
				g := gatetest.New(t, settings, db)
				add := func(name string, role approval.Role, teams ...string) string {
					return g.Add(approval.Principal{Name: name, Role: role, Teams: teams})
				}
				insiders := []string{add("dan", approval.RoleApprover, "DB", "web"), add("kim", approval.RoleAuditor), g.AdminToken}
				outsiders := map[string]string{
					"another team": add("fay", approval.RoleApprover, "finance"), "no team": add("ned", approval.RoleApprover),
					"an agent of the team": add("twin", approval.RoleAgent, "db"),
				}
				hidden := leaveTraces(t, g, "sqlbot", add("sqlbot", approval.RoleAgent, "db"))
				leaveTraces(t, g, "freebot", add("freebot", approval.RoleAgent))
				before := send(t, g, g.AdminToken, "GET /v1/audit/checkpoint", "")

				showing := 0
				for _, r := range routes(t, g) {
					if r.method == "GET" && !placeholder.MatchString(r.path) {
						shows := strings.Contains(read(t, g, g.AdminToken, r), "sqlbot")
						if shows {
							showing++
						}
						for _, token := range insiders {
							if r.who != "overseer" && r.who != "admin" && strings.Contains(read(t, g, token, r), "sqlbot") != shows {
								t.Errorf("%s hides the team's agent from someone who may see it", r.path)
							}
						}
						for who, token := range outsiders {
							got := read(t, g, token, r)
							if slices.ContainsFunc(hidden, func(id string) bool { return strings.Contains(got, id) }) {
								t.Errorf("%s shows it to someone in %s: %s", r.path, who, got)
							}
							if shows && r.who != "overseer" && who != "an agent of the team" && !strings.Contains(got, "freebot") {
								t.Errorf("%s hides the agent in no team from someone in %s: %s", r.path, who, got)
							}
						}
					}
					for _, id := range hidden {
						if !placeholder.MatchString(r.path) {
							break
						}
						body := bodies[r.path[strings.LastIndex(r.path, "/")+1:]]
						for _, id := range []string{id, id[:min(8, len(id))]} {
							unknown := strings.Repeat("q", len(id))
							for who, token := range outsiders {
								got := send(t, g, token, r.at(id), strings.ReplaceAll(body, "ID", id))
								want := send(t, g, token, r.at(unknown), strings.ReplaceAll(body, "ID", unknown))
								if want.body = strings.ReplaceAll(want.body, unknown, id); got != want {
									t.Errorf("%s, for someone in %s: got %+v, want %+v", r.at(id), who, got, want)
								}
							}
						}
					}
				}
				if showing < 11 {
					t.Errorf("only %d lists show the agent even to an admin", showing)
				}
				if after := send(t, g, g.AdminToken, "GET /v1/audit/checkpoint", ""); after != before {
					t.Errorf("outsiders moved the log from %q to %q", before.body, after.body)
				}
			})
		})
	}
}

// read returns the body of a GET. Of the event stream, that is its first message, which has the whole of a short log.
func read(t *testing.T, g *gatetest.Gate, token string, r route) string {
	t.Helper()
	if r.path != "/v1/events" {
		return send(t, g, token, r.at(""), "").body
	}
	req, _ := http.NewRequestWithContext(t.Context(), r.method, g.URL+r.path, nil)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Last-Event-ID", "0")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	// The log ends with the pause of the agent in no team, which every person sees. An agent sees neither's events.
	var seen strings.Builder
	person := decode[approval.Member](t, send(t, g, token, "GET /v1/me", "")).Person()
	for lines := bufio.NewReader(resp.Body); ; {
		line, err := lines.ReadString('\n')
		fmt.Fprint(&seen, line)
		if err != nil || !person && lines.Buffered() == 0 || strings.Contains(line, approval.EventPaused) && strings.Contains(line, "freebot") {
			return seen.String()
		}
	}
}
