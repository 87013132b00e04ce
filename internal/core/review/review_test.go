package review

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

type fataler interface{ Fatalf(string, ...any) }

func text(s string) Content { return Content{approval.ModeFile, s} }

func edited(base, proposed string) File { return File{"f", "f", text(base), text(proposed)} }

// itemsOf takes f through JSON, as a submission would.
func itemsOf(t fataler, f File) []approval.ReviewItem {
	data, err := wire.Marshal([]approval.FileChange{f.Change()})
	var changes []approval.FileChange
	if err = errors.Join(err, wire.Strict(data, &changes)); err != nil {
		t.Fatalf("%v", err)
	}
	p, err := Propose(changes)
	if err != nil {
		t.Fatalf("%v", err)
	}
	thawed, _ := Thaw(p.Files[0], p.Read)
	if thawed != f {
		t.Fatalf("%+v was frozen as %+v", f, thawed)
	}
	f.Render(p.Items, true)
	return p.Items
}

func numbered(n int) string {
	var b strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&b, "line %d\n", i)
	}
	return b.String()
}

func someFile(t *rapid.T) File {
	piece := rapid.SampledFrom([]string{
		"a\n", "b\n", "c\n", "d\n", "e\r\n", "}\n", "\n", "\r", "end", "\ufeff", "中文\n", "one two\n", "one three\n",
		"password=hunter2hunter2\n", "-----BEGIN PRIVATE KEY-----\n", "MIIEowIBAAKCAQEA7bq3x9Zk2LmN4pQ8rS1tU5vW6xY0zAb\n",
	})
	base := rapid.SliceOfN(piece, 0, 40).Draw(t, "base")
	var proposed []string
	for _, p := range append(base, "") {
		switch rapid.IntRange(0, 7).Draw(t, "edit") {
		case 0:
		case 1:
			proposed = append(proposed, piece.Draw(t, "new"), p)
		default:
			proposed = append(proposed, p)
		}
	}
	content := func(pieces []string) Content {
		data := strings.Join(pieces, "")
		return []Content{
			text(data), text(data), text(data), text(data), text(data), text(data), text(data), {approval.ModeExecutable, data},
			{}, text(""), text(data + "\x00"), text("\xd6\xd0" + data), {approval.ModeSymlink, "to" + data[:min(len(data), 9)]},
		}[rapid.IntRange(0, 12).Draw(t, "form")]
	}
	f := File{"f", "f", content(base), content(proposed)}
	if !f.Base.Absent() && !f.Proposed.Absent() && rapid.Bool().Draw(t, "renamed") {
		f.From = "old"
	}
	if f.From == f.Path && f.Base == f.Proposed {
		t.Skip()
	}
	return f
}

func TestAllGivesTheProposalAndNoneTheBase(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := someFile(t)
		items := itemsOf(t, f)
		if path, c := f.With(items); path != f.Path || c != f.Proposed {
			t.Fatalf("all gave %s %+v", path, c)
		}
		if path, c := f.With(nil); path != f.From || c != f.Base {
			t.Fatalf("none gave %s %+v", path, c)
		}
		for _, it := range items {
			if len(Pairs(Rows(it.Diff))) == 0 {
				t.Fatalf("%+v shows nothing", it)
			}
		}
	})
}

func TestOrderAndRoundsDoNotMatterAndThePreviewIsWhatIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := someFile(t)
		items, disk := itemsOf(t, f), f.Base
		c := Open(approval.Review{ID: "r"}, &approval.Submission{}, &Proposal{Items: items}, time.Hour, time.Unix(0, 0))
		apply := func() (n int) {
			var report approval.Application
			disk, report = f.Merge(Accepted(c.Items), disk)
			if err := c.Apply(report); err != nil || report.Conflicts != nil {
				t.Fatalf("%v, %+v", err, report)
			}
			if _, preview := f.With(Accepted(c.Items)); disk != preview {
				t.Fatalf("wrote %+v, previewed %+v", disk, preview)
			}
			return len(report.Items)
		}
		chosen := slices.DeleteFunc(slices.Clone(items), func(approval.ReviewItem) bool { return rapid.Bool().Draw(t, "reject") })
		for _, it := range rapid.Permutation(items).Draw(t, "order") {
			choice := approval.RejectItem
			if slices.Contains(chosen, it) {
				choice = approval.AcceptItem
			}
			if err := c.Decide("ana", []string{"ana"}, approval.ReviewDecision{Items: []approval.ItemDecision{{ID: it.ID, Decision: choice}}}); err != nil {
				t.Fatal(err)
			}
			if rapid.Bool().Draw(t, "apply now") {
				apply()
			}
		}
		apply()
		if _, want := f.With(chosen); disk != want || c.State != approval.ReviewApplied || apply() != 0 {
			t.Fatalf("%s, with %+v and not %+v", c.State, disk, want)
		}
	})
}

// Lines are all different here, so it is plain whose each one is.
func TestAMergeKeepsEverythingThatTheOwnerDid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := splitLines(numbered(20))
		change := func(who string) (lines []string) {
			for i, line := range base {
				switch own := fmt.Sprintln(who, i); rapid.IntRange(0, 9).Draw(t, who) {
				case 0:
					lines = append(lines, line, own)
				case 1:
					lines = append(lines, own)
				case 2:
				default:
					lines = append(lines, line)
				}
			}
			return lines
		}
		f, theirs := edited(numbered(20), "first\n"+strings.Join(change("agent"), "")), change("owner")
		items := itemsOf(t, f)
		merged, report := f.Merge(items, text(strings.Join(theirs, "")))
		got := splitLines(merged.Data)
		for _, line := range theirs {
			if strings.HasPrefix(line, "owner") && !slices.Contains(got, line) {
				t.Fatalf("lost %q", line)
			}
		}
		for _, line := range base {
			if !slices.Contains(theirs, line) && slices.Contains(got, line) {
				t.Fatalf("brought back %q", line)
			}
		}
		for _, it := range items {
			for _, line := range editOf(it.Hunk, splitLines(f.Proposed.Data), 0).lines {
				if slices.Contains(got, line) != slices.Contains(report.Items, it.ID) {
					t.Fatalf("item %s and its line %q: %+v", it.ID, line, report)
				}
			}
		}
	})
}

func TestMerging(t *testing.T) {
	const base = "a\nb\nc\nd\n"
	for name, tc := range map[string]struct {
		file          File
		current, want Content
		clash         string
	}{
		"elsewhere":            {edited(base, "a\nb\nC\nd\n"), text("new\n" + base), text("new\na\nb\nC\nd\n"), ""},
		"the next line":        {edited(base, "a\nb\nC\nd\n"), text("a\nB\nc\nd\n"), text("a\nB\nC\nd\n"), ""},
		"the same line":        {edited(base, "a\nb\nC\nd\n"), text("a\nb\nmine\nd\n"), text("a\nb\nmine\nd\n"), "line 3 was changed meanwhile"},
		"the same change":      {edited(base, "a\nb\nC\nd\n"), text("A\nb\nC\nd\n"), text("A\nb\nC\nd\n"), ""},
		"both append":          {edited(base, base+"x\n"), text(base + "y\n"), text(base + "y\n"), "line 5 was changed meanwhile"},
		"an unfinished line":   {edited(base, base+"x\n"), text("a\nb\nc\nD"), text("a\nb\nc\nD"), "line 4 was changed meanwhile"},
		"deleted":              {edited(base, "x\n"), Content{}, Content{}, "the file was deleted meanwhile"},
		"made executable":      {edited(base, "x\n"), Content{approval.ModeExecutable, base}, Content{approval.ModeExecutable, "x\n"}, ""},
		"no longer absent":     {File{"f", "f", Content{}, text("x")}, text(""), text(""), "another file was made there meanwhile"},
		"edited, then deleted": {File{"f", "f", text(base), Content{}}, text("mine"), text("mine"), "the file was changed meanwhile"},
		"binary":               {edited("\x00a", "\x00b"), text("\x00c"), text("\x00c"), "the file was changed meanwhile"},
	} {
		got, report := tc.file.Merge(itemsOf(t, tc.file), tc.current)
		if clash := append(report.Conflicts, approval.ItemConflict{})[0].Reason; got != tc.want || clash != tc.clash {
			t.Errorf("%s: %+v, %+v", name, got, report)
		}
	}
}

// screen shows items as the console and the terminal do, with changed words in brackets.
func screen(items []approval.ReviewItem) string {
	var b strings.Builder
	for _, it := range items {
		fmt.Fprintf(&b, "%s:", it.Kind)
		for _, row := range Rows(it.Diff) {
			b.WriteString("|" + strings.Trim(string(row.Sign), "@"))
			for _, p := range row.Parts {
				if p.Changed {
					p.Text = "[" + p.Text + "]"
				}
				b.WriteString(redact.Visible(p.Text))
			}
		}
		b.WriteString("\n")
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func TestWhatAReviewerSees(t *testing.T) {
	const key = "-----BEGIN PRIVATE KEY-----\nMIIEowIBAAKCAQEA7bq3x9Zk2LmN4pQ8rS1t\nMIIEowIBAAKCAQEA7bq3x9Zk2LmN4pQ8rS2t\nMIIEowIBAAKCAQEA7bq3x9Zk2LmN4pQ8rS3t\n"
	for name, tc := range map[string]struct {
		file File
		want string
	}{
		"changed words":    {edited("retry 3 times\n", "retry 5 times\n"), "hunk:|@@ -1,1 +1,1 @@|-retry [3] times|+retry [5] times"},
		"CRLF throughout":  {edited("a\r\nb\r\n", "a\r\nc\r\n"), "hunk:|@@ -1,2 +1,2 @@ CRLF| a|-b|+c"},
		"LF for CRLF":      {edited("a b\r\n", "a b\n"), `hunk:|@@ -1,1 +1,1 @@|-a b[\r]|+a b`},
		"a bare CR":        {edited("a\n", "a\nx\ry\n"), `hunk:|@@ -1,1 +1,2 @@| a|+x\ry`},
		"no final newline": {edited("a", "a\nb"), `hunk:|@@ -1,1 +1,2 @@|-a|\ No newline at end of file|+a|+b|\ No newline at end of file`},
		"a BOM dropped":    {edited("\ufeff x y\n", " x y\n"), `hunk:|@@ -1,1 +1,1 @@|-[\ufeff] x y|+ x y`},
		"invisible text":   {edited("", "\u202e\x1b[2K\u200b\n"), `hunk:|@@ -0,0 +1,1 @@|+\u202e\x1b[2K\u200b`},
		"an empty file":    {File{"f", "f", Content{}, text("")}, "create:|new file, empty"},
		"an empty deleted": {File{"f", "f", text(""), Content{}}, "delete:|old file, empty"},
		"truncation":       {edited("a\n", ""), "hunk:|@@ -1,1 +0,0 @@|-a"},
		"rename and mode":  {File{"f", "e", text("a"), Content{approval.ModeExecutable, "a"}}, "rename:|rename from e|rename to f\nmode:|old mode file|new mode executable"},
		"a link":           {File{"f", "f", Content{}, Content{approval.ModeSymlink, "/etc\n+x"}}, `symlink:|new symlink to "/etc\n+x"`},
		"near neighbours":  {edited("a\nb\nc\n", "A\nb\nC\n"), "hunk:|@@ -1,2 +1,2 @@|-a|+A| b\nhunk:|@@ -2,2 +2,2 @@| b|-c|+C"},
		"a blank between":  {edited("a\n\nc\n", "A\n\nC\n"), "hunk:|@@ -1,3 +1,3 @@|-a|-|-c|+A|+|+C"},
		"within a key":     {edited(key, key+"MIIEowIBAAKCAQEA7bq3x9Zk2LmN4pQ8rS4t\n"), "hunk:|@@ -2,3 +2,4 @@| [REDACTED]| [REDACTED]| [REDACTED]|+[REDACTED]"},
		"binary":           {File{"f", "f", Content{}, text("\x00")}, "create:|new file, binary, 1 bytes, sha256 " + text("\x00").Version().SHA256},
		"GBK":              {edited("a\n", "a\n\xd6\xd0\xce\xc4\n"), `hunk:|@@ -1,1 +1,2 @@| a|+\xd6\xd0\xce\xc4`},
	} {
		if diff := cmp.Diff(tc.want, screen(itemsOf(t, tc.file))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestManyScatteredChangesStaySeparate(t *testing.T) {
	base := numbered(5000)
	if n := len(itemsOf(t, edited(base, strings.ReplaceAll(base, "0\n", "0 changed\n")))); n != 500 {
		t.Errorf("%d items", n)
	}
}

func noise(seed uint64, lines, kinds int) string {
	r := rand.New(rand.NewPCG(seed, 1))
	var b strings.Builder
	for range lines {
		fmt.Fprintln(&b, r.IntN(kinds))
	}
	return b.String()
}

func TestPastTheSearchDepthHunksAreStillRight(t *testing.T) {
	for seed := range uint64(200) {
		kinds := []int{2, 5, 50, 2000}[seed%4]
		f := edited(noise(seed, 100+int(seed)*5, kinds), noise(seed+1000, 600, kinds))
		if _, c := f.With(itemsOf(t, f)); c != f.Proposed {
			t.Fatalf("seed %d", seed)
		}
	}
}

func BenchmarkHostileDiff(b *testing.B) {
	for _, lines := range []int{100_000, 999_999} {
		for name, f := range map[string]File{
			"two kinds": edited(noise(1, lines, 2), noise(2, lines, 2)),
			"shuffled":  edited(noise(1, lines, lines), noise(2, lines, lines)),
			"periodic":  edited(strings.Repeat("a\n", lines), strings.Repeat(strings.Repeat("a\n", 9999)+"b\n", lines/10000)),
		} {
			b.Run(fmt.Sprint(name, "/", lines), func(b *testing.B) {
				for b.Loop() {
					_, _ = Propose([]approval.FileChange{f.Change()}) // too many items is a fair answer
				}
			})
		}
	}
}

func TestBadProposalsAreRefusedByName(t *testing.T) {
	add := func(paths ...string) (changes []approval.FileChange) {
		for _, path := range paths {
			changes = append(changes, approval.FileChange{Path: path, Proposed: new("x")})
		}
		return changes
	}
	one := func(f File) []approval.FileChange { return []approval.FileChange{f.Change()} }
	for _, tc := range []struct {
		changes []approval.FileChange
		want    string
	}{
		{add("../x"), "must be relative"}, {add("/etc/x"), "must be relative"}, {add("C:/x"), "must be relative"},
		{add("a//b"), "must be relative"}, {add(""), "must be relative"}, {add(`..\x`), "backslash"}, {add("a\nb"), "control"},
		{add(".git/config"), "repository"}, {add("sub/.GIT/hooks/x"), "repository"}, {add(".git. /x"), "repository"},
		{add("GIT~1/x"), "repository"}, {add(".g\u200cit/x"), "repository"}, {add(".git::$INDEX_ALLOCATION/x"), "repository"},
		{add("a", "a"), "same file"}, {add("README", "readme"), "same file"}, {add("\u00e9", "e\u0301"), "same file"},
		{add("a", "A/b"), "both a file and the folder"},
		{nil, "nothing to review"}, {one(edited("a", "a")), "nothing to review"},
		{one(File{Path: "a", From: "a"}), "neither base nor proposed"},
		{one(File{"a", ".git/config", text("a"), text("a")}), "repository"},
		{one(File{"a", "b", Content{}, text("a")}), "needs both"},
		{[]approval.FileChange{{Path: "a", Base: new(""), BaseB64: []byte{}}}, "both base and base_b64"},
		{one(edited("", strings.Repeat("x", MaxFileSize+1))), "larger than the 16 MiB"},
		{one(edited("", strings.Repeat("\n", MaxLines+1))), "lines are more than"},
		{one(edited(numbered(20_002), strings.ReplaceAll(numbered(20_002), "\n", "\nnew\n"))), "10000 items"},
		{make([]approval.FileChange, MaxFiles+1), "files are more than"},
	} {
		if _, err := Propose(tc.changes); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("want %q, got %v", tc.want, err)
		}
	}
}
