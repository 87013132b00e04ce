package setup

import (
	"fmt"
	"path"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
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

// QuickSuffix ends the name of an optional second program, which is only the hook and so starts sooner.
const QuickSuffix = "-hook"

// A Hook is the command that a host is to run.
type Hook struct {
	Program string // the fermata binary
	// Quick is true if the program has its quick hook beside it: see [QuickSuffix].
	Quick bool
	Host  string
	OS    string
	Wait  time.Duration
	Away  bool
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

// line returns the shell command for a stage. Before a call, it turns the
// ways in which the program can die or be missing into a block.
//
// A POSIX line looks in the program's folder and then on the PATH, since a dev
// container may share the settings and have the program elsewhere. It is one
// command, in braces, since Cursor adds the event to it as a here-document.
func (h Hook) line(stage Stage, powerShell bool) (string, error) {
	const notRun = "Fermata did not let this call run."
	args := " " + strings.Join(h.args(stage), " ")
	var line, orBlock string
	switch {
	case h.OS != "windows":
		dir, errDir := syntax.Quote(path.Dir(h.Program), syntax.LangPOSIX)
		name, errName := syntax.Quote(path.Base(h.Program), syntax.LangPOSIX)
		if errDir != nil || errName != nil || strings.Contains(dir, ":") {
			return "", fmt.Errorf("%q cannot be put on a PATH; move it", h.Program)
		}
		var choose string
		if h.Quick {
			choose = fmt.Sprintf("fermata=%[2]s; [ -x %[1]s/%[3]s ] && fermata=%[3]s; ", dir, name, name+QuickSuffix)
			name = `"$fermata"`
		}
		if line = choose + "PATH=" + dir + `:"$PATH" ` + name + args; stage == Before {
			line, orBlock = "{ "+line, " || { echo '"+notRun+"' >&2; exit 2; }; }"
		} else if h.Quick {
			line = "{ " + line + "; }"
		}
	case powerShell:
		line = "& '" + strings.ReplaceAll(h.Program, "'", "''") + "'" + args
		orBlock = " ; if (-not $?) { [Console]::Error.WriteLine('" + notRun + "'); exit 2 }"
	default:
		line = `"` + strings.ReplaceAll(h.Program, `\`, "/") + `"` + args
	}
	if stage == Before {
		line += orBlock
	}
	return line, nil
}

// wrote reports whether a command line runs this hook, from wherever the
// program was at the time.
func (h Hook) wrote(line string) bool {
	program, _, found := strings.Cut(line+" ", " hook "+h.Host+" ")
	name := program[strings.LastIndexAny(program, `/\`)+1:]
	return found && (strings.Contains(strings.ToLower(name), "fermata") || h.Program != "" && strings.Contains(program, path.Base(h.Program)) && strings.Contains(program, path.Dir(h.Program)))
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
func (h Hook) shell(line string, powerShell bool) []string {
	switch {
	case h.OS != "windows":
		return []string{"/bin/sh", "-c", line}
	case powerShell:
		return []string{"powershell", "-NoProfile", "-Command", line}
	}
	return []string{"powershell", "-NoProfile", "-Command", "& " + line}
}
