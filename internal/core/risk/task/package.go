package task

import (
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// members calls f with each member of a JSON object and the offset of its value.
// It reports whether the text is such an object. Package managers let a later
// member replace an earlier one of the same name, so that is no error here.
func members(text string, f func(name, value string, offset int)) bool {
	d := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return false
	}
	for d.PeekKind() == '"' {
		token, err := d.ReadToken()
		if err != nil {
			return false
		}
		name := token.String()
		value, err := d.ReadValue()
		if err != nil {
			return false
		}
		f(name, string(value), int(d.InputOffset())-len(value))
	}
	return d.PeekKind() == '}'
}

// keepMembers returns a JSON object with only the named members, each on the line where it was.
func keepMembers(text string, names word.List) string {
	var b strings.Builder
	done, separator := 0, "{"
	ok := members(text, func(name, value string, offset int) {
		if names.Has(name) {
			b.WriteString(separator + strings.Repeat("\n", strings.Count(text[done:offset], "\n")) + `"` + name + `":` + value)
			done, separator = offset+len(value), ","
		}
	})
	if !ok {
		return ""
	} else if b.Len() == 0 {
		return "{}"
	}
	return b.String() + "}"
}

// A Package is a package.json or a composer.json.
type Package struct {
	File string
	Name string
	// Workspaces are the patterns of its workspaces' folders.
	Workspaces []string
	scripts    map[string]script
}

type script struct {
	commands []string // one, unless Composer is given a list
	line     int
}

// ReadPackage reads the text of the package.json or composer.json at file.
func ReadPackage(file, text string) (*Package, bool) {
	p := &Package{File: file, scripts: map[string]script{}}
	// A member of another type than expected is left out, as the package managers do.
	ok := members(text, func(name, value string, offset int) {
		switch name {
		case "name":
			_ = json.Unmarshal([]byte(value), &p.Name)
		case "workspaces":
			p.Workspaces = stringsOf(value)
			members(value, func(name, value string, _ int) {
				if name == "packages" {
					p.Workspaces = stringsOf(value)
				}
			})
		case "scripts":
			line, done := 1+strings.Count(text[:offset], "\n"), 0
			members(value, func(name, command string, at int) {
				line, done = line+strings.Count(value[done:at], "\n"), at
				p.scripts[name] = script{stringsOf(command), line}
			})
		}
	})
	return p, ok
}

// stringsOf reads a JSON string, or a list of them.
func stringsOf(value string) (list []string) {
	if !strings.HasPrefix(value, "[") {
		value = "[" + value + "]"
	}
	if json.Unmarshal([]byte(value), &list) != nil {
		return nil
	}
	return list
}

// PnpmWorkspaces returns the patterns in a pnpm-workspace.yaml.
func PnpmWorkspaces(text string) []string {
	var patterns []string
	for _, item := range items(member(parseYAML(text), "packages")) {
		if item.Kind == yaml.ScalarNode {
			patterns = append(patterns, item.Value)
		}
	}
	return patterns
}

// Has reports whether the package defines a script.
func (p *Package) Has(name string) bool { return len(p.scripts[name].commands) > 0 }

// Matching returns the scripts that fit a pattern such as build:*, in order.
func (p *Package) Matching(pattern string) []string {
	var names []string
	for name := range p.scripts {
		// One star stays within a part of the name, and two do not.
		if word.Match(pattern, name) && (strings.Contains(pattern, "**") || strings.Count(name, ":") == strings.Count(pattern, ":")) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Run plans a package.json script with its pre and post scripts. Only the script
// itself is given args.
func (p *Package) Run(name string, args []string) Plan {
	var plan planner
	for _, each := range []string{"pre" + name, name, "post" + name} {
		for _, text := range p.scripts[each].commands {
			step := approval.Step{File: p.File, Line: p.scripts[each].line, Text: text}
			if each == name {
				text += Quote(args)
			}
			plan.add(Command{Text: text, Dir: path.Dir(p.File)}, step)
		}
	}
	plan.Partial = plan.Partial || !p.Has(name)
	return plan.Plan
}

// Compose plans a composer.json script, in which @name runs another.
func (p *Package) Compose(name string, args []string) Plan {
	var plan planner
	p.compose(&plan, name, Quote(args))
	return plan.Plan
}

func (p *Package) compose(plan *planner, name, args string) {
	plan.Partial = plan.Partial || !p.Has(name)
	for _, text := range p.scripts[name].commands {
		step := approval.Step{File: p.File, Line: p.scripts[name].line, Text: text}
		first, rest, _ := strings.Cut(text, " ")
		other, refers := strings.CutPrefix(first, "@")
		switch {
		case !plan.spend(len(text) + len(args)), other == "putenv", strings.HasSuffix(first, "::disableProcessTimeout"):
		case refers && other != "php" && other != "composer":
			plan.through(step, func() { p.compose(plan, other, " "+rest+args) })
		case strings.Contains(first, "::"): // a PHP method
			plan.Partial = true
		default:
			plan.add(Command{Text: strings.TrimPrefix(text, "@") + args, Dir: path.Dir(p.File)}, step)
		}
	}
}
