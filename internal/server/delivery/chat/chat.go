// Package chat turns what people write and press in a chat into calls to the gate.
package chat

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/delivery/account"
	"github.com/fermata-gate/fermata/internal/server/delivery/card"
	"github.com/fermata-gate/fermata/internal/server/delivery/queue"
	"github.com/fermata-gate/fermata/internal/server/delivery/route"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	// maxAge is shorter than [queue.Retention], so a message is too old to act on before its id is forgotten.
	maxAge = 24 * time.Hour
	// lateReplyWindow is how long after a request has ended someone may still be answering its card.
	lateReplyWindow = 10 * time.Minute
	// repeatWindow is how long after an answer another one may be the same answer, sent twice.
	repeatWindow = 10 * time.Second
	// clockSkew allows for a service's clock, and for times that it rounds to seconds.
	clockSkew = 2 * time.Second
)

// A Handler handles the messages of one channel.
type Handler struct {
	// Idle receives channels, each of which is closed once no reply waits to be sent.
	Idle chan chan struct{}

	channel  *channel.Channel
	accounts *account.Directory
	gate     *gate.Gate
	store    *store.Store
	log      *slog.Logger
	// replies are sent in the background, because a service waits for its callback to return.
	replies chan reply
}

type reply struct {
	to   channel.Address
	card channel.Card
}

// NewHandler returns a handler. Its replies go out while [Handler.SendReplies] runs.
func NewHandler(c *channel.Channel, accounts *account.Directory, g *gate.Gate, s *store.Store, log *slog.Logger) *Handler {
	return &Handler{channel: c, accounts: accounts, gate: g, store: s, log: log, replies: make(chan reply, 256), Idle: make(chan chan struct{})}
}

// Take actions on a message, once. It returns the answer if the message asks for a toast, and otherwise sends it.
func (h *Handler) Take(ctx context.Context, m channel.Message) (string, error) {
	v, rest := parse(m.Text)
	if v == notACommand || m.ID == "" || m.From == "" {
		return "", nil
	}
	if m.At.Unix() <= 0 {
		m.At = h.store.Now()
	}
	ctx, cancel := h.channel.WithTimeout(ctx)
	defer cancel()
	// The message is marked as handled first. A crash then loses it, which its sender
	// notices. In the other order, a redelivered ~~y could approve another request.
	first, err := h.accounts.Identity.PutMemoOnce(ctx, gate.System, wire.Digest("message", h.channel.Name, m.From, m.ID), "", queue.Retention)
	if !first || err != nil {
		return "", err
	}
	c := &command{Message: m, private: m.Pressed}
	answer, err := h.handle(ctx, c, v, rest)
	if err != nil {
		answer = h.refusal(err)
	}
	if m.Toast || answer == "" {
		return answer, nil
	}
	to := channel.Address{Room: m.Room}
	if c.private || m.Room == "" {
		to = channel.Address{Account: m.From}
	}
	select {
	case h.replies <- reply{to, channel.Card{
		Key: wire.Digest("answer", m.From, m.ID)[:32], Facts: redact.Clip(answer, h.channel.Traits.Part),
		Link: c.link, LinkLabel: h.channel.Locale.Text("card.open"),
	}}:
	default: // a flood of messages goes unanswered
	}
	return "", nil
}

// SendReplies runs until ctx ends. It tries each reply once, since what a reply reports is already on record.
func (h *Handler) SendReplies(ctx context.Context) {
	for ctx.Err() == nil {
		idle := h.Idle
		if len(h.replies) > 0 {
			idle = nil
		}
		select {
		case <-ctx.Done():
		case done := <-idle:
			close(done)
		case r := <-h.replies:
			sending, cancel := h.channel.WithTimeout(ctx)
			if _, err := h.channel.Service.Send(sending, r.to, r.card); err != nil && ctx.Err() == nil {
				h.log.Warn("cannot answer a message", "channel", h.channel.Name, "error", h.channel.Explain(err))
			}
			cancel()
		}
	}
}

// TestMemo names the memo that says which account answered a test of a channel.
func TestMemo(channelName, testID string) string {
	return wire.Digest("channel test", channelName, testID)
}

func (h *Handler) refusal(err error) string {
	p, key := approval.AsProblem(err), "chat.refused"
	switch p.Code {
	case approval.ErrExpired:
		key = "chat.expired"
	case approval.ErrAlreadyDecided:
		key = "chat.decided"
	case approval.ErrForbidden:
		key = "chat.forbidden"
	case approval.ErrUnavailable:
		h.log.Error("cannot act on a message", "channel", h.channel.Name, "error", h.channel.Explain(err))
	}
	return h.channel.Locale.Text(key, redact.Line(p.Detail, 300))
}

// A command is one message being handled.
type command struct {
	channel.Message
	caller gate.Caller
	// private sends the answer to the sender alone.
	private bool
	// link goes with the answer.
	link string
}

func (h *Handler) handle(ctx context.Context, c *command, v verb, rest string) (answer string, err error) {
	say := h.channel.Locale.Text
	word, _ := firstWord(rest)
	switch {
	case h.store.Now().Sub(c.At) > maxAge:
		return say("chat.old"), nil
	case v == help, v == link && word == "":
		return say("chat.help"), nil
	case v == link && c.Room != "":
		return say("chat.exposed"), h.accounts.Identity.VoidLinkCode(ctx, gate.System, h.channel.Name, word)
	case v == signIn && c.Room != "":
		return say("chat.direct"), nil
	case v == link:
		a, err := h.accounts.Identity.RedeemLinkCode(ctx, gate.System, h.channel.Name, c.From, word)
		return say("chat.linked", a.Person), err
	case v == test:
		_, err := h.accounts.Identity.PutMemoOnce(ctx, gate.System, TestMemo(h.channel.Name, word), c.From, time.Hour)
		return say("chat.tested"), err
	}
	choice := map[verb]approval.Choice{yes: approval.Approve, no: approval.Reject}[v]
	named, _ := parseCode(word)
	if c.caller, err = h.accounts.IdentifyVoter(ctx, c.From, named.id, choice); errors.Is(err, approval.ErrUnauthenticated) {
		return say("chat.stranger", redact.Line(c.From, 64), h.channel.Name), nil
	} else if err != nil {
		return "", err
	}
	switch v {
	case list:
		c.private = true
		return h.pending(ctx, c)
	case signIn:
		l, err := h.accounts.Identity.SignInLink(ctx, c.caller, approval.LinkOrder{})
		c.link = l.URL
		return say("chat.sign_in"), err
	}
	return h.decide(ctx, c, choice, rest)
}

func (c *command) sender() string { return c.caller.Principal().Name }

func (h *Handler) pending(ctx context.Context, c *command) (string, error) {
	page, err := h.gate.Requests(ctx, c.caller, store.Filter{State: approval.Pending}, gate.Paging{Limit: gate.MaxPage})
	return h.listing(c, page.Items), err
}

// listing names those of some requests that wait for the sender.
func (h *Handler) listing(c *command, requests []approval.Request) string {
	const most = 8
	requests = slices.DeleteFunc(slices.Clone(requests), func(r approval.Request) bool {
		return r.State != approval.Pending || !slices.Contains(card.Awaited(&r), c.sender())
	})
	if len(requests) == 0 {
		return h.channel.Locale.Text("chat.none")
	}
	lines := []string{h.channel.Locale.Text("chat.pending")}
	for _, r := range requests[:min(len(requests), most)] {
		lines = append(lines, card.Code(&r, r.Revision)+" "+view.Title(&r.Call))
	}
	if len(requests) > most {
		lines = append(lines, "…")
	}
	return strings.Join(lines, "\n")
}

// decide is the one way from a reply or a button to a decision.
func (h *Handler) decide(ctx context.Context, c *command, choice approval.Choice, rest string) (string, error) {
	say := h.channel.Locale.Text
	candidates, err := h.candidates(ctx, c)
	if err != nil {
		return "", err
	}
	word, reason := firstWord(rest)
	t, known, err := h.lookUpCode(ctx, c, word, candidates)
	if err != nil {
		return "", err
	} else if !known {
		reason = rest
	}
	if choice == approval.Approve && reason != "" {
		return say("chat.conditional"), nil
	}
	if !known {
		if t, known, err = h.infer(ctx, c, candidates); !known || err != nil {
			for i := 0; err == nil && i < len(candidates); i++ {
				err = h.keepToTeam(ctx, c, &candidates[i])
			}
			return say("chat.which") + "\n" + h.listing(c, candidates), err
		}
	}
	if r, err := h.gate.Request(ctx, c.caller, t.id); err != nil {
		return "", err
	} else if err := h.keepToTeam(ctx, c, &r); err != nil {
		return "", err
	}
	if choice == approval.Approve {
		if objection, err := h.checkRead(ctx, c, t); objection != "" || err != nil {
			return objection, err
		}
	}
	r, err := h.gate.Decide(ctx, c.caller, t.id, approval.Decision{Decision: choice, Reason: reason, Revision: t.revision})
	if err != nil || c.Pressed && !c.Toast { // the updated card is the answer
		return "", err
	}
	return say("chat.done", card.Code(&r, r.Revision), card.For(h.channel).Status(&r)), nil
}

// keepToTeam makes the answer private if it will speak of a team's request in a room that was not sent its card.
func (h *Handler) keepToTeam(ctx context.Context, c *command, r *approval.Request) error {
	if c.private || c.Room == "" || len(r.Teams) == 0 {
		return nil
	}
	posts, err := h.store.LanePosts(ctx, store.Lane{Subject: r.ID, Channel: h.channel.Name, Recipient: route.Room + c.Room})
	c.private = len(posts) == 0
	return err
}

// lookUpCode returns the target that a word is the code of, if it is one. "this" or
// "ipv6" could be a code too, so outside this conversation a word must look
// like one: by its length, or by a digit.
func (h *Handler) lookUpCode(ctx context.Context, c *command, word string, candidates []approval.Request) (t target, ok bool, err error) {
	t, ok = parseCode(word)
	if !ok || slices.ContainsFunc(candidates, func(r approval.Request) bool { return strings.HasPrefix(r.ID, t.id) }) {
		return t, ok, nil
	}
	long, digit := len(t.id) >= 8, strings.ContainsAny(t.id, "234567")
	if !long && !digit {
		return t, false, nil
	}
	_, err = h.gate.Request(ctx, c.caller, t.id)
	if certain := c.Pressed || long && digit; errors.Is(err, approval.ErrNotFound) && !certain {
		return t, false, nil
	}
	return t, true, err
}

// checkRead says why the sender cannot have read what they approve, if that is so.
func (h *Handler) checkRead(ctx context.Context, c *command, t target) (objection string, err error) {
	r, err := h.gate.Request(ctx, c.caller, t.id)
	switch {
	case err != nil:
		return "", err
	case r.State != approval.Pending || r.Revision != t.revision || !slices.Contains(r.Assignees, c.sender()):
		return "", nil // the gate will refuse this, and log it
	case card.For(h.channel).Layout(&r, h.channel.Traits, "").Cut:
		return h.channel.Locale.Text("card.cut", r.ShortID()), nil
	case c.Pressed:
		return "", nil
	}
	seen, err := h.cardsSeen(ctx, c, r.ID)
	if err != nil || slices.ContainsFunc(seen, func(p store.Post) bool { return p.Revision == r.Revision }) {
		return "", err
	}
	lane := store.Lane{Subject: r.ID, Channel: h.channel.Name, Recipient: route.Person + c.sender()}
	return h.channel.Locale.Text("chat.unseen", card.Code(&r, r.Revision)), h.store.QueueNow(ctx, lane, store.Announce)
}

// candidates returns the requests that the sender may have in mind: those posted
// to them or where they write, and those put to them in the channel's other
// rooms, whose cards WeCom shows in the very same conversation.
//
// One that they have settled themselves is not among them, unless that was
// moments ago: a ~~y sent twice must not approve the agent's next call.
func (h *Handler) candidates(ctx context.Context, c *command) (requests []approval.Request, err error) {
	const most = 100
	if c.Pressed {
		return nil, nil
	}
	places := []string{route.Person + c.sender(), route.Room + c.Room}
	for _, rt := range h.channel.Routes {
		for _, room := range rt.To {
			places = append(places, route.Room+room)
		}
	}
	known := map[string]bool{}
	for i, place := range places {
		ids, err := h.store.RecentSubjects(ctx, h.channel.Name, place, c.At.Add(-lateReplyWindow), most)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			if known[id] {
				continue
			}
			known[id] = true
			r, err := h.gate.Request(ctx, c.caller, id)
			if errors.Is(err, approval.ErrNotFound) { // a notice
				continue
			} else if err != nil {
				return nil, err
			}
			theirs := i < 2 || slices.Contains(r.Asked, c.sender()) || slices.Contains(r.Assignees, c.sender())
			done := r.DecidedBy == c.sender() && c.At.Sub(r.DecidedAt) > repeatWindow
			if theirs && !done || len(ids) == most { // a full list may have left some out, so it must stay ambiguous
				requests = append(requests, r)
			}
		}
	}
	return requests, nil
}

// cardsSeen returns the cards of a request that the sender could have read before they wrote.
func (h *Handler) cardsSeen(ctx context.Context, c *command, id string) ([]store.Post, error) {
	posts, err := h.store.Posts(ctx, id)
	return slices.DeleteFunc(posts, func(p store.Post) bool {
		theirs := p.Recipient == route.Person+c.sender() || p.Recipient == route.Room+c.Room
		return p.Channel != h.channel.Name || !theirs || p.Ref == "" || p.At.After(c.At.Add(clockSkew))
	}), err
}

// infer returns the one thing that a reply without a code can mean, if there is just one.
func (h *Handler) infer(ctx context.Context, c *command, candidates []approval.Request) (t target, ok bool, err error) {
	if c.ReplyTo != "" {
		p, err := h.store.PostByRef(ctx, h.channel.Name, c.ReplyTo)
		if errors.Is(err, store.ErrNotFound) {
			return t, false, nil
		}
		return target{p.Subject, p.Revision}, err == nil, err
	}
	if len(candidates) != 1 {
		return t, false, nil
	}
	seen, err := h.cardsSeen(ctx, c, candidates[0].ID)
	if len(seen) == 0 || slices.ContainsFunc(seen, func(p store.Post) bool { return p.Revision != seen[0].Revision }) {
		return t, false, err
	}
	return target{seen[0].Subject, seen[0].Revision}, true, nil
}
