package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/cli/load"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// Many clients share few calls, so that most steps race with another.
const clients, hotCalls = 12, 4

// A replica is a server process, and the next one after that is killed.
type replica struct {
	process  *load.Server
	database string
	// cast is nil while it is down, since its port may then become anyone's.
	cast atomic.Pointer[team]
}

// A crowd takes random steps, in and out of turn, on whichever replicas are up.
type crowd struct {
	*history
	replicas       []replica
	hot            [hotCalls]atomic.Pointer[call]
	calls, refunds atomic.Int64
	// answered is signalled for each answer, if anyone is listening.
	answered chan struct{}
}

func (c *crowd) newCall() *call {
	n := c.calls.Add(1)
	next := &call{key: fmt.Sprint("call ", n), risk: approval.High}
	if n%3 == 0 {
		next.risk = approval.Critical
	}
	if n%10 == 0 {
		next.padding = uncached * int(1+n/10%2) // twice that is bulky
	}
	return next
}

func randomStep(random *rand.Rand, c call) step {
	token := fmt.Sprint("token ", random.IntN(3))
	switch n := random.IntN(100); {
	case n < 5:
		return step{c, propose, ""}
	case n < 20:
		return step{c, get, ""}
	case n < 48:
		return step{c, approve, approvers[random.IntN(len(approvers))]}
	case n < 51:
		return step{c, reject, ""}
	case n < 53:
		return step{c, cancel, ""}
	case n < 78:
		return step{c, claim, token}
	default:
		return step{c, report, token}
	}
}

// act takes one step. A call that has ended stays a while, for latecomers.
func (c *crowd) act(ctx context.Context, random *rand.Rand) {
	cast := c.replicas[random.IntN(len(c.replicas))].cast.Load()
	if cast == nil {
		time.Sleep(time.Millisecond)
		return
	}
	if random.IntN(5) == 0 {
		c.refund(ctx, *cast, randomRefund(random, c.refunds.Add(1)))
		return
	}
	slot := &c.hot[random.IntN(hotCalls)]
	current := slot.Load()
	s := randomStep(random, *current)
	if c.id(s.call) == "" {
		s = step{call: s.call, verb: propose}
	}
	a := c.do(ctx, *cast, s)
	if a.lost() {
		return
	}
	if (a.state == approval.Completed || a.state == approval.Rejected || a.state == approval.Cancelled) && random.IntN(2) == 0 {
		slot.CompareAndSwap(current, c.newCall())
	}
	select {
	case c.answered <- struct{}{}:
	default:
	}
}

// await returns after n more answers, so that a slow machine does as much between kills.
func await(t *testing.T, answered <-chan struct{}, n int) {
	for patience := time.After(time.Minute); n > 0; n-- {
		select {
		case <-answered:
		case <-patience:
			t.Fatal("the gate has stopped answering")
		}
	}
}

func TestKillsLoseNothingAndRunNothingTwice(t *testing.T) {
	if testing.Short() {
		t.Skip("drives other processes")
	}
	t.Parallel()
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		t.Parallel()
		var o server.Options
		db(&o)
		ctx, dir := t.Context(), t.TempDir()
		c := &crowd{history: newHistory(), replicas: make([]replica, 1), answered: make(chan struct{})}
		var line *link
		if o.DB != "" {
			line = newLink(t, o.DB)
			c.replicas = []replica{{database: o.DB}, {database: line.url}}
		}
		must(0, os.WriteFile(filepath.Join(dir, "fermata.yaml"), []byte(budgetSettings), 0o600))
		var tokens map[string]string
		start := func(r *replica) {
			r.process = must(load.Serve(must(os.Executable()), dir, r.database))
			if tokens == nil {
				tokens = enrol(ctx, r.process.Admin)
			}
			pool := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
			r.cast.Store(new(newTeam(r.process.URL, tokens, client.WithHTTPClient(pool))))
		}
		for i := range c.replicas {
			start(&c.replicas[i])
			defer func() { c.replicas[i].process.Kill() }()
		}
		for i := range c.hot {
			c.hot[i].Store(c.newCall())
		}

		var acting sync.WaitGroup
		running, stop := context.WithCancel(ctx)
		defer acting.Wait()
		defer stop()
		for n := range uint64(clients) {
			acting.Go(func() {
				for random := rand.New(rand.NewPCG(*seed, n)); running.Err() == nil; {
					c.act(ctx, random)
				}
			})
		}
		var checkpoints []audit.Head
		random := rand.New(rand.NewPCG(*seed, clients))
		for n := range *kills {
			if line != nil && n%4 == 0 { // the replica lives on, and must not answer from what it remembers
				await(t, c.answered, random.IntN(50))
				line.setCut(true)
				await(t, c.answered, 1+random.IntN(100))
				line.setCut(false)
			}
			victim := &c.replicas[random.IntN(len(c.replicas))]
			await(t, c.answered, random.IntN(*between))
			checkpoints = append(checkpoints, victim.cast.Load().checkpoint(ctx))
			// Without this, each kill would come just after an answer.
			time.Sleep(time.Duration(random.Int64N(int64(5 * time.Millisecond))))
			victim.cast.Store(nil)
			victim.process.Kill()
			start(victim)
		}
		await(t, c.answered, 100)
		stop()
		acting.Wait()

		t.Logf("seed %d, %d kills", *seed, *kills)
		if c.lost == 0 && *kills > 0 {
			t.Error("no kill interrupted a step")
		}
		c.check(t, *c.replicas[0].cast.Load(), checkpoints...)
	})
}
