package snapshot

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// describeGaps says what a scan did not keep, apart from what is generated.
func (p *Project) describeGaps(l listing) []approval.Message {
	paths := map[Gap][]string{}
	for folder, e := range l.all() {
		gap := e.gap
		if gap == NoGap && e.Mode.IsDir() {
			if _, listed := l[p.keyOf(folder, e.name)]; !listed {
				gap = gapUnlisted
			}
		}
		// That the project's history is not kept goes without saying, unless the call names it.
		if gap != NoGap && gap != GapGenerated && (gap != GapRepository || folder == top) {
			paths[gap] = append(paths[gap], p.keyOf(folder, e.name))
		}
	}
	var messages []approval.Message
	for _, gap := range slices.Sorted(maps.Keys(paths)) {
		messages = append(messages, p.describeGap(gap, paths[gap]))
	}
	return messages
}

// gapUnlisted stands for a folder whose entries a scan did not get to see. It is never stored.
const gapUnlisted Gap = 255

func (p *Project) describeGap(gap Gap, paths []string) approval.Message {
	n, list := strconv.Itoa(len(paths)), Examples(paths)
	switch gap {
	case GapRepository:
		return phrase.New("undo.gap_repository", list)
	case GapTooLarge:
		return phrase.New("undo.gap_too_large", n, list, p.store.limits.MaxFileSize.String())
	case GapNoRoom:
		return phrase.New("undo.gap_no_room", n, list, p.store.limits.MaxSize.String())
	case GapNoTime:
		return phrase.New("undo.gap_no_time", n, list)
	case gapUnlisted:
		return phrase.New("undo.gap_unlisted", n, list)
	}
	return phrase.New("undo.gap_unreadable", n, list)
}

// Examples returns the first few of the paths in order, on one line.
func Examples(paths []string) string {
	const most = 5
	var shown []string
	for _, path := range slices.Sorted(slices.Values(paths))[:min(len(paths), most)] {
		shown = append(shown, redact.Line(Path(path).String(), 200))
	}
	if len(paths) > most {
		shown = append(shown, "…")
	}
	return strings.Join(shown, ", ")
}

// A Preview says what a snapshot would keep.
type Preview struct {
	Files int
	Bytes int64
	// Generated lists the folders, and the named files, that would be left out as generated.
	Generated []string
	// NotCovered says what else could not be kept.
	NotCovered []approval.Message
}

// Writable returns the reason why no snapshot could be stored now, or nil. It leaves nothing behind.
func (p *Project) Writable() error {
	probe, err := os.CreateTemp(nearestExisting(p.store.dir), "probe-*.new")
	if err != nil {
		return err
	}
	_, err = probe.WriteString("probe")
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

// Preview finds out what a snapshot of the scope would keep, without taking one.
// It reads no file's content, and stops listing folders after limit.
func (p *Project) Preview(ctx context.Context, scope Scope, limit time.Duration) Preview {
	ctx, stop := context.WithTimeout(ctx, limit)
	defer stop()
	s := p.newScan(ctx)
	s.budget = 2 * limit // all of it may go to listing
	s.walk(p.keysOf(scope))
	room := p.room(0) // older snapshots would make room
	var need int64
	for _, u := range s.unread {
		need += onDisk(u.Size)
	}
	if need > room {
		s.sortByWorth()
		for _, u := range s.unread {
			if onDisk(u.Size) > room {
				u.gap = GapNoRoom
			} else {
				room -= onDisk(u.Size)
			}
		}
	}
	l := s.finish()
	preview := Preview{NotCovered: p.describeGaps(l)}
	generated := map[string]bool{}
	var repositories []string
	for folder, e := range l.all() {
		switch key := p.keyOf(folder, e.name); {
		case e.version().Kept():
			preview.Files, preview.Bytes = preview.Files+1, preview.Bytes+e.Size
		case e.gap == GapGenerated && (e.Mode.IsDir() || folder == top):
			generated[key] = true
		case e.gap == GapRepository && folder != top && !scope.Whole:
			repositories = append(repositories, key)
		}
	}
	for key := range generated {
		if !generated[key[:max(strings.LastIndexByte(key, '/'), 0)]] {
			preview.Generated = append(preview.Generated, key)
		}
	}
	if len(repositories) > 0 {
		preview.NotCovered = append(preview.NotCovered, p.describeGap(GapRepository, repositories))
	}
	return preview
}
