package mcpproxy

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// inputTimeout is how long a run waits for the input that its server asked for.
const inputTimeout = 15 * time.Minute

// maxOutput is how much of a tool's result is kept with its request.
const maxOutput = 64 << 10

var errNoInput = errors.New("the server asked for input or a new sign-in, and the client never came back")

// A run is the one execution that a verdict allows. It can span several tools/call
// messages: a server that needs input has the client repeat the call with it.
type run struct {
	tool   tool
	edited json.RawMessage // the arguments, if a person changed them
	// approval is the request whose approval the run has used up, if any.
	approval *approval.Request
	// note is for the model. It is urgent if it tells of an edit or a loss.
	note   string
	urgent bool
	// finish reports the result. It must be called exactly once.
	finish func(output json.RawMessage, err error)
	expiry *time.Timer // while it is parked
}

// start keeps the claim of out alive until the run is finished.
func (p *Proxy) start(out guard.Outcome, t tool) *run {
	var (
		output          json.RawMessage
		failure         error
		ended, reported = make(chan struct{}), make(chan struct{})
	)
	r := &run{tool: t, urgent: out.Edited, note: strings.TrimSpace(out.Message + " " + out.Warning), finish: func(o json.RawMessage, err error) {
		output, failure = o, err
		close(ended)
		<-reported
	}}
	if out.Status == guard.Claimed {
		r.approval = out.Request
	}
	out.Ended = func(e guard.Ending) {
		r.note = strings.TrimSpace(r.note + " " + e.Note)
		r.urgent = r.urgent || e.Changes != nil && e.Changes.OnlyCopies > 0
	}
	go func() {
		defer close(reported)
		err := p.guard.Perform(context.Background(), out, func(context.Context, json.RawMessage) (any, error) {
			<-ended
			if out.Request == nil || output == nil || redact.SecretOutput(out.Request) {
				return nil, failure
			}
			return redact.Excerpt(output, out.Parameters, maxOutput), failure
		})
		if lost, ok := errors.AsType[*client.UnreportedError](err); ok {
			p.Log.Warn("a result was not recorded", "request", lost.RequestID, "error", lost.Cause)
		}
	}()
	if out.Edited {
		r.edited = out.Parameters
	}
	return r
}

// park keeps a run for the one call that continues it.
func (p *Proxy) park(continuation string, r *run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.parked[continuation] = append(p.parked[continuation], r)
	r.expiry = time.AfterFunc(inputTimeout, func() {
		if p.unpark(continuation, func(other *run) bool { return other == r }) != nil {
			r.finish(nil, errNoInput)
		}
	})
}

// resume takes a parked run, if there is one.
func (p *Proxy) resume(continuation string) *run {
	return p.unpark(continuation, func(*run) bool { return true })
}

func (p *Proxy) unpark(continuation string, wanted func(*run) bool) *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	runs := p.parked[continuation]
	i := slices.IndexFunc(runs, wanted)
	if i < 0 {
		return nil
	}
	r := runs[i]
	r.expiry.Stop()
	if p.parked[continuation] = slices.Delete(runs, i, i+1); len(runs) == 1 {
		delete(p.parked, continuation)
	}
	return r
}

// abandonParked ends the runs that no call will continue now.
func (p *Proxy) abandonParked() {
	p.mu.Lock()
	parked := p.parked
	p.parked = map[string][]*run{}
	p.mu.Unlock()
	for _, runs := range parked {
		for _, r := range runs {
			r.expiry.Stop()
			r.finish(nil, errNoInput)
		}
	}
}
