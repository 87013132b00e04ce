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
	"github.com/fermata-gate/fermata/internal/core/wire"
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
func (j *job) send(ctx context.Context, to Address, c Card) (ref string, err error) {
	ref, err = j.service.Send(ctx, to, c)
	j.reached = j.reached || err == nil
	return ref, err
}

// keepCards brings the lane's cards up to date, and then tells its news.
func (j *job) keepCards(ctx context.Context, r *approval.Request, posts []store.Post) error {
	l := j.layOut(r, j.traits, j.gate.PublicURL())
	current := store.Post{Lane: j.Lane, Round: r.Revision, Revision: r.Revision}
	var failed error // a card that someone deleted must not hold up the news
	var stale bool
	for _, p := range posts {
		card := l.card
		if p.Revision != r.Revision {
			// Another call must never appear under a finger that is about to press.
			card = Card{Title: j.title(r, p.Revision), Status: j.locale.Text("card.replaced", code(r, r.Revision)), Request: r}
		}
		switch err := j.rewrite(ctx, &p, card); {
		case errors.Is(err, errors.ErrUnsupported):
			stale = stale || p.Revision == r.Revision && p.Shows != card.digest() && !j.traits.Fleeting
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
	brief := j.brief(r, j.gate.PublicURL())
	brief.Key, brief.Follows, brief.Call = j.key(l.card.digest()), current.Ref, gist(r)
	if news {
		brief.Title = j.headline(brief.Title)
	}
	if _, err := j.send(ctx, to, brief); err != nil {
		return err
	}
	if stale { // so that a refresh does not say it all again
		current.Shows = l.card.digest()
		j.keep(current)
	}
	return failed
}

// rewrite makes a post show a card, unless it already does.
func (j *job) rewrite(ctx context.Context, p *store.Post, c Card) error {
	if p.Ref == "" || p.Shows == c.digest() && p.Facts == c.factsDigest() {
		return nil
	}
	updater, ok := j.service.(Updater)
	if !ok {
		return errors.ErrUnsupported
	}
	if err := updater.Update(ctx, p.Ref, c); err != nil {
		return err
	}
	p.Shows, p.Facts, j.reached = c.digest(), c.factsDigest(), true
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
		return waits && r.Deadline.Equal(j.Then.Deadline) && !slices.Contains(voters(r), strings.TrimPrefix(j.Recipient, toPerson))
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
func (j *job) sendCard(ctx context.Context, to Address, l layout, p store.Post) error {
	for i, c := range append(l.ahead, l.card) {
		if i < min(p.Ahead, len(l.ahead)) {
			continue
		}
		c.Key = wire.Digest(j.Subject, j.Lane.Channel, j.Recipient, strconv.Itoa(p.Revision), strconv.Itoa(i))[:32]
		ref, err := j.send(ctx, to, c)
		if err != nil {
			return err
		}
		if i < len(l.ahead) {
			p.Ahead = i + 1
		} else {
			p.Ref, p.At, p.Shows, p.Facts = ref, j.store.Now(), c.digest(), c.factsDigest()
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
	_, err = j.send(ctx, to, Card{
		Key: j.key(""), Title: Clip(redact.Line(j.locale.Say(j.Notice.Title), 140), 140),
		Facts: Clip(strings.Join(lines, "\n"), max(j.traits.Facts, j.traits.Part)),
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
		_, err = j.send(ctx, Address{}, Card{Key: j.key(""), Event: body})
	}
	return err
}
