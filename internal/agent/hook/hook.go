// Package hook is the process that a coding agent runs around each tool call.
//
// Hosts fail open: they run the call if their hook is late, dies, or prints
// anything unexpected. So whatever happens here, exactly one answer is written,
// in time, and it is a block unless the gate said otherwise.
package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// maxInput leaves room for a large result. The gate has its own, lower limit
// on a call.
const maxInput = 32 << 20

// The hook stops answerTimeout after its wait has ended. It then gives a claim in
// flight claimTimeout to finish, so that it can report the call as not run.
// Together they stay within [setup.Grace].
const (
	answerTimeout = setup.Grace * 2 / 3
	claimTimeout  = setup.Grace / 4
)

// Options describe one run of the hook.
type Options struct {
	Host host.Host
	// Wait is how long a person gets before the model is told to come back.
	Wait time.Duration
	// Away puts the host's own permission prompts to a person at the gate.
	Away bool
	// After promises that the call has already run, so that there is nothing
	// to block and, with no receipt or snapshot open, nothing to read.
	After bool

	// Connect returns the agent's client and its cache folder.
	Connect func() (*client.Client, string, error)
	// Background starts sending a long spool, in a process of its own.
	Background func()
	// Home holds the user's folders, where snapshots are kept. It may be zero.
	Home home.Dirs
	// Installed reports whether a host has a hook of its own.
	Installed func(host.Host) bool
	// Orphaned reports whether the host has gone, so that nothing would run.
	Orphaned func() bool
	// Transport carries requests to the gate. If nil, it is [http.DefaultTransport].
	Transport http.RoundTripper
	// Failed, if set, is called when the run ends in an error. Work that hung or
	// panicked may still hold locks then, until the process exits.
	Failed func()
}

// A run is the state of one run of the hook. Its host and stage can change until the
// input has been read.
type run struct {
	Options
	stage setup.Stage
}

var (
	errOrphaned = errors.New("the agent has gone")
	errLate     = errors.New("there was no answer in time")
)

// Run answers the event on in, and returns the exit status. Cancel ctx when a
// signal comes: the call is then blocked, and its request stays open.
func Run(ctx context.Context, in io.Reader, out, errOut io.Writer, o Options) int {
	r := &run{Options: o}
	if o.After {
		r.stage = setup.After
	}
	answer, err := r.answer(ctx, in)
	if err != nil && o.Failed != nil {
		o.Failed()
	}
	switch {
	case err != nil && r.stage == setup.After:
		// The call has run, and a block would say otherwise. If a result was
		// lost, the request ends as unknown and a person is told.
		fmt.Fprintf(errOut, "fermata: %s\n", redact.Visible(err.Error()))
		answer = host.Answer{Verdict: host.NoOpinion, Notice: answer.Notice, Event: answer.Event}
	case err != nil:
		answer = host.Answer{Message: fmt.Sprintf("Not run: Fermata could not check this call: %v.", err)}
	}
	if answer.Verdict == host.Block {
		if answer.Message == "" {
			answer.Message = "Not run: Fermata refused this call."
		}
		fmt.Fprintln(errOut, redact.Visible(answer.Message))
	}

	if answer.Notice != "" {
		fmt.Fprintln(errOut, "fermata:", redact.Visible(answer.Notice))
	}

	reply := r.Host.Encode(r.stage, answer)
	if reply.Body == nil {
		return reply.Exit
	}
	body, err := wire.Marshal(reply.Body)
	if err == nil {
		_, err = out.Write(append(body, '\n'))
	}
	if err != nil {
		fmt.Fprintf(errOut, "Not run: Fermata could not give its answer: %v.\n", err)
		return host.ExitBlock
	}
	return reply.Exit
}

func (r *run) answer(ctx context.Context, in io.Reader) (host.Answer, error) {
	ctx, stop := context.WithTimeoutCause(ctx, r.Wait+answerTimeout, errLate)
	defer stop()
	pass := host.Answer{Verdict: host.NoOpinion}

	reading, done := context.WithTimeoutCause(ctx, answerTimeout, errors.New("its input did not end"))
	defer done()
	own := r.Host
	e, err := runWithin(reading, 0, func() (*host.Event, error) { return r.read(own, in) })
	if e == nil {
		return pass, err
	}
	if e.Sender != nil {
		r.Host = e.Sender
	}
	if !r.After {
		r.stage = e.Stage
	}
	switch {
	case err != nil:
		return pass, fmt.Errorf("its input is not what %s sends: %w", r.Host.Title(), err)
	case r.After && e.Stage != setup.After:
		r.stage = e.Stage
		return pass, errors.New("--after is set for an event that comes before the call")
	}
	return runWithin(ctx, claimTimeout, func() (host.Answer, error) { return r.handle(ctx, own, *e) })
}

// read returns the event, or nil if there is nothing to do.
func (r *run) read(h host.Host, in io.Reader) (*host.Event, error) {
	if r.After && r.nothingToReport() {
		_, err := io.Copy(io.Discard, in) // some hosts complain of a broken pipe
		return nil, err
	}
	payload, err := io.ReadAll(io.LimitReader(in, maxInput+1))
	if err != nil {
		return nil, err
	}
	if len(payload) > maxInput {
		return nil, fmt.Errorf("its input is larger than %d MiB", maxInput>>20)
	}
	e, err := h.Decode(bytes.TrimPrefix(payload, []byte("\uFEFF"))) // Cursor on Windows sends a BOM
	return &e, err
}

// runWithin runs f and returns within extra of the end of ctx, even if f hangs
// or panics.
func runWithin[T any](ctx context.Context, extra time.Duration, f func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		var r result
		defer func() {
			if p := recover(); p != nil {
				r.err = fmt.Errorf("internal error: %v", p)
			}
			done <- r
		}()
		r.value, r.err = f()
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		select {
		case r = <-done:
		case <-time.After(extra):
			r.err = context.Cause(ctx)
		}
	}
	return r.value, r.err
}
