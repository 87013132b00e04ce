package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A project's own tasks and scripts have names like remove-unused-imports, so
// only the plainest words count against them.
const (
	everydayTasks word.List = "build compile precompile bundle test tests spec check lint fmt format vet typecheck bench start serve dev " +
		"preview watch local dry plan help notes gen generate validate verify status"
	destroyingTasks word.List = "destroy drop nuke wipe teardown purge truncate rollback decommission unpublish"
	shippingTasks   word.List = "deploy publish release push upload ship promote rollout"
	dataNouns       word.List = "db database data users accounts customers tables schema bucket backups records"
)

// readTask returns what the name of a project's task or script says that it does.
func readTask(name string) (r reading, told bool) {
	words := word.Split(name)
	switch {
	case len(words) > 0 && everydayTasks.Has(words[0]) && !slices.Contains(words, "and"), word.List("local dry notes test").HasAny(words):
		return reading{modifies, "effect.work"}, true
	case destroyingTasks.HasAny(words), dataNouns.HasAny(words) && word.List("reset delete remove flush fresh").HasAny(words),
		word.List("migrate migration migrations").HasAny(words) && word.List("down reset fresh refresh undo revert").HasAny(words):
		return reading{destroys, "effect.verb_delete"}, true
	case shippingTasks.HasAny(words), slices.Contains(words, "send") && len(words) > 1:
		return reading{sends, "effect.verb_send"}, true
	}
	return reading{modifies, "effect.work"}, false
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
		if u := r.programs.Read(r.Tail); u.Listed && r.Is(program.RunsPackages) && u.Reader != program.Inert && (u.Effect != program.Unclear || u.Rule != nil) {
			r.runArgs(r.Tail)
			return
		}
		names = names[:1]
	}
	everyday := true
	for _, name := range names {
		if strings.Contains(name, "=") || strings.Contains(name, "/") {
			continue
		}
		task, told := readTask(name)
		if everyday = everyday && told && task.effectKind == modifies; !everyday {
			r.nameHints()
			r.name(name)
		}
		r.add(task.effectKind, task.key, r.line())
	}
	r.add(modifies, "effect.work", r.line())
}

// nameHints raises the environment by the arguments that plainly point at one.
// A file called prod.yaml does not.
func (r run) nameHints() {
	previous := ""
	for _, arg := range r.Args[1:] {
		key, value, paired := strings.Cut(arg, "=")
		switch {
		case strings.ContainsAny(arg, " \n"):
		case strings.Contains(arg, "://"), !word.Known(arg), !strings.ContainsAny(strings.TrimLeft(arg, "-"), "./-_=") && !strings.EqualFold(strings.TrimLeft(arg, "-"), "live") && !word.List("--mode --configuration -c").Has(previous),
			strings.HasPrefix(previous, "-") && targetKeys.HasAny(word.Split(previous)):
			r.name(r.relative(arg))
		case paired && targetKeys.HasAny(word.Split(key)):
			r.name(value)
		}
		previous = arg
	}
	r.nameFromVariables()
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
		r.ownProgram(r.Matched())
		return
	}
	found, told := r.verb()
	if !r.Listed {
		if byName, ok := readTask(r.Name); ok && byName.effectKind != modifies {
			found, told = byName, true
		} else if cmdlet, _, ok := strings.Cut(r.Args[0], "-"); ok && cmdletVerbs.Has(strings.ToLower(cmdlet)) && cmdlet != strings.ToLower(cmdlet) {
			r.cmdlet(r.Args)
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
			(r.Reader == program.RunsProgram || word.List("approve reject skip edit reopen review").HasAny(r.Args[i+2:min(i+8, len(r.Args))])) {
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
	found, told := readTask(path.Base(name))
	if plain := r.subcommands(); !told && len(plain) > 0 {
		found, told = readTask(strings.Join(plain[:min(len(plain), 2)], " "))
		if !told && (r.Has(destroyingOptions) || word.List("delete erase").HasAny(plain) && r.Has("--all --force --yes -y")) {
			found, told = reading{destroys, "effect.verb_delete"}, true
		}
	}
	if !told || found.effectKind != modifies {
		r.nameHints()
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
	if script.guardOperands(); script.Reader == program.RunsTasks {
		script.tasks()
	} else if script.Rehearses() {
		r.add(modifies, "effect.work", r.line())
	} else if !script.handsOn() {
		script.ownProgram(args[0])
	}
}

const cmdletVerbs word.List = "get select test where measure format sort write out set new remove invoke start stop clear copy move " +
	"rename add restart disable enable install uninstall"

// windows judges PowerShell and cmd, of which only plain reads are understood.
func (r run) windows() {
	args := r.Args[1:]
	for len(args) > 0 && word.List("-command -c /c /d /s -noprofile -nop -nologo -noninteractive").Has(strings.ToLower(args[0])) {
		args = args[1:]
	}
	text := strings.Join(args, " ")
	r.mentionsDeciding(text)
	if strings.ContainsAny(text, "$(){}<>&`%@^\n") || !word.Known(text) {
		r.add(hides, "effect.run_unknown", r.line())
		return
	}
	for stage := range strings.SplitSeq(strings.ReplaceAll(text, ";", "|"), "|") {
		r.cmdlet(strings.Fields(stage))
	}
}

func (r run) cmdlet(args []string) {
	const plainReads word.List = "get-childitem get-content get-item get-location get-process get-command get-date get-service get-help " +
		"select-object select-string sort-object measure-object format-table format-list test-path write-output write-host " +
		"dir ls gci type cat gc pwd echo findstr where ver whoami hostname"
	if len(args) == 0 || !plainReads.Has(strings.ToLower(args[0])) {
		r.add(hides, "effect.run_unknown", r.line())
		return
	}
	for _, arg := range args[1:] {
		if arg = strings.Trim(arg, `"'`); strings.HasPrefix(strings.ToLower(arg), "env:") {
			r.printed(wholeEnvironment)
		} else {
			r.guardRead(r.resolve(strings.ReplaceAll(arg, `\`, "/")))
		}
	}
	r.add(reads, "effect.verb_read", r.line())
}
