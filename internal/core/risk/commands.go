package risk

import (
	"cmp"
	"errors"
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

func (s *state) leave(outer scope) { s.scope = outer }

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

// store judges a write, and remembers what was written.
func (s *state) store(name, content string, how change) {
	s.writeFile(name, how)
	s.remember(name, content, how)
}

func (s *state) remember(name, content string, how change) {
	key := s.host + ":" + s.places.Join(s.dir, name)
	if strings.HasSuffix(key, ":/dev/null") {
		return
	}
	if how == extend {
		// Past this size a script is no longer followed, which keeps appending linear.
		if content = cmp.Or(s.written[key], word.Stored) + content; len(s.written[key]) > 1<<14 {
			content = word.Gap
		}
	}
	if s.written == nil {
		s.written = map[string]string{}
	}
	s.written[key] = content
}

// content returns what a file holds, as far as the call itself shows.
func (s *state) content(name string) string {
	if text, ok := shell.Substituted(name); ok {
		return text
	}
	if text, ok := s.written[s.host+":"+s.places.Join(s.dir, name)]; ok && s.walk().Spend(len(text)) {
		return text
	}
	file := ""
	if s.host == "" {
		file = s.places.Join(s.dir, name)
	}
	s.lastRead, s.reads = name, append(s.reads[max(0, len(s.reads)-maxSteps):], file)
	return word.Stored
}

// scriptContent is content for a file that is run. It leaves the file on the command's input as the last one read.
func (s *state) scriptContent(name string) string {
	defer func(last string, reads []string) { s.lastRead, s.reads = last, reads }(s.lastRead, s.reads)
	return s.content(name)
}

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
	if r.Is(program.UsesDatabase) && r.Effect == program.Operates && slices.Contains(r.Operands, "push") {
		r.doubts = doubts // so a task that is named db:push for it publishes nothing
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

// addEffect records the effect that the program's row states.
func (r run) addEffect() {
	f, key := hides, "effect.run_unknown"
	switch r.Effect {
	case program.Inspects:
		f, key = reads, "effect.verb_read"
	case program.Adds:
		f, key = creates, "effect.verb_create"
	case program.Proposes:
		f, key = creates, "effect.pull_request"
	case program.Builds:
		f, key = modifies, "effect.work"
	case program.Operates:
		f, key = modifies, "effect.verb_modify"
	case program.Tidies:
		f, key = tidies, "effect.tidy"
	case program.Discards:
		f, key = r.discardWithGit(), "effect.discard"
	case program.Administers:
		f, key = overwrites, "effect.administer"
	case program.Halts:
		f, key = overwrites, "effect.verb_halt"
	case program.Changes:
		f, key = sends, "effect.change_remote"
	case program.Publishes, program.Sends:
		f, key = sends, "effect.verb_send"
	case program.Destroys:
		f, key = destroys, "effect.verb_delete"
	case program.DestroysService:
		f, key = destroys.across(approval.Service), "effect.destroy_service"
	case program.DestroysAccount:
		f, key = destroys.across(approval.Account), "effect.destroy_account"
	case program.Pays:
		f, key = pays, "effect.verb_pay"
	case program.Grants:
		f, key = discloses, "effect.verb_access"
	}
	r.add(f, key, r.line())
}

// formatDisk tells making a file system inside an image file from making one on a disk.
func (r run) formatDisk() {
	switch line := r.line(); {
	case r.dryRun():
	case len(r.Operands) > 0 && cheap(r.resolve(r.Operands[len(r.Operands)-1]), false) && !strings.Contains(line, "/dev/"):
		r.add(modifies, "effect.work", line)
	default:
		r.add(destroys.across(approval.Service), "effect.destroy_service", line)
	}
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

// nameTargets raises the environment to the one that the command is pointed at.
func (r run) nameTargets() {
	for _, arg := range r.Own() {
		if !strings.ContainsAny(arg, " \n") {
			r.name(r.relative(arg))
		}
	}
	if r.Chdir != "" {
		r.name(r.relative(r.dir))
	}
	r.nameFromVariables()
}

// relative drops the workspace's own folders from a path, since they name no target.
func (s *state) relative(p string) string {
	for _, own := range []string{s.places.Root, s.places.Home} {
		if rest, ok := strings.CutPrefix(p, own); ok && own != "" {
			return rest
		}
	}
	return p
}

func (r run) nameFromVariables() {
	for _, pair := range r.Env {
		name, value, _ := strings.Cut(pair, "=")
		if name != "NODE_ENV" && (targetKeys.HasAny(word.Split(name)) || word.List("PGHOST PGDATABASE PGSERVICE KUBECONFIG").Has(name)) {
			r.name(r.relative(value))
		}
	}
}

// signal tells ending one's own process from ending a service or everything.
func (r run) signal() {
	const services word.List = "*fermata* postgres* mysql* mariadb* mongod redis-server nginx apache2 httpd sshd dockerd containerd " +
		"kubelet systemd init launchd"
	r.guardOperands()
	last := r.Args[len(r.Args)-1]
	switch {
	case len(r.Args) > 1 && word.List("-0 -l").Has(r.Args[1]):
		r.add(reads, "effect.verb_read", r.line())
	case last == "1", last == "-1", last == ".",
		slices.ContainsFunc(r.Operands, func(o string) bool {
			return services.Matches(word.Show(o)) || services.Matches(strings.Join(word.Variables(o), ""))
		}):
		r.add(overwrites, "effect.verb_halt", r.line())
	default:
		r.add(modifies, "effect.signal", r.line())
	}
}

// initializer judges "npm create vite", which runs the program create-vite. That
// is everyday work unless the program is told to replace what is in its folder.
func (r run) initializer() {
	own := r.Args[slices.Index(r.Args, r.Matched())+1:]
	args := append([]string{"create-" + path.Base(r.Matched())}, own...)
	r.runIfRisky(slices.DeleteFunc(args, func(arg string) bool { return arg == "--" }))
}

// runIfRisky judges a development tool that this command starts, if its row
// says that it does harm, and reports whether it did. Otherwise the tool is
// part of this command's everyday work.
func (r run) runIfRisky(args []string) bool {
	if len(args) == 0 {
		return false
	}
	u := r.programs.Read(args)
	risky := u.Does().Harmful() || u.Reader == program.Scaffolds
	if risky {
		r.runArgs(args)
	}
	return risky
}

// convert judges a program whose last argument is the file that it writes.
func (r run) convert() {
	// A name that is computed, as in a loop over clips, is mostly a new one.
	if name := r.Args[len(r.Args)-1]; len(r.Operands) > 1 && !strings.HasPrefix(name, "-") && word.Known(name) {
		r.writeFile(name, replace)
	}
}

// scaffold judges starting a new project over what is in a folder. Some
// scaffolders empty it first and others overwrite any file, so all of it is at stake.
func (r run) scaffold() {
	if r.dryRun() {
		return
	}
	folders := r.Given(program.File)
	if len(folders) == 0 {
		folders = []string{"."}
	}
	for _, folder := range folders {
		r.deleteFile(folder, true)
	}
	r.add(modifies, "effect.work", r.line())
}

// patched judges the files that a patch given on the input names.
func (r run) patched() {
	if r.Has("-R --reverse") && r.Stdin != "" && !word.Known(r.Stdin) && r.Stdin != word.Stored { // as in: git diff | git apply -R
		r.gitDiscard(KeyGitDiscard, r.label(r.resolve(".")), nil, approval.FactChanges, []string{""})
	}
	for line := range strings.Lines(r.Stdin) {
		if strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- a/") {
			name, _, _ := strings.Cut(strings.TrimSpace(line[4:]), "\t")
			r.writeFile(strings.TrimPrefix(strings.TrimPrefix(name, "b/"), "a/"), edit)
		}
	}
}
