package batch

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// An invocation says how a command stands in its line.
type invocation struct {
	source, input string
	captured      bool // its output does not reach the agent
	sure          bool // it runs exactly once
	guards        bool // what follows runs only if it succeeds
}

// nested is builtin, within the walker's limits.
func (p *process) nested(c invocation, args []string) (out string) {
	if p.Spend(32 * len(args)) {
		p.Nest(func() { out = p.builtin(c, args) })
	}
	return out
}

// builtin judges a command that cmd carries out itself, and hands any other to the judge.
func (p *process) builtin(c invocation, args []string) string {
	if len(args) == 0 {
		return ""
	}
	// A builtin's name also ends at a slash or a dot, as in rd/s and echo. and cd..
	written := strings.TrimLeft(args[0], "@,;=")
	name, rest := strings.ToLower(written), args[1:]
	if i := strings.IndexAny(name, `/.\,;=`); i > 0 && word.List("cd chdir del erase rd rmdir echo dir type copy move").Has(name[:i]) && !strings.HasSuffix(name, ".exe") {
		name, rest = name[:i], append([]string{strings.TrimLeft(written[i:], ",;=")}, rest...)
	}
	var switches string
	var files []string
	for _, arg := range rest {
		if strings.HasPrefix(arg, "/") && !strings.Contains(arg, `\`) && !slices.ContainsFunc(strings.Split(arg, "/"), func(s string) bool { return len(s) > 2 && s[1] != ':' }) {
			switches += strings.ToLower(arg) + "/"
		} else if arg != "" {
			files = append(files, strings.FieldsFunc(arg, func(r rune) bool { return (r == ',' || r == ';') && !strings.Contains(c.source, `"`) })...)
		}
	}
	run := func(command string, files ...string) string {
		return p.run(c.source, c.input, c.captured, strings.Fields(command+" --"), files...)
	}
	switch name {
	case "cls", "title", "pause", "exit", "color", "setlocal", "endlocal", "shift", "ver", "vol", "rem":
	case "", "else":
		return p.nested(c, rest)
	case "goto":
		p.unsure = true
	case "if", "for":
		p.unsure, c.sure = true, false
		return p.nested(c, p.header(c, name, rest))
	case "call", "start":
		for name == "start" && len(rest) > 0 && (rest[0] == "" || rest[0][0] == '/' || len(rest) > 1 && strings.Contains(c.source, `"`+rest[0]+`"`) && len(rest) == len(args)-1) {
			rest = rest[1:] // its switches, and the title of its window
		}
		if len(rest) > 0 && !strings.HasPrefix(rest[0], ":") {
			return p.nested(c, rest)
		}
	case "set":
		return p.set(c, rest)
	case "cd", "chdir", "pushd", "popd":
		p.changeFolder(c, name, strings.Join(files, " "))
	case "echo":
		return p.run(c.source, "", c.captured, append([]string{"echo"}, rest...))
	case "dir":
		run("ls", files...)
		return word.Gap
	case "type":
		return run("cat", files...)
	case "md", "mkdir":
		run("mkdir", files...)
	case "rd", "rmdir":
		if strings.Contains(switches, "/s/") {
			return run("rm -r", files...)
		}
		run("rmdir", files...)
	case "del", "erase":
		// Given a folder, del deletes the files in it. With /s it looks in every folder below.
		for _, file := range files {
			if file = strings.ReplaceAll(file, `\`, "/"); strings.Contains(switches, "/s/") {
				run("rm -r", path.Dir(file)+"/**/"+path.Base(file))
			}
			run("rm -r", file)
		}
	case "copy", "move":
		if len(files) == 1 {
			files = append(files, ".")
		}
		run(map[string]string{"copy": "cp", "move": "mv"}[name], files...)
	case "ren", "rename":
		if len(files) == 2 {
			run("mv -n", files[0], path.Dir(strings.ReplaceAll(files[0], `\`, "/"))+"/"+files[1])
		}
	case "mklink":
		slices.Reverse(files)
		run("ln -s", files...)
	default:
		line := append([]string{strings.ReplaceAll(written, `\`, "/")}, rest...)
		return p.run(c.source, c.input, c.captured, line)
	}
	return ""
}

// header reads the condition of an if, or the items of a for, and returns the command after it.
func (p *process) header(c invocation, keyword string, args []string) []string {
	at := func(i int) string { return strings.ToLower(append(slices.Clip(args), "", "", "", "", "")[i]) }
	if keyword == "if" {
		i := 0
		for i < 2 && (at(i) == "/i" || at(i) == "not") {
			i++
		}
		switch {
		case word.List("exist defined errorlevel").Has(at(i)), strings.HasSuffix(at(i), "=="), len(at(i+1)) > 2 && strings.HasPrefix(at(i+1), "=="):
			i++
		case !strings.Contains(at(i), "=="):
			i += 2
		}
		return args[min(i+1, len(args)):]
	}
	in := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "in") })
	do := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "do") })
	if in < 1 || do < in || args[in-1] == "" {
		p.judge.GiveUp(c.source, errors.New("expected in and do"))
		return nil
	}
	items := strings.Trim(strings.Join(args[in+1:do], " "), "()")
	switch {
	case at(0) == "/f" && strings.ContainsAny(items, "'`"):
		p.Nest(func() { p.follow(strings.Trim(items, "'`")) })
		items = word.Gap
	case at(0) == "/f":
		items = word.Gap + p.run(c.source, "", true, []string{"cat", "--"}, items)
	case at(0) == "/l":
		items = word.Number
	case in > 1 && at(0) != "/d", strings.ContainsAny(items, " ,;"):
		items = word.Gap
	}
	letter := args[in-1][len(args[in-1])-1]
	for next := letter; at(0) == "/f" && next < 'z'; next++ {
		p.loops[next] = word.Gap // further columns go to the letters that follow
	}
	p.loops[letter] = items
	return args[do+1:]
}

// fillLoops puts in what the variables of for stand for.
func (p *process) fillLoops(text string) string {
	parts := strings.Split(text, "%")
	for i, part := range parts[1:] {
		switch {
		case strings.HasPrefix(part, "~"):
			part = word.Gap
		case part != "" && p.loops[part[0]] != "" && p.Spend(len(p.loops[part[0]])):
			part = p.loops[part[0]] + part[1:]
		default:
			part = "%" + part
		}
		parts[i+1] = part
	}
	return strings.Join(parts, "")
}

func (p *process) set(c invocation, args []string) string {
	computed := len(args) > 0 && strings.HasPrefix(args[0], "/")
	if computed {
		args = args[1:]
	}
	name, value, assigns := strings.Cut(strings.Join(args, " "), "=")
	if !assigns {
		return p.run(c.source, "", c.captured, append([]string{"printenv"}, args...))
	}
	name = strings.ToUpper(name)
	if old, had := p.vars[name]; computed || !c.sure && had && old != value {
		value = word.Gap + value
	}
	p.judge.Assign(name, value)
	p.vars[name] = p.fillLoops(value)
	return ""
}

func (p *process) changeFolder(c invocation, builtin, name string) {
	var dirs []string
	switch last := len(p.stack) - 1; {
	case builtin == "popd" && last >= 0:
		dirs, p.stack = p.stack[last], p.stack[:last]
	case builtin == "pushd":
		p.stack = append(p.stack, p.dirs)
		fallthrough
	default:
		for _, from := range p.dirs {
			to := p.judge.Join(from, place.FromWindows(from, p.fillLoops(name)))
			// Without /d, cd to another drive leaves cmd where it was.
			otherDrive := builtin != "pushd" && !strings.Contains(strings.ToLower(c.source), "/d") && !strings.EqualFold(from[:min(2, len(from))], to[:min(2, len(to))])
			if dirs = append(dirs, to); otherDrive || !c.guards && p.judge.Missing(to) {
				dirs = append(dirs, from)
			}
		}
	}
	if !c.sure {
		dirs = append(dirs, p.dirs...)
	}
	if p.dirs = slices.Compact(slices.Sorted(slices.Values(dirs))); len(p.dirs) > 16 {
		p.dirs = []string{word.Gap}
	}
}
