package client

import (
	"errors"
	"fmt"

	"github.com/fermata-gate/fermata/approval"
)

// The kinds of [RefusedError], for errors.Is.
var (
	ErrDenied    = errors.New("denied by the policy")
	ErrRejected  = errors.New("rejected by a person")
	ErrSkipped   = errors.New("skipped by a person")
	ErrCancelled = errors.New("cancelled")
	ErrTimedOut  = errors.New("timed out")
	// ErrTaken means that another attempt claimed the request or ran its call.
	ErrTaken = errors.New("taken by another attempt")
)

// ErrClaimLost is the cause with which a running function's context ends when
// the gate no longer counts on its result.
var ErrClaimLost = errors.New("the claim on the approval was lost")

// ErrOutcomeUnknown is for a function to return when it cannot tell whether the
// call took effect. Nothing is reported or undone, so the request becomes
// unknown when its lease ends.
var ErrOutcomeUnknown = errors.New("the outcome of the call is unknown")

// A RefusedError says that the call did not run because of what became of its
// request. Its text is the request's Feedback, meant for the agent's model.
type RefusedError struct {
	Request *approval.Request
}

func (e *RefusedError) Error() string {
	if e.Request.Feedback != "" {
		return e.Request.Feedback
	}
	if kind := e.Unwrap(); kind != nil {
		return fmt.Sprintf("not run: request %s was %v, and its state is %s", e.Request.ShortID(), kind, e.Request.State)
	}
	return fmt.Sprintf("not run: the gate answered with the unknown state %q", e.Request.State)
}

// Unwrap returns the kind of refusal.
func (e *RefusedError) Unwrap() error {
	switch e.Request.State {
	case approval.Denied:
		return ErrDenied
	case approval.Rejected:
		return ErrRejected
	case approval.Skipped:
		return ErrSkipped
	case approval.Cancelled:
		return ErrCancelled
	case approval.TimedOut:
		return ErrTimedOut
	case approval.Allowed, approval.Executing, approval.Completed, approval.Failed, approval.Unknown:
		return ErrTaken
	default:
		return nil
	}
}

// An UnreportedError says that the function ran, but that the gate did not
// take its result. Do not run it again: send Report later, with [Client.Report].
type UnreportedError struct {
	RequestID string
	Report    approval.Report
	// Cause is not unwrapped, so that code which retries on [ErrUnreachable]
	// does not run the function twice.
	Cause error
}

func (e *UnreportedError) Error() string {
	return fmt.Sprintf("the call ran, but its result was not recorded: %v", e.Cause)
}
