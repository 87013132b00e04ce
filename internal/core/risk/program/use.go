package program

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A Use is a command line, read by its program's row.
type Use struct {
	// Program has the options of the program and of its subcommand together.
	*Program
	Name string
	// Effect and Reader are the parts of what the row says it does. Either may be 0.
	Effect, Reader Does
	// Listed is false if no row says what it does.
	Listed bool
	// Custom is true if the row is from the settings.
	Custom bool
	// Row is the row that decided, and Rule its rule, or nil if its Else applied.
	Row  *Program
	Rule *Rule

	// Operands are the arguments that are not options. Rest are those after
	// the ones that the rule matched.
	Operands, Rest []string
	// Tail is the command line from the first of Rest on: what a wrapper runs.
	Tail []string
	// Dashes is how many of Operands stand before a "--", or -1 without one.
	Dashes  int
	Options []Option

	does      Does
	args      []string
	positions []int       // of Operands in args
	rows      []*Program  // the program's row, and then those of its subcommands
	rowSpace  [3]*Program // saves rows an allocation
}

// An Option is one option of a command line, with its value if it has one.
type Option struct {
	Name, Value string
	position    int
}

// Does returns the effect, the reader and the traits together.
func (u *Use) Does() Does { return u.does }

// Rows returns the program's row, followed by those of its subcommands.
func (u *Use) Rows() []*Program { return u.rows }

// Is reports whether the command has one of the traits.
func (u *Use) Is(traits Does) bool { return u.does&traits != 0 }

// AsTasks returns the same command as a task runner's, whose operands all name tasks.
func (u *Use) AsTasks() *Use {
	tasks, depth := *u, slices.Index(u.rows, u.Row)
	if u.Rule == nil && depth > 0 {
		depth-- // the row that decided is the task's own
	}
	return tasks.settle(RunsTasks, depth)
}

// Own returns the arguments that are the program's own, and not a wrapped command's.
func (u *Use) Own() []string {
	if u.does.Wraps() {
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

// Given returns those of Rest that have the role.
func (u *Use) Given(role Role) []string {
	if u.Roles == "" && role == File {
		return u.Rest
	}
	if !u.Roles.Has(string(role)) {
		return nil
	}
	var found []string
	roles := strings.Fields(string(u.Roles))
	for i, operand := range u.Rest {
		if Role(roles[min(i, len(roles)-1)]) == role {
			found = append(found, operand)
		}
	}
	return found
}

// Outputs returns the files that the command's options and operands tell it to replace.
func (u *Use) Outputs() []string { return append(u.Values(u.Output), u.Given(Output)...) }

// Snippets returns the code or queries in the command's options and operands.
func (u *Use) Snippets() []string {
	// An option after "--" is for the program behind this one, as in "dbshell -- -c QUERY".
	operands := slices.DeleteFunc(u.Given(Code), func(s string) bool { return strings.HasPrefix(s, "-") && !strings.ContainsAny(s, " \n") })
	return append(u.Values(u.Code), operands...)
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
