package console_test

import (
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func TestMain(m *testing.M) { browsertest.Main(m) }

// A team is a gate with the approvers ana and ben, and the agent bot.
type team struct {
	*gatetest.Gate
	t                    testing.TB
	admin, ana, ben, bot *client.Client
}

func newTeam(t testing.TB, settings string, options ...func(*server.Options)) *team {
	g := gatetest.New(t, settings, options...)
	return &team{
		Gate: g, t: t, admin: client.New(g.URL, g.AdminToken), bot: client.New(g.URL, g.AddAgent("bot")),
		ana: client.New(g.URL, g.AddPerson("ana")), ben: client.New(g.URL, g.AddPerson("ben")),
	}
}

// must returns a function that ends a test on err, and else gives v.
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// call returns a call of at least some risk, which is always put to a person.
func call(tool, parameters string, risk approval.Risk) approval.Call {
	return approval.Call{
		Action: approval.Action{ToolName: tool}, Parameters: json.RawMessage(parameters), RiskLevel: risk, AlwaysAsk: true,
		ExecutionID: "run-1", Workspace: approval.Workspace{Cwd: "/srv/app", Root: "/srv/app", Home: "/home/app"},
	}
}

func shell(command string, risk approval.Risk) approval.Call {
	parameters, _ := wire.Marshal(map[string]string{"command": command})
	return call(approval.ToolShell, string(parameters), risk)
}

func (g *team) propose(c approval.Call) *approval.Request {
	g.t.Helper()
	return must(g.bot.Propose(g.t.Context(), c))(g.t)
}

func (g *team) wantState(id string, want approval.State) *approval.Request {
	g.t.Helper()
	r := must(g.bot.Get(g.t.Context(), id))(g.t)
	if r.State != want {
		g.t.Fatalf("the request is %s, want %s", r.State, want)
	}
	return r
}

// lastEvent returns the newest event of a type.
func (g *team) lastEvent(eventType string) (last approval.Event) {
	g.t.Helper()
	var log strings.Builder
	if err := g.admin.ExportAudit(g.t.Context(), &log); err != nil {
		g.t.Fatal(err)
	}
	for line := range strings.Lines(log.String()) {
		var e approval.Event
		if wire.Unmarshal([]byte(line), &e) == nil && e.Type == eventType {
			last = e
		}
	}
	return last
}

// A userAgent is a browser without scripts: it keeps cookies and follows redirects.
type userAgent struct {
	t    testing.TB
	base string
	http *http.Client
	csrf string
}

type answer struct {
	status int
	header http.Header
	url    *url.URL
	body   string
}

func newUserAgent(t testing.TB, base string) *userAgent {
	return &userAgent{t: t, base: base, http: &http.Client{Jar: must(cookiejar.New(nil))(t)}}
}

func (g *team) link(name string) string {
	g.t.Helper()
	return must(g.admin.SignInLink(g.t.Context(), approval.LinkOrder{Name: name}))(g.t).URL
}

func (g *team) signIn(name string) *userAgent {
	g.t.Helper()
	u := newUserAgent(g.t, g.URL)
	u.redeem(g.link(name)).want(g.t, http.StatusOK, "Inbox")
	return u
}

func (u *userAgent) redeem(link string) answer {
	u.t.Helper()
	parsed := must(url.Parse(link))(u.t)
	return u.post(parsed.RequestURI(), "secret", parsed.Fragment)
}

var csrfField = regexp.MustCompile(`name="csrf" value="(\w+)"`)

// do sends a request. Headers are pairs of name and value.
func (u *userAgent) do(method, path string, form url.Values, headers ...string) answer {
	u.t.Helper()
	r := must(http.NewRequestWithContext(u.t.Context(), method, u.base+path, strings.NewReader(form.Encode())))(u.t)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	response, err := u.http.Do(r)
	if err != nil {
		u.t.Fatal(err)
	}
	defer response.Body.Close()
	a := answer{response.StatusCode, response.Header, response.Request.URL, string(must(io.ReadAll(response.Body))(u.t))}
	if m := csrfField.FindStringSubmatch(a.body); m != nil {
		u.csrf = m[1]
	}
	return a
}

func (u *userAgent) get(path string, headers ...string) answer {
	u.t.Helper()
	return u.do(http.MethodGet, path, nil, headers...)
}

// post sends a form of pairs of name and value, with the session's token.
func (u *userAgent) post(path string, fields ...string) answer {
	u.t.Helper()
	form := url.Values{"csrf": {u.csrf}}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return u.do(http.MethodPost, path, form)
}

// want checks the status, and that the page has each text or, after a !, lacks it.
func (a answer) want(t testing.TB, status int, texts ...string) answer {
	t.Helper()
	_, main, _ := strings.Cut(a.body, "<main")
	if a.status != status {
		t.Fatalf("%s: status %d, want %d\n%.3000s", a.url.Path, a.status, status, main)
	}
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(a.body, text) == absent {
			t.Fatalf("%s: has %q is %t\n%.5000s", a.url.Path, text, absent, main)
		}
	}
	return a
}

// database opens the gate's SQLite file beside it.
func database(t testing.TB, g *team) *sql.DB {
	db := must(sql.Open("sqlite", "file:"+filepath.Join(g.Options.DataDir, server.DatabaseFile)+"?_pragma=busy_timeout(5000)"))(t)
	t.Cleanup(func() { db.Close() })
	return db
}

func count(t testing.TB, g *team, query string, args ...any) (n int) {
	t.Helper()
	if err := database(t, g).QueryRowContext(t.Context(), query, args...).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}
