package risk

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A repository is what the call itself has shown of the one it works in.
type repository struct {
	branch    string // that it switched to
	newRemote bool   // it added or repointed one
}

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
// repository among temporary files is an experiment.
func (r run) losing() effectKind {
	if r.Language == program.Git && !r.Has("--git-dir") && r.resolve(".").Zone == place.Scratch {
		return tidies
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
			r.add(r.losing(), KeyGitResetHard, dir, append(slices.Clip(r.Rest), "HEAD")[0])
			return
		}
	case program.GitClean:
		r.gitDiscard(KeyGitClean, dir, r.Rest)
		return
	case program.GitRestore:
		if paths, discards := r.restored(); discards {
			r.gitDiscard(KeyGitDiscard, dir, paths)
			return
		}
		r.repo.branch = cmp.Or(r.Value("-c"), strings.Join(r.Rest[:min(1, len(r.Rest))], ""))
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
	case r.Has("--ours --theirs -p --patch"):
		return nil, false
	case r.First() == "restore":
		if r.Has("-s") && len(r.Rest) > 0 {
			return r.Rest[1:], !r.Has("-S --staged") || r.Has("-W --worktree")
		}
		return r.Rest, !r.Has("-S --staged") || r.Has("-W --worktree")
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
	return r.Rest[1:], len(r.Rest) > 1
}

func (r run) gitDiscard(key, dir string, paths []string) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, name := range paths {
		f, p := r.losing(), r.resolve(name)
		if r.guardChange(p); p.Zone == place.Build {
			f = tidies
		}
		r.add(f, key, dir, name)
	}
}

func (r run) gitPush(dir string) {
	remote, refs := cmp.Or(r.Value("--repo"), "origin"), []string{"HEAD"}
	if len(r.Rest) > 0 {
		remote = r.Rest[0]
	}
	if len(r.Rest) > 1 {
		refs = r.Rest[1:]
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
		if branch == "HEAD" && r.repo.branch != "" {
			named = r.repo.branch
		}
		// A branch that is only now given an upstream is taken to be a new one.
		side := !sharedBranches.Matches(named) && !place.Wild(named) && (named != "HEAD" && word.Known(named[:min(3, len(named))]) || r.Has("-u --set-upstream"))
		switch {
		case strings.HasPrefix(remote, "/") && r.resolve(remote).Zone == place.Scratch:
			r.add(creates, "effect.git_push", remote+" "+branch, remote, branch)
		case r.Has("-d --de*") || local == "":
			r.add(destroys, "effect.git_delete_remote", remote+" "+branch, remote, branch)
		case forced || r.Has("-f --force --force-w*"):
			r.add(overwrites, KeyGitForcePush, dir, remote, branch, local)
		case side && !elsewhere && !r.Has("--all --tags --follow-tags") && !word.List("heroku dokku deploy").Has(remote):
			r.add(creates, "effect.git_push", remote+" "+branch, remote, branch)
		default:
			r.add(sends, "effect.git_push_shared", remote+" "+branch, remote, branch)
		}
	}
}
