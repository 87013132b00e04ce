package replay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// maxCondition keeps a suggestion short enough to be read before it is adopted.
const maxCondition = 1000

// UsualApprovals is after how many approvals a rule is suggested, unless a person says otherwise.
const UsualApprovals = 3

// A Suggestion is a rule that would spare people a question they always answer alike.
type Suggestion struct {
	Rule      policy.Rule   `json:"rule"`
	Approvals int           `json:"approvals"`
	By        []string      `json:"by"`
	Risk      approval.Risk `json:"risk_level"`
	// Agent and Like identify the calls, as in their requests.
	Agent string `json:"agent"`
	Like  string `json:"like"`
}

// An answerHistory is how people have answered one agent's like calls.
type answerHistory struct {
	approved []*approval.Request // one for each distinct condition
	count    int
	by       map[string]bool
	doubted  bool
}

// Suggest returns rules for calls that people approved at least least times,
// and never refused, edited or saw fail. A rule names exactly the calls that
// were approved, so it allows nothing that nobody has seen.
func (h *History) Suggest(least int) ([]Suggestion, error) {
	habits := map[string]*answerHistory{}
	doubted := map[string]bool{} // conditions that a person edited away from
	for r, err := range h.Requests {
		if err != nil {
			return nil, err
		}
		if len(r.Edits) > 0 {
			// The record holds the edited call, but the edit counts against the original.
			doubted[condition(original(r))] = true
		}
		if r.State == approval.Allowed && r.Result == nil {
			continue
		}
		key := wire.Digest(r.Agent, r.Like)
		if habits[key] == nil {
			habits[key] = &answerHistory{by: map[string]bool{}}
		}
		habits[key].add(r)
	}
	var suggestions []Suggestion
	for key, b := range habits {
		if b.doubted || b.count < max(least, 1) || slices.ContainsFunc(b.approved, func(r *approval.Request) bool { return doubted[condition(r)] }) {
			continue
		}
		if rule := b.rule("approved-" + key[:8]); h.wouldAllow(rule, b.approved) {
			r := b.approved[0]
			suggestions = append(suggestions, Suggestion{rule, b.count, slices.Sorted(maps.Keys(b.by)), r.RiskLevel, r.Agent, r.Like})
		}
	}
	slices.SortFunc(suggestions, func(a, b Suggestion) int {
		return cmp.Or(b.Approvals-a.Approvals, cmp.Compare(a.Rule.Name, b.Rule.Name))
	})
	return suggestions, nil
}

func (b *answerHistory) add(r *approval.Request) {
	switch {
	case r.State == approval.Rejected, r.State == approval.Skipped, r.State == approval.Unknown,
		len(r.Edits) > 0, r.Result != nil && !r.Result.OK:
		b.doubted = true
	case r.State.Outcome() == approval.Approved.Outcome() && len(r.Approvals) > 0 && suggestible(r):
		b.count++
		b.by[r.Approvals[0].By] = true
		when := condition(r)
		if len(b.approved) < maxCondition/50 && !slices.ContainsFunc(b.approved, func(seen *approval.Request) bool { return condition(seen) == when }) {
			b.approved = append(b.approved, r)
		}
	}
}

// suggestible leaves out what no grant could cover either, and calls whose
// text is not all there or does not say what they do.
func suggestible(r *approval.Request) bool {
	return r.RiskLevel < approval.Critical && r.Quorum == 1 && !r.Abridged &&
		!bytes.Contains(r.Parameters, []byte(redact.Mask)) &&
		!slices.ContainsFunc(r.Effects, func(e approval.Effect) bool { return e.Opaque })
}

func (b *answerHistory) rule(name string) policy.Rule {
	var conditions []string
	for _, r := range b.approved {
		conditions = append(conditions, condition(r))
	}
	when := conditions[0]
	if len(conditions) > 1 {
		when = "((" + strings.Join(slices.Sorted(slices.Values(conditions)), ") || (") + "))"
	}
	// The same words can do more harm another day, and an allow rule would let even a critical call through.
	return policy.Rule{Name: name, When: when + ` && risk < "critical"`, Then: approval.Allow}
}

// wouldAllow reports whether rule loads beside the active policy and makes the
// difference for these requests. It does not if, say, another rule asks.
func (h *History) wouldAllow(rule policy.Rule, requests []*approval.Request) bool {
	settings := h.Active.Settings()
	settings.Rules = append(slices.Clip(settings.Rules), rule)
	with, err := policy.Compile(settings)
	return err == nil && len(rule.When) <= maxCondition && !slices.ContainsFunc(requests, func(r *approval.Request) bool {
		call, agent, at := h.proposal(r)
		return h.Active.Judge(call, agent, at).Verdict != approval.Ask || with.Judge(call, agent, at).Verdict != approval.Allow
	})
}

// original returns r with the parameters that its agent proposed.
func original(r *approval.Request) *approval.Request {
	members := membersOf(r.Parameters)
	for _, e := range slices.Backward(r.Edits) {
		for _, name := range e.Changed {
			delete(members, name)
		}
		maps.Copy(members, membersOf(e.Before))
	}
	first := *r
	first.Parameters, _ = wire.Marshal(members) // they were JSON already
	return &first
}

func membersOf(object json.RawMessage) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	if wire.Unmarshal(object, &members) != nil || members == nil {
		return map[string]json.RawMessage{}
	}
	return members
}

// condition is an expression that is true of r's call, by this agent in this place.
func condition(r *approval.Request) string {
	terms := []string{
		"agent.name == " + quote(r.Agent),
		"environment == " + quote(r.Environment.String()),
		"tool == " + quote(r.Action.ToolName),
	}
	if r.Workspace.Cwd != "" {
		terms = append(terms, "workspace.cwd == "+quote(r.Workspace.Cwd))
	}
	// Hosts add a description or a time limit to a command, different each time.
	if command := membersOf(r.Parameters)["command"]; r.Action.ToolName == approval.ToolShell && command != nil {
		terms = append(terms, "parameters.command == "+literal(command))
	} else {
		terms = append(terms, "parameters == "+literal(r.Parameters))
	}
	return strings.Join(terms, " && ")
}

// quote escapes whatever a terminal would hide, as the rule language does.
func quote(s string) string {
	if redact.Visible(s) != s {
		return strconv.QuoteToASCII(s)
	}
	return strconv.Quote(s)
}

// literal writes a JSON value in the rule language.
func literal(raw json.RawMessage) string {
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	var v any
	if dec.Decode(&v) != nil {
		return "nil"
	}
	return literalOf(v)
}

func literalOf(v any) string {
	var parts []string
	switch v := v.(type) {
	case nil:
		return "nil"
	case string:
		return quote(v)
	case []any:
		for _, e := range v {
			parts = append(parts, literalOf(e))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, quote(name)+": "+literalOf(v[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return fmt.Sprint(v)
	}
}

// YAML returns suggestions as a settings file that holds only their rules.
func YAML(suggestions []Suggestion) string {
	var b strings.Builder
	b.WriteString("rules:\n")
	for _, s := range suggestions {
		fmt.Fprintf(&b, "  # %s risk; approved %d times, by %s\n", s.Risk, s.Approvals, redact.Line(strings.Join(s.By, ", "), 200))
		// A block scalar needs no escapes beyond the expression's own.
		fmt.Fprintf(&b, "  - name: %s\n    when: |-\n      %s\n    then: %s\n", s.Rule.Name, s.Rule.When, s.Rule.Then)
	}
	return b.String()
}
