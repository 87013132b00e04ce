package target

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

// pausePoll is how often a claim is tried while a pause holds it.
const pausePoll = time.Second

// A Service is what the doors share. It is safe for concurrent use.
type Service struct {
	gate    *gate.Gate
	targets *Set
	log     *slog.Logger
}

// NewService returns the service for a set of targets.
func NewService(g *gate.Gate, targets *Set, log *slog.Logger) *Service {
	return &Service{gate: g, targets: targets, log: log}
}

// Open returns a target, if the caller is an agent that may use it now. The
// error does not tell a target that is closed to the agent from one that does not exist.
func (s *Service) Open(ctx context.Context, c gate.Caller, name string, kind Kind) (*Target, error) {
	v, err := s.gate.Read(ctx, c, gate.Agents)
	if err != nil {
		return nil, err
	}
	if t := s.targets.Get(name); t != nil && t.Kind == kind && t.Admits(v.Me) {
		return t, nil
	}
	return nil, approval.ErrForbidden.Errorf("there is no %s target %.100q that %s may use; a target lists its agents in the gate's settings", kind, name, v.Me.Name)
}

// Wait says how a door waits for people.
type Wait struct {
	// Limit bounds the wait. Zero means until the request's own deadline.
	Limit time.Duration
	// Held, if not nil, is called each time the call starts to wait.
	Held func(approval.Request)
}

// NotRun is the error for a call that has a request and must not run. The
// request says why. If its state is still open, the same call joins it later.
type NotRun struct{ Request approval.Request }

func (e *NotRun) Error() string {
	r := &e.Request
	switch r.State {
	case approval.Pending:
		return r.Feedback // it names the request
	case approval.Approved:
		return "Not run yet: request " + r.ShortID() + " is approved, but this work is paused. Try again with the same call once it is resumed."
	default:
		return r.Feedback + " (request " + r.ShortID() + ")"
	}
}

// Acquire proposes a call to a target, waits for people if it is held, and
// claims the approval. An error means that the call must not run: a [*NotRun],
// an [*approval.Problem], ctx's error, or a failure of the gate that
// [approval.AsProblem] makes fit to show.
//
// End ctx when the client has gone. The request then stays open, and nothing is claimed.
func (s *Service) Acquire(ctx context.Context, c gate.Caller, t *Target, call approval.Call, wait Wait) (*Run, error) {
	const forever = 100 * 365 * 24 * time.Hour
	c = c.At(t.Name)
	end := time.Now().Add(cmp.Or(wait.Limit, forever))
	claim := approval.Claim{ClaimToken: rand.Text(), LeaseSecs: int(lease / time.Second)}
	var r approval.Request
	for paused := false; ; {
		// The settings may have changed since the door opened the target, or during a wait.
		t, err := s.Open(ctx, c, t.Name, t.Kind)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		switch {
		case r.ID == "", r.State == approval.Executing, r.State == approval.Completed, r.State == approval.Failed:
			// If another client has used the approval up, this one needs its own.
			call.Environment = max(call.Environment, t.Environment)
			if r, _, err = s.gate.Propose(ctx, c, call); err == nil && r.State == approval.Allowed {
				return &Run{Target: t, Request: r, Parameters: call.Parameters, service: s, caller: c}, nil
			}

		case r.State.Open() && r.Environment < t.Environment:
			// People were asked about a lower environment than the target is in now.
			_, err = s.gate.Cancel(ctx, c, r.ID)
			r = approval.Request{}

		case r.State == approval.Pending:
			if wait.Held != nil {
				wait.Held(r)
			}
			if r, err = s.gate.Wait(ctx, c, r.ID, max(time.Until(end), 0)); err == nil && r.State == approval.Pending {
				err = &NotRun{r}
			}

		case r.State == approval.Approved:
			var claimed approval.Request
			if claimed, err = s.gate.Claim(ctx, c, r.ID, claim); err == nil {
				return s.start(ctx, t, c, claimed, claim)
			}
			if errors.Is(err, approval.ErrPaused) {
				if !paused && wait.Held != nil {
					wait.Held(r)
				}
				paused = true
				err = s.sitOutPause(ctx, r, end)
			} else if approval.AsProblem(err).Status == http.StatusConflict {
				err = nil // the request has moved on
			}
			if err == nil {
				r, err = s.gate.Request(ctx, c, r.ID)
			}

		default:
			err = &NotRun{r}
		}
		if err != nil {
			return nil, err
		}
	}
}

// sitOutPause returns when it is time to try a claim again.
func (s *Service) sitOutPause(ctx context.Context, r approval.Request, end time.Time) error {
	if time.Until(end) < pausePoll {
		return &NotRun{r}
	}
	retry.Sleep(ctx, pausePoll)
	return ctx.Err()
}
