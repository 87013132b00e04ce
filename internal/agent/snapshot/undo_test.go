//go:build unix

package snapshot

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/core/policy"
)

var defaults policy.Snapshots

// oddProject has every kind of file and name, and returns a call that spoils each in its own way.
func oddProject(t *testing.T) (*world, func()) {
	w := newWorld(t, defaults, files{
		"notes.md": "notes", "run.sh": "#!/bin/sh", "empty": "", "becomes-folder": "a file", "becomes-file/in/a": "a", "becomes-link": "b",
		"-rf": "c", "a b\n\t%41 *": "d", "笔记/é.txt": "e", "large": strings.Repeat("0123456", chunkSize/3), "private/key": "f",
	})
	_ = os.WriteFile(w.path("latin-\xe9"), []byte("g"), 0o600) // some file systems refuse the name
	w.must(errors.Join(
		os.Chmod(w.path("run.sh"), 0o751), os.Chmod(w.path("private"), 0o700), os.Mkdir(w.path("empty-folder"), 0o750),
		os.Symlink("notes.md", w.path("link")), os.Symlink("../nowhere", w.path("dangling")), os.Symlink(".", w.path("loop"))))
	return w, func() {
		w.remove("notes.md", "empty", "becomes-folder", "becomes-file", "becomes-link", "-rf", "a b\n\t%41 *", "笔记", "latin-\xe9", "private", "empty-folder", "link", "dangling", "loop")
		w.write(files{"becomes-folder/new": "h", "becomes-file": "i", "large": "j", "made/deep/new": "k", "link": "l"})
		w.must(errors.Join(os.Chmod(w.path("run.sh"), 0o600), os.Symlink("large", w.path("becomes-link")), os.Chmod(w.path("made/deep"), 0o500)))
		t.Cleanup(func() { _ = os.Chmod(w.path("made/deep"), 0o700) })
	}
}

func TestUndoRestoresEveryByteModeAndLinkAndCanBeUndone(t *testing.T) {
	t.Parallel()
	w, spoil := oddProject(t)
	before := w.tree()
	w.call(spoil)
	after := w.tree()

	undone := w.undo(Selection{})
	w.wantLeft(undone, nil)
	w.wantTree(before)
	if _, err := w.Plan(t.Context(), Selection{}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a second undo found something to do: %v", err)
	}
	w.undo(Selection{ID: undone.ShortID()})
	w.wantTree(after)
	w.undo(Selection{})
	w.wantTree(before)
}

func TestUndoSurvivesAKillAtEveryStep(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"deleted/a": "a", "changed": "b", "becomes-folder": "c", "becomes-file/d": "d"})
	before := w.tree()
	r := w.call(func() {
		w.remove("deleted", "becomes-folder", "becomes-file")
		w.write(files{"changed": "e", "becomes-folder/f": "f", "becomes-file": "g", "made/h": "h"})
	})
	after := w.tree()
	for step := 1; w.killedAfter(step, func() { w.undo(Selection{ID: r.ID}) }); step++ {
		resumed, err := w.Resume(t.Context())
		w.must(err)
		w.wantLeft(resumed, nil)
		w.wantTree(before)
		w.undo(Selection{ID: resumed.ID})
		w.wantTree(after)
	}
	w.wantTree(before)
}

func TestWhatThePersonDidSinceIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"edited": "old", "deleted": "old", "plain": "old", "edited.fermata-old": "taken"})
	w.call(func() {
		w.write(files{"edited": "agent's", "plain": "agent's", "made/kept": "agent's", "made/removed": "agent's"})
		w.remove("deleted")
	})
	w.write(files{"edited": "mine 1", "deleted": "mine 2", "made/kept": "mine 3", "made/results": "mine 4", "results": "mine 5"})
	want := files{
		"edited": "mine 1", "edited.fermata-old": "taken", "edited.fermata-old-2": "old", "deleted": "mine 2", "deleted.fermata-old": "old",
		"plain": "old", "made/kept": "mine 3", "made/results": "mine 4", "results": "mine 5",
	}
	for range 2 { // a repeat adds no more copies
		w.wantLeft(w.undo(Selection{}), files{"edited": "changed", "deleted": "changed", "made/kept": "changed"})
		w.wantContents(want)
	}
}

func TestAFileThatChangesAfterThePlanIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"a": "old", "b": "old"})
	w.call(func() { w.write(files{"a": "agent's", "b": "agent's"}) })
	plan, err := w.Plan(t.Context(), Selection{})
	w.must(err)
	w.write(files{"a": "typed while the question was on the screen"})
	result, err := w.Apply(t.Context(), plan)
	w.must(err)
	w.wantLeft(result, files{"a": "changed"})
	w.wantContents(files{"a": "typed while the question was on the screen", "b": "old"})
}

func TestTheOldCopyOfAnIgnoredFileIsIgnoredToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{".gitignore": "/.env\nprivate/\n", ".env": "KEY=old", "private/a": "old"})
	w.commit()
	w.call(func() { w.remove(".env", "private/a") })
	w.write(files{".env": "KEY=new", "private/a": "new"})
	w.undo(Selection{})
	w.wantContents(files{
		".gitignore": "/.env\nprivate/\n", ".env": "KEY=new", ".env.fermata-old/.env": "KEY=old", ".env.fermata-old/.gitignore": "*\n",
		"private/a": "new", "private/a.fermata-old": "old",
	})
	w.git("add", "-A")
	w.git("diff", "--cached", "--exit-code")
}

func TestUndoNeverWritesThroughALink(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"docs/a": "old", "elsewhere/b": "mine"})
	w.call(func() { w.remove("docs/a") })
	w.remove("docs")
	w.must(os.Symlink("elsewhere", w.path("docs")))
	w.wantLeft(w.undo(Selection{}), files{"docs/a": "no_folder"})
	w.wantContents(files{"docs.fermata-old/a": "old", "elsewhere/b": "mine"})
}

func TestUndoOfOnePathOneCallOrAnExecution(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"a": "a0", "dir/b": "b0", "dir/c": "c0", "d": "d0"})
	w.call(func() { w.write(files{"a": "a1"}); w.remove("dir") })
	second := w.call(func() { w.write(files{"d": "d1"}) }, "d")
	w.call(func() { w.write(files{"a": "a2", "new": "n"}) })
	other := w.begin("run-2")
	w.write(files{"theirs": "t"})
	w.finish(other)

	w.undo(Selection{Paths: []string{w.path("dir/b")}})
	w.wantContents(files{"a": "a2", "dir/b": "b0", "d": "d1", "new": "n", "theirs": "t"})
	w.undo(Selection{ID: second.ID})
	w.wantContents(files{"a": "a2", "dir/b": "b0", "d": "d0", "new": "n", "theirs": "t"})
	w.wantLeft(w.undo(Selection{Execution: "run"}), nil)
	w.wantContents(files{"a": "a0", "dir/b": "b0", "dir/c": "c0", "d": "d0", "theirs": "t"})
}

func TestUndoOfAnExecutionKeepsThePersonsEditBetweenItsCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"a": "first"})
	w.call(func() { w.write(files{"a": "agent's 1"}) })
	w.write(files{"a": "mine"})
	w.call(func() { w.write(files{"a": "agent's 2"}) })
	w.wantLeft(w.undo(Selection{Execution: "run"}), files{"a": "changed"})
	w.wantContents(files{"a": "mine", "a.fermata-old": "first"})
}

func TestUndoWhenTheHostDiedDuringTheCall(t *testing.T) {
	t.Parallel()
	for name, later := range map[string]time.Duration{"at once": 0, "the next morning": 10 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, defaults, files{"deleted": "old", "changed": "old"})
			w.begin("run")
			w.remove("deleted")
			w.write(files{"changed": "whose?", "made": "whose?"})
			w.ahead = later
			w.store.PruneDaily(t.Context())
			w.wantLeft(w.undo(Selection{}), files{"made": "doubt"})
			w.wantContents(files{"deleted": "old", "changed": "old", "changed.fermata-new": "whose?", "made": "whose?"})
		})
	}
}

func TestWhatThePersonMayHaveWrittenDuringALongCallStays(t *testing.T) {
	t.Parallel()
	start := files{"deleted": "old", "moved": "as it was", "edited": "old", "docs/a": "old"}
	run := func() *world {
		w := newWorld(t, defaults, start)
		named := []string{w.path("out.txt"), w.path("fresh/deep"), w.path("docs")}
		s, err := w.Begin(t.Context(), Call{ID: "long", Key: "long", Execution: "run", Timeout: time.Hour, Scope: Scope{Whole: true, Paths: named}})
		w.must(err)
		w.remove("deleted")
		w.must(os.Rename(w.path("moved"), w.path("here")))
		w.write(files{"out.txt": "named", "fresh/deep/a": "in a named folder"})
		w.write(files{"results/1": "mine 1", "docs/b": "mine 2", "edited": "mine 3"})
		w.ahead = time.Minute
		w.finish(s)
		return w
	}

	w := run()
	w.wantLeft(w.undo(Selection{}), files{"results/1": "doubt", "docs/b": "doubt"})
	w.wantContents(files{
		"deleted": "old", "moved": "as it was", "edited": "old", "docs/a": "old",
		"results/1": "mine 1", "docs/b": "mine 2", "edited.fermata-new": "mine 3",
	})

	w = run()
	w.wantLeft(w.undo(Selection{All: true}), files{})
	w.wantContents(start)
}

func TestManyBriefCallsAreAsLongAsOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"deleted": "old"})
	for _, name := range []string{"results/1", "results/2", "results/3", "results/4"} {
		w.call(func() {
			w.remove("deleted")
			w.write(files{name: "from the person's experiment " + name})
			w.ahead = briefCall / 3
		})
		w.ahead = 0
	}
	w.wantLeft(w.undo(Selection{Execution: "run"}), files{"results/1": "doubt", "results/2": "doubt", "results/3": "doubt", "results/4": "doubt"})
	w.wantLeft(w.undo(Selection{Paths: []string{w.path("results/2")}}), files{})
	if now := w.contents(); len(now) != 4 || now["deleted"] != "old" || now["results/2"] != "" {
		t.Errorf("the files are %v", now)
	}
}

func TestAFileThatOutlastsTheUndoOfItsCallIsThePersons(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]Selection{"made again": {}, "kept": {KeepNew: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, defaults, files{"lost": "old"})
			w.call(func() { w.remove("lost") })
			w.call(func() { w.write(files{"out": "generated"}) })
			w.undo(first)
			if !first.KeepNew {
				w.write(files{"out": "generated"})
				w.undo(Selection{All: true})
				w.wantContents(files{"lost": "old", "out": "generated"})
			}
			w.wantLeft(w.undo(Selection{Execution: "run"}), files{"out": "doubt"})
			w.wantContents(files{"lost": "old", "out": "generated"})
		})
	}
}

func TestWhatAnUndoLeftCanBeRemovedAsItSays(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"edited": "old"})
	w.call(func() { w.write(files{"earlier": "stands"}) })
	w.call(func() {
		w.write(files{"edited": "mine", "log": "1", "results/a": "2"})
		w.ahead = time.Minute
	})
	w.wantLeft(w.undo(Selection{}), files{"log": "doubt", "results/a": "doubt"})
	w.must(os.Rename(w.path("edited.fermata-new"), w.path("edited")))

	w.wantLeft(w.undo(Selection{Paths: []string{w.path("log")}}), files{})
	w.wantContents(files{"earlier": "stands", "edited": "mine", "results/a": "2"})
	w.wantLeft(w.undo(Selection{All: true}), files{})
	w.wantContents(files{"earlier": "stands", "edited": "mine"})
	if exists(w.path("results")) {
		t.Error("the new folder is still there")
	}
	w.undo(Selection{All: true})
	w.wantContents(files{"edited": "mine"})
}

func TestACallStandsAgainAlthoughItsLeftoversWereRemoved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"deleted": "old"})
	w.call(func() {
		w.remove("deleted")
		w.write(files{"log": "1"})
		w.ahead = time.Minute
	})
	first := w.undo(Selection{})
	w.undo(Selection{All: true})
	w.undo(Selection{ID: first.ID})
	w.undo(Selection{})
	w.wantContents(files{"deleted": "old"})
}

func TestAnEditDuringALongCallIsNotTheAgentsToDiscard(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"edited": "committed"})
	w.commit()
	w.call(func() {
		w.write(files{"edited": "committed, and mine", "out.csv": "1,2"})
		w.ahead = time.Minute
	})
	if h := w.History("run"); h.Wrote(w.path("edited")) || !h.Wrote(w.path("out.csv")) {
		t.Errorf("the agent owns the edit: %v, and the new file: %v", h.Wrote(w.path("edited")), h.Wrote(w.path("out.csv")))
	}
}

func TestANewLogGoesWithItsDatabaseEvenIfItMayBeThePersons(t *testing.T) {
	t.Parallel()
	const header = "SQLite format 3\x00"
	w := newWorld(t, defaults, files{"dev.db": header + "old"})
	w.call(func() {
		w.write(files{"dev.db": header + "wiped", "dev.db-wal": "new log"})
		w.ahead = time.Minute
	})
	w.wantLeft(w.undo(Selection{}), files{})
	w.wantContents(files{"dev.db": header + "old", "dev.db.fermata-new": header + "wiped", "dev.db.fermata-new-wal": "new log"})
}

func TestAFileThatMayBeThePersonsIsCopiedBeforeItIsReplaced(t *testing.T) {
	t.Parallel()
	for step, killed := 1, true; killed; step++ {
		w := newWorld(t, defaults, files{"a": "old"})
		w.begin("run")
		w.write(files{"a": "whose?"})
		killed = w.killedAfter(step, func() { w.undo(Selection{}) })
		if now := w.contents(); now["a"] != "whose?" && now["a.fermata-new"] != "whose?" {
			t.Fatalf("after %d steps the files are %v", step, now)
		}
	}
}

func TestAnEditAfterADeadCallsTimeIsNotTakenBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"deleted": "old", "changed": "old"})
	w.ahead = -2 * time.Hour
	w.begin("run")
	w.remove("deleted")
	w.ahead = 0
	w.write(files{"changed": "mine", "made": "mine"})
	w.wantLeft(w.undo(Selection{}), files{"changed": "changed"})
	w.wantContents(files{"deleted": "old", "changed": "mine", "changed.fermata-old": "old", "made": "mine"})
}

func TestWhatAProgramInTheBackgroundDeletedComesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"notes/a": "mine"})
	w.call(func() {})
	w.remove("notes")
	w.must(w.CatchUp(t.Context()))
	if _, err := w.Plan(t.Context(), Selection{}); !errors.Is(err, ErrNotFound) {
		t.Errorf("the person may have done that, so it takes a path or an id: %v", err)
	}
	w.undo(Selection{Paths: []string{w.path("notes")}})
	w.wantContents(files{"notes/a": "mine"})
}

func TestADeletedProjectComesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"src/a": "mine", ".env": "KEY=1"})
	before := w.tree()
	w.wantLost(w.call(func() { w.remove(".") }), ".env src/a")
	w.undo(Selection{})
	w.wantTree(before)
}

func TestADatabaseComesBackWithItsLogOrNotAtAll(t *testing.T) {
	t.Parallel()
	const header = "SQLite format 3\x00"
	w := newWorld(t, defaults, files{"dev.db": header + "old", "dev.db-wal": "old log"})
	w.call(func() { w.write(files{"dev.db": header + "wiped", "dev.db-wal": "wiped log"}) })
	w.write(files{"dev.db-wal": "later log"})
	w.wantLeft(w.undo(Selection{}), files{"dev.db": "database", "dev.db-wal": "changed"})
	w.wantContents(files{"dev.db": header + "wiped", "dev.db-wal": "later log", "dev.db.fermata-old": header + "old", "dev.db.fermata-old-wal": "old log"})
}

func TestNamingADatabaseBringsBackItsLogToo(t *testing.T) {
	t.Parallel()
	want := files{"dev.db": "SQLite format 3\x00", "dev.db-wal": "the latest rows"}
	w := newWorld(t, defaults, want)
	w.call(func() { w.remove("dev.db", "dev.db-wal") })
	w.undo(Selection{Paths: []string{w.path("dev.db")}})
	w.wantContents(want)
}

func TestNamedPathsOutsideTheProjectAreKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"../Documents/build/taxes": "mine", "../Documents/other": "mine"})
	r := w.call(func() { w.remove("../Documents") }, "../Documents/build")
	w.wantLost(r, w.home+"/Documents/build/taxes")
	w.undo(Selection{})
	if text, err := os.ReadFile(w.home + "/Documents/build/taxes"); string(text) != "mine" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestAChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"a": "000"})
	w.must(syscall.Mkfifo(w.path("pipe"), 0o600)) // reading it would hang
	rewrite := func(text string) {
		w.write(files{"a": text})
		w.must(os.Chtimes(w.path("a"), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	}
	for _, text := range []string{"111", "222", "333"} {
		rewrite(text)
		w.call(func() { rewrite("bad") })
		w.undo(Selection{})
		w.wantContents(files{"a": text})
	}
}

func TestTwoAgentsInOneProject(t *testing.T) {
	t.Parallel()
	t.Run("each names its files", func(t *testing.T) {
		w := newWorld(t, defaults, files{"a": "a0", "b": "b0"})
		whole, named := w.begin("one"), w.begin("two", "b")
		w.write(files{"a": "a1", "b": "b1"})
		w.finish(whole)
		w.finish(named)
		w.undo(Selection{Execution: "two"})
		w.wantContents(files{"a": "a1", "b": "b0"})
	})
	t.Run("a short call inside a long one", func(t *testing.T) {
		w := newWorld(t, defaults, files{"a": "a0", "b": "b0"})
		long := w.begin("one")
		short := w.begin("two", "b", "made")
		w.write(files{"b": "b1", "made": "two's"})
		w.finish(short)
		w.write(files{"a": "a1"})
		w.finish(long)
		w.undo(Selection{Execution: "one"})
		w.wantContents(files{"a": "a0", "b": "b1", "made": "two's"})
	})
	for _, undone := range []string{"one", "two"} {
		t.Run("either may have lost a file, and "+undone+" is undone", func(t *testing.T) {
			w := newWorld(t, defaults, files{"notes": "mine"})
			one, two := w.begin("one"), w.begin("two")
			w.remove("notes")
			w.write(files{"made": "whose?"})
			w.wantLost(w.finish(two), "notes")
			w.wantLost(w.finish(one), "notes")
			w.undo(Selection{Execution: undone})
			w.wantContents(files{"notes": "mine", "made": "whose?"})
			if w.History(undone).Wrote(w.path("made")) {
				t.Error("the file may be the other agent's")
			}
		})
	}
}

func TestUndoingAMoveNeverRemovesWhatItCannotPutBack(t *testing.T) {
	w := newWorld(t, policy.Snapshots{MaxSize: 64 << 10}, files{"data/large": noise(0, 100<<10), "data/small": "small"})
	w.call(func() { w.must(os.Rename(w.path("data"), w.path("archive"))) })
	w.store.limits.MaxSize *= 100 // so that the undo could keep it, and go ahead
	w.wantLeft(w.undo(Selection{All: true}), files{"archive/large": "moved_in", "data/large": "not_kept"})
	w.wantContents(files{"archive/large": noise(0, 100<<10), "data/small": "small"})
}

func TestUndoingAChangeOfLetterCaseKeepsTheFile(t *testing.T) {
	w := newWorld(t, policy.Snapshots{}, files{"readme": "mine"})
	w.call(func() { w.must(os.Rename(w.path("readme"), w.path("README"))) })
	// This makes both names find the file, as they do anyway on a disk that ignores case.
	_ = os.Link(w.path("README"), w.path("readme"))
	w.undo(Selection{})
	if got := w.contents()["README"]; got != "mine" {
		t.Errorf("the file holds %q", got)
	}
}
