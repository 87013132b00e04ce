// Package web is the door to HTTP targets, at /targets/NAME/PATH. It turns a
// request into an `http` call, and once that may run, sends it with the target's credentials.
package web

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/target"
)

// Prefix starts every path that the door serves.
const Prefix = "/targets/"

const (
	// maxWait is below the minute after which many clients and proxies give up.
	maxWait = 50 * time.Second
	// maxRequests is how many requests one agent may have under way on one server.
	maxRequests = 128
)

// The door's own headers. None of them is passed on.
const (
	headerWait      = "Fermata-Wait"
	headerExecution = "Fermata-Execution"
	headerPurpose   = "Fermata-Purpose"
	headerRequestID = "Fermata-Request-Id"
	headerEdited    = "Fermata-Edited"
)

// A Door is safe for concurrent use.
type Door struct {
	gate    *gate.Gate
	targets *target.Service
	log     *slog.Logger
	// A transport sends a request again if a connection that it reused turns out to be
	// closed. So only plain reads share connections, and all else gets a fresh one.
	shared, fresh *http.Transport
	quotas        sync.Map // an agent's name to its *semaphore.Weighted
}

// New returns a door.
func New(g *gate.Gate, targets *target.Service, log *slog.Logger) *Door {
	d := &Door{gate: g, targets: targets, log: log, shared: http.DefaultTransport.(*http.Transport).Clone()}
	d.shared.ResponseHeaderTimeout = answerTimeout
	d.fresh = d.shared.Clone()
	d.fresh.DisableKeepAlives = true
	return d
}

// Close drops the idle connections to targets.
func (d *Door) Close() { d.shared.CloseIdleConnections() }

// Before returns a handler that serves the door's paths and leaves all others to next.
// The door must come before a [http.ServeMux], which would answer /targets/a/../b with a redirect.
func (d *Door) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.EscapedPath(), Prefix) {
			next.ServeHTTP(w, r)
		} else if err := d.serve(w, r); err != nil && r.Context().Err() == nil {
			d.fail(w, err)
		}
	})
}

func (d *Door) serve(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") {
		return approval.ErrUnauthenticated.Errorf("send the agent's token as `Authorization: Bearer TOKEN`")
	}
	caller, err := d.gate.Authenticate(ctx, token)
	if err != nil {
		return err
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), Prefix), "/")
	t, err := d.targets.Open(ctx, caller, name, target.HTTP)
	if err != nil {
		return err
	}
	quota, _ := d.quotas.LoadOrStore(caller.Principal().Name, semaphore.NewWeighted(maxRequests))
	if !quota.(*semaphore.Weighted).TryAcquire(1) {
		return approval.ErrTooMany.Errorf("an agent may have at most %d requests to targets under way; try again in a moment", maxRequests)
	}
	defer quota.(*semaphore.Weighted).Release(1)

	wait, err := time.ParseDuration(cmp.Or(r.Header.Get(headerWait), maxWait.String()))
	if err != nil || wait < 0 || wait > maxWait {
		return approval.ErrInvalid.Errorf("%s must be a time such as 10s, and at most %s", headerWait, maxWait)
	}
	in, err := readRequest(w, r, newUpstream(t), strings.TrimPrefix(r.URL.EscapedPath(), Prefix+name), token)
	if err != nil {
		return err
	}
	call := approval.Call{
		Action:      approval.Action{ToolName: approval.ToolHTTP, Description: strings.ToValidUTF8(r.Header.Get(headerPurpose), "?")},
		ExecutionID: r.Header.Get(headerExecution),
	}
	if call.Parameters, err = wire.Marshal(in.parameters); err != nil {
		return err
	} else if len(call.Parameters) > wire.MaxBody {
		return errTooLarge()
	}
	run, err := d.targets.Acquire(ctx, caller, t, call, target.Wait{Limit: max(wait, time.Nanosecond)})
	if err != nil {
		return err
	}
	defer run.Abandon()
	w.Header().Set(headerRequestID, run.Request.ID)
	if run.Edited() {
		w.Header().Set(headerEdited, redact.Line(run.Request.Feedback, 1000))
	}
	return d.forward(ctx, w, run, in)
}

// fail answers with a problem, as the API does.
func (d *Door) fail(w http.ResponseWriter, err error) {
	p := *approval.AsProblem(err)
	if refusal, ok := errors.AsType[*target.NotRun](err); ok {
		w.Header().Set(headerRequestID, refusal.Request.ID)
		if p = *approval.ErrForbidden.Errorf("%v", refusal); refusal.Request.State.Open() {
			p = *approval.ErrPending.Errorf("%v", refusal)
		}
	} else if _, public := errors.AsType[*approval.Problem](err); !public {
		d.log.Error("a request to a target failed", "error", err)
	}
	switch p.Code {
	case approval.ErrPending, approval.ErrTooMany:
		w.Header().Set("Retry-After", "5")
	case approval.ErrUnauthenticated:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	p.Title = http.StatusText(p.Status)
	body, _ := wire.Marshal(p) // text always encodes
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(p.Status)
	_, _ = w.Write(append(body, '\n'))
}
