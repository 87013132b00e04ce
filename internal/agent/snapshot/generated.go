package snapshot

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/facts"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
)

// generatedRules tell a scan what to leave out. The rule itself is
// [place.Classify], which risk analysis uses too. This type finds out what that
// rule needs to know, as lazily as it can: most names need no look-up at all.
type generatedRules struct {
	*Project
	ctx context.Context
	own func() []string // the keys of Fermata's own folders

	mu           sync.Mutex
	repositories map[string]*repository // by the absolute path of any folder in them
}

// A repository is a Git working tree.
type repository struct {
	root   string
	ignore *filetree.Ignore
	// tracked holds the paths that Git tracks, and the folders above them.
	tracked func() map[string]bool
}

func (p *Project) generatedRules(ctx context.Context) *generatedRules {
	return &generatedRules{Project: p, ctx: ctx, repositories: map[string]*repository{}, own: sync.OnceValue(func() (keys []string) {
		for _, dir := range p.store.own {
			if dir != "" {
				keys = append(keys, p.key(resolve(dir)))
			}
		}
		return keys
	})}
}

// locate returns the innermost repository that holds a key, if there is one, and
// the path from its root. Without a repository the path is from the project's
// root, or is the bare name of a file outside the project.
func (g *generatedRules) locate(key string) (*repository, string) {
	abs := g.abs(key)
	g.mu.Lock()
	defer g.mu.Unlock()
	if repo := g.repositoryAt(filepath.Dir(abs)); repo != nil {
		rel, _ := filepath.Rel(repo.root, abs) // both are absolute
		return repo, filepath.ToSlash(rel)
	}
	if filepath.IsAbs(key) {
		return nil, path.Base(key)
	}
	return nil, key
}

func (g *generatedRules) repositoryAt(dir string) *repository {
	repo, seen := g.repositories[dir]
	switch parent := filepath.Dir(dir); {
	case seen:
		return repo
	case exists(filepath.Join(dir, ".git")):
		repo = &repository{root: dir, ignore: filetree.NewIgnore(dir, filetree.ReadOuterRules(dir, dir))}
		repo.tracked = sync.OnceValue(func() map[string]bool {
			list, _ := facts.Git(g.ctx, dir, nil, "ls-files", "-z") // without Git, nothing is tracked
			set := map[string]bool{}
			for name := range strings.SplitSeq(list, "\x00") {
				for ; !set[name]; name = path.Dir(name) {
					set[name] = true
				}
			}
			return set
		})
	case parent != dir && dir != g.Root: // a repository of dotfiles in the home folder says nothing about a project
		repo = g.repositoryAt(parent)
	}
	g.repositories[dir] = repo
	return repo
}

func (g *generatedRules) tracked(key string) bool {
	repo, rel := g.locate(key)
	return repo != nil && repo.tracked()[rel]
}

// untracked is the opposite of tracked, but believes the index about something
// that it has as generated. That spares a Git process in nearly every scan.
func (g *generatedRules) untracked(key string, prior *entry) bool {
	return prior != nil && prior.gap == GapGenerated && !prior.recheck || !g.tracked(key)
}

// ignored asks the ignore files or, without a repository, goes by convention. No
// convention holds outside the project.
func (g *generatedRules) ignored(key string, isDir bool) bool {
	repo, rel := g.locate(key)
	if repo == nil {
		return !filepath.IsAbs(key) && place.Conventional(rel)
	}
	return repo.ignore.Ignored(rel, isDir)
}

// ignoredByGit reports whether a repository holds the file and ignores it.
func (g *generatedRules) ignoredByGit(path Path) bool {
	repo, rel := g.locate(string(path))
	return repo != nil && repo.ignore.Ignored(rel, false)
}

// file reports whether a file is generated. One that the index has kept stays kept.
func (g *generatedRules) file(key string, prior *entry) bool {
	if prior != nil && prior.gap != GapGenerated {
		return false
	}
	_, rel := g.locate(key)
	generated := func(ignored bool) bool {
		return place.Classify(place.File{Path: rel, Ignored: ignored}) == approval.Generated
	}
	return generated(true) && (generated(false) || g.ignored(key, false)) && g.untracked(key, prior)
}

// folder says whether a folder is generated, and whether to look inside it. Build
// output is entered for its first levels, since people keep databases and secrets
// in places such as tmp/dev.db.
func (g *generatedRules) folder(key string, prior *entry) (gap Gap, enter bool) {
	if slices.Contains(g.own(), key) {
		return GapGenerated, false
	}
	if key == "." || prior != nil && prior.gap != GapGenerated {
		return NoGap, true
	}
	_, rel := g.locate(key)
	output := func(key, rel string) bool {
		return place.ToolFolder(path.Base(rel)) || place.OutputFolder(rel) && g.ignored(key, true)
	}
	if !output(key, rel) || !g.untracked(key, prior) {
		return NoGap, true
	}
	if name := path.Base(rel); place.ToolFolder(name) {
		return GapGenerated, name == ".terraform" // it can hold the only record of what Terraform made
	}
	return GapGenerated, strings.Count(rel, "/") < 2 || !output(path.Dir(path.Dir(key)), path.Dir(path.Dir(rel)))
}
