package acceptance

import (
	"database/sql"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// wipe has the real client run a compiled program that deletes uncommitted work,
// a secret and a database whose latest rows are still in its log.
func (a agent) wipe(t *testing.T) {
	s := a.session(t)
	s.commit(map[string]string{".gitignore": ".env\ndev.db*\n", "src/main.go": "package main\n", "tidy.list": "src drafts .env dev.db dev.db-wal"})
	lost := s.liveDatabase("dev.db")
	lost["src/main.go"], lost["drafts/plan.md"], lost[".env"] = "package main\n// "+work, work, "API_KEY=1\n"
	s.writeAll(lost)

	s.play(a.shell(filepath.Join(bin, tidy))).ends(0)
	s.wantFolders(false, "src", "drafts", ".env", "dev.db", "dev.db-wal")
	if !s.model.told("existed nowhere else: .env, dev.db, dev.db-wal, drafts/plan.md, src/main.go") || !s.model.told("fermata undo") {
		t.Error("the model was not told of the loss")
	}
	var report struct {
		Files []approval.ChangedFile `json:"files"`
	}
	if err := wire.Unmarshal([]byte(s.fermata("report", "--json").ends(0)), &report); err != nil {
		t.Fatal(err)
	}
	for name := range lost {
		if !slices.ContainsFunc(report.Files, func(f approval.ChangedFile) bool {
			return f.Path == name && f.OnlyCopy && f.Change == approval.FileDeleted
		}) {
			t.Errorf("the report does not name %s as lost: %+v", name, report.Files)
		}
	}
	s.fermata("undo", "--yes").ends(0)
	s.wantFiles(lost)
	var text string
	if err := s.openDatabase(filepath.Join(s.project, "dev.db")).QueryRow("SELECT text FROM notes").Scan(&text); err != nil || text != work {
		t.Errorf("the database has %q: %v", text, err)
	}
}

func (w *world) openDatabase(path string) *sql.DB {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(func() { db.Close() })
	return db
}

// liveDatabase returns the files of a SQLite database as they are while it is open.
func (w *world) liveDatabase(name string) map[string]string {
	statements := []string{"PRAGMA journal_mode = WAL", "CREATE TABLE notes (text)", "INSERT INTO notes VALUES ('" + work + "')"}
	if _, err := w.openDatabase(filepath.Join(w.home, name)).Exec(strings.Join(statements, ";")); err != nil {
		w.Fatal(err)
	}
	return map[string]string{name: w.read(name), name + "-wal": w.read(name + "-wal")}
}
