// Package guard gates one call on the agent's side, for exec, the hooks and
// the MCP proxy.
//
// To what the client does it adds what needs the agent's machine: the facts
// that a call is judged by, and a way to keep harmless work going while the gate
// cannot be reached. For that it keeps, in one folder, the last policy it saw,
// a spool of what the gate has yet to hear, and a circuit breaker. A hook is a
// new process for every call, so all three are files.
package guard

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/home"
)

// A Guard gates the calls of one agent. It is safe for concurrent use, and
// several processes may share its folder.
type Guard struct {
	// Background, if set, starts a process that calls [Guard.Flush] and returns
	// at once. Without it, each call spends a moment on a long spool.
	Background func()
	// Home holds the user's folders. Without it, no snapshots are taken.
	Home home.Dirs

	client *client.Client
	dir    string
	limits limits
}

// limits bound the time that a guard spends on anything but waiting for a person.
type limits struct {
	quick    time.Duration // one exchange that the call can do without
	attempt  time.Duration // one exchange that it cannot
	retry    time.Duration // starting new attempts at a proposal
	coolDown time.Duration // leaving a hung gate alone
	upload   time.Duration // sending a short spool during a call
	look     time.Duration // looking up the facts; their own limit if zero
}

// New returns a guard that keeps its files in cacheDir, which belongs to the
// client's token. The folders beside it are those of the user's other tokens.
func New(c *client.Client, cacheDir string) *Guard {
	return &Guard{client: c, dir: cacheDir, limits: limits{
		quick:    2 * time.Second,
		attempt:  8 * time.Second,
		retry:    2 * time.Second,
		coolDown: 15 * time.Second,
		upload:   100 * time.Millisecond,
	}}
}

// Forever is a value of [Options.Wait]: until the request is settled.
const Forever time.Duration = math.MaxInt64

// Options say how to wait for a held call.
type Options struct {
	// Wait is how long a person gets, counted from the start of Gate. With
	// zero, a call that is not already approved comes back [Pending].
	Wait time.Duration
	// Lease is how long the gate waits for a result; 15 minutes if zero.
	Lease time.Duration
	// Remote means that the tool runs on another machine, so this one's files say nothing about it.
	Remote bool
	// Hosted means that an agent's host runs the call, and that [Guard.Finish] is
	// called afterwards. Otherwise [Guard.Perform] runs it.
	Hosted bool
	// NoSnapshot is for a call that is gated a second time, and has its snapshot from the first.
	NoSnapshot bool
	// Context, if set, gives the call its context, unless it only reads. That may be slow to find.
	Context func() approval.ContextWindow
	// Held, if set, is called when the call has to wait and when its request changes.
	Held func(*approval.Request)
	// Retrying, if set, is called each time a waiting call finds the gate gone.
	Retrying func(error)

	// unkept lists the files that an earlier attempt failed to keep.
	unkept []string
}

// Status is what became of a call.
type Status int

// The values of [Status]. Only Allowed and Claimed let the call run.
const (
	Refused     Status = iota
	Allowed            // needs no person
	Claimed            // approved, and this caller's to run once
	Pending            // still open; the same call joins it later
	Unreachable        // needs the gate, which gave no answer
)

// An Outcome is the answer to [Guard.Gate].
type Outcome struct {
	Status Status
	// Request is nil if the gate never answered.
	Request *approval.Request
	// Parameters is what to run. Edited says that a person changed it.
	Parameters json.RawMessage
	Edited     bool
	ClaimToken string
	// Offline is true if the call was judged without the gate.
	Offline bool
	// Run is how a call that runs without the gate was spooled.
	Run *approval.OfflineRun
	// OnlyReads is true if the call is known to change nothing, so that the gate needs no result.
	OnlyReads bool
	// Message is for the agent's model. It may be empty if the call can run.
	Message string

	// Warning is for the agent, about a call that runs without its snapshot.
	Warning string
	// Ended may be set before [Guard.Perform], to hear what the call did to files.
	Ended func(Ending)

	permit     client.Permit
	proposalID string
	// snapshot is nil if none was taken. It stays open for timeout, unless that is extended.
	snapshot    *snapshot.Snapshot
	snapshotKey string
	timeout     time.Duration
}

// Runs reports whether the call may run.
func (o Outcome) Runs() bool { return o.Status == Allowed || o.Status == Claimed }

// Gate proposes call, waits for a decision and claims an approval. If the call
// may run, it then keeps the files that the call could change. A call that the
// gate allows costs one HTTP request.
//
// An error means that the gate refused the proposal itself or that ctx ended.
// The outcome is then [Refused], with a message and the request, if there is one.
func (g *Guard) Gate(ctx context.Context, call approval.Call, o Options) (Outcome, error) {
	waiting, stop := context.WithTimeout(ctx, o.Wait)
	defer stop()
	for {
		judged, local := g.look(ctx, call, o)
		proposalID := rand.Text()
		local.proposalID = proposalID
		// The disk may change while people decide, and they may edit the call, so look again before the claim.
		lookAgain := func(r *approval.Request) *approval.FreshFacts {
			fresh := call
			fresh.Parameters = r.Parameters
			if fresh, local = g.look(ctx, fresh, o); o.Remote || reflect.DeepEqual(fresh.Facts, r.Facts) {
				return nil
			}
			return &approval.FreshFacts{Facts: fresh.Facts, Coverage: fresh.Coverage}
		}
		out, err := g.acquire(ctx, waiting, judged, local, o, client.WithFreshFacts(lookAgain))
		if !out.Runs() || local.keeper == nil {
			return out, err
		}
		if out.proposalID = proposalID; out.Request != nil && (!local.cached || local.version != out.Request.PolicyVersion) {
			local.keeper = g.renewKeeper(local.keeper, o)
		}
		unkept, cause := local.keeper.take(ctx, &local.Assessment, o, &out)
		if len(unkept) > 0 && out.ClaimToken != "" { // its idempotency key is spent, so it cannot be proposed again
			cause = fmt.Errorf("no snapshot could keep %s", snapshot.Examples(unkept))
		}
		if cause != nil {
			// This reports the cause as the call's result, and returns it.
			_ = g.Perform(context.WithoutCancel(ctx), out, func(context.Context, json.RawMessage) (any, error) { return nil, cause })
			return Outcome{Request: out.Request, Message: fmt.Sprintf("Not run: %v.", cause)}, nil
		} else if len(unkept) == 0 {
			return out, err
		}
		// It passed only because a snapshot would keep these files, so judge it again without that.
		o.unkept = append(o.unkept, unkept...)
	}
}

// look returns the call with its facts and, if people may see it, with what a snapshot would cover.
func (g *Guard) look(ctx context.Context, call approval.Call, o Options) (approval.Call, judgement) {
	local := g.judge(ctx, &call, o)
	if o.Context != nil && !local.AllowedRead() {
		call.ContextWindow = o.Context()
	}
	if local.keeper != nil && (local.Verdict == approval.Ask || local.paused || !local.cached) {
		call.Coverage = local.keeper.coverage(ctx, &local.Assessment)
	}
	return call, local
}

// acquire gets the gate's answer to a call, waiting for people until waiting ends.
func (g *Guard) acquire(ctx, waiting context.Context, call approval.Call, local judgement, o Options, opts ...client.DoOption) (Outcome, error) {
	r, err := g.propose(ctx, call, local)
	if errors.Is(err, client.ErrUnreachable) && !errors.Is(ctx.Err(), context.Canceled) {
		return g.withoutGate(call, local, err), nil
	} else if err != nil {
		return failure(nil, err)
	}
	g.catchUp(ctx, r, local)

	c := g.client
	opts = append(opts, client.OnHeld(func(held *approval.Request) {
		if held.State == approval.Approved {
			g.Refresh(ctx) // a pause has begun since the proposal
		}
		if o.Held != nil {
			o.Held(held)
		}
	}))
	if o.Retrying != nil {
		c = c.With(client.WithRetryNotice(o.Retrying))
	}
	if o.Lease > 0 {
		opts = append(opts, client.WithLease(o.Lease))
	}
	permit, err := c.Acquire(waiting, call, r, opts...)
	return conclude(ctx, permit, err)
}

// conclude turns the end of a wait into an outcome. Once a person has been
// asked there is no falling back on the cached policy.
func conclude(ctx context.Context, permit client.Permit, err error) (Outcome, error) {
	r := permit.Request
	_, refused := errors.AsType[*client.RefusedError](err)
	switch {
	case err == nil:
		out := Outcome{Status: Allowed, Request: r, OnlyReads: r.OnlyReads(), Parameters: permit.Parameters, Message: r.Feedback, permit: permit}
		if out.ClaimToken = permit.Claim.ClaimToken; r.Quorum > 0 {
			out.Status, out.Edited = Claimed, len(r.Edits) > 0
		}
		return out, nil
	case refused:
		return Outcome{Request: r, Message: err.Error()}, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return failure(r, ctx.Err())
	case errors.Is(err, client.ErrUnreachable):
		return Outcome{Status: Unreachable, Request: r, Message: fmt.Sprintf(
			"Not run: request %s needs a person, and %v. Do other work and try the same call again later.", r.ShortID(), err)}, nil
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled): // the wait ran out, or a claim just after it
		return Outcome{Status: Pending, Request: r, Message: fmt.Sprintf(
			"Request %s is pending, not run: do other work and try again with the same call.", r.ShortID())}, nil
	default:
		return failure(r, err)
	}
}

func failure(r *approval.Request, err error) (Outcome, error) {
	return Outcome{Request: r, Message: fmt.Sprintf("Not run: Fermata could not judge this call: %v.", err)}, err
}

// Perform runs fn if the outcome lets it, as [client.Client.Perform] does. A
// result that cannot be delivered is spooled and is no error.
func (g *Guard) Perform(ctx context.Context, out Outcome, fn client.Func) error {
	if !out.Runs() {
		return errors.New(out.Message)
	}
	var changes *approval.Changes
	tell := out.Ended
	out.Ended = func(e Ending) {
		if changes = e.Changes; tell != nil {
			tell(e)
		}
	}
	fn = g.watched(out, fn)
	if out.Offline || !out.permit.KeepsOutput() {
		if ctx.Err() != nil {
			out.DropSnapshot()
			return fmt.Errorf("not run: %w", ctx.Err())
		}
		_, err := fn(ctx, out.Parameters)
		if changes == nil && (out.OnlyReads || errors.Is(err, client.ErrOutcomeUnknown)) {
			return err
		}
		// Nothing depends on this result, so the call does not fail if it is lost.
		if report := (approval.Report{OK: new(err == nil), Changes: changes}); out.Offline {
			_ = g.ReportOffline(*out.Run, report)
		} else {
			_ = g.Report(context.WithoutCancel(ctx), out.Request.ID, report)
		}
		return err
	}
	var own error
	_, err := g.patientClient().Perform(ctx, out.permit, func(ctx context.Context, parameters json.RawMessage) (output any, err error) {
		output, own = fn(ctx, parameters)
		return output, own
	}, client.WithChanges(func() *approval.Changes { return changes }))
	if lost, ok := errors.AsType[*client.UnreportedError](err); ok && deliverLater(lost.Cause) {
		if g.spool(entry{RequestID: lost.RequestID, Report: &lost.Report}) == nil {
			return own
		}
	}
	return err
}

// quickClient returns a client for exchanges that the call can do without.
func (g *Guard) quickClient() *client.Client {
	return g.client.With(client.WithRetry(0), client.WithTimeout(g.limits.quick), client.WithBreaker(0, 0))
}

// patientClient returns a client for exchanges that the call depends on.
func (g *Guard) patientClient() *client.Client {
	return g.client.With(client.WithRetry(g.limits.retry), client.WithTimeout(g.limits.attempt), client.WithBreaker(0, 0))
}
