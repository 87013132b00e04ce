package api

import (
	"net/http"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

func (a *api) consoleRoutes() []*route {
	return []*route{
		list("GET /v1/inbox", person, "List pending requests, the riskiest and then the oldest first",
			func(x *exchange, p gate.Paging) (approval.Page[approval.Request], error) {
				return a.dashboard.Inbox(x.ctx, x.caller, store.Query{}, false, p)
			}),
		op("POST /v1/sign-in-links", person, "Make a one-time link to the console; an admin may invite others", withBody(a.identity.SignInLink)).answers(http.StatusCreated),
	}
}
