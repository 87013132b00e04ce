//go:build unix

package shadow

import "golang.org/x/sys/unix"

// stampOf returns a file's stamp, or the zero one if it cannot be had.
func stampOf(path string) stamp {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return stamp{}
	}
	return stamp{Inode: st.Ino, Changed: st.Ctim.Nano()}
}
