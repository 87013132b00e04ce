package policy

import (
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
)

// A Refusal is a person's no to deleting or replacing something. For the rest of
// that execution, any other way of doing so is put to a person too.
type Refusal struct {
	RequestID string
	// Targets are paths, which may hold wildcards, or the names of other things such as tables.
	Targets []string
	// Root is the project's. A no to wiping all of it protects only the files that were named as lost.
	Root string
}

// Destroys reports whether the call deletes or replaces anything, so that a [Refusal] could apply.
func (j Judgement) Destroys() bool { return slices.ContainsFunc(j.All, approval.Effect.Destroys) }

// applyRefusals asks about a call that would do what a person has refused.
func (p *Policy) applyRefusals(j Judgement, refusals []Refusal) Judgement {
	for _, no := range refusals {
		if target, found := no.protects(j.All); found && j.Verdict != approval.Deny {
			j.Risk, j.refused = max(j.Risk, approval.High), new(phrase.New("why.refused_before", target, no.RequestID))
			p.setVerdict(&j)
			break
		}
	}
	return j
}

// protects returns the first of its targets that one of the effects would destroy.
func (no Refusal) protects(effects []approval.Effect) (target string, found bool) {
	for _, target := range no.Targets {
		if dir, rest := place.Fixed(target); place.Within(no.Root, dir) && (rest == "" || rest == "/*") {
			continue
		}
		overlaps := func(other string) bool { return place.Overlap(other, target) }
		if slices.ContainsFunc(effects, func(e approval.Effect) bool {
			return e.Destroys() && (overlaps(e.Target) || slices.ContainsFunc(e.Lost.Files, overlaps))
		}) {
			return target, true
		}
	}
	return "", false
}
