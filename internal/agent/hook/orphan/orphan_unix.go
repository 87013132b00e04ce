//go:build unix

package orphan

import (
	"os"

	"golang.org/x/sys/unix"
)

// Watch returns a function that reports whether the host has gone. The hook's parent is
// often a shell that outlives the host, so it also checks that somebody still
// reads the answer.
func Watch() func() bool {
	parent := os.Getppid()
	return func() bool {
		stdout := []unix.PollFd{{Fd: int32(unix.Stdout), Events: unix.POLLOUT}}
		_, err := unix.Poll(stdout, 0)
		return os.Getppid() != parent || err == nil && stdout[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
	}
}
