package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

func reviewPath(id string) string { return "/v1/reviews/" + url.PathEscape(id) }

// SubmitReview puts edits to people and returns their review without waiting.
func (c *Client) SubmitReview(ctx context.Context, s approval.Submission) (*approval.Review, error) {
	body, err := wire.Marshal(s)
	if err != nil {
		return nil, err
	}
	// The gate hangs up on a larger body, which would look like an outage.
	if len(body) > approval.MaxReviewBody {
		return nil, approval.ErrTooLarge.Errorf("the changes come to more than the %d MiB that a review may be", approval.MaxReviewBody>>20)
	}
	return send[approval.Review](ctx, c, http.MethodPost, "/v1/reviews", json.RawMessage(body))
}

// Review returns a review with its items and their diffs.
func (c *Client) Review(ctx context.Context, id string) (*approval.Review, error) {
	return send[approval.Review](ctx, c, http.MethodGet, reviewPath(id), nil)
}

// WaitReview returns a review once it is decided, has expired or was discarded,
// or a person has let its agent go on. It outlasts what [Client.Wait] does, and
// gives up as that does.
func (c *Client) WaitReview(ctx context.Context, id string) (*approval.Review, error) {
	return c.waitReview(ctx, id, false)
}

// WaitReviewClosed is [Client.WaitReview] for an agent that was released and
// now wants the remaining items.
func (c *Client) WaitReviewClosed(ctx context.Context, id string) (*approval.Review, error) {
	return c.waitReview(ctx, id, true)
}

func (c *Client) waitReview(ctx context.Context, id string, pastRelease bool) (*approval.Review, error) {
	r, err := c.Review(ctx, id)
	if err != nil {
		return nil, err
	}
	for r.Holds() || r.State.Open() && pastRelease {
		next, start := new(approval.Review), time.Now()
		path := reviewPath(r.ID) + "?past_release=" + strconv.FormatBool(pastRelease) + "&wait=" + longPoll.String()
		err := c.retry(ctx, r.Deadline, func() error { return c.attempt(ctx, longPoll, http.MethodGet, path, nil, next) })
		if err == nil && next.State.Open() {
			err = sleep(ctx, 100*time.Millisecond-time.Since(start)) // a gate that is shutting down answers early
		}
		if err != nil {
			return r, err
		}
		r = next
	}
	return r, nil
}

// Reviews yields reviews without their files and items, newest first: all of
// them, or only those with items still to decide.
func (c *Client) Reviews(ctx context.Context, onlyOpen bool) iter.Seq2[*approval.Review, error] {
	return pages[*approval.Review](ctx, c, "/v1/reviews", url.Values{"open": {strconv.FormatBool(onlyOpen)}})
}

// UnfinishedReviews yields the reviews that need a person: those that are open,
// and those with accepted items that were not written.
func (c *Client) UnfinishedReviews(ctx context.Context) iter.Seq2[*approval.Review, error] {
	return pages[*approval.Review](ctx, c, "/v1/reviews", url.Values{"unfinished": {"true"}})
}

// DecideReview accepts or rejects items of a review.
func (c *Client) DecideReview(ctx context.Context, id string, d approval.ReviewDecision) (*approval.Review, error) {
	return send[approval.Review](ctx, c, http.MethodPost, reviewPath(id)+"/decisions", d)
}

// ReviewResult returns a file's base plus the items accepted so far. If that
// leaves no file at path, the error is [approval.ErrNotFound].
func (c *Client) ReviewResult(ctx context.Context, id, path string) ([]byte, error) {
	var data []byte
	err := c.Send(ctx, http.MethodGet, withQuery(reviewPath(id)+"/result", nil, "path", path), nil, &data)
	return data, err
}

// ReportApplied tells the gate which accepted items were written.
func (c *Client) ReportApplied(ctx context.Context, id string, a approval.Application) (*approval.Review, error) {
	return send[approval.Review](ctx, c, http.MethodPost, reviewPath(id)+"/applied", a)
}

// DiscardReview withdraws a review that has not been applied. That is final.
func (c *Client) DiscardReview(ctx context.Context, id string) (*approval.Review, error) {
	return send[approval.Review](ctx, c, http.MethodPost, reviewPath(id)+"/discard", nil)
}
