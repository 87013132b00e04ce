package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// exitInterrupted is what a shell reports for a command that Ctrl-C ended.
const exitInterrupted = 130

// scriptLease is short because it is renewed for as long as this process
// lives: if it is killed, people soon learn that the outcome is unknown.
const scriptLease = 2 * time.Minute

// A proposal is a call as exec and ask build it from their flags.
type proposal struct {
	call    approval.Call
	timeout time.Duration
	noWait  bool
}

func (p *proposal) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	enumFlag(cmd, &p.call.Environment, "env", "the least environment to judge it in")
	enumFlag(cmd, &p.call.RiskLevel, "risk", "the least risk to give it")
	f.DurationVar(&p.timeout, "timeout", p.timeout, "give up if it is not approved within this time")
	f.BoolVar(&p.noWait, "no-wait", false, "if it is held, print its id and exit 75; run the same again to join it")
	f.StringVar(&p.call.ExecutionID, "execution", "", "the `ID` of the run that this is part of (default $FERMATA_EXECUTION_ID)")
	f.StringVar(&p.call.ContextWindow.Reasoning, "reason", "", "why, for the approver")
	f.StringToStringVar(&p.call.Labels, "label", nil, "a `NAME=VALUE` for rules to read; repeat for more")
}

// gateCall puts a proposal to the gate, and tells the person at the terminal while
// it waits. Unless the call may run, the error carries the exit code. If ctx
// is cancelled, so is the request.
func (a *app) gateCall(ctx context.Context, g *guard.Guard, p *proposal) (guard.Outcome, error) {
	if p.timeout < 0 {
		return guard.Outcome{}, usageErrorf("--timeout cannot be negative")
	}
	call := p.call
	call.Workspace = guard.Workspace("")
	call.ExecutionID = cmp.Or(call.ExecutionID, a.getenv("FERMATA_EXECUTION_ID"))
	call.TimeoutSecs = int(math.Ceil(p.timeout.Seconds()))

	status := &waitStatus{app: a, live: bool(a.palette(a.stderr)) && !p.noWait}
	options := guard.Options{Wait: guard.Forever, Lease: scriptLease, Held: status.held, Retrying: status.retrying}
	if p.noWait {
		options.Wait = 0
	}
	g.Background = flushInBackground
	out, err := g.Gate(ctx, call, options)
	status.stop()
	switch {
	case out.Runs():
		if out.Offline {
			fmt.Fprintln(a.stderr, "fermata: the gate cannot be reached; this runs without it, and will be recorded when it is back.")
		} else if out.Status == guard.Claimed {
			fmt.Fprintf(a.stderr, "fermata: %s is approved%s.\n", out.Request.ShortID(), oneLine(prefixed(" by ", out.Request.DecidedBy)))
		}
		return out, nil
	case ctx.Err() != nil:
		return out, &exitError{exitInterrupted, a.withdraw(ctx, out.Request)}
	case out.Status == guard.Pending:
		fmt.Fprintln(a.stdout, out.Request.ID)
		return out, &exitError{exitPending, errors.New("pending, not run: run the same command again to join this request")}
	case out.Status == guard.Unreachable:
		return out, &exitError{exitUnreachable, errors.New(out.Message)}
	case err != nil:
		return out, &exitError{exitRefused, fmt.Errorf("not run: %w", err)}
	default:
		return out, &exitError{exitRefused, errors.New(redact.String(out.Message))}
	}
}

// withdraw cancels the request of an interrupted wait, and says how that went.
func (a *app) withdraw(ctx context.Context, r *approval.Request) error {
	if r == nil || !r.State.Open() {
		return errors.New("interrupted, not run")
	}
	c, err := a.agentClient()
	if err == nil {
		_, err = c.With(client.WithRetry(time.Second), client.WithTimeout(3*time.Second)).Cancel(context.WithoutCancel(ctx), r.ID)
	}
	if err != nil {
		return fmt.Errorf("interrupted, not run; request %s could not be cancelled: %w", r.ShortID(), err)
	}
	return fmt.Errorf("interrupted, not run; request %s is cancelled", r.ShortID())
}

// A waitStatus tells of a wait on standard error: a line for each change and,
// if live, a last line that counts the time down.
type waitStatus struct {
	*app
	live bool

	mu      sync.Mutex
	request *approval.Request
	outage  time.Time // when the gate was last found gone
	ticker  *time.Timer
}

func (s *waitStatus) held(r *approval.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	switch {
	case r.State == approval.Approved:
		fmt.Fprintf(s.stderr, "fermata: %s is approved, and held by a pause.\n", r.ShortID())
	case s.request == nil || s.request.ID != r.ID:
		s.announce(s.stderr, r)
	default:
		fmt.Fprintf(s.stderr, "fermata: %s is at revision %d, waiting %s.\n", r.ShortID(), r.Revision, oneLine(waitingFor(r)))
	}
	s.request = r
	if s.live && s.ticker == nil {
		s.ticker = time.AfterFunc(0, s.tick)
	}
}

func (s *waitStatus) retrying(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.outage) > time.Minute {
		s.erase()
		fmt.Fprintf(s.stderr, "fermata: still waiting, though %s\n", oneLine(err.Error()))
	}
	s.outage = time.Now()
}

func (s *waitStatus) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.live {
		return
	}
	s.erase()
	if s.request.State == approval.Pending {
		fmt.Fprintf(s.stderr, "%s left. Ctrl-C cancels the request.", span(time.Until(s.request.Deadline)))
	}
	s.ticker.Reset(time.Second)
}

func (s *waitStatus) erase() {
	if s.live && s.request != nil {
		fmt.Fprint(s.stderr, "\r\x1b[K")
	}
}

func (s *waitStatus) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	s.live = false
}
