//go:build unix

package filetree

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Lstat describes a file, or a link itself.
func Lstat(path string) (Stat, error) { return statAt(unix.AT_FDCWD, path) }

func statAt(dir int, name string) (Stat, error) {
	var st unix.Stat_t
	err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return Stat{}, &fs.PathError{Op: "lstat", Path: name, Err: err}
	}
	mode := fs.FileMode(st.Mode & 0o777)
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	default:
		mode |= fs.ModeIrregular
	}
	if st.Mode&unix.S_ISUID != 0 {
		mode |= fs.ModeSetuid
	}
	if st.Mode&unix.S_ISGID != 0 {
		mode |= fs.ModeSetgid
	}
	if st.Mode&unix.S_ISVTX != 0 {
		mode |= fs.ModeSticky
	}
	return Stat{Mode: mode, Size: st.Size, Modified: st.Mtim.Nano(), Changed: st.Ctim.Nano(), Inode: st.Ino}, nil
}

// readFolder describes the given names in a folder, or all of them if names is
// nil. It asks relative to the open folder, so that the kernel does not resolve
// the whole path again for each file.
func readFolder(path string, names []string) ([]Entry, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if names != nil {
		defer unix.Close(fd)
	} else {
		dir := os.NewFile(uintptr(fd), path)
		defer dir.Close()
		if names, err = dir.Readdirnames(0); err != nil {
			return nil, err
		}
		slices.Sort(names)
	}
	entries := make([]Entry, 0, len(names))
	for _, name := range names {
		switch st, err := statAt(fd, name); {
		case err == nil:
			entries = append(entries, Entry{name, st})
		case !errors.Is(err, fs.ErrNotExist): // a file may go while its folder is read
			return nil, err
		}
	}
	return entries, nil
}

// keepOwner gives f the group and the owner of old, as far as this user may.
// Otherwise a write by root, as in a container, would take files from their owner.
func keepOwner(f *os.File, old fs.FileInfo) {
	if st, ok := old.Sys().(*syscall.Stat_t); ok && f.Chown(int(st.Uid), int(st.Gid)) != nil {
		_ = f.Chown(-1, int(st.Gid))
	}
}
