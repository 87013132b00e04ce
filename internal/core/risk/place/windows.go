package place

import (
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// Windows reports whether the workspace is on a drive with a letter.
func (m *Map) Windows() bool { return drive(m.Cwd) }

// FromWindows returns a path that a Windows shell was given in the folder dir, in the form that
// [Map.Join] takes. Windows has many spellings for one file, and a guard must see through them all.
func FromWindows(dir, name string) string {
	rooted := strings.HasPrefix(name, `\`) && !strings.HasPrefix(name, `\\`)
	name = strings.ReplaceAll(name, `\`, "/")
	for _, prefix := range [...]string{"microsoft.powershell.core/", "filesystem::", "//?/", "//./"} {
		if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			if name = name[len(prefix):]; prefix[0] == '/' && !drive(name) {
				return "/dev/" + name // a disk, as in \\.\PhysicalDrive0
			}
		}
	}
	switch {
	case strings.EqualFold(name, "nul"):
		return "/dev/null"
	case rooted && drive(dir):
		name = dir[:2] + name
	case len(name) > 2 && name[1] == ':' && !drive(name):
		name = word.Gap + "/" + name[2:] // D:notes is in whichever folder was last used on D
	}
	segments := strings.Split(strings.ReplaceAll(name, "*.*", "*"), "/")
	for i, segment := range segments {
		if at := strings.Index(segment, "::$"); at > 0 {
			segment = segment[:at] // a file's main stream
		}
		if plain := strings.TrimRight(segment, ". "); plain != "" {
			segments[i] = plain
		}
	}
	return strings.Join(segments, "/")
}

// respell gives a path on Windows the letter case of the folders that matter, and reads Git Bash's /c/Users.
func (m *Map) respell(p string) string {
	if !m.Windows() {
		return p
	}
	if len(p) > 1 && p[0] == '/' && (len(p) == 2 || p[2] == '/') && !Wild(p[:2]) {
		p = clean(p[1:2] + ":" + p[2:])
	}
	for _, known := range [...]string{m.Root, m.Cwd, m.Home, "C:/Users", "C:/Windows"} {
		if n := len(known); drive(known) && len(p) >= n && strings.EqualFold(p[:n], known) && (len(p) == n || p[n] == '/') {
			return known + p[n:]
		}
	}
	return p
}

// SplitWindows splits a command line into arguments, at the spaces that are outside double quotes.
func SplitWindows(line string) (args []string) {
	var arg strings.Builder
	quoted, started := false, false
	for _, c := range line + " " {
		switch {
		case c == '"':
			quoted, started = !quoted, true
		case quoted || c != ' ' && c != '\t':
			arg.WriteRune(c)
			started = true
		case started:
			args, started = append(args, arg.String()), false
			arg.Reset()
		}
	}
	if started {
		args = append(args, strings.TrimSuffix(arg.String(), " "))
	}
	return args
}

// JoinWindows makes the command line that a program on Windows gets for args.
func JoinWindows(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		if quoted[i] = arg; arg == "" || strings.ContainsAny(arg, " \t") {
			quoted[i] = `"` + arg + `"`
		}
	}
	return strings.Join(quoted, " ")
}
