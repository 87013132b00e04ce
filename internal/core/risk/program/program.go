// Package program knows what command-line programs do.
//
// The knowledge is in tables, one file for each family of programs. To add a
// program, add a row; to add a family, add a file and a line to [families].
package program

import (
	"slices"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A Program is a row of a table.
type Program struct {
	Names word.List
	// Valued are the options that take a value. Those in Chdir and Output do too.
	Valued word.List
	// Chdir are the options that name the folder to work in.
	Chdir word.List
	// Output are the options that name a file to write.
	Output word.List
	// Dry are the options, besides --dry-run, that make it a rehearsal.
	Dry word.List
	// OneDash means that -abc is one option, not three.
	OneDash bool
	// Remote means that it acts on other systems, so its arguments can name an environment.
	Remote bool
	// Rules are tried in order, and Else applies if none matches.
	Rules []Rule
	Else  Does
}

// A Rule says what a program does when its arguments match a pattern.
//
// A pattern is terms between spaces, and a term is alternatives between bars,
// in which * stands for any text. A term that starts with - needs one of those
// options, anywhere (-o=json needs that value); with !- it needs none of them.
// Other terms match the operands in order from the first, and ... passes over
// any number of operands.
type Rule struct {
	When string
	Does Does
}

var families = [...]func() []Program{
	files, wrappers, system, git, development, containers, infrastructure, clouds, databases, services,
}

var index = sync.OnceValue(func() map[string]*Program {
	byName := make(map[string]*Program, 1024)
	for _, family := range families {
		rows := family()
		for i := range rows {
			for name := range strings.SplitSeq(string(rows[i].Names), " ") {
				byName[name] = &rows[i]
			}
		}
	}
	return byName
})

// Name returns the name by which the tables know the program at path.
func Name(path string) string {
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
	if i := strings.LastIndexByte(name, '@'); i > 0 { // as package runners write a version
		name = name[:i]
	}
	if index()[name] != nil {
		return name
	}
	stem, _, _ := strings.Cut(name, ".")
	if plain := strings.TrimRight(name, "0123456789.-"); index()[plain] != nil { // python3.12
		return plain
	} else if stem == "mkfs" || stem == "fsck" {
		return stem
	}
	return name
}

// A Use is a command line, read by its program's row.
type Use struct {
	*Program
	Name string
	Does Does
	// Listed is false for a program that is in no table.
	Listed bool
	// Operands are the arguments that are not options. Rest are those after
	// the ones that the rule matched.
	Operands, Rest []string
	// Tail is the command line from the first of Rest on: what a wrapper runs.
	Tail []string
	// Dashes is how many of Operands stand before a "--", or -1 without one.
	Dashes  int
	Options []Option

	args      []string
	positions []int // of Operands in args
}

// An Option is one option of a command line, with its value if it has one.
type Option struct {
	Name, Value string
	position    int
}

var unlisted = Program{Else: ByVerbs}

// Read matches a command line against the tables.
func Read(argv []string) *Use {
	u := &Use{Name: Name(argv[0]), args: argv[1:], Dashes: -1}
	if u.Program, u.Listed = index()[u.Name]; !u.Listed {
		u.Program = &unlisted
	}
	u.parse()
	for _, rule := range u.Rules {
		if used, ok := u.matches(rule); ok {
			return u.settle(rule.Does, used)
		}
	}
	return u.settle(u.Else, 0)
}

func (u *Use) settle(does Does, used int) *Use {
	u.Does, u.Rest = does, u.Operands[used:]
	end := u.end(used)
	u.Tail = u.args[end:]
	if does.wraps() {
		u.Options = slices.DeleteFunc(u.Options, func(o Option) bool { return o.position >= end })
	}
	return u
}

// Own returns the arguments that are the program's own, and not a wrapped command's.
func (u *Use) Own() []string {
	if u.Does.wraps() {
		return u.args[:len(u.args)-len(u.Tail)]
	}
	return u.args
}

// Matched returns the last operand that the rule matched.
func (u *Use) Matched() string {
	if n := len(u.Operands) - len(u.Rest); n > 0 {
		return u.Operands[n-1]
	}
	return ""
}

// First returns the first operand, which is often a subcommand.
func (u *Use) First() string {
	if len(u.Operands) > 0 {
		return u.Operands[0]
	}
	return ""
}

// end returns the position of the operand after the first n.
func (u *Use) end(n int) int {
	if n < len(u.positions) {
		return u.positions[n]
	}
	return len(u.args)
}

func (u *Use) takesValue(option string) bool {
	return u.Valued.Has(option) || u.Chdir.Has(option) || u.Output.Has(option)
}

func (u *Use) parse() {
	u.Operands, u.positions = make([]string, 0, len(u.args)), make([]int, 0, len(u.args))
	for i := 0; i < len(u.args); i++ {
		arg, at := u.args[i], i
		next := func() string {
			if i++; i < len(u.args) {
				return u.args[i]
			}
			return ""
		}
		switch {
		case u.Dashes >= 0 || len(arg) < 2 || arg[0] != '-':
			u.Operands, u.positions = append(u.Operands, arg), append(u.positions, i)
		case arg == "--":
			u.Dashes = len(u.Operands)
		case arg[1] == '-' || u.OneDash || !u.Listed || len(arg) > 2 && u.takesValue(arg):
			name, value, joined := strings.Cut(arg, "=")
			if !joined && u.takesValue(name) {
				value = next()
			}
			u.Options = append(u.Options, Option{name, value, at})
		default:
			for j := 1; j < min(len(arg), maxCluster); j++ {
				o := Option{Name: "-" + arg[j:j+1], position: at}
				if u.takesValue(o.Name) {
					if o.Value = strings.TrimPrefix(arg[j+1:], "="); j+1 == len(arg) {
						o.Value = next()
					}
					j = len(arg)
				}
				u.Options = append(u.Options, o)
			}
		}
	}
}

// maxCluster is more letters than any program has options.
const maxCluster = 128

// matches reports whether the rule applies, and how many operands it takes.
func (u *Use) matches(rule Rule) (used int, ok bool) {
	skipping := false
	for term := range strings.SplitSeq(rule.When, " ") {
		switch {
		case term[0] == '-' || term[0] == '!':
		case term == "...":
			skipping = true
		default:
			for skipping && used < len(u.Operands) && !oneOf(term, u.Operands[used]) {
				used++
			}
			if used == len(u.Operands) || !oneOf(term, u.Operands[used]) {
				return 0, false
			}
			used, skipping = used+1, false
		}
	}
	end := len(u.args)
	if rule.Does.wraps() {
		end = u.end(used)
	}
	for term := range strings.SplitSeq(rule.When, " ") {
		if term[0] != '-' && term[0] != '!' {
			continue
		}
		options, negated := strings.CutPrefix(term, "!")
		if negated == slices.ContainsFunc(u.Options, func(o Option) bool {
			return o.position < end && (oneOf(options, o.Name) || strings.Contains(options, "=") && oneOf(options, o.Name+"="+o.Value))
		}) {
			return 0, false
		}
	}
	return used, true
}

func oneOf(alternatives, s string) bool {
	for pattern := range strings.SplitSeq(alternatives, "|") {
		if word.Match(pattern, s) {
			return true
		}
	}
	return false
}

// Has reports whether one of the options is given.
func (u *Use) Has(names word.List) bool {
	return slices.ContainsFunc(u.Options, func(o Option) bool { return names.Matches(o.Name) })
}

// Values returns the values given to the options, in order.
func (u *Use) Values(names word.List) []string {
	var values []string
	for _, o := range u.Options {
		if names.Has(o.Name) {
			values = append(values, o.Value)
		}
	}
	return values
}

// Value returns the last value given to one of the options.
func (u *Use) Value(names word.List) string {
	for _, o := range slices.Backward(u.Options) {
		if names.Has(o.Name) {
			return o.Value
		}
	}
	return ""
}

// Rehearses reports whether the command only says what it would do, or prints its help.
func (u *Use) Rehearses() bool {
	dry := false
	for _, o := range u.Options {
		switch {
		case word.List("--dry-run --dryrun -dry-run --dry_run --what-if").Has(o.Name), u.Dry.Has(o.Name):
			dry = word.List("true client server 1").Has(o.Value) || o.Value == "" && !strings.HasSuffix(u.args[o.position], "=")
		case word.List("--no-dry-run --no-dryrun").Has(o.Name):
			dry = false
		case word.List("--help -help").Has(o.Name) || len(u.args) == 1 && word.List("--version -version").Has(o.Name):
			// After an option that the row does not know, it may be that option's value.
			if o.Value == "" && (o.position == 0 || !strings.HasPrefix(u.args[o.position-1], "-")) {
				return true
			}
		}
	}
	return dry
}
