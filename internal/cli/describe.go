package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
)

// describe prints the whole of a request. Nothing is cut or left out.
func (a *app) describe(w io.Writer, r *approval.Request) {
	s, v := &sheet{palette: a.palette(w)}, view.Of(r, phrase.English, view.Page)
	s.heading("Request "+oneLine(r.ID), r)
	s.origin(r)
	s.call(v)
	before := s.Len()
	s.sections(v, true)
	// The agent's reasons may be long, and must not push the call off the screen.
	if speech := s.Bytes()[before:]; len(speech) > 1000 || bytes.Count(speech, []byte("\n")) > 12 {
		fmt.Fprintf(s, "\n  %s\n", s.bold("The call, once more"))
		s.call(v)
	}
	s.WriteString("\n")
	s.progress(r)
	fmt.Fprint(w, s.String())
}

// origin adds who proposed a call, and when.
func (s *sheet) origin(r *approval.Request) {
	s.field("Agent", r.Agent)
	s.field("Execution", r.ExecutionID)
	s.field("Proposed", stamp(r.CreatedAt)+prefixed(", reopening ", r.ReopenedFrom))
}

// call adds all that a person must see before approving: what would run, and
// what is known about it.
func (s *sheet) call(v view.View) {
	s.field("Tool", v.Tool)
	s.field("Folder", v.Folder)
	var parameters []string
	for _, p := range v.Parameters {
		parameters = append(parameters, p.String())
	}
	s.field("Parameters", parameters...)
	s.findings(v)
}

func (s *sheet) findings(v view.View) {
	for _, warning := range v.Warnings {
		s.styled("Warning", s.warn(oneLine(warning)))
	}
	s.sections(v, false)
}

// sections adds either the sections that argue the proposer's case, or the others.
func (s *sheet) sections(v view.View, arguing bool) {
	for _, section := range v.Sections {
		if section.Argues() != arguing {
			continue
		}
		fmt.Fprintf(s, "\n  %s\n", s.bold(section.Title))
		for i, l := range section.Lines {
			if i > 0 && l.Label == section.Lines[i-1].Label {
				l.Label = ""
			}
			s.line(l)
		}
	}
}

func (s *sheet) line(l view.Line) {
	remarks := l.Cautions
	if l.Risk != 0 {
		remarks = slices.Concat([]string{s.risk(l.Risk)}, remarks)
	}
	if !l.At.IsZero() {
		remarks = slices.Concat(remarks, []string{stamp(l.At)})
	}
	if len(remarks) > 0 {
		s.styled(l.Label, oneLine(l.Text)+" ("+strings.Join(remarks, ", ")+")")
	} else {
		s.field(l.Label, l.Text)
	}
	s.field("  from", l.Quote)
	for _, c := range l.Changes {
		s.field("  before", prefixed(oneLine(c.Name)+": ", c.Before))
	}
}

// announce prints a held request, briefly, with the command that decides it.
// A call too long to show whole gets only the command that shows it.
func (a *app) announce(w io.Writer, r *approval.Request) {
	masked := redact.Request(*r)
	r = &masked
	s := &sheet{palette: a.palette(w)}
	s.heading("Held "+oneLine(r.ShortID()), r)
	s.field("Agent", redact.Line(r.Agent, 100))
	summary, whole := view.Summary(r.Action.ToolName, r.Parameters)
	s.field("Call", oneLine(r.Action.ToolName)+": "+summary)
	s.findings(view.Of(r, phrase.English, view.Card))
	s.WriteString("\n")
	s.field("Waiting", waitingFor(r))
	if id := r.ShortID(); whole {
		s.field("Decide", approveLine(r), "fermata reject "+id+" REASON")
	} else {
		s.field("Decide", "The call is cut short above. Read all of it first: fermata show "+id)
	}
	fmt.Fprint(w, s.String())
}

func (s *sheet) heading(title string, r *approval.Request) {
	fmt.Fprintf(s, "%s: %s, %s risk in %s\n", s.bold(title), r.State, s.risk(r.RiskLevel), r.Environment)
}

// revision prints a request that has been edited, as it stands now.
func (a *app) revision(w io.Writer, r *approval.Request) {
	s := &sheet{palette: a.palette(w)}
	s.heading(fmt.Sprintf("Revision %d of %s", r.Revision, oneLine(r.ShortID())), r)
	s.call(view.Of(r, phrase.English, view.Page))
	fmt.Fprintln(w, s.String())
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
}

// show prints the whole of a request, and the commands that act on it in its present state.
func (a *app) show(r *approval.Request) {
	a.describe(a.stdout, r)
	s, id := &sheet{palette: a.palette(a.stdout)}, r.ShortID()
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
	fmt.Fprintf(a.stdout, "\n%s", s.Bytes())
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
