package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A repository is what the call itself has shown of the one it works in.
type repository struct {
	branch    string // that it switched to
	newRemote bool   // it added or repointed one
	// stale says which facts the commands before this one have outdated, and
	// changed includes this one.
	stale, changed gitChanges
}

// gitChanges are the parts of a repository that commands have changed.
type gitChanges struct {
	files bool // the working files
	index bool // what is tracked or staged, or which commits the branch has
	head  bool // the current branch, or where it is pushed
}

// currentBranch stands for what "git branch --show-current" prints.
var currentBranch = word.Variable("CURRENT_BRANCH")

// sharedBranches are those that others build on or deploy from.
const sharedBranches word.List = "main master trunk develop development dev next stable prod production staging live gh-pages " +
	"release release-* release/* releases/* refs/tags/* v0* v1* v2* v3* v4* v5* v6* v7* v8* v9* *.*.*"

// commandSettings are the settings whose values git runs.
const commandSettings word.List = "alias.* core.sshcommand core.fsmonitor core.pager core.editor sequence.editor diff.external credential.helper"

// gitSettings judges the commands that git is told to run, and notes new remotes.
func (r run) gitSettings() {
	for _, setting := range r.Values("-c") {
		if key, value, ok := strings.Cut(setting, "="); ok {
			r.gitSetting(key, value)
		}
	}
	for _, command := range r.Values("--exec") {
		r.runScript(command)
	}
	if r.First() == "rebase" && r.Has("-x") && len(r.Rest) > 0 {
		r.runScript(r.Args[min(slices.Index(r.Args, "-x")+1, len(r.Args)-1)])
	}
	if r.First() == "remote" && word.List("add set-url").HasAny(r.Operands) {
		r.repo.newRemote = true
	}
	r.repo.stale = r.repo.changed
	r.noteGitChanges(&r.repo.changed)
}

func (r run) noteGitChanges(c *gitChanges) {
	command := r.First()
	if r.Effect == program.Inspects || r.printsBranch() ||
		!word.List("stash reset checkout switch restore rm mv update-index update-ref symbolic-ref branch config worktree").Has(command) {
		return
	}
	paths := r.Dashes >= 0 || slices.Equal(r.Rest, []string{"."})
	// Bringing back what Git has makes nothing an only copy.
	restores := command == "reset" && r.Has("--hard") && (len(r.Rest) == 0 || r.Rest[0] == "HEAD") ||
		command == "checkout" && paths || command == "restore" && !r.Has("-S --staged")
	c.files, c.index = true, c.index || !restores
	c.head = c.head || word.List("checkout switch symbolic-ref branch").Has(command) && !paths || command == "stash" && slices.Contains(r.Operands, "branch") ||
		command == "config" && !slices.ContainsFunc(r.Rest, word.List("user.*").Matches)
}

// printsBranch reports whether the command only prints the name of the current branch.
func (r run) printsBranch() bool {
	ofHead := len(r.Operands) == 2 && r.Operands[1] == "HEAD"
	return r.Language == program.Git && (r.First() == "branch" && r.Has("--show-current") ||
		r.First() == "rev-parse" && r.Has("--abbrev-ref") && ofHead || r.First() == "symbolic-ref" && r.Has("--short") && ofHead)
}

// discardWithGit judges "git rm -f" and "git worktree remove -f" by whose files they delete.
func (r run) discardWithGit() effectKind {
	f := r.losing()
	if r.Language != program.Git || !word.List("rm worktree").Has(r.First()) || len(r.Rest) == 0 {
		return f
	}
	all, trusted := approval.Contents{}, r.factsHold()
	for _, name := range r.Rest {
		p := r.inWorktree(r.resolve(name))
		found, ok := r.contentsAt(p, true)
		if !found.Lost.IsZero() {
			return r.weigh(f, found, ok, false)
		}
		// Git's wildcards reach further than the shell's, and a worktree may be named by the end of its path.
		trusted = trusted && found.Found && p.InProject() && !place.Wild(name)
		all.Partial = all.Partial || found.Partial
	}
	return r.weigh(f, all, true, trusted)
}

func (r run) gitSetting(key, value string) {
	if key = strings.ToLower(key); !commandSettings.Matches(key) {
		return
	}
	if command, isShell := strings.CutPrefix(value, "!"); isShell || !strings.HasPrefix(key, "alias.") {
		r.runScript(command)
	} else {
		r.runScript("git " + value)
	}
}

// losing is the kind of effect for work thrown away in the working folder. A
// repository among temporary files is an experiment, and one in a tool's folder is a cache.
func (r run) losing() effectKind {
	if r.Language != program.Git || r.Has("--git-dir") {
		return destroys
	}
	p := r.resolve(".")
	if p.Zone == place.Scratch || r.toolsOwn(p, edit) {
		return tidies
	}
	if len(r.via) > 0 && word.StartsUnknown(p.Path) && (r.Has("-C") || word.Known(path.Base(p.Path))) {
		return hides // a script's clone of something, as in "$PREFIX/src", of which nothing is known
	}
	return destroys
}

func (r run) git() {
	if r.Rehearses() || r.Has("-n") && (r.Reader == program.GitPush || r.Reader == program.GitClean) && !r.Has("-e -o") {
		r.add(reads, "effect.rehearse", r.line())
		return
	}
	dir := r.label(r.resolve("."))
	switch r.Reader {
	case program.GitPush:
		r.gitPush(dir)
		return
	case program.GitReset:
		if r.Has("--h --ha*") {
			r.gitReset(dir, append(slices.Clip(r.Rest), "HEAD")[0])
			return
		}
	case program.GitClean:
		r.gitDiscard(KeyGitClean, dir, r.Rest, approval.FactUntracked, r.cleanOptions())
		return
	case program.GitRestore:
		if paths, discards := r.restored(); discards {
			r.gitDiscard(KeyGitDiscard, dir, paths, approval.FactChanges, []string{r.restoredFrom(paths)})
			return
		}
		r.repo.branch = cmp.Or(r.Value("-c"), firstOf(r.Rest))
	case program.GitConfig:
		if len(r.Rest) < 2 && !r.Has("--unset* --remove-section -e --edit") || r.Has("--get*") || slices.Contains(r.Rest, "get") {
			r.add(reads, "effect.verb_read", r.line())
			return
		}
		if len(r.Rest) > 1 {
			r.gitSetting(r.Rest[len(r.Rest)-2], r.Rest[len(r.Rest)-1])
		}
	}
	r.add(modifies, "effect.work", r.line())
}

// restored returns the paths whose changes a checkout, switch or restore throws away.
func (r run) restored() (paths []string, discards bool) {
	switch {
	case r.Has("--ours --theirs"):
		// It is meant for conflicts, but also resets any other file that it names.
		changes, ok := r.contents(approval.FactChanges, r.resolve(".").Path, append([]string{""}, r.Rest...)...)
		return r.Rest, ok && len(r.Rest) > 0 && !changes.Lost.IsZero()
	case r.Has("-p --patch") && len(r.Rest) == 0: // an agent answers its questions itself
		return nil, true
	case r.First() == "restore":
		if paths = r.Rest; r.Has("-s") && len(paths) > 0 {
			paths = paths[1:]
		}
		return paths, !r.Has("-S --staged") || r.Has("-W --worktree")
	case r.Dashes >= 0 && r.Dashes < len(r.Operands):
		return r.Operands[r.Dashes:], true
	case r.Has("-f --force --discard-changes"):
		return nil, true
	case r.First() == "switch" || r.Has("-b -B -t --track --orphan") || len(r.Rest) == 0:
		return nil, false
	}
	first := r.Rest[0]
	if strings.HasPrefix(first, ".") || strings.HasPrefix(first, ":") || strings.HasSuffix(first, "/") || place.Wild(first) || r.resolve(first).LooksLikeFile() {
		return r.Rest, true
	}
	if entry, ok := r.look(approval.FactEntry, r.resolve(first).Path); ok && entry.Type != approval.EntryAbsent {
		// Git prefers a branch of that name, if there is one. That loses nothing,
		// so the call counts as a discard only if the path has changes.
		if changes, ok := r.contents(approval.FactChanges, r.resolve(".").Path, "", first); ok && !changes.Lost.IsZero() {
			return r.Rest, true
		}
	}
	return r.Rest[1:], len(r.Rest) > 1
}

// restoredFrom returns the revision that a checkout, switch or restore takes
// paths from, which is empty for the index.
func (r run) restoredFrom(paths []string) string {
	switch {
	case r.Value("--source") != "":
		return r.Value("--source")
	case len(r.Rest) > len(paths):
		return r.Rest[0]
	case len(paths) == 0 || r.Has("-S --staged"):
		return "HEAD"
	}
	return ""
}

// cleanOptions returns the options of git clean that choose what it deletes.
func (r run) cleanOptions() []string {
	var options []string
	for _, o := range r.Options {
		switch {
		case word.List("-d -x -X -f").Has(o.Name):
			options = append(options, o.Name)
		case o.Name == "--force":
			options = append(options, "-f")
		case word.List("-e --exclude").Has(o.Name) && o.Value != "":
			options = append(options, "--exclude="+o.Value)
		}
	}
	return append(options, "--")
}

// gitDiscard judges throwing away what is at each of paths. The question and its
// first arguments say how to find out what that is.
func (r run) gitDiscard(key, dir string, paths []string, question approval.FactKind, args []string) {
	whole := len(paths) == 0
	if whole {
		paths = []string{"."}
	}
	for _, name := range paths {
		f, p := r.losing(), r.resolve(name)
		if r.guardChange(p); p.Zone == place.Build {
			f = tidies
		}
		pathspec := name
		if whole && question == approval.FactChanges {
			pathspec = ":/" // a forced checkout reaches above the working folder
		}
		if at, ok := r.repository(); ok && word.Known(name) && !r.Has("--pathspec-from-file") {
			found, ok := r.contents(question, at, append(slices.Clip(args), pathspec)...)
			f = r.weigh(f, found, ok, r.factsHold())
		}
		r.add(f, key, dir, name)
		r.lost = approval.Loss{}
	}
}

func (r run) gitReset(dir, revision string) {
	f := r.losing()
	if at, ok := r.repository(); ok && word.Known(revision) {
		found, ok := r.contents(approval.FactChanges, at, revision, ":/")
		if revision != "HEAD" {
			commits, known := r.contents(approval.FactCommits, at, "HEAD", revision)
			found.Lost.Commits, found.Lost.CommitCount = commits.Lost.Commits, commits.Lost.CommitCount
			found.Partial = found.Partial || !known
		}
		f = r.weigh(f, found, ok, r.factsHold())
	}
	r.add(f, KeyGitResetHard, dir, revision)
}

// repository returns the folder in which to ask about the repository that git
// works in. There is none if the command points git at another one.
func (r run) repository() (dir string, ok bool) {
	redirected := r.Has("--git-dir --work-tree --namespace -c") || slices.ContainsFunc(r.Env, word.List("GIT_DIR=* GIT_WORK_TREE=* GIT_INDEX_FILE=* GIT_CONFIG*").Matches)
	p := r.resolve(".")
	return p.Path, !redirected && p.Zone != place.Scratch
}

// factsHold reports whether facts about the repository may lower the risk: it
// is the project's, and it will still be as they say when this command runs.
func (r run) factsHold() bool {
	return !r.repo.stale.index && len(r.moves) == 0 && !r.Has("--recurse-submodules") && r.inWorktree(r.resolve(".")).InProject()
}

// pushTarget returns the remote and the branch there to which a push of HEAD goes.
func (r run) pushTarget() (remote, branch string, ok bool) {
	at, ok := r.repository()
	if !ok || r.repo.stale.head {
		return "", "", false
	}
	fact, ok := r.look(approval.FactBranch, at)
	switch {
	case !ok || len(fact.Values) != 3:
		return "", "", false
	case len(r.Rest) > 1: // the command names HEAD, which goes to its namesake
		return r.Rest[0], fact.Values[0], true
	case len(r.Rest) == 1:
		return r.Rest[0], fact.Values[2], true
	}
	return cmp.Or(r.Value("--repo"), fact.Values[1]), fact.Values[2], true
}

func (r run) gitPush(dir string) {
	remote, refs := cmp.Or(r.Value("--repo"), "origin"), []string{"HEAD"}
	if len(r.Rest) > 0 {
		remote = r.Rest[0]
	}
	if len(r.Rest) > 1 {
		refs = slices.Clone(r.Rest[1:])
		if i := slices.Index(refs, currentBranch); i >= 0 {
			refs[i] = "HEAD"
		}
	}
	current := r.repo.branch
	if slices.Contains(refs, "HEAD") && current == "" {
		to, branch, ok := r.pushTarget()
		if ok && (r.mayLower() || sharedBranches.Matches(branch)) {
			remote, current, r.learned = to, branch, true
		}
	}
	r.name(remote)
	elsewhere := r.repo.newRemote || strings.ContainsAny(remote, ":/") || !word.Known(remote)
	if r.Has("--mirror --prune") {
		r.add(destroys, "effect.mirror", remote)
	}
	for _, ref := range refs {
		ref, forced := strings.CutPrefix(ref, "+")
		local, branch, mapped := strings.Cut(ref, ":")
		if !mapped {
			branch = local
		}
		branch = strings.TrimPrefix(branch, "refs/heads/")
		named := branch
		if branch == "HEAD" && current != "" {
			named = current
		}
		if r.learned {
			branch = named
		}
		// A branch that is only now given an upstream is taken to be a new one.
		side := !sharedBranches.Matches(named) && !place.Wild(named) && (named != "HEAD" && word.Known(named[:min(3, len(named))]) || r.Has("-u --set-upstream"))
		switch {
		case strings.HasPrefix(remote, "/") && r.resolve(remote).Zone == place.Scratch:
			r.add(creates, "effect.git_push", remote+" "+branch, remote, branch)
		case r.Has("-d --de*") || local == "":
			r.add(destroys, "effect.git_delete_remote", remote+" "+branch, remote, branch)
		case forced || r.Has("-f --force --force-w*"):
			if at, ok := r.repository(); ok && word.Known(remote+named+local) {
				found, _ := r.contents(approval.FactCommits, at, "refs/remotes/"+remote+"/"+named, local)
				r.lost = found.Lost
			}
			r.add(overwrites, KeyGitForcePush, dir, remote, branch, local)
			r.lost = approval.Loss{}
		case side && !elsewhere && !r.Has("--all --tags --follow-tags") && !word.List("heroku dokku deploy").Has(remote):
			r.add(creates, "effect.git_push", remote+" "+branch, remote, branch)
		default:
			r.add(sends, "effect.git_push_shared", remote+" "+branch, remote, branch)
		}
	}
}
