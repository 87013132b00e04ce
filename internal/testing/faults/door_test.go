package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/cli/load"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

// A doorCrowd writes through the PostgreSQL door. Each writer repeats a statement until it gets
// an answer, as an agent would after a crash. The person approves each statement only once.
type doorCrowd struct {
	// gate is nil while it is down.
	gate   atomic.Pointer[load.Server]
	tokens map[string]string
	next   atomic.Int64
	// firstRequest has, for each statement, the one request that may be approved.
	firstRequest sync.Map
	// done has the statements that a writer was told had run.
	done        sync.Map
	interrupted atomic.Int64
	answered    chan struct{}
}

func insert(n int64) string { return fmt.Sprintf("INSERT INTO runs VALUES (%d)", n) }

// write sends one statement until the door says that it ran or was refused.
func (c *doorCrowd) write(ctx context.Context) {
	for statement := insert(c.next.Add(1)); ctx.Err() == nil; time.Sleep(time.Millisecond) {
		s := c.gate.Load()
		if s == nil {
			continue
		}
		conn, err := pgx.Connect(ctx, "postgres://"+agent+":"+c.tokens[agent]+"@"+s.Door+"/orders?sslmode=disable")
		if err != nil {
			continue
		}
		_, err = conn.Exec(ctx, statement)
		conn.Close(ctx)
		if err == nil {
			c.done.Store(statement, true)
		} else if !strings.Contains(err.Error(), "SQLSTATE 42501") {
			c.interrupted.Add(1)
			continue
		}
		select {
		case c.answered <- struct{}{}:
		default:
		}
		return
	}
}

func queryOf(r *approval.Request) string {
	var parameters struct {
		Query string `json:"query"`
	}
	must(0, wire.Unmarshal(r.Parameters, &parameters))
	return parameters.Query
}

// decide approves the first request for each statement, and rejects any later one.
func (c *doorCrowd) decide(ctx context.Context) {
	defer time.Sleep(time.Millisecond)
	s := c.gate.Load()
	if s == nil {
		return
	}
	person := once(s.URL, c.tokens[sceptic])
	for r, err := range person.List(ctx, client.Filter{State: approval.Pending}) {
		if err != nil {
			return
		}
		d := approval.Decision{Decision: approval.Reject}
		if first, _ := c.firstRequest.LoadOrStore(queryOf(r), r.ID); first == r.ID {
			d = approval.Decision{Decision: approval.Approve, Scope: approval.Once}
		}
		_, _ = person.Decide(ctx, r.ID, d) // if it is lost, the request is listed again
	}
}

func TestKillsRunATargetsWriteAtMostOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("drives other processes")
	}
	t.Parallel()
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		t.Parallel()
		var o server.Options
		db(&o)
		ctx, dir, orders := t.Context(), t.TempDir(), pgtest.URL(t)
		pgtest.Exec(t, orders, "CREATE TABLE runs (n int)")
		settings := fmt.Sprintf("targets: {orders: {postgres: %q, agents: [%s]}}", orders, agent)
		must(0, os.WriteFile(filepath.Join(dir, "fermata.yaml"), []byte(settings), 0o600))
		s := must(load.Serve(must(os.Executable()), dir, o.DB))
		defer func() { s.Kill() }()
		c := &doorCrowd{tokens: enrol(ctx, s.Admin), answered: make(chan struct{})}
		c.gate.Store(s)

		var acting sync.WaitGroup
		running, stop := context.WithCancel(ctx)
		defer acting.Wait()
		defer stop()
		for _, act := range []func(context.Context){c.decide, c.write, c.write, c.write, c.write} {
			acting.Go(func() {
				for running.Err() == nil {
					act(running)
				}
			})
		}
		random := rand.New(rand.NewPCG(*seed, clients))
		for range *kills {
			await(t, c.answered, 1+random.IntN(8))
			time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
			c.gate.Store(nil)
			s.Kill()
			s = must(load.Serve(must(os.Executable()), dir, o.DB))
			c.gate.Store(s)
		}
		await(t, c.answered, 4)
		stop()
		acting.Wait()
		if c.interrupted.Load() == 0 {
			t.Error("no kill interrupted a statement")
		}
		c.check(t, s.Admin, orders)
	})
}

// check compares the rows in the target with what the gate recorded, and with what writers were told.
func (c *doorCrowd) check(t *testing.T, admin *client.Client, orders string) {
	conn := must(pgx.Connect(t.Context(), orders))
	defer conn.Close(t.Context())
	runs := map[string]int{}
	for _, n := range must(pgx.CollectRows(must(conn.Query(t.Context(), "SELECT n FROM runs")), pgx.RowTo[int64])) {
		runs[insert(n)]++
	}
	c.done.Range(func(statement, _ any) bool {
		if runs[statement.(string)] == 0 {
			t.Errorf("%s was acknowledged, and did not run", statement)
		}
		return true
	})
	claims, unsure := map[string]int{}, 0
	for r, err := range admin.List(t.Context(), client.Filter{}) {
		switch statement := queryOf(must(r, err)); r.State {
		case approval.Completed:
			if claims[statement]++; runs[statement] == 0 {
				t.Errorf("%s is completed, and did not run", statement)
			}
		case approval.Executing, approval.Unknown:
			claims[statement]++
			unsure++
		}
	}
	for statement, n := range runs {
		if n > 1 || claims[statement] != 1 {
			t.Errorf("%s ran %d times, with %d claims", statement, n, claims[statement])
		}
	}
	t.Logf("seed %d, %d kills, %d writes, %d killed while they ran", *seed, *kills, len(runs), unsure)
}
