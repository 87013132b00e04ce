package gate

import (
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A Finder knows the systems that calls act on.
type Finder interface {
	// Active reports whether there is any system to ask. It must not wait.
	Active() bool
	// Environment returns that of the target which a call names, or zero. It must not wait.
	Environment(call *approval.Call, a risk.Assessment) approval.Environment
	// Find looks a held call up, within two seconds. A failure is one of the findings.
	Find(ctx context.Context, agent approval.Principal, r *approval.Request, a risk.Assessment) lifecycle.Findings
}

// A look-up must not happen under the log's lock, and only inside the lock is it
// certain that a call will be held. So a transaction that needs findings ends with
// a lookupNeeded, and [Gate.Write] does the look-up and runs it again. That way the
// findings are stored with the request, and are on the first card that anyone gets.
type lookupNeeded struct {
	digest string
	find   func(context.Context) lifecycle.Findings
}

func (lookupNeeded) Error() string { return "the call must be looked up first" }

// findings returns those of a request's present call, as looked up during this operation.
func (t *Txn) findings(r lifecycle.Request) (lifecycle.Findings, error) {
	finder := t.g.opts.Finder
	if f, done := t.lookedUp[r.Digest]; done || finder == nil || !finder.Active() {
		return f, nil
	}
	agent, judge := t.Principal(r.Agent).Principal, t.World(r.Agent, r.ExecutionID).Judge
	return lifecycle.Findings{}, lookupNeeded{r.Digest, func(ctx context.Context) lifecycle.Findings {
		call := r.Proposed()
		return finder.Find(ctx, agent, &r.Request, judge(&call).Assessment)
	}}
}

// checkFindings looks an approved call up again just before it is claimed.
func (t *Txn) checkFindings(ctx context.Context, r store.Request) (store.Request, error) {
	w := t.World(r.Agent, r.ExecutionID)
	if !r.NeedsFreshFindings(w) {
		return r, nil
	}
	f, err := t.findings(r.Request)
	if err != nil {
		return r, err
	}
	return t.Record(ctx, r.Version, r.CheckFindings(f, w))
}
