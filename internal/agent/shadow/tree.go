package shadow

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/review"
)

// A tree is the original folder, opened to read and write a review's contents.
type tree struct{ filetree.Writer }

func (s *Shadow) openTree() (tree, error) {
	w, err := filetree.OpenWriter(s.Root, ".fermata-"+s.ID)
	return tree{w}, err
}

// read returns what is at a path and, for a regular file, its details.
func (t tree) read(name string) (c review.Content, _ fs.FileInfo, err error) {
	if err := review.CheckPath(name); err != nil {
		return c, nil, err
	}
	if err := t.Reach(name); err != nil {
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
		return c, nil, filetree.Obstacle("a folder or a special file is in the way")
	}
	if err := review.CheckSize(name, info.Size()); err != nil {
		return c, nil, err
	}
	data, err := t.ReadFile(name)
	return review.Content{Mode: modeOf(info.Mode()), Data: string(data)}, info, err
}

// write puts content at a path. Old is the file that it replaces, or nil. A review
// records only whether a file is executable, so the other permissions stay as they are.
func (t tree) write(name string, c review.Content, old fs.FileInfo) error {
	if c.Mode == approval.ModeSymlink {
		return t.PutLink(name, c.Data)
	}
	perm := fs.FileMode(0o666) // less the umask
	if old != nil {
		perm = old.Mode().Perm()
	}
	switch {
	case modeOf(perm) == c.Mode:
	case c.Mode == approval.ModeExecutable:
		perm |= perm & 0o444 >> 2 // whoever may read it may run it
	default:
		perm &^= 0o111
	}
	return t.Put(name, strings.NewReader(c.Data), perm, old)
}
