package policy

import (
	"slices"

	"github.com/fermata-gate/fermata/approval"
)

// FirstAsked returns the people to whom a held call of this risk goes first, if no rule names others.
func (p *Policy) FirstAsked(risk approval.Risk, r Roster) []string {
	t := p.terms(risk, nil)
	if named := slices.Concat(t.Approvers, t.Seats); len(named) > 0 {
		return r.Members(named...)
	}
	return r.Everyone("")
}
