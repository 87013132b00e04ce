package review

import (
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/fermata-gate/fermata/approval"
)

const maxPath = 1024

// CheckPath refuses a path that could, on some system, lead out of the folder
// it is relative to or into a repository's own data.
func CheckPath(path string) error {
	switch {
	case len(path) > maxPath:
		return fmt.Errorf("the path %.100q… is longer than %d bytes", path, maxPath)
	case !fs.ValidPath(path) || path == "." || len(path) > 2 && path[1] == ':' && path[2] == '/':
		return fmt.Errorf("the path %q must be relative and in UTF-8, with no empty, . or .. parts", path)
	case strings.ContainsFunc(path, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
		return fmt.Errorf("the path %q has a backslash or a control character", path)
	}
	for name := range strings.SplitSeq(path, "/") {
		if RepositoryData(name) {
			return fmt.Errorf("the path %q leads into a repository's own data", path)
		}
	}
	return nil
}

// RepositoryData reports whether some file system would take name for the
// folder where Git, Jujutsu or Mercurial keeps history and hooks.
func RepositoryData(name string) bool {
	name, _, _ = strings.Cut(fold(name), ":")                                                      // NTFS streams
	return slices.Contains([]string{".git", "git~1", ".jj", ".hg"}, strings.TrimRight(name, ". ")) // Windows drops dots and spaces at the end
}

// fold gives the same result for names that macOS or Windows would confuse.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

// Parents yields the folders above path, the outermost first.
func Parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// checkTree refuses files that could not all exist side by side. A file may
// still take the place of a folder whose files are deleted, or the reverse.
func checkTree(files []File) error {
	owners, proposed := map[string]int{}, map[string]string{}
	for i, f := range files {
		for _, path := range []string{f.From, f.Path} {
			if other, taken := owners[fold(path)]; taken && other != i {
				return approval.ErrInvalid.Errorf("%q and %q are the same file, at least where letter case and Unicode form are ignored", files[other].Path, path)
			}
			owners[fold(path)] = i
		}
		if !f.Proposed.Absent() {
			proposed[fold(f.Path)] = f.Path
		}
	}
	for _, f := range files {
		for parent := range Parents(fold(f.Path)) {
			if file, ok := proposed[parent]; ok && !f.Proposed.Absent() {
				return approval.ErrInvalid.Errorf("%q cannot be both a file and the folder of %q", file, f.Path)
			}
		}
	}
	return nil
}
