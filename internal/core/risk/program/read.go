package program

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// Read matches a command line against the table.
func (t Table) Read(argv []string) *Use {
	name, row := find(builtIn(), argv[0])
	u := read(name, row, argv[1:])
	// What a built-in row hands on to another command is always followed, so
	// that a team's rule for docker cannot hide "docker exec db dropdb shop".
	if len(t.custom) == 0 || u.Does().Wraps() || row != nil && reserved(row) {
		return u
	}
	name, custom := find(t.custom, argv[0])
	if custom == nil {
		return u
	}
	if own := read(name, custom, argv[1:]); own.Listed || !u.Listed {
		own.Custom = true
		return own
	}
	return u
}

// unlisted is the row of a program that is in no table. Nothing says which of
// its letters are options, so -abc stays whole.
var unlisted = Program{OneDash: true}

// maxGuesses is how many unknown options before a subcommand are tried as taking a value.
const maxGuesses = 4

func read(name string, row *Program, args []string) *Use {
	if row == nil {
		row = &unlisted
	}
	u := walk(name, row, args)
	// No row lists every option. If "npm --loglevel warn publish" matches no rule,
	// then "warn" may be a value, and that reading counts if it finds harm.
	for guess, n := u, 0; n < maxGuesses && len(row.Rules)+len(row.Shared) > 0 && !u.needsAttention(); n++ {
		option := guess.doubtfulOption()
		if option == "" {
			break
		}
		wider := *row
		wider.Valued = join(row.Valued, word.List(option))
		row = &wider
		if guess = walk(name, row, args); guess.Rule != nil && guess.needsAttention() {
			return guess
		}
	}
	return u
}

// needsAttention reports whether the command does harm, or runs something that may.
func (u *Use) needsAttention() bool { return u.does.Harmful() || u.does.Wraps() || u.Reader == Console }

// doubtfulOption returns the option straight before the operand that should
// have been a subcommand, if no rule knew that operand.
func (u *Use) doubtfulOption() string {
	at := len(u.rows) - 1
	if u.Rule != nil && u.Rule.When != "*" || at+1 >= len(u.Operands) {
		return ""
	}
	for _, o := range slices.Backward(u.Options) {
		if o.position == u.positions[at]-1 && o.Value == "" {
			return o.Name
		}
	}
	return ""
}

// walk splits the arguments into options and operands, descending into the
// subcommands that have rows, and then finds the rule that applies.
func walk(name string, row *Program, args []string) *Use {
	u := &Use{Program: row, Name: name, args: args, Dashes: -1, Listed: true}
	u.rows = append(u.rowSpace[:0], row)
	u.parse()
	for depth, row := range slices.Backward(u.rows) {
		for _, rules := range [...][]Rule{row.Rules, row.Shared} {
			for i := range rules {
				if used, ok := u.matches(rules[i], depth); ok {
					u.Row, u.Rule = row, &rules[i]
					return u.settle(u.Rule.Does, used)
				}
			}
		}
		if row.Else != 0 {
			u.Row = row
			return u.settle(row.Else, depth)
		}
	}
	u.Listed = false
	return u.settle(ByVerbs, 0)
}

// settle records what the command does, given that the rule took some operands.
func (u *Use) settle(does Does, used int) *Use {
	u.does, u.Effect, u.Reader, u.Rest = does|u.Traits, does.Effect(), does.Reader(), u.Operands[used:]
	end := u.end(used)
	u.Tail = u.args[end:]
	if does.Wraps() {
		u.Options = slices.DeleteFunc(u.Options, func(o Option) bool { return o.position >= end })
	}
	return u
}

// end returns the position of the operand after the first n.
func (u *Use) end(n int) int {
	if n < len(u.positions) {
		return u.positions[n]
	}
	return len(u.args)
}

func (u *Use) takesValue(option string) bool {
	if u.Valued.Has(option) {
		return true
	}
	for depth, row := range slices.Backward(u.rows) {
		if row.Leading.Has(option) {
			return len(u.Operands) == depth
		}
	}
	return u.Chdir.Has(option) || u.Output.Has(option) || u.Empties.Has(option) || u.Code.Has(option) || u.Script.Has(option) || u.Host.Has(option)
}

// maxCluster is more letters than any program has options.
const maxCluster = 128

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
			u.descend(arg)
			u.Operands, u.positions = append(u.Operands, arg), append(u.positions, i)
		case arg == "--":
			u.Dashes = len(u.Operands)
		case arg[1] == '-' || u.OneDash || len(arg) > 2 && u.takesValue(arg):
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

// descend enters the row of the subcommand that operand names, if there is one.
func (u *Use) descend(operand string) {
	if len(u.Operands) >= len(u.rows) {
		return // an earlier operand named no subcommand
	}
	for i := range u.Commands {
		if sub := &u.Commands[i]; sub.Names.Matches(operand) {
			u.rows, u.Program = append(u.rows, sub), u.extended(sub)
			return
		}
	}
}

// matches reports whether the rule applies to the operands from the given one
// on, and how many are used up once it has.
func (u *Use) matches(rule Rule, from int) (used int, ok bool) {
	used = from
	skipping := false
	for term := range strings.SplitSeq(string(rule.When), " ") {
		switch {
		case isOptionTerm(term):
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
	if rule.Does.Wraps() {
		end = u.end(used)
	}
	for term := range strings.SplitSeq(string(rule.When), " ") {
		if !isOptionTerm(term) {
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

func isOptionTerm(term string) bool { return term[0] == '-' || term[0] == '!' }

func oneOf(alternatives, s string) bool {
	for pattern := range strings.SplitSeq(alternatives, "|") {
		if word.Match(pattern, s) {
			return true
		}
	}
	return false
}
