package shadow

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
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
	// folder is called for each folder before anything in it, and file for each
	// file or link. Both run on several goroutines; the buffer is that goroutine's own.
	folder func(path string, empty bool) error
	file   func(path string, st filetree.Stat, buffer *[]byte) (entry, error)

	protected protectedPaths
	ignore    *filetree.Ignore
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
	w.found, w.protected = map[string]entry{}, protectedIn(w.Root, w.store.own)
	w.ignore = filetree.NewIgnore(w.top, w.Outer)
	err := filetree.Walker{Root: w.top, Visit: func(f *filetree.Folder) error { return w.visitFolder(ctx, f) }}.Walk(ctx)
	slices.SortFunc(w.leftOut, func(a, b approval.PathNote) int { return strings.Compare(a.Path, b.Path) })
	return err
}

func (w *walk) at(path string) string { return filepath.Join(w.top, path) }

func (w *walk) leaveOut(path, reason string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leftOut = append(w.leftOut, approval.PathNote{Path: strings.ToValidUTF8(path, "\ufffd"), Reason: reason})
}

func (w *walk) visitFolder(ctx context.Context, f *filetree.Folder) error {
	if f.Err != nil && f.Path != "" {
		w.leaveOut(f.Path, unreadable(f.Err).Error())
		return nil
	} else if f.Err != nil {
		return f.Err
	}
	if err := w.folder(f.Path, len(f.Entries) == 0); err != nil {
		return err
	}
	var files []filetree.Entry
	for _, e := range f.Entries {
		p := f.Join(e.Name)
		switch reason := w.whyLeftOut(p, e); {
		case p == ".git": // the copy has a repository of its own
		case reason != "":
			w.leaveOut(p, reason)
		case !e.Mode.IsDir():
			files = append(files, e)
		default:
			if err := f.Enter(e); err != nil {
				return err
			}
		}
	}
	for task := range slices.Chunk(files, filesPerTask) {
		if err := f.Go(func() error { return w.visitFiles(ctx, f, task) }); err != nil {
			return err
		}
	}
	return nil
}

// whyLeftOut says why an entry does not belong in a shadow, if it does not.
func (w *walk) whyLeftOut(p string, e filetree.Entry) string {
	switch {
	case review.RepositoryData(e.Name):
		return "a repository's own data"
	case w.protected.has(p):
		return "Fermata's own files"
	case w.ignore.Ignored(p, e.Mode.IsDir()) && !w.tracked(p):
		return "ignored by .gitignore"
	case e.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return "not a file, a folder or a link"
	}
	if err := review.CheckPath(p); err != nil {
		return err.Error()
	}
	return ""
}

func (w *walk) visitFiles(ctx context.Context, f *filetree.Folder, files []filetree.Entry) error {
	var buffer []byte
	for _, e := range files {
		p := f.Join(e.Name)
		found, err := w.file(p, e.Stat, &buffer)
		if reason, ok := errors.AsType[skip](err); ok {
			w.leaveOut(p, string(reason))
			continue
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		w.mu.Lock()
		w.found[p] = found
		w.store.progress(len(w.found))
		w.mu.Unlock()
	}
	return nil
}

// pathOrParent returns a function that reports whether its argument is one of the
// paths, or a folder above one. The paths are read on the first call, if there is one.
func pathOrParent(paths iter.Seq[string]) func(string) bool {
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

// protectedPaths are paths, relative to a root, that are never copied or written.
// That includes everything below them.
type protectedPaths []string

// protectedIn returns those of the absolute paths that lie within root.
func protectedIn(root string, paths []string) (g protectedPaths) {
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

func (g protectedPaths) has(p string) bool {
	return slices.ContainsFunc(g, func(own string) bool { return strings.HasPrefix(strings.ToLower(p)+"/", strings.ToLower(own)+"/") })
}
