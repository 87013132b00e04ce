package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

func compile(settings string) (*Policy, error) {
	var s Settings
	if err := wire.Strict([]byte(settings), &s); err != nil {
		return nil, err
	}
	return Compile(s)
}

func mustCompile(t *testing.T, settings string) *Policy {
	t.Helper()
	p, err := compile(settings)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func call(tool, parameters string) *approval.Call {
	return &approval.Call{
		Action: approval.Action{ToolName: tool}, Parameters: []byte(parameters), Labels: map[string]string{"domain": "billing"},
		Workspace: approval.Workspace{Cwd: "/home/dev/p", Root: "/home/dev/p", Home: "/home/dev"},
	}
}

var (
	list    = call("shell", `{"command":"ls"}`)
	clean   = call("shell", `{"command":"rm -rf dist"}`)
	destroy = call("shell", `{"command":"rm -rf ../old"}`)
	noon    = time.Date(2027, 3, 17, 12, 0, 0, 0, time.UTC) // a Wednesday
	bot     = approval.Principal{Name: "bot", Groups: []string{"ci"}}
)

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		name, settings string
		call           *approval.Call
		want           approval.Verdict
		risk           approval.Risk
	}{
		{"dev passes low", `{}`, clean, approval.Allow, approval.Low},
		{"dev holds high", `{}`, destroy, approval.Ask, approval.High},
		{"prod passes reads", `{"environment":"prod"}`, list, approval.Allow, approval.Auto},
		{"ask_at", `{"ask_at":{"dev":"LOW"}}`, clean, approval.Ask, approval.Low},
		{"a rule allows", `{"rules":[{"name":"a","when":"'ci' in agent.groups","then":"allow"}]}`, destroy, approval.Allow, approval.High},
		{"ask beats allow", `{"rules":[{"name":"a","when":"true","then":"allow"},{"name":"b","when":"labels.domain == 'billing'","then":"ask"}]}`, list, approval.Ask, approval.Auto},
		{"deny beats ask", `{"rules":[{"name":"a","when":"true","then":"ask"},{"name":"b","when":"any(effects, .action == 'DELETE')","then":"deny"}]}`, clean, approval.Deny, approval.Low},
		{"a rule lowers the risk", `{"rules":[{"name":"a","when":"true","risk":"low"}]}`, destroy, approval.Allow, approval.Low},
		{"the highest rule wins", `{"rules":[{"name":"a","when":"true","risk":"critical"},{"name":"b","when":"true","risk":"low"}]}`, list, approval.Ask, approval.Critical},
		{"risks compare by rank", `{"rules":[{"name":"a","when":"risk >= 'high'","then":"deny"}]}`, clean, approval.Allow, approval.Low},
		{"so do an effect's", `{"rules":[{"name":"a","when":"any(effects, .risk < 'high')","then":"deny"}]}`, clean, approval.Deny, approval.Low},
		{"a parameter is not a risk", `{"rules":[{"name":"a","when":"parameters.action == 'launch'","then":"deny"}]}`, call("x", `{"action":"launch"}`), approval.Deny, approval.Medium},
		{"large ids keep their digits", `{"rules":[{"name":"a","when":"parameters.id == 9007199254740992","then":"allow"}]}`, call("x", `{"id":9007199254740993}`), approval.Ask, approval.Medium},
		{"a failing rule asks", `{"rules":[{"name":"a","when":"true","then":"allow"},{"name":"b","when":"parameters.command > 3","then":"deny"}]}`, list, approval.Ask, approval.Auto},
		{"so does one with no answer", `{"rules":[{"name":"a","when":"parameters.command","then":"allow"}]}`, list, approval.Ask, approval.Auto},
		{"no rule lifts a built-in denial", `{"rules":[{"name":"a","when":"true","then":"allow"}]}`, call("shell", `{"command":"fermata approve x"}`), approval.Deny, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := mustCompile(t, c.settings).Judge(c.call, bot, noon)
			if j.Verdict != c.want || c.risk != 0 && j.Risk != c.risk || j.Why.Text == j.Why.Key {
				t.Errorf("got %s at %s (%s), want %s at %s", j.Verdict, j.Risk, j.Why, c.want, c.risk)
			}
		})
	}
}

// padded returns a command of forty steps, each from format, and then last.
func padded(format, last string) *approval.Call {
	var steps []string
	for i := range 40 {
		steps = append(steps, fmt.Sprintf(format, i))
	}
	return call("shell", `{"command":"`+strings.Join(append(steps, last), "; ")+`"}`)
}

func TestRulesSeeEveryEffectWhole(t *testing.T) {
	p := mustCompile(t, `{"rules":[
		{"name":"scratch","when":"all(effects, .target startsWith '/srv/scratch/' && .risk <= 'high')","then":"allow"},
		{"name":"ledgers","when":"any(effects, .target endsWith '.ledger')","then":"deny"}]}`)
	declared := padded("rm -rf /srv/scratch/%d", "rm -rf /srv/scratch/x")
	declared.RiskLevel = approval.Critical
	for name, c := range map[string]struct {
		call *approval.Call
		want approval.Verdict
	}{
		"all are allowed":       {padded("rm -rf /srv/scratch/%d", "rm -rf /srv/scratch/x"), approval.Allow},
		"the last is not":       {padded("rm -rf /srv/scratch/%d", "rm -rf /srv/data"), approval.Ask},
		"it declares more":      {declared, approval.Ask},
		"the last is denied":    {padded("rm -f a%d.txt", "cat 2026.ledger"), approval.Deny},
		"a long one is denied":  {call("read_file", `{"path":"`+strings.Repeat("deep/", 200)+`2026.ledger"}`), approval.Deny},
		"length alone is quiet": {padded("rm -f a%d.txt", "cat b.txt"), approval.Allow},
	} {
		if j := p.Judge(c.call, bot, noon); j.Verdict != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, j.Verdict, j.Why, c.want)
		}
	}
	if !Reads(padded("cat a%d.txt", "ls")) || Reads(padded("cat a%d.txt", "mkdir new")) {
		t.Error("Reads does not go by the last step")
	}
}

func TestARuleCannotGoBelowTheDeclaredRisk(t *testing.T) {
	c := *list
	c.RiskLevel = approval.High
	if j := mustCompile(t, `{"rules":[{"name":"a","when":"true","risk":"auto"}]}`).Judge(&c, bot, noon); j.Risk != approval.High {
		t.Errorf("the risk is %s", j.Risk)
	}
}

func TestMatchingRulesGiveTheStricterTerms(t *testing.T) {
	p := mustCompile(t, `{"levels":{"high":{"approvers":["group:ops"],"escalation":["lead"],"seats":["group:dba"]}},"rules":[
		{"name":"a","when":"true","ttl":"2h","quorum":1,"approvers":["ana"],"seats":["group:dba","group:security"]},
		{"name":"b","when":"true","ttl":"1h","quorum":3,"approvers":["ben"],"exclude_owner":true}]}`)
	want := Terms{
		Quorum: 3, TTL: wire.Duration(time.Hour), OnTimeout: TimeoutEscalate, ExcludeOwner: true,
		Approvers: []string{"ana"}, Seats: []string{"group:dba", "group:security"}, Escalation: []string{"lead"},
	}
	if diff := cmp.Diff(want, p.Judge(destroy, bot, noon).Terms); diff != "" {
		t.Error(diff)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		`{"levels":{"high":{"on_timeout":"approve"}}}`:                                      "low risk alone",
		`{"levels":{"low":{"on_timeout":"approve","quorum":2}}}`:                            "quorum above 1",
		`{"levels":{"high":{"quorum":0}}}`:                                                  "at least 1",
		`{"levels":{"high":{"approvers":[]}}}`:                                              "names nobody",
		`{"levels":{"high":{"approvers":["squad:ops"]}}}`:                                   "group:NAME",
		`{"levels":{"high":{"ttl":"0s"}}}`:                                                  "positive",
		`{"rules":[{"when":"true","then":"deny"}]}`:                                         "needs a name",
		`{"rules":[{"name":"a","when":"true"}]}`:                                            "does nothing",
		`{"rules":[{"name":"a","when":"toool == 'x'","then":"deny"}]}`:                      "unknown name toool",
		`{"rules":[{"name":"a","when":"risk == 'hihg'","then":"deny"}]}`:                    "unknown risk level",
		`{"rules":[{"name":"a","when":"any(effects, .action in ['drop'])","then":"deny"}]}`: "unknown action type",
		`{"rules":[{"name":"a","when":"true","sample":2}]}`:                                 "between 0 and 1",
	} {
		if _, err := compile(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestWhatNothingLifts(t *testing.T) {
	const lifting = `"trust":{"after":1},"rules":[{"name":"a","when":"true","trust":true,"sample":0}`
	for name, c := range map[string]struct {
		settings, unknown string
		want              approval.Verdict
	}{
		"an ordinary ask": {`{` + lifting + `]}`, "", approval.Allow},
		"critical":        {`{"environment":"prod","levels":{"critical":{"quorum":1}},` + lifting + `]}`, "", approval.Ask},
		"a quorum":        {`{"levels":{"high":{"quorum":2}},` + lifting + `]}`, "", approval.Ask},
		"an unknown run":  {`{` + lifting + `]}`, "r1", approval.Ask},
		"a failing rule":  {`{` + lifting + `,{"name":"b","when":"parameters.command > 3","then":"deny"}]}`, "", approval.Ask},
		"a denial":        {`{` + lifting + `,{"name":"b","when":"true","then":"deny"}]}`, "", approval.Deny},
	} {
		p := mustCompile(t, c.settings)
		j := p.Judge(destroy, bot, noon)
		past := History{Unknown: c.unknown, Streak: 9, Draw: 0.9, Grants: []Granted{{"ana", j.Terms.ApproversKey()}}}
		if got := p.ApplyHistory(j, past, time.Unix(0, 0)).Verdict; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestWithoutTheGate(t *testing.T) {
	for _, c := range []struct {
		settings      string
		call          *approval.Call
		run, failOpen bool
	}{
		{`{}`, clean, true, false},
		{`{"ask_at":{"dev":"low"}}`, clean, false, false},
		{`{"ask_at":{"dev":"low"},"fail_open":true}`, clean, true, true},
		{`{"fail_open":true}`, destroy, false, false},
		{`{"fail_open":true,"environment":"prod"}`, call("create_note", `{}`), false, false},
		{`{"fail_open":true}`, call("ask", `{"action":"go on?"}`), false, false},
	} {
		if _, run, failOpen := mustCompile(t, c.settings).Offline(c.call, bot, noon); run != c.run || failOpen != c.failOpen {
			t.Errorf("%s, %s: run %v, fail-open %v", c.settings, c.call.Parameters, run, failOpen)
		}
	}
	if !Reads(list) || Reads(clean) || Reads(call("shell", `{"command":"cat ~/.ssh/id_rsa"}`)) {
		t.Error("with no policy, something other than a plain read runs")
	}
}

func TestCheckFindsWhatCannotBeDecided(t *testing.T) {
	roster := Roster{People: []approval.Principal{{Name: "ana", Groups: []string{"dba", "security"}}}}
	p := mustCompile(t, `{"levels":{"high":{"escalation":["laed"]}},"rules":[{"name":"two","when":"true","seats":["group:dba","group:security"]}]}`)
	got := p.Check(roster)
	for _, want := range []string{"levels.critical: This needs 2", "rule two: No set of different people", "names laed"} {
		if !slices.ContainsFunc(got, func(m approval.Message) bool { return strings.Contains(m.Text, want) }) {
			t.Errorf("%q is not in %v", want, got)
		}
	}
	if got := mustCompile(t, `{"levels":{"critical":{"quorum":1}}}`).Check(roster); got != nil {
		t.Errorf("working alone: %v", got)
	}
}
