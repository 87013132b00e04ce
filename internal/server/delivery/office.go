package delivery

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// An Office is a service that may have a company approval system. Forms
// returns nil if the settings name no template.
type Office interface{ Forms() Forms }

// Forms is a company approval system.
type Forms interface {
	// Check reports whether the template can be used.
	Check(ctx context.Context) error
	// Open submits a form and returns its ref.
	Open(ctx context.Context, f Form) (ref string, err error)
	// Recover returns the ref of a form whose Open gave no answer, or "" if there is none.
	Recover(ctx context.Context, f Form) (ref string, err error)
	Read(ctx context.Context, ref string) (FormState, error)
	// Withdraw takes a form off people's lists, or says [errors.ErrUnsupported].
	Withdraw(ctx context.Context, ref, submitter, why string) error
	// Interval is how often a form may be read in case a callback was missed.
	Interval() time.Duration
}

// A Form asks for approval in a company's own system.
type Form struct {
	// Key is the same on each attempt, and Text starts with it.
	Key, Title, Text string
	// Since is no later than the first attempt.
	Since     time.Time
	Submitter string
	Approvers []string
	// Several is true if one approval is not enough.
	Several bool
}

// A FormState is a form as its service has it. Only its acts count: a template
// can pass a form with nobody acting.
type FormState struct {
	// Acts are people's, oldest first.
	Acts []Act
	// Tasks has an account for each time that the form was put to someone, oldest first.
	Tasks []string
	// Closed means that it waits for nobody, and Withdrawn that it was taken back.
	Closed, Withdrawn bool
}

// An Act is an approval, a rejection or a transfer.
type Act struct {
	ID, Account, Comment string
	// Choice is empty for a transfer. To is its new holder, if the service says.
	Choice approval.Choice
	To     string
}

// nameHolders works out to whom each transfer went, on a form that was opened
// for approvers. A transfer adds one task, but so does a co-signer or a step of
// the template's own. Unless the counts agree it names nobody, since a wrong
// guess would give a stranger the vote.
func (s *FormState) nameHolders(approvers []string) {
	added := slices.Clone(s.Tasks)
	for _, account := range approvers {
		if i := slices.Index(added, account); i >= 0 {
			added = slices.Delete(added, i, i+1)
		}
	}
	var transfers []*Act
	for i := range s.Acts {
		if s.Acts[i].Choice == "" {
			transfers = append(transfers, &s.Acts[i])
		}
	}
	if len(transfers) != len(added) {
		return
	}
	for i, act := range transfers {
		act.To = cmp.Or(act.To, added[i])
	}
}

// standing returns the acts to pass to the gate. An agent claims an approval
// within moments, so one that has already been overtaken must never land:
// approvals come after any rejection, and those on a withdrawn form not at all.
func (s *FormState) standing() []Act {
	var acts, approvals []Act
	for _, act := range s.Acts {
		if act.Choice != approval.Approve {
			acts = append(acts, act)
		} else if !s.Withdrawn {
			approvals = append(approvals, act)
		}
	}
	return append(acts, approvals...)
}
