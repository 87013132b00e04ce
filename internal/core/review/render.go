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
		switch it := items[i]; it.Kind {
		case approval.ItemRename:
			fmt.Fprintf(&r, "rename from %s\nrename to %s\n", f.From, f.Path)
		case approval.ItemMode:
			fmt.Fprintf(&r, "old mode %s\nnew mode %s\n", f.Base.Mode, f.Proposed.Mode)
		case approval.ItemHunk:
			r.hunk(it.Hunk, hunkAt(items, i-1), hunkAt(items, i+1))
		default:
			r.describe("old", f.Base, base)
			r.describe("new", f.Proposed, proposed)
			r.whole(f)
		}
		items[i].Diff = r.String()
	}
}

func hunkAt(items []approval.ReviewItem, i int) *approval.Hunk {
	if i < 0 || i >= len(items) || items[i].Kind != approval.ItemHunk {
		return nil
	}
	return &items[i].Hunk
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

// whole shows the lines of an item that is taken whole. One stray byte must not
// be a way to keep a script from its reviewer.
func (r *renderer) whole(f File) {
	all := hunks(f.Base.shownLines(), f.Proposed.shownLines())
	for i, h := range all {
		var before, after *approval.Hunk
		if i > 0 {
			before = &all[i-1]
		}
		if i+1 < len(all) {
			after = &all[i+1]
		}
		r.hunk(h, before, after)
	}
}

// hunk shows h with context, which stops short of its neighbours: what stands
// there depends on their fate.
func (r *renderer) hunk(h approval.Hunk, before, after *approval.Hunk) {
	from, to := max(h.BaseStart-contextLines, 0), min(h.BaseEnd+contextLines, len(r.base))
	if before != nil {
		from = max(from, before.BaseEnd)
	}
	if after != nil {
		to = min(to, after.BaseStart)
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
