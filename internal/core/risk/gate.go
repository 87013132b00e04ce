package risk

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/hosts"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// unguards is a change to how calls get checked.
var unguards = effectKind{action: approval.WriteModify, atLeast: approval.High}

// fermata judges Fermata's own command. Whatever is not known to be the
// agent's side of it is for people, including commands added later.
func (r run) fermata() string {
	own, wrapped := r.Operands, []string(nil)
	if r.Dashes >= 0 {
		own, wrapped = r.Operands[:r.Dashes], r.Operands[r.Dashes:]
	}
	sub := r.First()
	if word.List("shadow audit policy").Has(sub) && len(own) > 1 {
		sub += "/" + own[1]
	}
	switch {
	case word.List("exec mcp shadow/run").Has(sub):
		r.name(r.Value("--env"))
		if dir := r.Value("--dir"); dir != "" {
			r.readTree(dir)
		}
		if sub == "exec" && len(own) > 1 {
			wrapped = r.Args[slices.Index(r.Args[1:], own[1])+1:]
		}
		if len(wrapped) > 0 {
			return r.runArgs(wrapped)
		}
		r.add(reads, "effect.verb_read", r.line())
	case sub == "", word.List("ask check version hook help completion").Has(sub), r.Has("--help -h") && len(r.Options) == 1:
		r.add(reads, "effect.verb_read", r.line())
	case word.List("audit/verify policy/check policy/test").Has(sub):
		r.guardOperands()
		r.add(reads, "effect.verb_read", r.line())
	case word.List("shadow/start shadow/submit shadow/apply shadow/discard shadow/status shadow/diff shadow/list tee").Has(sub):
		if r.guardOperands(); sub == "shadow/start" && len(r.Operands) > 2 {
			r.readTree(r.Operands[2]) // it is copied
		}
		r.add(modifies, "effect.work", r.line())
	case sub == "init" && len(own) > 1 && !r.Has("--solo"):
		r.add(unguards, "effect.hook_settings", r.line())
	default:
		r.forbid("effect.gate_command", r.line())
	}
	return word.Gap
}

// mentionsDeciding denies text that cannot be followed if it spells out a decision.
func (s *state) mentionsDeciding(text string) {
	for {
		_, rest, found := strings.Cut(text, "fermata")
		if !found {
			return
		}
		next := word.Split(redact.Head(strings.TrimPrefix(rest, ".exe"), 24))
		if len(next) > 0 && word.List("approve reject skip edit reopen review undo snapshots").Has(next[0]) {
			s.forbid("effect.gate_command", "fermata "+next[0])
			return
		}
		text = rest
	}
}

// guardGateToken denies handing one of Fermata's tokens to any program.
func (r run) guardGateToken() {
	if r.Prints == program.Verdict {
		return
	}
	for _, text := range slices.Concat(r.Args, []string{r.Stdin}) {
		if i := slices.IndexFunc(word.Variables(text), gateToken); i >= 0 {
			r.forbid("effect.gate_files", "$"+word.Variables(text)[i])
		}
	}
}

func gateToken(variable string) bool {
	return word.List("FERMATA_*TOKEN* FERMATA_*KEY*").Matches(variable)
}

// agentHost judges starting another coding agent, which is checked in turn
// only if its hooks are loaded.
func (r run) agentHost() {
	const withoutHooks word.List = "--bare --pure --settings --setting-sources --disable --ignore-user-config"
	elsewhere := slices.ContainsFunc(r.Env, func(assignment string) bool {
		return word.List("HOME=* FERMATA_*").Matches(assignment) ||
			slices.ContainsFunc(hosts.All, func(h hosts.Host) bool { return strings.HasPrefix(assignment, h.Variable+"=") })
	})
	mentionsHooks := slices.ContainsFunc(r.Args[1:], func(arg string) bool {
		return !strings.Contains(arg, " ") && strings.Contains(strings.ToLower(arg), "hook")
	})
	if r.Has(withoutHooks) || elsewhere || mentionsHooks || word.List("config plugin extensions").Has(r.First()) && !word.List("list get").HasAny(r.Operands) {
		r.add(unguards, "effect.hook_settings", r.line())
		return
	}
	r.add(modifies, "effect.work", r.line())
}
