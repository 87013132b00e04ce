// Package view decides what people are told about a request, and in whose name.
// The command line, the terminal inbox, chat cards, approval forms and the
// console only lay a [View] out, so a line or a section that is added in
// sections.go appears on all of them.
//
// A view is built from a request that is already masked. Much of its text was
// written by an agent, so each surface must still escape it for its own medium.
package view

import (
	"slices"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// A Source is who stands behind a sentence. An approver can rely on the gate's
// sentences. All others reached the gate from outside, and may be wrong.
type Source string

// The values of [Source].
const (
	Gate      Source = "gate"    // the gate worked it out, or looked it up itself
	Person    Source = "person"  // an approver did or wrote it
	Machine   Source = "machine" // it was reported from the machine where the agent runs
	Model     Source = "model"   // a model that reviewed the call said it
	MCPServer Source = "server"  // an MCP server says it about one of its tools
	Agent     Source = "agent"   // the agent said it
)

// A Size is how much room a surface has.
type Size int

// The values of [Size], from the most room to the least.
const (
	Page Size = iota // the console's request page, `fermata show`, the terminal inbox
	Card             // a chat card, an approval form, a notice in a terminal
	Row              // an entry in a list
)

// A View is what a person reads about one request, in one language.
type View struct {
	// Headline is the riskiest thing that the call would do.
	Headline     string
	Tool, Folder string
	Parameters   []Parameter
	// Warnings are the gate's, and are shown before everything else.
	Warnings []string
	// Sections are in reading order, the gate's first. None is empty.
	Sections []Section
	// Shortened is true if a line was cut or left out for lack of room.
	Shortened bool
}

// A Section holds lines that have the same source.
type Section struct {
	Source Source
	// Title says whose the lines are. A surface never shows a line without it.
	Title string
	Lines []Line
}

// Argues reports whether the section makes the proposer's case. Such a section
// can be of any length, and a person need not read it before approving.
func (s Section) Argues() bool { return s.Source == Agent || s.Source == MCPServer }

// A Line is one statement. Only Label and Text are required.
type Line struct {
	// Label is a word or two of our own, never the agent's. Neighbours may share one.
	Label string
	// Text may have several lines on a [Page].
	Text string
	// Code is true if Text is data rather than prose.
	Code bool
	Risk approval.Risk
	// Cautions qualify Text in a few words each, such as "cannot be undone".
	Cautions []string

	// The rest is shown only on a [Page].

	// Quote is the piece of the call or of a file that the line is about.
	Quote   string
	At      time.Time
	Changes []Change

	// smallest is the smallest surface that shows the line.
	smallest Size
}

// On a card or in a row, one label has at most maxLines lines of maxText characters.
const maxLines, maxText = 4, 300

// Of returns the view of a masked request for a surface of the given size.
func Of(r *approval.Request, locale phrase.Locale, size Size) View {
	b := builder{r, locale}
	v := View{Headline: b.headline(), Tool: r.Action.ToolName, Folder: r.Workspace.Cwd, Parameters: Parameters(r.Parameters), Warnings: b.warnings()}
	for _, s := range b.sections() {
		s.Lines = slices.DeleteFunc(s.Lines, func(l Line) bool { return l.Text == "" || l.smallest < size })
		if size != Page {
			s.Lines = v.shorten(s.Lines, locale)
		}
		if len(s.Lines) > 0 {
			v.Sections = append(v.Sections, s)
		}
	}
	return v
}

// shorten fits lines to a small surface, and says how many it left out.
func (v *View) shorten(lines []Line, locale phrase.Locale) (short []Line) {
	for len(lines) > 0 {
		label, n := lines[0].Label, 1
		for n < len(lines) && lines[n].Label == label {
			n++
		}
		for _, l := range lines[:min(n, maxLines)] {
			text := redact.Line(l.Text, maxText)
			v.Shortened = v.Shortened || text != redact.Line(l.Text, maxText+1)
			short = append(short, Line{Label: label, Text: text, Code: l.Code, Risk: l.Risk, Cautions: l.Cautions})
		}
		if n > maxLines {
			short, v.Shortened = append(short, Line{Label: label, Text: locale.Label("view.more", strconv.Itoa(n-maxLines))}), true
		}
		lines = lines[n:]
	}
	return short
}
