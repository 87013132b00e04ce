package delivery

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/gate"
	"github.com/fermata-gate/fermata/internal/redact"
	"github.com/fermata-gate/fermata/internal/store"
	"github.com/fermata-gate/fermata/internal/wire"
)

const (
	// freshness is less than memory, so a message is too old before it is forgotten.
	freshness = 24 * time.Hour
	// afterthought is how long a person may still be answering a card that has ended.
	afterthought = 10 * time.Minute
	// skew allows for a service's clock, and for its whole seconds.
	skew = 2 * time.Second
)

// Take implements [Inbox].
func (d *desk) Take(ctx context.Context, m Message) (string, error) {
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
	x := &exchange{desk: d, Message: m, private: m.Pressed}
	answer, err := x.handle(ctx, v, rest)
	if err != nil {
		answer = d.refusal(err)
	}
	if m.Toast || answer == "" {
		return answer, nil
	}
	to := Address{Room: m.Room}
	if x.private || m.Room == "" {
		to = Address{Account: m.From}
	}
	d.reply(to, Card{Key: wire.Digest("answer", m.From, m.ID)[:32], Facts: Clip(answer, d.traits.Part), Link: x.link, LinkLabel: d.locale.Text("card.open")})
	return "", nil
}

// reply sends an answer soon, once. What it tells of is on record already.
func (d *desk) reply(to Address, c Card) {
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
	Message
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
	case v == help, v == link && word == "":
		return say("chat.help"), nil
	case (v == link || v == signIn) && x.Room != "":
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
		return r.State != approval.Pending || !slices.Contains(r.Assignees, x.name()) || slices.Contains(voters(&r), x.name())
	})
	if len(requests) == 0 {
		return x.locale.Text("chat.none")
	}
	lines := []string{x.locale.Text("chat.pending")}
	for _, r := range requests[:min(len(requests), most)] {
		lines = append(lines, code(&r, r.Revision)+" "+gist(&r))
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
	t, named := parseCode(word)
	if i := slices.IndexFunc(topical, func(r approval.Request) bool { return strings.HasPrefix(r.ID, t.id) }); named && i < 0 {
		// "this" could be a code too. One that is not in this conversation must be whole.
		_, err := x.gate.Request(ctx, x.caller, t.id)
		if named = len(t.id) >= 8 && !errors.Is(err, approval.ErrNotFound); !named && (x.Pressed || len(t.id) >= 8 && strings.ContainsAny(t.id, "234567")) {
			return "", approval.ErrNotFound.Errorf("there is no request %s", t.id)
		}
	}
	if !named {
		reason = rest
	}
	if choice == approval.Approve && reason != "" {
		return say("chat.conditional"), nil
	}
	if !named {
		if t, named, err = x.infer(ctx, topical); !named || err != nil {
			return say("chat.which") + "\n" + x.listing(topical), err
		}
	}
	r, err := x.gate.Request(ctx, x.caller, t.id)
	if err != nil {
		return "", err
	}
	// Any other approval is the gate's to refuse, and to record.
	if choice == approval.Approve && r.State == approval.Pending && r.Revision == t.revision && slices.Contains(r.Assignees, x.name()) {
		if x.layOut(&r, x.traits, "").cut {
			return say("card.cut", r.ShortID()), nil
		}
		if seen, err := x.seen(ctx, r.ID); err != nil {
			return "", err
		} else if !x.Pressed && !slices.ContainsFunc(seen, func(p store.Post) bool { return p.Revision == r.Revision }) {
			lane := store.Lane{Subject: r.ID, Channel: x.Name(), Recipient: toPerson + x.name()}
			return say("chat.unseen", code(&r, r.Revision)), x.gate.Enqueue(ctx, lane, store.Announce)
		}
	}
	if x.store.Now().Sub(x.At) > freshness {
		return say("chat.old"), nil
	}
	if r, err = x.gate.Decide(ctx, x.caller, r.ID, approval.Decision{Decision: choice, Reason: reason, Revision: t.revision}); err != nil {
		return "", err
	}
	if x.Pressed && !x.Toast { // the card itself will say
		return "", nil
	}
	return say("chat.done", code(&r, r.Revision), x.status(&r)), nil
}

// topical returns the requests that the sender may have in mind. One that they
// have settled themselves is not among them.
func (x *exchange) topical(ctx context.Context) (requests []approval.Request, err error) {
	if x.Pressed {
		return nil, nil
	}
	var ids []string
	for _, recipient := range []string{toPerson + x.name(), toRoom + x.Room} {
		more, err := x.store.Topical(ctx, x.Name(), recipient, x.At.Add(-afterthought), 100)
		if err != nil {
			return nil, err
		}
		ids = append(ids, more...)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		r, err := x.gate.Request(ctx, x.caller, id)
		switch {
		case errors.Is(err, approval.ErrNotFound): // a notice
		case err != nil:
			return nil, err
		case r.DecidedBy != x.name() || len(ids) >= 100:
			requests = append(requests, r)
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
