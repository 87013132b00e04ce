package delivery

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

// A Card is one message. Its text is masked, has nothing invisible and fits
// the service's [Traits], but it is partly an agent's: a service must show it
// as plain text. Any part may be empty.
type Card struct {
	// Key is the same when a card is sent again. It is 32 letters and digits.
	Key string
	// Title and Status hold nothing that an agent wrote.
	Title, Call, Facts, Status string
	Link, LinkLabel            string
	Buttons                    []Button
	// Follows is the ref of the card that this one has news of.
	Follows string

	// Request is the masked request that the card is about, if it is about one.
	Request *approval.Request
	// Event is the JSON for a service that takes events.
	Event []byte
}

// A Button comes back as a [Message] with its value, which is at most 64 bytes.
type Button struct {
	Label, Value string
	Danger       bool
}

// Text returns all of the card but its buttons.
func (c Card) Text() string { return join("\n\n", c.Title, c.Call, c.Facts, c.Status, c.Link) }

// Waits reports whether the card is about a request that waits for people.
func (c Card) Waits() bool { return c.Request != nil && c.Request.State == approval.Pending }

// digest changes when the card has news, and factsDigest when it merely has more to say.
func (c Card) digest() string {
	return wire.Digest(c.Title, c.Status, strconv.Itoa(len(c.Buttons)))[:16]
}

func (c Card) factsDigest() string { return wire.Digest(c.Facts)[:16] }

func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

// maxParts is how many messages a call may take. More than that, nobody reads on a phone.
const maxParts = 8

// gutter starts each further line of a value, so that none can pass for a line of the card's own.
const gutter = "\n│ "

// callText returns the tool, the folder and every parameter.
func callText(r *approval.Request) string {
	lines := []string{"[" + redact.Line(r.Action.ToolName, 1<<20) + "] " + redact.Line(r.Workspace.Cwd, 1<<20)}
	var members map[string]json.RawMessage
	if wire.Unmarshal(r.Parameters, &members) != nil {
		members = map[string]json.RawMessage{"parameters": r.Parameters}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		if wire.Unmarshal(members[name], &text) != nil || text == "" {
			text = string(members[name])
		}
		lines = append(lines, redact.Line(name, 1<<20)+": "+strings.ReplaceAll(redact.Visible(text), "\n", gutter))
	}
	return strings.Join(lines, "\n")
}

// head returns the start of s that fits in n bytes.
func head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Split divides s into parts of up to n bytes, none of which ends inside a character.
func Split(s string, n int) (parts []string) {
	for s != "" {
		part := head(s, n)
		parts, s = append(parts, part), s[len(part):]
	}
	return parts
}

// Clip shortens s to n bytes, the last of which are "…" if it was longer.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return head(s, n-len("…")) + "…"
}

// code names one revision of a request, so that a reply can never approve a
// later edit than its writer saw.
func code(r *approval.Request, revision int) string {
	if revision <= 1 {
		return r.ShortID()
	}
	return r.ShortID() + "." + strconv.Itoa(revision)
}

// A layout is a request as one service can show it.
type layout struct {
	// ahead are sent first, in order.
	ahead []Card
	card  Card
	// cut is true if part of the call is not shown.
	cut bool
}

func (c *Channel) layOut(r *approval.Request, t Traits, consoleURL string) layout {
	l := c.fit(r, t, c.brief(r, consoleURL))
	if r.State != approval.Pending {
		return l
	}
	say := c.locale.Text
	switch {
	case l.cut:
		l.card.Status += "\n" + say("card.cut", r.ShortID())
	case t.Chat:
		l.card.Status += "\n" + say("card.reply", code(r, r.Revision))
	default:
		l.card.Status += "\n" + say("card.terminal", r.ShortID())
	}
	named := r.ID + "." + strconv.Itoa(r.Revision)
	if t.Buttons && !l.cut {
		l.card.Buttons = append(l.card.Buttons, Button{Label: say("card.approve"), Value: "~~y " + named})
	}
	if t.Buttons {
		l.card.Buttons = append(l.card.Buttons, Button{Label: say("card.reject"), Value: "~~n " + named, Danger: true})
	}
	return l
}

// fit puts the call and its facts on a card, or else in messages ahead of it.
func (c *Channel) fit(r *approval.Request, t Traits, card Card) layout {
	say, id := c.locale.Text, code(r, r.Revision)
	call, facts := callText(r), c.facts(r)
	l := layout{card: card, cut: r.Abridged}
	if len(call) > max(t.Call, maxParts*t.Part) {
		call, l.cut = Clip(call, cmp.Or(t.Call, t.Part)), true
	}
	switch {
	case t.Facts > 0:
		l.card.Facts = Clip(facts, t.Facts)
	case len(call)+len(facts) <= t.Part:
		l.ahead, l.card.Call = []Card{{Title: card.Title, Call: call, Facts: facts}}, say("card.above", "1", id)
		return l
	default:
		l.ahead = []Card{{Title: card.Title, Facts: Clip(facts, t.Part)}}
	}
	if len(call) <= t.Call {
		l.card.Call = call
		return l
	}
	parts := Split(call, t.Part)
	total := strconv.Itoa(len(parts))
	for i, part := range parts {
		if i > 0 {
			part = gutter[1:] + part
		}
		l.ahead = append(l.ahead, Card{Title: say("card.part", id, strconv.Itoa(i+1), total), Call: part})
	}
	if !l.cut {
		l.card.Call = say("card.above", total, id)
	}
	return l
}

// brief returns a card that says only how a request stands.
func (c *Channel) brief(r *approval.Request, consoleURL string) Card {
	return Card{
		Title: c.title(r, r.Revision), Status: c.status(r), Request: r,
		Link: consoleURL + "/requests/" + r.ID, LinkLabel: c.locale.Text("card.open"),
	}
}

func (c *Channel) title(r *approval.Request, revision int) string {
	return c.locale.Text("card.title", c.locale.Text("card."+r.RiskLevel.String()), r.Environment.String(), code(r, revision))
}

// gist is the start of a call, to recognise it by.
func gist(r *approval.Request) string {
	_, parameters, _ := strings.Cut(callText(r), "\n")
	return redact.Line(r.Action.ToolName, 30) + " " + redact.Line(parameters, 80)
}

// facts returns what is known of a call, the weightiest first, since the end may be clipped.
func (c *Channel) facts(r *approval.Request) string {
	const most = 4
	var lines []string
	add := func(key string, args ...string) {
		for i := range args {
			args[i] = Clip(redact.Line(args[i], 300), 300)
		}
		if args[0] != "" {
			lines = append(lines, c.locale.Text(key, args...))
		}
	}
	if len(r.Scopes) > 0 && r.Scopes[0] == approval.Remember {
		lines = append(lines, c.locale.Text("card.remember"))
	}
	for _, note := range r.Notes {
		if note.Key != gate.NoteUndelivered {
			add("card.warning", c.locale.Say(note))
		}
	}
	effects := slices.SortedStableFunc(slices.Values(r.Effects), func(a, b approval.Effect) int { return cmp.Compare(b.RiskLevel, a.RiskLevel) })
	for _, e := range effects[:min(len(effects), most)] {
		if e.Irreversible {
			add("card.for_good", c.locale.Say(e.Sentence))
		} else {
			add("card.effect", c.locale.Say(e.Sentence))
		}
	}
	if len(effects) > most {
		add("card.more", strconv.Itoa(len(effects)-most))
	}
	add("card.why", c.locale.Say(r.Why))
	add("card.agent", join(", ", r.Agent, r.ProposedBy.AgentName))
	var chain []string
	for _, a := range r.DelegationChain {
		chain = append(chain, cmp.Or(a.AgentName, a.AgentID, a.Role))
	}
	add("card.chain", join(" → ", chain...))
	if n := len(r.Edits); n > 0 {
		add("card.edited", r.Edits[n-1].By, join(", ", slices.Clone(r.Edits[n-1].Changed)...))
	}
	add("card.says", join(" ", r.Action.Description, r.ContextWindow.Reasoning))
	for _, m := range r.Impact[:min(len(r.Impact), most)] {
		add("card.says", c.locale.Say(m))
	}
	return strings.Join(lines, "\n")
}

func names(people []string) string { return Clip(strings.Join(people, ", "), 80) }

func voters(r *approval.Request) (people []string) {
	for _, v := range r.Approvals {
		people = append(people, v.By)
	}
	return people
}

// awaited returns the assignees who have not voted.
func awaited(r *approval.Request) []string {
	voted := voters(r)
	return slices.DeleteFunc(slices.Clone(r.Assignees), func(name string) bool { return slices.Contains(voted, name) })
}

func (c *Channel) status(r *approval.Request) string {
	say := c.locale.Text
	model := redact.Line(r.DecidedByModel, 80)
	switch r.State {
	case approval.Pending:
		var votes string
		if r.Quorum > 1 {
			by := names(voters(r))
			if by != "" {
				by = " (" + by + ")"
			}
			votes = say("card.votes", strconv.Itoa(len(r.Approvals)), strconv.Itoa(r.Quorum), by)
		}
		then := say("card.then_deny")
		if r.FallbackOnTimeout == approval.AutoApprove {
			then = say("card.then_allow")
		} else if r.EscalationLevel < len(r.EscalationChain) {
			then = say("card.then_ask", names(r.EscalationChain[r.EscalationLevel:][:1]))
		}
		return join(" ", votes, say("card.waiting", cmp.Or(names(awaited(r)), say("card.nobody")), r.Deadline.Local().Format("2006-01-02 15:04 MST")), then)
	case approval.Rejected, approval.Skipped:
		if model != "" {
			return say("card.model_no", model, r.ShortID())
		}
		return strings.TrimSpace(say("card."+string(r.State), r.DecidedBy, Clip(redact.Line(r.Reason, 200), 200)))
	case approval.Denied, approval.Cancelled, approval.TimedOut, approval.Unknown:
		return say("card."+string(r.State), r.ShortID())
	}
	switch {
	case model != "":
		return say("card.model_yes", model)
	case len(r.Approvals) == 0:
		return say("card.let_go")
	}
	return say("card.approved", names(voters(r)))
}
