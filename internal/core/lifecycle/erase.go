package lifecycle

import (
	"bytes"
	"reflect"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// SecretLife is how long a finished request keeps the secrets that may still be
// needed: those of its output, and those of a call that could be reopened.
const SecretLife = 30 * 24 * time.Hour

// reopenable reports whether a request in this state can be given a successor.
func (r *Request) reopenable() bool {
	return r.State == approval.TimedOut || r.State == approval.Rejected || r.State == approval.Unknown
}

// WithoutParameterSecrets returns what to store of a request that can neither
// run nor be reopened, because it is finished or already has a successor.
func (r Request) WithoutParameterSecrets() Request {
	if r.Erasable {
		r.Request = r.Mask(r.Request, redact.EraseParameters)
	}
	return r
}

// Erased returns the request with no secret left in it. If that changes its
// parameters or its checkpoint, it can no longer be reopened.
func (r Request) Erased() Request {
	erased := r.Mask(r.Request, redact.EraseAll)
	if r.reopenable() && (!bytes.Equal(erased.Parameters, r.Parameters) || len(erased.Checkpoint) != len(r.Checkpoint)) {
		erased.Abridged = true
	}
	r.Request = erased
	return r
}

// EraseAt returns when a request, as [Request.Kept] left it, is to be replaced
// by [Request.Erased]. It is zero if it is still under way, or has no secret.
func (r *Request) EraseAt() time.Time {
	// Kept has masked all else, so most requests need no second look.
	mayHaveSecrets := r.reopenable() || r.Checkpoint != nil || r.Result != nil && r.Result.Output != nil || r.Undo != nil
	if !r.Erasable || !r.Due().IsZero() || !mayHaveSecrets || reflect.DeepEqual(r.Erased(), *r) {
		return time.Time{}
	}
	return r.UpdatedAt.Add(SecretLife)
}
