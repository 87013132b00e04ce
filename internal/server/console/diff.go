package console

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/fermata-gate/fermata/approval"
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
			kind := "kept"
			switch line.Kind {
			case udiff.Insert:
				kind = "added"
			case udiff.Delete:
				kind = "removed"
			}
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
		kind, text := "caption", line
		switch line[0] {
		case '+':
			kind, text = "added", line[1:]
		case '-':
			kind, text = "removed", line[1:]
		case ' ':
			kind, text = "kept", line[1:]
		}
		lines = append(lines, diffLine{kind, piecesOf(strings.TrimSuffix(text, "\n"), nil)})
	}
	return lines
}

// A revision is an edit with what it changed.
type revision struct {
	approval.Edit
	Blocks []block
}

// revisionsOf works back from the present parameters to what each edit
// changed, and returns the latest first.
func revisionsOf(r *approval.Request) []revision {
	current := byName(fieldsOf(r.Parameters))
	var revisions []revision
	for i := len(r.Edits) - 1; i >= 0; i-- {
		rev, earlier := revision{Edit: r.Edits[i]}, byName(fieldsOf(r.Edits[i].Before))
		for _, name := range rev.Changed {
			before, after := earlier[name], current[name]
			if before.Text == after.Text { // only the type differs, as in 7 and "7"
				before.Text, after.Text = string(before.raw), string(after.raw)
			}
			b := block{Name: name, Diff: diff(before.Text, after.Text)}
			if b.Diff == nil {
				b.Diff = []diffLine{{"removed", piecesOf(before.Text, nil)}, {"added", piecesOf(after.Text, nil)}}
			}
			rev.Blocks, current[name] = append(rev.Blocks, b), earlier[name]
		}
		revisions = append(revisions, rev)
	}
	return revisions
}

func byName(fields []field) map[string]field {
	named := make(map[string]field, len(fields))
	for _, f := range fields {
		named[f.Name] = f
	}
	return named
}
