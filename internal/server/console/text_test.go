package console_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
)

func TestWhatAnAgentWritesStaysText(t *testing.T) {
	g := newTeam(t, "")
	const markup = `"'></textarea></code><x-injected><img src=x onerror=alert(1)>{{.}}` + "\u202e"
	const text = markup + "\x1b[2J\r"
	quoted := string(must(wire.Marshal(text))(t))
	label := approval.AgentLabel{AgentID: text, AgentName: text, AgentVersion: text, Role: text}
	c := call(markup, `{`+quoted+`:`+quoted+`,"plain":"</textarea><x-injected>","old_string":"","new_string":`+quoted+`}`, approval.High)
	c.Action.Description, c.ParamSummary, c.ExecutionID, c.Workspace.Cwd = text, text, markup, text
	c.Labels, c.ProposedBy, c.DelegationChain = map[string]string{text: text}, label, []approval.AgentLabel{label}
	c.Impact = []approval.Message{{Text: text}, {Key: "impact.absent", Args: []string{text}, Text: text}}
	c.ContextWindow = approval.ContextWindow{
		Reasoning: text, RiskJustification: text, ConversationSnippet: text, OriginalUserRequest: text,
		RelevantToolOutputs: []json.RawMessage{json.RawMessage(quoted), c.Parameters, json.RawMessage(`null`)},
	}
	done := g.propose(c)
	must(g.ben.Decide(t.Context(), done.ID, approval.Decision{Decision: approval.Approve, Scope: approval.Session, Reason: text}))(t)
	must(g.bot.Claim(t.Context(), done.ID, approval.Claim{ClaimToken: "attempt-0123456789"}))(t)
	must(g.bot.Report(t.Context(), done.ID, approval.Report{ClaimToken: "attempt-0123456789", OK: new(true), Output: c.Parameters}))(t)
	c.Parameters = json.RawMessage(strings.Replace(string(c.Parameters), `"old_string":""`, `"old_string":"x"`, 1))
	c.Environment = approval.Staging
	held := g.propose(c)

	u := g.signIn("ana")
	for _, path := range []string{"/", "/requests/" + held.ID, "/requests/" + held.ID + "/edit", "/requests/" + done.ID, "/history", "/executions", "/grants", "/audit", "/overview"} {
		u.get(path).want(t, http.StatusOK, "&lt;x-injected&gt;", `\u202e`, "!<x-injected", "!<img", "!\u202e", "!\x1b", "!\r")
	}

	// Sent back untouched by a real browser, it is the same call.
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Open("/requests/" + held.ID + "/edit")
	tab.Follow("#save")
	tab.WaitText("#notice", "Nothing was changed")
	tab.Open("/executions")
	tab.Follow(".row button")
	if e := must(g.ana.Execution(t.Context(), "bot", markup))(t); e.State != approval.Paused {
		t.Errorf("the execution is %s", e.State)
	}
}

func TestARiskFarIntoACommandIsShownAndMarked(t *testing.T) {
	g := newTeam(t, "")
	padding := "echo " + strings.Repeat("a", 5000) + " '\u202e\x1b[8m'"
	r := g.propose(shell(padding+"; rm -rf /srv/data", 0))
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.WaitText(".row", "Cut short")
	if tab.Count(".row input") != 0 {
		t.Error("a row that is cut can be approved in a batch")
	}
	tab.Resize(390, 844)
	tab.Open("/requests/" + r.ID)
	if got, want := tab.Text("#call pre"), "echo "+strings.Repeat("a", 5000)+` '\u202e\x1b[8m'; rm -rf /srv/data`; got != want {
		t.Errorf("the page shows …%s", got[max(len(got)-60, 0):])
	}
	if marked, escapes := tab.Text("#call mark"), tab.Text("#call .escape"); marked != "rm -rf /srv/data" || escapes != `\u202e\x1b` {
		t.Errorf("it marks %q and the escapes %q", marked, escapes)
	}
	tab.Wait(`(m => { m.scrollIntoView({block: "center"}); const r = m.getClientRects()[0]; return document.elementFromPoint(r.x + 2, r.y + 4) === m })(document.querySelector("mark"))`)
}

func TestSecretsAreNeitherShownNorFound(t *testing.T) {
	g := newTeam(t, "")
	const secret = "s3cr3tPassw0rd"
	c := shell("psql postgres://app:"+secret+"@db/app -c 'drop table users'", approval.High)
	c.ContextWindow.Reasoning = "The password is " + secret
	r, u := g.propose(c), g.signIn("ana")
	for _, path := range []string{"/", "/requests/" + r.ID, "/requests/" + r.ID + "/edit", "/history?q=PSQL+drop", "/audit"} {
		u.get(path).want(t, http.StatusOK, "drop table users", "!"+secret)
	}
	for _, path := range []string{"/?q=s3cr3t", "/history?q=s3cr3t", "/history?q=%25", "/history?q=p_ql"} {
		u.get(path).want(t, http.StatusOK, "Nothing here matches")
	}
}

func TestFileChangesAreDiffs(t *testing.T) {
	g := newTeam(t, "")
	u := g.signIn("ana")
	for tool, c := range map[string][]string{
		approval.ToolEditFile:   {`{"path":"a","old_string":"x\ny\n","new_string":"x\nz\n"}`, `<div class="kept">x</div><del>y</del><ins>z</ins>`},
		approval.ToolWriteFile:  {`{"path":"a","content":"x\n\nz"}`, `<ins>x</ins><ins></ins><ins>z</ins>`},
		approval.ToolApplyPatch: {`{"patch":"*** Update File: a\n x\n-y\n+z\n"}`, `a</div><div class="kept">x</div><del>y</del><ins>z</ins>`},
		"replace":               {`{"old_string":"same","new_string":"same"}`, `new_string</p><pre><code>same`},
		"long":                  {`{"old_string":"","new_string":"` + strings.Repeat(`x\n`, 6000) + `end"}`, "x\nend</code>"},
	} {
		u.get("/requests/"+g.propose(call(tool, c[0], 0)).ID).want(t, http.StatusOK, c[1])
	}
}
