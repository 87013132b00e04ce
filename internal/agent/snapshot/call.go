package snapshot

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Call describes a call that is about to run.
type Call struct {
	// ID is the request's id. If it is empty, the snapshot gets one of its own.
	ID        string
	Execution string
	Summary   string
	// Key lets [Store.End] find the call again, even in another process.
	Key string
	Scope
	// Timeout is the longest that the call can take. If its end is never seen, no
	// later change is taken for its work.
	Timeout time.Duration
	Writing Writing
	// NotCovered lists the call's effects that no snapshot can take back.
	NotCovered []approval.Message
	// One call can pass two doors, as when a hook lets a shell call run "fermata
	// exec". The outer one lists what it Contains. An inner one whose Within is
	// among those joins the outer one's execution, and is not taken for a second agent.
	Contains []string
	Within   string
}

// A Scope says what a call may change.
type Scope struct {
	// Whole means anything in the project.
	Whole bool
	// Paths are absolute, and may lie outside the project. A folder stands for all in it.
	Paths []string
}

// Writing says what is known about how a call writes.
type Writing string

// The values of [Writing].
const (
	WritesUnknown Writing = ""
	WritesEdits   Writing = "edits"    // it changes parts of files, so it replaces none
	WritesWhole   Writing = "replaces" // it replaces each file that it changes
	WritesOthers  Writing = "others"   // it brings back what someone else wrote, as git stash pop does
)

// An openCall is a call that has begun and whose end has not been seen.
type openCall struct {
	Record
	Root Path `json:"root"`
	// Paths are what is scanned, and Named what the call's own words say that it changes.
	Paths    []Path    `json:"paths"`
	Named    []Path    `json:"named,omitempty"`
	Deadline time.Time `json:"deadline"`
	Writing  Writing   `json:"writing,omitempty"`
	Contains []string  `json:"contains,omitempty"`

	file string
}

func (o *openCall) keys() []string {
	keys := make([]string, len(o.Paths))
	for i, p := range o.Paths {
		keys[i] = string(p)
	}
	return keys
}

func (o *openCall) whole() bool { return slices.Contains(o.Paths, ".") }

// A Snapshot is what [Project.Begin] kept.
type Snapshot struct {
	ID      string
	project *Project
	call    *openCall
	listing listing
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

func keyDigest(key string) string { return wire.Digest("call", key)[:16] }

// Begin keeps what a call may change. It returns nil if that is nothing.
//
// A file that cannot be kept is no error: [Snapshot.Keeps] and the call's record
// tell of it. An error means that there is no snapshot at all.
func (p *Project) Begin(ctx context.Context, c Call) (*Snapshot, error) {
	keys := p.keysOf(c.Scope)
	if len(keys) == 0 {
		return nil, nil
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	running := p.closeExpired(ctx)

	o := &openCall{Root: Path(p.Root), Writing: c.Writing, Contains: c.Contains, Record: Record{
		ID: cmp.Or(c.ID, newID()), Kind: KindCall, Execution: c.Execution, Summary: c.Summary, Started: p.store.now(),
	}}
	if i := slices.IndexFunc(running, func(outer *openCall) bool { return slices.Contains(outer.Contains, c.Within) }); i >= 0 {
		o.Execution = running[i].Execution
	}
	for _, key := range keys {
		o.Paths = append(o.Paths, Path(key))
	}
	for _, key := range p.keysOf(Scope{Paths: c.Paths}) {
		o.Named = append(o.Named, Path(key))
	}
	s := p.newScan(ctx)
	before := s.run(keys)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	o.Deadline = p.store.now().Add(c.Timeout)
	o.NotCovered = append(slices.Clip(c.NotCovered), p.describeGaps(before)...)

	if o.whole() && !slices.ContainsFunc(running, (*openCall).whole) {
		_ = p.recordBetween(s.index(), before, o.Started) // the call's own snapshot matters more, and reports a full disk
	}
	// The index is replaced and never rewritten, so a second name for it stays as it is.
	if !o.whole() || p.saveIndex(s) != nil || os.Link(p.file("index"), p.beforeFile(o)) != nil {
		if err := writeSealed(p.beforeFile(o), before.encode()...); err != nil {
			return nil, err
		}
	}
	o.file = filepath.Join(p.store.dir, "open", p.id+"."+keyDigest(c.Key)+"."+o.name())
	if err := writeJSON(o.file, o); err != nil {
		p.forget(o)
		return nil, err
	}
	return &Snapshot{ID: o.ID, project: p, call: o, listing: before}, nil
}

func (p *Project) beforeFile(o *openCall) string { return p.file("before", o.name()) }

// keysOf returns the keys to scan for a scope: sorted, and none inside another.
func (p *Project) keysOf(scope Scope) []string {
	set := map[string]bool{}
	if scope.Whole {
		set[p.Root] = true
	}
	for _, name := range scope.Paths {
		// A write goes through a link and a delete removes it, so both ends count.
		for _, name := range []string{filepath.Join(resolve(filepath.Dir(name)), filepath.Base(name)), resolve(name)} {
			// The call may also make the folders above the file.
			for parent := filepath.Dir(name); !exists(parent) && parent != name; parent = filepath.Dir(name) {
				name = parent
			}
			if !strings.Contains(filepath.ToSlash(name), "/.git/") {
				set[name] = true
			}
		}
	}
	var keys []string
	for name := range set {
		covered := false
		for dir := name; !covered && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			covered = set[filepath.Dir(dir)]
		}
		if !covered {
			keys = append(keys, p.key(name))
		}
	}
	slices.Sort(keys)
	return keys
}

// saveIndex makes a scan of the whole project the index, unless it already is.
func (p *Project) saveIndex(s *scan) error {
	_ = os.Remove(p.file("index.others")) // the new index includes those changes
	if maps.Equal(s.index(), s.listing) {
		return nil
	}
	return p.writeIndex(s.listing)
}

func (p *Project) writeIndex(l listing) error {
	temp, err := writeTemp(p.file("index"), l.encode()...)
	if err != nil {
		return err
	}
	// Renaming over a file makes ext4 write the new one out first, which takes
	// longer than the whole scan. A kill in between costs only the cache.
	_ = os.Remove(p.file("index"))
	return os.Rename(temp, p.file("index"))
}

// recordBetween records what was changed or deleted since the last scan, though no call did it.
func (p *Project) recordBetween(index, now listing, at time.Time) error {
	r := &Record{ID: newID(), Kind: KindBetween, Started: at.Add(-time.Nanosecond)}
	for _, d := range withoutOthers(p.diff(index, now), readOthers(p.file("index"))) {
		if d.Before.Kept() {
			r.Changes = append(r.Changes, d.Change)
		}
	}
	if len(r.Changes) == 0 {
		return nil
	}
	return p.save(r)
}

// CatchUp records what has changed since the last call, so that it can be put
// back too. A call that started a program in the background has ended long
// before that program deletes anything.
func (p *Project) CatchUp(ctx context.Context) error {
	if !exists(p.file("index")) {
		return nil
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if slices.ContainsFunc(p.closeExpired(ctx), (*openCall).whole) {
		return nil // that call's record will have the changes
	}
	s := p.newScan(ctx)
	now := s.run([]string{"."})
	if err := cmp.Or(context.Cause(ctx), p.recordBetween(s.index(), now, p.store.now())); err != nil {
		return err
	}
	return p.saveIndex(s)
}

// Keeps reports whether the snapshot has the content of the file at an absolute path.
func (s *Snapshot) Keeps(path string) bool {
	if s == nil {
		return false
	}
	key := s.project.key(path)
	c := s.listing[top].cursor()
	if !c.seek(key) {
		if c = s.listing[s.project.key(filepath.Dir(path))].cursor(); !c.seek(filepath.Base(path)) {
			return !exists(path)
		}
	}
	return c.gap == NoGap
}

// NotCovered says what the snapshot lacks.
func (s *Snapshot) NotCovered() []approval.Message {
	if s == nil {
		return nil
	}
	return s.call.NotCovered
}

// Extend gives a call that is still running another timeout, counted from now.
func (s *Snapshot) Extend(ctx context.Context, timeout time.Duration) error {
	unlock, err := s.project.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if !exists(s.call.file) {
		return nil
	}
	s.call.Deadline = s.project.store.now().Add(timeout)
	return writeJSON(s.call.file, s.call)
}

// Drop forgets the snapshot of a call that will not run after all.
func (s *Snapshot) Drop() {
	if s != nil {
		s.project.forget(s.call)
	}
}

func (p *Project) forget(o *openCall) {
	for _, file := range []string{o.file, p.beforeFile(o), p.beforeFile(o) + ".others"} {
		_ = os.Remove(file) // pruning removes what is left over
	}
}

// Waiting reports whether any call is waiting for its end to be seen.
func (s *Store) Waiting() bool {
	list, _ := names(filepath.Join(s.dir, "open")) // no folder, no calls
	return len(list) > 0
}

// openCalls returns the open calls whose file name fits, oldest first. The error
// names those that cannot be read.
func (s *Store) openCalls(fits func(project, key string) bool) ([]*openCall, error) {
	list, err := names(filepath.Join(s.dir, "open"))
	var calls []*openCall
	for _, name := range list {
		if parts := strings.SplitN(name, ".", 3); len(parts) == 3 && fits(parts[0], parts[1]) {
			o := &openCall{file: filepath.Join(s.dir, "open", name)}
			if readErr := readJSON(o.file, o); readErr == nil {
				calls = append(calls, o)
			} else if !errors.Is(readErr, fs.ErrNotExist) { // it has just ended
				err = errors.Join(err, readErr)
			}
		}
	}
	slices.SortFunc(calls, func(a, b *openCall) int { return a.Started.Compare(b.Started) })
	return calls, err
}

func (p *Project) openCalls() ([]*openCall, error) {
	return p.store.openCalls(func(project, _ string) bool { return project == p.id })
}

// End records what the call with this key changed. If several are open it takes
// the newest, since an older one is likely to be an attempt that never ran. It
// returns nil if there is none.
func (s *Store) End(ctx context.Context, key string) (*Record, error) {
	digest := keyDigest(key)
	for {
		calls, err := s.openCalls(func(_, key string) bool { return key == digest })
		if len(calls) == 0 {
			return nil, err
		}
		o := calls[len(calls)-1]
		// If another process ended that one first, a twin of it may still be open.
		if r, err := s.Project(string(o.Root)).end(ctx, o); r != nil || err != nil {
			return r, err
		}
	}
}

func (p *Project) end(ctx context.Context, o *openCall) (*Record, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if !exists(o.file) {
		return nil, nil
	}
	return p.close(ctx, o, true)
}

// closeExpired closes the calls whose time is up, and returns the rest.
func (p *Project) closeExpired(ctx context.Context) (running []*openCall) {
	calls, _ := p.openCalls() // listing the snapshots reports any damage
	for _, o := range slices.Backward(calls) {
		if p.store.now().Before(o.Deadline) {
			running = append(running, o)
		} else {
			_, _ = p.close(ctx, o, false) // it stays open, to be tried again
		}
	}
	return running
}

// close turns an open call into a record. The record is stored if any file changed.
func (p *Project) close(ctx context.Context, o *openCall, endSeen bool) (*Record, error) {
	r := new(Record)
	if readJSON(p.recordFile(&o.Record), r) == nil { // an earlier attempt was killed just before its end
		p.forget(o)
		return r, nil
	}
	s := p.newScan(ctx)
	r, owned, err := p.findChanges(s, o, endSeen)
	if errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		p.forget(o) // trying again would not help
	}
	if err != nil {
		return nil, err
	}
	if len(r.Changes) > 0 {
		if err := p.save(r); err != nil {
			return r, err
		}
		p.syncLosses(r)
		p.addOwned(r.Execution, owned)
	}
	p.forget(o)
	p.tellOthers(r.Changes)
	if o.whole() {
		_ = p.saveIndex(s) // it is only a cache
	}
	return r, nil
}

// maxSynced bounds the time that syncLosses takes. The system writes the rest
// within half a minute anyway.
const maxSynced = 200

// syncLosses waits until the store's copies of lost files are on the disk. They
// are now the only ones, and must survive a power cut.
func (p *Project) syncLosses(r *Record) {
	synced := 0
	for _, c := range r.Changes {
		if c.OnlyCopy && c.Before.Kept() && synced < maxSynced {
			_ = p.syncContent(c.Before) // an undo checks what it reads
			synced++
		}
	}
	if synced > 0 {
		_ = syncFile(p.recordFile(r))
	}
}
