package view

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// A builder puts the parts of one request into words.
type builder struct {
	r      *approval.Request
	locale phrase.Locale
}

// sections lists all that can be said about a request, in reading order. [Of]
// drops lines without text and sections without lines.
func (b builder) sections() []Section {
	section := func(source Source, title string, lines ...[]Line) Section {
		return Section{source, b.locale.Label(title), slices.Concat(lines...)}
	}
	return []Section{
		section(Gate, "source.gate", b.target(), b.effects(), b.messages(Card, "view.why", b.r.Why), b.budgets(), b.trials()),
		section(Gate, "source.lookup", b.findings()),
		section(Machine, "source.machine", b.facts(), b.messages(Row, "view.impact", b.r.Impact...), b.coverage()),
		section(Person, "source.colleague", b.handOvers()),
		section(Person, "source.person", b.edits()),
		section(Model, "source.model", b.opinions()),
		section(Machine, "source.result", b.result("view.result", b.r.Result), b.result("view.undo", b.r.Undo)),
		section(MCPServer, "source.server", b.toolDescription()),
		section(Agent, "source.agent", b.claims()),
	}
}

// line returns a line that is shown on surfaces down to the size smallest.
func (b builder) line(smallest Size, label, text string) Line {
	return Line{Label: b.locale.Label(label), Text: text, smallest: smallest}
}

func (b builder) messages(smallest Size, label string, messages ...approval.Message) (lines []Line) {
	for _, m := range messages {
		lines = append(lines, b.line(smallest, label, b.locale.Say(m)))
	}
	return lines
}

func (b builder) headline() string {
	if len(b.r.Effects) == 0 {
		return b.r.Action.ToolName
	}
	return b.locale.Say(slices.MinFunc(b.r.Effects, riskiestFirst).Sentence)
}

func riskiestFirst(a, b approval.Effect) int { return cmp.Compare(b.RiskLevel, a.RiskLevel) }

// isOpinion reports whether a note quotes a model. All other notes are the gate's own.
func isOpinion(note approval.Message) bool {
	return note.Key == "note.model_allow" || note.Key == "note.model_deny"
}

func (b builder) warnings() (texts []string) {
	for _, note := range b.r.Notes {
		if !isOpinion(note) {
			texts = append(texts, b.locale.Say(note))
		}
	}
	if b.r.AgentAway != nil {
		texts = append(texts, b.locale.Say(*b.r.AgentAway))
	}
	if alarm, _ := b.alarm(); len(alarm) > 0 {
		texts = append(texts, b.locale.Say(alarm[0]))
	}
	if b.r.Abridged {
		texts = append(texts, b.locale.Label("view.abridged"))
	}
	return texts
}

func (b builder) opinions() (lines []Line) {
	for _, note := range b.r.Notes {
		if isOpinion(note) {
			lines = append(lines, b.line(Row, "view.opinion", b.locale.Say(note)))
		}
	}
	return lines
}

func (b builder) effects() (lines []Line) {
	for _, e := range slices.SortedStableFunc(slices.Values(b.r.Effects), riskiestFirst) {
		l := b.line(Card, "view.effect", b.locale.Say(e.Sentence))
		l.Risk = e.RiskLevel
		if e.Irreversible {
			l.Cautions = append(l.Cautions, b.locale.Label(b.irreversible(e)))
		}
		if e.Opaque {
			l.Cautions = append(l.Cautions, b.locale.Label("view.opaque"))
		}
		if e.BlastRadius > approval.Single {
			l.Cautions = append(l.Cautions, b.locale.Label("radius."+e.BlastRadius.String()))
		}
		// A call with several effects needs to show which piece has which.
		if len(b.r.Effects) > 1 && !strings.Contains(e.Sentence.Text, e.Source) {
			l.Quote = e.Source
		}
		lines = append(lines, l)
	}
	return lines
}

func (b builder) handOvers() (lines []Line) {
	for _, h := range slices.Backward(b.r.HandOvers) {
		key := "view.handed"
		if h.Offboarded {
			key = "view.left"
		}
		l := b.line(Row, "view.hand_over", JoinSome(": ", b.locale.Label(key, h.From, h.To), h.Reason))
		l.At = h.At
		lines = append(lines, l)
	}
	return lines
}

// edits works back from the present parameters to what each edit changed, and
// returns the latest first.
func (b builder) edits() (lines []Line) {
	if len(b.r.Edits) == 0 {
		return nil
	}
	current := byName(b.r.Parameters)
	for _, e := range slices.Backward(b.r.Edits) {
		text := b.locale.Label("view.edit", strconv.Itoa(e.Revision), e.By, strings.Join(e.Changed, ", "))
		l, earlier := b.line(Card, "view.edited", JoinSome(": ", text, e.Reason)), byName(e.Before)
		l.At = e.At
		for _, name := range e.Changed {
			if slices.Contains(e.NewSecrets, name) {
				l.Cautions = append(l.Cautions, b.locale.Label("view.new_secret", name))
			}
			// Where only a secret differs, the two sides look the same.
			if c := changeOf(name, earlier[name], current[name]); c.Before != c.After {
				l.Changes = append(l.Changes, c)
			}
			current[name] = earlier[name]
		}
		lines = append(lines, l)
	}
	return lines
}

func (b builder) result(label string, r *approval.Result) []Line {
	if r == nil {
		return nil
	}
	l := b.line(Page, label, b.locale.Label("view.failed"))
	if l.At = r.At; r.OK {
		l.Text = b.locale.Label("view.succeeded")
	}
	if r.Withheld && len(r.Output) == 0 {
		return []Line{l, b.line(Page, label, b.locale.Label("view.withheld"))}
	}
	return []Line{l, b.data(label, r.Output)}
}

func (b builder) data(label string, raw []byte) Line {
	var texts []string
	for _, p := range Parameters(raw) {
		texts = append(texts, p.String())
	}
	l := b.line(Page, label, strings.Join(texts, "\n"))
	l.Code = true
	return l
}

// viaMCP reports whether the call came through the MCP proxy. The description of
// such a call is the server's advertisement for its tool, such as "Run a
// read-only query", and says nothing about why the agent makes this call.
func (b builder) viaMCP() bool { return b.r.Labels[approval.LabelMCPServer] != "" }

func (b builder) toolDescription() []Line {
	if !b.viaMCP() {
		return nil
	}
	return []Line{b.line(Card, "view.description", b.r.Action.Description)}
}

// claims returns what the agent sent along with its call. The user's words and
// the output of tools stay off cards, which go to outside services.
func (b builder) claims() (lines []Line) {
	r, c := b.r, b.r.ContextWindow
	if !b.viaMCP() {
		lines = append(lines, b.line(Card, "view.purpose", r.Action.Description))
	}
	lines = append(lines,
		b.line(Page, "view.summary", r.ParamSummary),
		b.line(Page, "view.user", c.OriginalUserRequest),
		b.line(Page, "view.dialogue", c.ConversationSnippet),
		b.line(Card, "view.reasoning", c.Reasoning),
		b.line(Page, "view.justification", c.RiskJustification))
	for _, output := range c.RelevantToolOutputs {
		lines = append(lines, b.data("view.output", output))
	}
	lines = append(lines, b.line(Card, "view.self", agentName(r.ProposedBy)))
	for _, a := range r.DelegationChain {
		lines = append(lines, b.line(Card, "view.sender", agentName(a)))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
		lines = append(lines, b.line(Page, "view.label", name+"="+r.Labels[name]))
	}
	return lines
}

func agentName(a approval.AgentLabel) string {
	return JoinSome(", ", a.AgentName, a.AgentVersion, a.AgentID, a.Role)
}

// JoinSome joins the parts that are not empty.
func JoinSome(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}
