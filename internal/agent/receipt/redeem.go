package receipt

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Door is a place where a call that the hook let through is seen again.
type Door string

// The values of [Door].
const (
	Nested Door = "nested" // the hook, fired again from inside the tool
	Prompt Door = "prompt" // the host's own permission prompt
	Proxy  Door = "proxy"  // the MCP proxy; the tool may have its bare name
	Exec   Door = "exec"   // `fermata exec`, run by an approved shell command
)

// redeemTimeout bounds a redemption. Giving up only means asking a person.
const redeemTimeout = 5 * time.Second

// Redeem returns the executing request that covers call, if there is one and
// this door has not used it yet.
func (b *Book) Redeem(ctx context.Context, door Door, call approval.Call) (*approval.Request, bool) {
	records := b.records()
	if len(records) == 0 {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, redeemTimeout)
	defer cancel()
	for _, r := range records {
		if r.Claim.ClaimToken == "" || !r.covers(door, &call) {
			continue
		}
		if request, ok := b.confirm(ctx, r, door, &call); ok && b.markUsed(r.RequestID, door) {
			return request, true
		}
	}
	return nil, false
}

func (r *record) covers(door Door, call *approval.Call) bool {
	switch door {
	case Exec:
		return r.Tool == approval.ToolShell && slices.Contains(r.Keys[1:], commandKey(call))
	case Proxy:
		return sameTool(r.Tool, call.Action.ToolName) && r.Keys[0] == parametersKey(call) && r.sameCallID(call)
	default:
		return r.Tool == call.Action.ToolName && r.Keys[0] == parametersKey(call) && r.sameOrigin(call)
	}
}

// sameTool compares a host's name for an MCP tool with the proxy's. Hosts put
// their own name for the server first, which the proxy cannot know.
func sameTool(hosts, proxys string) bool {
	if rest, ok := strings.CutPrefix(proxys, "mcp__"); ok {
		_, proxys, _ = strings.Cut(rest, "__")
	}
	server, ok := strings.CutSuffix(hosts, proxys)
	return ok && proxys != "" && (strings.HasSuffix(server, "__") ||
		!strings.HasPrefix(server, "mcp__") && (strings.HasSuffix(server, "_") || strings.HasSuffix(server, "-")))
}

// confirm asks the gate for everything that the file only claims.
func (b *Book) confirm(ctx context.Context, r record, door Door, call *approval.Call) (*approval.Request, bool) {
	// Reading comes first: a claim on a request that is only approved would take it.
	request, err := b.client.Get(ctx, r.RequestID)
	if err != nil || request.ID != r.RequestID || request.State != approval.Executing {
		return nil, false
	}
	approved := record{Session: request.ExecutionID, CallID: r.CallID, Tool: request.Action.ToolName, Keys: keys(&request.Call)}
	if !approved.covers(door, call) || door != Proxy && !sameDir(request.Workspace.Cwd, call.Workspace.Cwd) {
		return nil, false
	}
	if door == Prompt && len(request.Approvals) == 0 {
		return nil, false // only a person can stand in for the host's user
	}
	if (door == Proxy || door == Exec) && !b.meetsPolicy(ctx, request, call) {
		return nil, false
	}
	request, err = b.client.Claim(ctx, r.RequestID, r.Claim) // only the holder's token renews
	return request, err == nil
}

// meetsPolicy reports whether the approval meets what the policy asks of the call
// as this door sees it, which can be more than the hook saw.
func (b *Book) meetsPolicy(ctx context.Context, approved *approval.Request, call *approval.Call) bool {
	var snapshot policy.Snapshot
	if b.client.Send(ctx, http.MethodGet, "/v1/policy", nil, &snapshot) != nil {
		return false
	}
	p, err := policy.Compile(snapshot.Settings)
	if err != nil {
		return false
	}
	for _, pause := range snapshot.Paused {
		if pause.ExecutionID == "" || pause.ExecutionID == approved.ExecutionID || pause.ExecutionID == call.ExecutionID {
			return false
		}
	}
	now := time.Now()
	j := p.Judge(call, snapshot.Agent, now)
	if j.Verdict != approval.Ask {
		return j.Verdict == approval.Allow
	}
	if anyone := (policy.Terms{Quorum: j.Terms.Quorum}); j.Terms.ApproversKey() == anyone.ApproversKey() {
		return j.Terms.Quorum <= approved.Quorum
	}
	return j.Terms.ApproversKey() == p.Judge(&approved.Call, snapshot.Agent, now).Terms.ApproversKey()
}

// markUsed reports whether this is the door's first use of a receipt.
func (b *Book) markUsed(requestID string, door Door) bool {
	f, err := os.OpenFile(b.file(requestID, string(door)), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	return err == nil && f.Close() == nil
}

func sameDir(a, b string) bool {
	realA, errA := filepath.EvalSymlinks(a)
	realB, errB := filepath.EvalSymlinks(b)
	return a == b || errA == nil && errB == nil && realA == realB
}

func parametersKey(call *approval.Call) string {
	canonical, err := wire.Canonical(call.Parameters)
	if err != nil {
		canonical = call.Parameters
	}
	return wire.Digest("parameters", string(canonical))
}
