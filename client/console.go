package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
)

// Inbox yields the pending requests, the riskiest and then the oldest first.
// They are fetched pageSize at a time, or as many as the gate likes for 0.
func (c *Client) Inbox(ctx context.Context, pageSize int) iter.Seq2[*approval.Request, error] {
	query := url.Values{}
	if pageSize != 0 {
		query.Set("limit", strconv.Itoa(pageSize))
	}
	return pages[*approval.Request](ctx, c, "/v1/inbox", query)
}

// SignInLink returns a link that signs a person in to the console, once.
func (c *Client) SignInLink(ctx context.Context, o approval.LinkOrder) (*approval.SignInLink, error) {
	return send[approval.SignInLink](ctx, c, http.MethodPost, "/v1/sign-in-links", o)
}
