// Package rehearsal tries a policy out before it is enforced: on cases that a
// person wrote, and on the calls that the gate has recorded. From those records
// it also suggests rules. It changes nothing.
package rehearsal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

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

// A Setting is who makes a call, and where.
type Setting struct {
	Agent       *approval.Principal  `json:"agent,omitzero"`
	Environment approval.Environment `json:"environment,omitzero"`
	Workspace   approval.Workspace   `json:"workspace,omitzero"`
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

	// Verdict is required. The rest is checked if it is given.
	Verdict   approval.Verdict `json:"verdict,omitzero"`
	Risk      approval.Risk    `json:"risk,omitzero"`
	Rule      *string          `json:"rule,omitzero"`
	Quorum    *int             `json:"quorum,omitzero"`
	Approvers []string         `json:"approvers,omitzero"`
}

// defaultWorkspace is the workspace of a case that names none. It is fixed, so that a
// suite gives the same answers on every machine.
var defaultWorkspace = approval.Workspace{Cwd: "/home/user/project", Root: "/home/user/project", Home: "/home/user"}

// LoadSuite reads and checks a file of cases. An error names the line.
func LoadSuite(path string) (*Suite, error) {
	doc, err := settings.ReadDocument(path)
	if err != nil {
		return nil, err
	}
	s := &Suite{doc: doc}
	if err := doc.Decode(s); err != nil {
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

// Run judges each case as the gate would for an agent with no history.
func (s *Suite) Run(p *policy.Policy) []Result {
	results := make([]Result, len(s.Cases))
	for i, c := range s.Cases {
		agent := *cmp.Or(c.Agent, s.Agent, &approval.Principal{})
		j := p.Judge(s.call(&c), agent)
		results[i] = Result{Name: cmp.Or(c.Name, c.Shell, c.SQL, c.Tool), Passed: true, Verdict: j.Verdict, Risk: j.Risk, Why: j.Why}
		if wrong := c.differences(j); len(wrong) > 0 {
			results[i].Passed, results[i].Failure = false, s.errorAt(i, strings.Join(wrong, "; ")).Error()
		}
	}
	return results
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
		compare("list of approvers", sorted(j.Terms.Approvers), sorted(c.Approvers))
	}
	return wrong
}
