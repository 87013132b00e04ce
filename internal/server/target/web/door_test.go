package web_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

const key, pathKey, queryKey = "real-k3y-of-the-gate", "T0pathKey0123456789", "query-secret"

// A world is a gate in front of an API that records what it gets.
type world struct {
	*testing.T
	gate       *gatetest.Gate
	api        *httptest.Server
	token      string
	agent, ana *client.Client
	logFile    string

	mu  sync.Mutex
	got []received
}

type received struct {
	*http.Request
	body string
}

func newWorld(t *testing.T, answer http.HandlerFunc) *world {
	w := &world{T: t, logFile: filepath.Join(t.TempDir(), "log")}
	w.api = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		w.got = append(w.got, received{r, string(body)})
		w.mu.Unlock()
		if answer != nil {
			answer(out, r)
		}
	}))
	t.Cleanup(w.api.Close)
	log, err := os.Create(w.logFile)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	w.gate = gatetest.New(t, w.settings("bot, 'group:etl'"), func(o *server.Options) { o.Log = slog.New(slog.NewTextHandler(log, nil)) })
	w.token = w.gate.AddAgent("bot")
	w.agent, w.ana = client.New(w.gate.URL, w.token), client.New(w.gate.URL, w.gate.AddPerson("ana"))
	return w
}

func (w *world) settings(agents string) string {
	return fmt.Sprintf(`
levels: {critical: {quorum: 1}}
rules:
  - {name: small, when: 'target == "pay" && (parameters.body?.amount ?? 99) <= 5', then: allow}
  - {name: no-admin, when: 'tool == "http" && parameters.url contains "/admin"', then: deny}
targets:
  pay: {http: "%[1]s/v1/", headers: {Authorization: "Bearer %[3]s", Api-Version: "2024-06-20"}, agents: [%[2]s]}
  chat: {http: "%[1]s/hooks/%[4]s?token=%[5]s", agents: [bot]}
`, w.api.URL, agents, key, pathKey, queryKey)
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes a request that does not wait for people, unless a header says so. Its path is sent as it is written.
func (w *world) send(method, path, body string, header ...string) reply {
	r, _ := http.NewRequestWithContext(w.Context(), method, w.gate.URL, strings.NewReader(body))
	r.URL.Opaque = "/targets/" + path
	header = append([]string{"Authorization", "Bearer " + w.token, "Fermata-Wait", "0s", "Content-Type", "application/json"}, header...)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	r.Close = true
	answer, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		w.Error(err)
		return reply{}
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	return reply{answer.StatusCode, answer.Header, string(text)}
}

func (w *world) want(r reply, status, arrived int) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.status != status || len(w.got) != arrived {
		w.Fatalf("got %d %s with %d requests at the target, want %d with %d", r.status, r.body, len(w.got), status, arrived)
	}
}

func (w *world) last() received {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.got[len(w.got)-1]
}

func (w *world) request(r reply) *approval.Request {
	w.Helper()
	request, err := w.ana.Get(w.Context(), r.header.Get("Fermata-Request-Id"))
	if err != nil {
		w.Fatal(err)
	}
	return request
}

func (w *world) decide(r reply, d approval.Decision) {
	w.Helper()
	if _, err := w.ana.Decide(w.Context(), w.request(r).ID, d); err != nil {
		w.Fatal(err)
	}
}

var yes = approval.Decision{Decision: approval.Approve}

func TestAHeldRequestIsSentOnceAsItWasShown(t *testing.T) {
	const body = "{ \"amount\": 9007199254740993,\n  \"password\": \"hunter2-hunter2\" }"
	w := newWorld(t, nil)
	held := w.send("POST", "pay/refunds", body, "Idempotency-Key", "1", "X-Stainless-Retry-Count", "0", "Account", "a1")
	w.want(held, 409, 0)
	shown := w.request(held)
	if text := string(shown.Parameters); !strings.Contains(held.body, `"PENDING"`) || held.header.Get("Retry-After") == "" || shown.RiskLevel != approval.Critical ||
		!strings.Contains(text, "9007199254740993") || !strings.Contains(text, `"Account":"a1"`) || strings.Contains(text, "hunter2") {
		t.Fatalf("%+v shows %s at %s", held, text, shown.RiskLevel)
	}
	w.decide(held, yes)
	w.gate.Restart()
	w.want(w.send("POST", "pay/refunds", body, "Account", "a2"), 409, 0)

	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			w.send("POST", "pay/refunds", body, "Idempotency-Key", "2", "X-Stainless-Retry-Count", "1", "Account", "a1")
		})
	}
	group.Wait()
	w.want(w.send("POST", "pay/refunds", body, "Account", "a1"), 409, 1)
	if got := w.last(); got.body != body || got.URL.Path != "/v1/refunds" || got.Header.Get("Authorization") != "Bearer "+key || got.Header.Get("Idempotency-Key") != "2" {
		t.Errorf("the target got %s %v %s", got.URL, got.Header, got.body)
	}
	if r := w.request(held); r.State != approval.Completed || r.Target != "pay" || r.Environment != approval.Prod {
		t.Errorf("%+v", r)
	}
}

func TestAWaitingRequestGetsTheEditOrTheReason(t *testing.T) {
	w := newWorld(t, nil)
	edit := func(url string) approval.Decision {
		return approval.Decision{Decision: approval.Approve, Parameters: fmt.Appendf(nil, `{"method":"POST","url":%q,"body":{"amount":60}}`, w.api.URL+url)}
	}
	for i, c := range []struct {
		decision        approval.Decision
		status, arrived int
		says            string
	}{
		{approval.Decision{Decision: approval.Reject, Reason: "too much"}, 403, 0, "too much"},
		{edit("/v10/refunds"), 403, 0, "stay below"},
		{edit("/v1/../refunds"), 403, 0, "stay below"},
		{edit("/v1/refunds"), 200, 1, "ana edited"},
	} {
		body := fmt.Sprintf(`{"amount":%d}`, 600+i)
		held, done := w.send("POST", "pay/refunds", body), make(chan reply)
		go func() { done <- w.send("POST", "pay/refunds", body, "Fermata-Wait", "50s") }()
		w.decide(held, c.decision)
		r := <-done
		if w.want(r, c.status, c.arrived); !strings.Contains(r.body+r.header.Get("Fermata-Edited"), c.says) {
			t.Errorf("%+v does not say %q", r, c.says)
		}
	}
	if got := w.last(); got.body != `{"amount":60}` {
		t.Errorf("the target got %s", got.body)
	}
}

func TestOnlyTheGateRunsATargetsCall(t *testing.T) {
	w := newWorld(t, nil)
	held := w.send("DELETE", "pay/things/1", "")
	w.decide(held, yes)
	r := w.request(held)
	_, claimed := w.agent.Claim(t.Context(), r.ID, approval.Claim{ClaimToken: "t"})
	_, reported := w.agent.Report(t.Context(), r.ID, approval.Report{ClaimToken: "t", OK: new(true)})
	_, forged := w.agent.Propose(t.Context(), approval.Call{Action: r.Action, Parameters: r.Parameters, Target: "pay"})
	own, err := w.agent.Propose(t.Context(), approval.Call{Action: r.Action, Parameters: r.Parameters, Environment: approval.Prod})
	if claimed == nil || reported == nil || forged == nil || err != nil || own.ID == r.ID || own.Like == r.Like {
		t.Fatalf("%v; %v; %v; %+v, %v", claimed, reported, forged, own, err)
	}
	w.want(w.send("DELETE", "pay/things/1", ""), 200, 1)
	read := w.request(w.send("GET", "pay/things", ""))
	if _, err := w.agent.Report(t.Context(), read.ID, approval.Report{OK: new(false)}); err == nil {
		t.Error("the agent reported on an allowed call")
	}
}

func TestNothingReachesATargetUnjudged(t *testing.T) {
	w := newWorld(t, nil)
	as := func(token string) reply { return w.send("GET", "pay/things", "", "Authorization", "Bearer "+token) }
	w.want(as("wrong"), 401, 0)
	w.want(as(w.gate.AdminToken), 403, 0)
	w.want(as(w.gate.AddAgent("stranger")), 403, 0)
	w.want(w.send("GET", "nothing/things", ""), 403, 0)
	w.want(w.send("GET", "pay/%61dmin", ""), 403, 0)
	w.want(w.send("TRACE", "pay/things", ""), 400, 0)
	w.want(w.send("GET", "pay/things?t="+w.token, ""), 400, 0)
	w.want(w.send("GET", "chat?token=mine", ""), 400, 0)
	w.want(w.send("POST", "pay/things", "x", "Content-Encoding", "gzip"), 400, 0)
	w.want(w.send("POST", "pay/things", strings.Repeat("x", 2<<20+1)), 413, 0)
	w.want(w.send("POST", "pay/refunds", `{"amount":1,"amount":600}`), 409, 0)
	for _, path := range []string{
		"..", "../x", "a/../../x", "%2e%2e/x", ".%2E%2fx", "%252e%252e%252fx", "..%5cx", "..;/x", "..%20/x", "/x", "%c0%ae%c0%ae/x",
		"%ef%bc%8e%ef%bc%8e/x", "%25u002e%25u002e/x", "x%00", "x%0d%0aHost:%20y", "%25252525252e", "./x",
	} {
		if r := w.send("GET", "pay/"+path, ""); r.status != 400 {
			t.Errorf("%s: %+v", path, r)
		}
	}
	w.want(as(w.gate.Add(approval.Principal{Name: "loader", Role: approval.RoleAgent, Groups: []string{"etl"}})), 200, 1)
	w.want(w.send("POST", "pay/refunds", `{"amount":5}`), 200, 2)
	w.want(w.send("GET", "pay/projects/a%2Fb/caf%C3%A9/.env.example/100%25?q=a+b&x=..", "",
		"X-HTTP-Method-Override", "DELETE", "X_Original_URL", "/x", "X-Forwarded-Host", "x", "Cookie", "a=b", "X-Api-Key", w.token, "api-version", "1"), 200, 3)
	if got := w.last(); got.RequestURI != "/v1/projects/a%2Fb/caf%C3%A9/.env.example/100%25?q=a+b&x=.." || len(got.Header) != 5 || got.Header.Get("Api-Version") != "2024-06-20" {
		t.Errorf("the target got %s with %v", got.RequestURI, got.Header)
	}

	held := w.send("DELETE", "pay/things/1", "")
	w.decide(held, yes)
	if err := w.ana.PauseAll(t.Context()); err != nil {
		t.Fatal(err)
	}
	w.want(w.send("DELETE", "pay/things/1", ""), 409, 3)
	w.want(w.send("GET", "pay/things", ""), 409, 3)
	w.gate.SetSettings(w.settings(""))
	w.want(w.send("DELETE", "pay/things/1", ""), 403, 3)
}

func TestRedirectsAndLinksLeadOnlyThroughTheDoor(t *testing.T) {
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "<http://"+r.Host+`/v1/things?page=2>; rel="next"`)
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.WriteHeader(http.StatusFound)
	})
	for i, to := range []string{"/v10/x", "/v1/../x", "//elsewhere.invalid/v1/x", "/v1/%252e%252e/x"} {
		w.want(w.send("GET", "pay/things?to="+to, ""), 502, i+1)
	}
	r := w.send("GET", "pay/things/1?to=2", "")
	if w.want(r, 302, 5); r.header.Get("Location") != "/targets/pay/things/2" || r.header.Get("Link") != `</targets/pay/things?page=2>; rel="next"` {
		t.Errorf("%v", r.header)
	}
}

func TestAChangeWithNoAnswerIsUnknownAndIsNotSentAgain(t *testing.T) {
	w := newWorld(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			panic(http.ErrAbortHandler)
		}
	})
	w.want(w.send("GET", "pay/things", ""), 200, 1) // leaves a connection open
	held := w.send("PUT", "pay/things/1", "{}")
	w.decide(held, yes)
	w.want(w.send("PUT", "pay/things/1", "{}", "Idempotency-Key", "1"), 502, 2)
	w.gate.Advance(2 * time.Minute)
	again := w.send("PUT", "pay/things/1", "{}")
	if w.want(again, 409, 2); w.request(held).State != approval.Unknown || len(w.request(again).Notes) == 0 {
		t.Errorf("it is %s, and the repeat has the notes %v", w.request(held).State, w.request(again).Notes)
	}
}

func TestATargetsCredentialsNeverLeaveTheGate(t *testing.T) {
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		echo := r.RequestURI + " " + r.Header.Get("Authorization") + " " + r.Header.Get("Api-Version")
		w.Header().Set("X-Echo", echo)
		w.Header().Set("Set-Cookie", "session="+key)
		w.WriteHeader(http.StatusUnauthorized)
		for _, c := range []byte(echo) {
			_, _ = w.Write([]byte{c})
			_ = http.NewResponseController(w).Flush()
		}
	})
	var seen bytes.Buffer
	note := func(r reply) reply {
		fmt.Fprintln(&seen, r)
		return r
	}
	if r := note(w.send("GET", "pay/things", "")); r.body != "/v1/things Bearer "+strings.Repeat("*", len(key))+" 2024-06-20" {
		t.Errorf("%+v", r)
	}
	w.decide(note(w.send("POST", "chat?a=b", "{}")), yes)
	if w.want(note(w.send("POST", "chat?a=b", "{}")), 401, 2); w.last().RequestURI != "/hooks/"+pathKey+"?a=b&token="+queryKey {
		t.Errorf("the target got %s", w.last().RequestURI)
	}
	get := func(path string) {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, w.gate.URL+path, nil)
		r.Header.Set("Authorization", "Bearer "+w.gate.AdminToken)
		answer, err := http.DefaultClient.Do(r)
		if err != nil || answer.StatusCode != http.StatusOK {
			t.Fatalf("%s: %v, %v", path, answer, err)
		}
		defer answer.Body.Close()
		_, _ = seen.ReadFrom(answer.Body)
	}
	get("/v1/targets")
	w.api.Close()
	w.want(note(w.send("GET", "chat", "")), 502, 4)
	for _, path := range []string{"/v1/targets", "/v1/requests", "/v1/policy", "/v1/audit/export"} {
		get(path)
	}
	w.gate.Stop()
	files, _ := filepath.Glob(filepath.Join(w.gate.Options.DataDir, "*"))
	for _, file := range append(files, w.logFile) {
		data, _ := os.ReadFile(file)
		seen.Write(data)
	}
	for text, want := range map[string]bool{key: false, pathKey: false, queryKey: false, "refuses the gate's credentials": true, "gave no answer": true, "SQLite format": true} {
		if bytes.Contains(seen.Bytes(), []byte(text)) != want {
			t.Errorf("%q seen: %t", text, !want)
		}
	}
}
