package gate

import (
	"context"

	"github.com/fermata-gate/fermata/internal/server/store"
)

// Census counts the requests that need a person.
func (g *Gate) Census(ctx context.Context, c Caller) (store.Census, error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return store.Census{}, err
	}
	_ = g.Sweep(ctx) // as for a list: older counts are better than none
	return v.db.Census(ctx)
}
