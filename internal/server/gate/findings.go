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

func (g *Gate) hasFinder() bool { return g.opts.Finder != nil && g.opts.Finder.Active() }

// findings returns those of a request's present call, as looked up in a [detour] of this operation.
// That way they are stored with the request, and are on the first card that anyone gets.
func (t *Txn) findings(request *lifecycle.Request) (lifecycle.Findings, error) {
	if f, done := t.done[request.Digest].(lifecycle.Findings); done || !t.g.hasFinder() {
		return f, nil
	}
	r := *request
	agent, judge := t.Principal(r.Agent).Principal, t.World(r.Agent, r.ExecutionID).Judge
	return lifecycle.Findings{}, detour{key: r.Digest, work: func(ctx context.Context) any {
		call := r.Proposed()
		return t.g.opts.Finder.Find(ctx, agent, &r.Request, judge(&call).Assessment)
	}}
}

// checkFindings looks an approved call up again just before it is claimed.
func (t *Txn) checkFindings(ctx context.Context, r store.Request) (store.Request, error) {
	w := t.World(r.Agent, r.ExecutionID)
	if !r.NeedsFreshFindings(w) {
		return r, nil
	}
	f, err := t.findings(&r.Request)
	if err != nil {
		return r, err
	}
	return t.Record(ctx, r, r.CheckFindings(f, w))
}
