package delivery

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/delivery/account"
	"github.com/fermata-gate/fermata/internal/server/delivery/chat"
	"github.com/fermata-gate/fermata/internal/server/delivery/route"
	"github.com/fermata-gate/fermata/internal/server/delivery/send"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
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

// setupHint says why answers may not be arriving.
func (h *Hub) setupHint(p *pipeline) string {
	return cmp.Or(p.trouble(), strings.ReplaceAll(p.channel.Traits.SetupHint, channel.CallbackURL, h.gate.PublicURL()+"/channels/"+p.channel.Name))
}

// Test sends a real card to the channel's rooms and to the caller.
func (h *Hub) Test(ctx context.Context, c gate.Caller, name string) (t approval.ChannelTest, err error) {
	p, err := h.pipelineFor(ctx, c, name)
	if err = cmp.Or(gate.Deciders.Check(c.Principal()), err); err != nil {
		return t, err
	}
	ctx, cancel := p.channel.WithTimeout(ctx)
	defer cancel()
	t.ID = store.NewID()[:8]
	say, me := p.channel.Locale.Text, c.Principal().Name
	card := channel.Card{Title: say("card.test"), Status: say("card.test_by", me), Link: h.gate.PublicURL() + "/", LinkLabel: say("card.open")}
	if p.channel.Traits.Buttons {
		card.Buttons = []channel.Button{{Label: say("card.test_press"), Value: "~~test " + t.ID}}
	} else if p.channel.Traits.Chat {
		card.Status += "\n" + say("card.test_reply", t.ID)
	}
	if card.Event, err = wire.Marshal(send.Event{Type: "channel.test", Timestamp: h.store.Now(), Data: map[string]string{"id": t.ID}}); err != nil {
		return t, err
	}
	step := func(name string, err error) {
		s := approval.TestStep{Name: name}
		if err != nil {
			s.Problem = p.channel.Explain(err)
		}
		t.Steps = append(t.Steps, s)
	}
	sent := map[channel.Address]bool{}
	sendTo := func(name string, to channel.Address) {
		if !sent[to] {
			sent[to], card.Key = true, wire.Digest(t.ID, name)[:32]
			_, err := p.channel.Service.Send(ctx, to, card)
			t.Waiting = t.Waiting || err == nil && p.channel.Traits.Chat
			step(name, err)
		}
	}
	personal, form := false, false
	for _, route := range p.channel.Routes {
		personal, form = personal || route.SendsDirect(), form || route.Form
		for _, room := range route.To {
			sendTo("send to "+room, channel.Address{Room: room})
		}
	}
	if form {
		step("read the form's template", p.channel.Forms().Check(ctx))
	}
	if p.channel.OneEndpoint {
		sendTo("send", channel.Address{})
	} else if personal || len(sent) == 0 {
		if id, err := p.accounts.Of(ctx, me); errors.Is(err, account.ErrNone) {
			step("find "+me, p.accounts.Unreachable(me))
		} else if err != nil {
			step("find "+me, err)
		} else {
			sendTo("send to "+me, channel.Address{Account: id})
		}
	}
	t.Silence = h.setupHint(p)
	return t, nil
}

// TestAnswer says whether a test's card has been answered, on any replica.
func (h *Hub) TestAnswer(ctx context.Context, c gate.Caller, name, id string) (t approval.ChannelTest, err error) {
	p, err := h.pipelineFor(ctx, c, name)
	if err != nil {
		return t, err
	}
	from, err := h.store.Memo(ctx, chat.TestMemo(name, id), h.store.Now())
	if t.ID = id; errors.Is(err, store.ErrNotFound) {
		t.Waiting, t.Silence = true, h.setupHint(p)
		return t, nil
	} else if err != nil {
		return t, err
	}
	who := approval.TestStep{Name: "know who answered"}
	if caller, err := p.accounts.Identify(ctx, from); errors.Is(err, approval.ErrUnauthenticated) {
		who.Problem = "the account " + from + " is linked to nobody; link it with `fermata channel link " + name + "`"
	} else if err != nil {
		return t, err
	} else {
		who.Name += ": " + caller.Principal().Name
	}
	t.Steps = []approval.TestStep{{Name: "hear the answer"}, who}
	return t, nil
}

// Unheard says which held calls no channel would tell anyone of. It follows the
// routes and the linked accounts, and sends nothing.
func (h *Hub) Unheard(ctx context.Context, c gate.Caller) ([]approval.Message, error) {
	v, err := h.gate.Read(ctx, c, gate.People)
	if err != nil {
		return nil, err
	}
	risks, roster := []approval.Risk{approval.Medium, approval.High, approval.Critical}, v.Roster()
	var unheard []string
	onlyDesktop := false
	for _, risk := range risks {
		heard, away := false, false
		for _, p := range *h.pipelines.Load() {
			if p.reachesAnyone(ctx, route.Reach(p.channel, risk, v.Rules.FirstAsked(risk, roster), roster)) {
				// A program of the user's own may well pass a desktop's notice on.
				heard, away = true, away || !p.channel.Traits.Ephemeral || p.channel.Settings.Keys["program"] != ""
			}
		}
		if onlyDesktop = onlyDesktop || heard && !away; !heard {
			unheard = append(unheard, risk.String())
		}
	}
	switch {
	case len(unheard) == len(risks):
		return []approval.Message{phrase.New("unheard.all")}, nil
	case len(unheard) > 0:
		return []approval.Message{phrase.New("unheard.risks", strings.Join(unheard, " or "))}, nil
	case onlyDesktop:
		return []approval.Message{phrase.New("unheard.desktop")}, nil
	}
	return nil, nil
}

// reachesAnyone reports whether any of the recipients is a place, or a person
// who is not known to lack an account on the channel.
func (p *pipeline) reachesAnyone(ctx context.Context, recipients []string) bool {
	for _, to := range recipients {
		name, personal := strings.CutPrefix(to, route.Person)
		if !personal {
			return true
		}
		if _, err := p.accounts.Of(ctx, name); !errors.Is(err, account.ErrNone) {
			return true
		}
	}
	return false
}
