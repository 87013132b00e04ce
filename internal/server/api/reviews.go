package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/reviews"
	"github.com/fermata-gate/fermata/internal/server/store"
)

func (a *api) reviewRoutes() []*route {
	return []*route{
		op("POST /v1/reviews", agent, "Submit edits for review", a.submitReview).answers(http.StatusCreated, http.StatusOK).carriesFiles(),
		list("GET /v1/reviews", anyone, "List reviews, newest first", a.listReviews).takes("state", "open", "unfinished", "agent", "execution_id"),
		op("GET /v1/reviews/{id}", anyone, "Get a review, or wait until it is decided or its agent released", a.review).takes("wait", "past_release", "contents"),
		op("POST /v1/reviews/{id}/decisions", person, "Accept or reject items of a review", byIDWithBody(a.Reviews.DecideReview)),
		stream("GET /v1/reviews/{id}/result", anyone, "Get a file: its base plus the accepted items", "application/octet-stream", a.reviewResult).takes("path"),
		op("POST /v1/reviews/{id}/applied", agent, "Report which accepted items were written", byIDWithBody(a.Reviews.ReviewApplied)),
		op("POST /v1/reviews/{id}/discard", anyone, "Discard a review", byID(a.Reviews.DiscardReview)),
	}
}

// carriesFiles gives a route the larger limit of a review's body.
func (rt *route) carriesFiles() *route {
	rt.maxBody = approval.MaxReviewBody
	return rt
}

func (a *api) submitReview(x *exchange, s approval.Submission) (approval.Review, error) {
	r, created, err := a.Reviews.SubmitReview(x.ctx, x.caller, s)
	if !created {
		x.status = http.StatusOK
	}
	return r, err
}

func (a *api) listReviews(x *exchange, p gate.Paging) (page approval.Page[approval.Review], err error) {
	f := store.ReviewFilter{Agent: x.query.Get("agent"), ExecutionID: x.query.Get("execution_id")}
	if f.Open, err = x.flag("open"); err != nil {
		return page, err
	}
	if f.Unfinished, err = x.flag("unfinished"); err != nil {
		return page, err
	}
	if err := f.State.UnmarshalText([]byte(x.query.Get("state"))); err != nil && x.query.Get("state") != "" {
		return page, approval.ErrInvalid.Errorf("%v", err)
	}
	return a.Reviews.Reviews(x.ctx, x.caller, f, p)
}

func (a *api) review(x *exchange, _ none) (approval.Review, error) {
	limit, badLimit := x.wait()
	pastRelease, badRelease := x.flag("past_release")
	contents, badContents := x.flag("contents")
	if err := cmp.Or(badLimit, badRelease, badContents); err != nil {
		return approval.Review{}, err
	}
	return a.Reviews.WaitReview(x.ctx, x.caller, x.id(), reviews.ReviewWait{Limit: limit, PastRelease: pastRelease, Contents: contents})
}

func (a *api) reviewResult(x *exchange) error {
	content, err := a.Reviews.ReviewResult(x.ctx, x.caller, x.id(), x.query.Get("path"))
	if err == nil {
		x.w.Header().Set("Content-Length", strconv.Itoa(len(content.Data)))
		_, err = x.Write([]byte(content.Data))
	}
	return err
}
