package delivery

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/delivery/card"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	// freshness is less than memory, so a message is too old before it is forgotten.
	freshness = 24 * time.Hour
	// afterthought is how long a person may still be answering a card that has ended.
	afterthought = 10 * time.Minute
	// haste is how long a person may still be repeating the answer that they have just given.
	haste = 10 * time.Second
	// skew allows for a service's clock, and for its whole seconds.
	skew = 2 * time.Second
)

// Take implements [Inbox].
func (d *desk) Take(ctx context.Context, m channel.Message) (string, error) {
	v, rest := parse(m.Text)
	if v == chatter || m.ID == "" || m.From == "" {
		return "", nil
	}
	if m.At.Unix() <= 0 {
		m.At = d.store.Now()
	}
	// A crash after this loses the message, which its sender sees. The other
	// order would let a repeated ~~y find another request.
	first, err := d.gate.Memorise(ctx, wire.Digest("message", d.Name(), m.From, m.ID), "", memory)
	if !first || err != nil {
		return "", err
	}
	// The message will not be taken twice, so a service that hangs up must not cut it short.
	ctx, cancel := d.bounded(d.ctx)
	defer cancel()
	x := &exchange{desk: d, Message: m, private: m.Pressed}
	answer, err := x.handle(ctx, v, rest)
	if err != nil {
		answer = d.refusal(err)
	}
	if m.Toast || answer == "" {
		return answer, nil
	}
	to := channel.Address{Room: m.Room}
	if x.private || m.Room == "" {
		to = channel.Address{Account: m.From}
	}
	d.reply(to, channel.Card{Key: wire.Digest("answer", m.From, m.ID)[:32], Facts: channel.Clip(answer, d.traits.Part), Link: x.link, LinkLabel: d.locale.Text("card.open")})
	return "", nil
}

// reply sends an answer soon, once. What it tells of is on record already.
func (d *desk) reply(to channel.Address, c channel.Card) {
	select {
	case d.replies <- func() {
		ctx, cancel := d.bounded(d.ctx)
		defer cancel()
		if _, err := d.service.Send(ctx, to, c); err != nil && d.ctx.Err() == nil {
			d.log.Warn("cannot answer a message", "channel", d.Name(), "error", d.explain(err))
		}
	}:
	default: // a flood goes unanswered
	}
}

func (d *desk) answer() {
	for {
		select {
		case <-d.ctx.Done():
			return
		case send := <-d.replies:
			send()
		}
	}
}

func (d *desk) refusal(err error) string {
	p, key := approval.AsProblem(err), "chat.refused"
	switch p.Code {
	case approval.ErrExpired:
		key = "chat.expired"
	case approval.ErrAlreadyDecided:
		key = "chat.decided"
	case approval.ErrForbidden:
		key = "chat.forbidden"
	case approval.ErrUnavailable:
		d.log.Error("cannot act on a message", "channel", d.Name(), "error", d.explain(err))
	}
	return d.locale.Text(key, redact.Line(p.Detail, 300))
}

// An exchange is one message being handled.
type exchange struct {
	*desk
	channel.Message
	caller gate.Caller
	// private sends the answer to the sender alone.
	private bool
	// link goes with the answer.
	link string
}

func (x *exchange) handle(ctx context.Context, v verb, rest string) (answer string, err error) {
	say := x.locale.Text
	word, _ := firstWord(rest)
	switch {
	case x.store.Now().Sub(x.At) > freshness:
		return say("chat.old"), nil
	case v == help, v == link && word == "":
		return say("chat.help"), nil
	case v == link && x.Room != "":
		return say("chat.exposed"), x.gate.VoidLinkCode(ctx, x.Name(), word)
	case v == signIn && x.Room != "":
		return say("chat.direct"), nil
	case v == link:
		a, err := x.gate.RedeemLinkCode(ctx, x.Name(), x.From, word)
		return say("chat.linked", a.Person), err
	case v == test:
		return x.finishTest(ctx, word)
	}
	choice := map[verb]approval.Choice{yes: approval.Approve, no: approval.Reject}[v]
	named, _ := parseCode(word)
	if x.caller, err = x.decider(ctx, x.From, named.id, choice); errors.Is(err, approval.ErrUnauthenticated) {
		return say("chat.stranger", redact.Line(x.From, 64), x.Name()), nil
	} else if err != nil {
		return "", err
	}
	switch v {
	case list:
		x.private = true
		return x.pending(ctx)
	case signIn:
		l, err := x.gate.SignInLink(ctx, x.caller, approval.LinkOrder{})
		x.link = l.URL
		return say("chat.sign_in"), err
	}
	return x.decide(ctx, choice, rest)
}

// decider is [desk.identify], and records a stranger's attempt at a choice.
func (d *desk) decider(ctx context.Context, account, id string, choice approval.Choice) (gate.Caller, error) {
	caller, err := d.identify(ctx, account)
	if errors.Is(err, approval.ErrUnauthenticated) && choice != "" {
		if err := d.gate.RefuseStranger(ctx, d.settings.Type, approval.ChatAccount{Channel: d.Name(), ID: account}, id, choice); err != nil {
			return caller, err
		}
	}
	return caller, err
}

func (x *exchange) name() string { return x.caller.Principal().Name }

func (x *exchange) pending(ctx context.Context) (string, error) {
	page, err := x.gate.Requests(ctx, x.caller, store.Filter{State: approval.Pending}, gate.Paging{Limit: gate.MaxPage})
	return x.listing(page.Items), err
}

// listing names those of some requests that wait for the sender.
func (x *exchange) listing(requests []approval.Request) string {
	const most = 8
	requests = slices.DeleteFunc(slices.Clone(requests), func(r approval.Request) bool {
		return r.State != approval.Pending || !slices.Contains(card.Awaited(&r), x.name())
	})
	if len(requests) == 0 {
		return x.locale.Text("chat.none")
	}
	lines := []string{x.locale.Text("chat.pending")}
	for _, r := range requests[:min(len(requests), most)] {
		lines = append(lines, card.Code(&r, r.Revision)+" "+view.Title(&r.Call))
	}
	if len(requests) > most {
		lines = append(lines, "…")
	}
	return strings.Join(lines, "\n")
}

// decide is the one way from a reply or a button to a decision.
func (x *exchange) decide(ctx context.Context, choice approval.Choice, rest string) (string, error) {
	say := x.locale.Text
	topical, err := x.topical(ctx)
	if err != nil {
		return "", err
	}
	word, reason := firstWord(rest)
	t, known, err := x.named(ctx, word, topical)
	if err != nil {
		return "", err
	} else if !known {
		reason = rest
	}
	if choice == approval.Approve && reason != "" {
		return say("chat.conditional"), nil
	}
	if !known {
		if t, known, err = x.infer(ctx, topical); !known || err != nil {
			return say("chat.which") + "\n" + x.listing(topical), err
		}
	}
	if choice == approval.Approve {
		if objection, err := x.unread(ctx, t); objection != "" || err != nil {
			return objection, err
		}
	}
	r, err := x.gate.Decide(ctx, x.caller, t.id, approval.Decision{Decision: choice, Reason: reason, Revision: t.revision})
	if err != nil || x.Pressed && !x.Toast { // the card itself will say
		return "", err
	}
	return say("chat.done", card.Code(&r, r.Revision), x.cards.Status(&r)), nil
}

// named returns the target that a word is the code of, if it is one. "this" or
// "ipv6" could be a code too, so outside this conversation a word must look
// like one: by its length, or by a digit.
func (x *exchange) named(ctx context.Context, word string, topical []approval.Request) (t target, ok bool, err error) {
	t, ok = parseCode(word)
	if !ok || slices.ContainsFunc(topical, func(r approval.Request) bool { return strings.HasPrefix(r.ID, t.id) }) {
		return t, ok, nil
	}
	long, digit := len(t.id) >= 8, strings.ContainsAny(t.id, "234567")
	if !long && !digit {
		return t, false, nil
	}
	_, err = x.gate.Request(ctx, x.caller, t.id)
	if certain := x.Pressed || long && digit; errors.Is(err, approval.ErrNotFound) && !certain {
		return t, false, nil
	}
	return t, true, err
}

// unread says why the sender cannot have read what they approve, if that is so.
func (x *exchange) unread(ctx context.Context, t target) (objection string, err error) {
	r, err := x.gate.Request(ctx, x.caller, t.id)
	switch {
	case err != nil:
		return "", err
	case r.State != approval.Pending || r.Revision != t.revision || !slices.Contains(r.Assignees, x.name()):
		return "", nil // this is the gate's to refuse, and to record
	case x.cards.Layout(&r, x.traits, "").Cut:
		return x.locale.Text("card.cut", r.ShortID()), nil
	case x.Pressed:
		return "", nil
	}
	seen, err := x.seen(ctx, r.ID)
	if err != nil || slices.ContainsFunc(seen, func(p store.Post) bool { return p.Revision == r.Revision }) {
		return "", err
	}
	lane := store.Lane{Subject: r.ID, Channel: x.Name(), Recipient: toPerson + x.name()}
	return x.locale.Text("chat.unseen", card.Code(&r, r.Revision)), x.gate.Enqueue(ctx, lane, store.Announce)
}

// topical returns the requests that the sender may have in mind: those posted
// to them or where they write, and those put to them in the channel's other
// rooms, whose cards WeCom shows in the very same conversation.
//
// One that they have settled themselves is not among them, unless that was
// moments ago: a ~~y sent twice must not approve the agent's next call.
func (x *exchange) topical(ctx context.Context) (requests []approval.Request, err error) {
	const most = 100
	if x.Pressed {
		return nil, nil
	}
	places := []string{toPerson + x.name(), toRoom + x.Room}
	for _, route := range x.routes {
		for _, room := range route.To {
			places = append(places, toRoom+room)
		}
	}
	known := map[string]bool{}
	for i, place := range places {
		ids, err := x.store.Topical(ctx, x.Name(), place, x.At.Add(-afterthought), most)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			if known[id] {
				continue
			}
			known[id] = true
			r, err := x.gate.Request(ctx, x.caller, id)
			if errors.Is(err, approval.ErrNotFound) { // a notice
				continue
			} else if err != nil {
				return nil, err
			}
			theirs := i < 2 || slices.Contains(r.Asked, x.name()) || slices.Contains(r.Assignees, x.name())
			done := r.DecidedBy == x.name() && x.At.Sub(r.DecidedAt) > haste
			if theirs && !done || len(ids) == most { // a full list may hide any number more
				requests = append(requests, r)
			}
		}
	}
	return requests, nil
}

// seen returns the cards of a request that the sender could have read before they wrote.
func (x *exchange) seen(ctx context.Context, id string) ([]store.Post, error) {
	posts, err := x.store.Posts(ctx, id)
	return slices.DeleteFunc(posts, func(p store.Post) bool {
		theirs := p.Recipient == toPerson+x.name() || p.Recipient == toRoom+x.Room
		return p.Channel != x.Name() || !theirs || p.Ref == "" || p.At.After(x.At.Add(skew))
	}), err
}

// infer returns the one thing that a reply without a code can mean, if there is just one.
func (x *exchange) infer(ctx context.Context, topical []approval.Request) (t target, ok bool, err error) {
	if x.ReplyTo != "" {
		p, err := x.store.PostByRef(ctx, x.Name(), x.ReplyTo)
		if errors.Is(err, store.ErrNotFound) {
			return t, false, nil
		}
		return target{p.Subject, p.Revision}, err == nil, err
	}
	if len(topical) != 1 {
		return t, false, nil
	}
	seen, err := x.seen(ctx, topical[0].ID)
	if len(seen) == 0 || slices.ContainsFunc(seen, func(p store.Post) bool { return p.Revision != seen[0].Revision }) {
		return t, false, err
	}
	return target{seen[0].Subject, seen[0].Revision}, true, nil
}
