package delivery

import (
	"cmp"
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

// Channels lists the channels.
func (h *Hub) Channels(ctx context.Context, c gate.Caller) (channels []approval.Channel, err error) {
	if _, err := h.gate.Read(ctx, c, gate.People); err != nil {
		return nil, err
	}
	for _, p := range *h.pipelines.Load() {
		channels = append(channels, approval.Channel{Name: p.channel.Name, Type: p.channel.Settings.Type, Chat: p.channel.Traits.Chat, Trouble: p.trouble()})
	}
	return channels, nil
}

// pipelineFor returns a channel's pipeline, if the caller is a person.
func (h *Hub) pipelineFor(ctx context.Context, c gate.Caller, name string) (*pipeline, error) {
	if _, err := h.gate.Read(ctx, c, gate.People); err != nil {
		return nil, err
	}
	return h.pipeline(name)
}

// requireChat refuses all but people, and any channel that has no accounts.
func (h *Hub) requireChat(ctx context.Context, c gate.Caller, name string) error {
	p, err := h.pipelineFor(ctx, c, name)
	if err == nil && !p.channel.Traits.Chat {
		return approval.ErrInvalid.Errorf("nobody decides on a channel of the type %s, so it has no accounts", p.channel.Settings.Type)
	}
	return err
}

// Link makes an account count as a person. Only an admin may do this.
func (h *Hub) Link(ctx context.Context, c gate.Caller, channel string, a approval.ChatAccount) (approval.ChatAccount, error) {
	if a.Channel = channel; c.Principal().Role == approval.RoleAdmin { // the gate refuses anyone else
		if err := h.requireChat(ctx, c, channel); err != nil {
			return a, err
		}
	}
	return h.identity.LinkAccount(ctx, c, a)
}

// Unlink ends a person's link. The channel need not be in the settings any
// more, but a misspelt one must not pass for success.
func (h *Hub) Unlink(ctx context.Context, c gate.Caller, channel, person string) error {
	accounts, err := h.identity.Accounts(ctx, c, channel)
	if err != nil {
		return err
	}
	if err := h.identity.UnlinkAccount(ctx, c, channel, person); err != nil || len(accounts) > 0 {
		return err
	}
	return h.requireChat(ctx, c, channel)
}

// LinkCode returns a code that the caller sends from their own account.
func (h *Hub) LinkCode(ctx context.Context, c gate.Caller, channel string) (approval.LinkCode, error) {
	if err := cmp.Or(gate.Deciders.Check(c.Principal()), h.requireChat(ctx, c, channel)); err != nil {
		return approval.LinkCode{}, err
	}
	code, err := h.identity.IssueLinkCode(ctx, c, channel)
	code.Message = "~~link " + code.Code
	return code, err
}
