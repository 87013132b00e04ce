// Package task reads the files in which projects define their tasks: package.json,
// composer.json, Makefiles, justfiles and Taskfiles. Given a task's name, it
// returns the shell commands that would run, without running anything.
//
// The readers know the plain parts of each format. Text that they cannot work
// out becomes a gap (see package word), so that the rest can still be judged.
package task

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A Source gives a reader what lies outside the file that it is reading.
type Source interface {
	// Text returns the content of the file at an absolute path.
	Text(file string) (text string, ok bool)
	// Exists reports whether something is known to be at an absolute path.
	Exists(file string) bool
	// Matching returns the files that an absolute path with wildcards stands for.
	Matching(pattern string) []string
	// Variable returns the value of a variable in the environment.
	Variable(name string) (value string, ok bool)
}

// A Command is shell text that a task runs. It may start with a #! line.
type Command struct {
	Text string
	Args []string // its positional parameters
	Dir  string
	Env  []string // NAME=value
	// Via leads through each prerequisite to the command's own line.
	Via []approval.Step
	// Alternative is true if it comes from another reading of a condition, such as that for another system.
	Alternative bool
}

// A Plan is what running some tasks would do.
type Plan struct {
	Commands []Command
	// Partial means that more may run: a task or a file was not found, or a limit was reached.
	Partial bool
}

// Limits on one plan. Work is counted in bytes of text produced, since a few
// variables that each double the last would otherwise fill the memory.
const (
	maxDepth = 40
	maxWork  = 4 << 20
)

// A planner is the part that all the readers share.
type planner struct {
	Plan
	source Source
	work   int
	depth  int
	via    []approval.Step
}

// open returns the text of a file. If that cannot be had, the plan is partial.
func (p *planner) open(file string) (text string, ok bool) {
	text, ok = p.source.Text(file)
	ok = ok && p.spend(len(text))
	p.Partial = p.Partial || !ok
	return text, ok
}

// spend reports whether there is room for n more bytes of work.
func (p *planner) spend(n int) bool {
	p.work += n + 16
	ok := p.work <= maxWork && p.depth <= maxDepth
	p.Partial = p.Partial || !ok
	return ok
}

// through calls f with step added to the way, unless that is past a limit.
func (p *planner) through(step approval.Step, f func()) {
	p.depth++
	p.via = append(p.via, step)
	if p.spend(0) {
		f()
	}
	p.via = p.via[:len(p.via)-1]
	p.depth--
}

// add appends a command, which stands at step.
func (p *planner) add(c Command, step approval.Step) {
	if strings.TrimSpace(c.Text) != "" && p.spend(len(c.Text)+64*(len(p.via)+len(c.Env))) {
		c.Via = append(slices.Clone(p.via), step)
		p.Commands = append(p.Commands, c)
	}
}

// join returns name as seen from the folder dir.
func join(dir, name string) string {
	if path.IsAbs(name) || word.StartsUnknown(name) {
		return name
	}
	return path.Join(dir, name)
}

// Quote returns args as words for a shell, each with a space before it.
func Quote(args []string) string {
	var b strings.Builder
	for _, arg := range args {
		b.WriteString(" '" + strings.ReplaceAll(arg, "'", `'\''`) + "'")
	}
	return b.String()
}

// fill replaces each {{expression}} in text by what value makes of it.
func (p *planner) fill(text string, value func(expression string) string) string {
	var b strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "{{")
		expression, after, closed := strings.Cut(rest, "}}")
		if !opened || !closed {
			return b.String() + text
		}
		p.depth++
		v := word.Gap
		if p.spend(len(before)) {
			v = value(strings.TrimSpace(expression))
		}
		if p.depth--; !p.spend(len(v)) {
			return word.Gap
		}
		b.WriteString(before + v)
		text = after
	}
}

// Essentials returns the part of a script or a file of tasks that analysis
// reads, with each line in its place. The rest need not leave the agent's
// machine: comments, rows of data, and all of a package's settings but its tasks.
func Essentials(name, text string) string {
	marker := "#"
	switch ext := strings.ToLower(path.Ext(name)); {
	case name == "package.json" || name == "composer.json":
		return keepMembers(text, "name scripts workspaces")
	case word.List(".js .mjs .cjs .ts .mts .cts .jsx .tsx").Has(ext):
		marker = "//"
	case ext == ".sql":
		marker, text = "--", withoutRows(text)
	}
	var b strings.Builder
	for line := range strings.Lines(text) {
		code := strings.TrimLeft(line, " \t")
		// What looks like a comment may be the end of a string or hold a substitution, and then it stays.
		if strings.HasPrefix(code, marker) && !strings.HasPrefix(code, "#!") && !strings.ContainsAny(code, "\"'`$\\*") {
			line = line[:len(line)-len(code)] + marker + "\n"
		}
		b.WriteString(line)
	}
	return b.String()
}

// quotedName matches a name in quotes that every dialect reads alike.
var quotedName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\"\\w+\"|`\\w+`") })

// withoutRows empties the strings in each INSERT of an SQL file. They are data,
// such as the users of a seed file, and say nothing about what the file does.
func withoutRows(text string) string {
	var b strings.Builder
	inserting := false
	for text != "" {
		end := strings.IndexAny(text, ";'\n")
		if end < 0 {
			return b.String() + text
		}
		code, rest := text[:end], text[end:]
		inserting = inserting || strings.HasPrefix(strings.ToLower(strings.TrimSpace(code)), "insert into")
		value, after, closed := "", "", false
		if inserting && rest[0] == '\'' {
			value, after, closed = strings.Cut(rest[1:], "'")
		}
		switch b.WriteString(code); {
		// Where a string ends is certain only if no dialect could read it otherwise.
		case closed && !strings.ContainsAny(quotedName().ReplaceAllString(code, ""), "\"`$#") && !strings.Contains(code, "--") &&
			!strings.Contains(code, "/*") && !strings.ContainsAny(value, "\\\n;"):
			b.WriteString("''")
			text = after
		default:
			inserting = inserting && rest[0] == '\n'
			b.WriteByte(rest[0])
			text = rest[1:]
		}
	}
	return b.String()
}
