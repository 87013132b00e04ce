// Package rehearsal tries a policy out before it is enforced: on cases that a
// person wrote, and on the calls that it reads from the gate for package replay.
// It changes nothing.
package rehearsal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

// A Suite is a file of cases. Its own setting applies to each case that gives none.
type Suite struct {
	Setting
	Cases []Case `json:"cases"`

	doc *settings.Document
}

// A Setting is who makes a call, where and when.
type Setting struct {
	Agent       *approval.Principal  `json:"agent,omitzero"`
	Environment approval.Environment `json:"environment,omitzero"`
	Workspace   approval.Workspace   `json:"workspace,omitzero"`
	// Now is read by [policy.Policy.ParseTime].
	Now string `json:"now,omitempty"`
}

// A Case is a call and what the policy should make of it.
type Case struct {
	Name string `json:"name,omitempty"`

	// The call is one of Shell, SQL, or Tool with Parameters.
	Shell      string            `json:"shell,omitempty"`
	SQL        string            `json:"sql,omitempty"`
	Tool       string            `json:"tool,omitempty"`
	Parameters json.RawMessage   `json:"parameters,omitzero"`
	Labels     map[string]string `json:"labels,omitempty"`
	Setting
	// Repeat is how many times the call is made. Each must come out as expected.
	Repeat *int `json:"repeat,omitzero"`

	// Verdict is required. The rest is checked if it is given.
	Verdict   approval.Verdict `json:"verdict,omitzero"`
	Risk      approval.Risk    `json:"risk,omitzero"`
	Rule      *string          `json:"rule,omitzero"`
	Quorum    *int             `json:"quorum,omitzero"`
	Approvers []string         `json:"approvers,omitzero"`
	// Observed is the verdict that is recorded and not enforced, for an observed agent or rule.
	Observed approval.Verdict `json:"observed,omitzero"`
}

// defaultWorkspace is the workspace of a case that names none. It is fixed, so that a
// suite gives the same answers on every machine.
var defaultWorkspace = approval.Workspace{Cwd: "/home/user/project", Root: "/home/user/project", Home: "/home/user"}

// defaultNow is the time of a case that names none, for the same reason. It is a Wednesday.
const defaultNow = "2025-01-15 12:00"

const maxRepeat = 10_000

// LoadSuite reads and checks a file of cases. An error names the line.
func LoadSuite(path string) (*Suite, error) {
	doc, err := settings.ReadDocument(path)
	if err != nil {
		return nil, err
	}
	s := &Suite{doc: doc}
	if err := cmp.Or(doc.KeepTimesAsText(), doc.Decode(s)); err != nil {
		return nil, err
	}
	if len(s.Cases) == 0 {
		return nil, fmt.Errorf("%s has no cases", path)
	}
	for i, c := range s.Cases {
		if fault := c.fault(); fault != "" {
			return nil, s.errorAt(i, fault)
		}
	}
	return s, nil
}

func (s *Suite) errorAt(i int, text string) error {
	return s.doc.Locate(wire.FieldErrorf(fmt.Sprintf("/cases/%d", i), "%s", text))
}

func (c *Case) fault() string {
	forms := 0
	for _, text := range []string{c.Shell, c.SQL, c.Tool} {
		if text != "" {
			forms++
		}
	}
	switch {
	case forms != 1:
		return "a case needs exactly one of shell, sql and tool"
	case c.Parameters != nil && (c.Tool == "" || c.Parameters[0] != '{'):
		return "parameters go with tool, and must be a mapping"
	case c.Repeat != nil && (*c.Repeat < 1 || *c.Repeat > maxRepeat):
		return fmt.Sprintf("repeat must be between 1 and %d", maxRepeat)
	case c.Verdict == "":
		return "a case needs a verdict: allow, ask or deny"
	}
	return ""
}

// A Result is how one case came out.
type Result struct {
	Name    string           `json:"name"`
	Passed  bool             `json:"passed"`
	Verdict approval.Verdict `json:"verdict"`
	Risk    approval.Risk    `json:"risk_level"`
	Why     approval.Message `json:"why"`
	// Failure names the file and line, and what differed.
	Failure string `json:"failure,omitempty"`
}

// Run judges the cases in order, as the gate would. They use up the same budgets, and have no other history.
func (s *Suite) Run(p *policy.Policy) []Result {
	results, ledger := make([]Result, len(s.Cases)), policy.Ledger{}
	for i, c := range s.Cases {
		var j policy.Judgement
		var failure string
		if now, err := p.ParseTime(cmp.Or(c.Now, s.Now, defaultNow)); err != nil {
			failure = "now: " + err.Error()
		} else {
			j, failure = s.try(&c, p, ledger, now)
		}
		results[i] = Result{Name: cmp.Or(c.Name, c.Shell, c.SQL, c.Tool), Passed: failure == "", Verdict: j.Verdict, Risk: j.Risk, Why: j.Why}
		if failure != "" {
			results[i].Failure = s.errorAt(i, failure).Error()
		}
	}
	return results
}

// try makes a case's call as often as it says, and stops at the first that comes out wrong.
func (s *Suite) try(c *Case, p *policy.Policy, ledger policy.Ledger, now time.Time) (j policy.Judgement, failure string) {
	judged := p.Judge(s.call(c), *cmp.Or(c.Agent, s.Agent, &approval.Principal{}), now)
	for n := range *cmp.Or(c.Repeat, new(1)) {
		// While the whole policy is only observed, cases say what it will do afterwards.
		if j = p.Rehearse(judged, ledger, now); !p.Settings().ObserveOnly {
			j = j.AsEnforced()
		}
		if failure = strings.Join(c.differences(j), "; "); failure == "" {
			continue
		} else if c.Repeat != nil {
			failure = fmt.Sprintf("at call %d of %d, %s", n+1, *c.Repeat, failure)
		}
		break
	}
	return j, failure
}

func (s *Suite) call(c *Case) *approval.Call {
	call := &approval.Call{
		Action:      approval.Action{ToolName: c.Tool},
		Parameters:  c.Parameters,
		Labels:      c.Labels,
		Environment: cmp.Or(c.Environment, s.Environment),
		Workspace:   cmp.Or(c.Workspace, s.Workspace, defaultWorkspace),
	}
	switch {
	case c.Shell != "":
		call.Action.ToolName, call.Parameters = approval.ToolShell, wire.Member("command", c.Shell)
	case c.SQL != "":
		call.Action.ToolName, call.Parameters = approval.ToolSQL, wire.Member("query", c.SQL)
	case c.Parameters == nil:
		call.Parameters = json.RawMessage("{}")
	}
	return call
}

func (c *Case) differences(j policy.Judgement) []string {
	var wrong []string
	compare := func(what string, got, want any) {
		if got, want := fmt.Sprint(got), fmt.Sprint(want); got != want {
			wrong = append(wrong, fmt.Sprintf("the %s is %s, not %s", what, cmp.Or(got, "none"), cmp.Or(want, "none")))
		}
	}
	compare("verdict", j.Verdict, c.Verdict)
	compare("risk", j.Risk, cmp.Or(c.Risk, j.Risk))
	compare("rule", j.Rule, *cmp.Or(c.Rule, &j.Rule))
	compare("quorum", j.Terms.Quorum, *cmp.Or(c.Quorum, &j.Terms.Quorum))
	if c.Approvers != nil {
		compare("list of approvers", slices.Sorted(slices.Values(j.Terms.Approvers)), slices.Sorted(slices.Values(c.Approvers)))
	}
	if c.Observed != "" && !slices.ContainsFunc(j.Trials, func(t approval.Trial) bool { return t.Verdict == c.Observed }) {
		observed := j.Observed
		for _, t := range j.Trials {
			observed = cmp.Or(observed, t.Verdict)
		}
		compare("observed verdict", observed, c.Observed)
	}
	return wrong
}
