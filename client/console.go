package client

import (
	"context"
	"net/http"

	"github.com/fermata-gate/fermata/approval"
)

// SignInLink returns a link that signs a person in to the console, once.
func (c *Client) SignInLink(ctx context.Context, o approval.LinkOrder) (*approval.SignInLink, error) {
	return send[approval.SignInLink](ctx, c, http.MethodPost, "/v1/sign-in-links", o)
}
