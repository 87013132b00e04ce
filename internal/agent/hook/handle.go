package hook

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/agent/receipt"
	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/report"
)

const (
	// The hook has exited while the tool runs, so nobody renews the lease. It
	// covers the tool's timeout, and a margin for the host's own prompt.
	usualTimeout = 10 * time.Minute
	leaseMargin  = 5 * time.Minute

	maxOutput = 8 << 10
)

// A job is one decoded event, with the guard and receipts that handle it.
type job struct {
	Options
	event host.Event
	call  approval.Call
	guard *guard.Guard
	book  *receipt.Book
}

func (r *run) nothingToReport() bool {
	c, dir, err := r.Connect()
	return err != nil || receipt.Open(c, dir).Empty() && !snapshot.Open(r.Home, policy.Snapshots{}).Waiting()
}

// handle answers an event that came to the hook of the host own.
func (r *run) handle(ctx context.Context, own host.Host, e host.Event) (host.Answer, error) {
	pass := host.Answer{Verdict: host.NoOpinion}
	if e.Sender != nil && e.Sender.Name() != own.Name() && r.Installed(e.Sender) {
		return pass, nil // that hook gets the same event, and both would ask
	}
	call, err := e.Call()
	if err != nil {
		return pass, err
	}
	call.Workspace = guard.WorkspaceIn(e.Project, e.Dir())
	call.Labels["host"] = r.Host.Name()
	if e.Project != "" && filepath.Clean(e.Project) != call.Workspace.Root {
		call.Labels[report.StartLabel] = e.Project
	}
	call.ProposedBy.AgentName = r.Host.Title()
	if e.SubAgent.AgentID != "" {
		call.DelegatedBy = r.Host.Title()
	}

	c, dir, err := r.Connect()
	if err != nil {
		return withoutGate(e.Stage, &call, err)
	}
	ctx, c, stop := whileHostLives(ctx, c, cmp.Or(r.Transport, http.DefaultTransport), r.Orphaned)
	defer stop()
	j := job{Options: r.Options, event: e, call: call, guard: guard.New(c, dir), book: receipt.Open(c, dir)}
	j.guard.Background, j.guard.Home = r.Background, r.Home
	switch e.Stage {
	case setup.After:
		// The files are looked at even if the host has just gone: that is when it matters most.
		ending := j.guard.Finish(context.WithoutCancel(ctx), j.call)
		answer, err := j.report(context.WithoutCancel(ctx), ending.Changes)
		answer.Notice, answer.Event = strings.TrimSpace(answer.Notice+" "+ending.Note), e.Hook
		return answer, err
	case setup.Prompt:
		answer, err := j.prompt(ctx)
		if e.Tool.EchoArgs {
			answer.Args = e.Args
		}
		return answer, err
	}
	if e.Nested {
		if _, ok := j.book.Redeem(ctx, receipt.Nested, call); ok {
			return host.Answer{Verdict: host.Approve}, nil
		}
	}
	answer, out, err := j.gate(ctx)
	answer.Notice, answer.Event = out.Warning, e.Hook
	return answer, err
}

// withoutGate answers when no gate is set up, as when one cannot be reached and
// no policy has been seen: reads pass.
func withoutGate(stage setup.Stage, call *approval.Call, cause error) (host.Answer, error) {
	if stage != setup.Before || policy.Reads(call) {
		return host.Answer{Verdict: host.NoOpinion}, nil
	}
	return host.Answer{}, cause
}

// prompt answers the host's own permission prompt for a call that has already
// passed the gate. No opinion leaves the question to the person at the host.
func (j *job) prompt(ctx context.Context) (host.Answer, error) {
	pass := host.Answer{Verdict: host.NoOpinion}
	if j.event.Tool.Question {
		return pass, nil
	}
	if _, ok := j.book.Redeem(ctx, receipt.Prompt, j.call); ok {
		return host.Answer{Verdict: host.Approve}, nil
	}
	if !j.Away {
		return pass, nil
	}
	j.call.AlwaysAsk = true
	answer, out, err := j.gate(ctx)
	if err == nil && out.Status == guard.Allowed && out.Request != nil && out.Request.WhitelistHit {
		answer.Verdict = host.Approve // a person has said so for calls like this
	}
	return answer, err
}

// gate proposes the call and, if it is held, waits for a decision.
func (j *job) gate(ctx context.Context) (host.Answer, guard.Outcome, error) {
	said := sync.OnceValue(func() approval.ContextWindow {
		c := j.event.Transcript.Context()
		if j.event.SubAgent.AgentID != "" {
			c.Reasoning = "" // the transcript is its parent's
		}
		return c
	})
	lease := cmp.Or(j.event.Timeout(), usualTimeout) + leaseMargin
	out, err := j.guard.Gate(ctx, j.call, guard.Options{
		Wait: j.Wait, Lease: lease, Context: said, Hosted: true, NoSnapshot: j.event.Nested || j.event.Stage == setup.Prompt,
	})
	switch {
	case out.Status == guard.Claimed:
		answer, err := j.release(ctx, out, lease)
		if err != nil {
			// Nothing will run. Say so, or the request would end as unknown.
			out.DropSnapshot()
			result := approval.Report{ClaimToken: out.ClaimToken, OK: new(false), Output: host.Quote("Not run: " + err.Error())}
			_ = j.guard.Report(context.WithoutCancel(ctx), out.Request.ID, result) // if this fails, the request ends as unknown
			answer.Message = fmt.Sprintf("Not run, although request %s was approved: %v. %s", out.Request.ShortID(), err, out.Message)
		}
		return answer, out, nil
	case err != nil && ctx.Err() != nil:
		return host.Answer{}, out, context.Cause(ctx)
	case out.Status != guard.Allowed:
		return host.Answer{Message: out.Message}, out, nil // the message includes any error
	case out.Request != nil && out.Request.LiftedBy != "":
		// The gate needs this call's result, since a failure withdraws trust.
		if err := j.book.Issue(receipt.Receipt{RequestID: out.Request.ID, Warning: out.Warning, SecretOutput: redact.SecretOutput(out.Request)}, j.call); err != nil {
			return host.Answer{}, out, err
		}
	case !out.OnlyReads && j.event.Stage == setup.Before && !j.event.Nested:
		issued := receipt.Receipt{Run: out.Run, Bare: true, Warning: out.Warning, Claim: approval.Claim{LeaseSecs: int(lease / time.Second)}}
		if out.Request != nil {
			issued.RequestID = out.Request.ID
		}
		_ = j.book.Issue(issued, j.call) // without it the report lacks this outcome, which is no reason to block the call
	}
	return host.Answer{Verdict: host.NoOpinion}, out, nil
}

// release lets a claimed call run, as a person may have edited it.
func (j *job) release(ctx context.Context, out guard.Outcome, lease time.Duration) (host.Answer, error) {
	if ctx.Err() != nil {
		return host.Answer{}, context.Cause(ctx)
	}
	answer := host.Answer{Verdict: host.Approve, Message: out.Message}
	if len(out.Request.Approvals) == 0 && !out.Edited && j.event.Stage == setup.Before {
		answer.Verdict = host.NoOpinion // no person looked, as after a pause, so the host's rules still apply
	}
	if out.Edited {
		var err error
		if answer.Args, err = j.event.Rewrite(out.Parameters); err != nil {
			return host.Answer{}, err
		}
	}
	call := j.call
	call.Parameters = out.Parameters
	claim := approval.Claim{ClaimToken: out.ClaimToken, LeaseSecs: int(lease / time.Second)}
	issued := receipt.Receipt{RequestID: out.Request.ID, Claim: claim, Note: out.Message, Warning: out.Warning, SecretOutput: redact.SecretOutput(out.Request)}
	if err := j.book.Issue(issued, call); err != nil {
		return host.Answer{}, fmt.Errorf("its receipt could not be saved: %w", err)
	}
	return answer, nil
}

// report sends the result of a call that has a receipt, with the files that it changed.
func (j *job) report(ctx context.Context, changes *approval.Changes) (host.Answer, error) {
	r, ok := j.book.Take(j.call)
	if !ok {
		return host.Answer{Verdict: host.NoOpinion}, nil
	}
	result := approval.Report{ClaimToken: r.Claim.ClaimToken, OK: new(!j.event.Failed), Changes: changes}
	if r.Run != nil {
		r.Run.Call = j.call
		return host.Answer{Verdict: host.NoOpinion, Notice: r.Warning}, j.guard.ReportOffline(*r.Run, result)
	}
	if !r.SecretOutput && !r.Bare {
		result.Output = redact.Excerpt(j.event.Output, j.call.Parameters, maxOutput)
	}
	return host.Answer{Verdict: host.NoOpinion, Message: r.Note, Notice: r.Warning}, j.guard.Report(ctx, r.RequestID, result)
}
