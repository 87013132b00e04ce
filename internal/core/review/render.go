package review

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// contextLines surround a hunk, for the reader only.
const contextLines = 3

const noNewline = `\ No newline at end of file`

// Render fills in the diffs of all the file's items. With masked, secrets are
// hidden. They are looked for in the whole file, since a hunk alone may not
// show that it lies within a private key.
func (f File) Render(items []approval.ReviewItem, masked bool) {
	shown := func(c Content) Content {
		if masked && !c.Binary() {
			c.Data = redact.File(f.Path, c.Data) // keeps every line break
		}
		return c
	}
	base, proposed := shown(f.Base), shown(f.Proposed)
	r := renderer{base: base.shownLines(), proposed: proposed.shownLines()}
	for i := range items {
		r.Reset()
		switch items[i].Kind {
		case approval.ItemRename:
			fmt.Fprintf(&r, "rename from %s\nrename to %s\n", f.From, f.Path)
		case approval.ItemMode:
			fmt.Fprintf(&r, "old mode %s\nnew mode %s\n", f.Base.Mode, f.Proposed.Mode)
		case approval.ItemHunk:
			r.hunk(items, i)
		default:
			r.describe("old", f.Base, base)
			r.describe("new", f.Proposed, proposed)
			// Its lines are shown too: one stray byte must not be a way to keep a script from its reviewer.
			var parts []approval.ReviewItem
			for _, h := range hunks(f.Base.shownLines(), f.Proposed.shownLines()) {
				parts = append(parts, approval.ReviewItem{Kind: approval.ItemHunk, Hunk: h})
			}
			for j := range parts {
				r.hunk(parts, j)
			}
		}
		items[i].Diff = r.String()
	}
}

func (c Content) shownLines() []string {
	if c.Binary() || c.link() {
		return nil
	}
	return splitLines(c.Data)
}

type renderer struct {
	strings.Builder
	base, proposed []string
}

// describe says what lines alone would not of one side of a whole-file item.
func (r *renderer) describe(side string, c, shown Content) {
	switch {
	case c.Absent():
	case c.link():
		fmt.Fprintf(r, "%s symlink to %q\n", side, shown.Data)
	case c.Binary():
		fmt.Fprintf(r, "%s %s, binary, %d bytes, sha256 %s\n", side, c.Mode, len(c.Data), c.Version().SHA256)
	case !c.text():
		fmt.Fprintf(r, "%s %s, not UTF-8, %d bytes, sha256 %s\n", side, c.Mode, len(c.Data), c.Version().SHA256)
	case c.Data == "":
		fmt.Fprintf(r, "%s %s, empty\n", side, c.Mode)
	case c.Mode == approval.ModeExecutable:
		fmt.Fprintf(r, "%s %s\n", side, c.Mode)
	}
}

// hunk shows the hunk items[i] with context, which stops short of its neighbours: what stands
// there depends on their fate.
func (r *renderer) hunk(items []approval.ReviewItem, i int) {
	h := items[i].Hunk
	from, to := max(h.BaseStart-contextLines, 0), min(h.BaseEnd+contextLines, len(r.base))
	if i > 0 && items[i-1].Kind == approval.ItemHunk {
		from = max(from, items[i-1].Hunk.BaseEnd)
	}
	if i+1 < len(items) && items[i+1].Kind == approval.ItemHunk {
		to = min(to, items[i+1].Hunk.BaseStart)
	}
	lead, trail := h.BaseStart-from, to-h.BaseEnd
	fmt.Fprintf(r, "@@ -%s +%s @@\n", lineRange(from, to), lineRange(h.ProposedStart-lead, h.ProposedEnd+trail))
	r.lines(' ', r.base[from:h.BaseStart])
	r.lines('-', r.base[h.BaseStart:h.BaseEnd])
	r.lines('+', r.proposed[h.ProposedStart:h.ProposedEnd])
	r.lines(' ', r.base[h.BaseEnd:to])
}

func lineRange(from, to int) string {
	if from == to {
		return fmt.Sprintf("%d,0", from)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}

func (r *renderer) lines(sign byte, lines []string) {
	for _, line := range lines {
		r.WriteByte(sign)
		if !utf8.ValidString(line) {
			line = redact.Visible(line) // JSON would turn every such byte into the same one
		}
		r.WriteString(line)
		if !strings.HasSuffix(line, "\n") {
			r.WriteString("\n" + noNewline + "\n")
		}
	}
}
