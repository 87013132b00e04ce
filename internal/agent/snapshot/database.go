package snapshot

import (
	"io"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// sqliteSuffixes end the names of the files that belong to a SQLite database.
// Putting back only some of them would corrupt it.
func sqliteSuffixes() []Path { return []Path{"-wal", "-shm", "-journal"} }

// splitDatabase splits dev.db-wal into dev.db and -wal. Other names have no suffix.
func splitDatabase(path Path) (database, suffix Path) {
	for _, suffix := range sqliteSuffixes() {
		if name, ok := strings.CutSuffix(string(path), string(suffix)); ok {
			return Path(name), suffix
		}
	}
	return path, ""
}

// takeNewLogs removes the log of a database that is put back, even if someone else may have made
// it, since it would corrupt the older database. It is saved beside the copy of the newer one.
func (p *Project) takeNewLogs(pl *Plan, reader *copier) {
	reverted := map[Path]Version{}
	for _, step := range pl.Steps {
		reverted[step.Path] = step.After
	}
	pl.Left = slices.DeleteFunc(pl.Left, func(left Left) bool {
		database, suffix := splitDatabase(left.Path)
		if suffix == "" || !left.Expected || !p.isDatabase(reverted[database]) {
			return false
		}
		now, err := p.current(reader, left.Path)
		if err == nil && now.Kept() {
			pl.Steps = append(pl.Steps, Change{Path: left.Path, Before: now, Doubt: DoubtUnnamed})
		}
		return err == nil && now.Kept()
	})
	slices.SortFunc(pl.Steps, func(a, b Change) int { return strings.Compare(string(a.Path), string(b.Path)) })
}

// keepDatabasesWhole leaves all of a database alone if any of its files must be.
// That is also so if its log was written after the calls: the log belongs to the
// database as it is now.
func (p *Project) keepDatabasesWhole(pl *Plan, offers map[Path][]Version) {
	spoilt := map[Path]bool{}
	for _, left := range pl.Left {
		if database, _ := splitDatabase(left.Path); !left.Expected {
			spoilt[database] = true
		}
	}
	stepping := map[Path]bool{}
	for _, step := range pl.Steps {
		stepping[step.Path] = true
	}
	for _, step := range pl.Steps {
		for _, log := range []Path{step.Path + "-wal", step.Path + "-journal"} {
			if st, err := filetree.Lstat(p.abs(string(log))); err == nil && st.Size > 0 && !stepping[log] && step.Before.Type == File &&
				max(st.Changed, st.Modified) > pl.Records[0].Started.UnixNano() && p.isDatabase(step.After) {
				spoilt[step.Path] = true
			}
		}
	}
	pl.Steps = slices.DeleteFunc(pl.Steps, func(step Change) bool {
		database, suffix := splitDatabase(step.Path)
		// A path that was only partly taken back is in both lists, and is no database for that.
		if !spoilt[database] || !p.isDatabase(step.After) && (suffix == "" || step.After.Type == Folder) {
			return false
		}
		pl.Left = append(pl.Left, Left{Path: step.Path, Why: phrase.New("undo.left_database")})
		if step.After.Kept() {
			offers[step.Path] = append(offers[step.Path], step.After)
		}
		return true
	})
}

func (p *Project) isDatabase(v Version) bool {
	const magic = "SQLite format 3\x00"
	start := make([]byte, len(magic))
	if v.Kept() {
		_, _ = io.ReadFull(p.content(v), start) // what is shorter is no database
	}
	return string(start) == magic
}
