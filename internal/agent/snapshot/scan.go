package snapshot

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fermata-gate/fermata/internal/agent/filetree"
)

// A scan looks at some paths and all below them. It first walks them, and reuses
// what the index says about each file whose Stat is unchanged. It then copies the
// other files into the store, as far as room and time allow.
type scan struct {
	*Project
	ctx   context.Context
	rules *generatedRules
	// index is the last scan of the whole project. It is empty if there is none.
	index func() listing
	// free is the room that the store has without pruning.
	free  func() int64
	began time.Time
	// budget is how long the scan may take.
	budget time.Duration
	// hashOnly leaves the store as it is. The listing is then good only for comparing.
	hashOnly bool

	// cutShort says that time ran out before every folder was listed.
	cutShort atomic.Bool

	mu      sync.Mutex
	listing listing
	// drafts are the folders that differ from the index, and unread their files that must be read.
	drafts []draft
	unread []unread
}

type draft struct {
	key     string
	stat    filetree.Stat
	entries []entry
}

type unread struct {
	key string
	*entry
	// tracked is true if Git has some version of the file. Such files are copied last.
	tracked bool
}

func (p *Project) newScan(ctx context.Context) *scan {
	budget := time.Duration(p.store.limits.MaxTime)
	if deadline, ok := ctx.Deadline(); ok {
		budget = min(budget, time.Until(deadline)*3/4) // the rest is for writing down what was found
	}
	return &scan{
		budget: budget, Project: p, ctx: ctx, rules: p.generatedRules(ctx), began: time.Now(), listing: listing{},
		free: sync.OnceValue(func() int64 { return p.room(p.usage()) }),
		index: sync.OnceValue(func() listing {
			index, _ := readListing(p.file("index")) // it is only a cache
			return index
		}),
	}
}

// run scans the paths with these keys, which are sorted and do not hold each other.
func (s *scan) run(keys []string) listing {
	s.walk(keys)
	s.copyUnread()
	return s.finish()
}

func (s *scan) outOfTime() bool {
	return s.ctx.Err() != nil || time.Since(s.began) > s.budget
}

func (s *scan) walk(keys []string) {
	d := draft{key: top, entries: make([]entry, len(keys))}
	for i, key := range keys {
		e := &d.entries[i]
		st, err := filetree.Lstat(s.abs(key))
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
			e.Mode = absent
		case err != nil:
			e.gap = GapUnreadable
		default:
			enter, read := s.classify(e, key, st, nil)
			if read {
				s.unread = append(s.unread, unread{key: key, entry: e})
			} else if enter {
				s.walkFolder(s.abs(key))
			}
		}
		e.name = key
	}
	s.drafts = append(s.drafts, d)
}

func (s *scan) walkFolder(root string) {
	// Visit returns no error. A folder that is not reached stays out of the
	// listing, which is how a listing says that nothing is known about it.
	_ = filetree.Walker{
		Root: root,
		Names: func(rel string, st filetree.Stat) (list []string) {
			if known := s.index()[s.key(filepath.Join(root, rel))]; known.stat == st {
				list = make([]string, 0, len(known.entries)/entrySize)
				for c := known.cursor(); c.ok; c.next() {
					list = append(list, c.name)
				}
			}
			return list
		},
		Visit: func(f *filetree.Folder) error {
			if f.Err == nil {
				s.visit(s.key(filepath.Join(root, f.Path)), f)
			}
			return nil
		},
	}.Walk(s.ctx)
}

func (s *scan) visit(key string, f *filetree.Folder) {
	known := s.index()[key]
	d := draft{key: key}
	// A file system with coarse times may also fail to update a folder's.
	if !s.tooRecent(f.Stat) && f.Stat.Changed%int64(time.Second) != 0 {
		d.stat = f.Stat
	}
	var toRead []int
	var toEnter []filetree.Entry
	// Most folders are as the index has them, so d.entries stays nil until one differs.
	old, same := known.cursor(), 0
	for i, found := range f.Entries {
		var e entry
		var prior *entry
		if old.seek(found.Name) {
			prior = &old.entry
		}
		if prior != nil && s.unchanged(prior, found.Stat) {
			e = *prior
		} else {
			e.name = found.Name
			if enter, read := s.classify(&e, s.child(key, found.Name), found.Stat, prior); enter {
				toEnter = append(toEnter, found)
			} else if read {
				toRead = append(toRead, i)
			}
		}
		if d.entries == nil && (prior == nil || e != *prior || len(toRead) > 0) {
			d.entries = known.pick(f.Entries[:i], len(f.Entries))
		}
		if d.entries != nil {
			d.entries = append(d.entries, e)
		}
		same += 4 + len(e.name) + entrySize
	}
	if d.entries == nil && same != len(known.entries) { // some are gone
		d.entries = known.pick(f.Entries, len(f.Entries))
	}

	s.mu.Lock()
	if d.entries == nil {
		s.listing[key] = folder{d.stat, known.entries}
	} else {
		s.drafts = append(s.drafts, d)
	}
	for _, i := range toRead {
		s.unread = append(s.unread, unread{key: s.child(key, d.entries[i].name), entry: &d.entries[i]})
	}
	s.mu.Unlock()
	for _, sub := range toEnter {
		// Half of the time is left for copying.
		if time.Since(s.began) < s.budget/2 {
			_ = f.Enter(sub) // it fails only if the scan was cancelled
		} else {
			s.cutShort.Store(true)
		}
	}
}

// unchanged reports whether the index's entry still says all there is to know about a file.
func (s *scan) unchanged(prior *entry, st filetree.Stat) bool {
	fitsNow := prior.gap == GapNoRoom && onDisk(st.Size) <= s.free()
	return prior.Stat == st && !st.Mode.IsDir() && !prior.recheck && !fitsNow
}

// pick returns the folder's entries that have these names.
func (f folder) pick(wanted []filetree.Entry, capacity int) []entry {
	entries, c := make([]entry, 0, capacity), f.cursor()
	for _, w := range wanted {
		if c.seek(w.Name) {
			entries = append(entries, c.entry)
		}
	}
	return entries
}

// classify fills in what can be known of an entry without reading it. It says
// whether it is a folder to enter or a file to read. Prior is the index's entry, or nil.
func (s *scan) classify(e *entry, key string, st filetree.Stat, prior *entry) (enter, read bool) {
	if e.Stat = st; st.Mode.IsDir() {
		e.Stat = filetree.Stat{Mode: st.Mode}
	}
	if prior != nil && prior.Mode.Type() != st.Mode.Type() {
		prior = nil
	}
	switch {
	case st.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		e.gap = GapGenerated
	case st.Mode.IsDir() && slices.Contains([]string{".git", ".hg", ".jj"}, strings.ToLower(path.Base(key))):
		e.gap = GapRepository
	case st.Mode.IsDir():
		e.gap, enter = s.rules.folder(key, prior)
	case s.rules.file(key, prior):
		e.gap = GapGenerated
	case st.Size > int64(s.store.limits.MaxFileSize):
		e.gap = GapTooLarge
	default:
		read = true
	}
	return enter, read
}

// tooRecent reports whether a file was changed so shortly before the scan that it
// could change again and keep its times. The kernel's clock for files ticks every
// few milliseconds, and some file systems round to two seconds.
func (s *scan) tooRecent(st filetree.Stat) bool {
	changed, tick := cmp.Or(st.Changed, st.Modified), 20*time.Millisecond
	if changed%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	return changed > s.began.Add(-tick).UnixNano()
}

// manyFiles is the number of unread files above which it is worth asking Git
// which of them matter most.
const manyFiles = 500

// copyUnread reads the files that the index does not cover.
func (s *scan) copyUnread() {
	if len(s.unread) == 0 {
		return
	}
	var need int64
	for _, u := range s.unread {
		need += onDisk(u.Size)
	}
	usage := s.usage()
	if room := s.room(usage); need > room && usage > 0 && !s.hashOnly {
		// A tenth more, so that the next call does not have to prune again.
		_ = s.prune(usage - (need - room) - int64(s.store.limits.MaxSize)/10) // what does not fit gets a gap
		usage = s.usage()
	}
	var room, added, next atomic.Int64
	room.Store(s.room(usage))
	if need > room.Load() || len(s.unread) > manyFiles {
		s.sortByWorth()
	}
	work := func() {
		c := &copier{project: s.Project, hashOnly: s.hashOnly}
		for i := next.Add(1) - 1; i < int64(len(s.unread)); i = next.Add(1) - 1 {
			s.copyOne(c, s.unread[i], &room)
		}
		added.Add(c.added)
	}
	var workers sync.WaitGroup
	for range min(2*runtime.GOMAXPROCS(0), len(s.unread)/8) {
		workers.Go(work)
	}
	work()
	workers.Wait()
	if added.Load() > 0 {
		s.setUsage(usage + added.Load())
	}
}

// sortByWorth puts first the files that would be missed most, in case room or
// time runs out: those that Git does not track, smallest first, and then the
// tracked ones, of which the latest changed are likeliest to hold uncommitted work.
func (s *scan) sortByWorth() {
	for i := range s.unread {
		s.unread[i].tracked = s.rules.tracked(s.unread[i].key)
	}
	// A large untracked file, such as a data set, must not starve the source code.
	rank := func(u unread) int {
		switch {
		case u.tracked:
			return 1
		case u.Size > 4*chunkSize:
			return 2
		}
		return 0
	}
	slices.SortFunc(s.unread, func(a, b unread) int {
		if a.tracked && b.tracked {
			return cmp.Compare(b.Modified, a.Modified)
		}
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Size, b.Size))
	})
}

func (s *scan) copyOne(c *copier, u unread, room *atomic.Int64) {
	if s.outOfTime() {
		u.gap, u.recheck = GapNoTime, true
		return
	}
	reserved, addedBefore := onDisk(u.Size), c.added
	if reserved > room.Load() && !s.hashOnly {
		u.gap = GapNoRoom // it is tried again when there is room
		return
	}
	room.Add(-reserved)
	defer func() { room.Add(reserved - (c.added - addedBefore)) }() // the store may have had some of it
	hash, size, err := c.copy(s.abs(u.key), u.Mode)
	switch {
	case errors.Is(err, errStore):
		u.gap, u.recheck = GapNoRoom, true
	case err != nil:
		u.gap, u.recheck = GapUnreadable, true
	default:
		u.recheck = s.tooRecent(u.Stat) || size != u.Size
		u.hash, u.Size = hash, size
	}
}

func (s *scan) finish() listing {
	for _, d := range s.drafts {
		s.listing[d.key] = folder{d.stat, encodeEntries(d.entries)}
	}
	return s.listing
}
