// Package shell follows a shell script as far as that can be done without
// running it, and hands each program that it would start to a [Judge].
//
// It tracks variables, the working folder, functions and what flows through
// pipes. In a call's own text every branch is taken; in a project's files, only
// those that the arguments could select. Where branches leave a variable with
// different values, what uses it is judged once for each. What cannot be known
// becomes a gap (see package word).
package shell

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/approval"
)

// A Judge is told what a script would do.
type Judge interface {
	// Run judges a program, and returns what it would print.
	Run(c Command) string
	// Open judges a file that the shell itself opens, and returns its content.
	Open(f File) string
	// Assign notes that a variable is set.
	Assign(name, value string)
	// GiveUp is told of text that could not be followed: [ErrLimit] or a syntax error.
	GiveUp(text string, err error)
	// Join returns the path of name as seen from the folder dir.
	Join(dir, name string) string

	// Script returns the text of a file on disk that the shell is to load, if it should be followed.
	Script(file string) (text string, ok bool)
	// Entry says what is at a path. It may answer that nothing is, if it does not know.
	Entry(path string) approval.EntryType
	// Missing reports whether there is known to be no folder at dir.
	Missing(dir string) bool
	// Variable returns the value that a variable has if the script does not set
	// it, and whether to use that in place of a gap.
	Variable(name string) (value string, ok bool)
}

// A Command is a program with its arguments, as the shell would start it.
type Command struct {
	Args   []string
	Env    []string // NAME=value, for what the script has exported
	Dir    string
	Source string
	// Via is set for a line of a file. It leads there through the files that were loaded.
	Via []approval.Step
	Streams
}

// Streams say how a command is connected.
type Streams struct {
	// Stdin is the text that it is given, or empty.
	Stdin string
	// Captured means that its output goes to a pipe, file or variable, and not to the agent.
	Captured bool
	// Then holds the commands that all its output passes through next, as far as they are plain ones.
	Then [][]string
}

// A File is one that the shell opens.
type File struct {
	Name, Dir string
	Mode      Mode
	Content   string // what is written
	Source    string
	Via       []approval.Step // as in a [Command]
}

// A Mode is the purpose for which a file is opened.
type Mode uint8

// The modes.
const (
	Read Mode = iota
	Load      // to be run by the shell itself, as with source
	Write
	Append
)

// ErrLimit means that a script is nested too deeply or expands to too much.
var ErrLimit = errors.New("too deep or too long to follow")

// Limits. Work is counted in bytes of text handled, so that no mix of loops,
// functions, braces and variables can cost more than a multiple of the input.
const (
	maxDepth      = 100
	maxStatements = 250_000
	baseWork      = 2 << 20
	projectWork   = 4 << 20
	workPerByte   = 6
	workPerStep   = 32
)

// A Walker follows the scripts of one call, within one budget.
type Walker struct {
	judge   Judge
	work    int
	depth   int
	stopped bool
	current *process
	// inProject means that all that it follows comes from the project's files.
	inProject bool
	// skipped counts the branches around this point that would not run.
	skipped int
}

// NewProjectWalker returns a walker for the project's scripts and tasks. It has
// a budget of its own, so that no script can keep the rest of a call from being read.
func NewProjectWalker(j Judge) *Walker {
	return &Walker{judge: j, work: projectWork, inProject: true}
}

// Unreached reports whether the command now being judged is known not to run.
func (w *Walker) Unreached() bool { return w.skipped > 0 }

// NewWalker returns a walker for a call of size bytes.
func NewWalker(j Judge, size int) *Walker {
	return &Walker{judge: j, work: baseWork + workPerByte*size}
}

// Spend takes work from the budget, and reports whether there is any left.
func (w *Walker) Spend(work int) bool {
	w.work -= workPerStep + work
	if !w.stopped && (w.work < 0 || w.depth > maxDepth) {
		w.stopped = true
		w.judge.GiveUp("", ErrLimit)
	}
	return !w.stopped
}

// Nest calls f one level deeper, unless that is past a limit.
func (w *Walker) Nest(f func()) {
	w.depth++
	if w.Spend(0) {
		f()
	}
	w.depth--
}

// Run follows text in a new shell, started as c, and returns what it would
// print. c.Args are $0 and the positional parameters.
func (w *Walker) Run(text, home string, c Command) string { return w.RunFile("", text, home, c) }

// RunFile is [Walker.Run] for the text of the script at the path file.
func (w *Walker) RunFile(file, text, home string, c Command) string {
	p := &process{Walker: w, vars: map[string]variable{}, origin: origin{file: file}}
	if w.current != nil && file == "" {
		p.functions = maps.Clone(w.current.functions) // any of them may have been exported
		w.Spend(workPerStep * len(p.functions))
	}
	defer func(parent *process) { w.current = parent }(w.current)
	w.current = p

	p.set("HOME", home)
	p.set(workingFolder, c.Dir)
	for _, pair := range c.Env {
		name, value, _ := strings.Cut(pair, "=")
		p.set(name, value)
		p.export(name)
	}
	if len(c.Args) > 0 {
		p.set("0", c.Args[0])
		p.set(positional, c.Args[1:]...)
	}
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") {
		p.setOptions(strings.Fields(first))
	}
	out := p.script(text, c.Streams)
	p.finish()
	return out
}

// A process is one shell.
type process struct {
	*Walker
	text string // what is being walked
	origin

	status outcome // of the last command
	jump   jump
	// stranded holds the folders in which a cd that may have failed leaves the shell.
	stranded variable
	// guarded means that a variable which seems unset may not be, or would stop
	// the script: something that could not be read has run, or set -u has.
	guarded bool

	vars     map[string]variable
	journal  []change
	exported []string
	picks    *picks
	branches int // how many branches and subshells lie around this point

	functions map[string]*function
	// exporting means that the words being expanded are the NAME=value pairs of an export.
	exporting bool
	declared  []*function
	locals    []change
	traps     []string
}

// An origin says where the text being walked comes from.
type origin struct {
	file   string          // empty unless it is a file on disk
	loaded []approval.Step // the source commands that led to that file
	line   int             // of the statement being followed
	// quoted means that the text is a string in the file, as for eval, and has no lines of its own.
	quoted bool
}

// via returns the way to the statement being followed, whose text is source.
func (p *process) via(source string) []approval.Step {
	if p.file == "" {
		return nil
	}
	return append(slices.Clip(p.loaded), approval.Step{File: p.file, Line: p.line, Text: source})
}

// evaluate follows a string that the script runs as code, as eval and trap do.
func (p *process) evaluate(text string, streams Streams) string {
	defer func(was bool) { p.quoted = was }(p.quoted)
	p.quoted = true
	return p.script(text, streams)
}

// script follows text in this shell.
func (p *process) script(text string, streams Streams) (out string) {
	if !p.Spend(len(text)) {
		return ""
	}
	file, err := parse(text)
	if err != nil {
		p.judge.GiveUp(text, err)
	}
	// A shell runs the lines before a syntax error, so they count too.
	if file != nil && !errors.Is(err, ErrLimit) {
		defer func(outer string) { p.text = outer }(p.text)
		p.text = text
		out = p.list(complete(file.Stmts, err), streams)
	}
	return out
}

// complete leaves out the statement that a syntax error may have cut short.
func complete(stmts []*syntax.Stmt, err error) []*syntax.Stmt {
	if err != nil && len(stmts) > 0 {
		return stmts[:len(stmts)-1]
	}
	return stmts
}

// finish judges what the script leaves behind: its traps, and the functions that
// the call's own text defines and never calls, since a later call in the same shell could.
func (p *process) finish() {
	for _, trap := range slices.Clone(p.traps) {
		p.jump = noJump
		p.evaluate(trap, Streams{})
	}
	for _, f := range slices.Clone(p.declared) {
		if !f.called && !p.inProject && f.origin.file == "" {
			p.subshell(func() { p.invoke(f, []string{unknownArgument}, Streams{}) })
		}
	}
}

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

func parse(text string) (*syntax.File, error) {
	if len(text) > maxStatements {
		separators := 0
		for _, c := range []string{";", "&", "|", "\n"} {
			separators += strings.Count(text, c)
		}
		if separators > maxStatements {
			return nil, ErrLimit
		}
	}
	parser := parsers.Get().(*syntax.Parser)
	r := &shallowReader{rest: text}
	file, err := parser.Parse(r, "")
	if r.tooDeep {
		return nil, ErrLimit
	}
	if len(text) < 1<<16 { // a parser keeps the last tree alive
		parsers.Put(parser)
	}
	return file, err
}

// A shallowReader stops the parser before it overflows the stack. The parser
// recurses without limit, and only it can tell a bracket that nests from one
// that is quoted; but it asks for input a little at a time, and each time the
// depth of the stack says exactly how far it has gone.
type shallowReader struct {
	rest    string
	started bool
	tooDeep bool
}

const maxFrames = 4000

func (r *shallowReader) Read(buf []byte) (int, error) {
	var frame [1]uintptr
	if r.started && r.rest != "" && runtime.Callers(maxFrames, frame[:]) > 0 {
		r.tooDeep = true
		return 0, ErrLimit
	}
	r.started = true
	n, err := strings.NewReader(r.rest).Read(buf)
	r.rest = r.rest[n:]
	return n, err
}

// source returns the text of a node.
func (p *process) source(n syntax.Node) string {
	start, end := n.Pos().Offset(), min(n.End().Offset(), uint(len(p.text)))
	return p.text[min(start, end):end]
}
