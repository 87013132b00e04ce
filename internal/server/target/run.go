package target

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

const (
	// lease is how soon after a crash a running call becomes unknown.
	lease = time.Minute
	// reportTimeout bounds the attempts to record a result.
	reportTimeout = 10 * time.Second
)

// A Run lets a door run one call, once. The door must end it with [Run.Finish]
// or [Run.Abandon]. Until then the claim's lease is renewed, so a run may last
// until its transaction commits.
type Run struct {
	// Target is as the settings are now.
	Target  *Target
	Request approval.Request
	// Parameters are what to run. They differ from the call's if a person edited it.
	Parameters json.RawMessage

	service *Service
	caller  gate.Caller
	// claimToken and stopRenewing are zero for a call that needed no person.
	claimToken   string
	stopRenewing context.CancelFunc
}

// start returns the run of a claimed request, unless the client left during the claim.
func (s *Service) start(ctx context.Context, t *Target, c gate.Caller, r approval.Request, claim approval.Claim) (*Run, error) {
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	run := &Run{Target: t, Request: r, Parameters: r.Parameters, service: s, caller: c, claimToken: claim.ClaimToken, stopRenewing: stop}
	if err := ctx.Err(); err != nil {
		run.Finish(ctx, false, map[string]string{"error": "Not run: the client had gone."})
		return nil, err
	}
	go func() {
		for retry.Sleep(renewing, lease/3) {
			// If renewing keeps failing, the request becomes unknown, and the result still resolves that.
			_, _ = s.gate.Claim(renewing, c, r.ID, claim)
		}
	}()
	return run, nil
}

// Edited reports whether a person changed the call. The request's Feedback then says how, for the client.
func (r *Run) Edited() bool { return len(r.Request.Edits) > 0 }

// Finish records how the call went, even if ctx has ended. Output is a short
// note for people, such as a count of rows: never the data that the target returned.
// For a read that needed no person it does nothing.
func (r *Run) Finish(ctx context.Context, ok bool, output any) {
	defer r.Abandon()
	changes := slices.ContainsFunc(r.Request.Effects, func(e approval.Effect) bool { return e.Action != approval.Read })
	if r.claimToken == "" && !changes {
		return
	}
	report := approval.Report{ClaimToken: r.claimToken, OK: &ok}
	if output != nil {
		report.Output, _ = wire.Marshal(output) // the outcome matters more than the note
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
	defer cancel()
	for {
		_, err := r.service.gate.Report(ctx, r.caller, r.Request.ID, report)
		if err == nil {
			return
		}
		if p, refused := errors.AsType[*approval.Problem](err); refused && p.Status != http.StatusServiceUnavailable || ctx.Err() != nil {
			r.service.log.Error("a result was not recorded", "target", r.Target.Name, "request", r.Request.ID, "error", err)
			return
		}
		retry.Sleep(ctx, time.Second)
	}
}

// Abandon ends a run whose outcome the door does not know, as when the
// connection to the target broke. A claimed request becomes unknown once its
// lease ends. After [Run.Finish] it does nothing, so it can be deferred.
func (r *Run) Abandon() {
	if r.stopRenewing != nil {
		r.stopRenewing()
	}
}
