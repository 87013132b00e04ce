package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// claimGrace is how long a claim in flight may outlive its context. Dropping
// it half-way could use up the approval with nobody left to run the call.
const claimGrace = 2 * time.Second

// A Permit lets its holder run a call once.
type Permit struct {
	Request *approval.Request
	// Parameters is what to run. It is nil if the call must not run.
	Parameters json.RawMessage
	// Claim is zero for a call that needed no person, unless it has an
	// idempotency key and changes something.
	Claim approval.Claim
}

// Acquire is the first half of [Client.Do], for a caller that runs the call
// some other way. Given r, the answer to proposing call, it waits for a
// decision and for any pause to end, then claims the approval.
//
// An error means that the call must not run; the permit then holds only the
// request as last seen. If r is already approved, one claim is tried even if
// ctx has ended, so a ctx that has expired means "do not wait".
func (c *Client) Acquire(ctx context.Context, call approval.Call, r *approval.Request, opts ...DoOption) (Permit, error) {
	o := newDoOptions(opts)
	claim := approval.Claim{ClaimToken: rand.Text(), LeaseSecs: int(o.lease / time.Second)}
	var shown *approval.Request
	held := func() {
		if shown == nil || shown.ID != r.ID || shown.State != r.State || !shown.UpdatedAt.Equal(r.UpdatedAt) {
			shown = r
			o.held(r)
		}
	}
	for b := (backoff{}); ; {
		var (
			next *approval.Request
			err  error
		)
		switch refused := (&RefusedError{Request: r}); {
		case r.State == approval.Allowed && r.NeedsClaim:
			// Another attempt may have the same answer. The claim picks one, and
			// judges the call again.
			withCall := claim
			withCall.Call = &call
			if next, err = c.claim(ctx, r, withCall); err == nil && next.State == approval.Executing {
				return Permit{Request: next, Parameters: runs(next, call), Claim: claim}, nil
			} else if isConflict(err) {
				next, err = c.lookAgain(ctx, r)
			}

		case r.State == approval.Allowed && (r.Result == nil || r.OnlyReads() && (!r.Result.OK || r.Result.Output == nil)):
			// A read whose output the gate does not have is run again.
			// The gate keeps only a masked excerpt of an allowed call.
			return Permit{Request: r, Parameters: call.Parameters}, nil

		case r.State == approval.Pending:
			held()
			next, err = c.poll(ctx, r)

		case r.State == approval.Approved:
			withFacts := claim
			if o.facts != nil {
				withFacts.Now = o.facts(r)
			}
			next, err = c.claim(ctx, r, withFacts)
			if err == nil && next.State == approval.Executing {
				return Permit{Request: next, Parameters: next.Parameters, Claim: claim}, nil
			}
			if errors.Is(err, approval.ErrPaused) {
				held()
				err = b.sleep(ctx)
			} else if err == nil || isConflict(err) {
				// The request has changed state. If a read does not show that yet, back off.
				if next, err = c.lookAgain(ctx, r); err == nil && next.State == approval.Approved {
					err = b.sleep(ctx)
				}
			}

		case errors.Is(refused, ErrTaken) && call.IdempotencyKey == "" && r.State != approval.Allowed:
			// The other attempt's approval is used up; this one needs its own.
			late, stop := withGrace(ctx)
			next, err = c.Propose(late, call)
			stop()

		default:
			return Permit{Request: r}, refused
		}
		if next != nil {
			r = next
		}
		if err != nil {
			return Permit{Request: r}, err
		}
	}
}

// runs returns the parameters to run under a claim on r. The gate has the whole
// of a call, with any edits, only if it held it.
func runs(r *approval.Request, call approval.Call) json.RawMessage {
	if r.Quorum > 0 {
		return r.Parameters
	}
	return call.Parameters
}

// claim keeps trying for as long as the approval lasts. The token stays the
// same, so a claim whose answer was lost is found again.
func (c *Client) claim(ctx context.Context, r *approval.Request, claim approval.Claim) (*approval.Request, error) {
	late, stop := withGrace(ctx)
	defer stop()
	next := new(approval.Request)
	err := c.retry(ctx, r.ExpiresAt, func() error {
		return c.attempt(late, 0, http.MethodPost, requestPath(r.ID)+"/claim", claim, next)
	})
	if err != nil {
		return nil, err
	}
	return next, nil
}

func (c *Client) lookAgain(ctx context.Context, r *approval.Request) (*approval.Request, error) {
	late, stop := withGrace(ctx)
	defer stop()
	return c.Get(late, r.ID)
}

// withGrace returns a context that ends claimGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, func()) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(claimGrace, cancel) })
	return late, func() { stop(); cancel() }
}

func isConflict(err error) bool {
	p, ok := errors.AsType[*approval.Problem](err)
	return ok && p.Status == http.StatusConflict
}
