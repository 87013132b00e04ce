package shadow

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// files describes a tree. "-> x" is a link to x, and "+x " starts an executable.
type files map[string]string

// gone, as a file's content, deletes it.
const gone = "(gone)"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (fs files) writeTo(t testing.TB, dir string) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(fs)) { // a link before what would lie behind it
		_ = os.RemoveAll(filepath.Join(dir, name)) // fails below what is still a file
	}
	for name, content := range fs {
		if content == gone {
			continue
		}
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, link := strings.CutPrefix(content, "-> "); link {
			must(t, os.Symlink(target, path))
		} else if script, executable := strings.CutPrefix(content, "+x "); executable {
			must(t, os.WriteFile(path, []byte(script), 0o755))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

func readTree(t testing.TB, dir string) files {
	t.Helper()
	found := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		} else if err != nil || d.IsDir() {
			return err
		} else if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			found[name] = "-> " + target
			return nil
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if info, _ := d.Info(); info.Mode()&0o100 != 0 {
			found[name] = "+x "
		}
		found[name] += string(data)
		return err
	}))
	return found
}

// A fixture is a folder, a shadow of it, and a real gate with an agent and a person.
type fixture struct {
	*Shadow
	t          testing.TB
	gate       *gatetest.Gate
	home       string
	agentToken string
	bot, ana   *client.Client
}

func dirsIn(dir string) home.Dirs {
	return home.Dirs{Config: filepath.Join(dir, "config"), Data: filepath.Join(dir, "data"), Cache: filepath.Join(dir, "cache")}
}

func newFixture(t testing.TB, options ...func(*server.Options)) *fixture {
	if runtime.GOOS == "windows" {
		t.Skip("the fixtures have links and modes")
	}
	g := gatetest.New(t, "", options...)
	s := &fixture{t: t, gate: g, home: t.TempDir(), agentToken: g.AddAgent("bot"), ana: client.New(g.URL, g.AddPerson("ana"))}
	s.bot = client.New(g.URL, s.agentToken)
	return s
}

// of returns the same fixture with a shadow of a new folder.
func (s fixture) of(t testing.TB, tree files) *fixture {
	root := t.TempDir()
	tree.writeTo(t, root)
	s.t = t
	return s.start(root)
}

func (s *fixture) start(root string) *fixture {
	var err error
	s.Shadow, err = NewStore(dirsIn(s.home)).Start(s.t.Context(), root)
	must(s.t, err)
	return s
}

// propose makes edits in the working copy and submits them.
func (s *fixture) propose(edits files) *approval.Review {
	s.t.Helper()
	edits.writeTo(s.t, s.Path)
	r, _, err := s.Submit(s.t.Context(), s.bot, Options{})
	must(s.t, err)
	return r
}

// decide decides the items with these ids or, with none, the rest.
func (s *fixture) decide(choice approval.ItemChoice, ids ...string) {
	s.t.Helper()
	d := approval.ReviewDecision{Rest: choice}
	for _, id := range ids {
		d.Rest, d.Items = "", append(d.Items, approval.ItemDecision{ID: id, Decision: choice, Feedback: "as discussed"})
	}
	_, err := s.ana.DecideReview(s.t.Context(), s.ReviewID, d)
	must(s.t, err)
}

// applies checks the root after an apply, and the reasons of the conflicts.
func (s *fixture) applies(want files, conflicts ...string) *approval.Review {
	s.t.Helper()
	r, err := s.Apply(s.t.Context(), s.bot)
	must(s.t, err)
	var got []string
	for _, it := range r.Items {
		if it.Conflict != "" {
			got = append(got, it.Conflict)
		}
	}
	if diff := cmp.Diff(want, readTree(s.t, s.Root)) + cmp.Diff(conflicts, got); diff != "" {
		s.t.Fatal(diff)
	}
	return r
}

func (fs files) with(edits files) files {
	fs = maps.Clone(fs)
	maps.Copy(fs, edits)
	maps.DeleteFunc(fs, func(_, content string) bool { return content == gone })
	return fs
}

func TestEveryKindOfChangeLandsExactlyOrNotAtAll(t *testing.T) {
	stage := newFixture(t)
	for name, tc := range map[string]struct {
		before, edits files
		kinds         string
	}{
		"CRLF":                {files{"f": "a\r\nb\r\n"}, files{"f": "a\r\nB\r\n"}, "hunk"},
		"mixed endings":       {files{"f": "a\r\nb\nc\rd\n"}, files{"f": "a\r\nB\nc\rd\n"}, "hunk"},
		"LF for CRLF":         {files{"f": "a\r\nb\r\n"}, files{"f": "a\nb\n"}, "hunk"},
		"no final newline":    {files{"f": "a\nb"}, files{"f": "a\nb\nc"}, "hunk"},
		"BOM":                 {files{"f": "\ufeffa\nb\n"}, files{"f": "\ufeffa\nc\n"}, "hunk"},
		"GBK":                 {files{"f": "\xd6\xd0\n"}, files{"f": "\xd6\xd0\xce\xc4\n"}, "hunk"},
		"UTF-16":              {files{"f": "\xff\xfea\x00"}, files{"f": "\xff\xfeb\x00"}, "binary"},
		"a secret":            {files{"f": ""}, files{"f": "password=hunter2hunter2\n"}, "hunk"},
		"empty and absent":    {files{"cut": "a", "was": ""}, files{"cut": "", "new": "", "was": gone}, "hunk create delete"},
		"modes":               {files{"off": "+x a", "on": "b\n"}, files{"off": "a", "on": "+x c\n", "s": "+x d"}, "mode mode hunk create"},
		"a rename":            {files{"a/f": "+x text"}, files{"a": gone, "a/f": gone, "b/g": "+x text"}, "rename"},
		"an edited rename":    {files{"f": "a\nb\nc\n"}, files{"f": gone, "g": "a\nb\nd\n"}, "rename hunk"},
		"links":               {files{"a": "-> x", "b": "-> x", "c": "y", "x": "z"}, files{"a": "-> ../y", "b": "t", "c": "-> x"}, "symlink symlink symlink"},
		"a file for a folder": {files{"a/b/c": "x"}, files{"a/b/c": gone, "a": "x"}, "create delete"},
		"a folder for a file": {files{"a": "x"}, files{"a": gone, "a/b": "x"}, "delete create"},
		"a folder for a link": {files{"a": "-> b", "b/f": "x"}, files{"a": gone, "a/f": "y"}, "symlink create"},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.of(t, tc.before)
			var kinds []string
			for _, it := range s.propose(tc.edits).Items {
				kinds = append(kinds, string(it.Kind))
			}
			if got := strings.Join(kinds, " "); got != tc.kinds {
				t.Errorf("the items are %s", got)
			}
			s.applies(tc.before)
			s.decide(approval.AcceptItem)
			s.applies(tc.before.with(tc.edits))
			if r := s.applies(tc.before.with(tc.edits)); r.State != approval.ReviewApplied {
				t.Errorf("the review is %s", r.State)
			}
			if c, err := s.Changes(t.Context(), nil); err != nil || len(c.Files) > 0 {
				t.Errorf("left to submit: %+v, %v", c, err)
			}
		})
	}
}

// poem has lines 1 to 50, of which some are replaced.
func poem(replaced map[int]string) files {
	var b strings.Builder
	for i := 1; i <= 50; i++ {
		fmt.Fprintln(&b, "line", i, replaced[i])
	}
	return files{"poem": b.String()}
}

func TestOfFiveHunksThreeLandWhileTheOwnerEdits(t *testing.T) {
	s := newFixture(t).of(t, poem(nil))
	s.propose(poem(map[int]string{5: "a\nand more", 15: "b", 25: "c", 35: "d", 45: "e"}))
	s.decide(approval.AcceptItem, "1", "3", "4")
	s.decide(approval.RejectItem, "2")
	poem(map[int]string{1: "mine", 45: "mine"}).writeTo(t, s.Root)
	landed := map[int]string{1: "mine", 5: "a\nand more", 25: "c", 35: "d", 45: "mine"}
	r := s.applies(poem(landed))
	if r.State != approval.ReviewPartial || !strings.Contains(r.Feedback, "poem:15: rejected by ana: as discussed") || !strings.Contains(r.Feedback, "poem:45: pending") {
		t.Errorf("the agent is told %s: %s", r.State, r.Feedback)
	}
	if again := s.propose(nil); again.ID != r.ID {
		t.Error("submitting the same work again made another review")
	}

	s.gate.Restart()
	s.decide(approval.AcceptItem, "5")
	s.applies(poem(landed), "line 46 was changed meanwhile")
	landed[45] = ""
	poem(landed).writeTo(t, s.Root)
	landed[45] = "e"
	s.applies(poem(landed))

	// The next round starts from what was applied, and leaves the owner's line alone.
	landed[15] = "better"
	if r := s.propose(poem(map[int]string{5: "a\nand more", 15: "better", 25: "c", 35: "d", 45: "e"})); len(r.Items) != 1 {
		t.Fatalf("the next round has %+v", r.Items)
	}
	s.decide(approval.AcceptItem)
	s.applies(poem(landed))
}

func TestANewSubmissionReplacesAnOpenOne(t *testing.T) {
	s := newFixture(t).of(t, files{"a": "1"})
	first := s.propose(files{"a": "2", "b": "3"})
	s.decide(approval.AcceptItem, "1")
	files{"a": "edited after the review", "b": "4"}.writeTo(t, s.Path)
	if _, _, err := s.Submit(t.Context(), s.bot, Options{}); err == nil || !strings.Contains(err.Error(), "not written yet") {
		t.Fatalf("an accepted change would be lost: %v", err)
	}
	s.applies(files{"a": "2"})
	second := s.propose(nil)
	must(t, s.Discard(t.Context(), func() (*client.Client, error) { return s.bot, nil }))
	for _, r := range []*approval.Review{first, second} {
		if r, err := s.ana.Review(t.Context(), r.ID); err != nil || r.State != approval.ReviewDiscarded {
			t.Errorf("%+v, %v", r, err)
		}
	}
	if left := readTree(t, s.home); len(left) > 0 {
		t.Errorf("discarding left %v", left)
	}
}

func TestDiscardingWithdrawsWhatWasAcceptedAndNotWritten(t *testing.T) {
	s := newFixture(t).of(t, files{"a": "1"})
	r := s.propose(files{"a": "2"})
	s.decide(approval.AcceptItem)
	must(t, s.Discard(t.Context(), func() (*client.Client, error) { return s.bot, nil }))
	if r, err := s.ana.Review(t.Context(), r.ID); err != nil || r.State != approval.ReviewDiscarded {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestWorkOutlivesTheGateThatItWasSubmittedTo(t *testing.T) {
	s := newFixture(t).of(t, files{"a": "1"})
	s.propose(files{"a": "2"})
	fresh := newFixture(t)
	s.bot, s.ana = fresh.bot, fresh.ana
	s.propose(nil)
	s.decide(approval.AcceptItem)
	s.applies(files{"a": "2"})
}

func TestWhatTheOwnerDidMeanwhileStays(t *testing.T) {
	stage, outside := newFixture(t), t.TempDir()
	const inTheWay = "d is a link or a file, where a folder should be"
	for name, tc := range map[string]struct {
		before, edits, owner files
		conflict             string
	}{
		"no longer absent":    {files{}, files{"f": "a"}, files{"f": ""}, "another file was made there meanwhile"},
		"a rename's target":   {files{"f": "a"}, files{"f": gone, "g": "a"}, files{"g": "a"}, "another file was made there meanwhile"},
		"edited and deleted":  {files{"f": "a"}, files{"f": gone}, files{"f": "b"}, "the file was changed meanwhile"},
		"now a link":          {files{"f": "a", "g": "a"}, files{"f": "b"}, files{"f": "-> g"}, "the file was changed meanwhile"},
		"now a folder":        {files{}, files{"f": "a"}, files{"f/g": "b"}, "a folder or a special file is in the way"},
		"a parent leads out":  {files{}, files{"d/f": "a"}, files{"d": "-> " + outside}, inTheWay},
		"a parent leads away": {files{"e/f": "a", "d/f": "a"}, files{"d/f": gone}, files{"d/f": gone, "d": "-> e"}, inTheWay},
		"a parent is .git":    {files{".git/config": ""}, files{"d/hook": "a"}, files{"d": "-> .git"}, inTheWay},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.of(t, tc.before)
			s.propose(tc.edits)
			s.decide(approval.AcceptItem)
			tc.owner.writeTo(t, s.Root)
			s.applies(readTree(t, s.Root), tc.conflict)
			if _, err := os.Stat(filepath.Join(s.Root, ".git", "hook")); err == nil || len(readTree(t, outside)) > 0 {
				t.Error("a link was followed")
			}
		})
	}
}

func TestAnAbsoluteLinkLeadsIntoTheTreeThatItIsIn(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	before := files{"f": "a", "old": "-> " + root + "/f", "away": "-> " + root + "-other"}
	before.writeTo(t, root)
	s := newFixture(t).start(root)
	must(t, os.WriteFile(filepath.Join(s.Path, "old"), []byte("b"), 0))
	s.propose(files{"new": "-> " + s.Path + "/f"})
	s.applies(before)
	s.decide(approval.AcceptItem)
	s.applies(before.with(files{"f": "b", "new": before["old"]}))
}

func TestAFileCannotReplaceAFolderThatStays(t *testing.T) {
	s := newFixture(t).of(t, files{"a/b": "x"})
	s.propose(files{"a/b": gone, "a": "y"})
	s.decide(approval.AcceptItem, "1")
	s.applies(files{"a/b": "x"}, "a folder or a special file is in the way")
	s.decide(approval.AcceptItem, "2")
	s.applies(files{"a": "y"})
}

func TestAnEditThatKeepsSizeAndTimeIsStillSeen(t *testing.T) {
	s := newFixture(t).of(t, files{"f": "a", "one/g": "1", "two/g": "2"})
	at := func(name string) string { return filepath.Join(s.Path, name) }
	before, err := os.Stat(at("f"))
	must(t, errors.Join(err, os.WriteFile(at("f"), []byte("b"), 0), os.Chtimes(at("f"), before.ModTime(), before.ModTime()),
		os.Rename(at("one"), at("swap")), os.Rename(at("two"), at("one")), os.Rename(at("swap"), at("two"))))
	if r := s.propose(nil); len(r.Files) != 3 {
		t.Errorf("found %+v", r.Files)
	}
}

func TestPermissionsAndHardLinks(t *testing.T) {
	before := files{"linked": "a", "locked": "b", "private": "c", "setuid": "+x d"}
	s := newFixture(t).of(t, before)
	at := func(name string) string { return filepath.Join(s.Root, name) }
	must(t, errors.Join(os.Link(at("linked"), at("twin")), os.Chmod(at("locked"), 0o444), os.Chmod(at("private"), 0o640), os.Chmod(at("setuid"), 0o755|fs.ModeSetuid)))
	const nobody = 65534
	given := os.Chown(at("private"), nobody, nobody) == nil // only root can
	s.propose(files{"linked": "A", "locked": "B", "private": "+x C", "setuid": "+x D"})
	s.decide(approval.AcceptItem)
	s.applies(before.with(files{"linked": "A", "twin": "a", "private": "+x C"}), "the file is read-only", "the file is setuid or setgid")
	if info, _ := os.Stat(at("private")); info.Mode() != 0o750 {
		t.Errorf("the private file is now %v", info.Mode())
	}
	if kept, _ := exec.Command("find", at("private"), "-user", fmt.Sprint(nobody), "-group", fmt.Sprint(nobody)).Output(); given && len(kept) == 0 {
		t.Error("the private file has another owner")
	}
}

func TestFermatasOwnFilesAreNeitherCopiedNorWritten(t *testing.T) {
	root := t.TempDir()
	s := newFixture(t, func(o *server.Options) { o.ConfigFile = filepath.Join(root, "gate.yaml") })
	s.home = filepath.Join(root, "home")
	files{"home/config/credentials.json": "{}"}.writeTo(t, root)
	if copied := readTree(t, s.start(root).Path); !maps.Equal(copied, files{"gate.yaml": ""}) {
		t.Errorf("copied %v", copied)
	}
	s.propose(files{"gate.yaml": "observe_only: true", "home/config/fermata.yaml": "observe_only: true"})
	s.decide(approval.AcceptItem)
	r, err := s.Apply(t.Context(), s.bot)
	if err != nil || len(r.Items) != 1 || r.Items[0].Conflict == "" || readTree(t, root)["gate.yaml"] != "" {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestWhateverIsLeftOutIsListed(t *testing.T) {
	s := newFixture(t).of(t, files{".gitignore": "*.log\nbuild/\n", "build/x": "", "a.log": "", "sub/.git/HEAD": "", "dist/logo.svg": "", "s": "x"})
	files{"b.log": "", `back\slash`: "", "sub/.GIT/hooks/x": "", "dist/new": "", "later": "x", "latest": "x"}.writeTo(t, s.Path)
	must(t, errors.Join(os.Mkdir(filepath.Join(s.Path, "empty"), 0o755), os.Chmod(filepath.Join(s.Path, "s"), 0o755|fs.ModeSetgid)))
	r, _, err := s.Submit(t.Context(), s.bot, Options{Without: []string{"./later", filepath.Join(s.Path, "latest")}})
	must(t, err)
	var got []string
	for _, n := range slices.Concat(s.NotCopied, r.LeftOut) {
		got = append(got, n.Path)
	}
	if want := []string{"a.log", "build", "sub/.git", "b.log", `back\slash`, "empty", "s", "sub/.GIT", "later", "latest"}; !slices.Equal(got, want) || len(r.Files) != 1 {
		t.Errorf("left out %q, and submitted %+v", got, r.Files)
	}
}

func TestAFilePastTheLimitIsRefusedAndNothingIsLost(t *testing.T) {
	big := strings.Repeat("x", review.MaxFileSize+10)
	s := newFixture(t).of(t, files{"big": big, "small": "a"})
	s.propose(files{"small": "b"})
	edits := files{"big": big[1:] + "y", "small": "c"}
	edits.writeTo(t, s.Path)
	if _, _, err := s.Submit(t.Context(), s.bot, Options{}); !errors.Is(err, approval.ErrTooLarge) || !strings.Contains(err.Error(), `"big" is larger than the 16 MiB`) {
		t.Fatal(err)
	}
	s.decide(approval.AcceptItem) // the earlier review still stands
	if r, _ := s.Apply(t.Context(), s.bot); r.State != approval.ReviewApplied || !maps.Equal(readTree(t, s.Path), edits) {
		t.Error("the refusal lost something")
	}
}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Missing(t, "git is not installed")
	}
	out, err := git(t.Context(), dir, append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "core.excludesFile=" + os.DevNull}, args...)...)
	must(t, err)
	return out
}

func TestACopyHasWhatGitWouldList(t *testing.T) {
	root := t.TempDir()
	tree := files{
		".gitignore":     "\ufeff*.log\r\n!keep.log\r\n\r\n# c\r\n/top\r\nbuild/\r\ndoc/**/*.tmp\r\nall/**\r\n!all/ok\r\n[!a]x  \r\n\\#h\r\n**/deep/er\r\nsp\\ \r\n",
		"sub/.gitignore": "!b.log\n/local\n",
	}
	for name := range strings.FieldsSeq(`a.log keep.log top sub/top sub/b.log sub/c.log sub/local sub/in/local build/x build/forced sub/build
		doc/a.tmp doc/b/c/d.tmp sub/doc/a.tmp all/no all/ok ax bx #h sub/deep/er/f excluded sub/excluded A.LOG sp`) {
		tree[name] = "x"
	}
	tree.with(files{"sp ": "x"}).writeTo(t, root)
	runGit(t, root, "init", "--quiet")
	files{".git/info/exclude": "excluded\n"}.writeTo(t, root)
	runGit(t, root, "add", "--force", "build/forced", "ax")
	runGit(t, root, "commit", "--quiet", "--message=first")
	files{"ax": "uncommitted"}.writeTo(t, root)
	s := newFixture(t)
	for _, dir := range []string{filepath.Join(root, "sub"), root} {
		want := strings.Split(strings.TrimSuffix(runGit(t, dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00"), "\x00")
		slices.Sort(want)
		if diff := cmp.Diff(want, slices.Sorted(maps.Keys(readTree(t, s.start(dir).Path)))); diff != "" {
			t.Error(diff)
		}
	}
	if diff, remotes := runGit(t, s.Path, "diff"), runGit(t, s.Path, "remote"); !strings.Contains(diff, "+uncommitted") || remotes != "" {
		t.Errorf("in the copy, git has the diff %q and the remotes %q", diff, remotes)
	}
	if r := s.propose(files{"build/forced": "y", "build/new": "y"}); len(r.Files) != 1 || len(r.LeftOut) != 1 {
		t.Errorf("submitted %+v without %+v", r.Files, r.LeftOut)
	}
}

func TestWorkThatIsOnlyInTheCopysRepositoryIsListed(t *testing.T) {
	root := t.TempDir()
	files{"f": "a"}.writeTo(t, root)
	runGit(t, root, "init", "--quiet")
	runGit(t, root, "add", ".")
	runGit(t, root, "commit", "--quiet", "--message=first")
	s := newFixture(t).start(root)
	files{"f": "b"}.writeTo(t, s.Path)
	runGit(t, s.Path, "stash")
	if _, leftOut, err := s.Submit(t.Context(), s.bot, Options{}); !errors.Is(err, ErrNoChanges) || len(leftOut) != 1 || leftOut[0].Path != ".git" {
		t.Errorf("left out %v: %v", leftOut, err)
	}
	runGit(t, s.Path, "stash", "pop")
	if r := s.propose(nil); r.LeftOut != nil {
		t.Errorf("left out %v", r.LeftOut)
	}
}

// The test runs itself as the process that applies, and that kills itself part-way.
func TestAnApplyThatIsKilledIsFinishedByTheNext(t *testing.T) {
	if order := strings.Split(os.Getenv("APPLY_UNTIL_KILLED"), "\n"); len(order) > 1 {
		store := NewStore(dirsIn(order[0]))
		store.Progress = func(files int) {
			if self, _ := os.FindProcess(os.Getpid()); fmt.Sprint(files) == order[4] {
				_ = self.Kill()
				select {}
			}
		}
		s, err := store.Open(order[1])
		must(t, err)
		_, err = s.Apply(t.Context(), client.New(order[2], order[3]))
		t.Fatal("not killed:", err)
	}
	stage := newFixture(t)
	before := files{"a/b": "folder", "m": "moved", "p": "1\n2\n3\n", "z": "1\n2\n3\n"}
	edits := files{"a/b": gone, "a": "file", "m": gone, "n": "moved", "p": "0\n1\n2\n3\n", "z": "0\n1\n2\n3\n"}
	for steps := 1; steps <= 4; steps++ {
		s := stage.of(t, before)
		s.propose(edits)
		s.decide(approval.AcceptItem)
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "APPLY_UNTIL_KILLED="+strings.Join([]string{s.home, s.ID, s.gate.URL, s.agentToken, fmt.Sprint(steps)}, "\n"))
		if out, _ := child.CombinedOutput(); child.ProcessState.ExitCode() != -1 {
			t.Fatalf("it was not killed: %s", out)
		}
		torn := readTree(t, s.Root)
		if torn["a/b"] != "" || torn["z"] != before["z"] {
			t.Fatalf("it did not stop part-way: %v", torn)
		}
		// The owner edits before anything recovers, and a half-written file lies about.
		files{"p": torn["p"] + "mine\n", ".fermata-" + s.ID: "0\n1"}.writeTo(t, s.Root)
		s.applies(before.with(edits).with(files{"p": "0\n1\n2\n3\nmine\n"}))
	}
}

// Compare x-cp, which is the time of a shadow over that of cp -a.
func BenchmarkStartAndSubmit(b *testing.B) {
	s, tree, edits := newFixture(b), files{}, files{}
	for i := range 20_000 {
		name := fmt.Sprintf("pkg%d/sub%d/file%d.go", i/1000, i/20, i)
		if tree[name] = strings.Repeat(fmt.Sprintf("// line of file %d\n", i), 20+i%400); i%2000 == 0 {
			edits[name] = tree[name] + "// changed\n"
		}
	}
	root := b.TempDir()
	tree.writeTo(b, root)
	timed := func(work func()) time.Duration {
		must(b, exec.Command("sync").Run()) // so that neither pays for the other's writes
		start := time.Now()
		work()
		return time.Since(start)
	}
	var plain, shadowed time.Duration
	for b.Loop() {
		plain += timed(func() { must(b, exec.Command("cp", "-a", root, filepath.Join(b.TempDir(), "copy")).Run()) })
		shadowed += timed(func() {
			var err error
			s.start(root)
			s.Shadow, err = s.store.Open(s.ID) // afresh, as a second command would
			must(b, err)
			if r := s.propose(edits); len(r.Files) != 10 {
				b.Fatalf("%d files were submitted", len(r.Files))
			}
		})
	}
	b.ReportMetric(float64(shadowed.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(plain.Nanoseconds())/float64(b.N), "cp-ns/op")
	b.ReportMetric(shadowed.Seconds()/plain.Seconds(), "x-cp")
}
