package api_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

type answer struct {
	status int
	media  string
	body   string
}

func send(t *testing.T, g *gatetest.Gate, token, pattern, body string) answer {
	t.Helper()
	method, path, _ := strings.Cut(pattern, " ")
	req, err := http.NewRequestWithContext(t.Context(), method, g.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	a := answer{status: resp.StatusCode, media: resp.Header.Get("Content-Type")}
	if a.media != "text/event-stream" {
		data, err := io.ReadAll(resp.Body)
		if err != nil {
			t.Fatal(err)
		}
		a.body = string(data)
	}
	return a
}

func decode[T any](t *testing.T, a answer) (v T) {
	t.Helper()
	if err := wire.Unmarshal([]byte(a.body), &v); err != nil {
		t.Fatalf("%v in %s", err, a.body)
	}
	return v
}

func TestTheFullestCallIsUnderstood(t *testing.T) {
	g := gatetest.New(t, "")
	bot := g.AddAgent("bot")
	const call = `{
		"action": {"tool_name": "sql", "description": "Drop an old temporary table"},
		"parameters": {"query": "DROP TABLE tmp_backup", "id": 18446744073709551617, "price": 1.10},
		"execution_id": "run-7", "idempotency_key": "run-7/step-3", "call_id": "c", "labels": {"domain": "billing"},
		"environment": "PROD", "workspace": {"cwd": "/srv/app", "root": "/srv/app", "home": "/home/app"},
		"risk_level": "HIGH_RISK", "action_type": "WRITE", "blast_radius": "SINGLE_RESOURCE",
		"proposed_by": {"agent_id": "cleanup-3", "agent_name": "Table cleanup", "agent_version": "2.3"},
		"delegated_by": "planner-1", "param_summary": "one table",
		"context_window": {"reasoning": "r", "relevant_tool_outputs": [{}], "risk_justification": "j",
			"conversation_snippet": "s", "original_user_request": "u"},
		"deadline": "2999-01-05T10:00:00Z", "timeout_secs": 60,
		"fallback_on_timeout": "Escalate", "fallback_on_reject": "notify",
		"escalation_chain": ["lead"], "modification_allowed": true, "checkpoint": {"any": "JSON"}}`
	for _, status := range []int{http.StatusCreated, http.StatusOK} {
		got := send(t, g, bot, "POST /v1/requests", call)
		for _, want := range []string{
			`"state":"pending"`, `"risk_level":"critical"`, `"quorum":2`, `"revision":1`, `"outcome":null`, `"approvals":[]`,
			`"assignees":["admin"]`, `"escalation_level":0`, `"whitelist_hit":false`, `"fallback_on_timeout":"auto_deny"`,
			`18446744073709551617`, `1.10`, `"delegation_chain":[{"agent_id":"planner-1"}]`,
		} {
			if got.status != status || !strings.Contains(got.body, want) {
				t.Fatalf("want %d with %s, got %+v", status, want, got)
			}
		}
	}
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	g := gatetest.New(t, "")
	bot := g.AddAgent("bot")
	const start = `{"action":{"tool_name":"frobnicate"},"parameters":`
	request := "/v1/requests/" + decode[approval.Request](t, send(t, g, bot, "POST /v1/requests", start+`{}}`)).ID
	before := send(t, g, g.AdminToken, "GET /v1/audit/checkpoint", "")

	for _, c := range []struct {
		token, pattern, body string
		status               int
		cause                string
	}{
		{bot, "POST /v1/requests", start, 400, "broken JSON"},
		{bot, "POST /v1/requests", start + `{}} {}`, 400, "broken JSON"},
		{bot, "POST /v1/requests", start + "{\"a\":\"\xff\"}}", 400, "UTF-8"},
		{bot, "POST /v1/requests", `[]`, 400, "expected an object"},
		{bot, "POST /v1/requests", ``, 400, "tool_name"},
		{bot, "POST /v1/requests", start + `"ls"}`, 400, "JSON object"},
		{bot, "POST /v1/requests", start + `null}`, 400, "JSON object"},
		{bot, "POST /v1/requests", start + `{},"risk":"low"}`, 400, `"/risk": unknown key`},
		{bot, "POST /v1/requests", start + `{},"Parameters":{}}`, 400, "unknown key"},
		{bot, "POST /v1/requests", start + `{"a":1,"a":2}}`, 400, `"/parameters/a": repeated key`},
		{bot, "POST /v1/requests", start + `{},"environment":"live"}`, 400, "dev, staging, prod"},
		{bot, "POST /v1/requests", start + `{},"execution_id":"a\u0000"}`, 400, "execution_id"},
		{bot, "POST /v1/requests", start + `{"b":1},"timeout_secs":-1}`, 400, "timeout_secs"},
		{bot, "POST /v1/requests", start + `{"b":1},"timeout_secs": 0}`, 400, `"/timeout_secs": must be 1 or more`},
		{bot, "POST " + request + "/claim", `{"claim_token":"t","lease_secs":0}`, 400, "lease_secs"},
		{g.AdminToken, "POST " + request + "/decision", `{"decision":"approve","revision":0}`, 400, "revision"},
		{bot, "POST /v1/requests", start + `{"b":1},"deadline":"2001-01-01T00:00:00Z"}`, 400, "has passed"},
		{bot, "POST /v1/requests", start + `{"a":` + strings.Repeat("[", 63) + strings.Repeat("]", 63) + `}}`, 400, "64 levels"},
		{bot, "POST /v1/requests", start + `{"a":"` + strings.Repeat("x", wire.MaxBody) + `"}}`, 413, "4 MiB"},
		{bot, "POST " + request + "/claim", `{}`, 400, "claim_token"},
		{bot, "POST " + request + "/result", `{"claim_token":"t"}`, 400, "ok is required"},
		{bot, "GET " + request + "?wait=2m", ``, 400, "60s"},
		{bot, "GET /v1/requests?state=waiting", ``, 400, "unknown state"},
		{bot, "GET /v1/requests?stat=pending", ``, 400, `"stat"`},
		{bot, "GET /v1/requests?limit=1001", ``, 400, "limit"},
		{bot, "GET /v1/requests?cursor=x", ``, 400, "cursor"},
		{bot, "GET /v1/nothing", ``, 404, "no such route"},
		{bot, "DELETE " + request, ``, 405, "GET"},
		{g.AdminToken, "POST " + request + "/decision", `{"decision":"maybe"}`, 400, `unknown decision "maybe"`},
		{g.AdminToken, "POST " + request + "/decision", `{}`, 400, "decision is required"},
		{g.AdminToken, "POST " + request + "/decision", `{"decision":"reject","decision":"approve"}`, 400, "repeated key"},
		{g.AdminToken, "POST " + request + "/decision", `{"decision":"modify"}`, 400, "needs parameters"},
		{g.AdminToken, "POST " + request + "/decision", `{"decision":"approve","scope":"always"}`, 400, "unknown scope"},
		{g.AdminToken, "POST /v1/principals", `{"name":"x"}`, 400, "role is required"},
	} {
		got := send(t, g, c.token, c.pattern, c.body)
		p := decode[approval.Problem](t, got)
		if got.status != c.status || p.Status != c.status || p.Code == "" || got.media != "application/problem+json" || !strings.Contains(p.Detail, c.cause) {
			t.Errorf("%s %.80s: got %+v, want %d naming %q", c.pattern, c.body, got, c.status, c.cause)
		}
	}
	if after := send(t, g, g.AdminToken, "GET /v1/audit/checkpoint", ""); after != before {
		t.Errorf("the log moved from %q to %q", before.body, after.body)
	}
	if got := send(t, g, bot, "POST /v1/requests", start+`{"a":`+strings.Repeat("[", 62)+strings.Repeat("]", 62)+`,"b":{}}}`); got.status != http.StatusCreated {
		t.Errorf("64 levels: %+v", got)
	}
}

func TestAClientThatWritesBeforeItReadsHearsThatItsBodyIsTooLarge(t *testing.T) {
	g := gatetest.New(t, "")
	conn, err := net.Dial("tcp", g.Options.Listen)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	body := strings.Repeat("x", 4*wire.MaxBody)
	if _, err := fmt.Fprintf(conn, "POST /v1/requests HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		g.AddAgent("bot"), len(body), body); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(conn); err != nil || !strings.Contains(string(got), "TOO_LARGE") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestListsArePaged(t *testing.T) {
	g := gatetest.New(t, "")
	bot := g.AddAgent("bot")
	var want, got []string
	for _, n := range "12345" {
		body := `{"action":{"tool_name":"frobnicate"},"parameters":{"n":` + string(n) + `}}`
		want = slices.Insert(want, 0, decode[approval.Request](t, send(t, g, bot, "POST /v1/requests", body)).ID)
	}
	for cursor, pages := "", 0; pages < 3; pages++ {
		page := decode[approval.Page[approval.Request]](t, send(t, g, bot, "GET /v1/requests?state=PENDING&limit=2&cursor="+cursor, ""))
		for _, r := range page.Items {
			got = append(got, r.ID)
		}
		if cursor = page.Next; (cursor == "") != (pages == 2) {
			t.Fatalf("page %d ends with the cursor %q", pages, cursor)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
