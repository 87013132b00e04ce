// Package route decides who must hear of a change. It is the gate's outbox: it
// adds deliveries to the transaction that makes the change, and sends nothing.
package route

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/notice"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A recipient is Room or Person followed by a name, or Form, or empty for a channel with one endpoint.
const (
	Room   = "room:"
	Person = "person:"
	Form   = "form"
)

// A Router queues deliveries for the channels that it was last given. The zero value has none.
type Router struct {
	channels atomic.Value // []*channel.Channel
}

// Load replaces the channels.
func (rt *Router) Load(channels []*channel.Channel) { rt.channels.Store(channels) }

// QueueChange queues the news of a change to a request, and a refresh of the cards that show it.
func (rt *Router) QueueChange(ctx context.Context, tx *store.Tx, change *lifecycle.Change, position int64, roster policy.Roster) (err error) {
	channels, _ := rt.channels.Load().([]*channel.Channel)
	if len(channels) > 0 && change.WasHeld() && slices.ContainsFunc(change.Events, changesCards) {
		err = refreshPosts(ctx, tx, &change.Request)
	}
	for _, c := range channels {
		for i, e := range change.Events {
			e.ID, e.Time = position-int64(len(change.Events)-1-i), tx.Now
			for _, d := range deliveries(c, e, &change.Request, roster) {
				err = cmp.Or(err, tx.Queue(ctx, d))
			}
		}
	}
	return err
}

// QueueNotice queues a notice of an event for the people whom it concerns.
func (rt *Router) QueueNotice(ctx context.Context, tx *store.Tx, e approval.Event, n *notice.Notice, roster policy.Roster) (err error) {
	d := store.Delivery{Purpose: store.Announce, Position: e.ID, Payload: store.Payload{Event: e.Type, Since: tx.Now, Notice: n}}
	people, team := n.People, roster.Everyone(e.Subject.Agent)
	if e.Subject.ReviewID == "" { // a review is put to its people, wherever they are; other news stays in the team
		people = slices.DeleteFunc(slices.Clone(people), func(name string) bool { return !slices.Contains(team, name) })
	}
	if len(people) == 0 {
		people = team
	}
	channels, _ := rt.channels.Load().([]*channel.Channel)
	for _, c := range channels {
		for _, to := range recipients(c, e.Subject.Agent, n.Risk, "", people, roster) {
			if d.Lane = (store.Lane{Subject: n.ID, Channel: c.Name, Recipient: to}); to != Form && wantsNotice(c, e, n) {
				err = cmp.Or(err, tx.Queue(ctx, d))
			}
		}
	}
	return err
}

func changesCards(e approval.Event) bool {
	switch e.Type {
	case approval.EventRequested, approval.EventRefused, approval.EventClaimed, approval.EventRenewed,
		approval.EventDeliveryFailed, approval.EventDeliveryRecovered:
		return false
	}
	return true
}

// refreshPosts has every card about r rewritten. A card that is still being sent
// is not stored yet, so the queue checks that one when it records the attempt.
func refreshPosts(ctx context.Context, tx *store.Tx, r *lifecycle.Request) error {
	posts, err := tx.Posts(ctx, r.ID)
	for _, p := range slices.CompactFunc(posts, func(a, b store.Post) bool { return a.Lane == b.Lane }) {
		err = cmp.Or(err, tx.QueueNow(ctx, p.Lane, store.Refresh))
	}
	if err == nil && r.State != approval.Pending {
		err = tx.DropReminders(ctx, r.ID)
	}
	return cmp.Or(err, tx.SettlePosts(ctx, r.ID, r.State == approval.Pending))
}

// recipients returns where the channel sends an agent's request or notice that concerns these people.
func recipients(c *channel.Channel, agent string, risk approval.Risk, rule string, people []string, roster policy.Roster) []string {
	var places, instead []string
	teams := roster.Teams(agent)
	for _, route := range c.Routes {
		meant := people
		if len(route.Assignees) > 0 {
			meant = slices.DeleteFunc(roster.Members(route.Assignees...), func(name string) bool { return !slices.Contains(people, name) })
		}
		if !route.Takes(risk, rule, teams) || len(route.Assignees) > 0 && len(meant) == 0 {
			continue
		}
		if c.OneEndpoint {
			return []string{""}
		}
		for _, room := range route.Rooms(teams) {
			places = append(places, Room+room)
		}
		if route.Form {
			places = append(places, Form)
		}
		for _, name := range meant {
			if route.SendsDirect() {
				places = append(places, Person+name)
			} else {
				instead = append(instead, Person+name)
			}
		}
	}
	if len(places) == 0 {
		places = instead // no room may hear of it, but its people must
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// deliveries returns what a channel must send because of an event about a request.
func deliveries(c *channel.Channel, e approval.Event, r *lifecycle.Request, roster policy.Roster) (out []store.Delivery) {
	if !wants(c, e, r) {
		return nil
	}
	add := func(d store.Delivery, recipient string) {
		d.Lane = store.Lane{Subject: r.ID, Channel: c.Name, Recipient: recipient}
		out = append(out, d)
	}
	d := store.Delivery{Purpose: store.Announce, Position: e.ID, Payload: store.Payload{Event: e.Type, Since: e.Time}}
	people, waits := r.Asked, e.Subject.State == approval.Pending
	if waits {
		people = r.Assignees
	}
	d.Progress = &store.Progress{
		State: e.Subject.State, Approvals: r.Approvals, Assignees: r.Assignees, EscalationLevel: r.EscalationLevel,
		Deadline: r.Deadline, Reason: r.Reason, DecidedBy: r.DecidedBy, DecidedByModel: r.DecidedByModel, DecidedAt: r.DecidedAt,
	}
	reminder := store.Delivery{Purpose: store.Remind, Position: e.ID, Payload: store.Payload{Since: e.Time.Add(r.Deadline.Sub(e.Time) / 2), Progress: d.Progress}}
	for _, to := range recipients(c, r.Agent, r.RiskLevel, r.Rule, people, roster) {
		if to == Form {
			add(store.Delivery{Purpose: store.Refresh, Payload: store.Payload{Since: e.Time}}, to)
			continue
		}
		bystander := e.Type == approval.EventHandedOver && strings.HasPrefix(to, Person) && to != Person+e.Detail["to"]
		if !bystander {
			add(d, to)
		}
		if waits && !c.Traits.Events {
			add(reminder, to)
		}
	}
	return out
}

func wantsNotice(c *channel.Channel, e approval.Event, n *notice.Notice) bool {
	if c.Settings.Events != nil {
		return slices.Contains(c.Settings.Events, e.Type)
	}
	return !c.Traits.Pages && (!c.Traits.Ephemeral || !n.FollowUp)
}

// wants reports whether an event about a request is news on the channel.
func wants(c *channel.Channel, e approval.Event, r *lifecycle.Request) bool {
	switch {
	case strings.HasPrefix(e.Type, "delivery."): // reporting a failed delivery could fail in turn, without end
		return false
	case c.Settings.Events != nil:
		return slices.Contains(c.Settings.Events, e.Type)
	case c.Traits.Events:
		return e.Type == approval.EventDenied || e.Type == approval.EventUnknown || r.WasHeld() && e.Type != approval.EventRenewed
	}
	switch e.Type {
	case approval.EventRequested, approval.EventEdited, approval.EventEscalated, approval.EventHandedOver,
		approval.EventReturned, approval.EventTimedOut, approval.EventUnknown:
		return true
	}
	return e.Detail["on_timeout"] != "" // nobody approved it in person, so people are told afterwards
}
