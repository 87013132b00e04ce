package gate

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// eraseBatch is small, because a batch is held in memory and a request may have 4 MiB.
const eraseBatch = 16

// EraseSecrets erases the secrets of the requests and reviews that finished more
// than [lifecycle.SecretLife] ago. An index finds them, so the cost does not
// grow with the history, and the masking happens outside the log's lock.
func (g *Gate) EraseSecrets(ctx context.Context) error {
	return errors.Join(g.eraseRequests(ctx), g.eraseReviews(ctx))
}

func (g *Gate) eraseRequests(ctx context.Context) error {
	for {
		ids, err := g.store.DueForErasure(ctx, g.store.Now(), eraseBatch)
		if err != nil || len(ids) == 0 {
			return err
		}
		batch := make([]store.Request, len(ids))
		for i, id := range ids {
			if batch[i], err = g.store.Request(ctx, id); err != nil {
				return err
			}
			batch[i].Request = batch[i].Erased()
		}
		err = g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
			var erased []string
			for _, r := range batch {
				if saved, err := t.tx.SaveErased(ctx, r, false); err != nil {
					return err
				} else if saved {
					erased = append(erased, r.ID)
				}
			}
			if len(erased) == 0 {
				return nil
			}
			return t.log(ctx, erasure("requests", erased...))
		})
		if err != nil {
			return err
		}
	}
}

// eraseReopened erases the secrets in the parameters of a request that has just
// got its one successor, which has its own copy of them.
func (t *txn) eraseReopened(ctx context.Context, r store.Request) error {
	r.Request = r.WithoutParameterSecrets()
	_, err := t.tx.SaveErased(ctx, r, !r.EraseAt().IsZero())
	return err
}

// eraseReviews prunes the old reviews that hold a secret. Their files cannot be
// masked instead, since each is known by the hash of its bytes.
func (g *Gate) eraseReviews(ctx context.Context) error {
	for {
		ids, err := g.store.UncheckedReviews(ctx, g.store.Now().Add(-lifecycle.SecretLife), 1)
		if err != nil || len(ids) == 0 {
			return err
		}
		inFiles, err := g.store.ReviewHasContent(ctx, ids[0], func(data string) bool { return redact.String(data) != data })
		if err != nil {
			return err
		}
		err = g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
			r, err := t.db.Review(ctx, ids[0])
			if err != nil {
				return err
			}
			erased := review.Erased(r, inFiles)
			if first, err := t.tx.MarkReviewChecked(ctx, r.ID); err != nil || !first || reflect.DeepEqual(erased, r) {
				return err
			}
			position, err := t.append(ctx, erasure("reviews", r.ID))
			if err != nil {
				return err
			}
			return t.tx.SaveErasedReview(ctx, &erased, position)
		})
		if err != nil {
			return err
		}
	}
}

// erasure returns the event that records which requests or reviews lost their secrets.
func erasure(kind string, ids ...string) approval.Event {
	return approval.Event{Type: approval.EventPruned, Detail: map[string]string{
		"only": "secrets", "count": strconv.Itoa(len(ids)), kind: strings.Join(ids, ","),
	}}
}
