package gate

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Batches are small, so that no decision waits long behind one. A review may hold many megabytes.
const pruneBatch, reviewPruneBatch = 100, 8

// Prune removes the contents of one batch of finished requests and reviews. The
// log holds no contents, so it verifies as before.
func (g *Gate) Prune(ctx context.Context, c Caller, p approval.Pruning) (approval.Pruned, error) {
	batch, err := g.pruneRequests(ctx, c, p)
	if err != nil || batch.Next != "" {
		return batch, err
	}
	err = g.Write(ctx, c, Admins, func(ctx context.Context, t *Txn) (err error) {
		batch.Reviews, err = g.opts.Reviews.Prune(ctx, t, t.Now.Add(-time.Duration(p.OlderThanSecs)*time.Second), reviewPruneBatch)
		return err
	})
	if batch.Reviews == reviewPruneBatch {
		batch.Next = Cursor(1) // no request comes before the first event
	}
	return batch, err
}

func (g *Gate) pruneRequests(ctx context.Context, c Caller, p approval.Pruning) (approval.Pruned, error) {
	v, span, err := g.ReadPage(ctx, c, Admins, Paging{Limit: pruneBatch, Cursor: p.Cursor})
	if err != nil {
		return approval.Pruned{}, err
	}
	if p.OlderThanSecs <= 0 || p.OlderThanSecs > math.MaxInt64/int64(time.Second) {
		return approval.Pruned{}, approval.ErrInvalid.Errorf("say how old a request must be to be pruned (a second or more), or set retention.parameters")
	}
	// The search happens outside the lock, so a request that changes after this position is left alone.
	head, err := g.store.Head(ctx)
	if err != nil {
		return approval.Pruned{}, err
	}
	before := v.Now.Add(-time.Duration(p.OlderThanSecs) * time.Second)
	old, next, err := v.DB.Unpruned(ctx, before, span)
	old = slices.DeleteFunc(old, func(r lifecycle.Request) bool { return !r.UpdatedAt.Before(before) })
	if err != nil || len(old) == 0 {
		return approval.Pruned{Next: Cursor(next)}, err
	}
	remnants := make([]store.Remnant, len(old))
	for i, r := range old {
		if remnants[i], err = store.NewRemnant(r.Pruned()); err != nil {
			return approval.Pruned{}, err
		}
	}
	var ids []string
	err = g.Write(ctx, c, Admins, func(ctx context.Context, t *Txn) error {
		ids = nil
		for _, r := range remnants {
			if saved, err := t.Tx.SavePruned(ctx, r, head.Position); err != nil {
				return err
			} else if saved {
				ids = append(ids, r.ID)
			}
		}
		if len(ids) == 0 {
			return nil // another replica was first
		}
		return t.Log(ctx, approval.Event{Type: approval.EventPruned, Detail: map[string]string{
			"before": before.Format(time.RFC3339), "count": strconv.Itoa(len(ids)), "requests": strings.Join(ids, ","),
		}})
	})
	return approval.Pruned{Requests: len(ids), Next: Cursor(next)}, err
}
