package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	// releaseBatch is how many small requests share a transaction. A large one has its own.
	releaseBatch = 16
	// releaseWait is how long the person who resumes waits for the backlog. The rest follows in the background.
	releaseWait = 2 * time.Second
)

// A resumer is the state of [Gate.Release].
type resumer struct {
	turn *semaphore.Weighted
	// epoch is the last in which nothing was left to release. Lifting a pause starts another.
	epoch string
}

// Release judges again, oldest first, the requests that were held only by a pause
// which has ended. It goes by what is stored, so it carries on after a crash.
func (g *Gate) Release(ctx context.Context) error {
	if err := g.resumer.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.resumer.turn.Release(1)
	v, err := g.anonymousView(ctx)
	if err != nil || v.epoch == g.resumer.epoch {
		return err
	}
	backlog, err := v.DB.PausedRequests(ctx)
	backlog = slices.DeleteFunc(backlog, func(p store.Paused) bool { return v.pausedBy(p.Agent, p.ExecutionID) != "" })
	for err == nil && len(backlog) > 0 {
		batch := backlog[:min(len(backlog), releaseBatch)]
		if i := slices.IndexFunc(batch, func(p store.Paused) bool { return p.Bulky }); i >= 0 {
			batch = batch[:max(i, 1)]
		}
		backlog = backlog[len(batch):]
		err = g.Write(ctx, System, Admins, func(ctx context.Context, t *Txn) (err error) {
			for i := 0; err == nil && i < len(batch); i++ {
				err = t.release(ctx, batch[i].ID)
			}
			return err
		})
	}
	if err == nil {
		g.resumer.epoch = v.epoch
	}
	return err
}

func (g *Gate) releaseBriefly(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseWait)
	defer cancel()
	_ = g.Release(ctx) // [Gate.Run] does what is left, and reports any failure
}

func (t *Txn) release(ctx context.Context, id string) error {
	r, err := t.DB.Request(ctx, id)
	if err != nil || r.State != approval.Pending || !r.OnlyPaused {
		return err
	}
	w, call := t.World(r.Agent, r.ExecutionID), r.Proposed()
	j, err := outside(ctx, t, r.Size(), fmt.Sprintln("judge", r.Stamp(), w.Epoch),
		func(context.Context) (policy.Judgement, error) { return w.Judge(&call), nil })
	if err != nil {
		return err
	}
	p := lifecycle.Proposal{Agent: approval.Principal{Name: r.Agent}, Call: call, Judgement: j, Digest: r.Digest}
	history, err := t.history(ctx, p, store.Related{Precedents: true, Grants: true, Rejections: true}, r.Budgets)
	if err == nil {
		_, err = t.Record(ctx, r, r.Resume(t.Rules.ApplyHistory(j, history, t.Now), w))
	}
	return err
}
