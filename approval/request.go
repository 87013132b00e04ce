package approval

import (
	"encoding/json"
	"slices"
	"time"
)

// A Request is the record of a proposed call.
//
// The fields of its Call show what applies: RiskLevel and Environment as
// computed, Parameters as last edited, Deadline as the end of the current
// window, and EscalationChain as the steps that will be tried.
type Request struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Agent is the principal that proposed the call.
	Agent string `json:"agent"`
	Call

	// Revision counts from 1 and rises with each edit.
	Revision int `json:"revision"`
	// Digest covers the tool, parameters, environment, workspace and target. Unless the
	// call has an idempotency key, it also covers the effects that its facts revealed.
	Digest string `json:"digest"`
	// Like is equal for the calls that one grant would cover.
	Like    string   `json:"like"`
	Effects []Effect `json:"effects"`
	// Why explains the policy's verdict, and Rule names the rule behind it, if any.
	Why  Message `json:"why"`
	Rule string  `json:"rule,omitempty"`
	// PolicyVersion is the version of the policy that last judged the call.
	PolicyVersion int64 `json:"policy_version"`
	// Notes are warnings for the approver, such as that the call may already
	// have run, or that too few people can decide it.
	Notes []Message `json:"notes,omitempty"`

	// Findings are what the gate itself looked up about a held call, the worst first.
	Findings []Message `json:"findings,omitempty"`

	// WhitelistHit is true when a grant let the call through.
	WhitelistHit bool `json:"whitelist_hit"`
	// LiftedBy says what allowed a call that the policy would have put to a
	// person, such as a grant. It is one of the Lift constants.
	LiftedBy string `json:"lifted_by,omitempty"`
	// NeedsClaim is true for an allowed call that has an idempotency key and
	// changes something. Two attempts can both be told "allowed", so each should
	// send a [Claim] with the call, and only the one that gets it should run.
	NeedsClaim bool `json:"needs_claim,omitzero"`
	// Observed is the verdict that observe-only mode did not enforce.
	Observed Verdict `json:"observed,omitzero"`
	// Trials lists what the rules that are only observed would have changed.
	Trials []Trial `json:"trials,omitempty"`
	// Budgets says how the budgets of the matching rules stood.
	Budgets []BudgetUse `json:"budgets,omitempty"`

	// Quorum is how many different people must approve. If there are Seats,
	// each must be filled by one of those people.
	Quorum    int      `json:"quorum"`
	Seats     []string `json:"seats,omitempty"`
	Approvals []Vote   `json:"approvals"`
	// Teams are those that the agent is in now.
	Teams []string `json:"teams,omitempty"`
	// Assignees may decide now. Asked is everyone it has been put to.
	Assignees       []string `json:"assignees"`
	Asked           []string `json:"asked,omitempty"`
	EscalationLevel int      `json:"escalation_level"`
	// Scopes lists what the reader's approval may choose from, the default first.
	Scopes []Scope `json:"scopes,omitempty"`
	Edits  []Edit  `json:"edits,omitempty"`
	// HandOvers lists who passed their part to whom, oldest first.
	HandOvers []HandedOver `json:"hand_overs,omitempty"`

	Outcome Outcome `json:"outcome"`
	// Reason says why the request is in its state: the policy's words, or
	// those of the person who decided.
	Reason string `json:"reason"`
	// DecidedBy is the person who settled it. A timeout names nobody.
	DecidedBy string    `json:"decided_by,omitempty"`
	DecidedAt time.Time `json:"decided_at,omitzero"`
	// DecidedByModel names the model that settled it in a person's stead.
	DecidedByModel string `json:"decided_by_model,omitempty"`
	// Feedback tells the agent's model what happened and what to do next. It
	// is empty when the call can simply run as proposed.
	Feedback string `json:"feedback,omitempty"`
	// ExpiresAt is when an unclaimed approval, or a claim's lease, ends.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Result    *Result   `json:"result,omitzero"`
	// AgentAway tells people that an approved call has not run because its agent
	// is no longer waiting, and how to resume that agent.
	AgentAway *Message `json:"agent_away,omitzero"`
	// Undo is how the agent's attempt to roll back went.
	Undo *Result `json:"undo,omitzero"`
	// ReviewID is the review that the result opened.
	ReviewID string `json:"review_id,omitempty"`

	ReopenedFrom string `json:"reopened_from,omitempty"`
	// Abridged is true when only part of the call was kept: it was large and
	// needed no person, it has been pruned, or secrets that it needs to run have been erased.
	Abridged  bool      `json:"abridged,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// The values of [Request.LiftedBy].
const (
	LiftGrant    = "grant"
	LiftTrust    = "trust"
	LiftSampling = "sampling"
)

// ShortID is the start of the id: enough to name the request to a person.
func (r *Request) ShortID() string { return r.ID[:min(len(r.ID), 8)] }

// Deciders names those who approved the current revision, and whoever else settled the request.
func (r *Request) Deciders() (names []string) {
	for _, vote := range r.Approvals {
		names = append(names, vote.By)
	}
	if r.DecidedBy != "" && !slices.Contains(names, r.DecidedBy) {
		names = append(names, r.DecidedBy)
	}
	return names
}

// A Vote is one person's approval of the current revision.
type Vote struct {
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
}

// HandedOver records that one person's part in a request went to another.
type HandedOver struct {
	From   string    `json:"from"`
	To     string    `json:"to"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
	// Offboarded means that From has left, and To is their successor.
	Offboarded bool `json:"offboarded,omitzero"`
}

// An Edit is a person's change to the parameters.
type Edit struct {
	// Revision is the one that the edit made.
	Revision int       `json:"revision"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason,omitempty"`
	// Changed names the parameters that were added, altered or removed.
	Changed []string `json:"changed"`
	// Before holds the earlier values of those parameters.
	Before json.RawMessage `json:"before,omitzero"`
	// NewSecrets names the parameters in which a secret was replaced, since the masks look the same.
	NewSecrets []string `json:"new_secrets,omitempty"`
	// AroundSecret means that a command was changed by someone who could not see a secret in it.
	// What it prints is then kept from people, as it might repeat that secret.
	AroundSecret bool `json:"around_secret,omitzero"`
}

// A Claim takes an approval in order to run the call.
type Claim struct {
	// ClaimToken is the caller's own string, random for each attempt. Sending
	// it again renews the lease.
	ClaimToken string `json:"claim_token"`
	// LeaseSecs is how long the gate waits for a result; 900 by default.
	LeaseSecs int `json:"lease_secs,omitzero"`
	// Call is the call as it was proposed, for a request with NeedsClaim. The
	// gate keeps only a masked excerpt of an allowed call, and judges this one.
	Call *Call `json:"call,omitzero"`
	// Release gives back the claim on an allowed call, so that a later attempt
	// can run it. It is for a function that was suspended and will be called again.
	Release bool `json:"release,omitzero"`
	// Now is sent if the agent's side sees other facts than those of the request.
	// If they are worse than what was approved, the request goes back to people.
	Now *FreshFacts `json:"now,omitzero"`
}

// FreshFacts are a held call's facts and coverage as they are just before it runs.
type FreshFacts struct {
	Facts    []Fact    `json:"facts,omitempty"`
	Coverage *Coverage `json:"coverage,omitzero"`
}

// A Report tells the gate how a call, or an attempt to undo it, went.
type Report struct {
	// ClaimToken is the claim's. An allowed request and an undo need none.
	ClaimToken string `json:"claim_token,omitempty"`
	// OK is required.
	OK *bool `json:"ok"`
	// Output is any JSON.
	Output json.RawMessage `json:"output,omitzero"`
	// Withheld is true if the call's real output could not be sent, for example
	// because it is too large. Output is then only a note for people.
	Withheld bool `json:"withheld,omitzero"`
	// Changes is what the call did to files, for its execution's report.
	Changes *Changes `json:"changes,omitzero"`

	// RequiresReview opens a review of Files along with a call's result. Its
	// Title defaults to the call's summary.
	RequiresReview bool         `json:"requires_review,omitzero"`
	Files          []FileChange `json:"files,omitempty"`
	Title          string       `json:"title,omitempty"`
}

// A Result is a [Report] as the request keeps it.
type Result struct {
	OK     bool            `json:"ok"`
	Output json.RawMessage `json:"output,omitzero"`
	// Withheld is true if the call had an output that this reader does not get.
	// People never get that of a call which reads credentials. The agent gets
	// its output exactly or not at all, so not once a part has been erased.
	Withheld bool      `json:"withheld,omitzero"`
	At       time.Time `json:"at"`
}

// A Page is part of a list. Next is the cursor of the following page, and
// empty on the last.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next"`
}
