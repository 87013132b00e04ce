package risk

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/internal/risk/word"
)

const decidingCommands word.List = "approve reject skip edit reopen decide decision inbox"

func (s *survey) query(text string) {
	s.source = text
	s.add(hides, "effect.unparsed", "")
}

// script judges lists and pipelines of literal commands. All else is opaque.
func (s *survey) script(text string) {
	s.source = text
	if len(text) > 1<<16 {
		s.add(hides, "effect.unparsed", "")
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		s.add(hides, "effect.unparsed", "")
		return
	}
	cfg := &expand.Config{Env: expand.FuncEnviron(func(name string) string {
		if name == "HOME" {
			return s.places.Home
		}
		return word.Variable(name)
	})}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Redirect:
			if name, _ := expand.Literal(cfg, n.Word); n.Op == syntax.RdrIn {
				s.readFile(name)
			} else if n.Op != syntax.DplOut && n.Hdoc == nil {
				s.writeFile(name, replace)
			}
		case *syntax.ProcSubst:
			s.add(hides, "effect.unparsed", "")
		case *syntax.CallExpr:
			s.source = text[n.Pos().Offset():n.End().Offset()]
			if strings.ContainsAny(s.source, "`(") || len(n.Args) == 0 {
				s.add(hides, "effect.unparsed", "")
			} else if argv, err := expand.Fields(cfg, n.Args...); err != nil || len(argv) == 0 {
				s.add(hides, "effect.unparsed", "")
			} else {
				s.command(argv)
			}
		}
		return true
	})
}

func (s *survey) command(argv []string) {
	s.distinguish(argv...)
	line, args := strings.Join(argv, " "), argv[1:]
	operands := slices.DeleteFunc(slices.Clone(args), func(a string) bool { return strings.HasPrefix(a, "-") })
	switch name := path.Base(argv[0]); {
	case name == "sudo" && len(args) > 0:
		s.command(args)
	case word.List("sh bash").Has(name) && len(args) == 2 && args[0] == "-c":
		s.script(args[1])
	case name == "cd" && len(args) == 1:
		s.dir = s.resolve(args[0]).Path
	case name == "rm":
		for _, file := range operands {
			s.deleteFile(file, len(operands) < len(args))
		}
	case name == "fermata" && decidingCommands.HasAny(args):
		s.forbid("effect.gate_command", line)
	case word.List("cat head tail grep wc").Has(name):
		for _, file := range operands {
			s.readFile(file)
		}
	case word.List("ls echo printf pwd true false sleep exit").Has(name),
		name == "git" && len(args) > 0 && word.List("status log diff show").Has(args[0]):
		s.add(reads, "effect.verb_read", line)
	case name == "touch", name == "mkdir":
		for _, file := range operands {
			s.writeFile(file, create)
		}
	case name == "git" && len(args) == 3 && args[0] == "reset" && args[1] == "--hard":
		s.add(destroys, KeyGitResetHard, s.dir, args[2])
	default:
		s.add(hides, "effect.run_unknown", line)
	}
}
