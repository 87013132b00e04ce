package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// The names of copies end in oldTag if they hold what an undo could not put back,
// and in newTag if they hold what it replaced.
const (
	oldTag = ".fermata-old"
	newTag = ".fermata-new"
)

// ignoreAll is the content of a .gitignore that hides its folder from Git.
const ignoreAll = "*\n"

// A copyPlanner finds names for the copies that an undo saves beside files.
type copyPlanner struct {
	*generatedRules
	plan   *Plan
	reader *copier
	// planned holds what the plan so far puts at each path.
	planned map[Path]Version
}

// planCopies adds copies to a plan whose steps are settled. Offers are the old
// versions that cannot go back to their paths.
func (p *Project) planCopies(ctx context.Context, pl *Plan, reader *copier, offers map[Path][]Version) {
	c := copyPlanner{p.generatedRules(ctx), pl, reader, map[Path]Version{}}
	for _, step := range pl.Steps {
		c.planned[step.Path] = step.After
	}
	pl.Steps = slices.DeleteFunc(pl.Steps, func(step Change) bool {
		blocked := c.obstacle(step.Path) != "" && step.After.Type != Absent
		if blocked && step.After.Kept() {
			pl.Left = append(pl.Left, Left{Path: step.Path, Why: phrase.New("undo.left_no_folder")})
			offers[step.Path] = append(offers[step.Path], step.After)
		}
		return blocked
	})
	for _, path := range slices.Sorted(maps.Keys(offers)) {
		for _, v := range offers[path] {
			c.add(path, oldTag, v)
		}
	}
	for _, step := range pl.Steps {
		// If the content that goes may be the person's, it stays in sight.
		if step.Doubt != "" && step.Before.Type == File && step.Before.Size > 0 && !step.Before.sameContent(step.After) {
			c.add(step.Path, newTag, step.Before)
		}
	}
}

// at returns what a path will hold once the plan so far is carried out.
func (c copyPlanner) at(path Path) Version {
	v, known := c.planned[path]
	if !known {
		v, _ = c.current(c.reader, path) // applying the plan reports a path that cannot be looked at
		c.planned[path] = v
	}
	return v
}

// obstacle returns the file or link that stands where a folder above path should be, if any.
func (c copyPlanner) obstacle(path Path) Path {
	for i := 1; i < len(path); i++ {
		if path[i] == '/' && c.at(path[:i]).HasContent() {
			return path[:i]
		}
	}
	return ""
}

// add plans a new file beside path, as in notes.md.fermata-old. It never takes the
// name of another file, and changes nothing if the copy is already there.
//
// In two cases the tag goes on a folder. If docs has become a file, the copy of
// docs/a is docs.fermata-old/a. And if Git ignores .env but would not ignore its
// copy, the next "git add ." could commit a secret. That copy is
// .env.fermata-old/.env, with a .gitignore beside it.
func (c copyPlanner) add(path Path, tag Path, v Version) {
	stem, rest := splitDatabase(path) // so that SQLite finds the copy's log
	ignored := c.ignoredByGit(stem)
	if obstacle := c.obstacle(path); obstacle != "" {
		stem, rest = obstacle, path[len(obstacle):]
	}
	hide := ignored && !c.ignoredByGit(stem+tag+rest)
	if hide && (rest == "" || rest[0] != '/') {
		rest = Path("/" + filepath.Base(string(path)))
	}
	for n := 1; ; n++ {
		tagged := stem + tag
		if n > 1 {
			tagged += Path(fmt.Sprint("-", n))
		}
		files := []Change{{Path: tagged + rest, After: v}}
		if tag == newTag {
			files[0].Saves = path
		}
		if hide {
			rule := Version{Type: File, Perm: 0o644, Size: int64(len(ignoreAll)), Hash: sha256.Sum256([]byte(ignoreAll))}
			files = append(files, Change{Path: tagged + "/.gitignore", After: rule})
		}
		if slices.ContainsFunc(files, c.taken) {
			continue
		}
		for _, f := range files {
			if c.at(f.Path).Type == Absent {
				c.plan.Copies, c.planned[f.Path] = append(c.plan.Copies, f), f.After
			}
		}
		return
	}
}

// taken reports whether something else has a copy's path.
func (c copyPlanner) taken(f Change) bool {
	there := c.at(f.Path)
	return c.obstacle(f.Path) != "" || there.Type != Absent && !there.sameContent(f.After)
}
