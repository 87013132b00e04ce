package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// A judgement is this side's own opinion of a call. It counts only while the
// gate cannot be reached.
type judgement struct {
	policy.Judgement
	cached   bool  // by the gate's policy, not the default one
	version  int64 // of that policy
	paused   bool
	run      bool // the call may run without the gate
	failOpen bool // though it would have needed a person
}

func (g *Guard) policyFile() string  { return filepath.Join(g.dir, "policy.json") }
func (g *Guard) breakerFile() string { return filepath.Join(g.dir, "hung") }

func (g *Guard) judge(call *approval.Call) judgement {
	snapshot, p, err := g.cachedPolicy()
	if err != nil {
		p, err := policy.Compile(policy.Settings{})
		if err != nil {
			return judgement{}
		}
		return judgement{Judgement: p.Judge(call, approval.Principal{Role: approval.RoleAgent}), run: policy.Reads(call)}
	}
	j := judgement{cached: true, version: snapshot.Version}
	j.Judgement, j.run, j.failOpen = p.Offline(call, snapshot.Agent)
	j.paused = slices.ContainsFunc(snapshot.Paused, func(p approval.Pause) bool {
		return p.ExecutionID == "" || p.ExecutionID == call.ExecutionID
	})
	// Only the gate knows whether a key has been used.
	if j.paused || call.IdempotencyKey != "" && !policy.Reads(call) {
		j.run, j.failOpen = false, false
	}
	return j
}

func (g *Guard) cachedPolicy() (policy.Snapshot, *policy.Policy, error) {
	var snapshot policy.Snapshot
	data, err := os.ReadFile(g.policyFile())
	if err == nil {
		// A setting from a later version might forbid what the rest allows.
		err = wire.Strict(data, &snapshot)
	}
	if err != nil {
		return snapshot, nil, err
	}
	p, err := policy.Compile(snapshot.Settings)
	return snapshot, p, err
}

// propose gives the gate as much time as the call depends on it. One that the
// cached policy allows gets a single short attempt, or none while the gate is
// known to hang. Any other always gets the retries.
func (g *Guard) propose(ctx context.Context, call approval.Call, local judgement) (*approval.Request, error) {
	c, hung := g.patient(), g.hung()
	if local.run && !local.failOpen {
		if hung != nil {
			return nil, hung
		}
		c = g.hasty()
	}
	start := time.Now()
	r, err := c.Propose(ctx, call)
	switch {
	case err == nil && hung != nil:
		_ = os.Remove(g.breakerFile()) // else it lapses by itself
	case errors.Is(err, client.ErrUnreachable) && time.Since(start) >= g.limits.quick/2 && local.run && !local.failOpen:
		// A refused connection costs nothing to try again, so only a slow
		// failure opens the breaker. Without the file, calls are merely slower.
		_ = home.WriteFile(g.breakerFile(), []byte(g.client.URL()), 0o600)
	}
	return r, err
}

// hung returns an error while the breaker is open.
func (g *Guard) hung() error {
	info, err := os.Stat(g.breakerFile())
	if err == nil && time.Since(info.ModTime()).Abs() < g.limits.coolDown {
		if url, _ := os.ReadFile(g.breakerFile()); string(url) == g.client.URL() {
			return fmt.Errorf("%w at %s: it gave no answer a moment ago", client.ErrUnreachable, url)
		}
	}
	return nil
}

// withoutGate answers by the cached policy. Nothing runs that is not spooled first.
func (g *Guard) withoutGate(call approval.Call, local judgement, cause error) Outcome {
	out := Outcome{Status: Unreachable, Offline: true}
	switch {
	case local.run:
		run := approval.OfflineRun{ID: rand.Text(), Time: time.Now().UTC(), Call: call, FailOpen: local.failOpen}
		run.Call.Parameters = redact.JSON(call.Parameters)
		run.Call.ContextWindow, run.Call.Checkpoint, run.Call.IdempotencyKey = approval.ContextWindow{}, nil, ""
		if err := g.spool(entry{Run: &run}); err != nil {
			out.Message = fmt.Sprintf("Not run: %v, and the call could not be recorded for later: %v.", cause, err)
			break
		}
		out.Status, out.Parameters = Allowed, call.Parameters
	case local.cached && local.Verdict == approval.Deny:
		out.Status, out.Message = Refused, "Not run: the policy denies this call. "+local.Why.Text
	case local.paused:
		out.Message = fmt.Sprintf("Not run: this agent's work is paused, and %v. Tell the user.", cause)
	default:
		out.Message = fmt.Sprintf("Not run: this call needs Fermata's verdict, and %v. Tell the user, and try again when it is back.", cause)
	}
	return out
}

// catchUp uses a gate that has just answered to bring the folder up to date.
// Pauses and the agent's own details change without a new policy version, so
// any answer that the cache would not have given also renews it.
func (g *Guard) catchUp(ctx context.Context, r *approval.Request, local judgement) {
	if !local.cached || local.version != r.PolicyVersion || local.paused || r.State != approval.Allowed || r.Environment != local.Environment {
		g.refresh(ctx)
	}
	// What is left over goes with the next call.
	_, _ = g.upload(ctx, g.hasty(), time.Now().Add(g.limits.upload))
}

// refresh replaces the cached policy. If that fails, the next call tries again.
func (g *Guard) refresh(ctx context.Context) {
	if snapshot, err := g.hasty().Policy(ctx); err == nil {
		_ = home.WriteFile(g.policyFile(), snapshot, 0o600)
	}
}
