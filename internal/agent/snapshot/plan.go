package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// A Selection says what to undo. The zero value means the last call that changed
// any file and has not been undone.
type Selection struct {
	// ID is a record's, or a start of it.
	ID string
	// Execution is an execution's id, or a start of it. It selects all its calls.
	Execution string
	// Paths are absolute. If there are any, only they and what is below them are put back.
	Paths []string
	// All is the person's word that nobody else worked in the project while the calls ran.
	All bool
	// KeepNew is their word that somebody did, so that no call is presumed to have written a file that it did not name.
	KeepNew bool
}

// ErrNotFound means that no record fits a [Selection].
var ErrNotFound = errors.New("there is nothing to undo")

// A Plan is what an undo would do.
type Plan struct {
	// Records are those that are taken back, oldest first.
	Records []*Record
	// Steps are sorted by path. Each goes from what is there now to what was there before.
	// People must be shown those that are Presumed, since only they can tell if the file is theirs.
	Steps []Change
	// Left lists the files that stay as they are, although a record changed them.
	Left []Left
	// Copies are new files, each beside the file whose content it offers.
	Copies []Change

	partial bool
}

// Left is a file that an undo does not put back.
type Left struct {
	Path Path
	Why  approval.Message
	// Expected means that leaving it is no failure, because it may well be the person's.
	Expected bool
}

// Contents returns what a step's path holds now, and what it would hold after
// the step. For a link that is its target.
func (p *Project) Contents(step Change) (now, after []byte, err error) {
	switch abs := p.abs(string(step.Path)); step.Before.Type {
	case File:
		now, err = os.ReadFile(abs)
	case Link:
		var target string
		target, err = os.Readlink(abs)
		now = []byte(target)
	}
	if err == nil && step.After.Kept() {
		after, err = io.ReadAll(p.content(step.After))
	}
	return now, after, err
}

// Records returns all that can be undone in the project, oldest first. That
// includes what calls have changed so far whose end has not been seen. The error
// names any that are damaged; the rest are still returned.
func (p *Project) Records(ctx context.Context) ([]*Record, error) {
	if !exists(p.file()) {
		return nil, nil
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return p.records(ctx)
}

func (p *Project) records(ctx context.Context) ([]*Record, error) {
	records, damage := p.stored()
	calls, err := p.openCalls()
	damage = errors.Join(damage, err)
	for _, o := range calls {
		if exists(p.recordFile(&o.Record)) {
			continue
		}
		s := p.newScan(ctx)
		s.hashOnly = true
		if r, _, err := p.findChanges(s, o, false); err != nil {
			damage = errors.Join(damage, fmt.Errorf("the snapshot before call %s: %w", o.ShortID(), err))
		} else if len(r.Changes) > 0 {
			records = append(records, r)
		}
	}
	slices.SortStableFunc(records, func(a, b *Record) int { return a.Started.Compare(b.Started) })
	return records, damage
}

// Holds reports whether the project has a record, or an open call, with the
// selection's ID or execution.
func (p *Project) Holds(sel Selection) bool {
	records, _ := p.stored() // planning reports any damage
	calls, _ := p.openCalls()
	for _, o := range calls {
		records = append(records, &o.Record)
	}
	return slices.ContainsFunc(records, sel.names)
}

func (sel Selection) names(r *Record) bool {
	return strings.HasPrefix(r.ID, strings.ToLower(sel.ID)) && strings.HasPrefix(r.Execution, sel.Execution) && (sel.ID != "" || r.Kind == KindCall)
}

// Plan works out an undo, and changes nothing. If some record is damaged it
// returns that error too, with a plan if the selection named one that is whole.
func (p *Project) Plan(ctx context.Context, sel Selection) (*Plan, error) {
	records, damage := p.Records(ctx)
	var keys []string
	for _, name := range sel.Paths {
		key := p.key(filepath.Join(resolve(filepath.Dir(name)), filepath.Base(name)))
		keys = append(keys, key)
		for _, suffix := range sqliteSuffixes() { // a database's latest rows may be in its log
			keys = append(keys, key+string(suffix))
		}
	}
	named := func(c Change) bool {
		return len(keys) == 0 || slices.ContainsFunc(keys, func(key string) bool { return p.within(string(c.Path), key) })
	}
	// A folder above the path comes back with it.
	above := func(c Change) bool {
		return c.Before.Type == Folder && c.After.Type == Absent && slices.ContainsFunc(keys, func(key string) bool { return p.within(key, string(c.Path)) })
	}
	vouched := func(c Change) bool {
		return slices.Contains(keys, string(c.Path)) && c.Before.Type == Absent || // the person named this very file
			sel.All && c.Doubt != DoubtLater && c.Doubt != DoubtMovedIn
	}
	var reopened []*Record
	if sel.ID == "" && sel.Execution == "" {
		reopened = p.reopenLeftovers(records, vouched)
	}
	chosen, err := p.choose(records, sel, named)
	switch {
	case damage != nil && (err != nil || sel.ID == "" && sel.Execution == ""):
		// The damaged record may be the last one, and undoing another would be a surprise.
		return nil, fmt.Errorf("%w\nName what to undo by its id; `fermata snapshots list` shows the records that are whole", damage)
	case err != nil:
		return nil, err
	}

	pl := &Plan{Records: chosen, partial: slices.Contains(reopened, chosen[0])}
	chains, presume := map[Path][]Change{}, !sel.KeepNew && brief(chosen...)
	for _, r := range chosen {
		for _, c := range r.Changes {
			if !named(c) && !above(c) {
				pl.partial = true
				continue
			}
			if vouched(c) {
				c.Doubt, c.Presumed = "", false
			} else if c.Presumed && (!presume || r.Undone) { // what an undo has left, the person kept or made again
				c.Doubt, c.Presumed = DoubtUnnamed, false
			}
			chains[c.Path] = append(chains[c.Path], c)
		}
	}
	p.doubtRespellings(chains)
	offers, reader := map[Path][]Version{}, &copier{hashOnly: true}
	for _, path := range slices.Sorted(maps.Keys(chains)) {
		offers[path] = p.planPath(pl, reader, path, chains[path])
	}
	p.takeNewLogs(pl, reader)
	p.keepDatabasesWhole(pl, offers)
	p.planCopies(ctx, pl, reader, offers)
	slices.SortStableFunc(pl.Left, func(a, b Left) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return pl, damage
}

// reopenLeftovers lets an undone call stand again, with only the new files that its undo left and that the
// person now vouches for. Whoever follows that undo's advice means those, and not the call before.
func (p *Project) reopenLeftovers(records []*Record, vouched func(Change) bool) (reopened []*Record) {
	reader := &copier{hashOnly: true}
	for _, r := range records {
		if !r.Undone || r.Kind != KindCall || !slices.ContainsFunc(r.Changes, vouched) {
			continue
		}
		chains := map[Path][]Change{}
		for _, c := range r.Changes {
			chains[c.Path] = []Change{c}
		}
		p.doubtRespellings(chains) // while the old spellings are still there to compare with
		removed := removedByUndos(records, r.ID)
		left := slices.DeleteFunc(slices.Clone(r.Changes), func(c Change) bool {
			if c.Doubt == "" && !c.Presumed || c.Before.Type != Absent || removed[c.Path] || !vouched(chains[c.Path][0]) {
				return true
			}
			now, err := p.current(reader, c.Path)
			return err != nil || !now.same(c.After)
		})
		// A folder may hold other files, and so stay for ever.
		if slices.ContainsFunc(left, func(c Change) bool { return c.After.HasContent() }) {
			r.Changes, r.Undone, reopened = left, false, append(reopened, r)
		}
	}
	return reopened
}

// removedByUndos returns the paths that undoing a call has removed. A file that is there again is not the call's.
func removedByUndos(records []*Record, id string) map[Path]bool {
	removed := map[Path]bool{}
	for _, undo := range records {
		if undo.Undone || !slices.Contains(undo.Undoes, id) {
			continue
		}
		for _, step := range undo.Changes {
			removed[step.Path] = removed[step.Path] || step.After.Type == Absent
		}
	}
	return removed
}

// doubtRespellings keeps undo from removing a file whose name was only changed in its letter case. Where
// the disk ignores case, the old name still finds the file, so nothing would be put back in its place.
func (p *Project) doubtRespellings(chains map[Path][]Change) {
	spellings := map[string][]Path{}
	for path := range chains {
		lower := strings.ToLower(string(path))
		spellings[lower] = append(spellings[lower], path)
	}
	for _, paths := range spellings {
		for _, path := range paths {
			twin := func(other Path) bool {
				return other != path && filetree.SameFile(p.abs(string(path)), p.abs(string(other)))
			}
			if first := &chains[path][0]; first.Before.Type == Absent && slices.ContainsFunc(paths, twin) {
				first.Doubt = DoubtMovedIn
			}
		}
	}
}

// choose picks the records of a selection.
func (p *Project) choose(records []*Record, sel Selection, wanted func(Change) bool) ([]*Record, error) {
	if sel.ID == "" && sel.Execution == "" {
		return p.chooseLast(records, len(sel.Paths) > 0, wanted)
	}
	matching := func(exact bool) []*Record {
		return slices.DeleteFunc(slices.Clone(records), func(r *Record) bool {
			return !sel.names(r) || exact && r.Execution != sel.Execution
		})
	}
	chosen := matching(true) // the execution run-1 is not short for run-10
	if len(chosen) == 0 {
		chosen = matching(false)
	}
	for _, r := range chosen {
		if sel.ID != "" && r.ID != chosen[0].ID || sel.ID == "" && r.Execution != chosen[0].Execution {
			return nil, fmt.Errorf("more than one id starts with %q; give more of it", sel.ID+sel.Execution)
		}
	}
	chosen = slices.DeleteFunc(chosen, func(r *Record) bool { return !slices.ContainsFunc(r.Changes, wanted) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%w: no snapshot shows that %s changed %s", ErrNotFound, strings.TrimSpace(sel.Execution+" "+sel.ID), which(len(sel.Paths) > 0))
	}
	return chosen, nil
}

func which(byPath bool) string {
	if byPath {
		return "that path"
	}
	return "any file"
}

// chooseLast picks the last call that still stands. Asked for a path, it also
// considers what happened between calls, if that deleted the path or if no call changed it.
func (p *Project) chooseLast(records []*Record, byPath bool, wanted func(Change) bool) ([]*Record, error) {
	var fallback []*Record
	for _, r := range slices.Backward(records) {
		switch {
		case r.Undone || !slices.ContainsFunc(r.Changes, wanted):
		case r.Kind == KindCall:
			return []*Record{r}, nil
		case r.Kind != KindBetween || !byPath:
		case slices.ContainsFunc(r.Changes, func(c Change) bool { return wanted(c) && c.After.Type == Absent }):
			return []*Record{r}, nil
		case fallback == nil:
			fallback = []*Record{r}
		}
	}
	if fallback == nil {
		return nil, fmt.Errorf("%w: in %s, no call that still stands changed %s", ErrNotFound, p.Root, which(byPath))
	}
	return fallback, nil
}

// planPath adds the step for one path to the plan, given the path's changes in
// order. It returns the old versions that cannot go back and should be offered.
func (p *Project) planPath(pl *Plan, reader *copier, path Path, chain []Change) (offers []Version) {
	leave := func(key string, args ...string) {
		pl.Left = append(pl.Left, Left{Path: path, Why: phrase.New(key, args...), Expected: key == "undo.left_doubt" || key == "undo.left_moved_in"})
	}
	now, err := p.current(reader, path)
	if err != nil {
		leave("undo.left_error", err.Error())
		return nil
	}
	// Walk back through the changes for as long as each is the last thing that happened.
	step, stuck, doubted := Change{Path: path, Before: now, After: now}, false, false
	for i, c := range slices.Backward(chain) {
		switch {
		case step.After.same(c.Before):
			stuck = false
		case step.After.same(c.After) && c.Doubt != "" && c.Before.Type == Absent:
			stuck, doubted = false, true
		case step.After.same(c.After) && c.Doubt != DoubtLater:
			step.After, step.Presumed, stuck = c.Before, step.Presumed || c.Presumed, false
			if c.Doubt != "" {
				step.Doubt = c.Doubt
			}
		default:
			// What the execution itself wrote on the way is not worth offering.
			if stuck = true; c.Before.HasContent() && (i == 0 || !c.Before.same(chain[i-1].After)) {
				offers = append(offers, c.Before)
			}
		}
	}
	// A file that may be the person's is replaced only by another, and never removed.
	if step.Doubt != "" && now.Type == File && !step.After.HasContent() {
		step, doubted = Change{Path: path, Before: now, After: now}, true
	}
	offers = slices.DeleteFunc(offers, func(v Version) bool { return v.sameContent(step.After) })
	switch {
	case stuck && now.Type == Folder && len(offers) == 0: // the files in it speak for themselves
	case stuck || len(offers) > 0:
		leave("undo.left_changed")
	case doubted && now.Type != Folder && slices.ContainsFunc(chain, func(c Change) bool { return c.Doubt == DoubtMovedIn }):
		leave("undo.left_moved_in") // which --all leaves too
	case doubted && now.Type != Folder:
		leave("undo.left_doubt")
	}
	offers = slices.DeleteFunc(offers, func(v Version) bool { return !v.Kept() || p.check(v) != nil })

	switch want := step.After; {
	case want.same(now):
	case want.Gap != NoGap:
		leave("undo.left_not_kept")
	case want.Kept() && p.check(want) != nil:
		leave("undo.left_error", p.check(want).Error())
	case now.Gap != NoGap:
		leave("undo.left_cannot_keep")
		if want.Kept() {
			offers = append(offers, want)
		}
	default:
		pl.Steps = append(pl.Steps, step)
	}
	return offers
}

// check reads a kept version through, to find any damage.
func (p *Project) check(v Version) error {
	_, err := io.Copy(io.Discard, p.content(v))
	return err
}

// current returns what is at a path now, following no link on the way. The copier
// decides whether its content is stored.
func (p *Project) current(c *copier, path Path) (Version, error) {
	abs := p.abs(string(path))
	st, err := filetree.Lstat(abs)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || resolve(filepath.Dir(abs)) != filepath.Dir(abs) {
		return Version{}, nil
	} else if err != nil {
		return Version{}, err
	}
	e := entry{Stat: st}
	switch {
	case e.version().Type == Absent:
		return Version{}, errors.New("a socket, a pipe or a device is in the way")
	case st.Mode.IsDir():
	case st.Size > int64(p.store.limits.MaxFileSize):
		e.gap = GapTooLarge
	default:
		e.hash, e.Size, err = c.copy(abs, st.Mode)
	}
	return e.version(), err
}
