//go:build !linux

package filetree

import "time"

// Created returns the zero time. On macOS and Windows a file's creation time can
// be set, and unpacking an archive does so. It therefore proves nothing.
func Created(string) time.Time { return time.Time{} }

// Space does not know how full the disk is.
func Space(string) (free, total int64, ok bool) { return 0, 0, false }
