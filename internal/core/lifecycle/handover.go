package lifecycle

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// HandOver makes another person the deputy of from, for this request only.
func (r Request) HandOver(from string, h approval.HandOver, w World) (Change, error) {
	c := r.Advance(w)
	if err := checkReason(h.Reason); err != nil {
		return c, err
	}
	found := w.Roster.Members(h.To)
	if len(found) != 1 || len(w.Roster.StandIns(h.To)) > 0 {
		return c, approval.ErrInvalid.Errorf("%.100q is not one person who can approve", h.To)
	}
	to := found[0]
	done := slices.ContainsFunc(c.Deputies, func(d Deputy) bool { return d.For == from && d.Name == to })
	if done && !slices.Contains(c.Assignees, from) {
		return c, nil
	}
	if problem := c.mayDecide(from); problem != nil {
		return c, problem
	}
	switch {
	case to == from:
		return c, approval.ErrInvalid.Errorf("request %s is already with %s", c.ShortID(), to)
	case c.voted(from):
		// Otherwise one person could vote and then choose the second voter.
		return c, approval.ErrForbidden.Errorf("%s has voted on request %s, and has no part left to hand over", from, c.ShortID())
	case c.excluded(to):
		return c, approval.ErrForbidden.Errorf("%s owns the agent and may not decide its requests", to)
	case c.voted(to):
		return c, approval.ErrConflict.Errorf("%s has already voted on request %s, and counts only once; hand it to someone else", to, c.ShortID())
	}
	handed := c
	handed.addDeputy(approval.HandedOver{From: from, To: to, Reason: h.Reason})
	if c.shortfall(w.Roster) == nil && handed.shortfall(w.Roster) != nil {
		return c, approval.ErrConflict.Errorf("%s has a vote of their own on request %s, and counts only once, so too few would be left to approve it; hand it to someone else", to, c.ShortID())
	}
	return handed, nil
}

// A Departure is what a person's leaving means for a request.
type Departure uint8

// The values of [Departure].
const (
	Unaffected Departure = iota
	// Moved means that the successor has taken their part.
	Moved
	// Stranded means that too few people are left to approve it, unless it escalates or someone is added.
	Stranded
)

// RemovePerson takes away the vote of a person who is about to stop deciding, and passes their part to the successor,
// if there is one who could still vote. The world's roster must have the person, and after is the roster without them.
func (r Request) RemovePerson(name, successor string, w World, after policy.Roster) (c Change, result Departure) {
	c = r.Advance(w)
	asked := slices.Contains(c.Assignees, name)
	if c.State != approval.Pending || !asked && !c.voted(name) {
		return c, Unaffected
	}
	if c.voted(name) {
		c.Approvals = without(c.Approvals, func(v approval.Vote) bool { return v.By == name })
		c.emit(approval.EventVoteVoided, "of", name)
	}
	if asked && successor != "" && !c.voted(successor) && !c.excluded(successor) {
		c.addDeputy(approval.HandedOver{From: name, To: successor, Offboarded: true})
		result = Moved
	}
	if c.shortfall(after) != nil {
		result = Stranded
	}
	return c, result
}

// RemoveAgent cancels an open request whose agent is about to lose access.
func (r Request) RemoveAgent(w World) Change {
	c := r.Advance(w)
	if c.State.Open() {
		c.settle(approval.Cancelled, approval.EventCancelled, "", "Cancelled, because its agent was revoked.")
	}
	return c
}

func (c *Change) addDeputy(h approval.HandedOver) {
	from, to, reason := h.From, h.To, h.Reason
	if h.At = c.world.Now; h.Offboarded {
		reason = "offboarded"
	}
	c.HandOvers = plus(c.HandOvers, h)
	roster := c.world.Roster
	d := Deputy{For: from, Name: to, Step: c.EscalationLevel}
	for _, s := range slices.Concat(c.Terms.Seats, c.step(0), c.EscalationChain[:c.EscalationLevel]) {
		if slices.Contains(c.people(roster, 0, []string{s}), from) {
			d.Selectors = append(d.Selectors, s)
		}
	}
	c.Deputies = plus(c.Deputies, d)
	c.openWindow()
	c.emit(approval.EventHandedOver, "from", from, "to", to, "reason", reason, "assignees", strings.Join(c.Assignees, ","))
}
