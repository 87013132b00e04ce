package shadow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Start makes a working copy of a folder as it is now, committed or not.
func (st *Store) Start(ctx context.Context, dir string) (*Shadow, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	if parent := filepath.Dir(root); parent == root || slices.ContainsFunc(st.own, func(own string) bool { return within(own, root) }) {
		return nil, fmt.Errorf("%s is not a project: it is the whole disk, or among Fermata's own files", dir)
	}
	id := strings.ToLower(rand.Text()[:10])
	s := &Shadow{store: st, record: record{Outer: filetree.ReadOuterRules(guard.Workspace(root).Root, root), Info: Info{
		ID: id, Root: root, Path: filepath.Join(st.copies, id, filepath.Base(root)), CreatedAt: time.Now().UTC(),
	}}}
	if err := s.copy(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("copying %s: %w", dir, err), s.remove())
	}
	return s, nil
}

func within(dir, path string) bool {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// copy fills the working copy. The owner may change the original at any time, so
// the original contents are saved too, as the base for later comparisons. They all
// go into one pack file, because creating files is what takes the time. The pack
// is not synced to disk: whatever is read from it is checked against its hash.
func (s *Shadow) copy(ctx context.Context) error {
	if err := errors.Join(os.MkdirAll(s.file(""), 0o700), os.MkdirAll(filepath.Dir(s.Path), 0o700)); err != nil {
		return err
	}
	pack, err := os.OpenFile(s.file(packFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := s.shareHistory(ctx); err != nil {
		return err
	}
	var packed atomic.Int64
	w := &walk{Shadow: s, top: s.Root, tracked: pathOrParent(func(yield func(string) bool) {
		names, _ := git(ctx, s.Root, "ls-files", "-z") // without Git, nothing is tracked
		strings.SplitSeq(names, "\x00")(yield)
	})}
	w.folder = func(path string, _ bool) error { return os.MkdirAll(filepath.Join(s.Path, path), 0o777) }
	w.file = func(path string, stat filetree.Stat, buffer *[]byte) (entry, error) {
		to := filepath.Join(s.Path, path)
		e, err := s.copyFile(w.at(path), to, stat.Mode&os.ModeSymlink != 0, buffer)
		if e.Stamp = stampAt(to); err == nil && e.reviewable() {
			e.Offset = packed.Add(e.Size) - e.Size
			_, err = pack.WriteAt(*buffer, e.Offset)
		}
		return e, err
	}
	if err := w.run(ctx); err != nil {
		return err
	}
	s.initial, s.NotCopied, s.Refs = w.found, w.leftOut, s.refs()
	manifest, err := wire.Marshal(s.initial)
	if err = errors.Join(err, s.writeFile(manifestFile, string(manifest))); err != nil {
		return err
	}
	return s.save()
}

// copyFile copies a file or a link, with its permissions and time. It leaves the
// content in buffer, as [readFile] does.
func (s *Shadow) copyFile(from, to string, link bool, buffer *[]byte) (entry, error) {
	if link {
		e, err := s.readLink(from, buffer)
		if err == nil { // a link back into the original would let edits skip their review
			err = os.Symlink(rebase(string(*buffer), s.Root, s.Path), to)
		}
		return e, err
	}
	in, info, err := openFile(from)
	if err != nil {
		return entry{}, err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL|noPolling, info.Mode().Perm())
	if err != nil {
		return entry{}, err
	}
	e, err := readFile(in, info, buffer, out)
	return e, errors.Join(err, out.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}
