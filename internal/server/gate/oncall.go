package gate

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// Duties adds to what the schedules' sources say whom a request would go to now.
func (g *Gate) Duties(ctx context.Context, c Caller, reported func(at time.Time) []approval.Duty) ([]approval.Duty, error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return nil, err
	}
	duties, roster := reported(v.now), v.roster()
	for i, d := range duties {
		pinned, fallback := roster.Pin("oncall:" + d.Schedule)
		duties[i].Approvers, duties[i].Fallback = roster.Members(pinned...), fallback
	}
	return duties, nil
}
