package console

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/fermata-gate/fermata/internal/core/view"
)

// maxDiffLines bounds a diff's cost and markup. Longer texts are shown as they are.
const maxDiffLines = 5000

// A diffLine is one line of the template "diff".
type diffLine struct {
	// Kind is added, removed, kept or, in a patch, caption.
	Kind   string
	Pieces []piece
}

// diff compares two texts, and keeps every line of both. It returns nil if
// they are equal or too long.
func diff(before, after string) []diffLine {
	if strings.Count(before, "\n")+strings.Count(after, "\n") > maxDiffLines {
		return nil
	}
	unified, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), maxDiffLines)
	if err != nil {
		return nil
	}
	var lines []diffLine
	for _, hunk := range unified.Hunks {
		for _, line := range hunk.Lines {
			kind := map[udiff.OpKind]string{udiff.Equal: "kept", udiff.Insert: "added", udiff.Delete: "removed"}[line.Kind]
			lines = append(lines, diffLine{kind, piecesOf(strings.TrimSuffix(line.Content, "\n"), nil)})
		}
	}
	return lines
}

// patchLines shows a text that is a diff already, or returns nil if it is too long.
func patchLines(patch string) (lines []diffLine) {
	if strings.Count(patch, "\n") > maxDiffLines {
		return nil
	}
	for line := range strings.Lines(patch) {
		kind, text := map[byte]string{' ': "kept", '+': "added", '-': "removed"}[line[0]], line[1:]
		if kind == "" {
			kind, text = "caption", line
		}
		lines = append(lines, diffLine{kind, piecesOf(strings.TrimSuffix(text, "\n"), nil)})
	}
	return lines
}

// changeBlocks shows what an edit changed, as a diff for each parameter.
func changeBlocks(changes []view.Change) (blocks []block) {
	for _, c := range changes {
		b := block{Name: c.Name, Diff: diff(c.Before, c.After)}
		if b.Diff == nil {
			b.Diff = []diffLine{{"removed", piecesOf(c.Before, nil)}, {"added", piecesOf(c.After, nil)}}
		}
		blocks = append(blocks, b)
	}
	return blocks
}
