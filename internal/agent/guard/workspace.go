package guard

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/home"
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

// WorkspaceIn describes a call that would run in cwd, for an agent whose user
// opened the folder project, or none if that is "". The model may choose cwd, so
// cwd never makes a project of a folder outside the user's own. It can only
// select a repository nested in the project, or one of the project's worktrees.
func WorkspaceIn(project, cwd string) approval.Workspace {
	w := Workspace(cwd)
	if project == "" {
		w.Root = ""
		return w
	}
	if project == cwd {
		return w
	}
	nearest, root := w.Root, Workspace(project).Root
	inside, ok := ancestor(w.Cwd, root)
	_, holdsHome := ancestor(w.Home, root)
	switch {
	case holdsHome:
		w.Root = root // which counts as no project
	case ok && (len(nearest) < len(inside) || !isRepository(nearest)):
		w.Root = inside
	case !ok && !sameFile(gitCommonDir(nearest), gitCommonDir(root)):
		w.Root = root
	}
	return w
}

// worktreeAt returns the worktree of the project's repository that holds dir, if there is one.
func worktreeAt(dir string, w approval.Workspace) (string, bool) {
	root, ok := enclosingRepository(dir, w.Home)
	return root, ok && sameFile(gitCommonDir(root), gitCommonDir(w.Root))
}

// ancestor returns the folder at or above dir that is target. It is spelled as
// in dir, which matters when one of the two paths leads through a symbolic link.
func ancestor(dir, target string) (string, bool) {
	for ; !sameFile(dir, target); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
	return dir, true
}

func sameFile(a, b string) bool { return a == b || filetree.SameFile(a, b) }

// gitCommonDir returns the .git folder that all the worktrees of the repository
// at root share. In a linked worktree, .git is a file that holds
// "gitdir: COMMON/worktrees/NAME".
func gitCommonDir(root string) string {
	dotGit := filepath.Join(root, ".git")
	if info, err := os.Lstat(dotGit); err != nil || !info.Mode().IsRegular() {
		return dotGit
	}
	text, _ := home.ReadText(dotGit) // one that cannot be read links to nothing
	dir := strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(root, dir)
	}
	if worktrees := filepath.Dir(dir); filepath.Base(worktrees) == "worktrees" {
		return filepath.Dir(worktrees)
	}
	return dir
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
