package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/inline"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// runArgs judges a command that this one starts, connected as this one is.
func (r run) runArgs(args []string) string {
	c := r.Command
	c.Args = args
	return r.command(c)
}

// runScript judges shell text that this command has a shell run.
func (r run) runScript(text string, args ...string) string {
	c := r.Command
	c.Args = args
	return r.script(text, c)
}

// wrapped judges a program that runs the rest of its command line.
func (r run) wrapped() string {
	tail := r.Tail
	if len(tail) > 0 && tail[0] == "--" {
		tail = tail[1:]
	}
	switch r.Reader {
	case program.RunsText:
		if text := r.Value(r.Code); text != "" {
			return r.runScript(text)
		}
		r.add(reads, "effect.nothing", "")
		return r.runScript(strings.Join(tail, " "))
	case program.RunsTexts:
		r.add(reads, "effect.nothing", "")
		return r.runScript(strings.Join(r.Rest, "\n"))
	case program.RunsEach:
		return r.xargs(tail)
	case program.RunsOver:
		return r.over(tail)
	case program.RunsIn, program.RunsImage:
		// A service of Compose usually has the project mounted, so its tasks and scripts are the project's.
		if slices.ContainsFunc(r.Args[:min(2, len(r.Args))], word.List("*compose").Matches) && len(tail) > 0 && r.host == "" &&
			(r.programs.Read(tail).Language == program.PackageJSON || tail[0] == "make" || slices.ContainsFunc(tail, r.isOwnScript)) {
			r.ifHarmful(func() { r.runArgs(tail) })
		}
		tail = r.enter(tail)
	}
	for len(tail) > 0 && (tail[0] == "-" || strings.Contains(tail[0], "=") && !strings.HasPrefix(tail[0], "/")) {
		r.Env, tail = append(slices.Clip(r.Env), tail[0]), tail[1:]
	}
	switch {
	case r.Reader == program.RunsSplit:
		return r.runScript(r.Value(r.Code)+` "$@"`, append([]string{r.Name}, tail...)...)
	case r.Reader == program.RunsEditor:
		return r.runArgs(append([]string{"sudoedit"}, tail...))
	case len(tail) > 0:
		return r.runArgs(tail)
	case r.Prints == program.AllVariables:
		r.add(reads, "effect.verb_read", r.line())
		return wholeEnvironment
	case r.Stdin != "" && r.Is(program.StartsShell):
		return r.runInput()
	}
	r.add(reads, "effect.nothing", "")
	return word.Gap
}

// runInput judges a shell that reads its commands from the input.
func (r run) runInput(args ...string) string {
	text := r.Stdin
	if text == word.Stored {
		name := r.lastRead
		if r.host != "" { // as in: ssh host sh < setup.sh
			r.followRead(func(file, text string) {
				r.runFile(file, text, program.ShellScript, shell.Command{Args: []string{name}})
			})
		}
		r.runStored([]string{name})
		return word.Gap
	}
	r.Stdin = ""
	return r.runScript(text, args...)
}

// over judges a command that is run on another machine.
func (r run) over(tail []string) string {
	for _, setting := range r.Values("-o") {
		if key, command, _ := strings.Cut(setting, "="); word.List("proxycommand localcommand").Has(strings.ToLower(key)) {
			r.runScript(command)
		}
	}
	host := r.Matched()
	r.host = host[strings.LastIndexByte(host, '@')+1:]
	r.places, r.dir, r.far, r.Env = r.places.Elsewhere(), "~", true, nil
	r.add(reads, "effect.connect", r.host)
	if text := r.Value(r.Code); text != "" {
		return r.runScript(text)
	}
	if len(tail) == 0 {
		return r.runInput()
	}
	return r.runScript(strings.Join(tail, " "))
}

func (r run) isOwnScript(name string) bool {
	return !path.IsAbs(name) && (languageByName(name) != "" || path.Ext(name) == ".sh") && r.canRead(name)
}

// enter moves the scope into a container, and returns the command that runs there.
func (r run) enter(tail []string) []string {
	name := r.Matched()
	places, dir := r.places.Elsewhere(), cmp.Or(r.Value("-w --workdir"), "~")
	if r.Reader == program.RunsImage {
		r.add(modifies, "effect.work", r.line())
		lasting := false
		for _, mount := range r.Values("-v --volume --mount") {
			source, target, _ := strings.Cut(mount, ":")
			p := r.resolve(source)
			r.readTree(source)
			if lasting = lasting || p.Zone != place.Scratch && p.Zone != place.Build; p.Path == r.places.Root {
				target, _, _ = strings.Cut(target, ":")
				places = r.places.Mounted(target)
			}
		}
		if !lasting && !r.Has("--privileged") {
			places, dir = r.places.Disposable(), place.Temp
		}
		if entry := r.Value("--entrypoint"); entry != "" {
			tail = append([]string{entry}, tail...)
		} else if image, _, _ := strings.Cut(path.Base(name), ":"); len(tail) > 0 && (strings.HasPrefix(tail[0], "-") || !r.programs.Read(tail).Listed) {
			tail = append([]string{strings.TrimSuffix(image, "-cli")}, tail...)
		}
	}
	r.far = r.far || r.Is(program.Hosted)
	r.host, r.places, r.dir = cmp.Or(name, "container"), places, dir
	return tail
}

func (r run) xargs(command []string) string {
	items := strings.Fields(r.Stdin)
	if i := slices.Index(command, ":::"); i >= 0 {
		command, items = command[:i], command[i+1:]
	} else if r.Has("-a") || len(items) == 0 {
		items = []string{word.Gap}
	}
	placeholder := cmp.Or(r.Value("-I -J --replace"), "{}")
	switch {
	case len(command) == 0:
		r.add(reads, "effect.print", "")
		return r.Stdin
	case r.Language == program.ShellScript:
		text := strings.Join(command, " ")
		if !strings.Contains(text, placeholder) {
			text += " " + placeholder
		}
		command = []string{"sh", "-c", text}
	case !r.Has("-I -J -i --replace"):
		r.Stdin = ""
		return r.runArgs(slices.Concat(command, items))
	}
	if r.Language != program.ShellScript && r.Stdin != "" {
		items = strings.FieldsFunc(r.Stdin, func(c rune) bool { return c == '\n' })
	}
	return r.runForEach(command, placeholder, items)
}

func (r run) runForEach(command []string, placeholder string, items []string) string {
	r.Stdin = ""
	out := word.Gap
	for _, item := range items {
		args := make([]string, len(command))
		for i, arg := range command {
			if !r.walker.Spend(len(arg) + strings.Count(arg, placeholder)*len(item)) {
				return out
			}
			args[i] = strings.ReplaceAll(arg, placeholder, item)
		}
		out = word.Gap + secretsIn(out+r.runArgs(args))
	}
	return out
}

func (r run) shell() string {
	switch {
	case r.Has("-n --version --help") && !r.Has("-i"):
		r.add(reads, "effect.verb_read", r.line())
		return word.Gap
	case r.Has("-c") && len(r.Tail) > 0 && r.Tail[0] == word.Stored && r.mayLower() && r.canRead(r.lastRead): // as in: sh -c "$(cat setup.sh)"
		r.runStored([]string{r.lastRead})
		return word.Gap
	case r.Has("-c") && len(r.Tail) > 0:
		return r.runScript(r.Tail[0], r.Tail[1:]...)
	case r.Has("-s") || len(r.Tail) == 0 || r.Tail[0] == "-" || r.Tail[0] == "/dev/stdin":
		if r.Stdin == "" {
			r.add(hides, "effect.run_unknown", r.line())
		}
		return r.runInput(append([]string{r.Name}, r.Tail...)...)
	}
	text := r.scriptContent(r.Tail[0])
	if text == word.Stored {
		r.runStored(r.Tail)
		return word.Gap
	}
	return r.runScript(strings.ReplaceAll(text, word.Stored, "\n"), r.Tail...)
}

// runText judges a file that the call wrote and now runs, by its first line.
func (r run) runText(text string, args []string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") {
		for _, name := range strings.Fields(redact.Head(first[2:], maxText)) {
			if language, ok := languageOf(r.programs.Read([]string{name}).Language); ok {
				r.code(text, language)
				return word.Gap
			}
		}
	}
	return r.runScript(strings.ReplaceAll(text, word.Stored, "\n"), args...)
}

// languageOf returns the reader for the code that a program is given, if there is one.
func languageOf(l program.Language) (inline.Language, bool) {
	switch l {
	case program.Python:
		return inline.Python, true
	case program.JavaScript, program.PackageJSON: // bun runs code as well as tasks
		return inline.JavaScript, true
	case program.Ruby:
		return inline.Ruby, true
	default:
		return inline.Perl, l == program.Perl
	}
}

// runModule judges "python -m module", which is the program of that name if a row knows it.
func (r run) runModule(name string) {
	i := slices.IndexFunc(r.Args, func(arg string) bool { return strings.HasSuffix(arg, name) })
	// A module may be named after its program, as awscli is after aws.
	for _, command := range []string{name, strings.TrimSuffix(name, "cli")} {
		if args := append([]string{command}, r.Args[i+1:]...); r.programs.Read(args).Listed {
			r.runArgs(args)
			return
		}
	}
	r.runStored(append([]string{name}, r.Args[i+1:]...))
}

// interpret judges Python, JavaScript, Ruby or Perl.
func (r run) interpret() {
	language, _ := languageOf(r.Language)
	code, files := r.Values(r.Code), r.Tail
	switch {
	case language == inline.Python && r.Has("-m"):
		r.runModule(r.Value("-m"))
		return
	case language == inline.JavaScript && r.Value("--run") != "":
		r.runArgs([]string{"npm", "run", r.Value("--run")})
		return
	case r.Roles.Has(string(program.Code)), language == inline.JavaScript && r.Has("-p") && len(code) == 0:
		code, files = files[:min(1, len(files))], nil
	}
	switch {
	case len(code) > 0:
		r.code(strings.Join(code, "\n"), language)
		for _, name := range files {
			if r.Has("-i") && language != inline.Python {
				r.writeFile(name, edit)
			} else {
				r.guardRead(r.resolve(name))
			}
		}
	case len(files) > 0 && files[0] != "-" && files[0] != "/dev/stdin":
		if text := r.scriptContent(files[0]); text != word.Stored {
			r.code(text, language)
		} else {
			r.runStored(files)
		}
	case r.Stdin == word.Stored:
		r.runStored([]string{r.lastRead})
	case r.Stdin != "":
		r.code(r.Stdin, language)
	case r.Has("-V -v --version --help -h"):
		r.add(reads, "effect.verb_read", r.line())
	default:
		r.add(modifies, "effect.work", r.line())
	}
}

// code judges a program whose text is in the call.
func (r run) code(text string, language inline.Language) {
	if !r.walker.Spend(len(text)) {
		return
	}
	r.distinguish(text)
	text = strings.ReplaceAll(text, word.Stored, "\n")
	if word.StartsUnknown(strings.TrimSpace(text)) {
		r.add(hides, "effect.run_unknown", r.line())
		return
	}
	r.nameFromVariables()
	// What the reader finds is not all that a program can do, so none counts as a read.
	r.add(creates, "effect.run_code", r.Name)
	r.outer = cmp.Or(r.outer, r.source)
	for _, act := range inline.Read(forInline(text), language) {
		r.source = act.Source
		r.act(act)
	}
	r.followImports(text, language)
}

func (r run) act(act inline.Act) {
	switch text := strings.ReplaceAll(act.Text, string(inline.Unknown), word.Gap); act.Kind {
	case inline.ReadFile:
		r.readFile(text)
	case inline.WriteFile:
		// Scripts mostly compute the paths that they write, as any unlisted program does.
		if p := r.resolve(text); p.Zone != place.Unknown && act.Keeps {
			r.writeFile(text, edit)
		} else if p.Zone != place.Unknown {
			r.writeFile(text, replace)
		} else if !r.guardChange(p) {
			r.add(modifies, "effect.write_file", p.Path)
		}
	case inline.Delete, inline.DeleteTree:
		r.deleteFile(text, act.Kind == inline.DeleteTree)
	case inline.Run:
		r.script(text, shell.Command{Env: r.Env})
	case inline.SQL:
		r.query(text, database{})
	case inline.HTTP:
		r.request(strings.ReplaceAll(act.Method, string(inline.Unknown), word.Gap), text, "")
	default:
		r.mentionsDeciding(act.Source)
		r.add(hides, "effect.run_unknown", cmp.Or(act.Source, r.line()))
	}
}
