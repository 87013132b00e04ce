package rehearsal_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/cli/rehearsal"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/replay"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/settings"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func policyOf(t *testing.T, text string) policy.Settings {
	f, err := settings.Load(file(t, text))
	check(t, err)
	return f.Policy
}

func TestCasesPassOrNameTheirLineAndDifference(t *testing.T) {
	p, err := policy.Compile(policyOf(t, `rules: [{name: ops, when: 'agent.name == "deployer" && labels.team == "ops"', then: ask, quorum: 2, approvers: [ben, ana]}]`))
	check(t, err)
	const cases = `environment: staging
cases:
  - {shell: rm -rf dist, verdict: ask, risk: high}
  - {shell: rm -rf dist, environment: dev, verdict: ALLOW, rule: ""}

  - {shell: ls, agent: {name: deployer}, labels: {team: ops}, verdict: ask, quorum: 2, approvers: [ana, ben]}
  - {shell: ls, verdict: deny, risk: low, quorum: 3}
`
	for _, text := range []string{cases, "\uFEFF" + strings.ReplaceAll(cases, "\n", "\r\n")} {
		suite, err := rehearsal.LoadSuite(file(t, text))
		check(t, err)
		for i, r := range suite.Run(p) {
			const want = "file.yaml:7: cases[3]: the verdict is allow, not deny; the risk is auto, not low; the quorum is 1, not 3"
			if r.Passed != (i < 3) || !r.Passed && !strings.HasSuffix(r.Failure, want) {
				t.Errorf("case %d: %+v", i, r)
			}
		}
	}
}

func TestACaseThatCouldCheckNothingIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "has no cases",
		"cases:\n  - {shell: ls}":                ":2: cases[0]: a case needs a verdict",
		"cases:\n  - {shell: ls, verdit: allow}": "unknown key",
		"cases:\n  - {shell: ls, sql: x, verdict: ask}":          "exactly one of",
		"cases:\n  - {tool: x, parameters: [1], verdict: ask}":   "must be a mapping",
		"cases:\n  - {shell: ls, verdict: ask, risk: dangerous}": "unknown risk level",
	} {
		if _, err := rehearsal.LoadSuite(file(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// An office is a real gate with some history.
type office struct {
	*gatetest.Gate
	t             *testing.T
	agent, person *client.Client
}

func newOffice(t *testing.T, settings string) *office {
	t.Parallel()
	g := gatetest.New(t, settings)
	return &office{g, t, client.New(g.URL, g.AddAgent("bot")), client.New(g.URL, g.AdminToken)}
}

func shell(command string) approval.Call {
	return approval.Call{
		Action:     approval.Action{ToolName: approval.ToolShell},
		Parameters: wire.Member("command", command),
		Workspace:  approval.Workspace{Cwd: "/home/u/app", Root: "/home/u/app", Home: "/home/u"},
	}
}

var yes, no = approval.Decision{Decision: approval.Approve}, approval.Decision{Decision: approval.Reject}

// live proposes a call once for each decision, and lets each approved one succeed.
func (o *office) live(call approval.Call, decisions ...approval.Decision) {
	for _, d := range decisions {
		r, _ := o.agent.Do(o.t.Context(), call, succeed, client.OnHeld(func(r *approval.Request) {
			_, err := o.person.Decide(o.t.Context(), r.ID, d)
			check(o.t, err)
		}))
		if r == nil {
			o.t.Fatalf("%s was not recorded", call.Parameters)
		}
	}
}

func succeed(context.Context, json.RawMessage) (any, error) { return nil, nil }

func (o *office) history(limit uint) *replay.History {
	h, err := rehearsal.ReadHistory(o.t.Context(), o.person, limit)
	check(o.t, err)
	return h
}

func TestReplay(t *testing.T) {
	const active = `rules: [{name: careful, when: 'parameters.command == "pwd"', risk: high}]`
	o := newOffice(t, active)
	declaredRisk, declaredProd := shell("ls -l"), shell("touch notes")
	declaredRisk.RiskLevel, declaredProd.Environment = approval.High, approval.Prod
	o.live(shell("ls"), yes, yes)
	o.live(shell("pwd"), yes, no)
	o.live(declaredRisk, yes)
	o.live(declaredProd, yes, yes) // the second by a grant
	o.live(shell("fermata approve 1234"), yes)
	o.live(shell("echo "+strings.Repeat("x", 10_000)), yes)

	for candidate, want := range map[string][]string{
		active: nil,
		`rules: [{name: no-ls, when: 'parameters.command == "ls"', then: deny}]`: {"{ask 1}>{allow 0} 2 1", "{allow 0}>{deny 0} 2 0"},
		active + "\nlevels: {high: {quorum: 2}}":                                 {"{ask 1}>{ask 2} 2 1", "{ask 1}>{ask 2} 1 0"},
	} {
		replay, err := o.history(0).Replay(policyOf(t, candidate))
		check(t, err)
		var got []string
		for _, c := range replay.Changes {
			got = append(got, fmt.Sprintf("%v>%v %d %d", c.From, c.To, c.Count, c.Rejected))
		}
		if !slices.Equal(got, want) || replay.Judged != 8 || replay.Abridged != 1 {
			t.Errorf("%s\n got %q, %d judged, %d abridged\nwant %q", candidate, got, replay.Judged, replay.Abridged, want)
		}
	}
	if replay, err := o.history(3).Replay(policy.Settings{}); err != nil || replay.Judged+replay.Abridged != 3 {
		t.Errorf("with a limit of 3: %+v, %v", replay, err)
	}
}

func TestSuggestedRulesLoadAndAllowOnlyWhatWasAlwaysApproved(t *testing.T) {
	o := newOffice(t, `rules: [{name: always, when: 'tool == "shell" && parameters.command == "pwd"', then: ask, risk: medium}]`)
	awkward := shell("rm -rf '/home/u/a \"b\": #${X} \\ é\u202e\t'")
	tool := approval.Call{
		Action:     approval.Action{ToolName: "frobnicate"},
		Parameters: json.RawMessage(`{"id": 9007199254740993, "opts": {"a b": [1.5, -2, null, true]}}`),
	}
	secret, opaque := tool, shell("$CMD x")
	secret.Parameters = json.RawMessage(`{"password": "hunter2hunter2"}`)
	for _, call := range []approval.Call{awkward, tool, secret, opaque, shell("pwd")} {
		o.live(call, yes, yes, yes)
	}
	o.live(shell("rm -rf /home/u/rare"), yes, yes)
	o.live(shell("rm -rf /home/u/refused"), yes, yes, yes, no)
	o.live(shell("rm -rf /home/u/edited"), yes, yes, yes, approval.Decision{Decision: approval.Approve, Parameters: wire.Member("command", "rm -rf /home/u/other")})

	suggestions, err := o.history(0).Suggest(3)
	check(t, err)
	text := replay.YAML(suggestions)
	if len(suggestions) != 2 || strings.Contains(text, "\u202e") {
		t.Fatalf("suggested:\n%s", text)
	}
	o.SetSettings(text)
	otherID, elsewhere := tool, awkward
	otherID.Parameters = json.RawMessage(strings.Replace(string(tool.Parameters), "993", "992", 1))
	elsewhere.Workspace.Cwd = "/home/u/app/src"
	for i, call := range []approval.Call{awkward, tool, otherID, elsewhere} {
		r, err := o.agent.Propose(t.Context(), call)
		if check(t, err); (r.State == approval.Allowed) != (i < 2) {
			t.Errorf("%s is %s under:\n%s", call.Parameters, r.State, text)
		}
	}
}
