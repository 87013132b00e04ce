package delivery

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const testLife = time.Hour

func (d *desk) testName(id string) string { return wire.Digest("channel test", d.Name(), id) }

// silence says why answers may not be arriving.
func (d *desk) silence() string {
	return cmp.Or(d.describe().Trouble, strings.ReplaceAll(d.traits.Silence, channel.CallbackURL, d.gate.PublicURL()+"/channels/"+d.Name()))
}

// Test sends a real card to the channel's rooms and to the caller.
func (h *Hub) Test(ctx context.Context, c gate.Caller, name string) (t approval.ChannelTest, err error) {
	if err := h.admit(ctx, c); err != nil {
		return t, err
	}
	d, err := h.desk(name)
	if err != nil {
		return t, err
	}
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	t.ID = store.NewID()[:8]
	say, me := d.locale.Text, c.Principal().Name
	card := channel.Card{Title: say("card.test"), Status: say("card.test_by", me), Link: h.gate.PublicURL() + "/", LinkLabel: say("card.open")}
	if d.traits.Buttons {
		card.Buttons = []channel.Button{{Label: say("card.test_press"), Value: "~~test " + t.ID}}
	} else if d.traits.Chat {
		card.Status += "\n" + say("card.test_reply", t.ID)
	}
	if card.Event, err = wire.Marshal(event{Type: "channel.test", Timestamp: h.store.Now(), Data: map[string]string{"id": t.ID}}); err != nil {
		return t, err
	}
	step := func(name string, err error) {
		s := approval.TestStep{Name: name}
		if err != nil {
			s.Problem = d.explain(err)
		}
		t.Steps = append(t.Steps, s)
	}
	sent := map[channel.Address]bool{}
	send := func(name string, to channel.Address) {
		if !sent[to] {
			sent[to], card.Key = true, wire.Digest(t.ID, name)[:32]
			_, err := d.service.Send(ctx, to, card)
			t.Waiting = t.Waiting || err == nil && d.traits.Chat
			step(name, err)
		}
	}
	personal, form := false, false
	for _, route := range d.routes {
		personal, form = personal || direct(route), form || route.Form
		for _, room := range route.To {
			send("send to "+room, channel.Address{Room: room})
		}
	}
	if form {
		step("read the form's template", d.forms().Check(ctx))
	}
	if d.endpoint {
		send("send", channel.Address{})
	} else if personal || len(sent) == 0 {
		if id, err := d.account(ctx, me); errors.Is(err, errNoAccount) {
			step("find "+me, d.unreachable(me))
		} else if err != nil {
			step("find "+me, err)
		} else {
			send("send to "+me, channel.Address{Account: id})
		}
	}
	t.Silence = d.silence()
	return t, nil
}

// TestAnswer says whether a test's card has been answered, on any replica.
func (h *Hub) TestAnswer(ctx context.Context, c gate.Caller, name, id string) (t approval.ChannelTest, err error) {
	if err := h.admit(ctx, c); err != nil {
		return t, err
	}
	d, err := h.desk(name)
	if err != nil {
		return t, err
	}
	account, err := h.store.Memo(ctx, d.testName(id), h.store.Now())
	if t.ID = id; errors.Is(err, store.ErrNotFound) {
		t.Waiting, t.Silence = true, d.silence()
		return t, nil
	} else if err != nil {
		return t, err
	}
	who := approval.TestStep{Name: "know who answered"}
	if caller, err := d.identify(ctx, account); errors.Is(err, approval.ErrUnauthenticated) {
		who.Problem = "the account " + account + " is linked to nobody; link it with `fermata channel link " + name + "`"
	} else if err != nil {
		return t, err
	} else {
		who.Name += ": " + caller.Principal().Name
	}
	t.Steps = []approval.TestStep{{Name: "hear the answer"}, who}
	return t, nil
}

func (x *exchange) finishTest(ctx context.Context, id string) (string, error) {
	_, err := x.gate.Memorise(ctx, x.testName(id), x.From, testLife)
	return x.locale.Text("chat.tested"), err
}
