package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"net/http"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/monitor"
	"github.com/fermata-gate/fermata/internal/server/oncall"
)

// Operations are the parts behind the routes that operators use. The functions
// return settings, which may change while the server runs.
type Operations struct {
	Monitor      *monitor.Monitor
	OnCall       *oncall.Board
	MetricsToken func() string
	Retention    func() time.Duration
	CheckTargets func(context.Context, gate.Caller) ([]approval.TargetCheck, error)
}

func (a *api) operationRoutes() []*route {
	return []*route{
		op("GET /v1/policy", anyone, "Get the policy in force, for a client to cache", noInput(a.Gate.Policy)),
		list("GET /v1/policy/check", person, "List what would keep held calls from being decided",
			func(x *exchange, _ gate.Paging) (approval.Page[approval.Message], error) {
				return onePage(a.Dashboard.CheckPolicy(x.ctx, x.caller))
			}),
		list("GET /v1/on-call", person, "List who is on call, for each schedule",
			func(x *exchange, _ gate.Paging) (approval.Page[approval.Duty], error) {
				return onePage(a.Dashboard.Duties(x.ctx, x.caller, a.Operations.OnCall.Duties))
			}),
		list("GET /v1/targets", admin, "List the targets, and try each with the gate's credentials",
			func(x *exchange, _ gate.Paging) (approval.Page[approval.TargetCheck], error) {
				return onePage(a.Operations.CheckTargets(x.ctx, x.caller))
			}),
		op("POST /v1/prune", admin, "Remove the contents of one batch of old, finished requests",
			func(x *exchange, p approval.Pruning) (approval.Pruned, error) {
				p.OlderThanSecs = cmp.Or(p.OlderThanSecs, int64(a.Operations.Retention().Seconds()))
				return a.Gate.Prune(x.ctx, x.caller, p)
			}),
	}
}

// metrics serves people, and whoever has the token that is only for this.
func (a *api) metrics() http.HandlerFunc {
	write := func(x *exchange, c gate.Caller) error {
		var b bytes.Buffer
		if err := a.Operations.Monitor.Write(x.ctx, c, &b); err != nil {
			return err
		}
		x.media = "text/plain; version=0.0.4; charset=utf-8"
		_, err := b.WriteTo(x)
		return err
	}
	asScraper := a.open(func(x *exchange) error { return write(x, gate.System) })
	asPerson := a.authenticated(func(x *exchange) error { return write(x, x.caller) })
	return func(w http.ResponseWriter, r *http.Request) {
		token, _ := bearer(r)
		if token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(a.Operations.MetricsToken())) == 1 {
			asScraper(w, r)
		} else {
			asPerson(w, r)
		}
	}
}
