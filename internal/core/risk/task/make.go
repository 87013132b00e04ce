package task

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// MakefileNames are the files that make looks for, in order.
const MakefileNames word.List = "GNUmakefile makefile Makefile"

type makefile struct {
	planner
	dir string
	// variables hold text that is expanded at each use.
	variables map[string]string
	// overrides come from the command line, and the file cannot change them.
	overrides map[string]bool
	exported  []string
	rules     map[string][]*rule
	patterns  []*rule
	first     string
	done      map[string]bool
	// assume is what a condition that cannot be worked out is taken to be. With nil, both of its branches are read.
	assume *bool
	// unsure is true once a variable has been set under such a condition.
	unsure bool
}

// A rule is one line of targets, with its recipe.
type rule struct {
	header        approval.Step
	target        string // only kept for a pattern
	prerequisites []string
	recipe        *[]approval.Step // shared by the rules of one line
	stem          string           // only for a static pattern rule, such as "a.o b.o: %.o: %.c"
	assignment    string           // of a variable that holds for this target
}

// Make plans the targets that args name, from the Makefile at file, run in the
// folder dir. An argument such as NAME=value sets a variable. Every prerequisite
// is taken to be out of date.
func Make(file, dir string, args []string, source Source) Plan {
	m := planMake(planner{source: source}, file, dir, args, nil)
	if !m.unsure {
		return m.Plan
	}
	// A variable has one value at a time, so each side of the conditions needs a plan of its own.
	key := func(c Command) string { return fmt.Sprint(c.Text, c.Env) }
	planned := map[string]bool{}
	for _, holds := range []bool{true, false} {
		for _, c := range m.Commands {
			planned[key(c)] = true
		}
		other := planMake(planner{source: source, work: m.work}, file, dir, args, &holds)
		for _, c := range other.Commands {
			if c.Alternative = true; !planned[key(c)] {
				m.Commands = append(m.Commands, c)
			}
		}
		m.work = other.work
	}
	m.spend(0)
	return m.Plan
}

func planMake(p planner, file, dir string, args []string, assume *bool) *makefile {
	m := &makefile{
		planner: p, dir: dir, assume: assume,
		variables: map[string]string{"MAKE": "make", "RM": "rm -f", "CC": "cc", "CXX": "c++", "AR": "ar", "CURDIR": dir, "MAKEFILE_LIST": file, "MAKEFLAGS": ""},
		overrides: map[string]bool{}, rules: map[string][]*rule{}, done: map[string]bool{},
	}
	var goals []string
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok {
			m.variables[name], m.overrides[name], m.exported = value, true, append(m.exported, name)
			m.variables["MAKE"] += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'" // a nested make inherits it
		} else {
			goals = append(goals, arg)
		}
	}
	m.variables["MAKECMDGOALS"] = strings.Join(goals, " ")
	m.read(file)
	if len(goals) == 0 {
		goals = []string{cmp.Or(strings.TrimSpace(m.expand(m.variables[".DEFAULT_GOAL"])), m.first)}
	}
	for _, goal := range goals {
		if !m.build(goal, true) {
			m.Partial = true
		}
	}
	return m
}

// logicalLines splits text into lines, and joins those that end in a backslash.
func logicalLines(file, text string) []approval.Step {
	var lines []approval.Step
	var current strings.Builder
	number, start := 0, 1
	for line := range strings.SplitSeq(text, "\n") {
		if number++; current.Len() > 0 {
			line = strings.TrimLeft(line, " \t")
		}
		if rest, continues := strings.CutSuffix(line, `\`); continues {
			current.WriteString(rest + " ")
			continue
		}
		lines = append(lines, approval.Step{File: file, Line: start, Text: current.String() + line})
		current.Reset()
		start = number + 1
	}
	return lines
}

// A conditional is an ifeq or its kind that has not ended yet.
type conditional struct {
	skipping bool // the lines now being read do not count
	settled  bool // an earlier branch was certainly taken, or the whole is skipped
	unsure   bool // it is not known whether they count
}

func (m *makefile) read(file string) {
	text, ok := m.open(file)
	if !ok {
		return
	}
	lines := logicalLines(file, text)
	var recipe *[]approval.Step
	open := []conditional{{}}
	for i := 0; i < len(lines) && m.spend(0); i++ {
		line, top := lines[i], &open[len(open)-1]
		if rest, isRecipe := strings.CutPrefix(line.Text, "\t"); isRecipe && recipe != nil {
			if line.Text = rest; !top.skipping {
				*recipe = append(*recipe, line)
			}
			continue
		}
		code, _, _ := strings.Cut(line.Text, "#")
		code = strings.TrimSpace(code)
		keyword, rest := firstWord(code)
		switch {
		case code == "":
		case word.List("ifeq ifneq ifdef ifndef").Has(keyword):
			open = append(open, m.branch(conditional{settled: top.skipping, unsure: top.unsure}, code))
		case keyword == "else" && len(open) > 1:
			*top = m.branch(*top, rest)
		case keyword == "endif":
			open = open[:max(1, len(open)-1)]
		case keyword == "define":
			var body []string
			for i++; i < len(lines) && strings.TrimSpace(lines[i].Text) != "endef"; i++ {
				body = append(body, lines[i].Text)
			}
			if name, _ := firstWord(rest); !top.skipping {
				m.variables[strings.TrimRight(name, ":=")] = strings.Join(body, "\n")
			}
		case top.skipping:
		case word.List("include -include sinclude").Has(keyword):
			for name := range strings.FieldsSeq(m.expand(rest)) {
				if !strings.HasSuffix(name, ".d") { // a compiler's list of headers
					for _, file := range m.source.Matching(join(m.dir, name)) {
						m.through(line, func() { m.read(file) })
					}
				}
			}
		default:
			line.Text = code
			recipe = m.statement(line)
			m.unsure = m.unsure || top.unsure && strings.Contains(code, "=")
		}
	}
}

func firstWord(text string) (first, rest string) {
	i := strings.IndexAny(text+" ", " \t(")
	return text[:i], strings.TrimSpace(text[i:])
}

// branch enters the next branch of a conditional. If its condition cannot be
// worked out, both this branch and the next ones are read.
func (m *makefile) branch(c conditional, condition string) conditional {
	if c.settled {
		return conditional{skipping: true, settled: true}
	}
	keyword, rest := firstWord(condition)
	holds, text := true, ""
	switch keyword {
	case "ifdef", "ifndef":
		text = m.plain("$(" + rest + ")")
		holds = (text != "") == (keyword == "ifdef")
	case "ifeq", "ifneq":
		sides := tokens(rest)
		if strings.HasPrefix(rest, "(") {
			sides = arguments(strings.TrimSuffix(rest[1:], ")"))
		}
		if len(sides) != 2 {
			sides = []string{word.Gap, ""}
		}
		left, right := strings.Trim(m.plain(sides[0]), `"'`), strings.Trim(m.plain(sides[1]), `"'`)
		holds, text = (left == right) == (keyword == "ifeq"), left+right
	}
	if !certain(text) && m.assume == nil {
		return conditional{unsure: true}
	} else if !certain(text) {
		holds = *m.assume
	}
	return conditional{skipping: !holds, settled: holds, unsure: c.unsure}
}

// statement reads an assignment or a rule. For a rule, it returns where its recipe goes.
func (m *makefile) statement(line approval.Step) *[]approval.Step {
	i := indexOutside(line.Text, ":=")
	if i < 0 {
		if keyword, names := firstWord(line.Text); keyword == "export" {
			m.exported = append(m.exported, strings.Fields(names)...)
		} else {
			m.Partial = m.Partial || strings.Contains(line.Text, "$(eval")
			m.runNow(m.expand(line.Text), line)
		}
		return nil
	}
	rest := strings.TrimLeft(line.Text[i:], ":")
	if strings.HasPrefix(rest, "=") {
		m.assign(line.Text, line)
		return nil
	}
	targets := fileNames(m.expand(line.Text[:i]))
	r := rule{header: line, recipe: new([]approval.Step)}
	if j := indexOutside(rest, ";="); j >= 0 && rest[j] == '=' {
		r.assignment, rest = rest, ""
	} else if j >= 0 {
		*r.recipe, rest = []approval.Step{{File: line.File, Line: line.Line, Text: strings.TrimSpace(rest[j+1:])}}, rest[:j]
	}
	var pattern string
	if j := indexOutside(rest, ":"); j >= 0 {
		pattern, rest = strings.TrimSpace(m.expand(rest[:j])), rest[j+1:]
	}
	r.prerequisites = fileNames(m.expand(rest))
	for _, target := range targets {
		own := r
		if stem, ok := stemOf(pattern, target); ok {
			own.stem = stem
		}
		if own.target = target; strings.Contains(target, "%") {
			m.patterns = append(m.patterns, &own)
			continue
		}
		m.rules[target] = append(m.rules[target], &own)
		if m.first == "" && target[0] != '.' && r.assignment == "" {
			m.first = target
		}
	}
	return r.recipe
}

// fileNames splits expanded targets or prerequisites. What $(shell …) would print is one unknown word.
func fileNames(text string) []string {
	var b strings.Builder
	for depth, i := 0, 0; i < len(text); i++ {
		switch c := text[i]; {
		case depth == 0 && strings.HasPrefix(text[i:], "$("):
			b.WriteString(word.Gap)
			depth, i = 1, i+1
		case depth == 0:
			b.WriteByte(c)
		case c == '(':
			depth++
		case c == ')':
			depth--
		}
	}
	return strings.Fields(strings.ReplaceAll(b.String(), "|", " "))
}

// assign reads NAME = value, in any of its forms.
func (m *makefile) assign(text string, line approval.Step) {
	left, value, _ := strings.Cut(text, "=")
	left, value = strings.TrimSpace(left), strings.TrimSpace(value)
	words := strings.Fields(m.expand(strings.TrimRight(left, ":?+!")))
	if len(words) == 0 {
		return
	}
	name := words[len(words)-1]
	if slices.Contains(words, "export") {
		m.exported = append(m.exported, name)
	}
	old, defined := m.variables[name]
	if m.overrides[name] && !slices.Contains(words, "override") || !m.spend(len(old)) {
		return
	}
	switch left[len(left)-1] {
	case '?':
		if defined {
			return
		} else if inherited, ok := m.source.Variable(name); ok && inherited != "" {
			value = strings.ReplaceAll(inherited, "$", "$$")
		}
	case '+':
		value = strings.TrimSpace(old + " " + value)
	case '!':
		value = "$(shell " + value + ")"
		fallthrough
	case ':':
		value = m.expand(value)
		m.runNow(value, line)
		value = strings.ReplaceAll(value, "$", "$$")
	}
	m.variables[name] = value
}

// runNow adds the commands of $(shell …) in expanded text, which make runs as it
// reads the file, whatever the target.
func (m *makefile) runNow(text string, line approval.Step) {
	if strings.Contains(text, "$(") {
		m.add(Command{Text: `: "` + text + `"`, Dir: m.dir}, line)
	}
}

// build plans a target, and reports whether there is a rule for it.
func (m *makefile) build(target string, goal bool) bool {
	if m.done[target] || !m.spend(len(target)) {
		return true
	}
	m.done[target] = true
	rules, stem := m.rules[target], ""
	// Patterns that make files, such as %.o, only compile. Those that make tasks, such as deploy-%, matter.
	if !slices.ContainsFunc(rules, func(r *rule) bool { return len(*r.recipe) > 0 }) && (goal || !strings.ContainsAny(target, "./")) {
		for _, r := range m.patterns {
			if s, ok := stemOf(r.target, target); m.spend(0) && ok && (goal || r.target != "%") {
				rules, stem = append(slices.Clip(rules), r), s
			}
		}
	}
	var prerequisites []string
	if slices.ContainsFunc(rules, func(r *rule) bool { return r.assignment != "" }) && m.spend(32*len(m.variables)) {
		defer func(outer map[string]string) { m.variables = outer }(m.variables)
		m.variables = maps.Clone(m.variables)
	}
	for _, r := range rules {
		if stem = cmp.Or(r.stem, stem); r.assignment != "" {
			m.assign(r.assignment, r.header)
		}
	}
	for _, r := range rules {
		for _, name := range r.prerequisites {
			if name = strings.Replace(name, "%", stem, 1); m.spend(len(name)) {
				prerequisites = append(prerequisites, name)
				m.through(r.header, func() { m.build(name, false) })
			}
		}
	}
	// A file that depends on nothing is made only if it is missing, as in ".env: ; cp .env.example .env".
	phony := slices.ContainsFunc(m.rules[".PHONY"], func(r *rule) bool { return slices.Contains(r.prerequisites, target) })
	if len(rules) > 0 && len(prerequisites) == 0 && !phony && !m.Partial && strings.Contains(target, ".") && m.source.Exists(join(m.dir, target)) {
		return true
	}
	m.variables["@"], m.variables["*"], m.variables["^"] = target, stem, strings.Join(prerequisites, " ")
	m.variables["<"] = append(prerequisites, "")[0]
	for _, r := range rules {
		m.addRecipe(*r.recipe)
	}
	return len(rules) > 0
}

func (m *makefile) addRecipe(recipe []approval.Step) {
	if len(recipe) == 0 {
		return
	}
	c := Command{Dir: m.dir}
	for _, name := range m.exported {
		if value, ok := m.variables[name]; m.spend(0) && ok {
			if value = m.expand(value); strings.Contains(value, "$") {
				value = word.Gap
			}
			c.Env = append(c.Env, name+"="+value)
		}
	}
	var whole strings.Builder
	for _, step := range recipe {
		// A variable may expand to several lines, each with its own @ or -.
		for line := range strings.SplitSeq(m.expand(step.Text), "\n") {
			if c.Text = strings.TrimLeft(line, "@-+ \t"); m.rules[".ONESHELL"] == nil {
				m.add(c, step)
			} else {
				whole.WriteString(c.Text + "\n")
			}
		}
	}
	c.Text = whole.String()
	m.add(c, recipe[0])
}

// stemOf returns the part of name that the % in pattern stands for.
func stemOf(pattern, name string) (string, bool) {
	prefix, suffix, wild := strings.Cut(pattern, "%")
	rest, starts := strings.CutPrefix(name, prefix)
	stem, ends := strings.CutSuffix(rest, suffix)
	return stem, starts && ends && (wild || stem == "")
}
