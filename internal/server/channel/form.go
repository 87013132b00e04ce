package channel

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// Forms is a company's approval system. A service that has one also sets [Traits.FormPoll].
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
}

// A Form asks for approval in a company's own system.
type Form struct {
	// Key is the same on each attempt, and Text starts with it.
	Key, Title, Text string
	// Since is no later than the first attempt.
	Since     time.Time
	Submitter string
	Approvers []string
	// NeedsSeveral is true if one approval is not enough.
	NeedsSeveral bool
}

// A FormState is a form as its service has it. Only people's actions count,
// because a template can approve a form by itself.
type FormState struct {
	// Actions are in order, oldest first.
	Actions []Action
	// Tasks has an account for each time that the form was put to someone, oldest first.
	Tasks []string
	// Closed means that it waits for nobody, and Withdrawn that it was taken back.
	Closed, Withdrawn bool
}

// An Action is an approval, a rejection or a transfer.
type Action struct {
	ID, Account, Comment string
	// Choice is empty for a transfer. To is its new holder, if the service says.
	Choice approval.Choice
	To     string
}
