package facts

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
)

// Paths in this package have forward slashes, as analysis writes them. Every
// supported system opens those.

func entryType(name string) approval.EntryType {
	switch info, err := os.Stat(name); {
	case err != nil:
		return approval.EntryAbsent
	case info.IsDir():
		return approval.EntryFolder
	}
	return approval.EntryFile
}

// maxLinks is as many links as Linux follows in one path.
const maxLinks = 40

// realPath returns name with its links resolved. The end of the path need not
// exist, since writing through a dangling link creates the file it points to.
func realPath(name string) string {
	rest := ""
	for links := 0; links < maxLinks; {
		if resolved, err := filepath.EvalSymlinks(name); err == nil {
			return path.Join(filepath.ToSlash(resolved), rest)
		}
		dir := path.Dir(name)
		if target, err := os.Readlink(name); err == nil {
			if links++; !filepath.IsAbs(target) {
				if resolved, err := filepath.EvalSymlinks(dir); err == nil {
					dir = resolved
				}
				target = filepath.Join(dir, target)
			}
			name = filepath.ToSlash(target)
		} else if dir != name {
			name, rest = dir, path.Join(path.Base(name), rest)
		} else {
			break
		}
	}
	return path.Join(name, rest)
}

type alias struct{ resolved, spelt string }

// spelt returns a real path by the name that the call would use. The project or
// the home folder may itself lie behind a link, and what is in it is still in it.
func (l *looker) spelt(resolved string) string {
	if l.aliases == nil {
		for _, dir := range []string{l.places.Root, l.places.Home} {
			if place.OnDisk(dir) {
				l.aliases = append(l.aliases, alias{realPath(dir), dir})
			}
		}
	}
	for _, a := range l.aliases {
		if place.Within(resolved, a.resolved) {
			return a.spelt + resolved[len(a.resolved):]
		}
	}
	return resolved
}

// A search finds the paths that fit a pattern, in which ** is any depth.
type search struct {
	*looker
	ctx     context.Context //nolint:containedctx // a search lasts for one question
	hidden  bool            // wildcards match a leading dot
	partial bool            // a limit was reached, or a folder could not be read
}

// list returns the entries of a folder, within the limits.
func (s *search) list(dir string) []fs.DirEntry {
	if s.entries > maxEntries || s.ctx.Err() != nil {
		s.partial = true
		return nil
	}
	if entryType(dir) != approval.EntryFolder {
		return nil
	}
	entries, err := os.ReadDir(dir)
	s.entries += len(entries) + 1
	s.partial = s.partial || err != nil
	return entries
}

// glob calls found with each path that fits pattern. It errs on the side of
// matching more, since the shell's options and quoting are not known.
func (s *search) glob(pattern string, found func(name string)) {
	if _, err := os.Lstat(pattern); err == nil {
		found(pattern) // even with brackets in its name, as in app/[id]
	} else if !place.Wild(pattern) && os.IsPermission(err) {
		s.partial = true
	}
	if dir, rest := place.Fixed(pattern); rest != "" {
		s.expand(dir, strings.Split(rest[1:], "/"), found)
	}
}

func (s *search) expand(dir string, segments []string, found func(name string)) {
	switch {
	case len(segments) == 0:
		if _, err := os.Lstat(dir); err == nil {
			found(dir)
		}
	case segments[0] == "**":
		s.descend(dir, "", strings.Join(segments[1:], "/"), found)
	case !place.Wild(segments[0]):
		s.expand(dir+"/"+segments[0], segments[1:], found)
	default:
		for _, entry := range s.list(dir + "/") {
			name := entry.Name()
			if name == segments[0] || fits(segments[0], name) && (s.hidden || name[0] != '.' || segments[0][0] == '.') {
				s.expand(dir+"/"+name, segments[1:], found)
			}
		}
	}
}

// descend finds what fits tail at any depth below dir. It matches as find's
// -iname and -ipath do: in any letter case, and a wildcard also matches a slash.
func (s *search) descend(dir, below, tail string, found func(name string)) {
	for _, entry := range s.list(dir + below + "/") {
		name, subject := below+"/"+entry.Name(), entry.Name()
		pattern := tail
		if strings.Contains(tail, "/") {
			pattern, subject = "*/"+tail, name
		}
		flat := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "/", "\x00")) }
		if tail == "" || fits(flat(pattern), flat(subject)) {
			found(dir + name)
		}
		if entry.IsDir() && entry.Name() != ".git" && !place.ToolFolder(entry.Name()) {
			s.descend(dir, name, tail, found)
		}
	}
}

func fits(pattern, name string) bool {
	if strings.Contains(pattern, "[:") {
		return true // a class such as [[:digit:]], which path.Match does not know
	}
	ok, err := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
	return ok || err != nil && pattern == name
}

// matches returns the files that fit a pattern, apart from installed dependencies.
func (l *looker) matches(ctx context.Context, pattern string) (names []string, ok bool) {
	s := search{looker: l, ctx: ctx}
	s.glob(pattern, func(name string) { names = append(names, name) })
	slices.Sort(names)
	return slices.Compact(names), !s.partial && len(names) <= maxTexts
}
