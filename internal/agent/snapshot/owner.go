package snapshot

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/facts"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A mark is one thing that is known about an execution's files. Marks never
// become untrue, so an execution's file of them is only ever appended to.
type mark [16]byte

// wrote marks that the execution put this content at this path, and that it
// started from nothing or from versioned content.
func wrote(path Path, content Hash) mark {
	sum := sha256.Sum256(append(content[:], path...))
	return mark(sum[:])
}

// displaced marks content that was the person's and that the execution took from
// its place. It stays the person's wherever it turns up again.
func displaced(content Hash) mark { return wrote("", content) }

// maybeTyped marks content that the execution owns although a person may have typed it.
func maybeTyped(content Hash) mark { return wrote("/", content) }

// maxTyped is the size past which a new file is taken for a program's output.
const maxTyped = 1 << 20

func (p *Project) ownersFile(execution string) string {
	return p.file("owners", wire.Digest("execution", execution)[:24])
}

func (p *Project) marks(execution string) map[mark]bool {
	data, _ := os.ReadFile(p.ownersFile(execution)) // without it, the execution owns nothing
	marks := make(map[mark]bool, len(data)/len(mark{}))
	for ; len(data) >= len(mark{}); data = data[len(mark{}):] {
		marks[mark(data)] = true
	}
	return marks
}

func (p *Project) addOwned(execution string, marks []mark) {
	if execution == "" || len(marks) == 0 {
		return
	}
	// If this fails, the agent is asked about its own files, which is safe.
	f, err := create(p.ownersFile(execution), 0)
	if err != nil {
		return
	}
	defer f.Close()
	var data []byte
	for _, m := range marks {
		data = append(data, m[:]...)
	}
	if end, err := f.Seek(0, io.SeekEnd); err == nil {
		_, _ = f.WriteAt(data, end-end%int64(len(mark{}))) // over half a mark, if a kill left one
	}
}

// History is what the snapshots know about one execution's files. It implements
// [facts.History], and is safe for concurrent use.
type History struct {
	project *Project
	marks   func() map[mark]bool
	room    func() int64

	mu       sync.Mutex
	promised map[string]int64
	total    int64
}

// History returns what is known about an execution. It touches no file until it is asked.
func (p *Project) History(execution string) *History {
	return &History{
		project: p, promised: map[string]int64{},
		marks: sync.OnceValue(func() map[mark]bool { return p.marks(execution) }),
		room:  sync.OnceValue(func() int64 { return p.room(0) }), // older snapshots would make room
	}
}

// Wrote reports whether the file at an absolute path holds what the execution
// wrote there, starting from nothing or from versioned content.
func (h *History) Wrote(path string) bool {
	if len(h.marks()) == 0 {
		return false
	}
	st, err := filetree.Lstat(path)
	if err != nil || st.Size > int64(h.project.store.limits.MaxFileSize) {
		return false
	}
	content, _, err := (&copier{hashOnly: true}).copy(path, st.Mode)
	return err == nil && h.marks()[wrote(Path(h.project.key(path)), content)]
}

// Keeps reports whether the limits let a snapshot keep the file, along with those
// that were asked about before. A call that was judged on that basis must not run
// unless its snapshot really has them.
func (h *History) Keeps(path string, size int64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, ok := h.promised[path]; ok {
		return true
	}
	if size > int64(h.project.store.limits.MaxFileSize) || h.total+size > h.room() {
		return false
	}
	h.promised[path], h.total = size, h.total+size
	return true
}

// classify sets OnlyCopy on the record's changes, and returns the marks that its
// execution has earned by them.
func (p *Project) classify(s *scan, r *Record, writing Writing) (earned []mark) {
	marks := p.marks(r.Execution)
	present, created := map[Hash]bool{}, map[outline]bool{}
	var ask []*Change
	for i := range r.Changes {
		c := &r.Changes[i]
		if c.Before.Type == Absent {
			created[c.After.outline()] = true
		}
		if present[c.After.Hash] = true; c.Before.Kept() && !marks[wrote(c.Path, c.Before.Hash)] {
			ask = append(ask, c)
		}
	}
	inGit := p.askGit(s, ask)

	// If the call took away any of the person's content, what it made may hold that content.
	tookAway := false
	var candidates []Change
	for i := range r.Changes {
		c := &r.Changes[i]
		c.MaybeTyped = c.Before.Kept() && marks[maybeTyped(c.Before.Hash)]
		if c.Doubt == DoubtUnnamed && c.After.Kept() && c.After.Size <= maxTyped {
			earned = append(earned, maybeTyped(c.After.Hash))
		}
		if c.Before.Type == Folder && c.Before.Gap != NoGap && c.After.Type != Folder {
			c.OnlyCopy, tookAway = true, true // nobody knows what was in it
		}
		if c.Before.Type != File || p.contentOf(s, c, marks, inGit[c.Path]) != approval.OnlyCopy {
			candidates = append(candidates, *c)
			continue
		}
		if c.Before.sameContent(c.After) {
			continue // only its permissions changed
		}
		earned = append(earned, displaced(c.Before.Hash))
		if c.After.Type != File || p.replaces(c.Before, c.After, writing) {
			moved := c.Before.Kept() && present[c.Before.Hash] || !c.Before.Kept() && created[c.Before.outline()]
			c.OnlyCopy, tookAway = !moved && !inGit[c.Path].anywhere, true
		}
	}
	for _, c := range candidates {
		// What a long build or script made is the agent's to delete unasked, which a snapshot covers.
		// An edit that may be the person's is not the agent's to discard.
		own := c.Doubt == "" || c.Doubt == DoubtUnnamed && (c.Before.Type == Absent || marks[wrote(c.Path, c.Before.Hash)])
		if c.After.Kept() && own && !tookAway && writing != WritesOthers && !marks[displaced(c.After.Hash)] {
			earned = append(earned, wrote(c.Path, c.After.Hash))
		}
	}
	return earned
}

// contentOf says whose the old content of a changed file was.
func (p *Project) contentOf(s *scan, c *Change, marks map[mark]bool, git gitHas) approval.Content {
	_, rel := s.rules.locate(string(c.Path))
	file := place.File{
		Path: rel, Tracked: git.tracked, Committed: git.committed, Empty: c.Before.Size == 0,
		ByAgent: c.Before.Kept() && marks[wrote(c.Path, c.Before.Hash)],
	}
	if !c.Before.Kept() { // there is no content to compare, so go by the path
		file.Tracked = s.rules.tracked(string(c.Path))
		file.Committed = file.Tracked && c.Before.Gap == GapNoTime // uncommitted edits are copied first
	}
	if place.Classify(file) == approval.OnlyCopy && c.Before.Kept() && c.Before.Perm&0o111 != 0 {
		file.Compiled = facts.Compiled(p.content(c.Before))
	}
	return place.Classify(file)
}

// replaces reports whether a change to a file threw its content away, as opposed to editing it.
func (p *Project) replaces(before, after Version, writing Writing) bool {
	switch {
	case writing != WritesUnknown:
		return writing == WritesWhole
	case after.Size < before.Size/2:
		return true
	case !before.Kept() || !after.Kept():
		return false
	}
	const sample = 4 * chunkSize
	old, _ := io.ReadAll(io.LimitReader(p.content(before), sample)) // an undo reports any damage
	now, _ := io.ReadAll(io.LimitReader(p.content(after), 2*sample))
	if bytes.IndexByte(old, 0) >= 0 { // a database that was updated still starts as it did
		return !bytes.HasPrefix(now, old[:min(len(old), 16)])
	}
	// Words, and not lines, so that reformatting or changing a one-line file is an edit.
	left, survived, total := map[string]int{}, 0, 0
	for word := range bytes.FieldsSeq(now) {
		left[string(word)]++
	}
	for word := range bytes.FieldsSeq(old) {
		if total += len(word); left[string(word)] > 0 {
			left[string(word)]--
			survived += len(word)
		}
	}
	return survived*2 < total
}

// gitHas says what Git knows of a file's old content.
type gitHas struct {
	// tracked means that the last commit has the path, and committed that it has these bytes there.
	tracked, committed bool
	// anywhere means that Git has the bytes somewhere, as in a stash or on another branch.
	anywhere bool
}

// askGit looks up the old content of each change, with one process for each repository.
func (p *Project) askGit(s *scan, changes []*Change) map[Path]gitHas {
	type question struct {
		path Path
		ids  []string
	}
	questions, input := map[*repository][]question{}, map[*repository]*bytes.Buffer{}
	for _, c := range changes {
		repo, rel := s.rules.locate(string(c.Path))
		if repo == nil || strings.ContainsAny(rel, "\r\n") {
			continue
		}
		if input[repo] == nil {
			input[repo] = new(bytes.Buffer)
		}
		q := question{c.Path, p.blobIDs(c.Before)}
		questions[repo] = append(questions[repo], q)
		fmt.Fprintf(input[repo], "HEAD:%s\n%s\n", rel, strings.Join(q.ids, "\n"))
	}
	answers := map[Path]gitHas{}
	for repo, list := range questions {
		// Git answers each line with an id, or with the line and " missing".
		out, _ := facts.Git(s.ctx, repo.root, input[repo], "cat-file", "--batch-check=%(objectname)", "--buffer")
		lines := strings.Split(out, "\n")
		for _, q := range list {
			if len(lines) <= len(q.ids) {
				break // Git failed, so the rest count as only copies
			}
			answers[q.path] = gitHas{
				tracked:   !strings.HasSuffix(lines[0], " missing"),
				committed: slices.Contains(q.ids, lines[0]),
				anywhere:  slices.ContainsFunc(lines[1:1+len(q.ids)], func(line string) bool { return slices.Contains(q.ids, line) }),
			}
			lines = lines[1+len(q.ids):]
		}
	}
	return answers
}

// blobIDs returns the names that Git could have for a version: in a SHA-1 or a
// SHA-256 repository, and with its line ends as they are or converted to LF.
func (p *Project) blobIDs(v Version) (ids []string) {
	add := func(content io.Reader, size int64) {
		old, current := sha1.New(), sha256.New()
		both := io.MultiWriter(old, current)
		fmt.Fprintf(both, "blob %d\x00", size)
		_, _ = io.Copy(both, content) // damaged content gets a name that Git does not have
		ids = append(ids, hex.EncodeToString(old.Sum(nil)), hex.EncodeToString(current.Sum(nil)))
	}
	if v.Size > chunkSize {
		add(p.content(v), v.Size)
		return ids
	}
	data, _ := p.readObject(v.Hash)
	add(bytes.NewReader(data), v.Size)
	if unix := bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")); len(unix) < len(data) {
		add(bytes.NewReader(unix), int64(len(unix)))
	}
	return ids
}
