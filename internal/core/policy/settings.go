package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Settings is a policy as written. The zero value is the default policy.
//
// It is stored in the database and cached by agents, so it holds no secrets.
type Settings struct {
	// Environment applies to agents that have none of their own.
	Environment approval.Environment `json:"environment,omitzero"`
	// Timezone is that of `now` in rules. Empty means UTC.
	Timezone string  `json:"timezone,omitempty"`
	AskAt    AskAt   `json:"ask_at,omitzero"`
	Levels   Levels  `json:"levels,omitzero"`
	Rules    []Rule  `json:"rules,omitempty"`
	Reviews  Reviews `json:"reviews,omitzero"`
	risk.Settings

	Trust             Trust         `json:"trust,omitzero"`
	RaiseAfterFailure wire.Duration `json:"raise_after_failure,omitzero"`
	ObserveOnly       bool          `json:"observe_only,omitzero"`
	// ObserveAgents is ObserveOnly for some agents, by name, group:NAME or team:NAME.
	ObserveAgents []string      `json:"observe_agents,omitempty"`
	FailOpen      bool          `json:"fail_open,omitzero"`
	ClaimTTL      wire.Duration `json:"claim_ttl,omitzero"`
	Limits        Limits        `json:"limits,omitzero"`
	Snapshots     Snapshots     `json:"snapshots,omitzero"`
}

// AskAt is the least risk that needs a person, in each environment.
type AskAt struct {
	Dev     approval.Risk `json:"dev,omitzero"`
	Staging approval.Risk `json:"staging,omitzero"`
	Prod    approval.Risk `json:"prod,omitzero"`
}

// Levels says how calls of each risk are decided.
type Levels struct {
	Low      Level `json:"low,omitzero"`
	Medium   Level `json:"medium,omitzero"`
	High     Level `json:"high,omitzero"`
	Critical Level `json:"critical,omitzero"`
}

// A Level overrides the parts of the [Terms] that it states.
type Level struct {
	TTL          wire.Duration `json:"ttl,omitzero"`
	OnTimeout    OnTimeout     `json:"on_timeout,omitzero"`
	Quorum       *int          `json:"quorum,omitzero"`
	Approvers    []string      `json:"approvers,omitzero"`
	Seats        []string      `json:"seats,omitempty"`
	Escalation   []string      `json:"escalation,omitzero"`
	KeepEarlier  *bool         `json:"keep_earlier,omitzero"`
	ExcludeOwner *bool         `json:"exclude_owner,omitzero"`
}

// A Rule applies to the calls for which its When expression is true.
type Rule struct {
	Name string           `json:"name"`
	When string           `json:"when"`
	Then approval.Verdict `json:"then,omitzero"`
	// Reason is shown to the agent and the approver.
	Reason string        `json:"reason,omitempty"`
	Risk   approval.Risk `json:"risk,omitzero"`
	Level
	// Sample is the share of the rule's calls to ask about, from 0 to 1.
	Sample *float64 `json:"sample,omitzero"`
	// Trust lets trust cover the rule's high-risk calls too.
	Trust  bool    `json:"trust,omitzero"`
	Budget *Budget `json:"budget,omitzero"`
	// ObserveOnly records what the rule would have changed, and does not enforce it.
	ObserveOnly bool `json:"observe_only,omitzero"`
}

// Trust stops asking about like calls once After of them in a row were
// approved and succeeded. Zero switches it off.
type Trust struct {
	After int `json:"after,omitzero"`
}

// Limits bounds what one agent can ask of people.
type Limits struct {
	PendingPerAgent *int `json:"pending_per_agent,omitzero"`
}

// A Snapshot is what an agent needs in order to judge calls while it cannot
// reach the gate.
type Snapshot struct {
	Version  int64              `json:"version"`
	Settings Settings           `json:"settings"`
	Agent    approval.Principal `json:"agent"`
	Paused   []approval.Pause   `json:"paused,omitempty"`
}

// OnTimeout is what happens when nobody decides in time.
type OnTimeout string

// The values of [OnTimeout].
const (
	TimeoutDeny     OnTimeout = "deny"
	TimeoutEscalate OnTimeout = "escalate"
	TimeoutApprove  OnTimeout = "approve"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *OnTimeout) UnmarshalText(text []byte) error {
	*o = OnTimeout(strings.ToLower(string(text)))
	if !slices.Contains([]OnTimeout{TimeoutDeny, TimeoutEscalate, TimeoutApprove}, *o) {
		return fmt.Errorf("unknown value %.40q: use one of deny, escalate, approve", text)
	}
	return nil
}

// heldRisks are the risks that have a level.
var heldRisks = [...]approval.Risk{approval.Low, approval.Medium, approval.High, approval.Critical}

// of returns the level that is written for r, and the terms that it overrides.
func (l *Levels) of(r approval.Risk) (Level, Terms) {
	switch r {
	case approval.Critical:
		return l.Critical, Terms{Quorum: 2, TTL: wire.Duration(30 * time.Minute), OnTimeout: TimeoutDeny}
	case approval.High:
		return l.High, Terms{Quorum: 1, TTL: wire.Duration(4 * time.Hour), OnTimeout: TimeoutEscalate}
	case approval.Medium:
		return l.Medium, Terms{Quorum: 1, TTL: wire.Duration(8 * time.Hour), OnTimeout: TimeoutDeny}
	default:
		return l.Low, Terms{Quorum: 1, TTL: wire.Duration(24 * time.Hour), OnTimeout: TimeoutDeny}
	}
}

// eachLevel visits every level and rule with its place in the document. The
// risk is zero for a rule that sets none.
func (s *Settings) eachLevel(visit func(at string, l Level, r approval.Risk) error) error {
	if err := visit("/reviews", Level{Approvers: s.Reviews.Approvers}, 0); err != nil {
		return err
	}
	for _, r := range heldRisks {
		l, _ := s.Levels.of(r)
		if err := visit("/levels/"+r.String(), l, r); err != nil {
			return err
		}
	}
	for i, r := range s.Rules {
		if err := visit(fmt.Sprintf("/rules/%d", i), r.Level, r.Risk); err != nil {
			return err
		}
	}
	return nil
}

// EachSelector visits every name, group and schedule that s refers to.
func (s *Settings) EachSelector(visit func(at, selector string) error) error {
	return s.eachLevel(func(at string, l Level, _ approval.Risk) error {
		keys := []string{"approvers", "seats", "escalation"}
		for k, list := range [][]string{l.Approvers, l.Seats, l.Escalation} {
			for i, selector := range list {
				if err := visit(fmt.Sprintf("%s/%s/%d", at, keys[k], i), selector); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s *Settings) validate() error {
	if n := s.Limits.PendingPerAgent; n != nil && *n < 1 {
		return wire.FieldErrorf("/limits/pending_per_agent", "must be at least 1")
	}
	if s.Trust.After < 0 || s.Trust.After > 1000 {
		return wire.FieldErrorf("/trust/after", "must be between 0 (off) and 1000")
	}
	if err := cmp.Or(s.Snapshots.validate(), s.validateObserved(), s.eachLevel(validateLevel)); err != nil {
		return err
	}
	return s.EachSelector(func(at, selector string) error {
		if !validSelector(selector, "group", "team", "oncall") {
			return wire.FieldErrorf(at, "%q is not a name, group:NAME, team:NAME or oncall:NAME", selector)
		}
		return nil
	})
}

// validSelector reports whether selector is a name, or KIND:NAME with one of the kinds.
func validSelector(selector string, kinds ...string) bool {
	kind, name, found := strings.Cut(selector, ":")
	return selector != "" && (!found || name != "" && slices.Contains(kinds, kind))
}

func validateLevel(at string, l Level, r approval.Risk) error {
	switch {
	case l.Quorum != nil && *l.Quorum < 1:
		return wire.FieldErrorf(at+"/quorum", "must be at least 1")
	case l.Approvers != nil && len(l.Approvers) == 0:
		return wire.FieldErrorf(at+"/approvers", "names nobody; leave it out to mean every person")
	case l.OnTimeout == TimeoutApprove && r != approval.Low:
		return wire.FieldErrorf(at+"/on_timeout", "approve is valid for low risk alone")
	case l.OnTimeout == TimeoutApprove && (l.Quorum != nil && *l.Quorum > 1 || len(l.Seats) > 1):
		return wire.FieldErrorf(at+"/on_timeout", "approve cannot stand in for a quorum above 1")
	}
	return nil
}
