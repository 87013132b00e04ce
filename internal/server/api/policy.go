package api

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

func (a *api) policyRoutes() []*route {
	return []*route{
		op("GET /v1/policy", anyone, "Get the policy in force, for a client to cache", bare(a.gate.Policy)),
		list("GET /v1/policy/check", person, "List what would keep held calls from being decided",
			func(x *exchange, _ gate.Paging) (approval.Page[approval.Message], error) {
				return whole(a.dashboard.CheckPolicy(x.ctx, x.caller))
			}),
	}
}
