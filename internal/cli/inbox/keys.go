package inbox

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/view"
)

// A question takes a line of text. Every decision ends with one, so that no
// single key decides anything.
type question struct {
	// help stands above the prompt.
	help   []string
	prompt string
	text   string
	// confirms is true if the text is a confirmation, which must be typed anew each time.
	confirms bool
	// answer returns nil if the text will not do.
	answer func(text string) tea.Cmd
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.status = ""
	switch name := key.String(); {
	case name == "ctrl+c":
		return tea.Quit
	case m.question != nil:
		return m.typeIn(key)
	case m.open != nil:
		return m.pressInReading(name)
	case name == "q":
		return tea.Quit
	case len(m.requests) == 0:
	case name == "enter" || name == "right":
		m.read(m.requests[m.cursor])
	default:
		m.cursor = max(min(m.cursor+m.step(name, len(m.requests)), len(m.requests)-1), 0)
	}
	return nil
}

// step returns how far a key moves among n lines.
func (m *model) step(key string, n int) int {
	page := max(m.room()-2, 1) // the status may have covered the last lines
	switch key {
	case "j", "down":
		return 1
	case "k", "up":
		return -1
	case "space", "pgdown":
		return page
	case "b", "pgup":
		return -page
	case "G", "end":
		return n
	case "g", "home":
		return -n
	}
	return 0
}

func (m *model) pressInReading(key string) tea.Cmd {
	r := m.open.Request
	switch {
	case key == "q" || key == "esc" || key == "left":
		m.open = nil
	case m.step(key, 1) != 0:
		m.open.top += m.step(key, len(m.open.lines))
	case m.now().Before(m.settledAt):
		m.settledAt, m.status = m.now().Add(settleTime), "That key came before this could be read, and did nothing."
	case !slices.Contains([]string{"y", "n", "s", "m", "h"}, key):
	case !r.Awaits(m.me):
		m.status = "This request is not waiting for you."
	case key == "y" && !m.open.seenAll:
		m.status = "There is more of this call below. Read it first: space scrolls."
	case key == "y":
		m.question = m.approval(r)
	case key == "n":
		m.question = m.refusal(r, approval.Reject, "Reject, and tell the agent why (optional): ")
	case key == "s":
		m.question = m.refusal(r, approval.Skip, "Skip, and tell the agent why (optional): ")
	case key == "h":
		m.question = &question{prompt: "Hand over to: ", answer: func(to string) tea.Cmd {
			return func() tea.Msg { return outcomeOf(m.Client.HandOver(m.ctx, r.ID, approval.HandOver{To: to})) }
		}}
	case r.ModificationAllowed != nil && !*r.ModificationAllowed:
		m.status = "The agent does not accept edits to this call."
	default:
		return tea.Exec(execCommand(func() error { return m.Edit(m.ctx, r) }), func(err error) tea.Msg { return outcome{err: err} })
	}
	if q := m.question; q != nil && !q.confirms {
		q.text = m.drafts[q.prompt]
	}
	return nil
}

func (m *model) typeIn(key tea.KeyPressMsg) tea.Cmd {
	q := m.question
	switch key.String() {
	case "esc":
		m.question, q.text = nil, ""
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(q.text)
		q.text = q.text[:len(q.text)-size]
	case "enter":
		if cmd := q.answer(strings.TrimSpace(q.text)); cmd != nil {
			m.question, m.drafts[q.prompt] = nil, q.text
			return cmd
		}
		q.text = ""
	default:
		q.text += key.Text
	}
	m.drafts[q.prompt] = q.text
	return nil
}

// approval asks for the scope or, of a critical call, for a deliberate yes.
func (m *model) approval(r *approval.Request) *question {
	q, answers := &question{prompt: "Press Enter to approve: "}, map[string]approval.Scope{"": approval.Once}
	if r.RiskLevel == approval.Critical {
		q.prompt, answers = "This call is critical. Type yes to approve it: ", map[string]approval.Scope{"yes": approval.Once}
		q.confirms = true
	} else if len(r.Scopes) > 1 {
		q.prompt, answers[""] = "Approve with which scope? (Enter for 1) ", r.Scopes[0]
		for i, scope := range r.Scopes {
			answers[fmt.Sprint(i+1)] = scope
			q.help = append(q.help, fmt.Sprintf("%d  %s", i+1, m.Words.Scope(scope)))
		}
	}
	q.answer = func(text string) tea.Cmd {
		scope, ok := answers[strings.ToLower(text)]
		if !ok {
			return nil
		}
		return m.decide(r, approval.Decision{Decision: approval.Approve, Scope: scope})
	}
	return q
}

func (m *model) refusal(r *approval.Request, choice approval.Choice, prompt string) *question {
	return &question{prompt: prompt, answer: func(reason string) tea.Cmd {
		return m.decide(r, approval.Decision{Decision: choice, Reason: reason})
	}}
}

// decide names the revision that was on the screen.
func (m *model) decide(r *approval.Request, d approval.Decision) tea.Cmd {
	d.Revision = r.Revision
	return func() tea.Msg { return outcomeOf(m.Client.Decide(m.ctx, r.ID, d)) }
}

func outcomeOf(r *approval.Request, err error) outcome { return outcome{r, err} }

func (m *model) conclude(o outcome) {
	r := o.request
	switch {
	case o.err != nil:
		m.status = o.err.Error()
		return
	case r == nil: // an edit, which the next refresh shows
		return
	case r.State == approval.Pending:
		m.status = fmt.Sprintf("%s has %d of %d approvals, and is with %s: %s", r.ShortID(), len(r.Approvals), r.Quorum, strings.Join(r.Assignees, ", "), view.Title(&r.Call))
	default:
		m.status = fmt.Sprintf("%s is %s: %s", r.ShortID(), r.State, view.Title(&r.Call))
	}
	if m.open != nil && m.open.ID == r.ID {
		m.open, m.question = nil, nil
	}
}

// An execCommand has the terminal to itself. It uses the process's own streams.
type execCommand func() error

func (f execCommand) Run() error        { return f() }
func (execCommand) SetStdin(io.Reader)  {}
func (execCommand) SetStdout(io.Writer) {}
func (execCommand) SetStderr(io.Writer) {}
