package risk

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"path"
	"strings"
	"unicode/utf16"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/batch"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/powershell"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// This file judges PowerShell, cmd and the programs of Windows.

// commandText judges the text of a shell call. Some hosts send PowerShell without saying so, and
// one text can be valid in both languages and do different things. So unless the call names its
// language, text that may be PowerShell is judged both ways.
func (s *state) commandText(text string) {
	if s.call.Labels[approval.ShellLabel] == approval.PowerShell {
		s.powerShell("", text, shell.Command{})
		return
	}
	var script *powershell.Script
	if s.places.Windows() || powershell.Suspected(text) {
		script, _ = powershell.Parse(text) // if it does not parse, it was not meant for PowerShell
	}
	if script != nil && script.Distinct {
		s.runPowerShell(script, "", shell.Command{})
		s.alsoPowerShell = true
		defer func() { s.alsoPowerShell = false }()
	}
	s.script(text, shell.Command{})
	if script != nil && !script.Distinct {
		s.ifHarmful(func() { s.runPowerShell(script, "", shell.Command{}) })
	}
}

// onlyPowerShell reports whether a POSIX shell would merely fail at a command that has been judged
// as PowerShell: a cmdlet, or an assignment such as $dir = 'src'.
func (s *state) onlyPowerShell(c shell.Command) bool {
	if !s.alsoPowerShell || s.outer != "" {
		return false
	}
	if rest, ok := strings.CutPrefix(c.Source, "$"); ok {
		name, _, assigns := strings.Cut(rest, "=")
		name = strings.TrimRight(name, " +")
		return assigns && word.StartsUnknown(c.Args[0]) && len(word.Variables(c.Args[0])) > 0 && !strings.ContainsAny(name, " \t(){}'\"`$\\")
	}
	return powershell.IsCmdlet(c.Args[0]) && (strings.Contains(c.Args[0], "-") || s.programs.Read(c.Args[:1]).Effect == program.Unclear)
}

// powerShell judges text that a new PowerShell runs, and returns what it would print.
func (s *state) powerShell(file, text string, c shell.Command) string {
	if !s.walk().Spend(len(text)) {
		return word.Gap
	}
	script, err := powershell.Parse(strings.ReplaceAll(text, word.Stored, "\n"))
	if err != nil {
		judge{s}.GiveUp(text, err)
		return word.Gap
	}
	return s.runPowerShell(script, file, c)
}

func (s *state) runPowerShell(script *powershell.Script, file string, c shell.Command) string {
	defer s.enterWindows(&c)()
	return script.Run(s.walk(), judge{s}, file, s.places.Home, c)
}

func (s *state) batch(file, text string, c shell.Command) {
	defer s.enterWindows(&c)()
	batch.Run(s.walk(), judge{s}, file, text, s.places.Home, c)
}

// enterWindows starts a shell whose wildcards also match a leading dot, and returns the function that ends it.
func (s *state) enterWindows(c *shell.Command) func() {
	outer, hidden, also := s.scope, s.matchHidden, s.alsoPowerShell
	s.outer = cmp.Or(s.outer, s.source)
	c.Dir, s.entered, s.sqlFile, s.matchHidden, s.alsoPowerShell = s.dir, s.via, nil, true, false
	return func() { s.scope, s.matchHidden, s.alsoPowerShell = outer, hidden, also }
}

// startsPowerShell judges powershell and pwsh, whose own options can be shortened.
func (r run) startsPowerShell() string {
	c := r.Command
	c.Args = nil
	args := r.Args[1:]
	for ; len(args) > 0 && len(args[0]) > 1 && strings.ContainsAny(args[0][:1], "-/") && !strings.Contains(args[0][1:], "/"); args = args[1:] {
		option := strings.ToLower(strings.TrimLeft(args[0], "-/"))
		is := func(name string, shortest int) bool {
			return len(option) >= shortest && strings.HasPrefix(name, option)
		}
		switch {
		case len(args) == 1 && (is("version", 1) || is("help", 1)):
			r.add(reads, "effect.verb_read", r.line())
			return word.Gap
		case is("noprofile", 3), is("nologo", 3), is("noninteractive", 4), is("noexit", 3), is("login", 1), is("sta", 3), is("mta", 3):
		case len(args) == 1:
			r.add(hides, "effect.run_unknown", r.line())
			return word.Gap
		case is("command", 1):
			return r.powerShellText(strings.Join(args[1:], " "), c)
		case is("file", 1):
			return r.windowsScript(args[1:], program.PowerShell)
		case is("encodedcommand", 1), option == "ec":
			return r.powerShellText(decodeCommand(args[1]), c)
		case is("workingdirectory", 2), option == "wd":
			r.dir, args = r.resolve(place.FromWindows(r.dir, args[1])).Path, args[1:]
		case is("executionpolicy", 2), option == "ep", is("windowstyle", 1), is("inputformat", 3), is("outputformat", 1), is("version", 1):
			args = args[1:]
		default:
			r.add(hides, "effect.run_unknown", r.line())
			return word.Gap
		}
	}
	if len(args) > 0 && r.Name == "pwsh" && args[0] != "-" {
		return r.windowsScript(args, program.PowerShell)
	}
	return r.powerShellText(cmp.Or(strings.Join(args, " "), "-"), c)
}

// powerShellText judges the text of -Command, where a dash stands for the input.
func (r run) powerShellText(text string, c shell.Command) string {
	if text == "-" {
		if c.Stdin == word.Stored {
			return r.windowsScript([]string{r.lastRead}, program.PowerShell)
		}
		text, c.Stdin = cmp.Or(c.Stdin, word.Gap), ""
	}
	return r.powerShell("", text, c)
}

// decodeCommand reads the value of -EncodedCommand, which is UTF-16 in Base64.
func decodeCommand(encoded string) string {
	data, err := base64.StdEncoding.DecodeString(encoded)
	units := make([]uint16, len(data)/2)
	if _, short := binary.Decode(data, binary.LittleEndian, units); err != nil || short != nil || len(data)%2 != 0 {
		return word.Gap
	}
	return string(utf16.Decode(units))
}

// windowsScript judges a .ps1 or .bat file: by its text if this call wrote it, and else as any script on disk.
func (r run) windowsScript(args []string, language program.Language) string {
	c := r.Command
	c.Args = append([]string{place.FromWindows(r.dir, args[0])}, args[1:]...)
	switch text := r.content(c.Args[0]); {
	case text == word.Stored:
		r.runStored(c.Args)
	case language == program.PowerShell:
		return r.powerShell("", text, c)
	default:
		r.batch("", text, c)
	}
	return word.Gap
}

// startsCmd judges cmd /c. Git Bash writes that as //c.
func (r run) startsCmd() {
	for i, arg := range r.Args[1:] {
		option := strings.ToLower(strings.TrimLeft(arg, "/"))
		if !strings.HasPrefix(arg, "/") || option == "" {
			break
		} else if !strings.ContainsAny(option[:1], "ckr") {
			continue
		}
		line := strings.TrimSpace(strings.TrimLeft(arg, "/")[1:] + " " + place.JoinWindows(r.Args[i+2:]))
		// cmd drops a quote at the start together with the last one, unless they hold a program's path.
		if last := strings.LastIndexByte(line, '"'); last > 0 && line[0] == '"' && !word.List(".exe .bat .cmd").Has(strings.ToLower(path.Ext(line[:last]))) ||
			last > 0 && line[0] == '"' && !strings.ContainsAny(line[:strings.IndexAny(line+" ", " ")], `\/`) {
			line = line[1:last] + line[last+1:]
		}
		r.batch("", line, shell.Command{Env: r.Env})
		return
	}
	r.add(hides, "effect.run_unknown", r.line())
}

// copiesTree judges robocopy and xcopy, which take a source, a destination and then switches.
func (r run) copiesTree() {
	var folders []string
	var switches word.List
	for _, arg := range r.Args[1:] {
		name, value, _ := strings.Cut(strings.ToLower(strings.TrimLeft(arg, "/")), ":")
		if !strings.HasPrefix(arg, "/") || strings.Contains(name, "/") {
			folders = append(folders, place.FromWindows(r.dir, arg))
		} else if switches += word.List(name + " "); word.List("log unilog").Has(name) {
			r.writeFile(place.FromWindows(r.dir, arg[len(arg)-len(value):]), replace)
		}
	}
	if len(folders) == 0 || switches.Has("l") {
		r.add(reads, "effect.rehearse", r.line())
		return
	} else if switches.Has("job") {
		r.add(hides, "effect.run_unknown", r.line())
	}
	source, dest := folders[0], append(folders, ".")[1]
	if r.readTree(source); switches.Has("mov") || switches.Has("move") {
		r.deleteFile(source, true)
	}
	if switches.Has("mir") || switches.Has("purge") {
		r.deleteFile(dest, true)
	}
	r.writeFile(dest+"/*", replace)
	r.guardChange(r.resolve(dest))
}

// cmdlet judges a cmdlet that no table lists. Its verb says whether it only reads.
func (r run) cmdlet() {
	const reading word.List = "get test measure find select compare resolve convertto convertfrom show wait"
	words := word.Split(r.Args[0])
	found, told := readWords(words)
	verb, _, _ := strings.Cut(strings.ToLower(r.Args[0]), "-")
	r.nameHints()
	switch {
	case told && (found.irreversible && !reading.Has(verb) || found.action == approval.Credentials):
		r.add(found.effectKind, found.key, r.line())
	case reading.Has(verb):
		for _, arg := range r.Operands {
			r.guardRead(r.resolve(place.FromWindows(r.dir, arg)))
		}
		r.add(reads, "effect.verb_read", r.line())
	default:
		r.add(hides, "effect.run_unknown", r.line())
	}
}
