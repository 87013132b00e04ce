package shadow

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// shareHistory gives the copy of a repository one of its own, which borrows the
// original's objects. Agents expect git diff and git log to work, and some will
// not start without. It has no remote, so nothing done there reaches the original.
func (s *Shadow) shareHistory(ctx context.Context) error {
	if _, err := os.Lstat(filepath.Join(s.Root, ".git")); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := git(ctx, s.Root, "clone", "--quiet", "--shared", "--no-checkout", "--template=", "--origin=origin", "--", s.Root, s.Path); err == nil {
		if _, err := git(ctx, s.Path, "remote", "remove", "origin"); err == nil {
			_, _ = git(ctx, s.Path, "read-tree", "HEAD") // fails only before the first commit
			return nil
		}
	}
	return os.RemoveAll(s.Path) // the files are all that a review needs
}

// refs identifies the branches, tags and stashes of the working copy's
// repository. It reads their files, since that repository's settings are the
// agent's to change and Git would obey them.
func (s *Shadow) refs() string {
	repository := os.DirFS(filepath.Join(s.Path, ".git"))
	var found []string
	for _, top := range []string{"HEAD", "packed-refs", "refs", "reftable"} {
		_ = fs.WalkDir(repository, top, func(name string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				data, _ := fs.ReadFile(repository, name) // one that cannot be read has changed too
				found = append(found, name, string(data))
			}
			return nil // no repository has all of them
		})
	}
	return wire.Digest(found...)
}

// git runs a command that starts none of the programs that a repository's settings can name.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor="}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "GIT_") })
	out, err := cmd.Output()
	return string(out), err
}
