package faults

import (
	"fmt"
	"slices"

	"github.com/fermata-gate/fermata/approval"
)

// The cast. The two approvers make a quorum; only the sceptic rejects.
const agent, sceptic = "bot", "cy"

var approvers = [2]string{"ana", "ben"}

type verb string

const (
	propose verb = "propose"
	get     verb = "get"
	approve verb = "approve"
	reject  verb = "reject"
	cancel  verb = "cancel"
	claim   verb = "claim"
	report  verb = "report"
)

// A call is something that an agent wants to do. A critical one needs both approvers.
type call struct {
	key  string
	risk approval.Risk
	// padding is added to its parameters.
	padding int
}

// A step is one request to the API.
type step struct {
	call
	verb verb
	// with is the approver's name, or the claim's token.
	with string
}

// An answer is a request as the gate showed it, or a refusal. The zero answer
// is one that never came, so the step may take effect at any later time, or never.
type answer struct {
	id      string
	state   approval.State
	votes   int
	refusal approval.Code
}

func (s step) String() string { return fmt.Sprintf("%s %s", s.verb, s.with) }

func (a answer) lost() bool { return a == answer{} }

func (a answer) String() string {
	switch {
	case a.lost():
		return "no answer"
	case a.refusal != "":
		return string(a.refusal)
	}
	return fmt.Sprintf("%s %s, %d votes", a.id, a.state, a.votes)
}

// A model is one call's request as the API promises it. It shares no code with
// the gate's own state machine.
type model struct {
	id     string
	state  approval.State
	voted  [len(approvers)]bool
	votes  int
	holder string
}

// allows reports whether a step could get an answer, and returns the state after it.
func (m model) allows(s step, got answer) (bool, model) {
	refusal := m.apply(s)
	switch {
	case got.lost():
		return true, m
	case refusal != "":
		return got == answer{refusal: refusal}, m
	case m.id == "":
		m.id = got.id
	}
	return got == answer{id: m.id, state: m.state, votes: m.votes}, m
}

func (m *model) apply(s step) (refusal approval.Code) {
	if m.state == "" {
		if s.verb != propose {
			return approval.ErrNotFound
		}
		m.state = approval.Pending
	}
	switch s.verb {
	case approve:
		return m.approve(s)
	case reject:
		if m.state != approval.Pending && m.state != approval.Rejected {
			return approval.ErrAlreadyDecided
		}
		m.state = approval.Rejected
	case cancel:
		if m.holder != "" {
			return approval.ErrAlreadyClaimed
		} else if m.state == approval.Rejected {
			return approval.ErrAlreadyDecided
		}
		m.state = approval.Cancelled
	case claim:
		return m.claim(s.with)
	case report:
		if m.holder == "" {
			return approval.ErrNotApproved
		} else if m.holder != s.with {
			return approval.ErrAlreadyClaimed
		}
		m.state = approval.Completed
	}
	return ""
}

func (m *model) approve(s step) approval.Code {
	voter := slices.Index(approvers[:], s.with)
	if m.voted[voter] {
		return ""
	} else if m.state != approval.Pending {
		return approval.ErrAlreadyDecided
	}
	m.voted[voter] = true
	if m.votes++; s.risk != approval.Critical || m.votes == len(approvers) {
		m.state = approval.Approved
	}
	return ""
}

func (m *model) claim(token string) approval.Code {
	switch {
	case m.state == approval.Executing && m.holder == token:
	case m.holder != "":
		return approval.ErrAlreadyClaimed
	case m.state != approval.Approved:
		return approval.ErrNotApproved
	}
	m.state, m.holder = approval.Executing, token
	return ""
}
