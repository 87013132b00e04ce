package shadow

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/review"
)

// A walk goes through the files of a tree that belong in a shadow, and lists
// whatever does not. It follows no link.
type walk struct {
	*Shadow
	top string
	// tracked reports whether a path counts even if a rule ignores it, or has
	// such a path below it.
	tracked func(path string) bool
	// folder is called before anything in that folder, and file from several
	// goroutines, each with a buffer of its own to use.
	folder func(path string, empty bool) error
	file   func(path string, link bool, buffer *[]byte) (entry, error)

	protected guarded
	group     *errgroup.Group
	mu        sync.Mutex
	found     map[string]entry
	leftOut   []approval.PathNote
}

// A skip is an error that leaves one file out, and does not end the walk.
type skip string

func (s skip) Error() string { return string(s) }

// unreadable turns a failure to read into a skip.
func unreadable(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return skip("cannot be read: " + err.Error())
}

// filesPerTask keeps goroutines from costing more than the small files they read.
const filesPerTask = 64

func (w *walk) run(ctx context.Context) error {
	w.found, w.protected = map[string]entry{}, guardedIn(w.Root, w.shelf.own)
	w.group, ctx = errgroup.WithContext(ctx)
	w.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	err := w.enter(ctx, "", w.Outer.Above, w.Outer.rules(), false)
	err = cmp.Or(w.group.Wait(), err)
	slices.SortFunc(w.leftOut, func(a, b approval.PathNote) int { return strings.Compare(a.Path, b.Path) })
	return err
}

func (w *walk) at(path string) string { return filepath.Join(w.top, path) }

func (w *walk) leaveOut(path, reason string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leftOut = append(w.leftOut, approval.PathNote{Path: strings.ToValidUTF8(path, "\ufffd"), Reason: reason})
}

// enter walks the folder dir, whose names from the repository's top are above.
// It is ignored if it is entered only for what is tracked in it.
func (w *walk) enter(ctx context.Context, dir string, above []string, rs rules, ignored bool) error {
	entries, err := os.ReadDir(w.at(dir))
	if err != nil && dir != "" {
		w.leaveOut(dir, unreadable(err).Error())
		return nil
	}
	if err = cmp.Or(err, ctx.Err()); err == nil {
		err = w.folder(dir, len(entries) == 0)
	}
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" && e.Type().IsRegular() }) {
		rs = rs.with(readRules(w.at(dir+"/.gitignore")), len(above))
	}
	var files []fs.DirEntry
	for _, e := range entries {
		p, names := path.Join(dir, e.Name()), append(slices.Clip(above), e.Name())
		ignore := ignored || rs.ignore(names, e.IsDir())
		switch reason := w.objection(p, e, ignore); {
		case p == ".git": // the copy has a repository of its own
		case reason != "":
			w.leaveOut(p, reason)
		case !e.IsDir():
			files = append(files, e)
		default:
			if err := w.enter(ctx, p, names, rs, ignore); err != nil {
				return err
			}
		}
	}
	for task := range slices.Chunk(files, filesPerTask) {
		w.group.Go(func() error { return w.visit(ctx, dir, task) })
	}
	return nil
}

const (
	reasonIgnored    = "ignored by .gitignore"
	reasonRepository = "a repository's own data"
	reasonProtected  = "Fermata's own files"
)

// objection says why an entry does not belong in a shadow, if it does not.
func (w *walk) objection(p string, e fs.DirEntry, ignored bool) string {
	switch {
	case review.RepositoryData(e.Name()):
		return reasonRepository
	case w.protected.has(p):
		return reasonProtected
	case ignored && !w.tracked(p):
		return reasonIgnored
	case e.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return "not a file, a folder or a link"
	}
	if err := review.CheckPath(p); err != nil {
		return err.Error()
	}
	return ""
}

func (w *walk) visit(ctx context.Context, dir string, files []fs.DirEntry) error {
	var buffer []byte
	for _, e := range files {
		p := path.Join(dir, e.Name())
		found, err := w.file(p, e.Type() == fs.ModeSymlink, &buffer)
		if reason, ok := errors.AsType[skip](err); ok {
			w.leaveOut(p, string(reason))
			continue
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		w.mu.Lock()
		w.found[p] = found
		w.shelf.progress(len(w.found))
		w.mu.Unlock()
	}
	return nil
}

// among returns a test for paths and their folders. It reads paths only once it
// is first needed.
func among(paths iter.Seq[string]) func(string) bool {
	set := sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for p := range paths {
			set[p] = true
			for parent := range review.Parents(p) {
				set[parent] = true
			}
		}
		return set
	})
	return func(p string) bool { return set()[p] }
}

// guarded lists paths, relative to a root, that are left alone with all below them.
type guarded []string

// guardedIn returns those of the absolute paths that lie within root.
func guardedIn(root string, paths []string) (g guarded) {
	for _, p := range paths {
		if resolved, err := filepath.EvalSymlinks(p); err == nil {
			p = resolved
		}
		if rel, err := filepath.Rel(root, p); err == nil && filepath.IsLocal(rel) && rel != "." {
			g = append(g, filepath.ToSlash(rel))
		}
	}
	return g
}

func (g guarded) has(p string) bool {
	return slices.ContainsFunc(g, func(own string) bool { return strings.HasPrefix(strings.ToLower(p)+"/", strings.ToLower(own)+"/") })
}
