package shadow

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/review"
)

// A tree is the folder that a shadow was made of. [os.Root] keeps every
// operation inside it. That would still follow a link from one part to another,
// such as into .git, so a tree follows none.
type tree struct {
	*os.Root
	// temp is the name under which a file is written beside its target.
	temp string
}

func (s *Shadow) openTree() (tree, error) {
	root, err := os.OpenRoot(s.Root)
	return tree{root, ".fermata-" + s.ID}, err
}

// An obstacle is something in the tree that keeps a file from being written.
type obstacle string

func (o obstacle) Error() string { return string(o) }

func isObstacle(err error) bool {
	_, ok := errors.AsType[obstacle](err)
	return ok
}

// reach checks a path, and that only real folders, or none yet, lead to it.
func (t tree) reach(name string) error {
	if err := review.CheckPath(name); err != nil {
		return err
	}
	for dir := range review.Parents(name) {
		switch info, err := t.Lstat(dir); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case !info.IsDir():
			return obstacle(fmt.Sprintf("%s is a link or a file, where a folder should be", dir))
		}
	}
	return nil
}

// read returns what is at a path and, for a regular file, its details.
func (t tree) read(name string) (c review.Content, _ fs.FileInfo, err error) {
	if err := t.reach(name); err != nil {
		return c, nil, err
	}
	info, err := t.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return c, nil, nil
	case err != nil:
		return c, nil, err
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := t.Readlink(name)
		return review.Content{Mode: approval.ModeSymlink, Data: target}, nil, err
	case !info.Mode().IsRegular():
		return c, nil, obstacle("a folder or a special file is in the way")
	}
	if err := review.CheckSize(name, info.Size()); err != nil {
		return c, nil, err
	}
	data, err := t.ReadFile(name)
	return review.Content{Mode: modeOf(info.Mode()), Data: string(data)}, info, err
}

// write puts content at a path. Old is the file that it replaces, or nil.
func (t tree) write(name string, c review.Content, old fs.FileInfo) error {
	if err := t.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	perm := fs.FileMode(0o666) // less the umask
	if old != nil {
		perm = old.Mode().Perm()
	}
	switch {
	case modeOf(perm) == c.Mode:
	case c.Mode == approval.ModeExecutable:
		perm |= perm & 0o444 >> 2 // whoever may read it
	default:
		perm &^= 0o111
	}
	return replace(t.Root, name, t.temp, func(temp string) error {
		if c.Mode == approval.ModeSymlink {
			return t.Symlink(c.Data, temp)
		}
		return writeSynced(t.Root, temp, c.Data, perm, old)
	})
}

func (t tree) remove(name string) error {
	if err := t.Remove(name); err != nil {
		return err
	}
	return syncFolder(t.Root, path.Dir(name))
}

// tidy removes what a crash may have left beside a file.
func (t tree) tidy(name string) {
	if t.reach(name) == nil {
		_ = t.Remove(path.Join(path.Dir(name), t.temp)) // there usually is nothing
	}
}

// replace has create make a file named temp beside name, and renames it. A
// crash leaves the old file or the new.
func replace(root *os.Root, name, temp string, create func(temp string) error) error {
	temp = path.Join(path.Dir(name), temp)
	_ = root.Remove(temp) // left by a crash, if it is there
	err := create(temp)
	if err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp) // err is the one to report
		return err
	}
	return syncFolder(root, path.Dir(name))
}

// writeSynced makes a new file. If it is to replace an old one, it gets that
// one's owner, and the umask does not apply.
func writeSynced(root *os.Root, name, data string, perm fs.FileMode, old fs.FileInfo) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if _, err = f.WriteString(data); err == nil && old != nil {
		keepOwner(f, old)
		err = f.Chmod(perm)
	}
	return errors.Join(err, f.Sync(), f.Close())
}

func syncFolder(root *os.Root, name string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
