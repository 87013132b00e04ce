package orphan

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// Watch returns a function that reports whether the host has gone. It checks that the
// hook's parent is running, and that somebody still reads the answer.
func Watch() func() bool {
	parent, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(os.Getppid()))
	return func() bool {
		if err == nil {
			if state, _ := windows.WaitForSingleObject(parent, 0); state == windows.WAIT_OBJECT_0 {
				return true
			}
		}
		var n uint32
		err := windows.WriteFile(windows.Stdout, nil, &n, nil)
		return errors.Is(err, windows.ERROR_NO_DATA) || errors.Is(err, windows.ERROR_BROKEN_PIPE)
	}
}
