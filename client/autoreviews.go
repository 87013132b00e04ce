package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/fermata-gate/fermata/approval"
)

// AutoReviews returns a page of what models said of calls, newest first. The
// execution and the cursor may be empty.
func (c *Client) AutoReviews(ctx context.Context, execution, cursor string) (*approval.AutoReviews, error) {
	path := withQuery("/v1/auto-reviews", url.Values{"execution_id": {execution}}, "cursor", cursor)
	return send[approval.AutoReviews](ctx, c, http.MethodGet, path, nil)
}

// AutoReview returns one record, with what the model saw.
func (c *Client) AutoReview(ctx context.Context, id string) (*approval.AutoReview, error) {
	return send[approval.AutoReview](ctx, c, http.MethodGet, "/v1/auto-reviews/"+url.PathEscape(id), nil)
}

// TeeReport delivers a tee's report.
func (c *Client) TeeReport(ctx context.Context, report approval.TeeReport) error {
	return c.Send(ctx, http.MethodPost, "/v1/tee-reports", report, nil)
}
