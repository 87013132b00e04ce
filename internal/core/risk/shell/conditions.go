package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// An outcome is whether a command succeeds, as far as that can be told beforehand.
type outcome int8

const (
	fails    outcome = -1
	unsure   outcome = 0
	succeeds outcome = 1
)

func outcomeOf(holds bool) outcome {
	if holds {
		return succeeds
	}
	return fails
}

// A jump is a break, continue, return or exit that is certain to happen. The
// statements after it are passed over, up to the end of what it leaves.
type jump uint8

const (
	noJump jump = iota
	continues
	breaks
	returns
	exits
)

// selective reports whether only the path that would really be taken is followed.
//
// That is so in a project's files, where "./run.sh test" must not be held for
// what "./run.sh ship" does. The call's own text is judged whole.
func (p *process) selective() bool { return p.inProject || p.file != "" }

// unreached passes over f, which follows code that would not run. In the call's
// own text that code is still judged, but without facts.
func (p *process) unreached(f func()) {
	if !p.selective() {
		p.skipped++
		f()
		p.skipped--
	}
}

// condition follows the commands that an if or a while tests.
func (p *process) condition(stmts []*syntax.Stmt, streams Streams) outcome {
	stranded := p.stranded
	for _, s := range stmts {
		p.statement(s, streams)
	}
	p.stranded = stranded // after "if cd x; then", the cd has succeeded
	return p.status
}

func (p *process) ifClause(c *syntax.IfClause, streams Streams, run func([]*syntax.Stmt)) {
	reached := succeeds // whether the clause now being read is reached
	for ; c != nil; c = c.Else {
		holds := succeeds
		test := func() {
			if len(c.Cond) > 0 {
				holds = p.condition(c.Cond, streams)
			}
		}
		body := func() {
			if holds == fails {
				p.unreached(func() { run(c.Then) })
			} else {
				run(c.Then)
			}
		}
		switch {
		case reached == fails:
			p.unreached(func() { p.branch(func() { test(); run(c.Then) }) })
		case reached == unsure || !p.selective():
			p.branch(func() { test(); body() })
		default:
			if test(); holds == unsure {
				p.branch(body)
			} else {
				body()
			}
		}
		reached = min(reached, -holds)
	}
	p.status = unsure
}

func (p *process) caseClause(c *syntax.CaseClause, run func([]*syntax.Stmt)) {
	var subjects []string // the values that have matched no item yet
	p.each(func() { subjects = append(subjects, strings.Join(p.fields(c.Word), " ")) })
	certain := len(subjects) == 1
	selects := p.selective() && !slices.ContainsFunc(c.Items, func(item *syntax.CaseItem) bool { return item.Op != syntax.Break })
	for _, item := range c.Items {
		var patterns []string
		p.each(func() { patterns = append(patterns, p.fields(item.Patterns...)...) })
		taken := fails
		subjects = slices.DeleteFunc(subjects, func(subject string) bool {
			fits := fails
			for _, pattern := range patterns {
				if p.Spend(len(pattern)) {
					fits = max(fits, matches(pattern, subject))
				}
			}
			taken = max(taken, fits)
			return fits == succeeds
		})
		switch {
		case selects && taken == fails:
		case selects && taken == succeeds && certain:
			run(item.Stmts)
			return
		default:
			certain = false
			p.branch(func() { run(item.Stmts) })
		}
	}
	p.status = unsure
}

// maxRounds bounds the rounds of a loop that are followed one by one.
const maxRounds = 64

// whileClause follows a loop round by round for as long as it is working through
// the script's arguments, and after that as a body that may or may not run.
func (p *process) whileClause(c *syntax.WhileClause, streams Streams, run func([]*syntax.Stmt)) {
	left := func() int {
		args, _ := p.lookup(positional)
		if options, ok := p.lookup(unreadOptions); ok {
			return len(args) + len(options)
		}
		return 2 * len(args)
	}
	for round := 0; p.selective() && round < maxRounds; round++ {
		before := left()
		holds := p.condition(c.Cond, streams)
		if c.Until {
			holds = -holds
		}
		if p.status = unsure; holds == fails {
			return
		} else if holds == unsure {
			break
		}
		run(c.Do)
		if was := p.jump; was == breaks || was == continues {
			if p.jump = noJump; was == breaks {
				return
			}
		}
		if p.jump != noJump {
			return
		} else if left() >= before {
			break
		}
	}
	p.repeat(func() { run(c.Cond); run(c.Do) })
}

// literal reports whether text is certain. A wildcard is not, since it stands for names on disk.
func literal(text string) bool { return word.Known(text) && !strings.ContainsAny(text, "*?[") }

// matches reports whether subject fits the pattern of a case item or of [[ a == b ]].
func matches(pattern, subject string) outcome {
	if pattern == "*" {
		return succeeds
	}
	if !literal(subject) || !word.Known(pattern) || strings.Contains(pattern, "[:") || len(subject) > 256 || len(pattern) > 256 {
		return unsure
	}
	// Here, unlike in a path, * also matches a slash.
	flat := strings.NewReplacer("/", "\x00", "[!", "[^")
	fits, err := path.Match(flat.Replace(pattern), flat.Replace(subject))
	if err != nil {
		return unsure
	}
	return outcomeOf(fits)
}

// test returns the outcome of the test command with these arguments.
func (p *process) test(args []string) outcome {
	switch {
	case len(args) > 1 && len(args) < 5 && args[0] == "!":
		return -p.test(args[1:])
	case len(args) == 2 && word.List("-e -f -d").Has(args[0]):
		// Only what is there now is certain. An earlier command may make what is not.
		if found := p.judge.Entry(p.judge.Join(p.dir(), args[1])); found != approval.EntryAbsent {
			return outcomeOf(args[0] == "-e" || (args[0] == "-d") == (found == approval.EntryFolder))
		}
	case slices.ContainsFunc(args, func(arg string) bool { return !literal(arg) }):
	case len(args) < 2:
		return outcomeOf(strings.Join(args, "") != "")
	case len(args) == 2 && (args[0] == "-z" || args[0] == "-n"):
		return outcomeOf((args[1] == "") == (args[0] == "-z"))
	case len(args) == 3:
		return compare(args[0], args[1], args[2])
	}
	return unsure
}

func compare(left, operator, right string) outcome {
	if word.List("= == !=").Has(operator) {
		return outcomeOf((left == right) == (operator != "!="))
	}
	a, errA := strconv.Atoi(left)
	b, errB := strconv.Atoi(right)
	if errA != nil || errB != nil {
		return unsure
	}
	switch operator {
	case "-eq", "-ne":
		return outcomeOf((a == b) == (operator == "-eq"))
	case "-lt", "-ge":
		return outcomeOf((a < b) == (operator == "-lt"))
	case "-gt", "-le":
		return outcomeOf((a > b) == (operator == "-gt"))
	}
	return unsure
}

// testClause returns the outcome of [[ … ]], and follows the commands inside it.
func (p *process) testClause(e syntax.TestExpr) (result outcome) {
	text := func(e syntax.TestExpr) string {
		if w, ok := e.(*syntax.Word); ok {
			return strings.Join(p.fields(w), " ")
		}
		p.substitutions(e)
		return word.Gap
	}
	p.Nest(func() {
		switch e := e.(type) {
		case *syntax.ParenTest:
			result = p.testClause(e.X)
		case *syntax.UnaryTest:
			if e.Op == syntax.TsNot {
				result = -p.testClause(e.X)
			} else {
				result = p.test([]string{e.Op.String(), text(e.X)})
			}
		case *syntax.BinaryTest:
			switch e.Op {
			case syntax.AndTest:
				result = min(p.testClause(e.X), p.testClause(e.Y))
			case syntax.OrTest:
				result = max(p.testClause(e.X), p.testClause(e.Y))
			case syntax.TsMatch, syntax.TsMatchShort, syntax.TsNoMatch:
				subject := text(e.X)
				if result = matches(text(e.Y), subject); e.Op == syntax.TsNoMatch {
					result = -result
				}
			default:
				result = p.test([]string{text(e.X), e.Op.String(), text(e.Y)})
			}
		default:
			result = p.test([]string{text(e)})
		}
	})
	return result
}

// control notes what a builtin means for the commands after it: whether it
// succeeds, where it jumps to, and which of the shell's options it sets.
func (p *process) control(args []string) {
	p.status = unsure
	switch args[0] {
	case "true", ":":
		p.status = succeeds
	case "false":
		p.status = fails
	case "test":
		p.status = p.test(args[1:])
	case "[":
		p.status = p.test(args[1:max(1, len(args)-1)])
	case "getopts":
		p.status = p.getopts(args[1:])
	case "set":
		p.setOptions(args[1:])
	}
	if p.selective() {
		if i := slices.Index([]string{"", "continue", "break", "return", "exit"}, args[0]); i > 0 {
			p.jump = jump(i)
		}
	}
}

// setOptions reads the options of set, or of a #! line.
func (p *process) setOptions(args []string) {
	for _, arg := range args {
		short := len(arg) > 1 && arg[1] != '-' && (arg[0] == '-' || arg[0] == '+')
		if arg == "errexit" || short && strings.Contains(arg, "e") {
			// As a variable, the option ends with its subshell and is doubted after a branch.
			p.assign(stopsOnError, strconv.FormatBool(!slices.Contains(args, "+o") && arg[0] != '+'))
		}
		p.guarded = p.guarded || arg == "nounset" || short && strings.Contains(arg, "u")
	}
}

// getopts takes the next option from the script's arguments, if they are known.
func (p *process) getopts(args []string) outcome {
	rest, started := p.lookup(unreadOptions)
	if !started {
		rest, started = p.lookup(positional)
	}
	switch {
	case !p.selective() || !started || len(args) != 2 || len(rest) > 0 && !word.Known(rest[0]):
		return unsure
	case len(rest) == 0 || len(rest[0]) < 2 || rest[0][0] != '-':
		p.assign(unreadOptions, rest...)
		return fails
	case len(rest[0]) > 2 || rest[0] == "--": // several options in one word
		return unsure
	}
	letter := rest[0][1:]
	if rest = rest[1:]; strings.Contains(args[0], letter+":") && len(rest) > 0 {
		p.assign("OPTARG", rest[0])
		rest = rest[1:]
	}
	p.assign(args[1], letter)
	p.assign(unreadOptions, rest...)
	return succeeds
}
