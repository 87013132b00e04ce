package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// This file judges one program: it finds its row in the table, and hands it to the reader that the row names.

// A run is one program being judged.
type run struct {
	*state
	*program.Use
	shell.Command
}

// command judges a program, and returns what it would print.
func (s *state) command(c shell.Command) (out string) {
	if len(c.Args) == 0 {
		return ""
	}
	s.walk().Nest(func() {
		defer s.leave(s.scope)
		if !s.walker.Spend(32*len(c.Args) + len(c.Stdin) + len(s.dir)) {
			return
		}
		r := run{s, s.programs.Read(c.Args), c}
		// Readers consult the options for each operand.
		if !s.walker.Spend(len(r.Options) * len(r.Operands)) {
			return
		}
		s.guessing, s.cleared = false, false
		s.distinguish(c.Args[0])
		// The effects of a removal name every file, so its spelling does not matter.
		removes := r.Reader == program.Removes || r.Reader == program.RemovesEmpty
		if !removes {
			s.distinguish(c.Args...)
			s.distinguish(s.dir)
		}
		if !removes && r.Reader != program.Echo && r.Reader != program.Printf && r.Reader != program.Inert {
			s.distinguish(c.Stdin)
		}
		s.distinguish(c.Env...)
		out = r.judge()
	})
	return out
}

func (r run) judge() string {
	r.guardGateToken()
	if base := path.Base(r.Args[0]); !word.Known(base) || place.Wild(base) && base != "[" {
		r.add(hides, "effect.run_unknown", r.line())
		return word.Gap
	}
	if language := languageByName(r.Args[0]); (language == program.PowerShell || language == program.Batch) && r.content(r.Args[0]) != word.Stored {
		return r.windowsScript(r.Args, language)
	} else if strings.Contains(r.Args[0], "/") {
		if text := r.scriptContent(r.Args[0]); text != word.Stored {
			if strings.HasPrefix(text, word.Stored) { // the call only added to what is on disk
				r.followScript(r.Args, "")
			}
			return r.runText(text, r.Args)
		}
	}
	if r.Language == program.Git {
		r.gitSettings()
	}
	for _, dir := range r.Values(r.Chdir) {
		r.dir = r.resolve(dir).Path
	}
	for _, file := range r.Outputs() {
		if file != "-" && r.Reader != program.Inert {
			r.writeFile(file, replace)
		}
	}
	for _, folder := range r.Values(r.Empties) {
		r.deleteFile(folder, true)
	}
	if r.Is(program.SparesTests) && slices.ContainsFunc(slices.Concat(r.Env, r.Operands), word.List("RAILS_ENV=test MIX_ENV=test").Has) {
		r.Use = r.AsTasks()
	}
	if r.Remote && r.Effect != program.Builds {
		r.nameTargets()
	}
	r.noteEnvFiles()
	if r.lookBehind() && r.mayLower() {
		r.ownProgram(r.Args[0]) // the project's ./scripts/format is not the one of Windows
		return word.Gap
	}
	doubts := r.doubts
	out := r.judgeByRow()
	if r.Is(program.Understood) && r.Effect == program.Operates {
		r.doubts = doubts
	}
	if r.printsBranch() {
		return currentBranch
	}
	return out
}

func (r run) judgeByRow() string {
	if r.Effect == 0 {
		return r.read()
	}
	if !r.dryRun() {
		if r.Reader != 0 {
			r.read()
		}
		r.addEffect()
	}
	return word.Gap + secretsIn(r.Stdin)
}

// read hands a program to the reader that its row names, and returns what it would print.
func (r run) read() string {
	switch r.Reader {
	case program.ByVerbs, program.ByRemoteVerbs, program.RunsProgram:
		if !r.dryRun() {
			r.byVerbs()
		}
		return word.Gap + secretsIn(r.Stdin)
	case program.Signals:
		r.signal()
	case program.FormatsDisk:
		r.formatDisk()
	case program.Initializes:
		r.initializer()
	case program.RunsTool:
		r.runIfRisky(r.Tail)
	case program.Converts:
		r.convert()
	case program.Scaffolds:
		r.scaffold()
	case program.Console:
		r.console()
	case program.Patches:
		r.patched()
	case program.Inert:
		r.add(reads, "effect.nothing", "")
		return ""
	case program.SetsUp:
		r.add(reads, "effect.verb_read", r.line())
		return ""
	case program.Reveals:
		r.add(discloses, "effect.reveal", r.line())
	case program.RunsTasks:
		r.tasks()
	case program.Echo, program.Printf:
		return r.print()
	case program.Computes:
		return r.compute()
	case program.Lists, program.Measures:
		return r.list()
	case program.Shows:
		return r.show(r.Given(program.File))
	case program.Filters:
		return r.filter()
	case program.Formats, program.Creates, program.Overwrites, program.Permits:
		return r.write()
	case program.Removes, program.RemovesEmpty:
		r.remove()
		return ""
	case program.Copies, program.Moves, program.Links:
		r.copy()
	case program.Find, program.Fd:
		return r.find()
	case program.Sed:
		return r.sed()
	case program.Awk:
		return r.awk()
	case program.Tar, program.Packs, program.Unpacks, program.ListsArchive:
		r.archive()
	case program.CopiesBlocks:
		r.dd()
	case program.Syncs:
		r.sync()
	case program.Curl:
		r.curl()
	case program.Wget:
		r.wget()
	case program.HTTPie:
		r.httpie()
	case program.Connects:
		r.connect()
	case program.ForgeAPI:
		r.forgeAPI()
	case program.GitPush, program.GitReset, program.GitRestore, program.GitClean, program.GitConfig:
		r.git()
	case program.SQLClient:
		r.sqlClient()
	case program.Redis:
		r.redis()
	case program.Mongo:
		r.mongo()
	case program.StartsPowerShell:
		return r.startsPowerShell()
	case program.StartsCmd:
		r.startsCmd()
	case program.CopiesTree:
		r.copiesTree()
	case program.Fermata:
		return r.fermata()
	case program.AgentHost:
		r.agentHost()
	case program.Shell:
		return r.shell()
	case program.Interprets:
		r.interpret()
	default:
		return r.wrapped()
	}
	return word.Gap
}

// line returns the command, short enough to show.
func (r run) line() string {
	var b strings.Builder
	b.WriteString(path.Base(r.Args[0]))
	for _, arg := range r.Args[1:] {
		if b.Len() > maxText {
			break
		}
		b.WriteString(" " + redact.Clip(arg, maxText))
	}
	return b.String()
}

// dryRun looks for watched files among the operands, and then reports whether
// the command only says what it would do, in which case that is its effect.
func (r run) dryRun() bool {
	r.guardOperands()
	if r.Effect == program.Unclear || !r.Rehearses() {
		return false
	}
	r.add(reads, "effect.rehearse", r.line())
	return true
}

// rowEffects gives the kind and the sentence of each effect that a row can state.
var rowEffects = [...]reading{
	program.Inspects:        {reads, "effect.verb_read"},
	program.Adds:            {creates, "effect.verb_create"},
	program.Builds:          {modifies, "effect.work"},
	program.Tidies:          {tidies, "effect.tidy"},
	program.Proposes:        {creates, "effect.pull_request"},
	program.Operates:        {modifies, "effect.verb_modify"},
	program.Unclear:         {hides, "effect.run_unknown"},
	program.Discards:        {destroys, "effect.discard"},
	program.Administers:     {overwrites, "effect.administer"},
	program.Halts:           {overwrites, "effect.verb_halt"},
	program.Changes:         {sends, "effect.change_remote"},
	program.Publishes:       {sends, "effect.verb_send"},
	program.Sends:           {sends, "effect.verb_send"},
	program.Destroys:        {destroys, "effect.verb_delete"},
	program.DestroysService: {destroys.across(approval.Service), "effect.destroy_service"},
	program.DestroysAccount: {destroys.across(approval.Account), "effect.destroy_account"},
	program.Pays:            {pays, "effect.verb_pay"},
	program.Grants:          {discloses, "effect.verb_access"},
}

// addEffect records the effect that the program's row states.
func (r run) addEffect() {
	stated := rowEffects[r.Effect]
	if r.Effect == program.Discards {
		stated.effectKind = r.discardWithGit()
	}
	r.add(stated.effectKind, stated.key, r.line())
}

// guardOperands looks for watched files among operands whose meaning is not known.
func (r run) guardOperands() {
	// Git changes none of the paths that it is given to add, commit or stash.
	changes := r.Effect != program.Inspects && (r.Language != program.Git || r.Is(program.MovesPaths))
	guard := func(arg string) {
		if arg == "" || strings.ContainsAny(arg, " \n") && arg[0] != '/' {
			return
		}
		switch p := r.resolve(strings.TrimPrefix(strings.TrimPrefix(arg, "file://"), "@")); {
		case p.Gate(), changes && p.Hook():
			r.guardChange(p)
		case !r.Listed && p.Zone == place.Device:
			r.writeFile(arg, replace)
		case p.Sensitive(), !r.Listed && p.Zone == place.Outside && p.Secret():
			r.guardRead(p)
		case strings.HasPrefix(arg, "http") && r.isGate(parseAddress(arg)):
			r.request("POST", arg, "")
		}
	}
	for _, operand := range r.Operands {
		guard(operand)
	}
	for _, o := range r.Options {
		if strings.Contains(o.Value, "/") {
			guard(o.Value)
		}
	}
}

// firstOf returns the first of some arguments, or "" if there are none.
func firstOf(args []string) string { return strings.Join(args[:min(1, len(args))], "") }
