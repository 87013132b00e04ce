package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A value is a variable's elements: one, unless it is an array.
type value []string

// A variable holds every value that it may have at this point. With none, the
// script has not set it.
type variable []value

// maxValues is the most values that a variable keeps before it counts as unknown.
const maxValues = 12

// The state of a shell is kept as variables too, under names that no script can write.
const (
	workingFolder = ".dir"
	folderStack   = ".stack"
	positional    = "@"
	unreadOptions = ".getopts" // the arguments that getopts has yet to read
	stopsOnError  = ".errexit"
)

const unknownArgument = word.Gap

// A change records what a variable held before, so that it can be taken back.
type change struct {
	name string
	old  variable
}

func (p *process) store(name string, v variable) {
	p.journal = append(p.journal, change{name, p.vars[name]})
	p.vars[name] = v
}

func (p *process) set(name string, elements ...string) {
	v := variable{elements}
	if p.picks != nil && p.picks.again {
		v = p.union(p.vars[name], v)
	}
	p.store(name, v)
}

func (p *process) union(a, b variable) variable {
	all := slices.Clip(a)
	for _, v := range b {
		p.Spend(len(v) * len(all))
		if !slices.ContainsFunc(all, func(have value) bool { return slices.Equal(have, v) }) {
			all = append(all, v)
		}
	}
	if len(all) > maxValues {
		return variable{{word.Gap}}
	}
	return all
}

func (p *process) export(name string) {
	if p.Spend(len(p.exported)) && !slices.Contains(p.exported, name) {
		p.exported = append(p.exported, name)
	}
}

// subshell calls f and then takes back what it changed.
func (p *process) subshell(f func()) {
	mark, exported := len(p.journal), len(p.exported)
	stranded, jump := p.stranded, p.jump
	p.branches++
	f()
	p.branches--
	p.stranded, p.jump, p.status = stranded, jump, unsure
	for _, c := range slices.Backward(p.journal[mark:]) {
		p.vars[c.name] = c.old
	}
	p.journal, p.exported = p.journal[:mark], p.exported[:exported]
}

// branch calls f, which may or may not really run.
func (p *process) branch(f func()) {
	mark, jump := len(p.journal), p.jump
	p.branches++
	f()
	p.branches--
	p.jump, p.status = jump, unsure
	p.doubt(mark)
}

// doubt gives each variable changed since mark its value from then as well.
func (p *process) doubt(mark int) {
	if mark == len(p.journal) {
		return
	}
	seen := map[string]bool{}
	for _, c := range p.journal[mark:] {
		if p.Spend(0) && !seen[c.name] {
			seen[c.name] = true
			if len(c.old) == 0 && c.name == stopsOnError {
				c.old = variable{{"false"}}
			} else if len(c.old) == 0 && p.selective() && syntax.ValidName(c.name) {
				c.old = variable{{word.Variable(c.name)}} // a test of it must not take the new value for certain
			}
			p.store(c.name, p.union(c.old, p.vars[c.name]))
		}
	}
}

// picks are the values chosen, for one reading of a command, among those that
// its variables may have.
type picks struct {
	chosen []pick
	again  bool // an earlier reading's assignments must be kept
}

type pick struct {
	name  string
	among variable
	index int
}

// each calls f for every combination of values of the variables that f reads.
func (p *process) each(f func()) {
	outer := p.picks
	p.picks = &picks{again: outer != nil && outer.again}
	status, jump, before := unsure, p.jump, p.jump
	for first, more := true, true; more && p.Spend(0); first, more = false, p.picks.next() {
		p.jump = before
		f()
		// An outcome or a jump is certain only if every reading agrees on it.
		if first {
			status, jump = p.status, p.jump
		} else if status != p.status || jump != p.jump {
			status, jump = unsure, before
		}
	}
	p.picks, p.status, p.jump = outer, status, jump
}

func (ps *picks) next() bool {
	ps.again = true
	for i := range ps.chosen {
		c := &ps.chosen[i]
		if c.index++; c.index < len(c.among) {
			return true
		}
		c.index = 0
	}
	return false
}

// lookup returns a variable's value in the current reading, if the script set it.
func (p *process) lookup(name string) (value, bool) {
	v := p.vars[name]
	if p.picks != nil {
		for _, c := range p.picks.chosen {
			if c.name == name {
				return c.among[c.index], true
			}
		}
		// A variable that the command itself changes is pinned too, so that
		// every reading starts from the same value.
		if len(v) > 1 || len(v) == 1 && len(p.picks.chosen) < maxValues {
			p.Spend(len(p.picks.chosen))
			p.picks.chosen = append(p.picks.chosen, pick{name: name, among: v})
		}
	}
	if len(v) == 0 {
		return nil, false
	}
	return v[0], true
}

// assign sets a variable so that the rest of this command sees it.
func (p *process) assign(name string, elements ...string) {
	p.set(name, elements...)
	if p.picks != nil && !p.picks.again {
		p.picks.chosen = slices.DeleteFunc(p.picks.chosen, func(c pick) bool { return c.name == name && len(c.among) == 1 })
	}
}

func (p *process) dir() string {
	v, _ := p.lookup(workingFolder)
	return v[0]
}

// get returns a variable's elements, whether or not the script set it.
func (p *process) get(name string) (v value, set bool) {
	if name == "*" {
		name = positional
	}
	if v, ok := p.lookup(name); ok {
		return v, true
	}
	if name == "#" && p.selective() {
		if args, known := p.lookup(positional); known && literal(strings.Join(args, "")) {
			return value{strconv.Itoa(len(args))}, true
		}
	}
	switch name {
	case "PWD":
		return value{p.dir()}, true
	case "TMPDIR":
		return value{"/tmp"}, true
	case "RUNNER_TEMP":
		return value{place.Temp}, true
	case "0", "BASH_SOURCE":
		return value{cmp.Or(p.file, "bash")}, true
	case "$", "!", "?", "#", "RANDOM", "SECONDS", "BASHPID", "PPID", "UID", "LINENO", "PIPESTATUS", "EPOCHSECONDS":
		return value{word.Number}, true
	case positional, "-":
		return value{unknownArgument}, false
	}
	if strings.Trim(name, "0123456789") != "" {
		if text, ok := p.judge.Variable(name); ok && (text != "" || p.selective() && !p.guarded) {
			return value{text}, true
		}
		return value{word.Variable(name)}, false
	}
	args, known := p.lookup(positional)
	if !known || len(name) > 1 {
		return value{unknownArgument}, false
	}
	if i := int(name[0] - '1'); i < len(args) {
		return args[i : i+1], true
	}
	if slices.Contains(args, unknownArgument) { // it may be any number of words
		return value{unknownArgument}, false
	}
	return value{""}, true
}

func (p *process) environment() []string {
	var env []string
	for _, name := range p.exported {
		if v, ok := p.lookup(name); ok && len(v) == 1 && p.Spend(len(v[0])) {
			env = append(env, name+"="+v[0])
		}
	}
	return env
}
