package facts

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
)

// A census sorts files by whose they are, and collects the only copies.
type census struct {
	search
	found approval.Contents
	// lost holds the size of each only copy, by its real path.
	lost map[string]int64
	// scope is the path that Git is asked about: all that is counted lies in it.
	scope string
}

func (l *looker) newCensus(ctx context.Context, scope string) *census {
	return &census{search: search{looker: l, ctx: ctx}, lost: map[string]int64{}, scope: scope}
}

// contents says whose the files that fit pattern are. With tree, that includes
// all below each folder that fits.
func (l *looker) contents(ctx context.Context, pattern string, tree, hidden bool) *approval.Contents {
	fixed, _ := place.Fixed(pattern)
	if fixed == pattern {
		fixed = withRealParent(fixed)
	} else {
		fixed = realPath(fixed + "/")
	}
	c := l.newCensus(ctx, fixed)
	c.hidden = hidden
	c.found.InGit = l.repositoryAt(path.Dir(fixed+"/x")) != nil
	c.glob(pattern, func(name string) {
		name = withRealParent(name)
		if !place.Within(name, fixed) {
			c.partial = true // a wildcard led through a link, perhaps out of the project
		}
		c.add(name, tree)
	})
	return c.result()
}

// withRealParent resolves the links on the way to name, but not one at its end.
func withRealParent(name string) string {
	return path.Join(realPath(path.Dir(name)), path.Base(name))
}

// add counts the file at name or, with tree, all in the folder there.
func (c *census) add(name string, tree bool) {
	info, err := os.Lstat(name)
	if err != nil {
		c.partial = c.partial || !os.IsNotExist(err)
		return
	}
	c.found.Found = true
	if !info.IsDir() || tree {
		c.visit(name, fs.FileInfoToDirEntry(info), 0)
	}
}

// outputDepth is how far into ignored build output the census looks for a
// database or a secret. Such folders can hold a million files, and what a person
// puts there, such as tmp/dev.db, is near the top.
const outputDepth = 2

// visit counts one entry. depth is how far it lies inside ignored build output.
func (c *census) visit(name string, entry fs.DirEntry, depth int) {
	repo := c.repositoryAt(path.Dir(name))
	file := place.File{Path: c.relative(name, repo)}
	if !entry.IsDir() {
		// Links, sockets and pipes hold no content.
		if entry.Type().IsRegular() && entry.Name() != ".git" {
			c.describe(&file, repo)
			c.count(name, file)
		}
		return
	}
	if entry.Name() == ".git" {
		c.addHistory(path.Dir(name))
		return
	}
	switch {
	case place.ToolFolder(entry.Name()) && (repo == nil || !repo.changedBelow(c, file.Path)) && entry.Name() != ".terraform":
		return
	case depth == outputDepth, entry.Name() == "env" && entryType(name+"/pyvenv.cfg") == approval.EntryFile:
		return
	case depth > 0:
		depth++
	case place.OutputFolder(file.Path) && repo != nil && repo.status(c, file.Path).ignores(file.Path):
		depth = 1
	}
	for _, child := range c.list(name) {
		c.visit(name+"/"+child.Name(), child, depth)
	}
}

// relative returns a path from the root of its repository or else of the project.
func (c *census) relative(name string, repo *repository) string {
	if repo != nil {
		return strings.TrimPrefix(name, repo.root+"/")
	}
	if rest, ok := strings.CutPrefix(c.spelt(name), c.places.Root+"/"); ok && c.places.Root != "" {
		return rest
	}
	return path.Base(name)
}

// describe fills in what Git says about a file.
func (c *census) describe(file *place.File, repo *repository) {
	if repo == nil {
		file.Ignored = place.Conventional(file.Path)
		return
	}
	status := repo.status(c, file.Path)
	c.partial = c.partial || status.failed
	_, file.Tracked = status.tracked[file.Path]
	file.Tracked = file.Tracked || status.changed[file.Path]
	file.Committed = file.Tracked && status.committed(c.ctx, repo, file.Path)
	file.Ignored = status.ignores(file.Path)
	if status.failed { // claim no loss on a guess; the call is judged by its names
		file.Committed = true
	}
}

// count classifies a file, asking the costly questions only if it seems to be an only copy.
func (c *census) count(name string, file place.File) {
	if place.Classify(file) != approval.OnlyCopy {
		return
	}
	info, err := os.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	file.Empty = info.Size() == 0
	file.Compiled = !file.Tracked && info.Mode()&0o111 != 0 && compiled(name)
	file.ByAgent = c.History != nil && c.History.Wrote(filepath.FromSlash(name))
	if place.Classify(file) == approval.OnlyCopy {
		c.lost[name] = info.Size()
	}
}

// compiled is [Compiled] of a file.
func compiled(name string) bool {
	f, err := openRegular(name)
	if err != nil {
		return false
	}
	defer f.Close()
	return Compiled(f)
}

// Compiled reports whether content starts as an ELF or Mach-O executable does.
func Compiled(content io.Reader) bool {
	var magic [4]byte
	_, err := io.ReadFull(content, magic[:])
	return err == nil && slices.Contains([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, string(magic[:]))
}

// addHistory counts the commits that would go with the .git folder in root.
func (c *census) addHistory(root string) {
	loss, ok := commits(c.ctx, root, "--all", "--not", "--remotes")
	c.partial = c.partial || !ok
	c.found.Lost.CommitCount += loss.CommitCount
	all := slices.Concat(c.found.Lost.Commits, loss.Commits)
	c.found.Lost.Commits = all[:min(len(all), risk.MaxLostCommits)]
}

func (c *census) result() *approval.Contents {
	found := &c.found
	found.Partial, found.Kept = c.partial, c.History != nil && len(c.lost) > 0
	for name, size := range c.lost {
		found.Lost.Bytes += size
		found.Kept = found.Kept && c.History.Keeps(filepath.FromSlash(name), size)
	}
	names := slices.Sorted(maps.Keys(c.lost))
	found.Lost.FileCount = len(names)
	for _, name := range names[:min(len(names), risk.MaxLostFiles, max(1, maxTotalListed-c.listed))] {
		found.Lost.Files = append(found.Lost.Files, strings.ToValidUTF8(c.spelt(name), "\uFFFD"))
	}
	c.listed += len(found.Lost.Files)
	return found
}
