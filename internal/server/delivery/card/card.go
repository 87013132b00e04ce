// Package card lays out a request as chat messages that fit one service. It is
// pure: it reads nothing and sends nothing.
package card

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
)

// A Renderer writes cards in one language.
type Renderer struct{ Locale phrase.Locale }

// For returns the renderer for a channel.
func For(c *channel.Channel) Renderer { return Renderer{c.Locale} }

// Digest changes when a card has news, such as a vote or a decision.
func Digest(c channel.Card) string {
	return wire.Digest(c.Title, c.Status, strconv.Itoa(len(c.Buttons)))[:16]
}

// FactsDigest changes when a card merely has more to say about its call.
func FactsDigest(c channel.Card) string { return wire.Digest(c.Facts)[:16] }

// maxParts is how many messages a call may take. More than that, nobody reads on a phone.
const maxParts = 8

// gutter starts each further line of a value, so that none can pass for a line of the card's own.
const gutter = "\n│ "

// callText returns the tool, the folder and every parameter.
func callText(v view.View) string {
	lines := []string{"[" + redact.Line(v.Tool, 1<<20) + "] " + redact.Line(v.Folder, 1<<20)}
	for _, p := range v.Parameters {
		lines = append(lines, strings.ReplaceAll(redact.Visible(p.String()), "\n", gutter))
	}
	return strings.Join(lines, "\n")
}

// Code names one revision of a request, so that a reply can never approve a
// later edit than its writer saw.
func Code(r *approval.Request, revision int) string {
	if revision <= 1 {
		return r.ShortID()
	}
	return r.ShortID() + "." + strconv.Itoa(revision)
}

// A Layout is a request as one service can show it.
type Layout struct {
	// Ahead are sent first, in order.
	Ahead []channel.Card
	Card  channel.Card
	// Cut is true if part of the call is not shown.
	Cut bool
}

// Layout returns the whole of a request, with buttons if it waits and the service has them.
func (c Renderer) Layout(r *approval.Request, t channel.Traits, consoleURL string) Layout {
	l := c.fit(r, t, c.Brief(r, consoleURL))
	if r.State != approval.Pending {
		return l
	}
	say := c.Locale.Text
	switch {
	case l.Cut:
		l.Card.Status += "\n" + say("card.cut", r.ShortID())
	case t.Chat:
		l.Card.Status += "\n" + say("card.reply", Code(r, r.Revision))
	default:
		l.Card.Status += "\n" + say("card.terminal", r.ShortID())
	}
	named := r.ID + "." + strconv.Itoa(r.Revision)
	if t.Buttons && !l.Cut {
		l.Card.Buttons = append(l.Card.Buttons, channel.Button{Label: say("card.approve"), Value: "~~y " + named})
	}
	if t.Buttons {
		l.Card.Buttons = append(l.Card.Buttons, channel.Button{Label: say("card.reject"), Value: "~~n " + named, Danger: true})
	}
	return l
}

// fit puts the call and its facts on a card, or else in messages ahead of it.
func (c Renderer) fit(r *approval.Request, t channel.Traits, card channel.Card) Layout {
	say, id := c.Locale.Text, Code(r, r.Revision)
	shown := *r
	// A failed delivery is no news to someone who is reading the card.
	shown.Notes = slices.DeleteFunc(slices.Clone(r.Notes), func(m approval.Message) bool { return m.Key == lifecycle.NoteUndelivered })
	shown.AgentAway = nil // the status says it
	v := view.Of(&shown, c.Locale, view.Card)
	call, facts := callText(v), c.facts(r, v)
	l := Layout{Card: card, Cut: r.Abridged}
	if len(call) > max(t.Call, maxParts*t.Part) {
		call, l.Cut = redact.Clip(call, cmp.Or(t.Call, t.Part)), true
	}
	switch {
	case t.Facts > 0:
		l.Card.Facts = redact.Clip(facts, t.Facts)
	case len(call)+len(facts) <= t.Part:
		l.Ahead, l.Card.Call = []channel.Card{{Title: card.Title, Call: call, Facts: facts}}, say("card.above", "1", id)
		return l
	default:
		l.Ahead = []channel.Card{{Title: card.Title, Facts: redact.Clip(facts, t.Part)}}
	}
	if len(call) <= t.Call {
		l.Card.Call = call
		return l
	}
	parts := channel.Split(call, t.Part)
	total := strconv.Itoa(len(parts))
	for i, part := range parts {
		if i > 0 {
			part = gutter[1:] + part
		}
		l.Ahead = append(l.Ahead, channel.Card{Title: say("card.part", id, strconv.Itoa(i+1), total), Call: part})
	}
	if !l.Cut {
		l.Card.Call = say("card.above", total, id)
	}
	return l
}

// Brief returns a card that says only how a request stands.
func (c Renderer) Brief(r *approval.Request, consoleURL string) channel.Card {
	return channel.Card{
		Title: c.Title(r, r.Revision), Status: c.Status(r), Request: r,
		Link: consoleURL + "/requests/" + r.ID, LinkLabel: c.Locale.Text("card.open"),
	}
}

// Title names one revision of a request, with its risk and environment.
func (c Renderer) Title(r *approval.Request, revision int) string {
	return c.Locale.Text("card.title", c.Locale.Text("card."+r.RiskLevel.String()), r.Environment.String(), Code(r, revision))
}

// facts returns what is known of a call, the weightiest first, since the end may be clipped.
func (c Renderer) facts(r *approval.Request, v view.View) string {
	var lines []string
	if len(r.Scopes) > 0 && r.Scopes[0] == approval.Remember {
		lines = append(lines, c.Locale.Text("card.remember"))
	}
	for _, warning := range v.Warnings {
		lines = append(lines, c.Locale.Text("card.warning", redact.Line(warning, 300)))
	}
	lines = append(lines, c.Locale.Text("card.agent", redact.Line(r.Agent, 100)))
	for _, s := range v.Sections {
		lines = append(lines, "■ "+s.Title)
		for _, l := range s.Lines {
			// The cautions come first, so that clipping never removes "cannot be undone".
			label := l.Label
			if len(l.Cautions) > 0 {
				label += " (" + strings.Join(l.Cautions, ", ") + ")"
			}
			lines = append(lines, c.Locale.Text("card.line", label, l.Text))
		}
	}
	return strings.Join(lines, "\n")
}

// Names lists people on one short line.
func Names(people []string) string { return redact.Clip(strings.Join(people, ", "), 80) }

// Voters returns those who have approved the current revision.
func Voters(r *approval.Request) (people []string) {
	for _, v := range r.Approvals {
		people = append(people, v.By)
	}
	return people
}

// Awaited returns the assignees who have not voted.
func Awaited(r *approval.Request) []string {
	voted := Voters(r)
	return slices.DeleteFunc(slices.Clone(r.Assignees), func(name string) bool { return slices.Contains(voted, name) })
}

// Status says how a request stands: whom it waits for, or how it ended.
func (c Renderer) Status(r *approval.Request) string {
	say := c.Locale.Text
	model := redact.Line(r.DecidedByModel, 80)
	switch r.State {
	case approval.Pending:
		var votes string
		if r.Quorum > 1 {
			by := Names(Voters(r))
			if by != "" {
				by = " (" + by + ")"
			}
			votes = say("card.votes", strconv.Itoa(len(r.Approvals)), strconv.Itoa(r.Quorum), by)
		}
		then := say("card.then_deny")
		if r.FallbackOnTimeout == approval.AutoApprove {
			then = say("card.then_allow")
		} else if r.EscalationLevel < len(r.EscalationChain) {
			then = say("card.then_ask", Names(r.EscalationChain[r.EscalationLevel:][:1]))
		}
		return view.JoinSome(" ", votes, say("card.waiting", cmp.Or(Names(Awaited(r)), say("card.nobody")), r.Deadline.Local().Format("2006-01-02 15:04 MST")), then)
	case approval.Rejected, approval.Skipped:
		if model != "" {
			return say("card.model_no", model, r.ShortID())
		}
		return strings.TrimSpace(say("card."+string(r.State), r.DecidedBy, redact.Clip(redact.Line(r.Reason, 200), 200)))
	case approval.Denied, approval.Cancelled, approval.TimedOut, approval.Unknown:
		return say("card."+string(r.State), r.ShortID())
	}
	switch {
	case model != "":
		return say("card.model_yes", model)
	case len(r.Approvals) == 0:
		return say("card.let_go")
	}
	var away string
	if r.AgentAway != nil {
		away = redact.Line(c.Locale.Say(*r.AgentAway), 400)
	}
	return view.JoinSome(" ", say("card.approved", Names(Voters(r))), away)
}
