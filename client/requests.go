package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// longPoll stays under the idle limits of common proxies.
const longPoll = 25 * time.Second

func requestPath(id string) string { return "/v1/requests/" + url.PathEscape(id) }

// Propose puts a call to the gate and returns its request without waiting.
func (c *Client) Propose(ctx context.Context, call approval.Call) (*approval.Request, error) {
	return send[approval.Request](ctx, c, http.MethodPost, "/v1/requests", call)
}

// Get returns a request. Here and elsewhere, id may be a unique prefix.
func (c *Client) Get(ctx context.Context, id string) (*approval.Request, error) {
	return send[approval.Request](ctx, c, http.MethodGet, requestPath(id), nil)
}

// Wait returns the request once it is no longer pending. It claims nothing.
//
// It outlasts restarts of the gate and cut links. It gives up when ctx ends,
// or when the gate is still unreachable after the request's deadline, and then
// returns the request as last seen, if any, with the error.
func (c *Client) Wait(ctx context.Context, id string) (*approval.Request, error) {
	r, err := c.Get(ctx, id)
	for err == nil && r.State == approval.Pending {
		r, err = c.poll(ctx, r)
	}
	return r, err
}

// poll waits once for a pending request to change. On error it returns r.
func (c *Client) poll(ctx context.Context, r *approval.Request) (*approval.Request, error) {
	next, start := new(approval.Request), time.Now()
	wait := longPoll
	err := c.retry(ctx, r.Deadline, func() error {
		// After a failure, ask for an answer at once, to learn that the link is back.
		defer func() { wait = 0 }()
		return c.attempt(ctx, wait, http.MethodGet, requestPath(r.ID)+"?wait="+wait.String(), nil, next)
	})
	if err != nil {
		return r, err
	}
	c.breaker.record(nil)
	if next.State == approval.Pending {
		// A gate that is shutting down answers early; do not spin on it.
		err = sleep(ctx, 100*time.Millisecond-time.Since(start))
	}
	return next, err
}

// A Filter narrows [Client.List]. The zero Filter matches every request.
type Filter struct {
	State       approval.State
	Agent       string
	ExecutionID string
	// Since and Until bound when the call was proposed. Until itself is left out.
	Since, Until time.Time
	Environment  approval.Environment
	Tool         string
	// Approver is a person who approved the request, or else decided it.
	Approver string
	// PageSize is how many requests are fetched at a time, 1,000 at most.
	PageSize int
}

// List yields the requests that match, newest first. An agent sees only its own.
func (c *Client) List(ctx context.Context, f Filter) iter.Seq2[*approval.Request, error] {
	query := url.Values{"state": {string(f.State)}, "agent": {f.Agent}, "execution_id": {f.ExecutionID}, "tool": {f.Tool}, "approver": {f.Approver}}
	if f.Environment != 0 {
		query.Set("environment", f.Environment.String())
	}
	for name, t := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339Nano))
		}
	}
	if f.PageSize != 0 {
		query.Set("limit", strconv.Itoa(f.PageSize))
	}
	return pages[*approval.Request](ctx, c, "/v1/requests", query)
}

// DeadLetters yields the requests that timed out.
func (c *Client) DeadLetters(ctx context.Context) iter.Seq2[*approval.Request, error] {
	return pages[*approval.Request](ctx, c, "/v1/dead-letters", nil)
}

// Decide gives a person's decision on a request.
func (c *Client) Decide(ctx context.Context, id string, d approval.Decision) (*approval.Request, error) {
	return c.change(ctx, id, "/decision", d)
}

// DecideBatch gives one decision on several requests, with a result for each.
func (c *Client) DecideBatch(ctx context.Context, b approval.Batch) ([]approval.BatchResult, error) {
	var page approval.Page[approval.BatchResult]
	err := c.Send(ctx, http.MethodPost, "/v1/decisions", b, &page)
	return page.Items, err
}

// Claim takes an approval in order to run its call, or renews the lease of a
// claim with the same token.
func (c *Client) Claim(ctx context.Context, id string, claim approval.Claim) (*approval.Request, error) {
	return c.change(ctx, id, "/claim", claim)
}

// Report tells the gate how a claimed or allowed call went.
func (c *Client) Report(ctx context.Context, id string, report approval.Report) (*approval.Request, error) {
	return c.change(ctx, id, "/result", report)
}

// ReportUndo tells the gate how an attempt to roll back went.
func (c *Client) ReportUndo(ctx context.Context, id string, report approval.Report) (*approval.Request, error) {
	return c.change(ctx, id, "/undo", report)
}

// ReportOffline records a call that ran while the gate could not be reached.
func (c *Client) ReportOffline(ctx context.Context, run approval.OfflineRun) (*approval.Request, error) {
	return send[approval.Request](ctx, c, http.MethodPost, "/v1/offline-runs", run)
}

// Cancel withdraws a request that has not been claimed. That is final.
func (c *Client) Cancel(ctx context.Context, id string) (*approval.Request, error) {
	return c.change(ctx, id, "/cancel", nil)
}

// Reopen returns the successor of a timed-out, rejected or unknown request.
func (c *Client) Reopen(ctx context.Context, id string) (*approval.Request, error) {
	return c.change(ctx, id, "/reopen", nil)
}

// HandOver passes the caller's part in a pending request to another person.
func (c *Client) HandOver(ctx context.Context, id string, h approval.HandOver) (*approval.Request, error) {
	return c.change(ctx, id, "/hand-over", h)
}

func (c *Client) change(ctx context.Context, id, verb string, in any) (*approval.Request, error) {
	return send[approval.Request](ctx, c, http.MethodPost, requestPath(id)+verb, in)
}

// Grants returns the remembered approvals that are in force.
func (c *Client) Grants(ctx context.Context) ([]approval.Grant, error) {
	return all[approval.Grant](ctx, c, "/v1/grants")
}

// RevokeGrant ends a grant, so that like calls ask again.
func (c *Client) RevokeGrant(ctx context.Context, id string) error {
	return c.Send(ctx, http.MethodDelete, "/v1/grants/"+url.PathEscape(id), nil, nil)
}
