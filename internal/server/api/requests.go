package api

import (
	"net/http"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

func (a *api) requestRoutes() []*route {
	g := a.Gate
	return []*route{
		op("POST /v1/requests", agent, "Propose a call", a.propose).answers(http.StatusCreated, http.StatusOK),
		list("GET /v1/requests", anyone, "List requests, newest first", a.requests).takes("state", "agent", "execution_id").takes(store.CriteriaNames...),
		op("GET /v1/requests/{id}", anyone, "Get a request, or wait until it is not pending", a.request).takes("wait"),
		op("POST /v1/requests/{id}/decision", person, "Decide a request", byIDWithBody(g.Decide)),
		op("POST /v1/requests/{id}/hand-over", person, "Hand a request to another person", byIDWithBody(g.HandOver)),
		op("POST /v1/requests/{id}/claim", agent, "Claim an approval, or renew the claim's lease", byIDWithBody(g.Claim)),
		op("POST /v1/requests/{id}/result", agent, "Report how a call went", byIDWithBody(a.Reviews.Report)).carriesFiles(),
		op("POST /v1/requests/{id}/undo", agent, "Report how rolling a call back went", byIDWithBody(g.ReportUndo)),
		op("POST /v1/requests/{id}/cancel", anyone, "Cancel a request", byID(g.Cancel)),
		op("POST /v1/requests/{id}/reopen", person, "Reopen a request as a successor", byID(g.Reopen)),
		op("POST /v1/decisions", person, "Give one decision on several requests",
			func(x *exchange, b approval.Batch) (approval.Page[approval.BatchResult], error) {
				return onePage(g.DecideBatch(x.ctx, x.caller, b))
			}),
		op("POST /v1/offline-runs", agent, "Record a call that ran while the gate could not be reached", withBody(g.RanOffline)),
		list("GET /v1/inbox", person, "List pending requests, the riskiest and then the oldest first",
			func(x *exchange, p gate.Paging) (approval.Page[approval.Request], error) {
				return a.Dashboard.Inbox(x.ctx, x.caller, store.Query{}, false, p)
			}),
		list("GET /v1/dead-letters", person, "List the requests that timed out and were not reopened", withBody(g.DeadLetters)),
		list("GET /v1/grants", person, "List the standing grants", withBody(g.Grants)),
		noContent("DELETE /v1/grants/{id}", person, "Revoke a grant", func(x *exchange) error { return g.RevokeGrant(x.ctx, x.caller, x.id()) }),
	}
}

func (a *api) propose(x *exchange, call approval.Call) (approval.Request, error) {
	r, created, err := a.Gate.Propose(x.ctx, x.caller, call)
	if err == nil {
		a.AutoReviews.Link(x.ctx, &call, &r)
	}
	if !created {
		x.status = http.StatusOK
	}
	return r, err
}

func (a *api) requests(x *exchange, p gate.Paging) (page approval.Page[approval.Request], err error) {
	f := store.Filter{Agent: x.query.Get("agent"), ExecutionID: x.query.Get("execution_id")}
	if err := f.State.UnmarshalText([]byte(x.query.Get("state"))); err != nil && x.query.Get("state") != "" {
		return page, approval.ErrInvalid.Errorf("%v", err)
	}
	if f.Criteria, err = store.ParseCriteria(x.query.Get, time.UTC); err != nil {
		return page, err
	}
	return a.Gate.Requests(x.ctx, x.caller, f, p)
}

func (a *api) request(x *exchange, _ none) (approval.Request, error) {
	wait, err := x.wait()
	if err != nil {
		return approval.Request{}, err
	}
	return a.Gate.Wait(x.ctx, x.caller, x.id(), wait)
}
