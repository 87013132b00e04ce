package api

import "github.com/fermata-gate/fermata/approval"

func (a *api) channelRoutes() []*route {
	hub := a.Channels
	return []*route{
		op("GET /v1/channels", person, "List the channels", func(x *exchange, _ none) (approval.Page[approval.Channel], error) {
			return onePage(hub.Channels(x.ctx, x.caller))
		}),
		op("GET /v1/channels/check", person, "Say which held calls nobody would hear of", func(x *exchange, _ none) (approval.Page[approval.Message], error) {
			return onePage(hub.Unheard(x.ctx, x.caller))
		}),
		op("GET /v1/channels/{name}/accounts", person, "List a channel's linked accounts", func(x *exchange, _ none) (approval.Page[approval.ChatAccount], error) {
			return onePage(a.Identity.Accounts(x.ctx, x.caller, x.id()))
		}),
		op("POST /v1/channels/{name}/accounts", admin, "Link an account to a person", byIDWithBody(hub.Link)),
		noContent("DELETE /v1/channels/{name}/accounts/{id}", admin, "Unlink the account of the person with this name; a person may also unlink their own", func(x *exchange) error {
			return hub.Unlink(x.ctx, x.caller, x.r.PathValue("name"), x.id())
		}),
		op("POST /v1/channels/{name}/link-codes", person, "Get a code that links the account which sends it to the caller", byID(hub.LinkCode)),
		op("POST /v1/channels/{name}/tests", person, "Send a test card", byID(hub.Test)),
		op("GET /v1/channels/{name}/tests/{id}", person, "See whether a test card was answered", func(x *exchange, _ none) (approval.ChannelTest, error) {
			return hub.TestAnswer(x.ctx, x.caller, x.r.PathValue("name"), x.id())
		}),
	}
}
