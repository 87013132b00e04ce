package lifecycle

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// HandOver makes another person the deputy of from, for this request only.
func (r Request) HandOver(from string, h approval.HandOver, w World) (Change, error) {
	c := r.Advance(w)
	if err := checkReason(h.Reason); err != nil {
		return c, err
	}
	found := w.Roster.Members(h.To)
	if len(found) != 1 {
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
	}
	c.addDeputy(from, to, h.Reason)
	return c, nil
}

// RemovePerson takes away the vote of a person who is about to lose access, and
// passes their part to the successor, if there is one. The roster must still
// have them. It reports whether the request moved.
func (r Request) RemovePerson(name, successor string, w World) (c Change, moved bool) {
	c = r.Advance(w)
	if c.State != approval.Pending {
		return c, false
	}
	if c.voted(name) {
		c.Approvals = without(c.Approvals, func(v approval.Vote) bool { return v.By == name })
		c.emit(approval.EventVoteVoided, "of", name)
	}
	if successor == "" || !slices.Contains(c.Assignees, name) {
		return c, false
	}
	c.addDeputy(name, successor, "offboarded")
	return c, true
}

func (c *Change) addDeputy(from, to, reason string) {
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
