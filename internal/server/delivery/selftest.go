package delivery

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/delivery/account"
	"github.com/fermata-gate/fermata/internal/server/delivery/chat"
	"github.com/fermata-gate/fermata/internal/server/delivery/send"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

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
