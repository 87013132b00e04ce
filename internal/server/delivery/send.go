package delivery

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
	"github.com/fermata-gate/fermata/internal/server/delivery/card"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// run does what is left to do of a delivery. Cards show the request as it is
// now, so their order does not matter and a late one is never out of date.
func (j *job) run(ctx context.Context) error {
	if j.traits.Events {
		return j.sendEvent(ctx)
	} else if j.Notice != nil {
		return j.sendNotice(ctx)
	}
	r, version, err := j.gate.Showable(ctx, j.Subject, nil)
	if err != nil {
		return err
	}
	j.Version = version
	posts, err := j.store.Posts(ctx, j.Subject)
	if err != nil {
		return err
	}
	posts = slices.DeleteFunc(posts, func(p store.Post) bool { return p.Lane != j.Lane })
	if j.Recipient == toForm {
		return j.keepForm(ctx, &r, posts)
	}
	return j.keepCards(ctx, &r, posts)
}

// key identifies one of the delivery's messages across attempts.
func (j *job) key(which string) string {
	return wire.Digest(j.Subject, j.Lane.Channel, j.Recipient, string(j.Purpose), strconv.FormatInt(j.Position, 10), which)[:32]
}

// keep has a post saved with the attempt, however that ends.
func (j *job) keep(p store.Post) {
	j.Posts = append(slices.DeleteFunc(j.Posts, func(q store.Post) bool { return q.Round == p.Round }), p)
}

// send is the service's Send, noting that it worked.
func (j *job) send(ctx context.Context, to channel.Address, c channel.Card) (ref string, err error) {
	ref, err = j.service.Send(ctx, to, c)
	j.reached = j.reached || err == nil
	return ref, err
}

// keepCards brings the lane's cards up to date, and then tells its news.
func (j *job) keepCards(ctx context.Context, r *approval.Request, posts []store.Post) error {
	l := j.cards.Layout(r, j.traits, j.gate.PublicURL())
	current := store.Post{Lane: j.Lane, Round: r.Revision, Revision: r.Revision}
	var failed error // a card that someone deleted must not hold up the news
	var stale bool
	for _, p := range posts {
		c := l.Card
		if p.Revision != r.Revision {
			// Another call must never appear under a finger that is about to press.
			c = channel.Card{Title: j.cards.Title(r, p.Revision), Status: j.locale.Text("card.replaced", card.Code(r, r.Revision)), Request: r}
		}
		switch err := j.rewrite(ctx, &p, c); {
		case errors.Is(err, errors.ErrUnsupported):
			stale = stale || p.Revision == r.Revision && p.Shows != card.Digest(c) && !j.traits.Fleeting
		case err != nil:
			failed = err
		}
		if p.Revision == r.Revision {
			current = p
		}
	}
	// An attempt whose reply was lost may have raised an alarm, which must be ended.
	if j.traits.Pages && current.Ref == "" && j.Attempts > 1 {
		stale = true
	}
	news := j.isNews(r)
	if !news && !stale {
		return failed
	}
	to, err := j.address(ctx, r)
	if errors.Is(err, errNoAccount) {
		return failed
	} else if err != nil {
		return err
	}
	if current.Ref == "" && r.State == approval.Pending {
		return cmp.Or(j.sendCard(ctx, to, l, current), failed)
	}
	brief := j.cards.Brief(r, j.gate.PublicURL())
	brief.Key, brief.Follows, brief.Call = j.key(card.Digest(l.Card)), current.Ref, view.Title(&r.Call)
	if news {
		brief.Title = j.headline(brief.Title)
	}
	if _, err := j.send(ctx, to, brief); err != nil {
		return err
	}
	if stale { // so that a refresh does not say it all again
		current.Shows = card.Digest(l.Card)
		j.keep(current)
	}
	return failed
}

// rewrite makes a post show a card, unless it already does.
func (j *job) rewrite(ctx context.Context, p *store.Post, c channel.Card) error {
	if p.Ref == "" || p.Shows == card.Digest(c) && p.Facts == card.FactsDigest(c) {
		return nil
	}
	updater, ok := j.service.(channel.Updater)
	if !ok {
		return errors.ErrUnsupported
	}
	if err := updater.Update(ctx, p.Ref, c); err != nil {
		return err
	}
	p.Shows, p.Facts, j.reached = card.Digest(c), card.FactsDigest(c), true
	j.keep(*p)
	return nil
}

// isNews reports whether the delivery still has something to tell.
func (j *job) isNews(r *approval.Request) bool {
	waits := r.State == approval.Pending
	switch {
	case j.Purpose == store.Refresh:
		return false
	case j.Then == nil: // someone asked to see the card
		return waits
	case j.Purpose == store.Remind:
		return waits && r.Deadline.Equal(j.Then.Deadline) && !slices.Contains(card.Voters(r), strings.TrimPrefix(j.Recipient, toPerson))
	}
	return waits == (j.Then.State == approval.Pending)
}

func (j *job) headline(title string) string {
	switch {
	case j.Purpose == store.Remind:
		return j.locale.Text("card.reminder", title)
	case j.Event == approval.EventEscalated:
		return j.locale.Text("card.escalated", title)
	case j.Event == approval.EventHandedOver:
		return j.locale.Text("card.handed", title)
	}
	return title
}

// sendCard sends the buttons last, so that none appears before the whole call has.
func (j *job) sendCard(ctx context.Context, to channel.Address, l card.Layout, p store.Post) error {
	for i, c := range append(l.Ahead, l.Card) {
		if i < min(p.Ahead, len(l.Ahead)) {
			continue
		}
		c.Key = wire.Digest(j.Subject, j.Lane.Channel, j.Recipient, strconv.Itoa(p.Revision), strconv.Itoa(i))[:32]
		ref, err := j.send(ctx, to, c)
		if err != nil {
			return err
		}
		if i < len(l.Ahead) {
			p.Ahead = i + 1
		} else {
			p.Ref, p.At, p.Shows, p.Facts = ref, j.store.Now(), card.Digest(c), card.FactsDigest(c)
			j.Recovered = true // also from an earlier delivery's failure
		}
		j.keep(p)
	}
	return nil
}

func (j *job) sendNotice(ctx context.Context) error {
	to, err := j.address(ctx, nil)
	if errors.Is(err, errNoAccount) {
		return nil
	} else if err != nil {
		return err
	}
	var lines []string
	for _, m := range j.Notice.Lines {
		lines = append(lines, redact.Line(j.locale.Say(m), 300))
	}
	_, err = j.send(ctx, to, channel.Card{
		Key: j.key(""), Title: channel.Clip(redact.Line(j.locale.Say(j.Notice.Title), 140), 140),
		Facts: channel.Clip(strings.Join(lines, "\n"), max(j.traits.Facts, j.traits.Part)),
		Link:  j.gate.PublicURL() + j.Notice.Path, LinkLabel: j.locale.Text("card.open"),
	})
	return err
}

// An event is the body that a program receives.
type event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
	URL       string    `json:"url,omitempty"`
	// Event is the entry of the audit log.
	Event json.RawMessage `json:"event,omitzero"`
}

// maxEvent is the size past which a body goes without the call's bulk.
const maxEvent = 64 << 10

func (j *job) sendEvent(ctx context.Context) error {
	entries, err := j.store.Entries(ctx, j.Position-1, 1)
	if err != nil || len(entries) == 0 {
		return err
	}
	e := event{Type: j.Event, Timestamp: j.Since, Event: entries[0].Line}
	var r approval.Request
	if j.Notice != nil {
		e.Data, e.URL = j.Notice, j.gate.PublicURL()+j.Notice.Path
	} else if r, _, err = j.gate.Showable(ctx, j.Subject, j.Then); err != nil {
		return err
	} else {
		e.Data, e.URL = &r, j.gate.PublicURL()+"/requests/"+r.ID
	}
	body, err := wire.Marshal(e)
	if len(body) > maxEvent {
		r.Abridged, r.Parameters, r.ContextWindow, r.Edits, r.Result = true, []byte("{}"), approval.ContextWindow{}, nil, nil
		body, err = wire.Marshal(e)
	}
	if err == nil {
		_, err = j.send(ctx, channel.Address{}, channel.Card{Key: j.key(""), Event: body})
	}
	return err
}
