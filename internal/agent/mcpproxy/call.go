package mcpproxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/receipt"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// lease is short because it is renewed for as long as the server works.
const lease = 2 * time.Minute

// A link is a call's way to the server and back to its client.
type link interface {
	// ask sends the server a request of the proxy's own, and returns the response.
	ask(ctx context.Context, request object) ([]byte, error)
	// forward sends the server the call, unless ctx has ended, and returns the
	// response. Messages about the call go to the client through edit. Once
	// the server may have the call, an error is [client.ErrOutcomeUnknown].
	forward(ctx context.Context, request object, t tool, edit func([]byte) []byte) ([]byte, error)
	// holding says that the call is waiting, at first and then at intervals.
	holding()
	// send gives the client a message.
	send(data []byte)
}

// A call is one tools/call, from its arrival to its response.
type call struct {
	*Proxy
	*message
	session string
	link    link
	// ctx ends when the client no longer wants the call.
	ctx    context.Context
	cancel context.CancelFunc

	requestID string // while it is held; under Proxy.mu
	progress  progress
}

// serve sees the call through, and returns its response: nil if it was cancelled.
func (c *call) serve() []byte {
	response := c.respond()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, c)
	if c.ctx.Err() != nil {
		response = nil
	}
	c.cancel()
	return response
}

func (c *call) respond() []byte {
	c.progress.token = c.params.child("_meta")["progressToken"]
	r := c.resume(c.continuation(c.params))
	if r == nil {
		if r = c.resume(c.repeat()); r != nil {
			if err := c.guard.MayStart(c.ctx, r.approval.ExecutionID); err != nil {
				c.park(c.repeat(), r)
				return c.notRunYet(err)
			}
		}
	}
	if r == nil {
		t, err := c.describe()
		if turned, ok := errors.AsType[*httpRefusal](err); ok {
			return turned.relay()
		} else if err != nil && c.ctx.Err() == nil {
			c.Log.Warn("the server did not list its tools", "error", err)
		}
		if c.ctx.Err() != nil {
			return nil
		}
		proposal := c.proposal(t)
		if _, ok := c.receipts.Redeem(c.ctx, receipt.Proxy, proposal); ok {
			// A hook holds the claim, and will report the result.
			r = &run{tool: t, finish: func(json.RawMessage, error) {}}
		} else if out := c.awaitVerdict(proposal); out.Runs() {
			r = c.start(out, t)
		} else {
			return c.notRun(out.Message)
		}
	}
	return c.execute(r)
}

func (c *call) proposal(t tool) approval.Call {
	meta := c.params.child("_meta")
	labels := map[string]string{approval.LabelMCPServer: c.Name}
	if t.hint != "" {
		labels[approval.LabelMCPHint] = t.hint
	}
	return approval.Call{
		Action:      approval.Action{ToolName: "mcp__" + c.Name + "__" + c.params.text("name"), Description: t.description},
		Parameters:  c.arguments(),
		ExecutionID: cmp.Or(c.Execution, "mcp-"+wire.Digest(c.instance, c.session)[:16]),
		CallID:      cmp.Or(meta.text("claudecode/toolUseId"), meta.text("callId")),
		Labels:      labels,
		Environment: c.Environment,
		Workspace:   c.Workspace,
	}
}

// awaitVerdict puts the call to the gate, and keeps the client patient meanwhile.
func (c *call) awaitVerdict(proposal approval.Call) guard.Outcome {
	// Cancelling takes effect only once the request is known. A proposal that
	// was dropped half-way would leave a card that nobody can withdraw.
	ctx, stop := context.WithCancel(context.WithoutCancel(c.ctx))
	defer stop()
	var quiet func()
	out, _ := c.guard.Gate(ctx, proposal, guard.Options{Wait: c.Wait, Lease: lease, Remote: c.Remote, Held: func(r *approval.Request) {
		c.mu.Lock()
		c.requestID = r.ID
		c.mu.Unlock()
		if quiet == nil {
			context.AfterFunc(c.ctx, stop)
			c.Log.Info("holding a call", "tool", proposal.Action.ToolName, "request", r.ShortID())
			quiet = c.progress.heartbeat(c.link, c.heartbeat, fmt.Sprintf("Waiting for a person to decide Fermata request %s.", r.ShortID()))
		}
	}}) // an error comes with a refusal that explains it
	if quiet != nil {
		quiet()
	}
	if c.ctx.Err() != nil {
		c.withdraw(ctx, out.Request)
	}
	return out
}

// execute forwards the call under r, which it then finishes or parks.
func (c *call) execute(r *run) []byte {
	request := maps.Clone(c.fields)
	if r.edited != nil {
		params := maps.Clone(c.params)
		params["arguments"] = r.edited
		request["params"] = encode(params)
	}
	data, err := c.link.forward(c.ctx, request, r.tool, c.progress.shift)
	turned, refused := errors.AsType[*httpRefusal](err)
	if refused && turned.passing() && r.approval != nil {
		// Nothing has run, so the approval waits for the client to come back.
		if c.park(c.repeat(), r); turned.link.streaming {
			return c.notRunYet(err)
		}
		return turned.relay()
	} else if err != nil {
		if r.finish(nil, err); refused {
			return turned.relay()
		} else if errors.Is(err, client.ErrOutcomeUnknown) {
			return errorResponse(c.id(), codeInternal, fmt.Sprintf("Check what happened before you try again: %v.", err))
		}
		return errorResponse(c.id(), codeInternal, fmt.Sprintf("Not run: %v.", err))
	}

	response := peek(data)
	switch result := response.child("result"); {
	case result.text("resultType") == "input_required":
		c.park(c.continuation(result), r)
		return data
	case result == nil:
		r.finish(response["error"], errToolFailed)
	case string(result["isError"]) == "true":
		r.finish(response["result"], errToolFailed)
	default:
		r.finish(response["result"], nil)
	}
	return r.withNote(data)
}

func (c *call) notRunYet(cause error) []byte {
	return c.notRun(fmt.Sprintf("Not run yet: %v. The approval still holds, so make the same call again.", cause))
}

var errToolFailed = errors.New("the tool failed")

// continuation is the same for a result that asks for input and for the call
// that comes back with it. Both carry the server's requestState.
func (c *call) continuation(carrier object) string {
	arguments, _ := wire.Canonical(c.arguments()) // parse has read them
	return wire.Digest(c.session, c.params.text("name"), string(arguments), carrier.text("requestState"))
}

// repeat is the same for a call and for its repeat under a new token or in a new session.
func (c *call) repeat() string {
	arguments, _ := wire.Canonical(c.arguments())
	return wire.Digest(c.params.text("name"), string(arguments), c.params.text("requestState"))
}
