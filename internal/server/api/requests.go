package api

import (
	"net/http"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

func (a *api) requestRoutes() []*route {
	g := a.gate
	return []*route{
		op("POST /v1/requests", agent, "Propose a call", a.propose).answers(http.StatusCreated, http.StatusOK),
		list("GET /v1/requests", anyone, "List requests, newest first", a.requests).takes("state", "agent", "execution_id"),
		op("GET /v1/requests/{id}", anyone, "Get a request, or wait until it is not pending", a.request).takes("wait"),
		op("POST /v1/requests/{id}/decision", person, "Decide a request", onID(g.Decide)),
		op("POST /v1/requests/{id}/hand-over", person, "Hand a request to another person", onID(g.HandOver)),
		op("POST /v1/requests/{id}/claim", agent, "Claim an approval, or renew the claim's lease", onID(g.Claim)),
		op("POST /v1/requests/{id}/result", agent, "Report how a call went", onID(a.reviews.Report)).carriesFiles(),
		op("POST /v1/requests/{id}/undo", agent, "Report how rolling a call back went", onID(g.ReportUndo)),
		op("POST /v1/requests/{id}/cancel", anyone, "Cancel a request", byID(g.Cancel)),
		op("POST /v1/requests/{id}/reopen", person, "Reopen a request as a successor", byID(g.Reopen)),
		op("POST /v1/decisions", person, "Give one decision on several requests",
			func(x *exchange, b approval.Batch) (approval.Page[approval.BatchResult], error) {
				return whole(g.DecideBatch(x.ctx, x.caller, b))
			}),
		op("POST /v1/offline-runs", agent, "Record a call that ran while the gate could not be reached", withBody(g.RanOffline)),
		list("GET /v1/dead-letters", person, "List the requests that timed out and were not reopened", withBody(g.DeadLetters)),
		list("GET /v1/grants", person, "List the standing grants", withBody(g.Grants)),
		stream("DELETE /v1/grants/{id}", person, "Revoke a grant", "", a.revokeGrant).answers(http.StatusNoContent),
	}
}

func (a *api) propose(x *exchange, call approval.Call) (approval.Request, error) {
	r, created, err := a.gate.Propose(x.ctx, x.caller, call)
	if err == nil {
		a.autoReviews.Link(x.ctx, &call, &r)
	}
	if !created {
		x.status = http.StatusOK
	}
	return r, err
}

func (a *api) requests(x *exchange, p gate.Paging) (page approval.Page[approval.Request], err error) {
	f := store.Filter{Agent: x.query.Get("agent"), ExecutionID: x.query.Get("execution_id")}
	if state := x.query.Get("state"); state != "" {
		if err := f.State.UnmarshalText([]byte(state)); err != nil {
			return page, approval.ErrInvalid.Errorf("%v", err)
		}
	}
	return a.gate.Requests(x.ctx, x.caller, f, p)
}

func (a *api) request(x *exchange, _ none) (approval.Request, error) {
	wait, err := x.wait()
	if err != nil {
		return approval.Request{}, err
	}
	return a.gate.Wait(x.ctx, x.caller, x.id(), wait)
}

func (a *api) revokeGrant(x *exchange) error {
	err := a.gate.RevokeGrant(x.ctx, x.caller, x.id())
	if err == nil {
		x.w.WriteHeader(x.status)
	}
	return err
}
