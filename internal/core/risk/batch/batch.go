// Package batch follows a line or a batch file of Windows' cmd, as package shell does for POSIX shells.
//
// Every branch is taken, from the top to the bottom. A builtin that works on files is handed to the
// judge as the POSIX command that does the same.
package batch

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/powershell"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// Run follows text in a new cmd that was started as c. file is its path, if it is on disk.
func Run(w *shell.Walker, j shell.Judge, file, text, home string, c shell.Command) {
	p := &process{Walker: w, judge: j, file: file, home: home, args: c.Args, dirs: []string{c.Dir}, vars: map[string]string{}}
	for _, pair := range c.Env {
		name, value, _ := strings.Cut(pair, "=")
		p.vars[strings.ToUpper(name)] = value
	}
	text = strings.NewReplacer("^\r\n", "", "^\n", "", "\r", "", "\uFEFF", "").Replace(text)
	for line := range strings.Lines(text) {
		p.line++
		p.follow(p.expand(strings.TrimSpace(line)))
	}
}

// A process is one cmd.
type process struct {
	*shell.Walker
	judge      shell.Judge
	file, home string
	args       []string
	line       int

	// dirs holds every folder that it may be in, and stack what pushd saved.
	dirs  []string
	stack [][]string
	vars  map[string]string
	// loops holds what the variables of for stand for, by their letters.
	loops [256]string
	// unsure means that what follows may not run, or may run again: there has been an if, a for or a goto.
	unsure bool
}

// expand fills in %NAME% and the arguments. cmd does that for a whole line before it reads it.
func (p *process) expand(line string) string {
	var b strings.Builder
	for {
		i := strings.IndexAny(line, "%!")
		if i < 0 || !p.Spend(b.Len()/64) {
			return b.String() + line
		}
		b.WriteString(line[:i])
		mark, rest := line[i:i+1], line[i+1:]
		name, after, closed := strings.Cut(rest[:min(len(rest), 256)], mark)
		modifiers := len(rest) - len(strings.TrimLeft(rest, "~dpfnx"))
		switch {
		case mark == "%" && p.file != "" && strings.HasPrefix(rest, "%"):
			b.WriteString("%")
			line = rest[1:]
		case mark == "%" && p.file != "" && modifiers < len(rest) && (modifiers == 0 || rest[0] == '~') && strings.ContainsAny(rest[modifiers:modifiers+1], "0123456789*"):
			b.WriteString(p.argument(rest[:modifiers], rest[modifiers]))
			line = rest[modifiers+1:]
		case closed && name != "" && !strings.ContainsAny(name, ` "`):
			b.WriteString(p.variable(strings.ToUpper(name), mark == "!"))
			line = rest[min(len(rest), 256)-len(after):]
		default:
			b.WriteString(mark)
			line = rest
		}
	}
}

func (p *process) argument(modifiers string, which byte) string {
	switch n := int(which - '0'); {
	case modifiers == "~dp" && n == 0:
		return path.Dir(p.file) + "/"
	case which == '*':
		return place.JoinWindows(p.args[min(1, len(p.args)):])
	case len(modifiers) > 1:
		return word.Gap
	case n < len(p.args):
		return p.args[n]
	}
	return ""
}

func (p *process) variable(name string, delayed bool) string {
	value, set := p.vars[name]
	switch {
	case delayed, strings.Contains(name, ":"):
		name, _, _ = strings.Cut(name, ":")
		return word.Gap + word.Variable(name)
	case set:
		p.Spend(len(value))
		return value
	case name == "CD" && len(p.dirs) == 1:
		return p.dirs[0]
	case word.List("ERRORLEVEL RANDOM DATE TIME").Has(name):
		return word.Number
	}
	return powershell.Environment(p.judge, p.home, name)
}

// follow splits a line at & && || | and brackets, and judges each command.
func (p *process) follow(line string) {
	if lower := strings.ToLower(strings.TrimLeft(line, "@")); !p.Spend(len(line)) || strings.HasPrefix(line, ":") || strings.HasPrefix(lower+" ", "rem ") {
		return
	}
	var command strings.Builder
	input, quoted, open, sure := "", false, 0, true
	finish := func(separator string) {
		out := p.command(strings.TrimSpace(command.String()), input, separator, sure)
		if command.Reset(); separator == "|" {
			input = out + " "
		} else {
			input, sure = "", sure && separator != "||"
		}
	}
	for i := 0; i < len(line); i++ {
		switch c, rest := line[i], line[i:]; {
		case c == '"' || quoted:
			quoted = quoted != (c == '"')
			command.WriteByte(c)
		case c == '^' && len(rest) > 1:
			i++
			command.WriteByte(line[i])
		case c == '(' && open == 0 && word.Match("for * in", strings.ToLower(tail(command.String()))):
			open++ // the items of a loop, which stay in their command
			command.WriteByte(c)
		case open > 0:
			if command.WriteByte(c); c == ')' {
				open--
			}
		case strings.HasPrefix(rest, "&&"), strings.HasPrefix(rest, "||"):
			i++
			finish(rest[:2])
		case c == '&' && (i == 0 || line[i-1] != '>'), c == '|', c == '(', c == ')':
			finish(rest[:1])
		default:
			command.WriteByte(c)
		}
	}
	finish("")
}

// tail returns the part of a command from its last "for" on.
func tail(command string) string {
	command = strings.TrimSpace(command[max(0, len(command)-256):])
	return command[max(0, strings.LastIndex(strings.ToLower(command), "for ")):]
}

// command judges one command with its redirections, and returns what it would print.
func (p *process) command(source, input, separator string, sure bool) (out string) {
	var args []string
	var writes []shell.File
	words := place.SplitWindows(spaceRedirections(source))
	for i := 0; i < len(words); i++ {
		operator := strings.TrimLeft(words[i], "12")
		if !word.List("> >> <").Has(operator) || i+1 == len(words) {
			args = append(args, words[i])
			continue
		}
		i++
		switch file := (shell.File{Name: words[i], Mode: shell.Write, Source: source}); {
		case strings.HasPrefix(file.Name, "&"):
		case operator == "<":
			input = p.run(source, "", true, []string{"cat", "--"}, file.Name)
		default:
			if operator == ">>" {
				file.Mode = shell.Append
			}
			writes = append(writes, file)
		}
	}
	dirs := p.dirs
	out = p.nested(invocation{source, input, separator == "|" || len(writes) > 0, sure && !p.unsure, separator == "&&"}, args)
	for _, f := range writes {
		for _, dir := range dirs {
			p.judge.Open(shell.File{Name: place.FromWindows(dir, f.Name), Dir: dir, Mode: f.Mode, Content: out, Source: source, Via: p.via(source)})
		}
	}
	return out
}

// spaceRedirections makes each > and < a word of its own, as in "echo a>b".
func spaceRedirections(command string) string {
	parts := strings.Split(command, `"`)
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer(" 2>>", " 2>> ", " 2>", " 2> ", " 1>>", " >> ", " 1>", " > ", ">>", " >> ", ">", " > ", "<", " < ").Replace(parts[i])
	}
	return strings.Join(parts, `"`)
}

// run hands a command to the judge, once for each folder that it may run in. The files follow args.
func (p *process) run(source, input string, captured bool, args []string, files ...string) (out string) {
	var env []string
	p.Spend(32 * len(p.vars))
	for _, name := range slices.Sorted(maps.Keys(p.vars)) {
		env = append(env, name+"="+p.vars[name])
	}
	for _, dir := range p.dirs {
		c := shell.Command{Env: env, Dir: dir, Source: source, Via: p.via(source), Streams: shell.Streams{Stdin: strings.TrimSuffix(input, " "), Captured: captured}}
		for _, arg := range args {
			c.Args = append(c.Args, p.fillLoops(arg))
		}
		for _, name := range files {
			c.Args = append(c.Args, place.FromWindows(dir, p.fillLoops(name)))
		}
		out += p.judge.Run(c)
	}
	return out
}

func (p *process) via(source string) []approval.Step {
	if p.file == "" {
		return nil
	}
	return []approval.Step{{File: p.file, Line: p.line, Text: source}}
}
