package policy

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// CheckStandIn is the key of the messages of [Policy.Check] about a successor who stands in. Such a
// place works as it is, but should be rewritten.
const CheckStandIn = "check.stand_in"

// Check lists what would keep held calls from being decided by this roster.
func (p *Policy) Check(r Roster) []approval.Message {
	var problems []approval.Message
	check := func(where string, t Terms) {
		var seats [][]string
		for _, s := range t.Seats {
			seats = append(seats, r.Members(s))
		}
		for _, m := range t.Shortfall(r.firstAsked(t), seats) {
			problems = append(problems, phrase.New("check.at", where, m.Text))
		}
	}
	for _, risk := range heldRisks {
		check("levels."+risk.String(), p.terms(risk, nil))
	}
	for _, ru := range p.rules {
		if ru.Quorum != nil || len(ru.Approvers)+len(ru.Seats) > 0 {
			check("rule "+ru.Name, p.terms(ru.Risk, []*rule{ru}))
		}
	}
	seen := map[string]bool{}
	_ = p.settings.EachSelector(func(_, s string) error {
		if _, fallback := r.Pin(s); fallback && !seen[s] {
			problems = append(problems, phrase.New("note.on_call", s))
		} else if len(r.Members(s)) == 0 && !seen[s] {
			problems = append(problems, phrase.New("check.nobody", s))
		}
		seen[s] = true
		return nil
	})
	problems = slices.Concat(problems, p.checkTeams(r), p.checkStandIns(r))
	return append(problems, p.settings.Unenforced()...)
}

// eachPlace visits the selectors in the policy, each with its place as people write it, such as "levels.high.escalation".
// A schedule is followed by those whom it names now, and by its fallback.
func (p *Policy) eachPlace(r Roster, visit func(place, selector string)) {
	_ = p.settings.EachSelector(func(at, selector string) error {
		parts := strings.Split(at, "/") // "", the level or rule, its key, the index
		place := strings.Join(parts[1:len(parts)-1], ".")
		if i, err := strconv.Atoi(parts[2]); err == nil {
			place = "rule " + p.settings.Rules[i].Name + " (" + parts[3] + ")"
		}
		visit(place, selector)
		if schedule, ok := Schedule(selector); ok && r.OnCall != nil {
			shift := r.OnCall(schedule)
			for _, s := range slices.Concat(shift.People, shift.Fallback) {
				visit(selector, s)
			}
		}
		return nil
	})
}

// PlacesOf returns the places in the policy that mean a person and, once they have left, nobody
// else. Those are where a successor stands in. The roster must be without the person.
func (p *Policy) PlacesOf(r Roster, leaver approval.Principal) (places []string) {
	present, theirs := Roster{People: r.People}, r.Selectors(leaver)
	p.eachPlace(r, func(place, s string) {
		if slices.Contains(theirs, strings.ToLower(s)) && len(present.Members(s)) == 0 && !slices.Contains(places, place) {
			places = append(places, place)
		}
	})
	return places
}

// checkStandIns lists the places that still name someone who has left.
func (p *Policy) checkStandIns(r Roster) (notes []approval.Message) {
	p.eachPlace(r, func(place, selector string) {
		for _, s := range r.StandIns(selector) {
			note := phrase.New(CheckStandIn, place, selector, s.For, s.Name)
			if !slices.ContainsFunc(notes, func(m approval.Message) bool { return m.Text == note.Text }) {
				notes = append(notes, note)
			}
		}
	})
	return notes
}

// checkTeams lists the teams that are too small for a level which names no approvers, and so asks the agent's team.
func (p *Policy) checkTeams(r Roster) (problems []approval.Message) {
	checked := map[string]bool{}
	for _, agent := range slices.Sorted(maps.Keys(r.agents)) {
		teams := strings.Join(r.Teams(agent), ", ")
		if checked[teams] || !r.agents[agent].RevokedAt.IsZero() {
			continue
		}
		checked[teams] = true
		for _, risk := range heldRisks {
			t, n := p.terms(risk, nil), len(r.Everyone(agent))
			if len(t.Approvers)+len(t.Seats) == 0 && n < t.Quorum && t.Quorum <= len(r.People) {
				problems = append(problems, phrase.New("check.small_team", "levels."+risk.String(), teams, strconv.Itoa(t.Quorum), strconv.Itoa(n)))
			}
		}
	}
	return problems
}
