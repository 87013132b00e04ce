package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// A Result is what an undo did.
type Result struct {
	// Record is the undo's own, by which it can be undone in turn. It has no
	// changes, and is not stored, if there was nothing to do.
	*Record
	// Left lists the files that stayed as they were, whether by plan or not.
	Left []Left
}

// Report returns the undo as the gate hears of it.
func (p *Project) Report(r *Result) approval.Undo {
	u := approval.Undo{ID: r.ID, Time: r.Started.UTC(), Project: Path(p.Root).String(), ExecutionID: r.Execution, Undone: r.Undoes, Changes: r.Report(), LeftAlone: len(r.Left)}
	if account, err := user.Current(); err == nil {
		u.User = account.Username
	}
	return u
}

// Apply carries out a plan. It destroys nothing: each file that it replaces or
// removes is first put into the store, and a file that has changed since the plan
// was made is left alone.
//
// The steps are written down before the first is taken, so [Project.Resume] can
// finish them after a kill. An error means that no file was touched, or that the
// end could not be recorded.
func (p *Project) Apply(ctx context.Context, pl *Plan) (*Result, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	r := &Record{ID: newID(), Kind: KindUndo, Started: p.store.now(), Execution: pl.Records[0].Execution, Unfinished: true, Partial: pl.partial}
	for _, undone := range pl.Records {
		if r.Undoes = append(r.Undoes, undone.ID); undone.Execution != r.Execution {
			r.Execution = ""
		}
	}
	if r.Summary = "undo of " + pl.Records[0].ShortID(); len(pl.Records) > 1 {
		r.Summary = fmt.Sprintf("undo of %d calls", len(pl.Records))
	}
	// A file that has changed since may yet be put back, so its call still stands.
	r.Partial = r.Partial || slices.ContainsFunc(pl.Left, func(l Left) bool { return !l.Expected && l.Why.Key != "undo.left_not_kept" })

	calls, _ := p.openCalls() // planning has reported any damage
	for _, o := range slices.Backward(calls) {
		if slices.Contains(r.Undoes, o.ID) {
			if _, err := p.close(ctx, o, false); err != nil {
				return nil, fmt.Errorf("no file was touched: %w", err)
			}
		}
	}
	result := &Result{Record: r, Left: slices.Clone(pl.Left)}
	c, usage := &copier{project: p}, p.usage()
	if len(pl.Copies) > 0 {
		_, _ = c.put([]byte(ignoreAll)) // a step that needs it reports that it is missing
	}
	for _, step := range slices.Concat(pl.Copies, pl.Steps) {
		now, err := p.current(c, step.Path)
		if err == nil && now.Kept() {
			err = p.syncContent(now)
		}
		switch {
		case errors.Is(err, errStore):
			return nil, fmt.Errorf("no file was touched, because %s could not be kept first: %w", step.Path, err)
		case err != nil:
			result.leave(step.Path, err)
		case now.same(step.After):
		case !now.same(step.Before):
			result.leave(step.Path, errChanged)
		default:
			r.Changes = append(r.Changes, Change{Path: step.Path, Before: now, After: step.After, Saves: step.Saves})
		}
	}
	p.setUsage(usage + c.added)
	if len(r.Changes) == 0 && (r.Partial || pl.Records[0].Undone) {
		r.Unfinished = false
		return result, nil
	}
	slices.SortFunc(r.Changes, func(a, b Change) int { return strings.Compare(string(a.Path), string(b.Path)) })
	if err := cmp.Or(p.save(r), syncFile(p.recordFile(r))); err != nil {
		_ = os.Remove(p.recordFile(r)) // so that nothing resumes it
		return nil, fmt.Errorf("no file was touched, because the undo could not be recorded: %w", err)
	}
	return result, p.run(result)
}

// Resume finishes an undo that was killed part-way. It returns nil if there is none.
func (p *Project) Resume(ctx context.Context) (*Result, error) {
	if !exists(p.file()) {
		return nil, nil
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	records, _ := p.stored() // planning reports any damage
	i := slices.IndexFunc(records, func(r *Record) bool { return r.Unfinished })
	if i < 0 {
		return nil, nil
	}
	result := &Result{Record: records[i]}
	return result, p.run(result)
}

var errChanged = errors.New("it has changed since")

func (r *Result) leave(path Path, cause error) {
	why := phrase.New("undo.left_changed")
	if !errors.Is(cause, errChanged) {
		why = phrase.New("undo.left_error", cause.Error())
	}
	r.Left, r.Partial = append(r.Left, Left{Path: path, Why: why}), true
}

// run takes the steps of an undo's journal. Each step looks at its path first,
// so repeating it is harmless. It takes no context, because stopping part-way
// would leave the project half changed.
func (p *Project) run(r *Result) error {
	w := restorer{Project: p, reader: &copier{hashOnly: true}, temp: ".fermata-" + r.ID}
	failed := map[Path]bool{}
	each := func(order []Change, take func(Change) error) {
		for _, step := range order {
			if failed[step.Path] {
				continue
			}
			if err := take(step); err != nil {
				// A folder that still holds something is simply left, like the files in it.
				if failed[step.Path] = true; !errors.Is(err, errNotEmpty) || step.After.Type != Absent {
					r.leave(step.Path, err)
				}
			}
			if p.store.afterStep != nil {
				p.store.afterStep()
			}
		}
	}
	deepestFirst := slices.Clone(r.Changes)
	slices.Reverse(deepestFirst)
	each(r.Changes, w.openFolder)
	each(r.Changes, w.save)
	for _, step := range r.Changes {
		if step.Saves != "" && failed[step.Path] {
			failed[step.Saves] = true
			r.leave(step.Saves, errNotSaved)
		}
	}
	each(deepestFirst, w.remove)
	each(r.Changes, w.put)
	each(deepestFirst, w.setFolderMode)

	r.Changes = slices.DeleteFunc(r.Changes, func(step Change) bool { return failed[step.Path] })
	r.Unfinished = false
	p.tellOthers(r.Changes)
	if err := p.save(r.Record); err != nil {
		return fmt.Errorf("the files are back, but that could not be recorded: %w", err)
	}
	return nil
}

// A restorer takes the steps of an undo.
type restorer struct {
	*Project
	reader *copier
	temp   string
}

// open returns a writer for the nearest folder above a path that exists, and the
// rest of the path. No link leads there.
func (w restorer) open(path Path) (filetree.Writer, string, error) {
	abs := w.abs(string(path))
	dir := nearestExisting(filepath.Dir(abs))
	if st, err := filetree.Lstat(dir); err != nil || !st.Mode.IsDir() || resolve(dir) != dir {
		return filetree.Writer{}, "", filetree.Obstacle(w.key(dir) + " is a link or a file, where a folder should be")
	}
	rel, _ := filepath.Rel(dir, abs) // both are absolute
	writer, err := filetree.OpenWriter(dir, w.temp)
	return writer, filepath.ToSlash(rel), err
}

// with runs change on a step's path, unless the step has been taken or the path
// holds something that the step does not know.
func (w restorer) with(step Change, change func(t filetree.Writer, name string, now Version) error) error {
	now, err := w.current(w.reader, step.Path)
	switch {
	case err != nil:
		return err
	case now.same(step.After):
		return nil
	case now.same(step.Before):
	case now.Type == Absent && (step.Before.Type == Folder) != (step.After.Type == Folder): // half-way from one to the other
	case now.Type == Folder && (step.Before.Type == Folder || step.After.Type == Folder): // the undo itself changes its permissions
	default:
		return errChanged
	}
	t, name, err := w.open(step.Path)
	if err != nil {
		return err
	}
	defer t.Close()
	return change(t, name, now)
}

// openFolder lets the other steps into a folder that a call made read-only.
func (w restorer) openFolder(step Change) error {
	if step.Before.Type != Folder || step.Before.Perm&0o700 == 0o700 {
		return nil
	}
	return w.with(step, func(t filetree.Writer, name string, now Version) error { return t.Chmod(name, now.Perm|0o700) })
}

var errNotSaved = errors.New("it may be yours, and no copy of it could be saved first")

// save writes the copy of a file before any step replaces that file.
func (w restorer) save(step Change) error {
	if step.Saves == "" {
		return nil
	}
	return w.put(step)
}

var errNotEmpty = errors.New("a folder is there now, and it holds other files")

// remove clears the path if nothing was there before, or if a file and a folder swap.
func (w restorer) remove(step Change) error {
	if step.Before.Type == Absent || step.After.Type != Absent && (step.Before.Type == Folder) == (step.After.Type == Folder) {
		return nil
	}
	return w.with(step, func(t filetree.Writer, name string, now Version) error {
		if now.Type != step.Before.Type {
			return nil // it was removed before the kill
		}
		err := t.Delete(name) // which never removes a folder with anything in it
		if err != nil && now.Type == Folder {
			return errNotEmpty
		}
		return err
	})
}

func (w restorer) put(step Change) error {
	if step.After.Type == Absent {
		return nil
	}
	// A kill may have left a half-written file beside the path.
	_ = os.Remove(filepath.Join(filepath.Dir(w.abs(string(step.Path))), w.temp))
	return w.with(step, func(t filetree.Writer, name string, now Version) error {
		// What comes back gets the owner of what it replaces, or else of its folder.
		like, err := t.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			like, err = t.Lstat(".")
		}
		if err != nil {
			return err
		}
		switch want := step.After; want.Type {
		case Folder:
			return t.PutFolder(name, like)
		case Link:
			target, err := io.ReadAll(w.content(want))
			if err != nil {
				return err
			}
			return t.PutLink(name, string(target))
		default:
			if now.sameContent(want) {
				return t.Chmod(name, want.Perm)
			}
			return t.Put(name, w.content(want), want.Perm, like)
		}
	})
}

func (w restorer) setFolderMode(step Change) error {
	if step.After.Type != Folder {
		return nil
	}
	return w.with(step, func(t filetree.Writer, name string, _ Version) error { return t.Chmod(name, step.After.Perm) })
}
