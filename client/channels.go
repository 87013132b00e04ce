package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/fermata-gate/fermata/approval"
)

func channelPath(name string) string { return "/v1/channels/" + url.PathEscape(name) }

// Channels returns the places where the gate reaches people.
func (c *Client) Channels(ctx context.Context) ([]approval.Channel, error) {
	page, err := send[approval.Page[approval.Channel]](ctx, c, http.MethodGet, "/v1/channels", nil)
	if err != nil {
		return nil, err
	}
	return page.Items, nil
}

// Accounts returns the linked accounts of a channel.
func (c *Client) Accounts(ctx context.Context, channel string) ([]approval.ChatAccount, error) {
	page, err := send[approval.Page[approval.ChatAccount]](ctx, c, http.MethodGet, channelPath(channel)+"/accounts", nil)
	if err != nil {
		return nil, err
	}
	return page.Items, nil
}

// LinkAccount makes an account on a channel count as a person.
func (c *Client) LinkAccount(ctx context.Context, a approval.ChatAccount) (*approval.ChatAccount, error) {
	return send[approval.ChatAccount](ctx, c, http.MethodPost, channelPath(a.Channel)+"/accounts", a)
}

// UnlinkAccount ends a person's link on a channel.
func (c *Client) UnlinkAccount(ctx context.Context, channel, person string) error {
	return c.Send(ctx, http.MethodDelete, channelPath(channel)+"/accounts/"+url.PathEscape(person), nil, nil)
}

// LinkCode returns a code that links the account which sends it to the caller.
func (c *Client) LinkCode(ctx context.Context, channel string) (*approval.LinkCode, error) {
	return send[approval.LinkCode](ctx, c, http.MethodPost, channelPath(channel)+"/link-codes", nil)
}

// TestChannel sends a test card.
func (c *Client) TestChannel(ctx context.Context, channel string) (*approval.ChannelTest, error) {
	return send[approval.ChannelTest](ctx, c, http.MethodPost, channelPath(channel)+"/tests", nil)
}

// TestAnswer says whether a test card has been answered.
func (c *Client) TestAnswer(ctx context.Context, channel, id string) (*approval.ChannelTest, error) {
	return send[approval.ChannelTest](ctx, c, http.MethodGet, channelPath(channel)+"/tests/"+url.PathEscape(id), nil)
}
