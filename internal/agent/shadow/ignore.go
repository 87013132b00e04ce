package shadow

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/agent/guard"
)

// A rule is one line of a .gitignore file.
type rule struct {
	// depth is how many folders below the repository's top the file is.
	depth           int
	parts           []string
	negated, folder bool
}

type rules []rule

// with returns the rules followed by those of a .gitignore file at depth.
func (rs rules) with(text string, depth int) rules {
	rs = slices.Clip(rs)
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		pattern := strings.TrimRight(line, " ")
		if strings.HasSuffix(pattern, `\`) && pattern != line {
			pattern += " "
		}
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		r := rule{depth: depth}
		pattern, r.negated = strings.CutPrefix(pattern, "!")
		pattern, r.folder = strings.CutSuffix(pattern, "/")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		r.parts = strings.Split(strings.ReplaceAll(strings.TrimPrefix(pattern, "/"), "[!", "[^"), "/")
		if r.parts[len(r.parts)-1] == "**" {
			r.parts = append(r.parts, "*") // what is inside, and not the folder itself
		}
		rs = append(rs, r)
	}
	return rs
}

// ignore reports whether the last rule that matches a path excludes it.
func (rs rules) ignore(names []string, folder bool) bool {
	for _, r := range slices.Backward(rs) {
		if (folder || !r.folder) && matches(r.parts, names[r.depth:]) {
			return !r.negated
		}
	}
	return false
}

// matches backtracks only to the latest **, which is enough and never exponential.
func matches(parts, names []string) bool {
	p, n, star, resume := 0, 0, -1, 0
	for n < len(names) {
		switch {
		case p < len(parts) && parts[p] == "**":
			star, resume, p = p, n, p+1
		case p < len(parts) && matchName(parts[p], names[n]):
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return p == len(parts)
}

func matchName(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // as in Git, a broken pattern matches nothing
	return ok
}

// outerRules are the ignore files that bear on a folder from outside it, so
// that a working copy does not have them.
type outerRules struct {
	// Above names the folders from the repository's top down to the root.
	Above []string `json:"above,omitempty"`
	// Files holds the text of the .gitignore above each of those.
	Files   []string `json:"files,omitempty"`
	Exclude string   `json:"exclude,omitempty"`
}

func readOuterRules(root string) outerRules {
	dir := guard.Workspace(root).Root
	o := outerRules{Exclude: readRules(filepath.Join(dir, ".git", "info", "exclude"))}
	if below, err := filepath.Rel(dir, root); err == nil && below != "." {
		o.Above = strings.Split(filepath.ToSlash(below), "/")
	}
	for _, name := range o.Above {
		o.Files = append(o.Files, readRules(filepath.Join(dir, ".gitignore")))
		dir = filepath.Join(dir, name)
	}
	return o
}

// readRules returns an ignore file. One that cannot be read leaves nothing out.
func readRules(file string) string {
	data, _ := os.ReadFile(file)
	return strings.ToValidUTF8(string(data), "\ufffd")
}

func (o outerRules) rules() rules {
	rs := rules{}.with(o.Exclude, 0)
	for depth, text := range o.Files {
		rs = rs.with(text, depth)
	}
	return rs
}
