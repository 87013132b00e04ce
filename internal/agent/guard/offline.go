package guard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/facts"
	"github.com/fermata-gate/fermata/internal/core/breaker"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// A judgement is the verdict of the cached policy on a call. It counts only while the
// gate cannot be reached.
type judgement struct {
	policy.Judgement
	cached   bool  // by the gate's policy, not the default one
	version  int64 // of that policy
	paused   bool
	run      bool // the call may run without the gate
	failOpen bool // though it would have needed a person
	// proposalID goes with the proposal and with the spooled run. If the gate
	// got the proposal and only its answer was lost, it logs the call once.
	proposalID string
	keeper     *keeper
}

// The files in a guard's folder.
const (
	policyFile          = "policy.json"
	gateFile            = "gate" // the URL that the policy came from
	breakerFile         = "breaker.json"
	snapshotFailureFile = "snapshot-failure"
	spoolFolder         = "spool"
	refusedFolder       = "refused"
)

// judge gives the call its facts, unless it is remote, and judges it by the cached policy.
func (g *Guard) judge(ctx context.Context, call *approval.Call, o Options) judgement {
	snapshot, p, err := g.cachedPolicy()
	j := judgement{cached: err == nil, version: snapshot.Version}
	if !j.cached {
		if p, err = policy.Compile(policy.Settings{}); err != nil {
			return judgement{}
		}
		snapshot = policy.Snapshot{Agent: approval.Principal{Role: approval.RoleAgent}}
	}
	assess := func(call *approval.Call) risk.Assessment {
		j.Judgement, j.run, j.failOpen = p.Offline(call, snapshot.Agent, time.Now())
		return j.Assessment
	}
	j.keeper = g.newKeeper(call, snapshot.Settings.Snapshots, o)
	if o.Remote {
		assess(call)
	} else {
		facts.Gather(ctx, call, assess, facts.Options{Timeout: g.limits.look, History: j.keeper})
	}
	if !j.cached {
		return judgement{Judgement: j.Judgement, run: j.AllowedRead(), keeper: j.keeper}
	}
	j.paused = pausedIn(&snapshot, call.ExecutionID)
	// Only the gate knows whether a key has been used.
	if j.paused || call.IdempotencyKey != "" && !j.AllowedRead() {
		j.run, j.failOpen = false, false
	}
	return j
}

func pausedIn(s *policy.Snapshot, execution string) bool {
	return slices.ContainsFunc(s.Paused, func(p approval.Pause) bool { return p.ExecutionID == "" || p.ExecutionID == execution })
}

// MayStart returns an error unless the gate says that an execution is not paused. It is for a
// call that was claimed a while ago, and has not started.
func (g *Guard) MayStart(ctx context.Context, execution string) error {
	var snapshot policy.Snapshot
	data, err := g.patientClient().Policy(ctx)
	if err == nil {
		err = wire.Unmarshal(data, &snapshot)
	}
	if err == nil && pausedIn(&snapshot, execution) {
		return errors.New("this agent's work is paused")
	}
	return err
}

func (g *Guard) cachedPolicy() (policy.Snapshot, *policy.Policy, error) {
	var snapshot policy.Snapshot
	data, err := os.ReadFile(filepath.Join(g.dir, policyFile))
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

// propose sends a call to the gate. How hard it tries depends on what would
// happen without an answer:
//
//   - A call that would be blocked, or would fail open, gets retries.
//   - A change that the cached policy allows gets one full attempt, every time.
//     The gate may know of a pause or a rule that this machine has not seen.
//   - A read gets one short attempt, or none while the breaker is open.
func (g *Guard) propose(ctx context.Context, call approval.Call, local judgement) (*approval.Request, error) {
	c, retries := g.patientClient(), !local.run || local.failOpen
	switch {
	case retries:
	case !local.AllowedRead():
		c = c.With(client.WithRetry(0))
	default:
		if err := g.admit(); err != nil {
			return nil, err
		}
		c = g.quickClient()
	}
	start := time.Now()
	r, err := c.Propose(ctx, withProposalID(call, local.proposalID))
	// A refused connection costs nothing to try again, so only a single attempt
	// that fails slowly opens the breaker.
	hung := !retries && errors.Is(err, client.ErrUnreachable) && time.Since(start) >= g.limits.quick/2
	g.updateBreaker(func(b *breaker.Breaker) { b.Record(hung, time.Now()) })
	return r, err
}

func withProposalID(call approval.Call, id string) approval.Call {
	labels := map[string]string{}
	maps.Copy(labels, call.Labels)
	labels[approval.LabelProposalID] = id
	call.Labels = labels
	return call
}

// admit returns an error while the breaker is open.
func (g *Guard) admit() (err error) {
	g.updateBreaker(func(b *breaker.Breaker) {
		if !b.Admit(time.Now()) {
			err = fmt.Errorf("%w at %s: it gave no answer a moment ago", client.ErrUnreachable, g.client.URL())
		}
	})
	return err
}

// updateBreaker applies change to the saved breaker. It ignores errors: without
// the file the breaker is closed, and reads are merely slower.
func (g *Guard) updateBreaker(change func(*breaker.Breaker)) {
	b := breaker.Breaker{Limit: 1, CoolDown: g.limits.coolDown}
	_ = readJSON(g.dir, breakerFile, &b)
	before := b
	if change(&b); b != before {
		data, _ := wire.Marshal(b)
		_ = home.WriteFile(filepath.Join(g.dir, breakerFile), data, 0o600)
	}
}

// withoutGate answers by the cached policy. Nothing runs that is not spooled first.
func (g *Guard) withoutGate(call approval.Call, local judgement, cause error) Outcome {
	out := Outcome{Status: Unreachable, Offline: true}
	switch {
	case local.run:
		run := approval.OfflineRun{ID: local.proposalID, Time: time.Now().UTC(), Call: call, FailOpen: local.failOpen}
		run.Call.ContextWindow, run.Call.Checkpoint, run.Call.IdempotencyKey = approval.ContextWindow{}, nil, ""
		if err := g.spool(entry{Run: &run}); err != nil {
			out.Message = fmt.Sprintf("Not run: %v, and the call could not be recorded for later: %v.", cause, err)
			break
		}
		out.Status, out.Parameters, out.Run = Allowed, call.Parameters, &run
		out.OnlyReads = !slices.ContainsFunc(local.All, func(e approval.Effect) bool { return e.Action != approval.Read })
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
		g.Refresh(ctx)
	}
	g.startUpload(ctx)
}

// Refresh replaces the cached policy. If that fails, the next call tries again.
func (g *Guard) Refresh(ctx context.Context) {
	snapshot, err := g.quickClient().Policy(ctx)
	if err != nil {
		return
	}
	for name, data := range map[string][]byte{policyFile: snapshot, gateFile: []byte(g.client.URL())} {
		if old, _ := os.ReadFile(filepath.Join(g.dir, name)); !bytes.Equal(old, data) {
			_ = home.WriteFile(filepath.Join(g.dir, name), data, 0o600)
		}
	}
}
