//go:build unix

package guard

import "syscall"

// detached puts a process in a session of its own, where it is not killed with its parent's group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
