package channel

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// A FormProvider is a service that may have a company approval system. Forms
// returns nil if the settings name no template.
type FormProvider interface{ Forms() Forms }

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
