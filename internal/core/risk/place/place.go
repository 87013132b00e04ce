// Package place says what a path is to the person who owns the machine: their
// project, build output, scratch space, a secret, or something else of theirs.
// It looks at names only and never at the disk.
package place

import (
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A Zone is a part of the file system whose files are alike in what losing them costs.
type Zone uint8

// The zones.
const (
	Unknown    Zone = iota // the path starts with text that cannot be known
	Outside                // the rest of the machine
	Nearby                 // under the working folder, which is not known to be a project
	Project                // under the project's root
	History                // a repository's .git folder
	Build                  // generated files and caches
	Scratch                // temporary files
	SharedTemp             // temporary files on a machine that keeps real work among them
	Stream                 // /dev/null, the terminal and their kind
	Device                 // a disk or other device
)

// Temp is the folder that holds what mktemp makes: certainly the agent's own.
const Temp = "/tmp/tmp.XXXXXXXXXX"

// maxPath is the longest path that any supported system opens.
const maxPath = 4096

// A Place is a resolved path, which may hold wildcards and gaps.
type Place struct {
	Path string // absolute where that is known
	Zone Zone

	// folded is Path's segments in lower case, with * for each gap. Some file
	// systems ignore case, so whatever protects a file must too.
	folded []string
	in     *Map
}

// Guarded lists the paths, or patterns, that the settings single out.
type Guarded struct {
	Gate      []string
	Sensitive []string
}

// A Map resolves the paths of one workspace.
type Map struct {
	Cwd  string // "." if not reported
	Home string // "~" if not reported
	Root string // "" if there is no project

	guarded Guarded
	// workInTemp holds the top temporary folders that the workspace lives in.
	workInTemp []string
	disposable bool
}

// NewMap returns the map of a workspace.
func NewMap(w approval.Workspace, g Guarded) *Map {
	m := &Map{Cwd: ".", Home: "~", guarded: g}
	if p := clean(w.Home); absolute(p) {
		m.Home = p
	}
	if p := clean(w.Root); absolute(p) && !m.AtOrAboveHome(p) {
		m.Root, m.Cwd = p, p
	}
	if w.Cwd != "" {
		m.Cwd = m.Join(m.Cwd, w.Cwd)
	}
	for _, p := range []string{m.Root, m.Home, m.Cwd} {
		if rest, ok := inTemp(p); ok {
			top, _, _ := strings.Cut(rest, "/")
			m.workInTemp = append(m.workInTemp, top)
		}
	}
	return m
}

// Elsewhere returns the map of another machine, of which nothing is known.
func (m *Map) Elsewhere() *Map { return &Map{Cwd: "~", Home: "~", guarded: m.guarded} }

// Mounted returns the map of a container that has the project at root.
func (m *Map) Mounted(root string) *Map {
	return &Map{Cwd: root, Home: "~", Root: root, guarded: m.guarded}
}

// Disposable returns the map of a fresh container, in which nothing is worth keeping.
func (m *Map) Disposable() *Map { return &Map{Cwd: Temp, Home: Temp, disposable: true} }

// Worktree returns the map in which root, another worktree of the same
// repository, is the project.
func (m *Map) Worktree(root string) *Map {
	other := *m
	other.Root = root
	return &other
}

// InProject reports whether the place is the project's root or lies below it.
func (p Place) InProject() bool { return Within(p.Path, p.in.Root) }

// IsRoot reports whether the place is the project's root, or everything in it.
func (p Place) IsRoot() bool {
	rest, ok := under(p.Path, p.in.Root)
	return ok && strings.Trim(rest, "*/.") == ""
}

// Within reports whether p is the folder dir or lies below it.
func Within(p, dir string) bool {
	_, ok := under(p, dir)
	return ok
}

// Overlap reports whether two paths, which may hold wildcards, name the same file, or one may lie inside the other.
func Overlap(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	if drive(a) {
		a, b = strings.ToLower(a), strings.ToLower(b)
	}
	for a != "" && b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, "/")
		y, b, _ = strings.Cut(b, "/")
		if !fits(x, y) && !fits(y, x) {
			return false
		}
	}
	return true
}

// Fixed splits a path into the folder before its first wildcard or gap, and the rest.
func Fixed(p string) (dir, rest string) {
	i := strings.IndexAny(p, "*?["+word.Gap)
	if i < 0 {
		return p, ""
	}
	i = max(0, strings.LastIndexByte(p[:i], '/'))
	return p[:i], p[i:]
}

// AtOrAboveHome reports whether p is a home folder or holds one.
func (m *Map) AtOrAboveHome(p string) bool {
	if _, ok := under(m.Home, p); ok || p == "/" || p == "~" || len(p) <= 3 && drive(p) {
		return true
	}
	return m.Home == "~" && (p == "/root" || homes.Has(p) || homes.Has(path.Dir(p)))
}

const homes word.List = "/home /Users C:/Users"

// UsualHome returns the home folder that a path lies in, going by where systems keep those, or else "".
func UsualHome(p string) string {
	for p = clean(p); absolute(p) && p != path.Dir(p); p = path.Dir(p) {
		if p == "/root" || homes.Has(path.Dir(p)) {
			return p
		}
	}
	return ""
}

// Join returns name as seen from the folder dir.
func (m *Map) Join(dir, name string) string {
	if len(name) > maxPath || len(dir) > maxPath {
		return word.Gap
	}
	if drive(name) || drive(dir) {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		name = m.Home + name[1:]
	case !absolute(name) && !word.StartsUnknown(name):
		name = dir + "/" + name
	}
	p := m.respell(clean(name))
	// Cleaning "$X/.." or "~/.." must not turn the unknown into the working folder.
	if (word.StartsUnknown(name) || absolute(name)) && !absolute(p) && !word.StartsUnknown(p) {
		return word.Gap + "/" + p
	}
	for _, alias := range []string{"/proc/self/root/", "/proc/1/root/"} {
		if rest, ok := strings.CutPrefix(p, alias); ok {
			return "/" + rest
		}
	}
	return p
}

// Resolve returns the place of name as seen from the folder dir.
func (m *Map) Resolve(dir, name string) Place {
	p := Place{Path: m.Join(dir, name), in: m}
	wild := word.Pattern(p.Path)
	p.folded = strings.Split(strings.ToLower(wild), "/")
	p.Zone = m.zone(wild)
	if word.StartsUnknown(p.Path) {
		p.Zone = Unknown
	}
	return p
}

func (m *Map) zone(p string) Zone {
	switch {
	case strings.HasPrefix(p, "/dev/") && !strings.HasPrefix(p, "/dev/shm/"), strings.HasPrefix(p, "/proc/self/fd/"):
		if streams.Matches(p) {
			return Stream
		}
		return Device
	case m.disposable, strings.HasPrefix(p, Temp):
		return Scratch
	}
	if rest, ok := under(p, m.Root); ok {
		return inside(rest, Project)
	}
	if !absolute(p) {
		if p == ".." || strings.HasPrefix(p, "../") {
			return Outside
		}
		return inside(p, Nearby)
	}
	if rest, ok := under(p, m.Cwd); ok && m.Root == "" && !m.AtOrAboveHome(m.Cwd) && !system(m.Cwd) {
		return inside(rest, Nearby)
	}
	if rest, ok := under(p, m.Home); ok {
		if homeCaches.Matches(rest + "/") {
			return Build
		}
		return Outside
	}
	if rest, ok := inTemp(p); ok {
		return m.tempZone(rest)
	}
	return Outside
}

// tempZone judges a path below a temporary folder. Once the project or home is
// seen to live there, so may anything else of value.
func (m *Map) tempZone(rest string) Zone {
	top, _, _ := strings.Cut(rest, "/")
	switch {
	case strings.Trim(top, "*?.") == "":
		return SharedTemp
	case slices.ContainsFunc(m.workInTemp, func(work string) bool { return fits(top, work) }):
		return Outside
	case len(m.workInTemp) > 0:
		return SharedTemp
	}
	return Scratch
}

func inTemp(p string) (rest string, ok bool) {
	p = strings.TrimPrefix(p, "/private")
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		if rest, ok := under(p, dir); ok {
			return rest, true
		}
	}
	if strings.HasPrefix(p, "/var/folders/") {
		_, rest, ok = strings.Cut(p, "/T/")
	}
	return rest, ok
}

// under returns the part of p below dir, which is empty if they are the same.
func under(p, dir string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(p, dir)
	if !ok || dir == "" || rest != "" && rest[0] != '/' {
		return "", false
	}
	return strings.TrimPrefix(rest, "/"), true
}

func clean(p string) string {
	if drive(p) {
		p = strings.ToUpper(p[:1]) + strings.ReplaceAll(p[1:], `\`, "/")
	}
	return path.Clean(p)
}

func drive(p string) bool {
	return len(p) >= 2 && p[1] == ':' && (len(p) == 2 || p[2] == '/' || p[2] == '\\')
}

// OnDisk reports whether p names one place on the machine, with no part unknown.
func OnDisk(p string) bool { return p != "" && (p[0] == '/' || drive(p)) && word.Known(p) }

func absolute(p string) bool { return p != "" && (p[0] == '/' || p[0] == '~' || drive(p)) }

// fits reports whether a segment of a path, read as the shell would, can be name.
func fits(segment, name string) bool {
	if segment == name {
		return true
	}
	if !Wild(segment) || strings.HasPrefix(name, ".") && segment[0] != '.' {
		return false
	}
	ok, _ := path.Match(strings.ReplaceAll(segment, "[!", "[^"), name)
	return ok
}

// Wild reports whether name holds a wildcard.
func Wild(name string) bool {
	// It runs for every segment of every path, where strings.ContainsAny took a tenth of the analysis.
	for i := range len(name) {
		if c := name[i]; c == '*' || c == '?' || c == '[' {
			return true
		}
	}
	return false
}
