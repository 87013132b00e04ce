// Package mcpproxy stands between an MCP client and one server, on stdio or
// streamable HTTP, and puts each tools/call to the gate.
//
// It relays raw JSON-RPC and takes no part in the handshake, so it works for
// every revision that the two ends agree on. The transports are in stdio.go and
// http.go; what happens to a call is the same on both, and is in call.go.
package mcpproxy

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/receipt"
	"github.com/fermata-gate/fermata/internal/home"
)

// DefaultWait leaves an approved call time to run within a minute, the
// shortest timeout among common clients.
const DefaultWait = 45 * time.Second

// Options configure a [Proxy].
type Options struct {
	// Client acts as the agent, and Dir is that agent's cache folder.
	Client *client.Client
	Dir    string
	// Background starts sending a long spool, as [guard.Guard.Background] does.
	Background func()
	// Home holds the user's folders, where snapshots are kept. It may be zero.
	Home home.Dirs
	// Name is the user's name for the server. Its tools are mcp__Name__tool.
	Name string
	// Wait is how long a call is held before it is answered as pending.
	Wait time.Duration
	// Environment is the least to judge calls in.
	Environment approval.Environment
	// Execution is shared by all calls. If empty, each session has its own.
	Execution string
	Workspace approval.Workspace
	// Remote means that the server is on another machine, so no facts are looked up on this one.
	Remote bool
	Log    *slog.Logger
}

// A Proxy gates the calls to one server.
type Proxy struct {
	Options
	guard     *guard.Guard
	receipts  *receipt.Book
	instance  string        // sets this process's sessions apart from others'
	heartbeat time.Duration // between progress notifications
	catalog   catalog

	mu     sync.Mutex
	calls  map[*call]struct{}
	parked map[string][]*run // by continuation
}

// New returns a proxy that is not yet serving.
func New(o Options) *Proxy {
	g := guard.New(o.Client, o.Dir)
	g.Background, g.Home = o.Background, o.Home
	return &Proxy{
		Options: o, guard: g, receipts: receipt.Open(o.Client, o.Dir),
		instance: rand.Text(), heartbeat: 10 * time.Second,
		calls: map[*call]struct{}{}, parked: map[string][]*run{},
	}
}

// admit makes a call known, so that it can be cancelled. It must happen before
// the client's next message is looked at.
func (p *Proxy) admit(ctx context.Context, session string, m *message, l link) *call {
	c := &call{Proxy: p, message: m, session: session, link: l}
	c.ctx, c.cancel = context.WithCancel(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[c] = struct{}{}
	return c
}

// observe acts on the client's other messages, before they are passed on.
func (p *Proxy) observe(session string, messages []*message) {
	for _, m := range messages {
		switch m.method {
		case methodCancel:
			id := idKey(m.params["requestId"])
			p.cancelCalls(func(c *call) bool { return c.session == session && idKey(c.id()) == id })
		case methodList:
			p.catalog.forget(session) // the tools may have changed
		}
	}
}

func (p *Proxy) cancelCalls(matches func(*call) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.calls {
		if matches(c) {
			c.cancel()
		}
	}
}

// withdraw cancels a request that nobody waits for any more. Equal calls share
// one request, so another may still want it.
func (p *Proxy) withdraw(ctx context.Context, r *approval.Request) {
	if r == nil || !r.State.Open() || p.awaited(r.ID) {
		return
	}
	quick := p.Client.With(client.WithRetry(time.Second), client.WithTimeout(3*time.Second))
	if _, err := quick.Cancel(context.WithoutCancel(ctx), r.ID); err != nil {
		p.Log.Warn("the call was cancelled, but its request could not be withdrawn", "request", r.ShortID(), "error", err)
	}
}

func (p *Proxy) awaited(requestID string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.calls {
		if c.requestID == requestID && c.ctx.Err() == nil {
			return true
		}
	}
	return false
}
