package inbox

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// The inbox's own styles use no colour, so they suit any theme and NO_COLOR.
func bold(s string) string     { return ansi.Style{}.Bold().Styled(s) }
func faint(s string) string    { return ansi.Style{}.Faint().Styled(s) }
func reversed(s string) string { return ansi.Style{}.Bold().Reverse(true).Styled(s) }

func (m *model) View() tea.View {
	var body []string
	if r := m.open; r != nil {
		body = slices.Clone(r.lines[r.top:min(r.top+m.room(), len(r.lines))])
	} else {
		body = m.list()
	}
	lines := slices.Concat(m.header(), body, make([]string, max(m.room()-len(body), 0)), m.footer())
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	v := tea.NewView(strings.Join(lines, "\n"))
	v.AltScreen, v.WindowTitle = true, "Fermata ("+m.count()+")"
	return v
}

// room is how many lines the list or the request has.
func (m *model) room() int { return max(m.height-len(m.header())-len(m.footer()), 1) }

func (m *model) count() string {
	if m.more {
		return fmt.Sprint("over ", listed)
	}
	return fmt.Sprint(len(m.requests))
}

func (m *model) rule() string { return faint(strings.Repeat("─", m.width)) }

func (m *model) header() []string {
	lines := []string{" " + bold("Fermata") + "  " + m.count() + " waiting  " + faint("as "+redact.Line(m.me, 100))}
	alarm := func(text string) { lines = append(lines, reversed(" "+redact.Line(text, 500)+" ")) }
	if m.policy.Settings.ObserveOnly {
		alarm("OBSERVE ONLY: risky calls are recorded and then allowed")
	}
	for _, p := range m.policy.Paused {
		if p.ExecutionID == "" {
			alarm("PAUSED: " + p.By + " has paused every agent")
		}
	}
	if m.err != nil {
		alarm("OUT OF DATE: " + m.err.Error())
	}
	return append(lines, m.rule())
}

func (m *model) footer() []string {
	lines := []string{m.rule()}
	if m.status != "" {
		for line := range strings.SplitSeq(ansi.Wrap(redact.Line(m.status, 500), m.width-2, ""), "\n") {
			lines = append(lines, " "+bold(line))
		}
	}
	switch q := m.question; {
	case q != nil:
		for _, help := range q.help {
			lines = append(lines, " "+help)
		}
		line := " " + bold(q.prompt) + redact.Line(q.text, 4000) + reversed(" ")
		return append(lines, ansi.TruncateLeft(line, ansi.StringWidth(line)-m.width, ""), hints("enter", "send", "esc", "go back"))
	case m.open == nil:
		return append(lines, hints("↑↓", "move", "enter", "open", "q", "quit"))
	case m.open.Awaits(m.me):
		return append(lines, hints("y", "approve", "n", "reject", "s", "skip", "m", "modify", "h", "hand over", "↑↓", "scroll", "esc", "back"))
	default:
		return append(lines, hints("↑↓", "scroll", "esc", "back"))
	}
}

// hints takes pairs of key and meaning.
func hints(pairs ...string) (line string) {
	for pair := range slices.Chunk(pairs, 2) {
		line += " " + bold(pair[0]) + " " + faint(pair[1]) + " "
	}
	return line
}

func (m *model) list() (lines []string) {
	if len(m.requests) == 0 {
		return []string{"", "  Nothing is waiting. A risky call appears here the moment an agent proposes it.",
			faint(`  To see one, run this in another terminal: fermata ask "Try the inbox"`)}
	}
	const linesEach = 2
	fit := max(m.room()/linesEach, 1)
	first := m.cursor / fit * fit
	for i, r := range m.requests[first:min(first+fit, len(m.requests))] {
		risk, left, call := m.Words.Row(r)
		mark := "  "
		if first+i == m.cursor {
			mark, call = bold("▌ "), bold(call)
		}
		lines = append(lines, mark+pad(risk, 10)+call, mark+pad("", 10)+warning(r)+faint(m.about(r, left)))
	}
	return lines
}

func (m *model) about(r *approval.Request, left string) string {
	parts := []string{r.ShortID(), r.Environment.String(), r.Agent, left + " left"}
	if r.Quorum > 1 {
		parts = append(parts, fmt.Sprintf("%d of %d", len(r.Approvals), r.Quorum))
	}
	if !r.Awaits(m.me) {
		parts = append(parts, "with others")
	}
	if r.Workspace.Cwd != "" {
		parts = append(parts, r.Workspace.Cwd)
	}
	return redact.Line(strings.Join(parts, " · "), 300)
}

func warning(r *approval.Request) string {
	if len(r.Notes) == 0 {
		return ""
	}
	return reversed(" warning ") + " "
}

func pad(s string, width int) string {
	return s + strings.Repeat(" ", max(width-ansi.StringWidth(s), 1))
}

// longLine is where wrapping stops looking for spaces, which costs more the longer a line is.
const longLine = 2000

// wrap breaks lines that are too wide. It loses nothing, not even the space at a
// break, which goes to the next line. What continues a line is indented and
// marked, so that an agent's text cannot pass for a field.
func wrap(text string, width int) (lines []string) {
	indent := pad("", min(13, width/4)) + faint("↳")
	narrow := max(width-ansi.StringWidth(indent), 2)
	for line := range strings.Lines(strings.ReplaceAll(text, "\t", "    ")) {
		head, rest := split(strings.TrimSuffix(line, "\n"), max(width, 2))
		for lines = append(lines, head); rest != "" && len(rest) < longLine; {
			head, rest = split(rest, narrow)
			lines = append(lines, indent+head)
		}
		for part := range strings.Lines(ansi.Hardwrap(rest, narrow, true)) {
			lines = append(lines, indent+strings.TrimSuffix(part, "\n"))
		}
	}
	return lines
}

// split cuts off what fits in width, before a space if there is one near the end.
func split(line string, width int) (head, rest string) {
	if ansi.StringWidth(line) <= width {
		return line, ""
	}
	fits := ansi.Strip(ansi.Truncate(line, width, ""))
	if space := strings.LastIndexByte(fits, ' '); space > len(fits)/2 {
		fits = fits[:space]
	}
	n := max(ansi.StringWidth(fits), 1)
	return ansi.Truncate(line, n, ""), ansi.TruncateLeft(line, n, "")
}
