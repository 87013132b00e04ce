package snapshot

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"

	"github.com/fermata-gate/fermata/internal/agent/filetree"
)

// A listing is the result of a scan: the entries of each folder, by the folder's key.
//
// The hook reads and writes a project's listing around every call, so it is kept
// in the form in which it is stored, and decoded only where something changed.
type listing map[string]folder

// top is the key of a made-up folder, whose entries are the paths that were
// scanned. Their names are whole keys.
const top = ""

// A folder is a run of encoded entries, sorted by name.
type folder struct {
	// stat is the folder's own. While it stays the same, so do the names in it. It
	// is zero if that cannot be relied on.
	stat    filetree.Stat
	entries string
}

// An entry is what a scan knows about one name.
type entry struct {
	name string
	// Stat has only the Mode of a folder.
	filetree.Stat
	hash Hash
	gap  Gap
	// recheck makes the next scan read the file even if its Stat is the same.
	recheck bool
}

// absent is the mode of an entry of the top folder whose path does not exist.
const absent = fs.ModeIrregular | fs.ModeDevice

func (e *entry) version() Version {
	perm := e.Mode & (fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky)
	switch e.Mode.Type() {
	case 0:
		return Version{Type: File, Perm: perm, Size: e.Size, Hash: e.hash, Gap: e.gap, Modified: e.Modified}
	case fs.ModeSymlink:
		return Version{Type: Link, Size: e.Size, Hash: e.hash, Gap: e.gap, Modified: e.Modified}
	case fs.ModeDir:
		return Version{Type: Folder, Perm: perm, Gap: e.gap}
	}
	return Version{}
}

// An entry is encoded as its name, its Stat, its hash, and a byte each for gap and
// recheck. A folder is encoded as its key, its Stat and its entries. Text is
// preceded by its length. Numbers are little-endian: 32 bits for lengths and the
// mode, and otherwise 64.
const (
	statSize  = 4 + 4*8
	entrySize = statSize + len(Hash{}) + 2
)

func appendText(b []byte, s string) []byte {
	return append(binary.LittleEndian.AppendUint32(b, uint32(len(s))), s...)
}

func appendStat(b []byte, st filetree.Stat) []byte {
	b = binary.LittleEndian.AppendUint32(b, uint32(st.Mode))
	for _, n := range [...]uint64{uint64(st.Size), uint64(st.Modified), uint64(st.Changed), st.Inode} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	return b
}

func encodeEntries(entries []entry) string {
	b := make([]byte, 0, len(entries)*(entrySize+24))
	for i := range entries {
		e := &entries[i]
		b = append(appendStat(appendText(b, e.name), e.Stat), e.hash[:]...)
		b = append(b, byte(e.gap), byte(compareBools(e.recheck, false)))
	}
	return string(b)
}

func uint32At(s string) uint32 { return binary.LittleEndian.Uint32([]byte(s[:4])) }
func uint64At(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s[:8])) }

// cutText splits off the text at the start of s, if at least need bytes follow it.
func cutText(s string, need int) (text, rest string, ok bool) {
	if len(s) < 4+need || uint64(uint32At(s)) > uint64(len(s)-4-need) {
		return "", "", false
	}
	end := 4 + int(uint32At(s))
	return s[4:end], s[end:], true
}

func decodeStat(s string) filetree.Stat {
	return filetree.Stat{
		Mode: fs.FileMode(uint32At(s)), Size: int64(uint64At(s[4:])),
		Modified: int64(uint64At(s[12:])), Changed: int64(uint64At(s[20:])), Inode: uint64At(s[28:]),
	}
}

// A cursor reads the entries of a folder in order.
type cursor struct {
	entry
	// ok is false once the cursor has passed the last entry.
	ok   bool
	rest string
}

func (f folder) cursor() cursor {
	c := cursor{rest: f.entries}
	c.next()
	return c
}

func (c *cursor) next() {
	if c.name, c.rest, c.ok = cutText(c.rest, entrySize); c.ok {
		c.Stat = decodeStat(c.rest)
		copy(c.hash[:], c.rest[statSize:])
		c.gap, c.recheck, c.rest = Gap(c.rest[entrySize-2]), c.rest[entrySize-1] != 0, c.rest[entrySize:]
	}
}

// seek moves on to name, or past where it would be, and reports whether it is there.
func (c *cursor) seek(name string) bool {
	for c.ok && c.name < name {
		c.next()
	}
	return c.ok && c.name == name
}

// all yields every entry with the key of its folder, in no particular order.
func (l listing) all() iter.Seq2[string, *entry] {
	return func(yield func(string, *entry) bool) {
		for key, f := range l {
			for c := f.cursor(); c.ok; c.next() {
				if !yield(key, &c.entry) {
					return
				}
			}
		}
	}
}

// keyOf returns the key of an entry in one of a listing's folders.
func (p *Project) keyOf(folder, name string) string {
	if folder == top {
		return name
	}
	return p.child(folder, name)
}

func (l listing) encode() []string {
	parts := make([]string, 0, 2*len(l))
	for _, key := range slices.Sorted(maps.Keys(l)) {
		f := l[key]
		head := binary.LittleEndian.AppendUint32(appendStat(appendText(nil, key), f.stat), uint32(len(f.entries)))
		parts = append(parts, string(head), f.entries)
	}
	return parts
}

func readListing(path string) (listing, error) {
	rest, err := readSealed(path)
	if err != nil {
		return nil, err
	}
	l := listing{}
	for rest != "" {
		var key string
		var f folder
		var ok bool
		if key, rest, ok = cutText(rest, statSize); ok {
			f.stat = decodeStat(rest)
			f.entries, rest, ok = cutText(rest[statSize:], 0)
		}
		if !ok {
			return nil, fmt.Errorf("%w: %s is cut short", ErrDamaged, path)
		}
		l[key] = f
	}
	return l, nil
}

// A difference is a change with what the scans knew beyond its versions.
type difference struct {
	Change
	// touched is the latest of the new file's times.
	touched int64
}

// diff returns what differs between two scans of the same paths, with each folder
// before its contents. What either scan did not see is never reported as a change.
func (p *Project) diff(before, after listing) []difference {
	var found []difference
	var compare func(key string, was, is folder)
	visit := func(key string, was, is *entry) {
		old, now := was.version(), is.version()
		_, listed := before[key]
		if old.Type == Folder && !listed && old.Gap == NoGap {
			old.Gap = GapNoTime
		}
		switch {
		case old.Gap == GapGenerated:
		case now.Gap == GapGenerated && (old.Type == Absent || old.Type == now.Type):
		case now.Gap == GapRepository && old.Type != File:
		case !old.same(now):
			found = append(found, difference{Change{Path: Path(key), Before: old, After: now}, max(is.Changed, is.Modified)})
		}
		if old.Type != Folder && now.Type != Folder {
			return
		}
		wasIn, wasSeen := before[key]
		isIn, isSeen := after[key]
		if (wasSeen || old.Type != Folder) && (isSeen || now.Type != Folder) {
			compare(key, wasIn, isIn)
		}
	}
	compare = func(key string, was, is folder) {
		nothing := entry{Stat: filetree.Stat{Mode: absent}}
		for a, b := was.cursor(), is.cursor(); a.ok || b.ok; {
			switch {
			case a.ok && b.ok && a.name == b.name:
				if a.Mode.IsDir() || a.entry != b.entry {
					visit(p.keyOf(key, a.name), &a.entry, &b.entry)
				}
				a.next()
				b.next()
			case !b.ok || a.ok && a.name < b.name:
				if key != top { // a path that only one scan was given
					visit(p.keyOf(key, a.name), &a.entry, &nothing)
				}
				a.next()
			default:
				if key != top {
					visit(p.keyOf(key, b.name), &nothing, &b.entry)
				}
				b.next()
			}
		}
	}
	compare(top, before[top], after[top])
	return found
}
