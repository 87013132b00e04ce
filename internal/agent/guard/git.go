package guard

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A repository is a folder in which git is asked read-only questions.
//
// The agent can write the repository's configuration, and git runs programs
// that it names. So every way to that is shut: hooks, the file monitor, filters,
// the pager, signature checks, submodules and fetching.
type repository string

func (r repository) git(ctx context.Context, args ...string) (string, bool) {
	cmd := exec.CommandContext(ctx, "git", append([]string{
		"--no-pager", "--no-optional-locks", "-C", string(r),
		"-c", "core.hooksPath=" + os.DevNull,
		"-c", "core.fsmonitor=",
		"-c", "log.showSignature=false",
	}, args...)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "GIT_") }),
		"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_TERMINAL_PROMPT=0")
	cmd.WaitDelay = 50 * time.Millisecond
	out, err := cmd.Output()
	return string(out), err == nil
}

// withoutFilters returns the options that switch off each configured filter:
// git has no one switch for them all, and status would run them.
func (r repository) withoutFilters(ctx context.Context) (options []string, ok bool) {
	keys, ok := r.git(ctx, "config", "--list", "--name-only", "-z")
	for _, key := range split(keys) {
		if !strings.HasPrefix(key, "filter.") {
			continue
		}
		if strings.Contains(key, "=") {
			return nil, false // -c cannot name it
		}
		options = append(options, "-c", key+"=")
	}
	return options, ok
}

// changed returns the files within pathspec whose contents are in no commit,
// relative to the repository's root.
func (r repository) changed(ctx context.Context, untracked bool, pathspec string) []string {
	options, ok := r.withoutFilters(ctx)
	if !ok {
		return nil
	}
	mode := "--untracked-files=no"
	if untracked {
		mode = "--untracked-files=all"
	}
	out, ok := r.git(ctx, append(options, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", mode, "--", pathspec)...)
	var names []string
	for _, line := range split(out) {
		// A line is two letters of status, a space and the name.
		if ok && len(line) > 3 && !strings.Contains(line[:2], "D") {
			names = append(names, line[3:])
		}
	}
	return names
}

func (r repository) untracked(ctx context.Context, pathspec string) []string {
	if out, ok := r.git(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--", pathspec); ok {
		return split(out)
	}
	return nil
}

// commit resolves a revision from the call, so that its text goes no further.
func (r repository) commit(ctx context.Context, revision string) (string, bool) {
	if revision == "" || revision[0] == '-' || revision[0] == '^' {
		return "", false
	}
	out, ok := r.git(ctx, "rev-parse", "--verify", "--quiet", revision+"^{commit}")
	return strings.TrimSpace(out), ok
}

// commits counts the commits in a range, and describes the newest.
func (r repository) commits(ctx context.Context, revisions ...string) (n int, subjects []string, ok bool) {
	out, ok := r.git(ctx, slices.Concat([]string{"rev-list", "--count"}, revisions, []string{"--"})...)
	if n, _ = strconv.Atoi(strings.TrimSpace(out)); !ok || n == 0 {
		return 0, nil, ok
	}
	out, ok = r.git(ctx, slices.Concat([]string{"rev-list", "--oneline", "--max-count=" + strconv.Itoa(maxExamples)}, revisions, []string{"--"})...)
	return n, strings.Split(strings.TrimSpace(out), "\n"), ok
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}
