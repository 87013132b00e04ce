package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/fermata-gate/fermata/internal/cli/load"
)

// A peer runs the same cycle as a DBOS workflow: start it with the call, Recv
// the decision, and run one step. DBOS is a library, so its clients are in its
// own process and pay for no HTTP.
type peer struct {
	ctx dbos.Context
	// woken has, for each workflow, a channel for the time when its Recv returned.
	woken sync.Map
}

func (p *peer) workflow(ctx dbos.Context, _ string) (bool, error) {
	decision, err := dbos.Recv[string](ctx, "decision", 30*time.Second)
	if err != nil || decision != "approve" {
		return false, errors.Join(err, errors.New("no approval came"))
	}
	now := time.Now()
	id, err := dbos.GetWorkflowID(ctx)
	if err != nil {
		return false, err
	}
	if woken, ok := p.woken.LoadAndDelete(id); ok {
		woken.(chan time.Time) <- now
	}
	return dbos.RunAsStep(ctx, func(context.Context) (bool, error) { return true, nil })
}

// Cycle implements [load.Cycler].
func (p *peer) Cycle(_ context.Context, park time.Duration) (time.Duration, error) {
	id, woken := rand.Text(), make(chan time.Time, 1)
	p.woken.Store(id, woken)
	handle, err := dbos.RunWorkflow(p.ctx, p.workflow, load.Call(id[:8], "rm -rf", 1), dbos.WithWorkflowID(id))
	if err != nil {
		return 0, err
	}
	time.Sleep(park)
	start := time.Now()
	if err := dbos.Send(p.ctx, id, "approve", "decision"); err != nil {
		return 0, err
	}
	if _, err := handle.GetResult(); err != nil {
		return 0, err
	}
	return (<-woken).Sub(start), nil
}

func (r *run) dbos(ctx context.Context, results *[]figures, url string) (err error) {
	p := &peer{}
	if p.ctx, err = dbos.NewContext(ctx, dbos.Config{AppName: "bench", DatabaseURL: url, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		return err
	}
	dbos.RegisterWorkflow(p.ctx, p.workflow)
	if err := dbos.Launch(p.ctx); err != nil {
		return err
	}
	rate, err1 := load.Rate(ctx, slices.Repeat([]*peer{p}, clients), r.duration)
	alone, err2 := load.Rate(ctx, []*peer{p}, r.duration)
	wake, err3 := load.Wake(ctx, p, 101)
	*results = append(*results, figures{rate, alone, wake.Seconds()})
	return errors.Join(err1, err2, err3, dbos.Shutdown(p.ctx, 10*time.Second))
}
