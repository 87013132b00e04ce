// Package send carries out a delivery: it sends and updates a request's cards, or
// sends a notice, or posts an event to a program.
package send

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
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
	"github.com/fermata-gate/fermata/internal/server/settings"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Requests is what sending needs of the gate.
type Requests interface {
	Showable(ctx context.Context, c gate.Caller, id string, then *store.Progress) (r approval.Request, version int64, err error)
	PublicURL() string
}

// A Sender sends on one channel.
type Sender struct {
	Channel  *channel.Channel
	Accounts *account.Directory
	Requests Requests
	Store    *store.Store
}

// Send does what is left to do of a delivery. Cards show the request as it is
// now, so their order does not matter and a late one is never out of date.
func (s *Sender) Send(ctx context.Context, a *queue.Attempt) error {
	if s.Channel.Traits.Events {
		return s.sendEvent(ctx, a)
	} else if a.Notice != nil {
		return s.sendNotice(ctx, a)
	}
	r, version, err := s.Requests.Showable(ctx, gate.System, a.Subject, nil)
	if err != nil {
		return err
	}
	a.Version = version
	posts, err := s.Store.LanePosts(ctx, a.Lane)
	if err != nil {
		return err
	}
	return s.updateCards(ctx, a, &r, posts)
}

// key identifies one of the delivery's messages across attempts.
func key(a *queue.Attempt, which string) string {
	return wire.Digest(a.Subject, a.Channel, a.Recipient, string(a.Purpose), strconv.FormatInt(a.Position, 10), which)[:32]
}

// send is the service's Send, noting that it worked.
func (s *Sender) send(ctx context.Context, a *queue.Attempt, to channel.Address, c channel.Card) (ref string, err error) {
	ref, err = s.Channel.Service.Send(ctx, to, c)
	a.Reached = a.Reached || err == nil
	return ref, err
}

// updateCards brings the lane's cards up to date, and then sends any news that the delivery has.
func (s *Sender) updateCards(ctx context.Context, a *queue.Attempt, r *approval.Request, posts []store.Post) error {
	l := card.For(s.Channel).Layout(r, s.Channel.Traits, s.Requests.PublicURL())
	current := store.Post{Lane: a.Lane, Round: r.Revision, Revision: r.Revision}
	var failed error // a card that someone deleted must not hold up the news
	var stale bool
	for _, p := range posts {
		c := l.Card
		if p.Revision != r.Revision {
			// An old card never shows the edited call: someone may be about to press its button.
			c = channel.Card{Title: card.For(s.Channel).Title(r, p.Revision), Status: s.Channel.Locale.Text("card.replaced", card.Code(r, r.Revision)), Request: r}
		}
		switch err := s.rewrite(ctx, a, &p, c); {
		case errors.Is(err, errors.ErrUnsupported):
			stale = stale || p.Revision == r.Revision && p.Shows != card.Digest(c) && !s.Channel.Traits.Ephemeral
		case err != nil:
			failed = err
		}
		if p.Revision == r.Revision {
			current = p
		}
	}
	// An attempt whose reply was lost may have paged someone, and that page must be resolved.
	if s.Channel.Traits.Pages && current.Ref == "" && a.Attempts > 1 {
		stale = true
	}
	news := isNews(a, r)
	if !news && !stale {
		return failed
	}
	to, err := s.address(ctx, a, r)
	if errors.Is(err, account.ErrNone) {
		return failed
	} else if err != nil {
		return err
	}
	if current.Ref == "" && r.State == approval.Pending {
		return cmp.Or(s.sendCard(ctx, a, to, l, current), failed)
	}
	brief := card.For(s.Channel).Brief(r, s.Requests.PublicURL())
	brief.Key, brief.Follows, brief.Call = key(a, card.Digest(l.Card)), current.Ref, view.Title(&r.Call)
	if news {
		brief.Title = s.headline(a, brief.Title)
	}
	if _, err := s.send(ctx, a, to, brief); err != nil {
		return err
	}
	if stale { // so that a refresh does not say it all again
		current.Shows = card.Digest(l.Card)
		a.Save(current)
	}
	return failed
}

// rewrite makes a post show a card, unless it already does.
func (s *Sender) rewrite(ctx context.Context, a *queue.Attempt, p *store.Post, c channel.Card) error {
	if p.Ref == "" || p.Shows == card.Digest(c) && p.Facts == card.FactsDigest(c) {
		return nil
	}
	updater, ok := s.Channel.Service.(channel.Updater)
	if !ok {
		return errors.ErrUnsupported
	}
	if err := updater.Update(ctx, p.Ref, c); err != nil {
		return err
	}
	p.Shows, p.Facts, a.Reached = card.Digest(c), card.FactsDigest(c), true
	a.Save(*p)
	return nil
}

// isNews reports whether the delivery still has something to tell.
func isNews(a *queue.Attempt, r *approval.Request) bool {
	waits := r.State == approval.Pending
	switch {
	case a.Purpose == store.Refresh:
		return false
	case a.Progress == nil: // someone asked to see the card
		return waits
	case a.Purpose == store.Remind:
		return waits && r.Deadline.Equal(a.Progress.Deadline) && !slices.Contains(card.Voters(r), strings.TrimPrefix(a.Recipient, route.Person))
	}
	return waits == (a.Progress.State == approval.Pending)
}

func (s *Sender) headline(a *queue.Attempt, title string) string {
	switch {
	case a.Purpose == store.Remind:
		return s.Channel.Locale.Text("card.reminder", title)
	case a.Event == approval.EventEscalated:
		return s.Channel.Locale.Text("card.escalated", title)
	case a.Event == approval.EventHandedOver:
		return s.Channel.Locale.Text("card.handed", title)
	}
	return title
}

// sendCard sends the buttons last, so that nobody can approve before the whole call has arrived.
func (s *Sender) sendCard(ctx context.Context, a *queue.Attempt, to channel.Address, l card.Layout, p store.Post) error {
	for i, c := range append(l.Ahead, l.Card) {
		if i < min(p.Ahead, len(l.Ahead)) {
			continue
		}
		c.Key = wire.Digest(a.Subject, a.Channel, a.Recipient, strconv.Itoa(p.Revision), strconv.Itoa(i))[:32]
		ref, err := s.send(ctx, a, to, c)
		if err != nil {
			return err
		}
		if i < len(l.Ahead) {
			p.Ahead = i + 1
		} else {
			p.Ref, p.At, p.Shows, p.Facts = ref, s.Store.Now(), card.Digest(c), card.FactsDigest(c)
			a.Recovered = true // also from an earlier delivery's failure
		}
		a.Save(p)
	}
	return nil
}

func (s *Sender) sendNotice(ctx context.Context, a *queue.Attempt) error {
	to, err := s.address(ctx, a, nil)
	if errors.Is(err, account.ErrNone) {
		return nil
	} else if err != nil {
		return err
	}
	var lines []string
	for _, m := range a.Notice.Lines {
		lines = append(lines, redact.Line(s.Channel.Locale.Say(m), 300))
	}
	_, err = s.send(ctx, a, to, channel.Card{
		Key: key(a, ""), Title: redact.Clip(redact.Line(s.Channel.Locale.Say(a.Notice.Title), 140), 140),
		Facts: redact.Clip(strings.Join(lines, "\n"), max(s.Channel.Traits.Facts, s.Channel.Traits.Part)),
		Link:  s.Requests.PublicURL() + a.Notice.Path, LinkLabel: s.Channel.Locale.Text("card.open"),
	})
	return err
}

// An Event is the body that a program receives.
type Event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
	URL       string    `json:"url,omitempty"`
	// Event is the entry of the audit log.
	Event json.RawMessage `json:"event,omitzero"`
}

// maxEvent is the size past which a body leaves out the call's parameters, context and result.
const maxEvent = 64 << 10

func (s *Sender) sendEvent(ctx context.Context, a *queue.Attempt) error {
	entries, err := s.Store.Entries(ctx, a.Position-1, 1)
	if err != nil || len(entries) == 0 || entries[0].Position != a.Position { // it has been archived
		return err
	}
	e := Event{Type: a.Event, Timestamp: a.Since, Event: entries[0].Line}
	var r approval.Request
	if a.Notice != nil {
		e.Data, e.URL = a.Notice, s.Requests.PublicURL()+a.Notice.Path
	} else if r, _, err = s.Requests.Showable(ctx, gate.System, a.Subject, a.Progress); err != nil {
		return err
	} else {
		e.Data, e.URL = &r, s.Requests.PublicURL()+"/requests/"+r.ID
	}
	body, err := wire.Marshal(e)
	if len(body) > maxEvent {
		r.Abridged, r.Parameters, r.ContextWindow, r.Edits, r.Result = true, []byte("{}"), approval.ContextWindow{}, nil, nil
		body, err = wire.Marshal(e)
	}
	if err == nil {
		_, err = s.send(ctx, a, channel.Address{}, channel.Card{Key: key(a, ""), Event: body})
	}
	return err
}

// address resolves the attempt's recipient. If no room gets news of r and none of
// its assignees has an account, the first assignee's delivery fails, so that it shows once.
func (s *Sender) address(ctx context.Context, a *queue.Attempt, r *approval.Request) (channel.Address, error) {
	name, personal := strings.CutPrefix(a.Recipient, route.Person)
	if !personal {
		return channel.Address{Room: strings.TrimPrefix(a.Recipient, route.Room)}, nil
	}
	id, err := s.Accounts.Of(ctx, name)
	if !errors.Is(err, account.ErrNone) || r == nil || a.Purpose != store.Announce || slices.Index(r.Assignees, name) != 0 {
		return channel.Address{Account: id}, err
	}
	toRooms := func(rt settings.Route) bool {
		return len(rt.Rooms(r.Teams)) > 0 && rt.Takes(r.RiskLevel, r.Rule, r.Teams)
	}
	if slices.ContainsFunc(s.Channel.Routes, toRooms) {
		return channel.Address{}, account.ErrNone
	}
	if others, err := s.Accounts.OfAll(ctx, r.Assignees[1:]); err != nil || len(others) > 0 {
		return channel.Address{}, cmp.Or(err, account.ErrNone)
	}
	return channel.Address{}, s.Accounts.Unreachable(r.Assignees...)
}
