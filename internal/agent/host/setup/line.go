package setup

import (
	"fmt"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file writes the command lines that hosts run. Each looks for the program
// where it was installed and then on the PATH, since a dev container may share the
// settings and have the program elsewhere. Before a call, each turns the ways in
// which the program can die or be missing into a block.

const notRun = "Fermata did not let this call run."

// place returns the program's folder and name as a POSIX shell knows them.
// For Git Bash, C:\tools\fermata.exe is fermata in /c/tools.
func (h Hook) place() (dir, name string) {
	program := h.Program
	if h.OS == "windows" {
		program = strings.ReplaceAll(program, `\`, "/")
		if drive, rest, ok := strings.Cut(program, ":"); ok && len(drive) == 1 {
			program = "/" + strings.ToLower(drive) + rest
		}
		if extension := path.Ext(program); strings.EqualFold(extension, ".exe") {
			program = strings.TrimSuffix(program, extension)
		}
	}
	// path.Dir would turn a network folder, //server/share, into a local one.
	dir, name = path.Split(program)
	if len(dir) > 1 {
		dir = strings.TrimSuffix(dir, "/")
	}
	return dir, name
}

// posixLine returns the line for sh. It is one command, since Cursor adds the event to it as a here-document.
func (h Hook) posixLine(stage Stage) (string, error) {
	commands, err := h.posixCommands(stage)
	if strings.Contains(commands, ";") {
		commands = "{ " + commands + "; }"
	}
	return commands, err
}

func (h Hook) posixCommands(stage Stage) (string, error) {
	dir, name := h.place()
	dir, errDir := syntax.Quote(dir, syntax.LangPOSIX)
	name, errName := syntax.Quote(name, syntax.LangPOSIX)
	if errDir != nil || errName != nil || strings.Contains(dir, ":") {
		return "", fmt.Errorf("%q cannot be put on a PATH; move it", h.Program)
	}
	var choose string
	if h.Quick {
		choose = fmt.Sprintf("fermata=%[2]s; [ -x %[1]s/%[3]s ] && fermata=%[3]s; ", dir, name, name+QuickSuffix)
		name = `"$fermata"`
	}
	line := choose + "PATH=" + dir + `:"$PATH" ` + name + " " + strings.Join(h.args(stage), " ")
	if stage == Before {
		line += " || { echo '" + notRun + "' >&2; exit 2; }"
	}
	return line, nil
}

// powerShellLine returns the line for PowerShell, 5.1 or later. If piped is true,
// the event may be in a variable and not on standard input: see [Hook.lineForBoth].
func (h Hook) powerShellLine(stage Stage, piped bool) string {
	_, name := h.place()
	line := "$fermata = " + powerShellString(name) + "; "
	if h.OS == "windows" {
		installed := powerShellString(strings.ReplaceAll(h.Program, `\`, "/"))
		line = "$fermata = " + installed + "; if (-not (Test-Path -LiteralPath $fermata)) { " + line + "}; "
	}
	run := "& $fermata " + strings.Join(h.args(stage), " ")
	if piped {
		run = `if (${event\}) { ${event\} | ` + run + " } else { " + run + " }"
	}
	if line += run + " ; "; stage == Before {
		// If no program was found, there is no exit code, and that is not 0 either.
		line += `if ($LASTEXITCODE -ne 0) { [Console]::Error.WriteLine("` + notRun + `"); exit 2 }; `
	}
	return line + "exit $LASTEXITCODE"
}

// powerShellString quotes text without a single quote, which [Hook.lineForBoth] cannot hold.
func powerShellString(text string) string {
	escape := strings.NewReplacer("`", "``", "$", "`$", `"`, "`\"", "“", "`“", "”", "`”", "„", "`„", "'", "$([char]39)")
	return `"` + escape.Replace(text) + `"`
}

// lineForBoth returns a line that both PowerShell and sh can run, for a host that
// has one key for all systems. Windows needs one half and its Linux dev container
// the other, and init may have run on either side:
//
//	set event\''; POWERSHELL; { <#'; { POSIX; exit; : '#>'\'; }
//
// The two read \' differently. To sh it is an escaped quote, so the next quote
// opens a string, which hides POWERSHELL. To PowerShell the backslash is a letter,
// the two quotes are an empty string, and <# #> is a comment that hides POSIX.
//
// Cursor, which also runs Claude Code's hooks, decides both ends of the line. In
// PowerShell it pipes the event to the first command: set keeps that in the
// variable event\. In sh it adds the event to the last one, as a here-document.
func (h Hook) lineForBoth(stage Stage) (string, error) {
	posix, err := h.posixCommands(stage)
	if strings.Contains(posix, "#>") {
		err = fmt.Errorf("%q cannot be part of a hook's command; move it", h.Program)
	}
	return `set event\''; ` + h.powerShellLine(stage, true) + `; { <#'; { ` + posix + `; exit; : '#>'\'; }`, err
}

// HostedByWindows reports whether the Linux kernel of this release may be running on Windows:
// as WSL, or as Docker Desktop's virtual machine.
func HostedByWindows(kernelRelease string) bool {
	release := strings.ToLower(kernelRelease)
	return strings.Contains(release, "microsoft") || strings.Contains(release, "linuxkit")
}
