package faults

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/home"
)

// The project and the store share one small disk, which fills up at each stage in turn.
func TestAFullDiskCostsNoSnapshotThatWasTaken(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	ctx, root := t.Context(), filepath.Join(disk, "project")
	store := snapshot.Open(home.Dirs{Data: filepath.Join(disk, "data")}, policy.Snapshots{})
	project, notes, text := store.Project(root), filepath.Join(root, "notes.md"), strings.Repeat("Hours of work. ", 10_000)
	call := snapshot.Call{Key: "call", Scope: snapshot.Scope{Whole: true}, Timeout: time.Hour}
	must(0, os.Mkdir(root, 0o700))
	must(0, os.WriteFile(notes, []byte(text), 0o600))
	time.Sleep(25 * time.Millisecond) // so that the file is not read again merely for being new

	ballast := fill(t, disk)
	if _, err := project.Begin(ctx, call); err == nil || !strings.Contains(err.Error(), "no space") {
		t.Errorf("a snapshot on a full disk: %v", err)
	}

	// The last of the disk is the person's. The snapshot says what it left out, and catches up when it can.
	must(0, os.Truncate(ballast, must(os.Stat(ballast)).Size()-diskSize/40))
	if must(project.Begin(ctx, call)).Keeps(notes) {
		t.Error("the snapshot took the last of the disk")
	}
	if gaps := must(store.End(ctx, "call")).NotCovered; len(gaps) != 1 || !strings.Contains(gaps[0].Text, "notes.md") {
		t.Errorf("not covered: %v", gaps)
	}
	must(0, os.Remove(ballast))
	if !must(project.Begin(ctx, call)).Keeps(notes) {
		t.Fatal("there is room again, and the file is still not kept")
	}

	// The call replaces the file and fills the disk, so its end cannot be recorded.
	must(0, os.WriteFile(notes, []byte("Gone."), 0o600))
	ballast = fill(t, disk)
	if r, err := store.End(ctx, "call"); err == nil || r.Report().OnlyCopies != 1 {
		t.Errorf("the end of the call: %+v, %v", r, err)
	}
	if err := undo(ctx, project); err == nil || !strings.Contains(err.Error(), "no file was touched") || string(must(os.ReadFile(notes))) != "Gone." {
		t.Errorf("an undo on a full disk: %v", err)
	}

	// There is room for the undo's journal, and not for the file.
	must(0, os.Truncate(ballast, must(os.Stat(ballast)).Size()-64<<10))
	must(0, undo(ctx, project))
	if got := string(must(os.ReadFile(notes))); got != "Gone." {
		t.Errorf("the file is half written, with %d bytes", len(got))
	}
	must(0, os.Remove(ballast))
	must(0, undo(ctx, project))
	if string(must(os.ReadFile(notes))) != text {
		t.Error("with room again, the file is not back")
	}
}

func undo(ctx context.Context, project *snapshot.Project) error {
	_, err := project.Apply(ctx, must(project.Plan(ctx, snapshot.Selection{})))
	return err
}
