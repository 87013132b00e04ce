package gate

import (
	"context"

	"github.com/fermata-gate/fermata/approval"
)

// Circumstances are what bears on a request now, and is no part of its record.
type Circumstances struct {
	// PausedBy names who has paused the request's agent or execution, if anyone has.
	PausedBy string
	// Grant lets calls like the request's through. It is nil if none does.
	Grant *approval.Grant
}

// Circumstances returns those of a request.
func (g *Gate) Circumstances(ctx context.Context, c Caller, id string) (found Circumstances, err error) {
	v, err := g.Read(ctx, c, People)
	if err != nil {
		return found, err
	}
	r, err := v.Request(ctx, id)
	if err != nil {
		return found, err
	}
	found.PausedBy = v.pausedBy(r.Agent, r.ExecutionID)
	grants, err := v.grantsFor(ctx, r.Agent, r.ExecutionID, r.Like)
	for _, grant := range grants {
		if grant.ApproversKey == r.ApproversKey {
			found.Grant = new(shownGrant(grant.Grant))
		}
	}
	return found, err
}
