//go:build unix

package snapshot

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

const day = 24 * time.Hour

// noise returns text that shares no chunk with that of another seed.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// storeFiles lists the files in the store.
func (w *world) storeFiles() (list []string) {
	w.must(filepath.WalkDir(w.store.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			list = append(list, path)
		}
		return err
	}))
	return list
}

func (w *world) wantGap(r *Record, key, path string) {
	w.Helper()
	for _, m := range r.NotCovered {
		if m.Key == "undo.gap_"+key && strings.Contains(m.Text, path) {
			return
		}
	}
	w.Errorf("want %s to be named as %s, got %v", path, key, r.NotCovered)
}

func TestTheStoreIsPrivateAndHoldsRealCopies(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"a": "old"})
	w.commit()
	index, _ := os.Stat(w.path(".git/index"))
	w.call(func() { w.write(files{"a": "new"}) }) // in place, so a hard link would change too
	w.undo(Selection{})
	w.wantContents(files{"a": "old"})
	w.must(filepath.Walk(w.store.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	if now, _ := os.Stat(w.path(".git/index")); !os.SameFile(index, now) || now.ModTime() != index.ModTime() {
		t.Error("Git's index was rewritten")
	}
}

// Each file of the store is damaged in turn. An undo then either restores the
// right bytes or says what is wrong.
func TestADamagedStoreIsNamedAndNeverRestoresWrongBytes(t *testing.T) {
	t.Parallel()
	original := files{"small": "mine", "large": noise(1, chunkSize+10), "unseen": "also mine"}
	for name, damage := range map[string]func(data []byte) []byte{
		"a flipped bit": func(data []byte) []byte { data[len(data)*2/3] ^= 1; return data },
		"cut short":     func(data []byte) []byte { return data[:len(data)/2] },
		"emptied":       func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			noticed := 0
			for i := 0; ; i++ {
				w := newWorld(t, defaults, original)
				w.call(func() { w.remove("small", "large") })
				w.begin("run")
				w.remove("unseen")
				list := w.storeFiles()
				if i == len(list) {
					break
				}
				data, _ := os.ReadFile(list[i])
				if len(data) == 0 {
					continue
				}
				w.must(os.WriteFile(list[i], damage(data), 0o600))

				plan, said := w.Plan(t.Context(), Selection{Execution: "run"})
				if plan != nil {
					result, err := w.Apply(t.Context(), plan)
					said = errors.Join(said, err)
					for _, left := range result.Left {
						said = errors.Join(said, errors.New(left.Why.Text))
					}
				}
				restored := w.contents()
				for name, text := range restored {
					if text != original[name] {
						t.Fatalf("with %s damaged, %s has wrong bytes", list[i], name)
					}
				}
				if len(restored) < len(original) {
					if noticed++; !strings.Contains(fmt.Sprint(said), "damaged") {
						t.Errorf("with %s damaged, a file is missing and undo says: %v", list[i], said)
					}
				}
			}
			if noticed < 6 { // five objects, a record, an open call and its scan
				t.Errorf("only %d kinds of damage mattered", noticed)
			}
		})
	}
}

func TestTheDailyPruningReplacesLostObjects(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"a": "mine"})
	time.Sleep(25 * time.Millisecond) // so that the index trusts the file's times
	w.call(func() {})
	w.must(os.RemoveAll(w.file("objects")))
	w.store.PruneDaily(t.Context())
	w.call(func() { w.remove("a") })
	w.wantLeft(w.undo(Selection{}), nil)
	w.wantContents(files{"a": "mine"})
}

func TestWhatIsPastALimitIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy.Snapshots{MaxFileSize: 100 << 10, MaxSize: 100 << 10}, files{
		"small": "mine", "huge": noise(1, 200<<10), "fits": noise(2, 60<<10), "one-too-many": noise(3, 70<<10),
	})
	if preview := w.Preview(t.Context(), Scope{Whole: true}, time.Minute); preview.Files != 2 || len(preview.NotCovered) != 2 {
		t.Errorf("the preview is %+v", preview)
	}
	s := w.begin("run")
	if !s.Keeps(w.path("small")) || s.Keeps(w.path("huge")) || s.Keeps(w.path("one-too-many")) {
		t.Error("the snapshot is wrong about what it has")
	}
	w.remove("small", "huge", "fits", "one-too-many")
	r := w.finish(s)
	w.wantGap(r, "too_large", "huge")
	w.wantGap(r, "no_room", "one-too-many")
	w.wantLost(r, "fits huge one-too-many small")
	w.wantLeft(w.undo(Selection{}), files{"huge": "not_kept", "one-too-many": "not_kept"})
}

func TestASnapshotThatRunsOutOfTimeSaysSoAndTheNextGoesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy.Snapshots{MaxTime: wire.Duration(time.Nanosecond)}, files{"a": "mine", "dir/b": "mine"})
	r := w.call(func() {})
	w.wantGap(r, "no_time", "a")
	w.wantGap(r, "unlisted", "dir")
	if len(r.Changes) > 0 {
		t.Errorf("what was not seen counts as changed: %v", r.Changes)
	}
	w.openStore(filepath.Join(w.home, "data"), defaults)
	w.call(func() { w.remove("a", "dir") })
	w.undo(Selection{})
	w.wantContents(files{"a": "mine", "dir/b": "mine"})
}

func TestALostOnlyCopyOutlastsRoutineSnapshots(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy.Snapshots{MaxSize: 256 << 10}, files{"notes": noise(0, 50<<10)})
	loss := w.call(func() { w.remove("notes") })
	var routine []*Record
	for i := range byte(12) {
		routine = append(routine, w.call(func() { w.write(files{"output": noise(i+1, 50<<10)}) }))
	}
	has := func(r *Record) bool { return w.Holds(Selection{ID: r.ID}) }
	if used := w.usage(); used > 256<<10 || has(routine[1]) || !has(routine[11]) || !has(loss) {
		t.Fatalf("the store uses %d bytes, and has the wrong records", used)
	}
	w.ahead = 29 * day
	w.store.PruneDaily(t.Context())
	if has(routine[11]) || !has(loss) {
		t.Fatal("after 29 days only the loss should be left")
	}
	w.must(w.Check(t.Context()))
	w.ahead = 31 * day
	w.store.PruneDaily(t.Context())
	if exists(w.file()) {
		t.Errorf("after 31 days the store still has %v", w.storeFiles())
	}
}

func TestCallsCostDiskOnlyForWhatChanged(t *testing.T) {
	t.Parallel()
	log := noise(1, 8*chunkSize)
	w := newWorld(t, defaults, files{"data": noise(2, 4*chunkSize), "log": log})
	w.call(func() {})
	first := w.Size()
	for range 50 {
		w.call(func() {})
	}
	if size := w.Size(); size != first {
		t.Errorf("calls that changed nothing took %d bytes", size-first)
	}
	for range 10 {
		log += "One more line.\n"
		w.call(func() { w.write(files{"log": log}) })
	}
	// Each adds a block for its record, the last chunk and the list of chunks.
	if grown := w.Size() - first; grown > (10*3+1)*4096 {
		t.Errorf("ten lines added to a log took %d bytes", grown)
	}
}

func TestAgentsThatWorkAtOnceEachGetTheirOwnRecords(t *testing.T) {
	t.Parallel()
	original := files{"0": "old", "1": "old", "2": "old", "3": "old"}
	w := newWorld(t, defaults, original)
	var agents sync.WaitGroup
	for name := range original {
		agents.Go(func() {
			for i := range 5 {
				s := w.begin("agent-"+name, name)
				w.write(files{name: fmt.Sprint(name, i)})
				w.finish(s)
			}
		})
	}
	agents.Wait()
	w.undo(Selection{Execution: "agent-2"})
	w.wantContents(files{"0": "04", "1": "14", "2": "old", "3": "34"})
}

func TestClearForgetsEverything(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"a": "mine", "b": "mine"})
	w.call(func() { w.remove("a") })
	open := w.begin("run")
	w.must(w.Clear(t.Context()))
	if w.Size() != 0 || w.store.Waiting() || w.finish(open) != nil {
		t.Errorf("the store still has %v", w.storeFiles())
	}
	w.call(func() { w.remove("b") })
	w.undo(Selection{})
	w.wantContents(files{"b": "mine"})
}

var newFormat = flag.Bool("new-format", false, "write the store's current format into testdata")

// Each folder in testdata is a store as some version left it. They never change.
// Their project is at a path that no test can use, so it is given another root.
func TestEveryEarlierFormatCanBeUndone(t *testing.T) {
	const root = "/home/dev/project"
	original := files{".env": "KEY=1", "notes/100% é.md": essay, "large": strings.Repeat("x", chunkSize+1), "unseen": "mine"}
	if *newFormat {
		w := newWorld(t, defaults, original)
		w.must(os.Symlink(".env", w.path("link")))
		w.call(func() { w.write(files{"undone": "the agent's"}) }, "undone")
		w.undo(Selection{})
		w.call(func() { w.remove(".env", "notes", "large", "link") })
		w.call(func() { w.write(files{"made": "the agent's"}) })
		s := w.begin("run")
		s.call.Root = root
		w.must(errors.Join(writeJSON(s.call.file, s.call), writeSealed(w.file("root"), root), os.RemoveAll(filepath.Join(w.store.dir, "locks"))))
		id := w.store.Project(root).id
		w.must(errors.Join(os.Rename(s.call.file, strings.Replace(s.call.file, w.id, id, 1)), os.Rename(w.file(), filepath.Join(w.file(), "..", id))))
		w.must(os.CopyFS("testdata/format-"+format, os.DirFS(w.store.dir)))
	}
	stores, _ := filepath.Glob("testdata/format-*")
	if !exists("testdata/format-" + format) {
		t.Fatal("the current format has no fixture: run this test with -new-format")
	}
	for _, dir := range stores {
		w := newWorld(t, defaults, files{"made": "the agent's"})
		w.must(errors.Join(os.CopyFS(w.store.dir, os.DirFS(dir)), os.Chmod(w.Root, 0o755), os.Chmod(w.path("made"), 0o644))) // whatever the umask
		projects, err := w.store.Projects()
		if err != nil || len(projects) != 1 || projects[0].Root != root || projects[0].id != w.store.Project(root).id {
			t.Fatalf("%s has the projects %v: %v", dir, projects, err)
		}
		w.id = projects[0].id
		if !w.History("run").Wrote(w.path("made")) {
			t.Errorf("%s: the agent's file is no longer its own", dir)
		}
		records, err := w.Records(t.Context())
		if err != nil || len(records) != 5 || !records[0].Undone || !records[4].EndUnseen {
			t.Fatalf("%s has the records %+v: %v", dir, records, err)
		}
		w.wantLost(records[2], ".env large notes/100% é.md")
		w.wantLeft(w.undo(Selection{Execution: "run"}), nil)
		w.wantContents(original)
		if target, _ := os.Readlink(w.path("link")); target != ".env" {
			t.Errorf("%s: the link leads to %q", dir, target)
		}
	}
}

func TestALaterFormatIsNamedAndNotPruned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, defaults, files{"a": "mine"})
	r := w.call(func() { w.remove("a") })
	w.must(os.WriteFile(w.recordFile(r), []byte(sealPrefix+"2 of a kind not yet known\n"), 0o600))
	w.ahead = 40 * day
	w.store.PruneDaily(t.Context())
	if _, err := w.Plan(t.Context(), Selection{}); !errors.Is(err, errNewer) || w.check(r.Changes[0].Before) != nil {
		t.Errorf("got %v, and the store has %v", err, w.storeFiles())
	}
}
