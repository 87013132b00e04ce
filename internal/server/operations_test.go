package server_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAReplicaWithoutTheLogsKeyDoesNotStart(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	g := gatetest.New(t, "", func(o *server.Options) { o.DB = url })
	for dir, want := range map[string]string{t.TempDir(): "is missing", gatetest.New(t, "").Options.DataDir: "not the one"} {
		_, err := server.Start(t.Context(), server.Options{Listen: "127.0.0.1:0", DataDir: dir, DB: url})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	value(client.New(g.Replica().URL, g.AdminToken).Me(t.Context()))
}

func TestServersStartTogetherOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	o := server.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), DB: pgtest.URL(t)}
	tokens := make([]string, 4)
	var group errgroup.Group
	for i := range tokens {
		group.Go(func() error {
			s, err := server.Start(t.Context(), o)
			if err != nil {
				return err
			}
			tokens[i] = s.AdminToken
			return s.Close()
		})
	}
	if err := group.Wait(); err != nil || len(strings.Fields(strings.Join(tokens, " "))) != 1 {
		t.Errorf("want one admin made; got the tokens %q and the error %v", tokens, err)
	}
	if files := value(os.ReadDir(o.DataDir)); len(files) != 1 {
		t.Errorf("want one key; got %v", files)
	}
}

func TestPruningRemovesOnlyOldContentsAndTheLogStillVerifies(t *testing.T) {
	t.Parallel()
	const day, contents = 24 * time.Hour, "a customer's address"
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		g := gatetest.New(t, "levels: {medium: {ttl: 100d}}", db)
		ctx, bot, admin := t.Context(), client.New(g.URL, g.AddAgent("bot")), client.New(g.URL, g.AdminToken)
		ask := func(action string) string {
			call := gatetest.Ask(action, approval.Medium)
			call.Checkpoint = value(wire.Marshal(contents))
			return value(bot.Propose(ctx, call)).ID
		}
		wantKept := func(id string, want bool) {
			t.Helper()
			r := value(bot.Get(ctx, id))
			if kept := bytes.Contains(value(wire.Marshal(r)), []byte(contents)); kept != want || r.Abridged != (string(r.Parameters) == "{}") {
				t.Errorf("want the contents kept to be %v: %s", want, value(wire.Marshal(r)))
			}
		}
		wantPruned := func(want int) {
			t.Helper()
			if n := value(admin.Prune(ctx, 30*day)); n != want {
				t.Errorf("pruned %d, want %d", n, want)
			}
		}
		var reads errgroup.Group
		reads.SetLimit(16)
		for i := range 120 { // more than a batch
			reads.Go(func() error {
				_, err := bot.Propose(ctx, approval.Call{Action: approval.Action{ToolName: "get_page"}, Parameters: []byte(`{"n":` + strconv.Itoa(i) + `}`)})
				return err
			})
		}
		value(0, reads.Wait())
		pending, recent, lost := ask("pending"), ask("recent"), ask("lost")
		value(admin.Decide(ctx, lost, approval.Decision{Decision: approval.Approve}))
		value(bot.Claim(ctx, lost, approval.Claim{ClaimToken: "the only claim of this test"}))
		checkpoint := value(audit.OpenCheckpoint(value(admin.AuditCheckpoint(ctx)), value(admin.AuditKey(ctx))))
		g.Advance(day)
		g.Advance(31 * day)
		value(bot.Cancel(ctx, recent))

		wantPruned(121)
		wantPruned(0)
		wantKept(pending, true)
		wantKept(recent, true)
		wantKept(lost, false)
		if ask("lost") != lost {
			t.Error("a pruned request lost its idempotency key")
		}
		if _, err := admin.Reopen(ctx, lost); err == nil {
			t.Error("a call was reopened without its parameters")
		}

		// A late result brings new contents, and they go in their turn.
		value(bot.Report(ctx, lost, approval.Report{ClaimToken: "the only claim of this test", OK: new(true), Output: value(wire.Marshal(contents))}))
		wantKept(lost, true)
		g.Advance(31 * day)
		wantPruned(2)
		wantKept(lost, false)

		var log bytes.Buffer
		value(0, admin.ExportAudit(ctx, &log))
		if n := strings.Count(log.String(), approval.EventPruned); n != 3 {
			t.Errorf("three batches logged %d events", n)
		}
		value(audit.Verify(&log, checkpoint))
	})
}

func TestRetentionPrunesByItselfAndOnlyAnAdminCanHurryIt(t *testing.T) {
	t.Parallel()
	g := gatetest.New(t, "")
	bot, admin := client.New(g.URL, g.AddAgent("bot")), client.New(g.URL, g.AdminToken)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	id := value(bot.Propose(ctx, gatetest.Ask("old", approval.High))).ID
	value(bot.Cancel(ctx, id))
	g.Advance(2 * time.Hour)
	if _, err := admin.Prune(ctx, 0); !errors.Is(err, approval.ErrInvalid) {
		t.Errorf("with no age and no setting: %v", err)
	}
	if _, err := client.New(g.URL, g.AddPerson("ana")).Prune(ctx, time.Hour); !errors.Is(err, approval.ErrForbidden) {
		t.Errorf("as an approver: %v", err)
	}
	g.SetSettings("retention: {parameters: 1h}")
	for e, err := range admin.Events(ctx, 0) {
		if value(e, err).Type == approval.EventPruned && e.Detail["requests"] == id {
			return
		}
	}
	t.Error("nothing was pruned")
}
