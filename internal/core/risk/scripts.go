package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/inline"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/task"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// lookBehind follows a command into what it runs, before its row judges it. It
// reports whether the program is a script of the project's, although its row finds it unclear.
func (r run) lookBehind() (isScript bool) {
	if r.Reader == program.RunsTasks || r.Reader == program.RunsProgram || r.Reader == program.RunsImage || r.Reader == program.ByVerbs ||
		r.Effect == program.Builds && (slices.Contains(r.Operands, "run") || r.Has("-jar -cp -j")) {
		r.guessing = true // it runs code of the project's, which may do anything
	}
	if word.List("rails rake").Has(r.Name) && slices.Contains(r.Operands, "db:seed") {
		r.followScript([]string{"db/seeds.rb"}, program.Ruby)
	}
	switch {
	case r.Rehearses() && r.Listed && (!r.Is(program.KeepsOptions) || r.Dashes >= 0):
	// A runner such as "uv run" also takes a script by its bare name.
	case (strings.Contains(r.Args[0], "/") || languageByName(r.Args[0]) != "") && (!r.Listed || r.Reader != program.RunsTasks):
		// A wrapper such as ./gradlew is left to its row, since it only fetches and starts the real tool.
		if understood := r.followScript(r.Args, ""); !r.Listed {
			r.clear(understood)
		}
		isScript = r.Effect == program.Unclear && r.canRead(r.Args[0])
	case r.Name == "prisma" && slices.Equal(r.Operands, []string{"db", "seed"}):
		r.followScript([]string{"prisma/seed.ts"}, program.JavaScript)
		r.followScript([]string{"prisma/seed.js"}, program.JavaScript)
	case r.Language == program.JavaScript && r.Effect == program.Builds && r.First() == "run" && len(r.Operands) > 1:
		r.followScript(r.Operands[1:], r.Language) // deno run
	default:
		r.followTasks()
	}
	r.checkDatabase()
	return isScript
}

// followStored follows the script that a shell or an interpreter is given.
func (r run) followStored(script run) {
	args := script.Args
	r.guessing = true
	script.checkDatabase()
	language := r.Language
	if _, isCode := languageOf(language); !isCode && language != program.PHP && language != program.PowerShell {
		language = program.ShellScript
	}
	switch {
	case language == program.JavaScript && r.Has("--test"):
		r.useDatabase(true)
		r.testing = true
		for _, name := range args {
			for _, file := range r.matching(name) {
				r.followScript([]string{file}, language)
			}
		}
	case place.Wild(args[0]): // as in: for f in scripts/*.sh; do sh "$f"; done
		for _, file := range r.matching(args[0]) {
			r.followScript(append([]string{file}, args[1:]...), language)
		}
	case language == program.Python && r.Has("-m"):
		module := strings.ReplaceAll(args[0], ".", "/")
		understood := r.followScript(append([]string{module + ".py"}, args[1:]...), language)
		r.clear(r.followScript(append([]string{module + "/__main__.py"}, args[1:]...), language) || understood)
	default:
		r.clear(r.followScript(args, language) && !script.Listed)
	}
}

// followScript judges the file that args[0] names, and reports whether it was
// understood and harmless. With no language, its #! line says which it is in.
func (r run) followScript(args []string, language program.Language) (understood bool) {
	file := r.resolve(args[0]).Path
	doubts := r.doubts
	text, ok := r.text(file)
	if !ok && language == program.JavaScript && path.Ext(file) == "" {
		file += ".js"
		text, ok = r.text(file)
	}
	if !ok {
		return false
	}
	current := r.doubts == doubts
	return r.follow(task.Quote(slices.Concat([]string{file, r.dir}, args[1:], r.Env)), func() {
		c := r.Command
		if c.Args = args; c.Stdin == word.Stored {
			c.Stdin = "" // it may be this very script, as in sh < setup.sh
		}
		r.runFile(file, text, language, c)
	}) && current
}

// followRead judges the file that was read last, which this command is given as code.
func (r run) followRead(judge func(file, text string)) {
	if len(r.reads) == 0 {
		return
	}
	file := r.reads[len(r.reads)-1]
	if text, ok := r.localText(file); ok {
		r.follow(task.Quote(slices.Concat([]string{file, r.host}, r.Args)), func() { judge(file, text) })
	}
}

// followTests judges the test files that a command names, if the database that
// they would use is on another host. Tests are free to empty a local one.
func (r run) followTests() {
	for _, name := range append(slices.Clip(r.Rest), "conftest.py", "tests/conftest.py") {
		name, _, _ = strings.Cut(name, "::")
		for _, file := range r.matching(name) {
			if language := languageByName(file); language != "" {
				r.followScript([]string{file}, language)
			}
		}
	}
}

// runFile judges the text of a script, or of a task if file is empty.
func (r run) runFile(file, text string, language program.Language, c shell.Command) {
	if first, _, _ := strings.Cut(text, "\n"); language == "" {
		language = r.interpreterOf(file, first)
	}
	switch code, isCode := languageOf(language); {
	case isCode:
		r.Command = c
		r.runCode(inline.Script{File: file, Args: c.Args[1:]}, text, code, 0)
	case language == program.ShellScript:
		r.entered, c.Dir, c.Then = r.via, r.dir, nil
		r.walker.RunFile(file, text, r.places.Home, c)
	case language == program.PowerShell:
		r.powerShell(file, text, c)
	case language == program.Batch:
		r.batch(file, text, c)
	default:
		r.doubts++
	}
}

// interpreterOf returns the language of a script that starts with this line.
func (r run) interpreterOf(file, first string) program.Language {
	line, found := strings.CutPrefix(first, "#!")
	if !found {
		return cmp.Or(languageByName(file), program.ShellScript)
	}
	for name := range strings.FieldsSeq(redact.Head(line, maxText)) {
		u := r.programs.Read([]string{name})
		switch _, isCode := languageOf(u.Language); {
		case isCode, u.Language == program.PowerShell && u.Reader != program.Shell:
			return u.Language
		case u.Reader == program.Shell:
			return program.ShellScript
		case u.Name == "uv": // #!/usr/bin/env -S uv run
			return program.Python
		}
	}
	return "unknown"
}

// languageByName returns the language that a file's extension stands for, if it is not a shell's.
func languageByName(file string) program.Language {
	switch path.Ext(file) {
	case ".py":
		return program.Python
	case ".js", ".mjs", ".cjs", ".ts", ".mts":
		return program.JavaScript
	case ".rb":
		return program.Ruby
	case ".pl":
		return program.Perl
	case ".php":
		return program.PHP
	case ".ps1", ".PS1":
		return program.PowerShell
	case ".bat", ".BAT", ".cmd", ".CMD":
		return program.Batch
	}
	return ""
}

// maxImportDepth is how far a script's imports of the project's own modules are
// followed. Past its own helpers lies the whole application.
const maxImportDepth = 2

// plainModule reports whether a standard module reaches nothing but files and
// programs, by calls that package inline knows.
func plainModule(module string, language inline.Language) bool {
	const (
		python word.List = "os sys re json csv pathlib shutil glob argparse subprocess datetime time math typing collections " +
			"itertools functools textwrap string io logging tempfile hashlib dataclasses enum statistics random pprint __future__"
		others word.List = "fs os path url util child_process assert crypto process readline fileutils pathname optparse json set date time csv tmpdir"
	)
	if top, _, _ := strings.Cut(module, "."); language == inline.Python {
		return python.Has(top)
	}
	return others.Has(module)
}

// forInline writes the gaps of text as package inline does.
func forInline(text string) string {
	return word.Fill(strings.ReplaceAll(text, word.Number, "0"), func(string) string { return string(inline.Unknown) })
}

// runCode judges a file of Python, JavaScript, Ruby or Perl, and the modules of the project's that it loads.
func (r run) runCode(script inline.Script, text string, language inline.Language, depth int) {
	const unknown = string(inline.Unknown)

	if !r.walker.Spend(8 * len(text)) {
		return
	}
	defer r.leave(r.scope)
	r.nameFromVariables()
	script.Args = slices.Clone(script.Args)
	for i, arg := range script.Args {
		if script.Args[i] = forInline(arg); place.Wild(arg) {
			script.Args[i] = unknown
		}
	}
	script.Exists = func(name string) bool { return judge{r.state}.Entry(r.resolve(name).Path) != approval.EntryAbsent }
	script.Variable, script.Tests = judge{r.state}.Variable, r.testing
	text = forInline(text)
	reading := inline.ReadScript(text, language, script)
	outer := r.scope
	for _, act := range reading.Acts {
		r.scope, r.entered = outer, outer.via
		if script.File != "" {
			r.at([]approval.Step{{File: script.File, Line: 1 + strings.Count(text[:min(act.Offset, len(text))], "\n"), Text: act.Source}})
		}
		if r.testing && (act.Kind == inline.SQL && !r.testsAfar() || act.Kind == inline.HTTP) {
			continue // a test's own tables and mocks; useDatabase has judged whose database they are in
		} else if act.Kind == inline.SQL && !r.testing {
			r.useDatabase(false)
		}
		if act.Kind == inline.HTTP && depth > 0 && strings.HasPrefix(act.Text, unknown) {
			continue // a library's own client, which its callers point somewhere
		}
		r.source, r.captured = act.Source, true
		if r.walker.Spend(act.Offset / 32) {
			r.act(act)
		}
	}
	r.scope = outer
	for _, module := range reading.Imports {
		if !plainModule(module, language) && !r.runModuleFile(script, reading.Names, module, language, depth) {
			r.doubts++
		}
	}
	if language == inline.Perl && strings.Contains(text, "::") {
		r.doubts++ // its modules are not followed
	}
}

// inCall stands for the file name of code that is in the call. Its modules are looked for in the working folder.
const inCall = "/-c"

// followImports judges the project's modules that code in the call loads, as in python -c "import cleanup".
func (r run) followImports(text string, language inline.Language) {
	if r.host != "" || !place.OnDisk(r.dir) || !r.walker.Spend(len(text)) {
		return
	}
	script := inline.Script{File: r.dir + inCall}
	reading := inline.ReadScript(text, language, inline.Script{})
	for _, module := range reading.Imports {
		if !plainModule(module, language) {
			r.follow(task.Quote([]string{r.dir, module, text}), func() { r.runModuleFile(script, reading.Names, module, language, 0) })
		}
	}
}

// runModuleFile judges a module that lies beside the script which imports it, and reports whether there is one.
func (r run) runModuleFile(by inline.Script, used map[string]bool, module string, language inline.Language, depth int) bool {
	var files []string
	switch dir := path.Dir(by.File); {
	case depth >= maxImportDepth:
	case language == inline.Python:
		files = []string{dir + "/" + strings.ReplaceAll(strings.TrimLeft(module, "."), ".", "/") + ".py"}
	case !strings.HasPrefix(module, "."):
	case language == inline.Ruby:
		files = []string{path.Join(dir, strings.TrimSuffix(module, ".rb")+".rb")}
	case path.Ext(module) == ".json":
		return true
	default:
		file := path.Join(dir, module)
		files = []string{file, strings.TrimSuffix(file, ".js") + path.Ext(by.File)}
	}
	for _, file := range files {
		if text, ok := r.text(file); ok {
			defer r.leave(r.scope)
			if !strings.HasSuffix(by.File, inCall) {
				r.via = append(slices.Clip(r.via), approval.Step{File: by.File, Text: "import " + module})
			}
			r.runCode(inline.Script{File: file, Args: by.Args, ImportedBy: used}, text, language, depth+1)
			return true
		}
	}
	return false
}

// followSQL judges the last count files that were read, which a client is given
// as SQL. It reports whether their names no longer matter.
func (r run) followSQL(count int, db database) bool {
	all := len(r.reads) >= count
	for _, name := range slices.Clone(r.reads[max(0, len(r.reads)-count):]) {
		for _, file := range r.matching(name) {
			all = r.followSQLFile(file, db) && all
		}
	}
	return all && r.mayLower()
}

func (r run) followSQLFile(file string, db database) (read bool) {
	doubts := r.doubts
	text, ok := r.localText(file)
	if !ok {
		return false
	}
	current := r.doubts == doubts
	r.follow(task.Quote(append([]string{file}, r.Args...)), func() {
		r.entered, r.sqlFile = r.via, &sqlFile{file: file, rest: text, line: 1}
		r.at([]approval.Step{{File: file}})
		r.query(text, db)
		read = current && !r.sqlFile.unclear && r.walker.Spend(0)
	})
	return read
}

// followIncluded judges the file that a statement such as \i or "source" runs.
func (s *state) followIncluded(name string, db database) {
	r := run{state: s, Command: shell.Command{Args: []string{name}}}
	if (s.host != "" || !r.followSQLFile(s.resolve(name).Path, db)) && s.sqlFile != nil {
		s.sqlFile.unclear = true
	}
}

// An sqlFile keeps count of the lines while a file's statements are judged in order.
type sqlFile struct {
	file, rest string
	line       int
	unclear    bool
}

// atStatement moves the scope to a statement of the SQL file being read, if there is one.
func (s *state) atStatement(source string, opaque bool) {
	f := s.sqlFile
	if f == nil {
		return
	}
	// A statement with a masked part is not found as it is written, so only a stretch is searched.
	if i := strings.Index(f.rest[:min(len(f.rest), 1<<14)], source[:min(len(source), 24)]); i >= 0 {
		f.line += strings.Count(f.rest[:i], "\n")
		s.at([]approval.Step{{File: f.file, Line: f.line, Text: source}})
		end := min(len(f.rest), i+len(source))
		f.line, f.rest = f.line+strings.Count(f.rest[i:end], "\n"), f.rest[end:]
	} else {
		s.at([]approval.Step{{File: f.file, Text: source}})
	}
	f.unclear = f.unclear || opaque
}
