package filetree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
)

// A Writer changes the files below one folder. Each change is atomic and is on
// the disk when its method returns. So a caller that first records its steps in
// a journal can repeat them after a crash, and find each one done or not begun.
//
// [os.Root] keeps every operation inside the folder. That alone would still
// follow a link from one part to another, such as into .git, so call
// [Writer.Reach] before using a path.
type Writer struct {
	*os.Root
	temp string
}

// OpenWriter opens a folder. A file is first written beside its target under the
// name temp, so two writers that may work at once need different names.
func OpenWriter(dir, temp string) (Writer, error) {
	root, err := os.OpenRoot(dir)
	return Writer{root, temp}, err
}

// An Obstacle is something in the tree that keeps a file from being written.
type Obstacle string

func (o Obstacle) Error() string { return string(o) }

// IsObstacle reports whether err is an [Obstacle].
func IsObstacle(err error) bool {
	_, ok := errors.AsType[Obstacle](err)
	return ok
}

// Reach checks that only real folders, or none yet, lead to a path.
func (w Writer) Reach(name string) error {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		switch info, err := w.Lstat(name[:i]); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case !info.IsDir():
			return Obstacle(fmt.Sprintf("%s is a link or a file, where a folder should be", name[:i]))
		}
	}
	return nil
}

// Put writes a file, and the folders above it if they are missing.
//
// With like, which is usually the file that is replaced, the new file gets that
// one's owner and exactly the permissions perm. Without it, the umask applies.
func (w Writer) Put(name string, content io.Reader, perm fs.FileMode, like fs.FileInfo) error {
	return w.replace(name, func(temp string) error {
		f, err := w.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm.Perm())
		if err != nil {
			return err
		}
		if _, err = io.Copy(f, content); err == nil && like != nil {
			keepOwner(f, like)
			w.keepAttributes(f, name)
			err = f.Chmod(perm)
		}
		return errors.Join(err, f.Sync(), f.Close())
	})
}

// PutLink writes a symbolic link, and the folders above it if they are missing.
func (w Writer) PutLink(name, target string) error {
	return w.replace(name, func(temp string) error { return w.Symlink(target, temp) })
}

// PutFolder makes a folder, unless it is there, with the owner of like. Only that
// owner may enter it, until the caller gives it its permissions.
func (w Writer) PutFolder(name string, like fs.FileInfo) error {
	if err := w.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if err := w.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := w.Open(name)
	if err != nil {
		return err
	}
	keepOwner(dir, like)
	return errors.Join(dir.Close(), w.syncFolder(path.Dir(name)))
}

// Delete removes a file, a link or an empty folder.
func (w Writer) Delete(name string) error {
	if err := w.Remove(name); err != nil {
		return err
	}
	return w.syncFolder(path.Dir(name))
}

// RemoveLeftover removes the half-written file that a crash may have left beside name.
func (w Writer) RemoveLeftover(name string) {
	if w.Reach(name) == nil {
		_ = w.Remove(path.Join(path.Dir(name), w.temp)) // usually there is none
	}
}

// replace has create make the temporary file, and renames that to name.
func (w Writer) replace(name string, create func(temp string) error) error {
	if err := w.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	temp := path.Join(path.Dir(name), w.temp)
	_ = w.Remove(temp) // a crash may have left one
	err := create(temp)
	if err == nil {
		err = w.Rename(temp, name)
	}
	if err != nil {
		_ = w.Remove(temp) // err is the error to report
		return err
	}
	return w.syncFolder(path.Dir(name))
}

func (w Writer) syncFolder(name string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	dir, err := w.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
