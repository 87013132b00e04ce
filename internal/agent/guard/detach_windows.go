package guard

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached gives a process no console, so that it does not end with its parent's.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}
