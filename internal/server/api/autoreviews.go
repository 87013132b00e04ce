package api

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/store"
)

func (a *api) autoReviewRoutes() []*route {
	return []*route{
		op("GET /v1/auto-reviews", person, "List what models said of calls", a.listAutoReviews).
			takes("execution_id", "request_id", "linked", "limit", "cursor"),
		op("GET /v1/auto-reviews/{id}", person, "Read an auto-review, with what the model saw", byID(a.AutoReviews.AutoReview)),
		op("POST /v1/tee-reports", agent, "Say that a tee is running, and deliver a record",
			func(x *exchange, report approval.TeeReport) (none, error) {
				return none{}, a.AutoReviews.TeeReport(x.ctx, x.caller, report)
			}),
	}
}

func (a *api) listAutoReviews(x *exchange, _ none) (approval.AutoReviews, error) {
	p, err := x.paging()
	if err != nil {
		return approval.AutoReviews{}, err
	}
	f := store.AutoReviewFilter{ExecutionID: x.query.Get("execution_id"), RequestID: x.query.Get("request_id")}
	if x.query.Get("linked") != "" {
		linked, err := x.flag("linked")
		if err != nil {
			return approval.AutoReviews{}, err
		}
		f.Linked = &linked
	}
	return a.AutoReviews.AutoReviews(x.ctx, x.caller, f, p)
}
