//go:build unix

package cli

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/shadow"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// A shadowStory runs commands on a project that has the file "list".
type shadowStory struct {
	t                   *testing.T
	url, bot, ana, root string
}

func newShadowStory(t *testing.T) *shadowStory {
	g, home := gatetest.New(t, ""), t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, filepath.Join(home, name))
	}
	s := &shadowStory{t: t, url: g.URL, bot: g.AddAgent("bot"), ana: g.AddPerson("ana"), root: t.TempDir()}
	s.write(s.root, "a\nb\nc\nd\ne\n")
	return s
}

func (s *shadowStory) write(dir, list string) {
	if err := os.WriteFile(filepath.Join(dir, "list"), []byte(list), 0o644); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shadowStory) listIs(want string) {
	s.t.Helper()
	if got, _ := os.ReadFile(filepath.Join(s.root, "list")); string(got) != want {
		s.t.Errorf("the list is %q, want %q", got, want)
	}
}

// run checks a command's exit code and that it says some things, and returns its standard output.
func (s *shadowStory) run(token, input string, args []string, code int, says ...string) []byte {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	env := map[string]string{"FERMATA_URL": s.url, "FERMATA_TOKEN": token}
	a := &app{stdin: strings.NewReader(input), stdout: &stdout, stderr: &stderr, getenv: func(name string) string { return env[name] }}
	got := a.run(s.t.Context(), args)
	said := stdout.String() + stderr.String()
	for _, text := range append(says, "") {
		if got != code || !strings.Contains(said, text) {
			s.t.Errorf("%q: want exit %d and %q, got exit %d and:\n%s", args, code, text, got, said)
			break
		}
	}
	return stdout.Bytes()
}

func (s *shadowStory) agent(command string, code int, says ...string) []byte {
	s.t.Helper()
	return s.run(s.bot, "", strings.Fields(command), code, says...)
}

func TestAShadowIsReviewedInTheTerminalAndApplied(t *testing.T) {
	s := newShadowStory(t)
	var info shadow.Info
	var r approval.Review
	if err := wire.Strict(s.agent("shadow start --json "+s.root, 0), &info); err != nil {
		t.Fatal(err)
	}
	s.agent("shadow submit "+info.ID, 1, "nothing has changed")
	s.agent("shadow apply "+info.ID, 1, "no review yet")
	s.write(info.Path, "A\nb\nC\x1b\nd\nE\n")
	s.agent("shadow status "+info.ID[:4], 0, "modified  list", "fermata shadow submit")
	s.agent("shadow submit --timeout -1s "+info.ID, 2, "cannot be negative")
	s.agent("shadow diff "+info.ID, 0, "(2/3) list:3\n@@ -2,3 +2,3 @@\n b\n-c\n+C\\x1b\n")
	if err := wire.Strict(s.agent("shadow submit --json "+info.ID, 0), &r); err != nil {
		t.Fatal(err)
	}
	s.agent("review accept --rest "+r.ID, 1, "only a person")
	s.run(s.ana, "", []string{"review"}, 0, r.ShortID(), "3 of 3")
	s.run(s.ana, "y, if\r\nY\r\nn no escapes\r\ns\r\n", []string{"review", r.ShortID()}, 0, "accept this change", "1 accepted, 1 rejected, 1 undecided")
	s.agent("shadow apply "+info.ID, 0, "Written: 1 of 3", "rejected by ana: no escapes")
	s.listIs("A\nb\nc\nd\ne\n")

	s.write(s.root, "A\nb\nc\nd\nmine\n")
	s.run(s.ana, "", []string{"review", "accept", r.ID, "3"}, 0, "is unwritten", "fermata shadow apply "+r.ShortID())
	s.agent("shadow apply --wait "+info.ID, 1, "conflict in list, item 3: line 5", "fermata review take-theirs "+r.ShortID()+" 3")
	s.listIs("A\nb\nc\nd\nmine\n")
	s.run(s.ana, "", []string{"review", r.ID}, 0, "accepted by ana, but not written: line 5")
	s.run(s.ana, "", []string{"review"}, 0, "unwritten")
	s.run(s.ana, "", []string{"review", "keep-mine", r.ID, "3"}, 0, "is applied")
	s.agent("shadow apply "+r.ShortID(), 0)
	s.listIs("A\nb\nc\nd\nmine\n")
	s.agent("shadow discard "+info.ID, 0)
	s.agent("shadow list", 0, "no working copies")
}

func TestTakingTheirsInTheTerminalWritesThemAtOnce(t *testing.T) {
	s := newShadowStory(t)
	var info shadow.Info
	var r approval.Review
	if err := wire.Strict(s.agent("shadow start --json "+s.root, 0), &info); err != nil {
		t.Fatal(err)
	}
	s.write(info.Path, "theirs\nb\nc\nd\ne\n")
	if err := wire.Strict(s.agent("shadow submit --json "+info.ID, 0), &r); err != nil {
		t.Fatal(err)
	}
	s.run(s.ana, "", []string{"review", "accept", r.ID, "--rest"}, 0, "If none is, run: fermata shadow apply "+r.ShortID())
	s.write(s.root, "mine\nb\nc\nd\ne\n")
	s.agent("shadow apply "+info.ID, 1, "conflict")
	s.run(s.ana, "", []string{"review", "take-theirs", r.ID, "1"}, 0, "fermata shadow apply")
	dirs, err := home.DefaultDirs()
	if err := cmp.Or(err, dirs.SaveCredentials(home.Credentials{URL: s.url, PersonToken: s.ana, AgentToken: s.bot})); err != nil {
		t.Fatal(err)
	}
	s.run("", "", []string{"review", "take-theirs", r.ID, "1"}, 0, "Written: 1 of 1")
	s.listIs("theirs\nb\nc\nd\ne\n")
}

func TestShadowRunWaitsAndAppliesWhatWasAccepted(t *testing.T) {
	s := newShadowStory(t)
	s.agent("shadow run true", 2, "after --")
	s.agent("shadow run --dir "+s.root+" -- true", 0, "nothing has changed")
	s.agent("shadow run --dir "+s.root+" -- ./absent", 127)
	for _, round := range []struct {
		answer, list string
		code         int
	}{{"d not now\n", "a\nb\nc\nd\ne\n", 77}, {"a\n", "new\n", 3}} {
		s.underReview("echo new > list; exit 3", round.code, func(id string) {
			s.listIs("a\nb\nc\nd\ne\n")
			s.run(s.ana, round.answer, []string{"review", id}, 0)
		})
		s.listIs(round.list)
	}
	s.agent("shadow list", 0, "no working copies")
}

func TestShadowRunKeepsACopyThatWasEditedDuringItsReview(t *testing.T) {
	s := newShadowStory(t)
	var info shadow.Info
	s.underReview("echo new > list", 0, func(id string) {
		var page approval.Page[shadow.Info]
		if err := wire.Unmarshal(s.agent("shadow list --json", 0), &page); err != nil {
			t.Fatal(err)
		}
		info = page.Items[0]
		s.write(info.Path, "newer\n")
		s.run(s.ana, "y\n", []string{"review", id}, 0)
	})
	s.listIs("new\n")
	s.agent("shadow diff "+info.ID, 0, "-new\n+newer\n")
}

// underReview runs a script with shadow run, and calls meanwhile once that waits.
func (s *shadowStory) underReview(script string, code int, meanwhile func(reviewID string)) {
	var running sync.WaitGroup
	running.Go(func() {
		s.run(s.bot, "", []string{"shadow", "run", "--dir", s.root, "--", "sh", "-c", script}, code, "fermata review")
	})
	for ana := client.New(s.url, s.ana); !s.t.Failed(); {
		for r, err := range ana.Reviews(s.t.Context(), true) {
			if err != nil {
				s.t.Fatal(err)
			}
			meanwhile(r.ID)
			running.Wait()
			return
		}
	}
}
