package setup

import (
	"strings"
	"time"
)

// A Stage is a point in a tool call at which a host runs hooks.
type Stage int

// The values of [Stage].
const (
	Before Stage = iota // the call is about to run
	Prompt              // the host is about to ask its user for permission
	After               // the call has run
)

// Events are a host's names for the stages.
type Events []struct {
	Name  string
	Stage Stage
}

// Stage returns the stage of an event. One without a name is taken to come
// before the call, where it is judged.
func (events Events) Stage(name string) (Stage, bool) {
	for _, e := range events {
		if e.Name == name {
			return e.Stage, true
		}
	}
	return Before, name == ""
}

// A host runs the call if its hook times out, so the hook must always give up
// first.
const (
	DefaultWait = 10 * time.Minute
	MaxWait     = 23 * time.Hour
	// Grace is how long past its wait the hook may take to answer.
	Grace = 15 * time.Second

	hostTimeout  = 24 * time.Hour
	afterTimeout = time.Minute
)

// QuickSuffix ends the name of an optional second program, which hands each call to a fermata that is already running.
const QuickSuffix = "-hook"

// A Hook is the command that a host is to run.
type Hook struct {
	Program string // the fermata binary
	// Quick is true if the program has its quick hook beside it: see [QuickSuffix].
	Quick bool
	Host  string
	OS    string
	// UnderWindows is true on a Linux that Windows may be hosting, and may share its settings with.
	UnderWindows bool
	Wait         time.Duration
	Away         bool
}

// args returns the arguments for a stage. Change them seldom, because Codex
// withdraws its trust from a command that changed.
func (h Hook) args(stage Stage) []string {
	args := []string{"hook", h.Host}
	switch {
	case stage == After:
		return append(args, "--after")
	case stage == Prompt && h.Away:
		args = append(args, "--away")
	}
	if h.Wait != DefaultWait {
		args = append(args, "--wait", h.Wait.String())
	}
	return args
}

// wrote reports whether a command line runs this hook, from wherever the
// program was at the time.
func (h Hook) wrote(line string) bool {
	program, rest, found := strings.Cut(line+" ", " hook "+h.Host)
	found = found && strings.IndexAny(rest, " ;") == 0
	name := program[strings.LastIndexAny(program, `/\`)+1:]
	dir, own := h.place()
	return found && (strings.Contains(strings.ToLower(name), "fermata") || h.Program != "" && strings.Contains(line, own) && strings.Contains(line, dir))
}

// waitOf returns how long the hook of a command line waits for a person.
func waitOf(line string) time.Duration {
	_, rest, _ := strings.Cut(line, " --wait")
	value, _, _ := strings.Cut(strings.TrimLeft(rest, " ="), " ")
	if wait, err := time.ParseDuration(value); err == nil {
		return wait
	}
	return DefaultWait
}

// shell returns the arguments that run a command line as the host would.
func (h Hook) shell(line string) []string {
	if h.OS == "windows" {
		return []string{"powershell", "-NoProfile", "-Command", line}
	}
	return []string{"/bin/sh", "-c", line}
}
