package facts

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
)

// git asks Git a read-only question in the folder dir.
//
// The agent can write a repository's configuration, and Git runs programs that
// it names. So every way to that is shut: hooks, the file monitor, the pager,
// signature checks and fetching. A command that compares working files would
// also run filters, and needs [repository.withoutFilters].
func git(ctx context.Context, dir string, args ...string) (string, bool) {
	return Git(ctx, dir, nil, args...)
}

// Git asks Git a read-only question that starts none of the programs which a
// repository's configuration can name. Its input may be nil.
func Git(ctx context.Context, dir string, input io.Reader, args ...string) (string, bool) {
	cmd := exec.CommandContext(ctx, "git", append([]string{
		"--no-pager", "--no-optional-locks", "-C", dir,
		"-c", "core.hooksPath=" + os.DevNull,
		"-c", "core.fsmonitor=",
		"-c", "core.quotePath=false",
		"-c", "log.showSignature=false",
	}, args...)...)
	// A PATH may start with a folder of the project's, such as node_modules/.bin.
	if root, ok := enclosingRepository(dir); ok && place.Within(realPath(cmd.Path), root) {
		return "", false
	}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "GIT_") }),
		"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
	cmd.Stdin, cmd.WaitDelay = input, 50*time.Millisecond
	out, err := cmd.Output()
	return string(out), err == nil
}

// records splits Git's output under -z.
func records(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

func enclosingRepository(dir string) (root string, ok bool) {
	for dir = realPath(dir); ; dir = path.Dir(dir) {
		if _, err := os.Lstat(dir + "/.git"); err == nil {
			return dir, true
		} else if dir == path.Dir(dir) {
			return "", false
		}
	}
}

// changes says which uncommitted changes would go if the paths were restored
// from a revision, or from the index if that is empty.
func (l *looker) changes(ctx context.Context, dir, revision string, pathspecs []string) (*approval.Contents, bool) {
	repo := l.repositoryAt(realPath(dir))
	if repo == nil {
		return nil, false
	}
	status := repo.readStatus(ctx, dir, pathspecs)
	c := l.newCensus(ctx, repo.root)
	c.found.Found, c.found.InGit = true, true
	for name := range status.changed {
		// Restoring from the index keeps what is staged.
		if revision != "" || status.unstaged[name] {
			c.count(repo.root+"/"+name, place.File{Path: name, Tracked: true})
		}
	}
	for name, unwatched := range status.tracked {
		if unwatched && !status.committed(ctx, repo, name) {
			c.count(repo.root+"/"+name, place.File{Path: name, Tracked: true})
		}
	}
	if revision != "" && revision != "HEAD" && len(status.untracked)+len(status.ignored) > 0 {
		// A file that Git does not track is overwritten if the revision has one of its name.
		id, known := commitID(ctx, dir, revision)
		tree, listed := git(ctx, repo.root, "ls-tree", "-r", "-z", "--name-only", id)
		c.partial = !known || !listed
		for _, name := range records(tree) {
			if ignored := status.ignores(name); ignored || status.untracked[name] {
				c.count(repo.root+"/"+name, place.File{Path: name, Ignored: ignored})
			}
		}
	}
	return c.result(), !status.failed
}

// untracked says what git clean would delete, by asking it to rehearse. Analysis
// passes on only the options that choose files, and then the paths.
func (l *looker) untracked(ctx context.Context, dir string, args []string) (*approval.Contents, bool) {
	dir = realPath(dir)
	repo := l.repositoryAt(dir)
	if repo == nil {
		return nil, false
	}
	out, ok := git(ctx, dir, append([]string{"clean", "--dry-run"}, args...)...)
	c := l.newCensus(ctx, repo.root)
	c.found.InGit = true
	for line := range strings.Lines(out) {
		if name, listed := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "Would remove "); listed {
			if unquoted, err := strconv.Unquote(name); err == nil && name[0] == '"' {
				name = unquoted
			}
			c.add(path.Join(dir, name), true)
		}
	}
	return c.result(), ok
}

// commitID resolves a revision from the call, so that its text goes no further.
func commitID(ctx context.Context, dir, revision string) (string, bool) {
	if revision == "" || revision[0] == '-' || revision[0] == '^' {
		return "", false
	}
	out, ok := git(ctx, dir, "rev-parse", "--verify", "--quiet", revision+"^{commit}")
	return strings.TrimSpace(out), ok
}

// lostCommits says which commits the revision from has and to lacks. It asks no
// remote, which would use the network and credentials, so a remote branch is as
// it was last fetched.
func lostCommits(ctx context.Context, dir, from, to string) (*approval.Contents, bool) {
	old, ok := commitID(ctx, dir, from)
	next, known := commitID(ctx, dir, to)
	if !ok || !known {
		return nil, false
	}
	revisions := []string{old, "--not", next}
	if from == "HEAD" {
		revisions = append(revisions, "--remotes") // what has been pushed can be fetched again
	}
	loss, ok := commits(ctx, dir, revisions...)
	return &approval.Contents{Lost: loss, Found: true, InGit: true}, ok
}

// commits counts the commits in a range, and describes the newest.
func commits(ctx context.Context, dir string, revisions ...string) (loss approval.Loss, ok bool) {
	out, ok := git(ctx, dir, slices.Concat([]string{"rev-list", "--oneline", "--max-count=100000"}, revisions, []string{"--"})...)
	for line := range strings.Lines(out) {
		if loss.CommitCount++; loss.CommitCount <= risk.MaxLostCommits {
			loss.Commits = append(loss.Commits, redact.Line(redact.String(strings.TrimSpace(line)), 200))
		}
	}
	return loss, ok
}

// pushTarget returns the current branch, and the remote and branch to which a
// bare git push sends it. There is no answer if the settings could send more.
func pushTarget(ctx context.Context, dir string) ([]string, bool) {
	head, ok := git(ctx, dir, "symbolic-ref", "--quiet", "HEAD")
	branch, onBranch := strings.CutPrefix(strings.TrimSpace(head), "refs/heads/")
	list, listed := git(ctx, dir, "config", "--list", "-z")
	if !ok || !onBranch || !listed {
		return nil, false
	}
	settings := map[string]string{}
	for _, record := range records(list) {
		key, value, _ := strings.Cut(record, "\n")
		if settings[key] = value; strings.HasPrefix(key, "remote.") && (strings.HasSuffix(key, ".push") || strings.HasSuffix(key, ".mirror")) {
			return nil, false
		}
	}
	remote := cmp.Or(settings["branch."+branch+".pushremote"], settings["remote.pushdefault"], settings["branch."+branch+".remote"], "origin")
	there := branch
	switch upstream := settings["branch."+branch+".merge"]; settings["push.default"] {
	case "matching":
		return nil, false
	case "upstream", "tracking":
		if upstream != "" {
			there = strings.TrimPrefix(upstream, "refs/heads/")
		}
	}
	// A remote may be given as a URL, with a password in it.
	return []string{branch, remote, there}, !strings.ContainsAny(remote, ":@")
}

// worktrees returns the other worktrees of the repository at root, from the
// records that Git keeps of them. Each must point back to its record.
func (l *looker) worktrees(root string) []string {
	pointer := func(file, prefix string) string {
		text, _ := readText(file, 4096)
		target, ok := strings.CutPrefix(strings.TrimSpace(text), prefix)
		if !ok || target == "" {
			return ""
		} else if !place.OnDisk(target) {
			target = path.Dir(file) + "/" + target
		}
		return realPath(path.Clean(target))
	}
	var roots []string
	common := realPath(root + "/.git")
	if record := pointer(root+"/.git", "gitdir: "); record != "" {
		if common = pointer(record+"/commondir", ""); common == "" {
			return nil // a submodule
		} else if path.Base(common) == ".git" {
			roots = append(roots, l.spelt(path.Dir(common)))
		}
	}
	entries, _ := os.ReadDir(common + "/worktrees") // most repositories have none
	for _, entry := range entries[:min(len(entries), maxTexts)] {
		record := common + "/worktrees/" + entry.Name()
		if marker := pointer(record+"/gitdir", ""); marker != "" && pointer(marker, "gitdir: ") == record {
			roots = append(roots, l.spelt(path.Dir(marker)))
		}
	}
	return slices.DeleteFunc(roots, func(other string) bool { return other == root })
}
