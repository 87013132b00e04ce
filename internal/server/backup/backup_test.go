package backup_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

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
		must(0, ana.Send(ctx, "POST", "/v1/resume", nil, nil))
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
