package delivery

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/settings"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A recipient is one of these, or empty for a channel's one endpoint.
const (
	toRoom   = "room:"
	toPerson = "person:"
	toForm   = "form"
)

// sendable lists the types of event that reach a router.
var sendable = []string{
	approval.EventAllowed, approval.EventDenied, approval.EventRequested, approval.EventVoted, approval.EventVoteVoided,
	approval.EventDecided, approval.EventEdited, approval.EventRefused, approval.EventEscalated, approval.EventHandedOver,
	approval.EventReturned, approval.EventCancelled, approval.EventTimedOut, approval.EventClaimed, approval.EventRenewed,
	approval.EventCompleted, approval.EventFailed, approval.EventUnknown, approval.EventUndone, approval.EventOffline,
	approval.EventModelAsked, approval.EventModelAnswered,
	approval.EventReviewRequested, approval.EventReviewDecided, approval.EventReviewExpired,
}

// takes reports whether a route is for a matter of this risk, held by this rule.
func takes(route settings.Route, risk approval.Risk, rule string) bool {
	return risk >= route.MinRisk && (len(route.Rules) == 0 || slices.Contains(route.Rules, rule))
}

// recipients returns the places that the routes give for a matter that concerns some people.
func (c *Channel) recipients(risk approval.Risk, rule string, people []string, roster policy.Roster) []string {
	var places []string
	for _, route := range c.routes {
		meant := people
		if len(route.Assignees) > 0 {
			meant = slices.DeleteFunc(roster.Members(route.Assignees...), func(name string) bool { return !slices.Contains(people, name) })
		}
		if !takes(route, risk, rule) || len(route.Assignees) > 0 && len(meant) == 0 {
			continue
		}
		if c.endpoint {
			return []string{""}
		}
		for _, room := range route.To {
			places = append(places, toRoom+room)
		}
		if route.Form {
			places = append(places, toForm)
		}
		if direct(route) {
			for _, name := range meant {
				places = append(places, toPerson+name)
			}
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// route is the channel's part of a [gate.Router].
func (c *Channel) route(e approval.Event, r *lifecycle.Request, n *store.Notice, roster policy.Roster) (out []store.Delivery) {
	d := store.Delivery{Purpose: store.Announce, Position: e.ID, Errand: store.Errand{Event: e.Type, Since: e.Time, Notice: n}}
	add := func(d store.Delivery, subject, recipient string) {
		d.Lane = store.Lane{Subject: subject, Channel: c.Name(), Recipient: recipient}
		out = append(out, d)
	}
	if !c.wants(e, r) {
		return nil
	}
	if n != nil {
		people := n.People
		if len(people) == 0 {
			people = roster.Everyone()
		}
		for _, to := range c.recipients(n.Risk, "", people, roster) {
			if to != toForm {
				add(d, n.ID, to)
			}
		}
		return out
	}
	people, waits := r.Asked, e.Subject.State == approval.Pending
	if waits {
		people = r.Assignees
	}
	d.Then = &store.Progress{
		State: e.Subject.State, Approvals: r.Approvals, Assignees: r.Assignees, EscalationLevel: r.EscalationLevel,
		Deadline: r.Deadline, Reason: r.Reason, DecidedBy: r.DecidedBy, DecidedByModel: r.DecidedByModel, DecidedAt: r.DecidedAt,
	}
	reminder := store.Delivery{Purpose: store.Remind, Position: e.ID, Errand: store.Errand{Since: e.Time.Add(r.Deadline.Sub(e.Time) / 2), Then: d.Then}}
	for _, to := range c.recipients(r.RiskLevel, r.Rule, people, roster) {
		if to == toForm {
			add(store.Delivery{Purpose: store.Refresh, Errand: store.Errand{Since: e.Time}}, r.ID, to)
			continue
		}
		bystander := e.Type == approval.EventHandedOver && strings.HasPrefix(to, toPerson) && to != toPerson+e.Detail["to"]
		if !bystander {
			add(d, r.ID, to)
		}
		if waits && !c.traits.Events {
			add(reminder, r.ID, to)
		}
	}
	return out
}

// wants reports whether an event, about r or else a notice, is news on the channel.
func (c *Channel) wants(e approval.Event, r *lifecycle.Request) bool {
	switch {
	case strings.HasPrefix(e.Type, "delivery."): // a failure to tell of a failure would never end
		return false
	case c.settings.Events != nil:
		return slices.Contains(c.settings.Events, e.Type)
	case r == nil:
		return !c.traits.Pages && (!c.traits.Fleeting || e.Type != approval.EventReviewDecided)
	case c.traits.Events:
		return e.Type == approval.EventDenied || r.WasHeld() && e.Type != approval.EventRenewed
	}
	switch e.Type {
	case approval.EventRequested, approval.EventEdited, approval.EventEscalated, approval.EventHandedOver,
		approval.EventReturned, approval.EventTimedOut, approval.EventUnknown:
		return true
	}
	return e.Detail["on_timeout"] != "" // approved with nobody's word, so people are told afterwards
}
