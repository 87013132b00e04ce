package facts

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/internal/core/risk/place"
)

// A repository is a Git working tree, with what Git has said about it so far.
type repository struct {
	root string // with links resolved
	// statuses are by the path that was asked about, from the root.
	statuses map[string]*status
	// noFilters is nil until the settings have been read.
	noFilters []string
}

// repositoryAt returns the innermost repository that holds the real path dir, or nil.
func (l *looker) repositoryAt(dir string) *repository {
	repo, seen := l.repositories[dir]
	if seen {
		return repo
	}
	if _, err := os.Lstat(dir + "/.git"); err == nil {
		repo = &repository{root: dir, statuses: map[string]*status{}}
	} else if parent := path.Dir(dir); parent != dir {
		repo = l.repositoryAt(parent)
	}
	l.repositories[dir] = repo
	return repo
}

// A status is what Git says about the files in part of a repository. Their
// paths are from its root.
type status struct {
	failed bool
	// tracked is true for a file that Git was told not to watch for changes, as
	// by update-index --skip-worktree, and false for the rest.
	tracked map[string]bool
	// changed files differ from the last commit, and unstaged ones from the index too.
	changed, unstaged map[string]bool
	untracked         map[string]bool
	ignored           map[string]bool // files and whole folders
}

// maxStatuses is how many parts of a repository are asked about one by one.
// After that, one answer about all of it is cheaper.
const maxStatuses = 3

// status returns a status that covers the file at rel, and all else that the census counts.
func (r *repository) status(c *census, rel string) *status {
	for scope, known := range r.statuses {
		if scope == "." || place.Within(rel, scope) {
			return known
		}
	}
	scope, ok := strings.CutPrefix(c.scope, r.root+"/")
	if !ok || !place.Within(rel, scope) || len(r.statuses) >= maxStatuses {
		scope = "."
	}
	r.statuses[scope] = r.readStatus(c.ctx, r.root, []string{":(literal)" + scope})
	return r.statuses[scope]
}

// changedBelow reports whether a tracked file in the folder rel has uncommitted changes.
func (r *repository) changedBelow(c *census, rel string) bool {
	for name := range r.status(c, rel).changed {
		if place.Within(name, rel) {
			return true
		}
	}
	return false
}

// readStatus asks Git about the pathspecs, as seen from the folder dir.
func (r *repository) readStatus(ctx context.Context, dir string, pathspecs []string) *status {
	s := &status{
		tracked: map[string]bool{}, changed: map[string]bool{}, unstaged: map[string]bool{},
		untracked: map[string]bool{}, ignored: map[string]bool{},
	}
	var (
		wait          sync.WaitGroup
		index, listed = "", false
	)
	wait.Go(func() {
		index, listed = git(ctx, dir, append([]string{"ls-files", "-z", "-v", "--full-name", "--"}, pathspecs...)...)
	})
	out := ""
	args, ok := r.withoutFilters(ctx)
	if ok {
		args = append(args, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--untracked-files=all", "--ignored=matching", "--")
		out, ok = git(ctx, dir, append(args, pathspecs...)...)
	}
	wait.Wait()
	s.failed = !ok || !listed

	for _, record := range records(index) {
		// A record is a letter, a space and the name. H is an ordinary file and M one in conflict.
		if len(record) > 2 {
			s.tracked[record[2:]] = record[0] != 'H' && record[0] != 'M'
		}
	}
	for _, record := range records(out) {
		// A record is a letter for the index, one for the working file, a space and the name.
		if len(record) < 4 {
			continue
		}
		switch name := strings.TrimSuffix(record[3:], "/"); record[0] {
		case '!':
			s.ignored[name] = true
		case '?':
			s.untracked[name] = true
		default:
			// A file in conflict has no one version in the index, and taking a side is how it is settled.
			inConflict := strings.Contains(record[:2], "U") || record[:2] == "AA" || record[:2] == "DD"
			s.changed[name], s.unstaged[name] = true, record[1] != ' ' && !inConflict
		}
	}
	return s
}

// withoutFilters returns the options that switch off each configured filter.
// Git has no one switch for them all.
func (r *repository) withoutFilters(ctx context.Context) ([]string, bool) {
	if r.noFilters == nil {
		keys, ok := git(ctx, r.root, "config", "--list", "--name-only", "-z")
		options := []string{}
		for _, key := range records(keys) {
			if strings.HasPrefix(key, "filter.") {
				ok = ok && !strings.Contains(key, "=") // -c cannot name such a key
				options = append(options, "-c", key+"=")
			}
		}
		if !ok {
			return nil, false
		}
		r.noFilters = options
	}
	return slices.Clip(r.noFilters), true
}

func (s *status) ignores(rel string) bool {
	for ; rel != "." && rel != "/"; rel = path.Dir(rel) {
		if s.ignored[rel] {
			return true
		}
	}
	return false
}

// committed reports whether Git has the bytes of a tracked file.
func (s *status) committed(ctx context.Context, r *repository, rel string) bool {
	if s.changed[rel] || !s.tracked[rel] {
		return !s.changed[rel]
	}
	// Git reports no change to a file that it was told not to watch, so compare the two.
	if entryType(r.root+"/"+rel) == "" {
		return true // left out of a sparse checkout
	}
	working, ok := readText(r.root+"/"+rel, maxTextBytes)
	stored, known := git(ctx, r.root, "cat-file", "blob", "HEAD:"+rel)
	return ok && known && working == stored
}
