package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/task"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// taskSource gives the readers of package task what the facts know.
type taskSource struct {
	judge
	remakes bool // every target is made, even one that is there
}

func (t taskSource) Exists(file string) bool {
	return !t.remakes && t.Entry(file) != approval.EntryAbsent
}

func (t taskSource) Text(file string) (string, bool) { return t.text(file) }

func (t taskSource) Matching(pattern string) []string { return t.matching(pattern) }

// followTasks judges what a task runner would run.
func (r run) followTasks() {
	source := taskSource{judge{r.state}, r.Has("-B --always-make")}
	args, extra := r.Rest, []string(nil)
	if skipped := len(r.Operands) - len(r.Rest); r.Dashes >= skipped {
		args, extra = r.Operands[skipped:r.Dashes], r.Operands[r.Dashes:]
	}
	var plan func(file string) task.Plan
	var names word.List
	switch r.Language {
	case program.Makefile:
		// "make -j 8 test" has no target called 8.
		args = slices.DeleteFunc(slices.Clone(r.Rest), func(arg string) bool { return arg == word.Number || strings.Trim(arg, "0123456789") == "" })
		names, plan = task.MakefileNames, func(file string) task.Plan { return task.Make(file, r.dir, args, source) }
	case program.Justfile:
		names, plan = task.JustfileNames, func(file string) task.Plan { return task.Just(file, r.Tail, source) }
	case program.Taskfile:
		names, plan = task.TaskfileNames, func(file string) task.Plan { return task.Taskfile(file, args, extra, source) }
	case program.ComposerJSON:
		r.followComposer(extra)
		return
	case program.PackageJSON:
		r.followPackages()
		return
	default:
		r.followScriptRunner()
		return
	}
	file := r.nearest(names, r.Language != program.Makefile)
	if given := r.Value(r.Script); given != "" {
		file = r.resolve(given).Path
	}
	if file != "" {
		r.clear(r.runPlan(file, func() task.Plan { return plan(file) }))
	}
}

// nearest returns the first of the named files that is in the working folder or,
// with upwards, in the nearest folder above it within the project.
func (r run) nearest(names word.List, upwards bool) string {
	for dir := r.dir; ; dir = path.Dir(dir) {
		known := true
		for name := range strings.FieldsSeq(string(names)) {
			// All are asked for at once, which saves rounds of looking.
			fact, ok := r.look(approval.FactEntry, dir+"/"+name)
			_, written := r.written[r.host+":"+dir+"/"+name]
			if known = known && ok; written || known && fact.Type == approval.EntryFile {
				return dir + "/" + name
			}
		}
		if !known || !upwards || dir == r.places.Root || !place.Within(dir, r.places.Root) {
			return ""
		}
	}
}

// runPlan judges the commands of a plan that is read from file, and reports
// whether they were all understood and harmless.
func (r run) runPlan(file string, plan func() task.Plan) bool {
	return r.follow(task.Quote(slices.Concat([]string{file, r.dir}, r.Args, r.Env)), func() {
		p := plan()
		if p.Partial {
			r.doubts++
		}
		outer := r.scope
		for _, c := range p.Commands {
			if r.scope = outer; !r.walker.Spend(64 * len(c.Via)) {
				return
			}
			r.via, r.dir, r.source = slices.Concat(outer.via, c.Via), r.places.Join(outer.dir, c.Dir), c.Text
			doubts := r.doubts
			r.runFile("", c.Text, "", shell.Command{Args: append([]string{"sh"}, c.Args...), Env: slices.Concat(r.Env, c.Env), Streams: r.Streams})
			if c.Alternative { // its harm counts, but that another system's tools are unknown does not
				r.doubts = doubts
			}
		}
	})
}

func (r run) readPackage(file string) *task.Package {
	if text, ok := r.text(file); ok && r.walker.Spend(len(text)/8) {
		if p, ok := task.ReadPackage(file, text); ok {
			return p
		}
	}
	return nil
}

func (r run) followComposer(extra []string) {
	p := r.readPackage(r.dir + "/composer.json")
	if p == nil || len(r.Rest) == 0 {
		return
	}
	names := r.Rest[:1] // "composer test" is short for "composer run test"
	if word.List("install update").Has(names[0]) && !r.Has("--no-scripts") {
		names = []string{"pre-" + names[0] + "-cmd", "post-" + names[0] + "-cmd", "post-autoload-dump"}
	}
	for _, name := range names {
		if p.Has(name) {
			r.clear(r.runPlan(p.File+" "+name, func() task.Plan { return p.Compose(name, extra) }))
		}
	}
}

// followPackages judges the scripts that npm, pnpm, yarn or bun would run.
func (r run) followPackages() {
	words, names := r.Rest, []string(nil)
	if word.List("workspaces recursive").Has(r.First()) { // as in yarn workspaces foreach run build
		words = words[slices.IndexFunc(append(slices.Clip(words), ""), func(w string) bool { return !word.List("workspaces recursive foreach run").Has(w) }):]
	}
	switch installs := len(r.Operands) == 0 && r.Is(program.RunsPackages) && len(r.Options) == 0 || word.List("install i ci").Has(r.First()); {
	case installs && len(r.Operands) <= 1 && !r.Has("--ignore-scripts -g --global"):
		names = []string{"preinstall", "install", "postinstall", "prepare"}
	case r.Effect == program.Inspects && r.Is(program.RunsPackages) && len(r.Operands) > 0:
		names, words = r.Operands[:1], nil // "pnpm check" runs the script of that name, if there is one
	case r.Reader != program.RunsTasks || len(words) == 0:
		return
	case word.List("t tst").Has(words[0]) && words[0] == r.First():
		names = []string{"test"}
	default:
		names = words[:1]
	}
	var args []string
	if i := slices.Index(r.Args, "--"); i >= 0 {
		args = r.Args[i+1:]
	} else if len(words) > 1 && r.Is(program.KeepsOptions) {
		args = words[1:]
	} else if len(words) > 0 && !r.Is(program.KeepsOptions) {
		args = r.Tail[slices.Index(r.Tail, words[0])+1:]
	}
	filters := r.Values("-w --workspace --filter -F")
	if r.First() == "workspace" && len(r.Operands) > 1 {
		filters = r.Operands[1:2]
	}
	filters = slices.DeleteFunc(slices.Clone(filters), func(f string) bool { return f == "" })
	every := r.Has("-r --recursive --workspaces") || slices.Contains(r.Args, "-ws") || word.List("workspaces recursive").Has(r.First())
	packages, complete := r.packages(every, filters)
	ran, understood := r.runScripts(packages, names, args)
	if !ran && r.Reader == program.RunsTasks && r.Is(program.RunsPackages) && languageByName(names[0]) == program.JavaScript {
		ran, understood = true, r.followScript(r.Tail, program.JavaScript) // bun runs files too
	}
	r.clear(ran && understood && complete && r.Reader == program.RunsTasks)
}

// runScripts judges the named scripts in each package that has them.
func (r run) runScripts(packages []*task.Package, names, args []string) (ran, understood bool) {
	understood = true
	for _, p := range packages {
		for _, name := range names {
			if p.Has(name) {
				ran, understood = true, r.runPlan(p.File+" "+name, func() task.Plan { return p.Run(name, args) }) && understood
			}
		}
	}
	return ran, understood
}

// packages returns the package of the working folder, or else every workspace
// or those that the filters pick. complete is false if some may be missing.
func (r run) packages(every bool, filters []string) (found []*task.Package, complete bool) {
	p := r.readPackage(r.nearest("package.json", true))
	if p == nil {
		return nil, false
	} else if !every && len(filters) == 0 {
		return []*task.Package{p}, true
	}
	dir, patterns := path.Dir(p.File), p.Workspaces
	if text, ok := r.text(r.nearest("pnpm-workspace.yaml", true)); ok {
		dir, patterns = path.Dir(r.nearest("pnpm-workspace.yaml", true)), task.PnpmWorkspaces(text)
	} else if top := r.readPackage(r.places.Root + "/package.json"); len(patterns) == 0 && top != nil {
		dir, patterns = r.places.Root, top.Workspaces
	}
	complete = true
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "!") || !r.walker.Spend(len(pattern)) {
			continue
		}
		fact, ok := r.look(approval.FactMatches, path.Join(dir, pattern, "package.json"))
		if complete = complete && ok; !ok {
			continue
		}
		for _, file := range fact.Values {
			member := r.readPackage(file)
			if complete = complete && member != nil; member != nil && r.picks(filters, member) {
				found = append(found, member)
			}
		}
	}
	return found, complete
}

// picks reports whether one of the filters may select a workspace, by its name or its folder.
func (r run) picks(filters []string, p *task.Package) bool {
	return len(filters) == 0 || slices.ContainsFunc(filters, func(filter string) bool {
		// pnpm can also select by what has changed, or by what depends on what.
		if !word.Known(filter) || strings.Contains(filter, "...") || strings.ContainsAny(filter, "![{") {
			return true
		}
		folder := r.places.Join(r.dir, filter)
		return word.Match(filter, p.Name) || word.Match(filter, path.Base(p.Name)) || word.Match(folder, path.Dir(p.File)) || place.Within(p.File, folder)
	})
}

// followScriptRunner judges the programs that exist to run other scripts of a package.json.
func (r run) followScriptRunner() {
	switch r.Name {
	case "npm-run-all", "npm-run-all2", "run-s", "run-p":
		packages, _ := r.packages(false, nil)
		understood := len(packages) > 0
		for _, p := range packages {
			for _, operand := range r.Operands {
				pattern, _, _ := strings.Cut(operand, " ")
				ran, harmless := r.runScripts(packages, p.Matching(pattern), nil)
				understood = understood && ran && harmless
			}
		}
		r.clear(understood)
	case "turbo", "lerna":
		packages, complete := r.packages(true, r.Values("--filter -F --scope"))
		ran, understood := r.runScripts(packages, r.Operands, nil)
		r.clear(ran && understood && complete && r.First() == "run")
	case "concurrently":
		r.follow(task.Quote(append([]string{r.dir}, r.Args...)), func() {
			for _, command := range r.Operands {
				if manager, script, short := strings.Cut(command, ":"); short && word.List("npm pnpm yarn bun").Has(manager) {
					command = manager + " run " + script
				}
				r.runScript(command)
			}
		})
	}
}
