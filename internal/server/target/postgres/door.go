// Package postgres is the door to PostgreSQL targets. It speaks the wire
// protocol to an agent, turns what the agent runs into calls, and runs those
// that may run on a connection that has the target's credentials.
//
// No message of a client reaches the server as it is. The door keeps prepared
// statements and portals itself, and sends each statement afresh, alone and
// through the extended protocol, in which the server refuses a text that holds
// more than one. So what runs is always the text that was judged.
//
// The protocol is described at https://www.postgresql.org/docs/current/protocol.html.
package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/target"
)

// Options are what a door serves with.
type Options struct {
	Gate    *gate.Gate
	Targets *target.Service
	// TransactionWait bounds a wait for people inside a transaction, whose locks
	// may hold up others. It is a minute unless it is given.
	TransactionWait time.Duration
	Log             *slog.Logger
}

// A Door serves the connections of one listener.
type Door struct {
	net.Listener
	opts Options
	// tls, if not nil, is offered to clients, and with needsTLS they must use it.
	tls      *tls.Config
	needsTLS bool

	mu sync.Mutex
	// open counts the connections of each agent to each target.
	open map[[2]string]int
	// sessions has each session under the key with which its client may cancel a statement.
	sessions map[cancelKey]*session
}

type cancelKey struct {
	process uint32
	secret  [4]byte
}

// Listen opens a door. Clients send their tokens as passwords, so config may be nil only for an address on loopback.
func Listen(address string, config *tls.Config) (*Door, error) {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	needsTLS := !at.IP.IsLoopback()
	if needsTLS && config == nil {
		return nil, errors.New("the PostgreSQL door needs TLS unless it listens on loopback; name a certificate under `tls` in the settings, or listen on 127.0.0.1")
	}
	l, err := net.ListenTCP("tcp", at)
	if err != nil {
		return nil, err
	}
	return &Door{Listener: l, tls: config, needsTLS: needsTLS, open: map[[2]string]int{}, sessions: map[cancelKey]*session{}}, nil
}

// Serve accepts connections until ctx ends. It then closes the listener, and
// returns once every session has ended and recorded its results.
func (d *Door) Serve(ctx context.Context, o Options) {
	o.TransactionWait = cmp.Or(o.TransactionWait, time.Minute)
	d.opts = o
	var sessions sync.WaitGroup
	defer sessions.Wait()
	serving, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(sqlError(adminShutdown, "The gate is shutting down."))
	context.AfterFunc(ctx, func() { _ = d.Close() })
	for {
		conn, err := d.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			d.opts.Log.Warn("the PostgreSQL door cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond) // file descriptors may have run out
		default:
			sessions.Go(func() { d.serve(serving, conn) })
		}
	}
}

// serve sees one connection through, and tells its client why it ended.
func (d *Door) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer func() {
		if p := recover(); p != nil {
			d.opts.Log.Error("panic in the PostgreSQL door", "panic", p, "stack", string(debug.Stack()))
		}
	}()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	// This leaves a moment to write the reason, even to a client that has stopped reading.
	context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(time.Second)) })

	s := &session{door: d, client: &client{conn: conn, end: end}, statements: map[string]*statement{}, portals: map[string]*portal{}}
	err := s.serve(ctx)
	if f, ok := errors.AsType[*failure](cmp.Or(context.Cause(ctx), err)); ok {
		s.client.fatal(f)
	}
}

// admit counts a connection until release is called, unless the agent has too many.
func (d *Door) admit(agent string, t *target.Target) (release func(), err error) {
	key := [2]string{agent, t.Name}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open[key] >= t.Connections {
		return nil, sqlError(tooManyConnections, "%s has %d connections to %s, which is the limit. Close some, or have the target's `connections` raised.", agent, d.open[key], t.Name)
	}
	d.open[key]++
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.open[key]--
	}, nil
}

// register lets the holder of key cancel what s is doing, until forget is called.
func (d *Door) register(key cancelKey, s *session) (forget func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sessions[key] = s
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.sessions, key)
	}
}

// cancel ends the statement that the session of a key is running or waiting with.
func (d *Door) cancel(key cancelKey) {
	d.mu.Lock()
	s := d.sessions[key]
	d.mu.Unlock()
	if s != nil {
		s.cancel()
	}
}
