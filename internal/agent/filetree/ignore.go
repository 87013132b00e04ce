package filetree

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// OuterRules are the ignore files that apply to a folder from outside it. A copy
// of the folder does not contain them, so they can be stored with it as JSON.
type OuterRules struct {
	// Above names the folders from the repository's top down to the folder itself.
	Above []string `json:"above,omitempty"`
	// Files holds the text of the .gitignore file that lies beside each of those.
	Files []string `json:"files,omitempty"`
	// Exclude is the text of .git/info/exclude.
	Exclude string `json:"exclude,omitempty"`
}

// ReadOuterRules reads the rules for root, which is top or a folder below it.
// Top is the top of the repository.
func ReadOuterRules(top, root string) OuterRules {
	o := OuterRules{Exclude: readIgnoreFile(filepath.Join(top, ".git", "info", "exclude"))}
	if below, err := filepath.Rel(top, root); err == nil && below != "." {
		o.Above = strings.Split(filepath.ToSlash(below), "/")
	}
	for _, name := range o.Above {
		o.Files = append(o.Files, readIgnoreFile(filepath.Join(top, ".gitignore")))
		top = filepath.Join(top, name)
	}
	return o
}

// readIgnoreFile returns an ignore file's text. As in Git, one that cannot be
// read, or that is not a regular file, ignores nothing.
func readIgnoreFile(file string) string {
	if st, err := Lstat(file); err != nil || !st.Mode.IsRegular() {
		return ""
	}
	data, _ := os.ReadFile(file)
	return strings.ToValidUTF8(string(data), "\ufffd")
}

// An Ignore tells which paths in a tree its .gitignore files exclude. It needs
// neither Git nor a repository, and so does not know which files Git tracks in
// spite of a rule. It reads each ignore file once, when it first matters, and is
// safe for concurrent use.
type Ignore struct {
	root string
	// prefix leads from the repository's top to the root, as in "web/app/".
	prefix  string
	outer   []rule
	folders sync.Map // from a folder's path to its folderRules
}

// A rule is one line of an ignore file, as a glob for the paths below that file.
type rule struct {
	// base is the length of the ignore file's folder as a prefix of those paths.
	base                int
	glob                string
	negated, folderOnly bool
}

// folderRules are what decides about the entries of one folder.
type folderRules struct {
	rules []rule
	// ignored is true of an ignored folder, in which no rule can bring a file back.
	ignored bool
}

// NewIgnore returns the ignore rules of the tree at root.
func NewIgnore(root string, outer OuterRules) *Ignore {
	ig := &Ignore{root: root, outer: parseRules(outer.Exclude, "")}
	for i, text := range outer.Files {
		ig.outer = append(ig.outer, parseRules(text, ig.prefix)...)
		ig.prefix += outer.Above[i] + "/"
	}
	return ig
}

// Ignored reports whether a path, or a folder above it, is excluded. The path is
// relative to the root, with forward slashes. It need not exist.
func (ig *Ignore) Ignored(name string, isDir bool) bool {
	if name == "" || name == "." {
		return false
	}
	parent := ig.folder(path.Dir(name))
	if parent.ignored {
		return true
	}
	name = ig.prefix + name
	for _, r := range slices.Backward(parent.rules) { // the last rule that matches wins
		if (isDir || !r.folderOnly) && doublestar.MatchUnvalidated(r.glob, name[r.base:]) {
			return !r.negated
		}
	}
	return false
}

func (ig *Ignore) folder(dir string) folderRules {
	if known, ok := ig.folders.Load(dir); ok {
		return known.(folderRules)
	}
	f, prefix := folderRules{rules: ig.outer}, ig.prefix
	if dir != path.Dir(dir) {
		f, prefix = folderRules{ig.folder(path.Dir(dir)).rules, ig.Ignored(dir, true)}, prefix+dir+"/"
	}
	if !f.ignored {
		f.rules = append(slices.Clip(f.rules), parseRules(readIgnoreFile(filepath.Join(ig.root, dir, ".gitignore")), prefix)...)
	}
	ig.folders.Store(dir, f)
	return f
}

// parseRules turns the lines of an ignore file into globs, by the rules in
// gitignore(5). The file lies in the folder that prefix leads to.
func parseRules(text, prefix string) (rules []rule) {
	escapeBraces := strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		glob := strings.TrimRight(line, " ")
		if strings.HasSuffix(glob, `\`) && glob != line {
			glob += " " // an escaped space counts
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		r := rule{base: len(prefix)}
		glob, r.negated = strings.CutPrefix(glob, "!")
		glob, r.folderOnly = strings.CutSuffix(glob, "/")
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob // a bare name matches at any depth
		}
		if strings.HasSuffix(glob, "/**") {
			glob += "/*" // what is inside the folder, and not the folder itself
		}
		// Git has no {a,b}, and a pattern that it cannot read matches nothing.
		r.glob = escapeBraces.Replace(strings.TrimPrefix(glob, "/"))
		if doublestar.ValidatePattern(r.glob) {
			rules = append(rules, r)
		}
	}
	return rules
}
