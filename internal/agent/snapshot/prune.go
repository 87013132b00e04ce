package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// PruneDaily removes what has outlived its time, in every project, unless that
// was done in the last day. Projects that are busy wait for the next time.
func (s *Store) PruneDaily(ctx context.Context) {
	marker := filepath.Join(s.dir, "pruned")
	info, err := os.Stat(marker)
	if err == nil && s.now().Sub(info.ModTime()).Abs() < 24*time.Hour || !exists(s.dir) {
		return
	}
	if writeSealed(marker) != nil && err == nil {
		_ = os.Chtimes(marker, s.now(), s.now()) // a full disk is a good reason to prune, but not at every call
	}
	projects, _ := s.Projects() // those that can be read are still pruned
	for _, p := range projects {
		waiting, stop := context.WithTimeout(ctx, 100*time.Millisecond)
		if unlock, err := p.lock(waiting); err == nil {
			p.expire(ctx)
			unlock()
		}
		stop()
	}
}

// expire does the daily work for one project.
func (p *Project) expire(ctx context.Context) {
	running := p.closeExpired(ctx)
	age := func(path string) time.Duration {
		if info, err := os.Stat(path); err == nil {
			return p.store.now().Sub(info.ModTime())
		}
		return math.MaxInt64
	}
	limits := p.store.limits
	if age(p.file("index")) > time.Duration(limits.Keep) {
		_ = os.Remove(p.file("index")) // nothing has changed here for that long
		_ = os.Remove(p.file("index.others"))
	}
	for folder, keep := range map[string]time.Duration{"owners": time.Duration(limits.KeepLost), "before": 24 * time.Hour} {
		entries, _ := os.ReadDir(p.file(folder)) // there may be none
		for _, e := range entries {
			inUse := slices.ContainsFunc(running, func(o *openCall) bool { return strings.HasPrefix(e.Name(), o.name()) })
			if !inUse && age(p.file(folder, e.Name())) > keep {
				_ = os.Remove(p.file(folder, e.Name()))
			}
		}
	}
	// A record that cannot be read has had its time when any other would have.
	records, _ := names(p.file("records"))
	for _, name := range records {
		if file := p.file("records", name); age(file) > time.Duration(limits.KeepLost) && errors.Is(readJSON(file, new(Record)), ErrDamaged) {
			_ = os.Remove(file)
		}
	}
	if p.prune(int64(limits.MaxSize)) != nil {
		return
	}
	p.refreshIndex()
	if records, _ = names(p.file("records")); len(records)+len(running) == 0 && !exists(p.file("index")) {
		_ = os.RemoveAll(p.file())
	}
}

// refreshIndex has the next scan look again at each file that the index would
// otherwise pass over for good: one that found no room, one that was taken for
// generated, and one whose object has gone from the store.
func (p *Project) refreshIndex() {
	index, err := readListing(p.file("index"))
	info, statErr := os.Stat(p.file("index"))
	if err != nil || statErr != nil {
		return
	}
	for key, f := range index {
		var entries []entry
		for c := f.cursor(); c.ok; c.next() {
			if c.version().Kept() {
				object, err := os.Stat(p.object(c.hash))
				c.recheck = c.recheck || err != nil || c.Size <= chunkSize && object.Size() != c.Size
			} else {
				c.recheck = c.gap != NoGap
			}
			entries = append(entries, c.entry)
		}
		index[key] = folder{f.stat, encodeEntries(entries)}
	}
	if p.writeIndex(index) == nil {
		_ = os.Chtimes(p.file("index"), info.ModTime(), info.ModTime()) // its age tells when the project was last in use
	}
}

// precious reports whether a change's old content is kept for the longer time,
// and never makes room. What an undo took away counts, in case it was the person's.
func (r *Record) precious(c Change) bool {
	return c.OnlyCopy || c.MaybeTyped || r.Kind == KindUndo && c.Before.Kept()
}

// prune drops the records that are too old, and then the oldest routine ones
// until the objects take no more than target bytes. It then removes the objects
// that nothing needs. The caller holds the lock.
func (p *Project) prune(target int64) error {
	records, err := p.stored()
	if errors.Is(err, errNewer) {
		return err // its objects cannot be told from garbage
	}
	sizes := p.objectSizes()
	needed, total := map[Hash]bool{}, int64(0)
	var inOrder []Hash // the keys of needed, so that the last few can be taken back
	need := func(v Version) {
		if !v.Kept() || needed[v.Hash] && v.Size <= chunkSize {
			return
		}
		chunks, _ := p.chunks(v) // a damaged list needs nothing
		for _, h := range append(chunks, v.Hash) {
			if !needed[h] {
				needed[h], total, inOrder = true, total+sizes[h], append(inOrder, h)
			}
		}
	}

	scans, _ := names(p.file("before")) // there may be none
	for i, name := range scans {
		scans[i] = p.file("before", name)
	}
	for _, scan := range append(scans, p.file("index")) {
		if strings.HasSuffix(scan, ".others") {
			continue
		}
		l, err := readListing(scan)
		if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, e := range l.all() {
			need(e.version())
		}
		for _, c := range readOthers(scan) {
			need(c.After)
		}
	}
	now, limits := p.store.now(), p.store.limits
	for _, r := range records {
		for _, c := range r.Changes {
			if r.Unfinished {
				need(c.After)
			}
			if r.Unfinished || r.precious(c) && now.Sub(r.Started) <= time.Duration(limits.KeepLost) {
				need(c.Before)
			}
		}
	}
	full := false
	for i, r := range slices.Backward(records) {
		age, had := now.Sub(r.Started), len(inOrder)
		if r.Unfinished {
			continue
		}
		if !full && age <= time.Duration(limits.Keep) {
			for _, c := range r.Changes {
				need(c.Before)
			}
			// The newest record always stays, so that the last call can be undone.
			if full = total > target && i < len(records)-1; !full {
				continue
			}
			for _, h := range inOrder[had:] {
				needed[h], total = false, total-sizes[h]
			}
		}
		if err := p.trim(r, age <= time.Duration(limits.KeepLost)); err != nil {
			return err
		}
	}
	for h := range sizes {
		if !needed[h] {
			_ = os.Remove(p.object(h)) // the next pruning tries again
		}
	}
	p.setUsage(total)
	return nil
}

// trim takes the routine changes out of a record, and removes it if no others stay.
func (p *Project) trim(r *Record, keepPrecious bool) error {
	had := len(r.Changes)
	r.Changes = slices.DeleteFunc(r.Changes, func(c Change) bool { return !keepPrecious || !r.precious(c) })
	switch {
	case len(r.Changes) == 0 && (!keepPrecious || r.Kind != KindUndo): // an undo also says which calls no longer stand
		return os.Remove(p.recordFile(r))
	case len(r.Changes) < had:
		return p.save(r)
	}
	return nil
}

// objectSizes returns the space that each object takes.
func (p *Project) objectSizes() map[Hash]int64 {
	sizes := map[Hash]int64{}
	folders, _ := names(p.file("objects")) // what cannot be listed is not removed
	for _, folder := range folders {
		entries, _ := os.ReadDir(p.file("objects", folder))
		for _, e := range entries {
			var h Hash
			if info, err := e.Info(); err == nil && h.UnmarshalText([]byte(folder+e.Name())) == nil {
				sizes[h] = onDisk(info.Size())
			}
		}
	}
	return sizes
}

// Size returns the space that the project's snapshots take on the disk.
func (p *Project) Size() (size int64) {
	_ = filepath.WalkDir(p.file(), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			if info, err := d.Info(); err == nil {
				size += onDisk(info.Size())
			}
		}
		return nil // a file may go meanwhile
	})
	return size
}

// Clear removes all of the project's snapshots, lost only copies included.
func (p *Project) Clear(ctx context.Context) error {
	unlock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	open, err := names(filepath.Join(p.store.dir, "open"))
	for _, name := range open {
		if strings.HasPrefix(name, p.id+".") {
			err = errors.Join(err, os.Remove(filepath.Join(p.store.dir, "open", name)))
		}
	}
	// The index goes first. If a kill left it without its objects, the next scan would believe it.
	return errors.Join(err, os.RemoveAll(p.file("index")), os.RemoveAll(p.file("records")), os.RemoveAll(p.file()))
}

// Check reports whether any record is damaged, or the content of any lost only copy.
func (p *Project) Check(ctx context.Context) error {
	records, err := p.Records(ctx)
	for _, r := range records {
		for _, c := range r.Changes {
			if !c.OnlyCopy || !c.Before.Kept() {
				continue
			}
			if damage := p.check(c.Before); damage != nil {
				return errors.Join(err, fmt.Errorf("%s, from call %s: %w", c.Path, r.ShortID(), damage))
			}
		}
	}
	return err
}
