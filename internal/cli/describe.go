package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// describe prints the whole of a request. Nothing is cut or left out.
func (a *app) describe(w io.Writer, r *approval.Request) {
	s := &sheet{palette: a.palette(w)}
	s.heading("Request "+oneLine(r.ID), r)
	s.origin(r)
	// What runs, and the gate's own findings, stand last: nearest the prompt,
	// where a long speech by the agent cannot push them off the screen.
	s.WriteString("\n")
	s.call(r)
	s.progress(r)
	fmt.Fprint(w, s.String())
}

// origin adds who proposed a call, and what they say of it.
func (s *sheet) origin(r *approval.Request) {
	s.field("Agent", r.Agent+prefixed(", calling itself ", agentLabel(r.ProposedBy)))
	for _, l := range r.DelegationChain {
		s.field("Sent by", agentLabel(l))
	}
	s.field("Execution", r.ExecutionID)
	s.field("Proposed", stamp(r.CreatedAt)+prefixed(", reopening ", r.ReopenedFrom))
	for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
		s.field("Label", name+"="+r.Labels[name])
	}
	s.context(r)
}

// call adds what would run, and what was found out about it.
func (s *sheet) call(r *approval.Request) {
	s.field("Tool", r.Action.ToolName)
	s.field("Folder", r.Workspace.Cwd)
	s.field("Parameters", parameterLines(r.Parameters)...)
	if r.Abridged {
		s.field("", "(Only part of this call was kept.)")
	}
	s.edits(r)
	s.findings(r)
}

// announce prints a held request, briefly, with the command that decides it.
// A call too long to show whole gets only the command that shows it.
func (a *app) announce(w io.Writer, r *approval.Request) {
	masked := redact.Request(*r)
	r = &masked
	s := &sheet{palette: a.palette(w)}
	s.heading("Held "+oneLine(r.ShortID()), r)
	s.field("Agent", redact.Line(r.Agent, 100))
	call := oneLine(r.Action.ToolName + " " + strings.Join(parameterLines(r.Parameters), ", "))
	brief := redact.Line(call, 400)
	s.field("Call", brief)
	s.findings(r)
	s.field("Waiting", waitingFor(r))
	if id := r.ShortID(); brief == call {
		s.field("Decide", approveLine(r), "fermata reject "+id+" REASON")
	} else {
		s.field("Decide", "The call is cut short above. Read all of it first: fermata show "+id)
	}
	fmt.Fprint(w, s.String())
}

func (s *sheet) heading(title string, r *approval.Request) {
	fmt.Fprintf(s, "%s: %s, %s risk in %s\n", s.bold(title), r.State, s.risk(r.RiskLevel), r.Environment)
}

func (s *sheet) context(r *approval.Request) {
	c := r.ContextWindow
	said := &sheet{palette: s.palette}
	said.field("Purpose", r.Action.Description)
	said.field("Summary", r.ParamSummary)
	said.field("User asked", c.OriginalUserRequest)
	said.field("Dialogue", c.ConversationSnippet)
	said.field("Reasoning", c.Reasoning)
	said.field("On the risk", c.RiskJustification)
	for _, output := range c.RelevantToolOutputs {
		said.field("Tool output", parameterLines(output)...)
	}
	if said.Len() > 0 {
		fmt.Fprintf(s, "\n  What the agent says (not verified)\n%s", said.Bytes())
	}
}

func (s *sheet) edits(r *approval.Request) {
	for _, e := range r.Edits {
		s.field("Edited", fmt.Sprintf("revision %d, by %s at %s: changed %s%s",
			e.Revision, e.By, stamp(e.At), strings.Join(e.Changed, ", "), prefixed(": ", e.Reason)))
		if len(e.Before) > 0 {
			s.field("  before", parameterLines(e.Before)...)
		}
	}
}

// findings adds what the gate and the agent's side found out about a call.
func (s *sheet) findings(r *approval.Request) {
	s.effects(r.Effects)
	s.field("Impact", sentences(r.Impact)...)
	s.field("Why", r.Why.Text)
	for _, note := range r.Notes {
		s.styled("Warning", s.warn(oneLine(note.Text)))
	}
}

func (s *sheet) effects(effects []approval.Effect) {
	label := "Effects"
	for _, e := range effects {
		traits := s.risk(e.RiskLevel)
		if e.Irreversible {
			traits += ", cannot be undone"
		}
		if e.BlastRadius > approval.Single {
			traits += ", reaches the whole " + e.BlastRadius.String()
		}
		s.styled(label, oneLine(e.Sentence.Text)+" ("+traits+")")
		label = ""
	}
}

func (s *sheet) progress(r *approval.Request) {
	for _, v := range r.Approvals {
		s.field("Approval", fmt.Sprintf("%s at %s%s", v.By, stamp(v.At), prefixed(": ", v.Reason)))
	}
	if r.State == approval.Pending {
		s.field("Waiting", waitingFor(r))
		s.field("Seats", strings.Join(r.Seats, ", "))
		s.field("Escalation", strings.Join(r.EscalationChain, ", then "))
		return
	}
	s.field("Asked", strings.Join(r.Asked, ", "))
	if r.DecidedBy != "" {
		s.field("Decided", fmt.Sprintf("by %s at %s", r.DecidedBy, stamp(r.DecidedAt)))
	}
	if r.Reason != r.Why.Text {
		s.field("Reason", r.Reason)
	}
	if r.State == approval.Approved && !r.ExpiresAt.IsZero() {
		s.field("Claim by", stamp(r.ExpiresAt))
	}
	s.result("Result", r.Result)
	s.result("Undo", r.Undo)
}

func (s *sheet) result(label string, r *approval.Result) {
	if r == nil {
		return
	}
	word := "failed"
	if r.OK {
		word = "succeeded"
	}
	s.field(label, word+" at "+stamp(r.At))
	s.field("", parameterLines(r.Output)...)
}

// nextSteps prints the commands that act on a request in its present state.
func (a *app) nextSteps(w io.Writer, r *approval.Request) {
	s, id := &sheet{palette: a.palette(w)}, r.ShortID()
	switch r.State {
	case approval.Pending:
		s.field("Decide", approveLine(r), "fermata reject "+id+" REASON", "fermata skip "+id)
		if r.ModificationAllowed == nil || *r.ModificationAllowed {
			s.field("", "fermata edit "+id)
		}
		s.field("Scope", scopeLines(r)...)
	case approval.Approved:
		s.field("Withdraw", "fermata cancel "+id)
	case approval.TimedOut, approval.Rejected, approval.Unknown:
		s.field("Ask again", "fermata reopen "+id)
	default:
		return
	}
	fmt.Fprintf(w, "\n%s", s.Bytes())
}

func approveLine(r *approval.Request) string {
	if r.Revision > 1 {
		return fmt.Sprintf("fermata approve %s --revision %d", r.ShortID(), r.Revision)
	}
	return "fermata approve " + r.ShortID()
}

// scopeLines says what each scope that an approval may choose would cover.
func scopeLines(r *approval.Request) []string {
	if len(r.Scopes) < 2 {
		return nil
	}
	var lines []string
	for _, scope := range r.Scopes {
		lines = append(lines, fmt.Sprintf("--scope %s: %s", scope, scopeMeaning(scope)))
	}
	lines[0] += " (the default)"
	return lines
}

func scopeMeaning(scope approval.Scope) string {
	switch scope {
	case approval.Session:
		return "any call of this agent with the same effects, in this execution"
	case approval.Remember:
		return "any call of this agent with the same effects, for 30 days"
	default:
		return "this call only"
	}
}

// waitingFor says who can decide a pending request, and how long they have.
func waitingFor(r *approval.Request) string {
	text := "for " + cmp.Or(strings.Join(r.Assignees, ", "), "nobody who can decide it")
	if r.Quorum > 1 {
		text += fmt.Sprintf(" (%d of %d approvals)", len(r.Approvals), r.Quorum)
	}
	if r.EscalationLevel > 0 {
		text += ", after " + count(r.EscalationLevel, "escalation")
	}
	return text + "; " + span(time.Until(r.Deadline)) + " left"
}

// parameterLines gives each member of a JSON object as "name: value", with
// strings as their text. Any other JSON is one value.
func parameterLines(raw json.RawMessage) []string {
	var members map[string]json.RawMessage
	if wire.Unmarshal(raw, &members) != nil || len(members) == 0 {
		return []string{valueText(raw)}
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		lines = append(lines, oneLine(name)+": "+valueText(members[name]))
	}
	return lines
}

func valueText(raw json.RawMessage) string {
	if text, ok := stringValue(raw); ok && text != "" {
		return text
	}
	if len(raw) > 80 {
		raw = indentJSON(raw)
	}
	return string(raw)
}

func stringValue(raw json.RawMessage) (text string, ok bool) {
	ok = len(raw) > 0 && raw[0] == '"' && wire.Unmarshal(raw, &text) == nil
	return text, ok
}

// gist is a call in a few words, for a table.
func gist(call *approval.Call) string {
	text := call.Action.ToolName + " " + string(call.Parameters)
	var members map[string]json.RawMessage
	if wire.Unmarshal(call.Parameters, &members) == nil {
		if value, ok := stringValue(members[mainParameter(members)]); ok {
			text = call.Action.ToolName + ": " + value
		}
	}
	return redact.Line(text, 80)
}

// mainParameter names the parameter that says most about a call, if one does.
func mainParameter(members map[string]json.RawMessage) string {
	for _, name := range []string{"command", "query", "url", "path", "action"} {
		if _, ok := stringValue(members[name]); ok {
			return name
		}
	}
	return ""
}

func agentLabel(l approval.AgentLabel) string {
	parts := slices.DeleteFunc([]string{l.AgentName, l.AgentVersion, l.AgentID, l.Role}, func(s string) bool { return s == "" })
	return strings.Join(parts, ", ")
}

func sentences(messages []approval.Message) []string {
	lines := make([]string, len(messages))
	for i, m := range messages {
		lines[i] = oneLine(m.Text)
	}
	return lines
}

// prefixed returns prefix and s, or nothing if s is empty.
func prefixed(prefix, s string) string {
	if s == "" {
		return ""
	}
	return prefix + s
}
