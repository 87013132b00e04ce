package backup_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/backup"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func inArchive(path, name string) []byte {
	archive := must(zip.OpenReader(path))
	defer archive.Close()
	return must(fs.ReadFile(archive, name))
}

func TestAnArchiveTakesWhatIsFinishedAndVerifiesWithTheRest(t *testing.T) {
	t.Parallel()
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		o, ctx, dir := newOriginal(t, db), t.Context(), t.TempDir()
		bot, ana := client.New(o.URL, o.botToken), client.New(o.URL, o.anaToken)
		decide := func(command string, d approval.Choice) string {
			return must(ana.Decide(ctx, must(bot.Propose(ctx, shell(command))).ID, approval.Decision{Decision: d})).ID
		}
		allowed, skipped := must(bot.Propose(ctx, shell("mkdir a"))).ID, decide("PGPASSWORD=hunter2hunter2 dropdb old", approval.Skip)
		must(bot.Report(ctx, allowed, approval.Report{OK: new(true), Changes: &approval.Changes{Files: []approval.ChangedFile{{Path: "a/made", Change: "created"}}}}))
		keyed := shell("mkdir b")
		keyed.IdempotencyKey = "once"
		kept := []string{o.held, o.claimed, must(bot.Propose(ctx, keyed)).ID, decide("dropdb live", approval.Reject)}

		var log []byte
		archive := func(name string, requests int64) string {
			t.Helper()
			o.Advance(time.Second)
			now, path := o.Options.Clock(), filepath.Join(dir, name)
			o.Stop()
			if moved := must(backup.Archive(ctx, o.site, path, now)); moved.Requests != requests || moved.Events == 0 {
				t.Errorf("%s took %+v", name, moved)
			}
			o.Restart()
			log = append(log, inArchive(path, audit.LogFile)...)
			return string(inArchive(path, audit.RequestsFile))
		}
		requests := archive("first.zip", 2)
		for text, want := range map[string]bool{allowed: true, skipped: true, "a/made": true, "dropdb old": true, "hunter2": false} {
			if strings.Contains(requests, text) != want {
				t.Errorf("%q: want %v in %s", text, want, requests)
			}
		}
		kept = append(kept, decide("dropdb other", approval.Reject))
		must(bot.Propose(ctx, shell("ls")))
		archive("second.zip", 1)

		if _, err := ana.Get(ctx, skipped); !errors.Is(err, approval.ErrNotFound) {
			t.Errorf("an archived request gives %v", err)
		}
		for _, id := range kept {
			must(ana.Get(ctx, id))
		}
		var rest bytes.Buffer
		must(0, ana.ExportAudit(ctx, &rest))
		checkpoint := must(audit.OpenCheckpoint(must(ana.AuditCheckpoint(ctx)), must(ana.AuditKey(ctx))))
		for _, c := range []audit.Head{o.checkpoint, checkpoint} {
			must(audit.Verify(bytes.NewReader(append(log, rest.Bytes()...)), c))
		}
		_, err := audit.Verify(&rest, checkpoint)
		wantError(t, err, "name the archives first")
		must(backup.Create(ctx, o.site, t.TempDir()))
		var page approval.Page[approval.Request]
		if must(0, ana.Send(ctx, "GET", "/v1/requests?since=2001-01-01", nil, &page)); len(page.Items) != len(kept) {
			t.Errorf("%d requests are listed, want %d", len(page.Items), len(kept))
		}
	})
}

func TestAnArchiveThatCannotBeMadeDropsNothing(t *testing.T) {
	t.Parallel()
	o, ctx, path := newOriginal(t), t.Context(), filepath.Join(t.TempDir(), "old.zip")
	later := o.Options.Clock().Add(time.Hour)
	_, err := backup.Archive(ctx, o.site, path, later)
	wantError(t, err, "already using")
	o.Stop()
	must(0, os.WriteFile(path, []byte("an earlier archive"), 0o600))
	if _, err = backup.Archive(ctx, o.site, path, later); !errors.Is(err, fs.ErrExist) || string(must(os.ReadFile(path))) != "an earlier archive" {
		t.Errorf("onto a file: %v", err)
	}
	o.goesOnAt(t, o.site, false)
}
