// Package api is the gate's HTTP door. It authenticates, translates, and calls
// [gate.Gate], which alone decides who may do what.
package api

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/autoreview"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
	"github.com/fermata-gate/fermata/internal/server/delivery"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/identity"
	"github.com/fermata-gate/fermata/internal/server/reviews"
)

//go:generate go test . -run OpenAPIDocument -update

//go:embed openapi.json
var document string

// Options are the API's parts.
type Options struct {
	Gate        *gate.Gate
	Identity    *identity.Service
	Reviews     *reviews.Service
	Dashboard   *dashboard.Service
	AutoReviews *autoreview.Service
	Log         *slog.Logger
	Operations  Operations
	Channels    *delivery.Hub
}

type api struct {
	Options
	quotas quotas
}

// routes lists every route that needs a token.
func (a *api) routes() []*route {
	return slices.Concat(
		a.requestRoutes(),
		a.executionRoutes(),
		a.reviewRoutes(),
		a.principalRoutes(),
		a.channelRoutes(),
		a.logRoutes(),
		a.operationRoutes(),
		a.autoReviewRoutes(),
	)
}

// Register adds the API to mux: everything under /v1, the health checks and
// the OpenAPI document.
func Register(mux *http.ServeMux, o Options) {
	a := &api{Options: o}
	routes, methods := a.routes(), map[string][]string{}
	for _, rt := range routes {
		mux.Handle(rt.method+" "+rt.path, a.authenticated(rt.handle))
		methods[rt.path] = append(methods[rt.path], rt.method)
	}
	// The mux's own 404 and 405 are plain text, and need no token.
	for path, allowed := range methods {
		mux.Handle(path, a.authenticated(func(x *exchange) error {
			x.w.Header().Set("Allow", strings.Join(allowed, ", "))
			return approval.ErrMethod.Errorf("this route takes %s", strings.Join(allowed, " or "))
		}))
	}
	mux.Handle("/v1/", a.authenticated(func(*exchange) error {
		return approval.ErrNotFound.Errorf("there is no such route; /openapi.json lists them")
	}))

	mux.Handle("GET /openapi.json", a.open(func(x *exchange) error { return x.reply(json.RawMessage(document)) }))
	mux.Handle("GET /metrics", a.metrics())
	mux.Handle("GET /healthz", a.open(func(x *exchange) error { return x.reply(health{"ok"}) }))
	mux.Handle("GET /readyz", a.open(func(x *exchange) error {
		ctx, cancel := context.WithTimeout(x.ctx, readyTimeout)
		defer cancel()
		if err := a.Gate.Ready(ctx); err != nil {
			return err
		}
		return x.reply(health{"ok"})
	}))
}

type health struct {
	Status string `json:"status"`
}

// open serves a route that needs no token, and turns its error into a problem.
func (a *api) open(serve func(*exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{w: w, r: r, ctx: r.Context(), status: http.StatusOK, endTurn: func() {}}
		if strings.HasPrefix(r.URL.Path, "/v1/") {
			defer func() { a.Operations.Monitor.Answered(x.status) }()
		}
		err := serve(x)
		if err == nil || x.ctx.Err() != nil {
			return
		}
		if _, public := errors.AsType[*approval.Problem](err); !public {
			a.Log.Error("request failed", "route", r.Pattern, "error", err)
		}
		if x.started {
			// Only a broken connection can tell the client that it did not get everything.
			panic(http.ErrAbortHandler)
		}
		x.fail(*approval.AsProblem(err))
	}
}

func bearer(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", false
	}
	return strings.TrimSpace(token), true
}

func (a *api) authenticated(serve func(*exchange) error) http.HandlerFunc {
	return a.open(func(x *exchange) (err error) {
		token, ok := bearer(x.r)
		if !ok {
			return approval.ErrUnauthenticated.Errorf("send a token as `Authorization: Bearer TOKEN`")
		}
		if x.caller, err = a.Gate.Authenticate(x.ctx, token); err != nil {
			return err
		}
		x.quota = a.quotas.of(x.caller.Principal().Name)
		return serve(x)
	})
}
