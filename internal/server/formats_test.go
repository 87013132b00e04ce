package server_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/backup"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

var newFormat = flag.String("new-format", "", "a folder with only a fermata.yaml, to which this version adds a database and its answers")

// A snapshot is what a version knew of the database that it left in a folder
// of testdata/formats. Those folders never change.
type snapshot struct {
	Now    time.Time
	Tokens map[string]string
	// IDs names the records that the test goes on with.
	IDs             map[string]string
	Key, Checkpoint string
	// Answers has the admin's answer to each GET.
	Answers map[string]any
}

func TestEarlierFormatsOpenWhole(t *testing.T) {
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer hook.Close()
	t.Setenv("FORMATS_WEBHOOK", hook.URL)
	if *newFormat != "" {
		writeFormat(t, *newFormat)
	}
	files := value(filepath.Glob("testdata/formats/*/snapshot.json"))
	if len(files) == 0 {
		t.Fatal("no format is checked in")
	}
	for _, file := range files {
		dir := filepath.Dir(file)
		var was snapshot
		check(t, json.Unmarshal(value(os.ReadFile(file)), &was))
		t.Run(filepath.Base(dir), func(t *testing.T) {
			gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
				g := gatetest.New(t, string(value(os.ReadFile(filepath.Join(dir, "fermata.yaml")))), db, func(o *server.Options) {
					o.AdminToken, o.Clock = "", func() time.Time { return was.Now }
					check(t, os.CopyFS(o.DataDir, os.DirFS(filepath.Join(dir, "data"))))
					if o.DB != "" {
						value(backup.Migrate(t.Context(), backup.Site{DataDir: o.DataDir, DB: o.DB}))
					}
				})
				was.checkAgainst(t, g.URL)
			})
		})
	}
}

func (was snapshot) checkAgainst(t *testing.T, url string) {
	ctx := t.Context()
	as := func(name string) *client.Client { return client.New(url, was.Tokens[name]) }
	for path, then := range was.Answers {
		var now any
		check(t, as("admin").Send(ctx, http.MethodGet, path, nil, &now))
		contains(t, path, now, then)
	}

	// Columns that later formats search by are filled in.
	var found []string
	for r, err := range as("admin").List(ctx, client.Filter{Environment: approval.Dev, Tool: approval.ToolShell, Approver: "ops-1"}) {
		found = append(found, value(r, err).ID)
	}
	if !slices.Equal(found, []string{was.IDs["remembered"]}) {
		t.Errorf("a search finds %v", found)
	}

	// The work that was under way goes on.
	approve, claim := approval.Decision{Decision: approval.Approve}, approval.Claim{ClaimToken: "token"}
	value(as("security-1").Decide(ctx, was.IDs["half approved"], approve))
	value(as("bot").Claim(ctx, was.IDs["half approved"], claim))
	value(as("bot").Report(ctx, was.IDs["executing"], approval.Report{ClaimToken: "token", OK: new(true)}))
	if r := value(as("bot").Claim(ctx, was.IDs["approved"], claim)); string(r.Parameters) != exactParameters {
		t.Errorf("the approved call is now %s", r.Parameters)
	}
	if r := value(as("bot").Propose(ctx, gatetest.Ask("completed", approval.High))); r.ID != was.IDs["completed"] {
		t.Errorf("an idempotency key now gives %s", r.ID)
	}
	if r := value(as("bot").Propose(ctx, remembered)); r.State != approval.Allowed {
		t.Errorf("a call that a grant covered is now %s", r.State)
	}
	value(as("ops-1").DecideReview(ctx, was.IDs["review"], approval.ReviewDecision{Rest: approval.AcceptItem}))
	if got := value(as("bot").ReviewResult(ctx, was.IDs["review"], "logo.bin")); string(got) != "\x00\xff" {
		t.Errorf("the review's file is now %q", got)
	}
	if _, err := as("left").Me(ctx); err == nil {
		t.Error("a revoked token works again")
	}

	// A request stays with those whom it was put to when its agent joins a team.
	bot := value(as("bot").Me(ctx)).Principal
	bot.Teams = []string{"db"}
	value(as("admin").UpdatePrincipal(ctx, bot))
	value(as("ops-1").Get(ctx, was.IDs["rejected"]))

	var log bytes.Buffer
	check(t, as("admin").ExportAudit(ctx, &log))
	value(audit.Verify(&log, value(audit.OpenCheckpoint([]byte(was.Checkpoint), was.Key))))
}

// contains wants all of then in now, whose objects may have gained keys.
func contains(t *testing.T, at string, now, then any) {
	t.Helper()
	switch then := then.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, v := range then {
			contains(t, at+"."+key, now[key], v)
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(then) {
			t.Errorf("%s had %d items, and has %d", at, len(then), len(now))
			return
		}
		for i, v := range then {
			contains(t, fmt.Sprintf("%s[%d]", at, i), now[i], v)
		}
	default:
		if now != then {
			t.Errorf("%s was %v, and is %v", at, then, now)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const exactParameters = `{"action":"退款","cents":12345678901234567890,"password":"not-a-real-one"}`

var remembered = approval.Call{Action: approval.Action{ToolName: approval.ToolShell}, Parameters: []byte(`{"command":"git reset --hard"}`)}

// writeFormat lives through a short history, and leaves its database in dir.
func writeFormat(t *testing.T, dir string) {
	ctx := t.Context()
	g := gatetest.New(t, string(value(os.ReadFile(filepath.Join(dir, "fermata.yaml")))))
	s := snapshot{IDs: map[string]string{}, Answers: map[string]any{}, Tokens: map[string]string{
		"admin": g.AdminToken, "bot": g.AddAgent("bot"), "left": g.AddPerson("left"),
		"ops-1": g.AddPerson("ops-1", "ops"), "ops-2": g.AddPerson("ops-2"), "security-1": g.AddPerson("security-1", "security"),
	}}
	admin, bot, ops := client.New(g.URL, g.AdminToken), client.New(g.URL, s.Tokens["bot"]), client.New(g.URL, s.Tokens["ops-1"])
	hold := func(name string, call approval.Call, decisions ...approval.Decision) string {
		s.IDs[name] = value(bot.Propose(ctx, call)).ID
		for _, d := range decisions {
			value(ops.Decide(ctx, s.IDs[name], d))
		}
		return s.IDs[name]
	}
	high := func(name string, decisions ...approval.Decision) string {
		return hold(name, gatetest.Ask(name, approval.High), decisions...)
	}
	approve, claim := approval.Decision{Decision: approval.Approve}, approval.Claim{ClaimToken: "token"}

	hold("dead letter", gatetest.Ask("dead letter", approval.Medium))
	value(bot.Claim(ctx, high("unknown", approve), claim))
	high("escalated")
	hold("large", approval.Call{Action: approval.Action{ToolName: "publish"}, Parameters: []byte(`{"text":"` + strings.Repeat("两 parts ", 15_000) + `"}`)})
	g.Advance(5 * time.Hour)

	hold("allowed", approval.Call{Action: remembered.Action, Parameters: []byte(`{"command":"ls"}`), ExecutionID: "paused"})
	value(admin.Pause(ctx, "bot", "paused"))
	hold("denied", approval.Call{Action: approval.Action{ToolName: "send_email"}, Parameters: []byte(`{"to":"all@example.com"}`)})
	hold("half approved", gatetest.Ask("half approved", approval.Critical), approve)
	high("rejected", approval.Decision{Decision: approval.Reject, Reason: "Not on a Friday."})
	high("edited", approval.Decision{Decision: "modified", Parameters: []byte(`{"action":"less"}`)})
	value(bot.Cancel(ctx, high("cancelled")))
	exact := gatetest.Ask("approved", approval.High)
	exact.Parameters = []byte(exactParameters)
	hold("approved", exact, approve)
	value(bot.Claim(ctx, high("executing", approve), claim))
	for _, id := range []string{high("completed", approve), hold("remembered", remembered, approval.Decision{Decision: approval.Approve, Scope: "remember"})} {
		value(bot.Claim(ctx, id, claim))
		value(bot.Report(ctx, id, approval.Report{ClaimToken: "token", OK: new(true), Output: []byte(`{"rows":3}`)}))
	}
	review := value(bot.SubmitReview(ctx, approval.Submission{ExecutionID: "edits", Title: "Reword", Files: []approval.FileChange{
		{Path: "a.txt", Base: new("one\r\ntwo"), Proposed: new("one\r\n2")}, {Path: "logo.bin", ProposedB64: []byte("\x00\xff")},
	}}))
	s.IDs["review"] = review.ID
	value(ops.DecideReview(ctx, review.ID, approval.ReviewDecision{Items: []approval.ItemDecision{{ID: "1", Decision: approval.AcceptItem, Feedback: "Good."}}}))
	check(t, bot.TeeReport(ctx, approval.TeeReport{Tee: "tee", Record: &approval.AutoReview{ID: "record", Reviewer: "codex", Verdict: "deny", Reason: "Too wide.", Ending: "stop"}}))
	value(admin.RevokePrincipal(ctx, "left"))

	for _, path := range []string{
		"requests", "dead-letters", "grants", "principals", "executions", "executions/edits", "pauses", "reviews/" + review.ID, "auto-reviews",
	} {
		var answer any
		check(t, admin.Send(ctx, http.MethodGet, "/v1/"+path, nil, &answer))
		s.Answers["/v1/"+path] = answer
	}
	s.Now, s.Key, s.Checkpoint = g.Now(), value(admin.AuditKey(ctx)), string(value(admin.AuditCheckpoint(ctx)))
	g.Stop() // a backup would not do: it is marked, and starts paused
	check(t, os.Mkdir(filepath.Join(dir, "data"), 0o700))
	for _, name := range []string{server.DatabaseFile, server.SigningKeyFile} {
		check(t, os.WriteFile(filepath.Join(dir, "data", name), value(os.ReadFile(filepath.Join(g.Options.DataDir, name))), 0o600))
	}
	check(t, os.WriteFile(filepath.Join(dir, "snapshot.json"), append(value(json.MarshalIndent(s, "", "\t")), '\n'), 0o600))
}

func TestASecretFromBeforeTheUpgradeStaysUntilItIsPruned(t *testing.T) {
	const dir = "testdata/formats/5"
	var was snapshot
	check(t, json.Unmarshal(value(os.ReadFile(filepath.Join(dir, "snapshot.json"))), &was))
	var days atomic.Int64
	g := gatetest.New(t, "{}", func(o *server.Options) {
		o.AdminToken, o.Clock = "", func() time.Time { return was.Now.AddDate(0, 0, int(days.Load())) }
		check(t, os.CopyFS(o.DataDir, os.DirFS(filepath.Join(dir, "data"))))
	})
	kept := func() bool {
		return slices.ContainsFunc(value(filepath.Glob(filepath.Join(g.Options.DataDir, "*.db*"))), func(file string) bool {
			return bytes.Contains(value(os.ReadFile(file)), []byte("not-a-real-one"))
		})
	}
	for range 2 { // the approval times out, and then grows old
		days.Add(40)
		check(t, g.Server.Gate.Sweep(t.Context(), gate.System))
		check(t, g.Server.Gate.EraseSecrets(t.Context(), gate.System))
	}
	if r := value(client.New(g.URL, was.Tokens["bot"]).Get(t.Context(), was.IDs["approved"])); string(r.Parameters) != exactParameters || !kept() {
		t.Errorf("without a prune, the call is now %s", r.Parameters)
	}
	value(client.New(g.URL, was.Tokens["admin"]).Prune(t.Context(), time.Hour))
	if g.Stop(); kept() {
		t.Error("the secret is still in the database's files")
	}
}
