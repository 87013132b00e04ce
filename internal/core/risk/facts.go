package risk

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// MaxFacts is the most facts that one call may carry. Analysis reads no more
// than these, and asks for no more.
const MaxFacts = 1024

// A [approval.Loss] names at most this many of its files and commits. Its counts cover them all.
const (
	MaxLostFiles   = 100
	MaxLostCommits = 5
)

// An inquiry is what analysis has been told about the agent's machine, and what
// it would still like to know.
type inquiry struct {
	// facts finds the call's facts by their question. A nil entry is a question
	// that is already in missing.
	facts   map[questionKey]*approval.Fact
	missing []approval.Question

	// Facts describe the machine before the call. These are the call's own
	// changes that make them out of date.
	moves []move
	made  []string // folders and empty files
	// copies holds the source of each file that the call has copied or moved, by its new path.
	copies map[string]string
	// envFiles are the files of variables that the call has loaded, the latest first.
	envFiles []string
	// matchHidden means that a wildcard may match a leading dot, as find's do.
	matchHidden bool
	temporaries int
}

type questionKey struct {
	kind       approval.FactKind
	path, args string
}

func keyOf(q approval.Question) questionKey {
	return questionKey{q.Kind, q.Path, strings.Join(q.Args, "\x00")}
}

// look returns the answer to a question about path. If the call does not carry
// one, the question is noted for the agent's side.
func (s *state) look(kind approval.FactKind, path string, args ...string) (*approval.Fact, bool) {
	if s.host != "" || !place.OnDisk(path) || s.walker != nil && s.walker.Unreached() {
		return nil, false
	}
	return s.ask(approval.Question{Kind: kind, Path: path, Args: args})
}

func (s *state) ask(q approval.Question) (*approval.Fact, bool) {
	if s.facts == nil {
		s.facts = map[questionKey]*approval.Fact{}
		for i := range min(len(s.call.Facts), MaxFacts) {
			s.facts[keyOf(s.call.Facts[i].Question)] = &s.call.Facts[i]
		}
	}
	key := keyOf(q)
	fact, asked := s.facts[key]
	if !asked && len(s.facts) < MaxFacts {
		s.facts[key], s.missing = nil, append(s.missing, q)
	}
	if fact != nil && s.walker != nil && len(fact.Text)+len(fact.Values) > 0 {
		s.walker.Spend(len(fact.Text)/16 + 8*len(fact.Values)) // any client may send facts, of any size
	}
	return fact, fact != nil && !fact.Unknown
}

// contents is look for the questions that ask what would be lost.
func (s *state) contents(kind approval.FactKind, path string, args ...string) (approval.Contents, bool) {
	if fact, ok := s.look(kind, path, args...); ok && fact.Contents != nil {
		found := *fact.Contents
		found.Lost.Files = found.Lost.Files[:min(len(found.Lost.Files), MaxLostFiles)]
		found.Lost.Commits = found.Lost.Commits[:min(len(found.Lost.Commits), MaxLostCommits)]
		return found, true
	}
	return approval.Contents{}, false
}

// mayLower reports whether facts may lower a risk here. They come from the
// agent's own machine, so outside dev they can only raise it.
//
// Another program's tool may run a command, or resolve a relative path, anywhere
// at all. So for those, facts lower only the risk to an absolute path.
func (s *state) mayLower() bool {
	const local word.List = approval.ToolShell + " " + approval.ToolWriteFile + " " + approval.ToolEditFile + " " +
		approval.ToolDeleteFile + " " + approval.ToolApplyPatch
	return s.env == approval.Dev && (local.Has(s.call.Action.ToolName) || s.walker == nil && place.OnDisk(s.source))
}

func (s *state) isFolder(name string) bool {
	fact, ok := s.look(approval.FactEntry, s.resolve(name).Path)
	return ok && fact.Type == approval.EntryFolder
}

// wherever calls judge with the place that a change to name lands on. With
// through, a link at the very end of the name is followed too.
func (s *state) wherever(name string, through bool, judge func(place.Place)) {
	defer s.leave(s.scope)
	outer := s.scope
	spelt := s.resolve(name)
	resolved, linked := s.followLinks(name, through)
	if !linked || !s.mayLower() || watched(spelt) {
		judge(s.inWorktree(spelt))
	}
	if linked {
		s.scope, s.learned = outer, true
		judge(s.inWorktree(resolved))
	}
}

func watched(p place.Place) bool {
	return p.Gate() || p.Hook() || p.GitHook() || p.Secret() || p.Sensitive() || p.Access() || p.Configures()
}

// followLinks returns where name really is, if links lead somewhere that matters.
func (s *state) followLinks(name string, through bool) (resolved place.Place, linked bool) {
	spelt := s.resolve(name)
	if s.host != "" || spelt.Zone == place.Stream || spelt.Zone == place.Device {
		return resolved, false
	}
	dir, rest := place.Fixed(spelt.Path)
	// The system takes ".." from where a link leads, and not from the link.
	if i := strings.LastIndex(name+"/", "/../"); i > 0 && !place.Wild(name[:i]) && !strings.HasSuffix(name[:i], "..") {
		if fact, ok := s.look(approval.FactLink, s.resolve(name[:i]).Path); ok && len(fact.Values) == 1 {
			return s.resolve(fact.Values[0] + name[i:]), true
		}
	}
	if i := strings.LastIndexByte(dir, '/'); rest == "" && !through && i >= 0 {
		dir, rest = dir[:i], dir[i:]
	}
	if dir == s.places.Root {
		return resolved, false
	}
	fact, ok := s.look(approval.FactLink, dir)
	if !ok || len(fact.Values) != 1 {
		return resolved, false
	}
	resolved = s.resolve(fact.Values[0] + rest)
	// Systems have links of their own, such as /tmp on macOS, which change nothing.
	return resolved, spelt.InProject() || resolved.Zone != spelt.Zone || watched(resolved) && !watched(spelt) || resolved.Gate() || resolved.Whole()
}

// inWorktree returns p as a part of the project, if it lies in another worktree
// of the project's repository.
func (s *state) inWorktree(p place.Place) place.Place {
	if p.InProject() || p.Zone != place.Outside && p.Zone != place.Scratch && p.Zone != place.SharedTemp || strings.HasPrefix(p.Path, place.Temp) {
		return p
	}
	fact, ok := s.look(approval.FactWorktrees, s.places.Root)
	if !ok || p.Zone == place.Outside && !s.mayLower() {
		return p
	}
	for _, root := range fact.Values {
		if place.Within(p.Path, root) && !s.places.AtOrAboveHome(root) {
			return s.places.Worktree(root).Resolve(root, p.Path)
		}
	}
	return p
}

// weigh returns what it is to delete or discard the files found. byName is the
// judgement without facts, and it stands unless they find an only copy, or show
// for certain that there is none and are trusted to.
func (s *state) weigh(byName effectKind, found approval.Contents, known, trusted bool) effectKind {
	switch {
	case known && !found.Lost.IsZero():
		s.lost = found.Lost
		return destroys
	case known && trusted && !found.Partial && s.mayLower():
		return tidies
	}
	return byName
}

// weighDeletion returns what it is to delete p, given whose files are there.
func (s *state) weighDeletion(byName effectKind, p place.Place, tree bool) effectKind {
	var found approval.Contents
	known := false
	if p.InProject() || p.Zone == place.Outside { // temporary files and caches count only for what is moved there
		found, known = s.contentsAt(p, tree)
	}
	trusted := p.InProject() && p.Zone != place.History && !p.IsRoot() && !p.Sensitive() && (!tree || !p.HoldsGate())
	if p.Zone == place.History && byName == tidies {
		return byName // a stale lock file
	}
	// An empty answer may only mean that the command runs somewhere else than we
	// think. So it counts only in a repository, and not for another program's tools.
	if !found.Found && len(s.via) == 0 && (!found.InGit || s.call.Action.ToolName != approval.ToolShell) {
		trusted = false
	}
	for _, m := range s.moves {
		if dir, _ := place.Fixed(p.Path); place.Within(m.to, dir) || place.Within(dir, m.to) {
			// The facts know these files by the name that they had before the call.
			moved, ok := s.contentsAt(m.from, true)
			if trusted = trusted && ok && !moved.Partial && m.from.InProject(); found.Lost.IsZero() && ok && moved.Lost.FileCount > 0 {
				found.Lost, known = moved.Lost, true
			}
		}
	}
	return s.weigh(byName, found, known, trusted && len(s.moves) < maxMoves)
}

func (s *state) contentsAt(p place.Place, tree bool) (approval.Contents, bool) {
	var args []string
	if tree {
		args = append(args, "tree")
	}
	if s.matchHidden && place.Wild(p.Path) {
		args = append(args, "hidden")
	}
	return s.contents(approval.FactContents, p.Path, args...)
}

// replacesOnlyCopy reports whether writing over p loses work for good. A
// snapshot makes up for an ordinary file, but a secret or a database is in use,
// and harm is done before anyone thinks of bringing it back.
func (s *state) replacesOnlyCopy(p place.Place) bool {
	if !p.InProject() || place.Wild(p.Path) {
		return false
	}
	found, ok := s.contentsAt(p, false)
	s.replaces = !ok || found.Found || found.Partial || !s.mayLower()
	if !ok || found.Lost.IsZero() || found.Kept && !p.Secret() && !p.Database() {
		return false
	}
	s.lost = found.Lost
	return true
}

// A move is a rename or a new link, made by an earlier part of the call.
type move struct {
	from place.Place
	to   string
}

// maxMoves bounds the moves that are remembered. After that many, facts no
// longer lower the risk of a delete.
const maxMoves = 64

func (s *state) noteMove(from, to place.Place) {
	if len(s.moves) < maxMoves && s.host == "" {
		dir, _ := place.Fixed(to.Path)
		s.moves = append(s.moves, move{from, dir})
	}
}

func (s *state) noteCopy(from, to place.Place) {
	if s.copies == nil {
		s.copies = map[string]string{}
	}
	if len(s.copies) < maxMoves && s.host == "" {
		s.copies[to.Path] = from.Path
	}
}

// toolsOwn reports whether a script of the project's keeps files of its own at p,
// as a version manager does in ~/.gimme, and replaces nothing that is there.
func (s *state) toolsOwn(p place.Place, how change) bool {
	const settings word.List = ".config .local .ssh .git .cargo .docker .gradle .m2 .npm .oh-my-zsh .bashrc.d .zshrc.d .profile.d .vim .emacs.d"
	rest, hidden := strings.CutPrefix(p.Path, s.places.Home+"/.")
	folder, _, below := strings.Cut(rest, "/")
	if len(s.via) == 0 || !hidden || !below && how != create || settings.Has("."+folder) || !s.mayLower() {
		return false
	}
	found, _ := s.contentsAt(p, false)
	return how != replace || found.Lost.IsZero()
}

func (s *state) noteMade(name string) {
	if p := s.places.Join(s.dir, name); len(s.made) < MaxFacts && !slices.Contains(s.made, p) {
		s.made = append(s.made, p)
	}
}

// temporaryName returns a name for what mktemp makes, which no other in this call has.
func (s *state) temporaryName() string {
	if len(s.via) == 0 && !s.rereading {
		return place.Temp + strconv.Itoa(len(s.like))
	}
	s.temporaries++
	return place.Temp + "-" + strconv.Itoa(s.temporaries)
}
