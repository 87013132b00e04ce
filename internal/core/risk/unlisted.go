package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/powershell"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A project's own tasks and scripts have names like remove-unused-imports, so
// only the plainest words count against them.
const (
	everydayTasks word.List = "build compile precompile bundle test tests spec check lint fmt format vet typecheck bench start serve dev " +
		"preview watch local dry plan help notes gen generate validate verify status"
	destroyingTasks word.List = "destroy drop nuke wipe teardown purge truncate rollback decommission unpublish dropdb resetdb"
	shippingTasks   word.List = "deploy publish release push upload ship promote rollout"
	dataNouns       word.List = "db database databases data users accounts customers tables schema bucket backups records volumes uploads"
	variantTasks    word.List = "assemble* bundle* compile* test* lint* install* package* generate* process* merge* connected* publishToMavenLocal"
	dataVerbs       word.List = "reset delete remove flush fresh clear erase recreate reseed replant restore"
)

// readTask returns what the name of a project's task or script says that it
// does, and whether it says anything. A risky word counts wherever it stands,
// so deploy-local and test-and-publish are not everyday work.
func readTask(name string) (r reading, told bool) {
	words := word.Split(name)
	// A release build and release notes are things, and neither releases anything.
	if i := slices.Index(words, "release"); i >= 0 && word.List("build compile lib static shared notes for").HasAny(words[max(0, i-1):min(i+2, len(words))]) {
		words[i] = "build"
	}
	switch {
	case destroyingTasks.HasAny(words), dataNouns.HasAny(words) && dataVerbs.HasAny(words),
		word.List("migrate migration migrations").HasAny(words) && word.List("down reset fresh refresh undo revert").HasAny(words):
		return reading{destroys, "effect.verb_delete"}, true
	case shippingTasks.HasAny(words), slices.Contains(words, "send") && len(words) > 1:
		return reading{sends, "effect.verb_send"}, true
	}
	// What starts with an everyday word is everyday work even if it names an
	// environment, as build:prod does, unless it goes on to do something else.
	everyday := len(words) > 0 && everydayTasks.Has(words[0]) && !word.List("and then to").HasAny(words)
	return reading{modifies, "effect.work"}, everyday
}

// tasks judges a task runner by the names of the tasks.
func (r run) tasks() {
	r.guardOperands()
	// "npm run deploy --dry-run" really deploys: the script never sees the option.
	if r.Rehearses() && (!r.Is(program.KeepsOptions) || r.Dashes >= 0) {
		r.add(reads, "effect.rehearse", r.line())
		return
	}
	names := r.Rest
	if r.Language == program.PackageJSON && len(names) > 0 {
		// A name that is no task runs the package's program of that name.
		// But "yarn test", "yarn watch" and "yarn format" are tasks, whatever else has those names.
		u := r.programs.Read(r.Tail)
		idle := u.Reader == program.Inert || u.Does().Wraps() && len(r.Tail) == 1 || u.Effect == program.Unclear && u.Rule == nil
		if u.Listed && !idle && r.Is(program.RunsPackages) {
			r.runArgs(r.Tail)
			return
		}
		names = names[:1]
	}
	// After an option, the first operand may be its value and not the task.
	takesArguments := r.Is(program.OneTask) && !strings.HasPrefix(r.Args[len(r.Args)-len(r.Tail)-1], "-")
	everyday := true
	for i, name := range names {
		if strings.Contains(name, "=") || strings.Contains(name, "/") {
			continue
		}
		task, told := readTask(name)
		switch {
		case i > 0 && takesArguments:
			task = reading{modifies, "effect.work"} // as in "make:migration drop_old_index"
		case !told && len(names) < len(r.Rest):
			// The script is given the other operands, as in "npm run migrate down".
			plain := r.subcommands()
			task, _ = readTask(strings.Join(plain[:min(len(plain), 3)], " "))
		case r.Is(program.HasVariants) && variantTasks.Matches(name[strings.LastIndexByte(name, ':')+1:]):
			task, told = readTask(strings.NewReplacer("Release", "", "publishToMavenLocal", "build").Replace(name))
		}
		if everyday = everyday && told && task.effectKind == modifies; !everyday {
			r.nameHints()
			r.name(name)
		}
		r.add(task.effectKind, task.key, r.line())
	}
	r.add(modifies, "effect.work", r.line())
}

// subcommands returns the first few operands that are plain words.
func (r run) subcommands() []string {
	var plain []string
	for _, operand := range r.Rest[:min(len(r.Rest), 6)] {
		if len(operand) < 64 && word.Known(operand) && !strings.ContainsAny(operand, "./= \n") {
			plain = append(plain, operand)
		}
	}
	return plain
}

// byVerbs judges a program by its words.
func (r run) byVerbs() {
	if r.handsOn() {
		return
	}
	if strings.Contains(r.Args[0], "/") && !r.Listed && r.resolve(r.Args[0]).Zone != place.Outside || r.Reader == program.RunsProgram {
		if !strings.Contains(r.Matched(), "@") || !r.runIfRisky(append([]string{r.Matched()}, r.Tail...)) { // a published tool has a version
			r.ownProgram(r.Matched())
		}
		return
	}
	found, told := r.verb()
	if !r.Listed {
		if byName, ok := readTask(r.Name); ok && byName.effectKind != modifies {
			found, told = byName, true
		} else if powershell.IsCmdlet(r.Args[0]) {
			r.cmdlet()
			return
		}
	}
	if !everydayTasks.Has(r.First()) {
		r.nameHints()
	}
	harmless := found.effectKind == creates || found.effectKind == modifies
	switch {
	case r.Reader == program.ByRemoteVerbs && (!told || harmless):
		found = reading{sends, "effect.change_remote"}
	case !told:
		found = reading{modifies, "effect.run_unlisted"}
	}
	r.add(found.effectKind, found.key, r.line())
}

// verb reads the subcommands up to the first that holds a verb. One that
// destroys counts later on too, as in "search service delete".
func (r run) verb() (found reading, told bool) {
	plain := r.subcommands()
	if slices.ContainsFunc(plain, deleteVerbs.Has) || r.Has(destroyingOptions) {
		return reading{destroys, "effect.verb_delete"}, true
	}
	var words []string
	for i, sub := range plain {
		own := word.Split(sub)
		words = append(words, own...)
		if !slices.ContainsFunc(own, isVerb) {
			continue
		}
		// "run" and "deploy" also name groups of commands, so a final "list" has the last word.
		if i+1 < len(plain) && r.Remote && (word.List("list ls describe show status").HasAny(plain[i+1:]) && nounVerbs.Has(sub) ||
			word.List("logs search query config").Has(sub) && slices.ContainsFunc(plain[i+1:], isVerb)) {
			words = words[:len(words)-len(own)]
			continue
		}
		break
	}
	return readWords(words)
}

const (
	destroyingOptions word.List = "--delete --delete-all --destroy --drop --drop-* --purge --purge-* --wipe --wipe-* --truncate --erase"
	// nounVerbs are also the names of things.
	nounVerbs word.List = "deploy rollout trigger restore archive share configure update"
)

// handsOn judges a known command that an unlisted program is given to run, and
// reports whether that is all there is to say.
func (r run) handsOn() bool {
	if r.Listed && r.Reader != program.RunsProgram {
		return false
	}
	for i, arg := range r.Args[1:] {
		if program.IsFermata(strings.TrimSuffix(arg, "/")) &&
			(r.Reader == program.RunsProgram || word.List("approve reject skip edit reopen review undo snapshots").HasAny(r.Args[i+2:min(i+8, len(r.Args))])) {
			r.runArgs(append([]string{"fermata"}, r.Args[i+2:]...))
			return true
		}
		if arg == "--" && i+2 < len(r.Args) && !r.Listed && r.programs.Read(r.Args[i+2:i+3]).Listed {
			r.runArgs(r.Args[i+2:])
			break
		}
	}
	return false
}

// ownProgram judges a script or binary of the project, whose text is not in the call.
func (r run) ownProgram(name string) {
	if name == "" {
		name = r.Args[0]
	}
	// A test file is named after what it tests, as upload.test.js is.
	if word.List("*.test.* *.spec.* *tests/test_*.py *test/*_test.rb").Matches(name) {
		name = "test"
	}
	// The subcommand is part of the name: "./dev.sh drop-db" is read like dev-drop-db.
	name = path.Base(name)
	plain := r.subcommands()
	words := strings.Join(plain[:min(len(plain), 2)], " ")
	found, told := readTask(strings.TrimSuffix(name, path.Ext(name)) + " " + words)
	if found.effectKind == modifies && (r.Has(destroyingOptions) || word.List("delete erase").HasAny(plain) && r.Has("--all --force --yes -y")) {
		found = reading{destroys, "effect.verb_delete"}
	}
	// A script that is named after a build tool, as esbuild.js is, builds.
	told = told || word.List("esbuild webpack rollup vite").Has(strings.TrimSuffix(name, path.Ext(name)))
	if _, bySubcommand := readTask(words); !told && !bySubcommand || found.effectKind != modifies {
		r.nameHints()
		r.name(name)
	}
	r.add(found.effectKind, found.key, r.line())
}

// runStored judges the running of a script that is already on disk.
func (r run) runStored(args []string) {
	if !word.Known(path.Base(args[0])) || place.Wild(args[0]) && !everydayTasks.HasAny(word.Split(args[0])) {
		r.add(hides, "effect.run_unknown", r.line())
		return
	}
	c := r.Command
	c.Args = args
	script := run{r.state, r.programs.Read(args), c}
	r.followStored(script)
	// A row may know the script, as it does manage.py and node_modules/.bin/prisma.
	if script.Custom && script.Listed || script.Rule != nil && script.Does().Harmful() || script.Reader == program.Console || script.Reader == program.SQLClient && script.Is(program.UsesDatabase) {
		script.judge()
		return
	}
	script.guardOperands()
	switch {
	case script.Reader == program.RunsTasks:
		script.tasks()
	case script.Rehearses():
		r.add(modifies, "effect.work", r.line())
	case script.Rule != nil && script.Is(program.OneTask):
		r.add(modifies, "effect.work", script.line())
	case !script.handsOn():
		script.ownProgram(args[0])
	}
}
