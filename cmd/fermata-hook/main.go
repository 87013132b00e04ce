// Fermata-hook is "fermata hook" without the server and the other commands, whose
// start-up a coding agent would pay for at every tool call. It is optional. If it
// is installed beside fermata, "fermata init" uses it.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/fermata-gate/fermata/internal/agent/hook"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
)

func main() {
	self, _ := os.Executable() // without it, the exec below fails and the call is blocked
	program := strings.TrimSuffix(self, setup.QuickSuffix)
	o := hook.Local(os.Getenv, func() string { return program })
	if parse(os.Args[1:], &o) && !outdated(self, program) {
		os.Exit(hook.Serve(context.Background(), os.Stdin, os.Stdout, os.Stderr, o))
	}
	err := fmt.Errorf("this program's name must end in %s", setup.QuickSuffix)
	if program != self {
		err = syscall.Exec(program, os.Args, os.Environ())
	}
	fmt.Fprintf(os.Stderr, "Not run: cannot start %s: %v\n", program, err)
	os.Exit(host.ExitBlock)
}

// parse reads a command line that init wrote. Any other is left to fermata, which explains mistakes.
func parse(args []string, o *hook.Options) bool {
	if len(args) < 2 || args[0] != "hook" {
		return false
	}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.DurationVar(&o.Wait, "wait", setup.DefaultWait, "")
	flags.BoolVar(&o.Away, "away", false, "")
	flags.BoolVar(&o.After, "after", false, "")
	var err error
	o.Host, err = host.Find(args[1])
	return err == nil && flags.Parse(args[2:]) == nil && flags.NArg() == 0 && o.Wait >= 0 && o.Wait <= setup.MaxWait
}

// outdated reports whether fermata was upgraded without this program, which would then judge by old rules.
func outdated(self, program string) bool {
	own, err := os.Stat(self)
	other, err2 := os.Stat(program)
	return err == nil && err2 == nil && other.ModTime().Sub(own.ModTime()) > time.Minute
}
