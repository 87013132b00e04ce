package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

type rule struct {
	Rule
	when *vm.Program
}

// ruleEnv is what a rule's expression can see.
type ruleEnv struct {
	Tool        string            `expr:"tool"`
	Target      string            `expr:"target"`
	Parameters  map[string]any    `expr:"parameters"`
	Labels      map[string]string `expr:"labels"`
	Environment string            `expr:"environment"`
	Risk        string            `expr:"risk"`
	Effects     []effectEnv       `expr:"effects"`
	Agent       agentEnv          `expr:"agent"`
	Execution   string            `expr:"execution_id"`
	Workspace   workspaceEnv      `expr:"workspace"`
}

type effectEnv struct {
	Action       string `expr:"action"`
	Target       string `expr:"target"`
	Environment  string `expr:"environment"`
	BlastRadius  string `expr:"blast_radius"`
	Irreversible bool   `expr:"irreversible"`
	Opaque       bool   `expr:"opaque"`
	Risk         string `expr:"risk"`
}

type agentEnv struct {
	Name   string            `expr:"name"`
	Owner  string            `expr:"owner"`
	Groups []string          `expr:"groups"`
	Teams  []string          `expr:"teams"`
	Labels map[string]string `expr:"labels"`
}

type workspaceEnv struct {
	Cwd  string `expr:"cwd"`
	Root string `expr:"root"`
	Home string `expr:"home"`
}

func compileRule(at string, r Rule) (*rule, error) {
	level, _ := wire.Marshal(r.Level)
	switch {
	case r.Name == "":
		return nil, wire.FieldErrorf(at, "a rule needs a name")
	case strings.TrimSpace(r.When) == "":
		return nil, wire.FieldErrorf(at, "the rule %s needs `when`", r.Name)
	case r.Sample != nil && (*r.Sample < 0 || *r.Sample > 1):
		return nil, wire.FieldErrorf(at+"/sample", "must be between 0 and 1")
	case r.Then == "" && r.Risk == 0 && r.Sample == nil && !r.Trust && string(level) == "{}":
		return nil, wire.FieldErrorf(at, "the rule %s does nothing: give it `then`, or something to set", r.Name)
	}
	var words enumChecker
	program, err := expr.Compile(r.When, expr.Env(ruleEnv{}), expr.AsBool(), expr.Patch(&words),
		expr.DisableBuiltin("now"), expr.Function("rank", rank, new(func(string) int)))
	if e, ok := errors.AsType[*file.Error](err); ok {
		return nil, wire.FieldErrorf(at+"/when", "%s, at column %d of the expression", e.Message, e.Column+1)
	}
	if err = errors.Join(err, words.err); err != nil {
		return nil, &wire.FieldError{Pointer: at + "/when", Err: err}
	}
	return &rule{Rule: r, when: program}, nil
}

// match returns the rules that are true of a call, and the first that failed.
func (p *Policy) match(call *approval.Call, agent approval.Principal, a risk.Assessment) (matched []*rule, broken *rule) {
	if len(p.rules) == 0 {
		return nil, nil
	}
	f, err := newRuleEnv(call, agent, a)
	if err != nil {
		return nil, p.rules[0]
	}
	var machine vm.VM
	for _, r := range p.rules {
		out, err := machine.Run(r.when, f)
		is, ok := out.(bool)
		switch {
		case (err != nil || !ok) && broken == nil:
			broken = r
		case is:
			matched = append(matched, r)
		}
	}
	return matched, broken
}

func newRuleEnv(call *approval.Call, agent approval.Principal, a risk.Assessment) (ruleEnv, error) {
	f := ruleEnv{
		Tool:        call.Action.ToolName,
		Target:      call.Target,
		Labels:      call.Labels,
		Environment: a.Environment.String(),
		Risk:        a.Risk.String(),
		Agent:       agentEnv{agent.Name, agent.Owner, agent.Groups, agent.Teams, agent.Labels},
		Execution:   call.ExecutionID,
		Workspace:   workspaceEnv(call.Workspace),
	}
	var top int
	for i, e := range a.All {
		f.Effects = append(f.Effects, effectEnv{
			string(e.Action), e.Target, e.Environment.String(), e.BlastRadius.String(),
			e.Irreversible, e.Opaque, e.RiskLevel.String(),
		})
		if e.RiskLevel > a.All[top].RiskLevel {
			top = i
		}
	}
	f.Effects[top].Risk = f.Risk // which includes what the call declared
	dec := json.NewDecoder(bytes.NewReader(call.Parameters))
	dec.UseNumber()
	err := dec.Decode(&f.Parameters)
	withNumbers(f.Parameters)
	return f, err
}

// withNumbers turns each json.Number in v into an int, so that a 64-bit id
// compares exactly, or else into a float.
func withNumbers(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for k, e := range v {
			v[k] = withNumbers(e)
		}
	case []any:
		for i, e := range v {
			v[i] = withNumbers(e)
		}
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return int(n)
		}
		f, _ := v.Float64() // out of range gives an infinity, which still compares rightly
		return f
	}
	return v
}
