//go:build unix

package shadow

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// stampOf returns a file's stamp, or the zero one if it cannot be had.
func stampOf(path string) stamp {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return stamp{}
	}
	return stamp{Inode: st.Ino, Changed: st.Ctim.Nano()}
}

// keepOwner gives f the group and the owner of old, as far as this user may.
// Otherwise an apply by root, as in a container, would take files from their owner.
func keepOwner(f *os.File, old fs.FileInfo) {
	if st, ok := old.Sys().(*syscall.Stat_t); ok && f.Chown(int(st.Uid), int(st.Gid)) != nil {
		_ = f.Chown(-1, int(st.Gid))
	}
}
