package task_test

import (
	"path"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/core/risk/task"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// oneFile is a project in which every path holds the same text, so that an include is a cycle.
type oneFile string

func (oneFile) Matching(pattern string) []string { return []string{pattern} }
func (oneFile) Exists(string) bool               { return false }
func (f oneFile) Text(string) (string, bool)     { return string(f), true }
func (oneFile) Variable(string) (string, bool)   { return "", false }

func plan(format, text string, args ...string) task.Plan {
	switch file := path.Join("/p", format); format {
	case "Makefile":
		return task.Make(file, "/p", args, oneFile(text))
	case "justfile":
		return task.Just(file, args, oneFile(text))
	case "Taskfile.yml":
		return task.Taskfile(file, args, nil, oneFile(text))
	default:
		p, ok := task.ReadPackage(file, task.Essentials(format, text))
		if !ok || len(args) == 0 {
			return task.Plan{Partial: true}
		} else if format == "composer.json" {
			return p.Compose(args[0], args[1:])
		}
		return p.Run(args[0], args[1:])
	}
}

var examples = []struct{ format, text, args, want string }{
	{"Makefile", "A = $(B)\nB = 1\nC := $(D)x\nD = 2\nt:\n\t@echo $(A) $$HOME $@ $(C)\n", "t", "echo 1 $HOME t ${D}x"},
	{"Makefile", "A ?= 1\nA += 2\nt: u | v\n\t-echo $A $^\nu v:\n\techo $@\n", "", "echo u; echo v; echo 1 2 u v"},
	{"Makefile", "A = 1\nt: A = 2\nt: u\nu:\n\techo $(A)\n", "t", "echo 2"},
	{"Makefile", "A = 1\nt:\n\techo $(A)\n", "t A=3", "echo 3"},
	{"Makefile", "t:\n\t$(MAKE) -C sub u\n", "t A=3", "make 'A=3' -C sub u"},
	{"Makefile", "ifdef CI\nA = ci\nelse ifeq ($(OS),x)\nA = x\nelse\nA = own\nendif\nt:\n\techo $(A)\n", "t", "echo own"},
	{"Makefile", "t:\nifeq ($(shell uname),Linux)\n\ta\nelse\n\tb\nendif\n", "t", "a; b"},
	{"Makefile", "ifeq ($(shell uname),Linux)\nD = a\nelse\nD = b\nendif\nt:\n\tls\n\trm $(D)\n", "t", "ls; rm b; rm a"},
	{"Makefile", "D = a\nifeq ($(shell uname),Linux)\nD = b\nendif\nt:\n\trm $(D)\n", "t", "rm b; rm a"},
	{"Makefile", "clean-a clean-b: clean-%: stop-%\n\trm $*\nstop-b:\n\tstop\n", "clean-b", "stop; rm b"},
	{"justfile", "[unix]\nt:\n  one\n[windows]\nt:\n  two\n", "t", "one; two"},
	{"Taskfile.yml", "vars: {D: a, OUT: './{{.D}}'}\ntasks: {t: 'rm {{.OUT}}'}", "t D=b", "rm ./b"},
	{"Taskfile.yml", "vars: {D: own}\nincludes: {i: {taskfile: i.yml, vars: {D: outer}}}\ntasks: {t: 'rm {{.D}}'}", "i:t", "rm own"},
	{"Taskfile.yml", "x: &x {cmds: [one], deps: [u]}\ny: &y {<<: *x, deps: [v]}\ntasks: {t: {<<: [*y]}, u: no, v: yes}", "t", "yes; one"},
	{"Makefile", "S = a.c b.c\nt:\n\trm $(S:.c=.o) $(addprefix o/,$(S)) $(foreach s,$(S),$(s)~) $(guile x)\n", "t", "rm a.o b.o o/a.c o/b.c a.c~ b.c~ …"},
	{"Makefile", ".ONESHELL:\nt:\n\tcd x\n\trm y\n", "t", "cd x\nrm y\n"},
	{"Makefile", ".DEFAULT_GOAL := b\na:\n\tone\nb: b\n\ttwo\n", "", "two"},
	{"Makefile", "A = $(A)x\nt:\n\techo $(A)\n", "t", "partial"},
	{"Makefile", "a:\n\tone\n", "b", "partial"},
	{"justfile", "d := 'a' / \"b\"\nt x y='2' *z: (u x)\n  @echo {{d}} {{ x }} {{y}} {{z}}\nu v:\n  echo {{v}} {{lowercase(v)}}\n", "t 1", "echo 1 …; echo a/b 1 2 "},
	{"justfile", "a:\n  one\nb:\n  two {{env_var_or_default('X', 'y')}}\n", "b a", "two ${X:-y}; one"},
	{"Taskfile.yml", "tasks:\n  default:\n    aliases: [d]\n    cmds:\n      - {task: u, vars: {A: '1'}}\n      - defer: two\n  u: echo {{.A}} {{.B | default \"2\"}}\n", "d", "echo 1 2; two"},
	{"Taskfile.yml", "tasks: [", "", "partial"},
	{"package.json", `{"scripts": {"prea": "one", "a": "old", "a": "two", "posta": "three", "b": 1}}`, "a x", "one; two 'x'; three"},
	{"composer.json", `{"scripts": {"a": ["@b y", "@putenv A=1"], "b": "@php x"}}`, "a", "php x y"},
}

func TestPlans(t *testing.T) {
	for _, e := range examples {
		p := plan(e.format, e.text, strings.Fields(e.args)...)
		var got []string
		for _, c := range p.Commands {
			got = append(got, word.Show(c.Text))
		}
		if p.Partial {
			got = []string{"partial"}
		}
		if strings.Join(got, "; ") != e.want {
			t.Errorf("%s %s\n%s\n got: %q\nwant: %q", e.format, e.args, e.text, strings.Join(got, "; "), e.want)
		}
	}
}

// twoFiles is a project with a justfile, in which every other path holds the other text.
type twoFiles struct {
	oneFile
	justfile string
}

func (f twoFiles) Text(name string) (string, bool) {
	if path.Base(name) == "justfile" {
		return f.justfile, true
	}
	return f.oneFile.Text(name)
}

func TestRecipesOfTwoFilesAreNotTakenForOne(t *testing.T) {
	// Line 11 of justfile, and line 1 of justfile1.
	source := twoFiles{"u:\n  one\n", "import 'justfile1'" + strings.Repeat("\n", 10) + "t: u\n  two\n"}
	if got := task.Just("/p/justfile", []string{"t"}, source).Commands; len(got) != 2 {
		t.Errorf("planned %+v, want both recipes", got)
	}
}

func TestRowsStayOnTheMachineHoweverTheTableIsQuoted(t *testing.T) {
	for _, table := range []string{"users", `"public"."users" ("name")`, "`users`"} {
		if got := task.Essentials("seed.sql", "INSERT INTO "+table+" VALUES ('ana');"); got != "INSERT INTO "+table+" VALUES ('');" {
			t.Errorf("got %s", got)
		}
	}
}

func FuzzPlans(f *testing.F) {
	for _, e := range examples {
		f.Add(e.text, e.args)
	}
	f.Fuzz(func(t *testing.T, text, args string) {
		for _, format := range []string{"Makefile", "justfile", "Taskfile.yml", "package.json", "composer.json"} {
			size := 0
			for _, c := range plan(format, text, strings.Fields(args)...).Commands {
				if size += len(c.Text); len(c.Via) == 0 {
					t.Errorf("%s: %q comes from no line", format, c.Text)
				}
			}
			if size > 4<<20 {
				t.Errorf("%s: the plan has %d bytes", format, size)
			}
		}
	})
}
