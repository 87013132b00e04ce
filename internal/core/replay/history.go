// Package replay learns from the calls that the gate has recorded: what another
// policy would have changed, what the observed parts of this one would have
// done, and which rules would spare people a question.
package replay

import (
	"iter"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// A History is what a gate has recorded, as a person may see it: masked.
type History struct {
	// Requests yields the newest first. They are read as they are needed, so a
	// long history takes no more memory than a short one.
	Requests iter.Seq2[*approval.Request, error]

	// Active is the policy in force.
	Active *policy.Policy
	// Agents has the agents by name, as they are now.
	Agents map[string]approval.Principal
}

// proposal recovers the call behind a request, and its time. A record shows the risk and
// environment that applied, not those that the agent declared, so they count as
// declared only where nothing else accounts for them.
func (h *History) proposal(r *approval.Request) (*approval.Call, approval.Principal, time.Time) {
	call, agent := r.Call, h.Agents[r.Agent]
	call.RiskLevel, call.Environment = 0, 0
	if h.Active.Judge(&call, agent, r.CreatedAt).Environment < r.Environment {
		call.Environment = r.Environment
	}
	// A declared risk shows in the first effect; one that a rule set does not.
	if found := h.Active.Judge(&call, agent, r.CreatedAt).Effects; len(r.Effects) > 0 && found[0].RiskLevel < r.Effects[0].RiskLevel {
		call.RiskLevel = r.Effects[0].RiskLevel
	}
	return &call, agent, r.CreatedAt
}
