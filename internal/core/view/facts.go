package view

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/fermata-gate/fermata/approval"
)

// maxNamed is how many lost files a line names.
const maxNamed = 10

// facts returns what the agent's side found about each effect: the way to the
// line that has it, and the only copies that it would lose.
func (b builder) facts() (lines []Line) {
	for _, e := range slices.SortedStableFunc(slices.Values(b.r.Effects), riskiestFirst) {
		if len(e.Via) > 0 {
			lines = append(lines, b.line(Card, "view.via", b.way(e.Via)))
		}
		if lost := e.Lost; lost.FileCount > 0 {
			var names []string
			for _, file := range lost.Files[:min(len(lost.Files), maxNamed)] {
				names = append(names, b.fromRoot(file))
			}
			size := humanize.IBytes(uint64(max(lost.Bytes, 0)))
			text := b.locale.Label("view.lost_files", strconv.Itoa(lost.FileCount), size, some(names, lost.FileCount))
			lines = append(lines, b.line(Row, "view.lost", text))
		}
		if lost := e.Lost; lost.CommitCount > 0 {
			text := b.locale.Label("view.lost_commits", strconv.Itoa(lost.CommitCount), some(lost.Commits, lost.CommitCount))
			lines = append(lines, b.line(Row, "view.lost", text))
		}
	}
	return lines
}

// way writes steps as in: npm run setup → package.json:4: prisma migrate reset
func (b builder) way(steps []approval.Step) string {
	var parts []string
	for _, s := range steps {
		if s.File != "" && s.Line > 0 {
			s.File += ":" + strconv.Itoa(s.Line)
		}
		parts = append(parts, JoinSome(": ", b.fromRoot(s.File), s.Text))
	}
	return strings.Join(parts, " → ")
}

func (b builder) fromRoot(file string) string {
	return strings.TrimPrefix(file, cmp.Or(b.r.Workspace.Root, "\x00")+"/")
}

// some lists the names, and shows that there are more if total says so.
func some(names []string, total int) string {
	if total > len(names) {
		names = append(slices.Clip(names), "…")
	}
	return strings.Join(names, ", ")
}
