//go:build unix

package snapshot

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var seeds = flag.Int("seeds", 30, "how many random histories to try")

// A history is a random run of edits by a person and two agents, with undos,
// hosts that die and undos that are killed. Every text that is written is unique.
type history struct {
	*world
	*rand.Rand
	texts int
	// typed holds the files that the person wrote and that no call has touched since.
	typed files
	// taken holds each text of the person's that a call or an undo took off the disk.
	taken map[string]bool
	// running are the calls that have begun and may yet end.
	running []*Snapshot
}

// The test checks three things:
//   - No undo of a call takes away what the person typed: it stays at its path, or beside it.
//   - A call that is undone at once leaves the project as it was, and so does an undo of that undo.
//   - In the end, every text of the person's that left the disk can be brought back.
func TestNothingOfThePersonsIsEverLost(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := &history{world: newWorld(t, defaults, nil), Rand: rand.New(rand.NewPCG(seed, 0)), typed: files{}, taken: map[string]bool{}}
			for range 40 {
				moves := []func(){h.personEdits, h.personEdits, h.personEdits, h.agentCalls, h.agentCalls, h.agentCalls, h.callEnds, h.personUndoes, h.personUndoes, h.timePasses}
				moves[h.IntN(len(moves))]()
			}
			h.bringEverythingBack()
		})
	}
}

func (h *history) name() string {
	names := []string{"a", "b", ".env", "d", "d/a", "d/b", "d/e", "d/e/a", "f/a"}
	return names[h.IntN(len(names))]
}

// put writes a new text, after removing any folder at its path or any file above it.
func (h *history) put(name, author string) string {
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(h.path(dir)); err == nil && !info.IsDir() {
			h.remove(dir)
		}
	}
	if info, err := os.Lstat(h.path(name)); err == nil && !info.Mode().IsRegular() {
		h.remove(name)
	}
	h.texts++
	text := fmt.Sprintf("%s-%03d", author, h.texts)
	h.write(files{name: text})
	h.Log("  writes", text, "to", name)
	return text
}

// forgetTouched drops from typed the files that no longer hold what was typed.
func (h *history) forgetTouched() {
	now := h.contents()
	maps.DeleteFunc(h.typed, func(name, text string) bool { return now[name] != text })
}

// watch runs something that is not the person's own editing, and notes which of their texts it took away.
func (h *history) watch(f func()) {
	before := h.contents()
	f()
	after := slices.Collect(maps.Values(h.contents()))
	for _, text := range before {
		if strings.HasPrefix(text, "person") && !slices.Contains(after, text) {
			h.taken[text] = true
		}
	}
	h.forgetTouched()
}

func (h *history) personEdits() {
	name := h.name()
	h.Log("the person edits", name)
	if h.IntN(5) == 0 {
		_ = os.RemoveAll(h.path(name)) // a file may be in the way
	} else {
		h.typed[name] = h.put(name, "person")
	}
	// Programs go on running around the person. A call that names its files would be taken to
	// have written them, so its host has died.
	h.running = slices.DeleteFunc(h.running, func(s *Snapshot) bool { return !s.call.whole() })
	h.forgetTouched()
}

func (h *history) agentCalls() {
	names := []string{h.name(), h.name(), h.name()}
	var named []string
	if h.IntN(2) == 0 {
		for _, name := range names {
			top, _, _ := strings.Cut(name, "/")
			named = append(named, top)
		}
	}
	calls, _ := h.openCalls()
	before := h.tree()
	s := h.begin([]string{"one", "two"}[h.IntN(2)], named...)
	h.Log("call", s.ID, "of", s.call.Execution, "changes", names, "and names", named)
	h.watch(func() {
		for i, name := range names {
			// Any of these can fail, as when a file is where a folder should be.
			switch h.IntN(6) {
			case 0, 1:
				h.put(name, "agent")
			case 2:
				_ = os.RemoveAll(h.path(name))
			case 3:
				_ = os.Rename(h.path(name), h.path(names[(i+1)%len(names)]))
			case 4:
				_ = os.Chmod(h.path(name), 0o700)
			case 5:
				_ = os.Symlink("nowhere", h.path(name))
			}
		}
	})
	if h.IntN(4) == 0 {
		h.running = append(h.running, s)
		return
	}
	h.Log("it ends")
	r := h.finish(s)
	// A file that was moved and then rewritten looks as if it came from elsewhere, and so stays.
	doubted := slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Doubt == DoubtMovedIn })
	if h.IntN(3) == 0 && len(r.Changes) > 0 && len(calls) == 0 && !doubted {
		h.Log("it is undone, and that is undone")
		after := h.tree()
		undone := h.undo(Selection{ID: r.ID})
		h.wantTree(before)
		h.undo(Selection{ID: undone.ID})
		h.wantTree(after)
	}
}

func (h *history) callEnds() {
	if len(h.running) > 0 {
		h.Log("call", h.running[0].ID, "ends")
		h.ahead = time.Duration(h.IntN(2)) * 2 * briefCall
		h.finish(h.running[0])
		h.ahead = 0
		h.running = h.running[1:]
	}
}

func (h *history) timePasses() {
	h.Log("the open calls run out of time")
	calls, err := h.openCalls()
	h.must(err)
	for _, o := range calls {
		// Their files then seem to have been touched either before the deadline or after it.
		h.must((&Snapshot{project: h.Project, call: o}).Extend(h.Context(), -time.Duration(h.IntN(2))*time.Hour))
	}
	h.running = nil
	h.must(h.CatchUp(h.Context()))
	unlock, err := h.lock(h.Context())
	h.must(err)
	defer unlock()
	h.must(h.prune(0)) // which keeps only what must be kept
}

func (h *history) personUndoes() {
	records, err := h.Records(h.Context())
	h.must(err)
	records = slices.DeleteFunc(records, func(r *Record) bool { return r.Kind != KindCall })
	if len(records) == 0 {
		return
	}
	r := records[h.IntN(len(records))]
	sel := []Selection{{}, {ID: r.ID}, {Execution: r.Execution}}[h.IntN(3)]
	steps := 1 + h.IntN(30)
	h.Logf("the person undoes %+v, with a kill after %d steps", sel, steps)
	typed := maps.Clone(h.typed)
	h.watch(func() {
		// As the command does, first finish an undo that was killed.
		resumed, err := h.Resume(h.Context())
		if h.must(err); resumed != nil {
			return
		}
		plan, err := h.Plan(h.Context(), sel)
		if errors.Is(err, ErrNotFound) {
			return
		}
		h.must(err)
		// The person reads the files that the plan asks about, and no others.
		if slices.ContainsFunc(plan.Steps, func(step Change) bool { return step.Presumed && typed[string(step.Path)] != "" }) {
			sel.KeepNew = true
			plan, err = h.Plan(h.Context(), sel)
			h.must(err)
		}
		h.killedAfter(steps, func() {
			_, err := h.Apply(h.Context(), plan)
			h.must(err)
		})
	})
	now := h.contents()
	for name, text := range typed {
		beside := false
		for other, found := range now {
			beside = beside || found == text && strings.HasPrefix(other, name+".fermata-new")
		}
		if now[name] != text && !beside {
			h.Fatalf("the undo took away %s, which the person typed into %s; the files are %v", text, name, now)
		}
	}
}

// bringEverythingBack undoes each record into an empty project, and looks for the texts that were taken.
func (h *history) bringEverythingBack() {
	_, err := h.Resume(h.Context())
	h.must(err)
	for _, text := range h.contents() {
		delete(h.taken, text)
	}
	records, err := h.Records(h.Context())
	h.must(err)
	for _, r := range records {
		if !slices.ContainsFunc(r.Changes, func(c Change) bool {
			text, _ := h.readObject(c.Before.Hash)
			return h.taken[string(text)]
		}) {
			continue
		}
		h.remove(".")
		h.must(os.Mkdir(h.Root, 0o755))
		h.undo(Selection{ID: r.ID})
		for _, text := range h.contents() {
			delete(h.taken, text)
		}
	}
	if len(h.taken) > 0 {
		h.Fatalf("no undo brings back %v", slices.Sorted(maps.Keys(h.taken)))
	}
}
