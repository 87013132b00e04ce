package risk

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// This file connects the analysis to package shell, which walks a script and reports what it would do.

// walk returns the walker, whose budget all parts of the call share.
func (s *state) walk() *shell.Walker {
	if s.walker == nil {
		s.walker = shell.NewWalker(judge{s}, len(s.call.Parameters))
	}
	return s.walker
}

// script judges shell text that a new shell runs, and returns what it would print.
func (s *state) script(text string, c shell.Command) string {
	defer s.leave(s.scope)
	s.outer = cmp.Or(s.outer, s.source)
	c.Dir, c.Then, s.entered, s.sqlFile = s.dir, nil, s.via, nil
	return s.walk().Run(text, s.places.Home, c)
}

// judge answers the shell walker.
type judge struct{ *state }

func (j judge) Join(dir, name string) string { return j.places.Join(dir, name) }

func (j judge) Assign(name, value string) { j.distinguish("=", name, value) }

func (j judge) GiveUp(text string, err error) {
	defer j.leave(j.scope)
	j.source = cmp.Or(text, j.source)
	if errors.Is(err, shell.ErrLimit) {
		j.add(hides, "effect.too_complex", "")
	} else if !j.alsoPowerShell || j.outer != "" { // a POSIX shell would stop at text that is valid PowerShell
		j.add(hides, "effect.unparsed", "", err.Error())
	}
	j.mentionsDeciding(text)
}

func (j judge) Open(f shell.File) string {
	defer j.leave(j.scope)
	j.dir, j.source, j.captured = f.Dir, f.Source, true
	j.at(f.Via)
	switch f.Mode {
	case shell.Write:
		j.store(f.Name, f.Content, replace)
	case shell.Append:
		j.store(f.Name, f.Content, extend)
	case shell.Load:
		j.noteEnvFile(j.resolve(f.Name))
		// Loading the project's settings shows them to nobody.
		if p := j.resolve(f.Name); p.Gate() || p.Secret() && j.environmentOf(path.Base(p.Path)) > approval.Dev {
			j.guardRead(p)
		} else {
			j.add(effectKind{action: approval.Read, opaque: !word.Known(path.Base(p.Path))}, "effect.load_script", j.label(p))
		}
	default:
		j.readFile(f.Name)
	}
	return j.content(f.Name)
}

func (j judge) Run(c shell.Command) string {
	defer j.leave(j.scope)
	j.dir, j.source, j.captured = c.Dir, c.Source, c.Captured
	if j.at(c.Via); j.onlyPowerShell(c) {
		return word.Gap
	}
	out := j.command(c)
	if !c.Captured {
		j.printed(out)
	}
	return out
}

// maxVariables is how many of the agent's variables one call may ask about.
const maxVariables = 128

func (j judge) Variable(name string) (string, bool) {
	if j.host != "" || word.SecretVariable(name) || !place.OnDisk(j.places.Cwd) {
		return "", false
	}
	q := approval.Question{Kind: approval.FactVariable, Args: []string{name}}
	if _, asked := j.facts[keyOf(q)]; !asked {
		if j.askedVariables++; j.askedVariables > maxVariables {
			return "", false
		}
	}
	fact, ok := j.ask(q)
	if !ok {
		return "", false
	}
	value := strings.Join(fact.Values, "")
	j.hasValues, j.hasUnset = j.hasValues || value != "", j.hasUnset || value == ""
	return value, j.variables == emptyValues || j.variables == agentValues && value != ""
}

func (j judge) Script(file string) (string, bool) {
	text, ok := j.text(file)
	if j.walker != j.projectWalker && j.variables == unknownValues {
		// A file could set the call's variables to harmless values, so it waits for [state.reread].
		j.loadsScript = j.loadsScript || ok
		return "", false
	}
	if p := j.places.Resolve("/", file); !ok && !p.Installed() && !p.Secret() {
		j.doubts++
	}
	return text, ok
}

func (j judge) Entry(file string) approval.EntryType {
	if fact, ok := j.look(approval.FactEntry, file); ok && !place.Wild(file) && !j.changedEarlier(file, true) {
		return fact.Type
	}
	return approval.EntryAbsent
}

// Missing reports whether the facts say that there is no folder at dir, and
// the call has not made one. A cd to it may then fail.
func (j judge) Missing(dir string) bool {
	if dir == j.places.Root || dir == j.places.Cwd || strings.HasPrefix(dir, place.Temp) || !word.Known(dir) || place.Wild(dir) ||
		slices.ContainsFunc(j.made, func(made string) bool { return place.Within(made, dir) }) {
		return false
	}
	fact, ok := j.look(approval.FactEntry, dir)
	return ok && fact.Type != approval.EntryFolder
}
