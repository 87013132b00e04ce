// Package filetree reads and writes a folder of someone's files with care. It
// walks a tree quickly, tells what Git would ignore in it, and replaces files so
// that a crash leaves the old content or the new. It never follows a link.
//
// Working copies (package shadow) and snapshots (package snapshot) are both built on it.
package filetree

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// A Stat is what the file system says about a file without opening it.
//
// Two equal Stats mean that the file was not touched in between, unless both
// were taken within one tick of the file system's clock. Size and Modified alone
// would not do, because a program can preserve both.
type Stat struct {
	Mode fs.FileMode
	Size int64
	// Modified and Changed are the mtime and the ctime, in nanoseconds since 1970.
	// Changed and Inode are zero on Windows.
	Modified, Changed int64
	Inode             uint64
}

// SameFile reports whether two paths lead to one file, which exists.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// An Entry is one name in a folder.
type Entry struct {
	Name string
	Stat
}

// A Folder is one folder that a walk has read.
type Folder struct {
	// Path is relative to the walk's root and has forward slashes. The root's is empty.
	Path string
	// Stat was taken before the entries were read.
	Stat Stat
	// Entries are sorted by name.
	Entries []Entry
	// Err is set if the folder could not be read. It then has no entries.
	Err error

	walk *walk
}

// Join returns the path of one of the folder's entries.
func (f *Folder) Join(name string) string {
	if f.Path == "" {
		return name
	}
	return f.Path + "/" + name
}

// Enter adds one of the folder's subfolders to the walk.
func (f *Folder) Enter(e Entry) error {
	path := f.Join(e.Name)
	return f.Go(func() error { return f.walk.read(path, e.Stat) })
}

// Go runs work on another goroutine if one is free, and otherwise at once. The
// walk waits for it, and ends with its error.
func (f *Folder) Go(work func() error) error {
	if f.walk.group.TryGo(work) {
		return nil
	}
	return work()
}

// A Walker goes through a tree on several goroutines.
type Walker struct {
	Root string
	// Visit is called for the root, and then for each folder that it passes to
	// [Folder.Enter]. Calls run concurrently. An error ends the walk.
	Visit func(*Folder) error
	// Names is optional. It returns the sorted names in a folder if the caller
	// knows them from an earlier walk, and nil if not. That saves reading the folder.
	Names func(path string, st Stat) []string
}

type walk struct {
	Walker
	ctx   context.Context
	group *errgroup.Group
}

// Walk visits the tree, and returns when every call of Visit has.
func (w Walker) Walk(ctx context.Context) error {
	st, err := Lstat(w.Root + string(filepath.Separator) + ".") // the root itself may be a link
	if err != nil {
		return err
	}
	run := &walk{Walker: w}
	run.group, run.ctx = errgroup.WithContext(ctx)
	run.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	err = run.read("", st)
	return cmp.Or(run.group.Wait(), err)
}

func (w *walk) read(path string, st Stat) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	var names []string
	if w.Names != nil {
		names = w.Names(path, st)
	}
	f := &Folder{Path: path, Stat: st, walk: w}
	f.Entries, f.Err = readFolder(filepath.Join(w.Root, path), names)
	return w.Visit(f)
}
