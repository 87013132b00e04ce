package filetree

import (
	"time"

	"golang.org/x/sys/unix"
)

// Created returns when a file came into being, or the zero time if the file
// system does not say. Moving a file keeps that time, and no program can set it.
func Created(path string) time.Time {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}

// Space returns the free and the total bytes of the disk that holds path.
func Space(path string) (free, total int64, ok bool) {
	var st unix.Statfs_t
	err := unix.Statfs(path, &st)
	return int64(st.Bavail) * int64(st.Bsize), int64(st.Blocks) * int64(st.Bsize), err == nil && st.Blocks > 0 //nolint:unconvert // Bsize has 32 bits on some systems
}
