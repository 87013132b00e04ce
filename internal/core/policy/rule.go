package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

type rule struct {
	Rule
	// sum and by are those of its budget, if it has them.
	when, sum, by *vm.Program
	// readsTime is true if it looks at `now`, and readsMinute if the hour is not enough for that.
	readsTime, readsMinute bool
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
	Now         nowEnv            `expr:"now"`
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
	case r.Then == "" && r.Risk == 0 && r.Sample == nil && !r.Trust && r.Budget == nil && string(level) == "{}":
		return nil, wire.FieldErrorf(at, "the rule %s does nothing: give it `then`, or something to set", r.Name)
	}
	compiled := &rule{Rule: r}
	var err error
	if compiled.when, err = compiled.compile(at+"/when", r.When, expr.AsBool()); err == nil && r.Budget != nil {
		err = compiled.compileBudget(at + "/budget")
	}
	return compiled, err
}

// compile compiles one of the rule's expressions.
func (r *rule) compile(at, source string, options ...expr.Option) (*vm.Program, error) {
	var words enumChecker
	var clock clockFinder
	program, err := expr.Compile(source, append([]expr.Option{
		expr.Env(ruleEnv{}), expr.Patch(&words), expr.Patch(&clock),
		expr.DisableBuiltin("now"), expr.Function("rank", rank, new(func(string) int)),
	}, options...)...)
	if e, ok := errors.AsType[*file.Error](err); ok && words.err == nil {
		return nil, wire.FieldErrorf(at, "%s, at column %d of the expression", e.Message, e.Column+1)
	}
	if err = cmp.Or(words.err, err); err != nil {
		return nil, &wire.FieldError{Pointer: at, Err: err}
	}
	r.readsTime, r.readsMinute = r.readsTime || clock.uses > 0, r.readsMinute || clock.uses > clock.coarse
	return program, nil
}

// A hit is a rule that is true of a call, or that failed on it.
type hit struct {
	*rule
	failed bool
	charge
}

// match tries every rule on a call.
func (p *Policy) match(call *approval.Call, agent approval.Principal, a risk.Assessment, now time.Time) (hits []hit) {
	if len(p.rules) == 0 {
		return nil
	}
	env := newRuleEnv(call, agent, a)
	env.Now = p.clock(now)
	exact := env // for budgets, and filled in when the first needs it
	var machine vm.VM
	env.Parameters = decodeParameters(call.Parameters, nearestNumber)
	for _, r := range p.rules {
		out, err := machine.Run(r.when, env)
		switch is, ok := out.(bool); {
		case err != nil || !ok || env.Parameters == nil:
			hits = append(hits, hit{rule: r, failed: true})
		case is && r.Budget != nil:
			if exact.Parameters == nil {
				exact.Parameters = decodeParameters(call.Parameters, exactNumber)
			}
			hits = append(hits, hit{rule: r, charge: r.chargeFor(&machine, exact)})
		case is:
			hits = append(hits, hit{rule: r})
		}
	}
	return hits
}

func newRuleEnv(call *approval.Call, agent approval.Principal, a risk.Assessment) ruleEnv {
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
	return f
}

// decodeParameters returns a call's parameters with each number converted, or nil if they are no JSON object.
func decodeParameters(raw []byte, convert func(json.Number) any) (parameters map[string]any) {
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	if dec.Decode(&parameters) != nil {
		return nil
	}
	withNumbers(parameters, convert)
	return parameters
}

func withNumbers(v any, convert func(json.Number) any) any {
	switch v := v.(type) {
	case map[string]any:
		for k, e := range v {
			v[k] = withNumbers(e, convert)
		}
	case []any:
		for i, e := range v {
			v[i] = withNumbers(e, convert)
		}
	case json.Number:
		return convert(v)
	}
	return v
}

// nearestNumber returns an int, so that a 64-bit id compares exactly, or else a float.
func nearestNumber(n json.Number) any {
	if i, err := n.Int64(); err == nil {
		return int(i)
	}
	f, _ := n.Float64() // out of range gives an infinity, which still compares rightly
	return f
}
