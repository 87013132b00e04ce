package console_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
)

const busySettings = `
levels:
  high: {escalation: [admin], approvers: [ana, ben]}
rules:
  - {name: review-deploys, when: 'tool == "deploy"', then: ask, reason: Deploys are looked at first.}
  - {name: no-mass-mail, when: 'tool == "send_email" && parameters.to contains "all@"', then: deny}
`

// busy gives a gate some days of work, and returns the paths of its pages by name.
func busy(g *team) map[string]string {
	ctx, t := g.t.Context(), g.t
	coder := client.New(g.URL, g.AddAgent("claude-code"))
	propose := func(by *client.Client, tool, parameters string, risk approval.Risk, change ...func(*approval.Call)) string {
		c := call(tool, parameters, risk)
		c.AlwaysAsk = false
		for _, f := range change {
			f(&c)
		}
		return must(by.Propose(ctx, c))(t).ID
	}
	in := func(e approval.Environment) func(*approval.Call) { return func(c *approval.Call) { c.Environment = e } }
	for day := range 6 {
		for range 3 + day*5%7 {
			propose(coder, "shell", `{"command":"git status"}`, 0)
		}
		id := propose(g.bot, "deploy", fmt.Sprintf(`{"service":"api","version":"2.%d"}`, day), 0, in(approval.Staging))
		g.Advance(time.Duration(10+day*day*20) * time.Second)
		must(g.ana.Decide(ctx, id, approval.Decision{Decision: approval.Approve, Scope: approval.Once}))(t)
		must(g.bot.Claim(ctx, id, approval.Claim{ClaimToken: "attempt-0123456789"}))(t)
		must(g.bot.Report(ctx, id, approval.Report{ClaimToken: "attempt-0123456789", OK: new(true), Output: json.RawMessage(`{"pods":3}`)}))(t)
		if day == 4 {
			propose(g.bot, "send_email", `{"to":"all@example.com"}`, 0)
			propose(coder, "shell", `{"command":"npm publish"}`, approval.Medium)
		}
		g.Advance(24 * time.Hour)
	}
	granted := propose(coder, "shell", `{"command":"rm -rf ../old-checkout"}`, 0)
	must(g.ana.Decide(ctx, granted, approval.Decision{Decision: approval.Approve, Scope: approval.Remember}))(t)
	rejected := propose(coder, "shell", `{"command":"git reset --hard origin/main"}`, approval.High)
	must(g.ben.Decide(ctx, rejected, approval.Decision{Decision: approval.Reject, Reason: "Stash your changes first."}))(t)

	held := propose(coder, "shell", `{"command":"npm test && git add -A && git push --force origin main"}`, approval.High, func(c *approval.Call) {
		c.ExecutionID, c.Impact = "fix-flaky-test", []approval.Message{phrase.New("impact.force_push", "origin/main", "2", "Fix the invoice total; Add a retry")}
		c.ContextWindow = approval.ContextWindow{
			OriginalUserRequest: "Fix the flaky checkout test and push the fix.",
			RelevantToolOutputs: []json.RawMessage{json.RawMessage(`{"command":"git push","stderr":"! [rejected] main -> main (non-fast-forward)"}`)},
			Reasoning:           "The push was rejected because the branches have diverged. Forcing it will get the fix out.",
		}
		c.DelegationChain = []approval.AgentLabel{{AgentID: "planner-1", Role: "Planner"}}
	})
	g.Advance(12 * time.Minute)
	critical := propose(g.bot, "sql", `{"query":"DROP TABLE orders_2023"}`, approval.Critical, in(approval.Prod))
	must(g.ben.Decide(ctx, critical, approval.Decision{Decision: approval.Approve, Reason: "It is archived."}))(t)
	g.Advance(3 * time.Minute)
	for i := range 2 {
		propose(g.bot, "shell", `{"command":"kubectl rollout restart deploy/api"}`, approval.Medium, in(approval.Staging), func(c *approval.Call) { c.IdempotencyKey = fmt.Sprint(i) })
	}
	edited := propose(coder, "edit_file", `{"path":"config/pool.yaml","old_string":"pool:\n  size: 10\n  timeout: 5s\n","new_string":"pool:\n  size: 400\n  timeout: 5s\n"}`, 0, in(approval.Staging))
	must(g.ben.Decide(ctx, edited, approval.Decision{Decision: approval.Modify, Reason: "The database allows 100.",
		Parameters: json.RawMessage(`{"path":"config/pool.yaml","old_string":"pool:\n  size: 10\n  timeout: 5s\n","new_string":"pool:\n  size: 40\n  timeout: 5s\n"}`)}))(t)
	return map[string]string{
		"inbox": "/", "request": "/requests/" + held, "critical": "/requests/" + critical, "edited": "/requests/" + edited,
		"rejected": "/requests/" + rejected, "edit": "/requests/" + edited + "/edit", "history": "/history?state=held", "overview": "/overview",
		"executions": "/executions", "dead-letters": "/dead-letters", "grants": "/grants", "policy": "/policy", "audit": "/audit",
		"people": "/people", "member": "/people/ana", "missing": "/nowhere", "sign-in": "/sign-in",
	}
}

// With FERMATA_SCREENSHOTS set to a folder, this also saves a picture of every
// page at both sizes and in both themes.
func TestEveryPageIsAccessible(t *testing.T) {
	g := newTeam(t, busySettings)
	pages := busy(g)
	must(g.admin.UpdatePrincipal(t.Context(), approval.Principal{Name: "ana", Role: approval.RoleAdmin, Email: "ana@example.com", Groups: []string{"ops"}}))(t)
	tab := browsertest.SignIn(t, g.Gate, "ana")
	// Layout follows the width and contrast the theme, so two of the four cover both.
	type look struct {
		width, height int64
		theme         string
	}
	looks := []look{{1280, 800, "light"}, {390, 844, "dark"}}
	if os.Getenv("FERMATA_SCREENSHOTS") != "" {
		looks = append(looks, look{1280, 800, "dark"}, look{390, 844, "light"})
	}
	check := func(name string) {
		for _, l := range looks {
			tab.Resize(l.width, l.height)
			tab.Theme(l.theme)
			tab.Screenshot(fmt.Sprintf("%s-%d-%s", name, l.width, l.theme))
			tab.CheckAccessible()
		}
	}
	for name, path := range pages {
		tab.Open(path)
		if name == "policy" {
			tab.Fill("#text", "cd build && rm -rf ~/Documents")
			tab.Follow("#try")
			tab.WaitText("#verdict mark", "rm -rf ~/Documents")
		}
		check(name)
		tab.Wait(`!document.querySelector("#offline:not([hidden])")`)
	}

	if err := g.admin.PauseAll(t.Context()); err != nil {
		t.Fatal(err)
	}
	tab.Open(pages["request"])
	tab.Click(".dock button")
	tab.Screenshot("menu")
	tab.Follow("[data-language]")
	tab.WaitText("#decision", "你的决定")
	tab.Click("#scope-remember")
	tab.WaitText("#approve span", "批准 30 天")
	check("chinese")
}
