package lifecycle

import (
	"maps"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// A Deputy stands in for a person who handed the request over or left.
type Deputy struct {
	For  string `json:"for"`
	Name string `json:"name"`
	// Step is the escalation level of the hand-over. If a later step names the original person, they are asked again.
	Step int `json:"step"`
	// Selectors are the names and groups through which that person was asked. They still lead to the
	// deputy after the person has been removed.
	Selectors []string `json:"selectors,omitempty"`
}

// everyone is the selector of the first step of terms that name nobody. No policy can write it.
const everyone = "everyone:"

// assignees returns who may decide now. Names and groups are looked up each
// time, so a person who is added while a request waits can decide it.
func (r *Request) assignees(roster policy.Roster) []string {
	names := slices.Concat(r.seats(roster)...)
	for step := r.EscalationLevel; step >= 0; step-- {
		names = append(names, r.people(roster, step, r.step(step))...)
		if !r.Terms.KeepEarlier {
			break
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *Request) hasDeputy(name string) bool {
	return slices.ContainsFunc(r.Deputies, func(d Deputy) bool { return d.Name == name })
}

// OnlyDeputy reports whether a person has a say in the request only because it
// was passed to them. Their authority ends with this request, so they can give
// no grant for later calls.
func (r Request) OnlyDeputy(name string, roster policy.Roster) bool {
	if !r.hasDeputy(name) {
		return false
	}
	r.Deputies = nil
	return !slices.Contains(r.assignees(roster), name)
}

// step returns the selectors of an escalation level.
func (r *Request) step(level int) []string {
	switch {
	case level > 0:
		return r.EscalationChain[level-1 : level]
	case len(r.Terms.Approvers)+len(r.Terms.Seats) == 0:
		return []string{everyone}
	default:
		return r.Terms.Approvers
	}
}

// seats returns who may fill each seat, which is a required approver such as "one of group:dba". They are
// asked at every step of escalation, since nobody else can approve in their place.
func (r *Request) seats(roster policy.Roster) [][]string {
	var seats [][]string
	for _, seat := range r.Terms.Seats {
		seats = append(seats, r.people(roster, 0, []string{seat}))
	}
	return seats
}

// people resolves the selectors of a step to those who may act for them.
func (r *Request) people(roster policy.Roster, step int, selectors []string) []string {
	if len(r.Deputies) > 0 {
		// A part that was handed over stays with its deputy. It must not count again through a successor.
		roster = roster.WithoutStandIns(func(s policy.StandIn) bool {
			return slices.ContainsFunc(r.Deputies, func(d Deputy) bool { return d.For == s.For && d.Step >= step })
		})
	}
	var names []string
	if slices.Contains(selectors, everyone) {
		names = roster.Everyone(r.Agent)
	} else {
		names = roster.Members(r.pinned(selectors)...)
	}
	for _, d := range r.Deputies {
		if d.Step < step {
			continue
		}
		meant := slices.ContainsFunc(selectors, func(s string) bool { return slices.Contains(d.Selectors, s) })
		if meant || slices.Contains(names, d.For) {
			names = append(slices.DeleteFunc(names, func(name string) bool { return name == d.For }), d.Name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !roster.Has(name) || r.excluded(name) })
}

// pinned returns selectors with each schedule replaced by whoever was on call when it was first asked.
func (r *Request) pinned(selectors []string) (pinned []string) {
	for _, s := range selectors {
		if shift, ok := r.OnCall[s]; ok {
			pinned = append(pinned, shift...)
		} else if s != everyone {
			pinned = append(pinned, s)
		}
	}
	return pinned
}

// selectors returns the names and groups through which people are asked now.
func (r *Request) selectors() []string {
	selectors := r.Terms.Seats
	for step := r.EscalationLevel; step >= 0 && (step == r.EscalationLevel || r.Terms.KeepEarlier); step-- {
		selectors = plus(selectors, r.step(step)...)
	}
	return r.pinned(selectors)
}

// PutTo returns selectors for the people who see the request even if they are not in its agent's team:
// those who were asked by name or took part, and while it is pending, the groups that it waits for.
// Being one of everyone does not count, or a team could not keep its earlier calls to itself.
func (r *Request) PutTo() []string {
	selectors := slices.Concat(r.Named, r.voters())
	for _, d := range r.Deputies {
		selectors = append(selectors, d.Name)
	}
	if r.DecidedBy != "" {
		selectors = append(selectors, r.DecidedBy)
	}
	if r.State == approval.Pending {
		selectors = append(selectors, r.selectors()...)
	} else if !r.WasHeld() {
		selectors = append(selectors, r.Asked...) // the owner, who was told of an unknown outcome
	}
	slices.Sort(selectors)
	return slices.Compact(selectors)
}

func (r *Request) excluded(name string) bool { return r.Terms.ExcludeOwner && name == r.Owner }

// allNamed returns everyone whom the terms name, at any step.
func (c *Change) allNamed() []string {
	roster := c.world.Roster
	names := c.people(roster, 0, c.step(0))
	names = append(names, c.people(roster, 0, c.Terms.Escalation)...)
	return append(names, slices.Concat(c.seats(roster)...)...)
}

// openWindow assigns the people of the current step, and gives them the full time to decide.
func (c *Change) openWindow() {
	roster := c.world.Roster
	for _, s := range slices.Concat(c.step(c.EscalationLevel), c.Terms.Seats) {
		_, pinned := c.OnCall[s]
		if _, onCall := policy.Schedule(s); !onCall || pinned {
			continue
		}
		shift, fallback := roster.Pin(s)
		if fallback {
			c.Notes = plus(c.Notes, phrase.New("note.on_call", s))
		}
		pins := map[string][]string{s: shift}
		maps.Copy(pins, c.OnCall)
		c.OnCall = pins
	}
	c.Deadline = c.cappedDeadline(time.Duration(c.Terms.TTL))
	c.assign()
}

// assign notes who is being asked now.
func (c *Change) assign() {
	c.Assignees = c.assignees(c.world.Roster)
	named := c.world.Roster.Members(c.selectors()...)
	for _, name := range c.Assignees {
		if slices.Contains(named, name) && !slices.Contains(c.Named, name) {
			c.Named = plus(c.Named, name)
		}
		if !slices.Contains(c.Asked, name) {
			c.Asked = plus(c.Asked, name)
		}
	}
}

func (r *Request) voters() []string {
	names := make([]string, len(r.Approvals))
	for i, v := range r.Approvals {
		names[i] = v.By
	}
	return names
}

func (r *Request) voted(name string) bool { return slices.Contains(r.voters(), name) }

// shortfall explains why the people who are asked now could not approve the request, if that is so.
func (r *Request) shortfall(roster policy.Roster) []approval.Message {
	able := slices.Concat(r.assignees(roster), r.voters())
	slices.Sort(able)
	return r.Terms.Shortfall(slices.Compact(able), r.seats(roster))
}

// hasQuorum reports whether the votes so far approve the request.
func (c *Change) hasQuorum() bool {
	seats := c.seats(c.world.Roster)
	return len(c.Approvals) >= c.Quorum && policy.Seated(seats, c.voters()) == len(seats)
}
