package gate

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// maxParallelWrites is how many changes one operation submits at once, so that they share commits.
const maxParallelWrites = 64

// Decide applies a person's decision to a request.
func (g *Gate) Decide(ctx context.Context, c Caller, id string, d approval.Decision) (approval.Request, error) {
	return g.run(ctx, c, People, id, &step{inputSize: len(d.Parameters), fn: func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) {
		return r.Decide(c.principal.Name, d, w)
	}})
}

// DecideIn is [Gate.Decide] for a request that must belong to an execution.
func (g *Gate) DecideIn(ctx context.Context, c Caller, execution string, d approval.ExecutionDecision) (approval.Request, error) {
	if err := cmp.Or(Deciders.Check(c.principal), lifecycle.CheckDecision(d.Decision)); err != nil {
		return approval.Request{}, err
	}
	if d.RequestID == "" {
		return approval.Request{}, approval.ErrInvalid.Errorf("request_id is required")
	}
	r, err := g.run(ctx, c, People, d.RequestID, &step{inputSize: len(d.Parameters), fn: func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) {
		if r.ExecutionID != execution && redact.Name(r.ExecutionID) != execution {
			return r.Advance(w), approval.ErrNotFound
		}
		return r.Decide(c.principal.Name, d.Decision, w)
	}})
	if errors.Is(err, approval.ErrNotFound) {
		err = approval.ErrNoWaiter.Errorf("the execution %.100q has no request %.100q", execution, d.RequestID)
	}
	return r, err
}

// DecideBatch gives one decision on several requests. Each succeeds or fails alone.
func (g *Gate) DecideBatch(ctx context.Context, c Caller, b approval.Batch) ([]approval.BatchResult, error) {
	if _, err := g.Read(ctx, c, Deciders); err != nil {
		return nil, err
	}
	d := approval.Decision{Decision: b.Decision, Reason: b.Reason, Scope: b.Scope}
	if err := lifecycle.CheckDecision(d); err != nil {
		return nil, err
	}
	if len(b.RequestIDs) == 0 || len(b.RequestIDs) > MaxPage {
		return nil, approval.ErrInvalid.Errorf("request_ids must list between 1 and %d requests", MaxPage)
	}
	results := make([]approval.BatchResult, len(b.RequestIDs))
	var group errgroup.Group
	group.SetLimit(maxParallelWrites)
	for i, id := range b.RequestIDs {
		group.Go(func() error {
			r, err := g.Step(ctx, c, People, id, func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) {
				return r.DecideInBatch(c.principal.Name, d, w)
			})
			results[i] = approval.BatchResult{RequestID: id, OK: err == nil, State: r.State, AgentAway: r.AgentAway}
			if err != nil {
				results[i].Error = approval.AsProblem(err)
			}
			return nil
		})
	}
	return results, group.Wait()
}

// HandOver passes the caller's part in a request to another person.
func (g *Gate) HandOver(ctx context.Context, c Caller, id string, h approval.HandOver) (approval.Request, error) {
	return g.Step(ctx, c, People, id, func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) {
		return r.HandOver(c.principal.Name, h, w)
	})
}
