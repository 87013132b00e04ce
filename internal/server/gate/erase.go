package gate

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// eraseBatch is how many requests share a transaction, unless they are large.
const eraseBatch = 16

// EraseSecrets erases the secrets of the requests and reviews that finished more
// than [lifecycle.SecretLife] ago. An index finds them, so the cost does not
// grow with the history, and the masking happens outside the log's lock.
func (g *Gate) EraseSecrets(ctx context.Context, c Caller) error {
	return errors.Join(g.eraseRequests(ctx, c), g.store.DeleteLooseParts(ctx), g.opts.Reviews.EraseSecrets(ctx, g, c))
}

func (g *Gate) eraseRequests(ctx context.Context, c Caller) error {
	for {
		ids, err := g.store.DueForErasure(ctx, g.store.Now(), eraseBatch)
		if err != nil || len(ids) == 0 {
			return err
		}
		var batch []store.Remnant
		var versions []int64
		for size := 0; len(batch) < len(ids) && size < store.Bulky; {
			r, err := g.store.Request(ctx, ids[len(batch)])
			if err != nil {
				return err
			}
			remnant, err := store.NewRemnant(r.Erased())
			if err == nil {
				err = g.store.Stage(ctx, &remnant.Call) // it has no secret, so the next round may clear it away if it goes unused
			}
			if err != nil {
				return err
			}
			batch, versions, size = append(batch, remnant), append(versions, r.Version), size+r.Size()
		}
		err = g.Write(ctx, c, Admins, func(ctx context.Context, t *Txn) error {
			var erased []string
			for i, r := range batch {
				if saved, err := t.Tx.SaveErased(ctx, r, versions[i], false); err != nil {
					return err
				} else if saved {
					erased = append(erased, r.ID)
				}
			}
			if len(erased) == 0 {
				return nil
			}
			return t.Log(ctx, Erasure("requests", erased...))
		})
		if err != nil {
			return err
		}
	}
}

// eraseReopened erases the secrets in the parameters of a request that has just
// got its one successor, which has its own copy of them.
func (t *Txn) eraseReopened(ctx context.Context, r store.Request) error {
	stage := t.stager(r.Size())
	remnant, err := outside(ctx, t, r.Size(), "erase "+r.Stamp(), func(ctx context.Context) (store.Remnant, error) {
		remnant, err := store.NewRemnant(r.WithoutParameterSecrets())
		if err == nil {
			err = stage(ctx, &remnant.Call)
		}
		return remnant, err
	})
	if err == nil {
		_, err = t.Tx.SaveErased(ctx, remnant, r.Version, true)
	}
	return err
}

// Erasure returns the event that records which requests or reviews lost their secrets.
func Erasure(kind string, ids ...string) approval.Event {
	return approval.Event{Type: approval.EventPruned, Detail: map[string]string{
		"only": "secrets", "count": strconv.Itoa(len(ids)), kind: strings.Join(ids, ","),
	}}
}
