package gate

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	// shareInterval is how often a replica tells the others who waits on it.
	shareInterval = 2 * time.Second
	// waitGrace is how long an agent still counts as waiting after its long poll ends, since the next poll
	// may be on its way to another replica. Another replica's list is trusted for as long.
	waitGrace = 3 * shareInterval
	// claimGrace is how long an approval may go unclaimed before its agent counts as gone.
	claimGrace = 2 * time.Second
)

// waiters knows which agents are waiting on this replica. A wait costs the
// database nothing: replicas share the whole list now and then.
type waiters struct {
	replica string
	shared  bool // the database may list waits of this replica

	mu    sync.Mutex
	waits map[string]wait
}

type wait struct {
	open  int
	ended time.Time
}

func (w wait) live(now time.Time) bool { return w.open > 0 || now.Sub(w.ended) < waitGrace }

func newWaiters() *waiters { return &waiters{replica: store.NewID(), waits: map[string]wait{}} }

// waitKey includes the waiter's name, so that a person watching a request is not taken for its agent.
func waitKey(agent, id string) string { return wire.Digest(agent, strings.ToLower(id))[:16] }

// trackWait records that the caller waits on a request until done is called.
func (g *Gate) trackWait(c Caller, id string) (done func()) {
	w, key := g.waiters, waitKey(c.principal.Name, id)
	add := func(n int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.waits[key] = wait{open: w.waits[key].open + n, ended: g.store.Now()}
	}
	add(1)
	return func() { add(-1) }
}

// open reports whether an agent is waiting on a request here at this very moment.
func (w *waiters) open(agent, id string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waits[waitKey(agent, id)].open > 0
}

// agentGone reports whether an approval lies unclaimed because its agent is no
// longer waiting. One that waits claims at once, unless a pause keeps it from that.
func (v *View) agentGone(r *lifecycle.Request) bool {
	if r.State != approval.Approved || !v.Now.Before(r.ExpiresAt) || v.pausedBy(r.Agent, r.ExecutionID) != "" {
		return false
	} else if v.Now.Sub(r.DecidedAt) > claimGrace {
		return true
	}
	// A card is rewritten the moment that it is approved, so it cannot wait for the claim.
	w := v.g.waiters
	w.mu.Lock()
	defer w.mu.Unlock()
	return !v.g.store.Shared() && v.Now.Sub(r.CreatedAt) > waitGrace && !w.waits[waitKey(r.Agent, r.ID)].live(v.Now)
}

// mayWaitElsewhere reports whether r's agent may be waiting on another replica:
// one has said so, r is too new for that, or the question failed.
func (v *View) mayWaitElsewhere(ctx context.Context, r *lifecycle.Request) bool {
	if !v.g.store.Shared() {
		return false
	} else if v.Now.Sub(r.CreatedAt) < waitGrace {
		return true
	}
	waits, err := v.DB.WaitElsewhere(ctx, v.g.waiters.replica, waitKey(r.Agent, r.ID), v.Now.Add(-waitGrace))
	return waits || err != nil
}

// AgentWaiting reports whether r's agent is waiting on it, on any replica, or
// was a few seconds ago.
func (g *Gate) AgentWaiting(ctx context.Context, c Caller, r *approval.Request) (bool, error) {
	v, err := g.Read(ctx, c, People)
	if err != nil {
		return false, err
	}
	w, key := g.waiters, waitKey(r.Agent, r.ID)
	w.mu.Lock()
	here := w.waits[key].live(v.Now)
	w.mu.Unlock()
	if here || !g.store.Shared() {
		return here, nil
	}
	return v.DB.WaitElsewhere(ctx, w.replica, key, v.Now.Add(-waitGrace))
}

// shareWaits forgets the waits that have ended, and tells other replicas of the rest.
func (g *Gate) shareWaits(ctx context.Context) {
	w, now := g.waiters, g.store.Now()
	w.mu.Lock()
	maps.DeleteFunc(w.waits, func(_ string, w wait) bool { return !w.live(now) })
	keys := slices.Sorted(maps.Keys(w.waits))
	w.mu.Unlock()
	if g.store.Shared() && (w.shared || len(keys) > 0) {
		err := g.store.PutWaits(ctx, w.replica, strings.Join(keys, " "))
		w.shared = len(keys) > 0 || err != nil // after a failure, the next round tries again
	}
}
