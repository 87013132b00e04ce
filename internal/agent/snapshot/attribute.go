package snapshot

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Two scans tell what changed, and not who changed it. This file decides which
// changes belong to a call when something else may have been at work.
//
// Each change goes into one record only: that of the first call to end that saw
// it. That call tells the calls that are still open, which then leave it out. The
// exception is an only copy that was lost while two agents' calls ran. Either may
// have done that, so undoing either brings it back.

// briefCall is how long the calls of one undo may have run, together, and still be presumed to have done
// all that changed meanwhile. While a test suite runs, or a host waits at its own prompt, people go on working.
const briefCall = 3 * time.Second

// findChanges scans for what an open call has changed so far. It also returns the
// marks of the files that the call's execution now owns.
func (p *Project) findChanges(s *scan, o *openCall, endSeen bool) (*Record, []mark, error) {
	before, err := readListing(p.beforeFile(o))
	if err != nil {
		return nil, nil, err
	}
	if o.whole() && filetree.SameFile(p.beforeFile(o), p.file("index")) {
		s.index = func() listing { return before }
	}
	r := o.Record
	if r.EndUnseen = !endSeen; endSeen {
		r.Ended = p.store.now()
	}
	after := s.run(o.keys())
	if s.ctx.Err() != nil {
		return nil, nil, context.Cause(s.ctx)
	}
	if s.cutShort.Load() {
		r.NotCovered = append(slices.Clip(r.NotCovered), phrase.New("undo.gap_after"))
	}
	eitherLost := map[Path]bool{}
	others := slices.DeleteFunc(readOthers(p.beforeFile(o)), func(c Change) bool {
		if !o.whole() || !c.OnlyCopy || c.Doubt != DoubtShared {
			return false
		}
		eitherLost[c.Path] = true
		return true
	})
	found := withoutOthers(p.diff(before, after), others)
	if len(found) == 0 {
		return &r, nil, nil
	}

	claimed, shared := p.rivals(o)
	named := o.namedAmong(found)
	// A file that was not kept may have been moved. Its new place then holds the only copy.
	gone, unkept := map[Hash]bool{}, map[outline]bool{}
	for _, d := range found {
		if d.Before.Kept() {
			gone[d.Before.Hash] = true
		} else if d.Before.HasContent() && !d.Before.sameContent(d.After) {
			unkept[d.Before.outline()] = true
		}
	}
	for _, d := range found {
		switch {
		case claimed(d.Change):
			continue
		case !endSeen && d.touched > o.Deadline.UnixNano():
			if d.Doubt = DoubtLater; d.Before.Type == Absent {
				continue
			}
		case !endSeen:
			d.Doubt = DoubtUnseen
		case shared && o.whole() || eitherLost[d.Path]:
			d.Doubt = DoubtShared
		case unkept[d.After.outline()], d.Before.Type == Absent && d.After.Type == File && !gone[d.After.Hash] && p.olderThan(d.Path, o.Started):
			d.Doubt = DoubtMovedIn
		case d.After.Type == Absent || named(d.Path) || gone[d.After.Hash]:
		case brief(&r):
			d.Presumed = true
		default:
			d.Doubt = DoubtUnnamed
		}
		r.Changes = append(r.Changes, d.Change)
	}
	return &r, p.classify(s, &r, o.Writing), nil
}

// brief reports whether calls ran for too short a time for anyone else to be likely to have saved a file.
func brief(calls ...*Record) bool {
	var total time.Duration
	for _, r := range calls {
		total += max(r.Ended.Sub(r.Started), 0)
	}
	return total <= briefCall
}

// namedAmong returns a test for whether the call named a changed path, or a new folder above it.
// Naming a folder that was there before says nothing of who has put a file into it.
func (o *openCall) namedAmong(found []difference) func(Path) bool {
	named, made := map[Path]bool{}, map[Path]bool{}
	for _, name := range o.Named {
		named[name] = true
	}
	for _, d := range found {
		made[d.Path] = named[d.Path] && d.Before.Type == Absent
	}
	return func(name Path) bool {
		for i := range len(name) {
			if name[i] == '/' && made[name[:i]] {
				return true
			}
		}
		return named[name]
	}
}

// olderThan reports whether a file is known to have existed, somewhere, before t.
func (p *Project) olderThan(path Path, t time.Time) bool {
	created := filetree.Created(p.abs(string(path)))
	return !created.IsZero() && created.Before(t.Add(-20*time.Millisecond)) // the clock for files runs a little behind
}

// rivals looks at the other calls that are running in the project. Claimed
// reports whether one of them names the changed path and has kept the same old
// version, so that the change is its to record. Shared is true if one of another
// execution may be changing anything.
func (p *Project) rivals(o *openCall) (claimed func(Change) bool, shared bool) {
	calls, _ := p.openCalls() // a damaged one is no rival
	named := map[Path][]Version{}
	for _, rival := range calls {
		switch {
		case rival.file == o.file || !p.store.now().Before(rival.Deadline):
		case rival.whole():
			shared = shared || rival.Execution != o.Execution || o.Execution == ""
		case o.whole() && (rival.Execution != o.Execution || rival.Started.After(o.Started)):
			// An earlier call of the same execution is left out: most often its host refused it.
			before, _ := readListing(p.beforeFile(rival))
			for folder, e := range before.all() {
				key := Path(p.keyOf(folder, e.name))
				named[key] = append(named[key], e.version())
			}
		}
	}
	return func(c Change) bool { return slices.ContainsFunc(named[c.Path], c.Before.same) }, shared
}

// tellOthers tells every scan that will be compared with a later one, which is
// those of the open calls and the index, that these changes are accounted for.
func (p *Project) tellOthers(changes []Change) {
	data, err := wire.Marshal(changes)
	if err != nil || len(changes) == 0 {
		return
	}
	calls, _ := p.openCalls() // a damaged one will not be compared
	var scans []string
	if exists(p.file("index")) {
		scans = append(scans, p.file("index"))
	}
	for _, o := range calls {
		scans = append(scans, p.beforeFile(o))
	}
	for _, scan := range scans {
		// If this fails, a change is in two records. Undoing either one puts it back.
		if f, err := create(scan+".others", os.O_APPEND); err == nil {
			_, _ = f.Write(append([]byte("\n"), data...))
			f.Close()
		}
	}
}

// readOthers returns the changes that others have recorded since a scan, in order.
func readOthers(scan string) []Change {
	data, _ := os.ReadFile(scan + ".others") // usually there is none
	var all []Change
	for line := range bytes.Lines(data) {
		var changes []Change
		if wire.Unmarshal(line, &changes) == nil { // a kill may have cut one short
			all = append(all, changes...)
		}
	}
	return all
}

// withoutOthers takes out of each difference the parts that others recorded. If a
// file went from A to D, and another call took it from B to C, what is left is a
// change from A to B and one from C to D.
func withoutOthers(found []difference, others []Change) []difference {
	if len(others) == 0 {
		return found
	}
	byPath := map[Path][]Change{}
	for _, c := range others {
		byPath[c.Path] = append(byPath[c.Path], c)
	}
	var rest []difference
	for _, d := range found {
		for _, other := range byPath[d.Path] {
			if !d.Before.same(other.Before) {
				rest = append(rest, difference{Change: Change{Path: d.Path, Before: d.Before, After: other.Before}})
			}
			d.Before = other.After
		}
		if !d.Before.same(d.After) {
			rest = append(rest, d)
		}
	}
	slices.SortStableFunc(rest, func(a, b difference) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return rest
}
