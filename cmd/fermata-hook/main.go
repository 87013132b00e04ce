//go:build unix

// Fermata-hook does what "fermata hook" does, sooner, by handing the call to a fermata
// that is already running: see package relay. It is optional. If it is installed beside
// fermata, "fermata init" uses it.
package main

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"github.com/fermata-gate/fermata/internal/agent/hook/relay"
)

func main() {
	self, _ := os.Executable() // without it, the call is blocked below
	err := errors.New("this program's name must end in -hook")
	program, ok := strings.CutSuffix(self, "-hook")
	if ok {
		if status, served := relay.Call(program, os.Args[1:]); served {
			os.Exit(status)
		}
		err = syscall.Exec(program, append([]string{program}, os.Args[1:]...), os.Environ())
	}
	_, _ = os.Stderr.WriteString("Not run: cannot start " + program + ": " + err.Error() + "\n")
	os.Exit(relay.ExitBlock)
}
