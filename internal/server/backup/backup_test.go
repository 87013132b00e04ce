package backup_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/backup"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

// An original is a gate with a held call and a claimed one, and what its users have saved.
type original struct {
	*gatetest.Gate
	site               backup.Site
	botToken, anaToken string
	held, claimed      string
	checkpoint         audit.Head
}

var yes = approval.Decision{Decision: approval.Approve}

func newOriginal(t *testing.T, options ...func(*server.Options)) *original {
	g := gatetest.New(t, "", options...)
	o := &original{Gate: g, site: backup.Site{DataDir: g.Options.DataDir, DB: g.Options.DB}, botToken: g.AddAgent("bot"), anaToken: g.AddPerson("ana")}
	ctx, bot, ana := t.Context(), client.New(g.URL, o.botToken), client.New(g.URL, o.anaToken)
	o.held = must(bot.Propose(ctx, gatetest.Ask("held", approval.High))).ID
	o.claimed = must(bot.Propose(ctx, gatetest.Ask("claimed", approval.High))).ID
	must(ana.Decide(ctx, o.claimed, yes))
	must(bot.Claim(ctx, o.claimed, approval.Claim{ClaimToken: "the first claim's token"}))
	o.checkpoint = must(audit.OpenCheckpoint(must(ana.AuditCheckpoint(ctx)), must(ana.AuditKey(ctx))))
	return o
}

// goesOnAt checks that a gate served from site takes up where the original was.
func (o *original) goesOnAt(t *testing.T, site backup.Site, paused bool) {
	t.Helper()
	g := gatetest.New(t, "", func(s *server.Options) {
		s.DataDir, s.DB, s.SigningKeyFile = site.DataDir, site.DB, site.SigningKeyFile
	})
	ctx, bot, ana := t.Context(), client.New(g.URL, o.botToken), client.New(g.URL, o.anaToken)
	if r := must(bot.Propose(ctx, gatetest.Ask("held", approval.High))); r.ID != o.held || must(ana.Decide(ctx, r.ID, yes)).State != approval.Approved {
		t.Errorf("the held call's key gives %+v", r)
	}
	if _, err := bot.Claim(ctx, o.claimed, approval.Claim{ClaimToken: "a second claim's token"}); !errors.Is(err, approval.ErrAlreadyClaimed) {
		t.Errorf("a second claim got %v", err)
	}
	claim := approval.Claim{ClaimToken: "the held call's token"}
	if paused {
		if _, err := bot.Claim(ctx, o.held, claim); !errors.Is(err, approval.ErrPaused) {
			t.Errorf("a claim before the gate was resumed got %v", err)
		}
		must(0, client.New(g.URL, g.AdminToken).ResumeAll(ctx))
	}
	must(bot.Claim(ctx, o.held, claim))
	var log bytes.Buffer
	must(0, ana.ExportAudit(ctx, &log))
	if n := strings.Count(log.String(), approval.EventPaused); (n == 1) != paused {
		t.Errorf("the log has %d pauses", n)
	}
	must(audit.Verify(&log, o.checkpoint))
}

func TestABackupOfARunningGateRestoresIntoEitherDatabase(t *testing.T) {
	t.Parallel()
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		o, dir := newOriginal(t, db), filepath.Join(t.TempDir(), "backups", "monday")
		if r := must(backup.Create(t.Context(), o.site, dir)); r != (backup.Report{Events: o.checkpoint.Position, Open: 1}) {
			t.Errorf("the report is %+v", r)
		}
		_, err := backup.Create(t.Context(), o.site, dir)
		wantError(t, err, "not empty")
		gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
			var options server.Options
			db(&options)
			to := backup.Site{DataDir: filepath.Join(t.TempDir(), "new"), DB: options.DB, SigningKeyFile: filepath.Join(t.TempDir(), "key")}
			must(backup.Restore(t.Context(), dir, to))
			o.goesOnAt(t, to, true)
		})
		files := must(os.ReadDir(dir))
		for _, f := range files {
			if mode := must(f.Info()).Mode(); len(files) != 2 || mode.Perm() != 0o600 && runtime.GOOS != "windows" {
				t.Errorf("the backup has %s, with mode %s", f.Name(), mode)
			}
		}
	})
}

func TestAGateThatWasPausedIsRestoredWithThatOnePause(t *testing.T) {
	t.Parallel()
	o, dir, to := newOriginal(t), t.TempDir(), backup.Site{DataDir: t.TempDir()}
	must(0, client.New(o.URL, o.anaToken).Send(t.Context(), "POST", "/v1/pause", nil, nil))
	must(backup.Create(t.Context(), o.site, dir))
	must(backup.Restore(t.Context(), dir, to))
	o.goesOnAt(t, to, true)
}

func TestARestoreOverwritesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(backup.Create(t.Context(), newOriginal(t).site, dir))
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		other := newOriginal(t, db)
		other.Stop()
		_, err := backup.Restore(t.Context(), dir, other.site)
		wantError(t, err, "already holds a gate's data")

		keyOnly := backup.Site{DataDir: t.TempDir(), SigningKeyFile: other.site.KeyFile()}
		_, err = backup.Restore(t.Context(), dir, keyOnly)
		wantError(t, err, "a key is never overwritten")
		if _, err := os.Stat(filepath.Join(keyOnly.DataDir, server.DatabaseFile)); err == nil {
			t.Error("a database was restored without its key")
		}
		other.goesOnAt(t, other.site, false)
	})
}

func TestADamagedBackupIsRefused(t *testing.T) {
	t.Parallel()
	o, otherKey := newOriginal(t), must(os.ReadFile(newOriginal(t).site.KeyFile()))
	for _, c := range []struct {
		file, want string
		damage     func([]byte) []byte
	}{
		{server.DatabaseFile, "was altered", func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(`"name":"ana"`), []byte(`"name":"ann"`)) }},
		{server.DatabaseFile, "malformed", func(b []byte) []byte { return b[:len(b)/2] }},
		{server.DatabaseFile, "no gate's data", func([]byte) []byte { return nil }},
		{server.SigningKeyFile, "not the signing key", func([]byte) []byte { return otherKey }},
	} {
		dir, to := t.TempDir(), backup.Site{DataDir: t.TempDir()}
		must(backup.Create(t.Context(), o.site, dir))
		path := filepath.Join(dir, c.file)
		must(0, os.WriteFile(path, c.damage(must(os.ReadFile(path))), 0o600))
		_, err := backup.Restore(t.Context(), dir, to)
		wantError(t, err, c.want)
		for _, f := range must(os.ReadDir(to.DataDir)) {
			if !strings.HasSuffix(f.Name(), ".lock") {
				t.Errorf("%s: %s was left behind", c.want, f.Name())
			}
		}
	}
}

func TestMigrationTakesAStoppedGateIntoPostgreSQL(t *testing.T) {
	t.Parallel()
	o := newOriginal(t)
	o.site.DB = pgtest.URL(t)
	_, err := backup.Migrate(t.Context(), o.site)
	wantError(t, err, "already using")
	o.Stop()
	must(backup.Migrate(t.Context(), o.site))
	must(0, os.Remove(filepath.Join(o.site.DataDir, server.DatabaseFile)))
	o.goesOnAt(t, o.site, false)
}

func TestAMigratedFileIsRetired(t *testing.T) {
	t.Parallel()
	o := newOriginal(t)
	o.Stop()
	old := o.site
	unmarked := must(os.ReadFile(filepath.Join(old.DataDir, server.DatabaseFile)))
	o.site.DB = pgtest.URL(t)
	wantRetired := func() {
		t.Helper()
		_, err := backup.Create(t.Context(), old, t.TempDir())
		wantError(t, err, "retired")
		_, err = backup.Restore(t.Context(), old.DataDir, backup.Site{DataDir: t.TempDir()})
		wantError(t, err, "retired")
		_, err = backup.Migrate(t.Context(), backup.Site{DataDir: old.DataDir, DB: pgtest.URL(t)})
		wantError(t, err, "retired")
		_, err = server.Start(t.Context(), o.Options)
		wantError(t, err, "retired")
	}
	must(backup.Migrate(t.Context(), o.site))
	wantRetired()
	o.goesOnAt(t, o.site, false)
	must(backup.Create(t.Context(), o.site, t.TempDir()))

	// An earlier version left the file as it was. Migrating again only retires it.
	must(0, os.WriteFile(filepath.Join(old.DataDir, server.DatabaseFile), unmarked, 0o600))
	_, err := backup.Migrate(t.Context(), backup.Site{DataDir: old.DataDir, DB: newOriginal(t, func(s *server.Options) { s.DB = pgtest.URL(t) }).site.DB})
	wantError(t, err, "already holds a gate's data")
	must(backup.Migrate(t.Context(), o.site))
	wantRetired()
}

func shell(command string) approval.Call {
	return approval.Call{
		Action: approval.Action{ToolName: approval.ToolShell}, Parameters: []byte(`{"command":"` + command + `"}`),
		Workspace: approval.Workspace{Cwd: "/srv/app", Root: "/srv/app"},
	}
}

func TestWhatWasOpenInABackupGoesBackToPeople(t *testing.T) {
	t.Parallel()
	const settings = "{environment: prod, levels: {low: {on_timeout: approve}}}"
	g, ctx := gatetest.New(t, settings), t.Context()
	botToken, anaToken := g.AddAgent("bot"), g.AddPerson("ana")
	bot, ana := client.New(g.URL, botToken), client.New(g.URL, anaToken)
	approved := must(bot.Propose(ctx, gatetest.Ask("approved", approval.High))).ID
	must(ana.Decide(ctx, approved, yes))
	pending := must(bot.Propose(ctx, gatetest.Ask("pending", approval.High))).ID
	byTimeout := must(bot.Propose(ctx, shell("mkdir a")))
	if byTimeout.FallbackOnTimeout != approval.AutoApprove {
		t.Fatalf("the low call is %+v", byTimeout)
	}
	must(0, ana.PauseAll(ctx))
	onlyPaused := must(bot.Propose(ctx, shell("ls"))).ID
	ids, site := []string{approved, pending, byTimeout.ID, onlyPaused}, backup.Site{DataDir: g.Options.DataDir}

	check := func(t *testing.T, site backup.Site) {
		g := gatetest.New(t, settings, func(s *server.Options) { s.DataDir, s.DB = site.DataDir, site.DB })
		bot, ana := client.New(g.URL, botToken), client.New(g.URL, anaToken)
		must(0, client.New(g.URL, g.AdminToken).ResumeAll(ctx))
		for _, id := range ids {
			if _, err := bot.Claim(ctx, id, approval.Claim{ClaimToken: "a second claim's token"}); !errors.Is(err, approval.ErrNotApproved) {
				t.Errorf("a claim after the restore got %v", err)
			}
			r := must(ana.Get(ctx, id))
			if r.State != approval.Pending || len(r.Approvals) > 0 || len(r.Notes) != 1 || !strings.Contains(r.Notes[0].Text, "may already have run") {
				t.Errorf("after the restore, a request is %+v", r)
			}
		}
		if _, err := ana.Decide(ctx, pending, approval.Decision{Decision: approval.Approve, Revision: 1}); !errors.Is(err, approval.ErrStaleRevision) {
			t.Errorf("an answer from before the restore got %v", err)
		}
		must(ana.Decide(ctx, approved, yes))
		g.Restart() // which is not another restore
		must(bot.Claim(ctx, approved, approval.Claim{ClaimToken: "a second claim's token"}))
		g.Advance(25 * time.Hour)
		if r := must(ana.Get(ctx, byTimeout.ID)); r.State != approval.TimedOut {
			t.Errorf("with nobody's word, the low call is %s", r.State)
		}
		if r := must(ana.Reopen(ctx, pending)); len(r.Notes) != 1 || !strings.Contains(r.Notes[0].Text, "may already have run") {
			t.Errorf("once reopened, the request has the notes %v", r.Notes)
		}
	}
	saved := func(t *testing.T) string {
		dir := t.TempDir()
		must(backup.Create(ctx, site, dir))
		return dir
	}
	t.Run("served from the backup itself", func(t *testing.T) { check(t, backup.Site{DataDir: saved(t)}) })
	t.Run("restored", func(t *testing.T) {
		to := backup.Site{DataDir: t.TempDir()}
		must(backup.Restore(ctx, saved(t), to))
		check(t, to)
	})
	t.Run("restored and then migrated", func(t *testing.T) {
		to := backup.Site{DataDir: t.TempDir()}
		must(backup.Restore(ctx, saved(t), to))
		to.DB = pgtest.URL(t)
		must(backup.Migrate(ctx, to))
		check(t, to)
	})
}
