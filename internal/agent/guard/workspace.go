package guard

import (
	"os"
	"path/filepath"

	"github.com/fermata-gate/fermata/approval"
)

// Workspace describes where a call made in cwd would run; an empty cwd is the
// process's own. The project is the nearest repository that holds cwd and lies
// below the home folder, or else cwd itself.
func Workspace(cwd string) approval.Workspace {
	var w approval.Workspace
	w.Home, _ = os.UserHomeDir() // without one, analysis resolves no ~ and asks
	cwd, err := filepath.Abs(cwd)
	if err != nil {
		return w
	}
	w.Cwd, w.Root = cwd, cwd
	if root, ok := enclosingRepository(cwd, w.Home); ok {
		w.Root = root
	}
	return w
}

// enclosingRepository looks for a repository from dir up to, but not in, limit.
func enclosingRepository(dir, limit string) (string, bool) {
	for ; dir != limit && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if isRepository(dir) {
			return dir, true
		}
	}
	return "", false
}

func isRepository(dir string) bool {
	for _, marker := range [...]string{".git", ".jj", ".hg"} {
		if _, err := os.Lstat(filepath.Join(dir, marker)); err == nil {
			return true
		}
	}
	return false
}
