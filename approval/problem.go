package approval

import (
	"errors"
	"fmt"
	"syscall"
)

// A Problem is an error that the gate reports, in the form of RFC 9457.
// Test for one with errors.Is and its [Code]:
//
//	if errors.Is(err, approval.ErrExpired) { … }
type Problem struct {
	Title  string `json:"title,omitempty"`
	Status int    `json:"status"`
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// Unwrap returns the code.
func (p *Problem) Unwrap() error { return p.Code }

// A Code names a kind of [Problem].
type Code string

// The codes that the gate answers with.
const (
	ErrInvalid         Code = "INVALID"
	ErrUnauthenticated Code = "UNAUTHENTICATED"
	ErrForbidden       Code = "FORBIDDEN"
	ErrNotFound        Code = "NOT_FOUND"
	ErrMethod          Code = "METHOD_NOT_ALLOWED"
	ErrTooLarge        Code = "TOO_LARGE"
	ErrTooMany         Code = "TOO_MANY_REQUESTS"
	// ErrUnavailable means that a change may or may not have been made. Every
	// call is safe to repeat.
	ErrUnavailable Code = "UNAVAILABLE"

	// ErrTarget means that a target gave no answer that can be passed on. The text says whether the call was sent.
	ErrTarget Code = "TARGET_FAILED"

	ErrPending             Code = "PENDING"
	ErrAlreadyDecided      Code = "ALREADY_DECIDED"
	ErrExpired             Code = "EXPIRED"
	ErrStaleRevision       Code = "STALE_REVISION"
	ErrIdempotencyConflict Code = "IDEMPOTENCY_CONFLICT"
	ErrNotApproved         Code = "NOT_APPROVED"
	ErrAlreadyClaimed      Code = "ALREADY_CLAIMED"
	ErrPaused              Code = "PAUSED"
	ErrAmbiguous           Code = "AMBIGUOUS"
	ErrNoWaiter            Code = "NO_ACTIVE_APPROVAL_WAITER"
	ErrConflict            Code = "CONFLICT"
)

func (c Code) Error() string { return string(c) }

// Errorf returns a problem of this kind. Its text is shown to the caller.
func (c Code) Errorf(format string, args ...any) *Problem {
	return &Problem{Status: c.status(), Code: c, Detail: fmt.Sprintf(format, args...)}
}

func (c Code) status() int {
	switch c {
	case ErrInvalid:
		return 400
	case ErrUnauthenticated:
		return 401
	case ErrForbidden:
		return 403
	case ErrNotFound:
		return 404
	case ErrMethod:
		return 405
	case ErrTooLarge:
		return 413
	case ErrTooMany:
		return 429
	case ErrTarget:
		return 502
	case ErrUnavailable:
		return 503
	default:
		return 409
	}
}

// AsProblem returns the problem in err's chain. For any other error it returns
// [ErrUnavailable] without the cause, which is not the caller's to see, unless
// that is a full disk.
func AsProblem(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if errors.Is(err, syscall.ENOSPC) {
		return ErrUnavailable.Errorf("the gate's disk is full, so it cannot record anything; free some space and try again")
	}
	return ErrUnavailable.Errorf("the gate could not complete this; it is safe to try again")
}
