package mcpproxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/client"
)

var errServerGone = errors.New("the server has ended")

// A relay is one stdio session.
type relay struct {
	*Proxy
	client, server lineWriter
	// clientGone ends with the client's input; serverGone with the server's output.
	clientGone, serverGone context.Context

	unsent  sync.WaitGroup // calls that may yet be written to the server
	serving sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	open    map[string]bool    // the ids of calls without a response
	waiters map[string]*waiter // by id
}

// A waiter receives the server's response to a request that the proxy sent.
type waiter struct {
	response chan []byte
	token    string // of its progress
	edit     func([]byte) []byte
}

// ServeStdio relays between a client and its server until the server's output
// ends. When the client's does, or ctx, held calls are withdrawn and the
// server's input is closed, which asks it to finish.
func (p *Proxy) ServeStdio(ctx context.Context, fromClient io.Reader, toClient io.Writer, fromServer io.Reader, toServer io.WriteCloser) {
	r := &relay{Proxy: p, open: map[string]bool{}, waiters: map[string]*waiter{}}
	r.client.w, r.server.w = toClient, toServer
	var clientLeft, serverLeft context.CancelFunc
	r.clientGone, clientLeft = context.WithCancel(ctx)
	r.serverGone, serverLeft = context.WithCancel(context.Background())
	go func() {
		defer clientLeft()
		r.readClient(fromClient)
	}()
	context.AfterFunc(r.clientGone, func() {
		r.close()
		r.unsent.Wait()
		toServer.Close()
	})

	r.readServer(fromServer)
	serverLeft()
	clientLeft()
	r.close()
	r.serving.Wait()
	p.abandonParked()
}

func (r *relay) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

func (r *relay) readClient(from io.Reader) {
	for lines := bufio.NewReader(from); ; {
		line, end := readLine(lines)
		if errors.Is(end, errTooLarge) {
			r.refuse(nil, end)
			continue
		}
		if len(bytes.TrimSpace(line)) > 0 {
			if err := r.fromClient(line); err != nil {
				r.refuse(line, err)
			}
		}
		if end != nil {
			return
		}
	}
}

// readLine returns the next line, or passes over one that is too large.
func readLine(lines *bufio.Reader) (line []byte, err error) {
	for size := 0; ; {
		part, err := lines.ReadSlice('\n')
		if size += len(part); size <= maxMessage {
			line = append(line, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case size > maxMessage:
			return nil, errTooLarge
		default:
			return line, err
		}
	}
}

func (r *relay) refuse(line []byte, cause error) {
	r.Log.Warn("refused a message", "error", cause)
	_ = r.client.write(context.Background(), refusal(line, cause)) // a client that has gone needs no answer
}

func (r *relay) fromClient(line []byte) error {
	messages, err := parse(line)
	if err != nil {
		return err
	}
	if taken, err := r.take(messages); taken || err != nil {
		return err
	}
	// A cancelled call's context ends here, before the server hears of it. So
	// the server gets the call and then the cancellation, or never the call.
	r.observe("", messages)
	_ = r.server.write(context.Background(), line) // its end is noticed by its output
	return nil
}

// take starts serving a call, and reports false for other messages.
func (r *relay) take(messages []*message) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range messages {
		if m.method != "" && r.open[idKey(m.id())] {
			return false, errors.New("its id is that of a call in progress")
		}
	}
	m := messages[0]
	if m.method != methodCall {
		return false, nil
	} else if r.closed {
		return false, errors.New("the session is ending")
	}
	r.open[idKey(m.id())] = true
	r.unsent.Add(1)
	l := &stdioLink{relay: r, sent: sync.OnceFunc(r.unsent.Done)}
	l.call = r.admit(context.Background(), "", m, l)
	r.serving.Go(func() {
		defer l.sent()
		response := l.call.serve()
		if l.unwatch != nil {
			l.unwatch()
		}
		r.mu.Lock()
		delete(r.open, idKey(m.id()))
		r.mu.Unlock()
		if response != nil {
			l.send(response)
		}
	})
	return true, nil
}

func (r *relay) readServer(from io.Reader) {
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadBytes('\n')
		if line = r.fromServer(bytes.TrimSpace(line)); len(line) > 0 {
			_ = r.client.write(context.Background(), line) // its end is noticed by its output
		}
		if err != nil {
			return
		}
	}
}

// fromServer returns what the client is to get of a line now, if anything.
func (r *relay) fromServer(line []byte) []byte {
	m := peek(line)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m.text("method") {
	case "":
		if w := r.waiters[idKey(m["id"])]; w != nil {
			delete(r.waiters, idKey(m["id"]))
			w.response <- line
			return nil
		} else if strings.HasPrefix(m.text("id"), ownID) {
			return nil // it answers a request of the proxy's own that has timed out
		}
	case methodProgress:
		token := idKey(m.child("params")["progressToken"])
		for _, w := range r.waiters {
			if token != "" && w.token == token {
				return w.edit(line)
			}
		}
	}
	return line
}

// A stdioLink is one call's use of a relay.
type stdioLink struct {
	*relay
	call    *call
	sent    func()
	unwatch func() bool
}

func (l *stdioLink) ask(ctx context.Context, request object) ([]byte, error) {
	return l.exchange(ctx, request, &waiter{}, func() {})
}

func (l *stdioLink) forward(ctx context.Context, request object, _ tool, edit func([]byte) []byte) ([]byte, error) {
	if l.unwatch != nil {
		l.unwatch()
	}
	written := false
	w := &waiter{token: idKey(l.call.progress.token), edit: edit}
	response, err := l.exchange(ctx, request, w, func() { written = true; l.sent() })
	if err != nil && written {
		return nil, fmt.Errorf("%w: %w", client.ErrOutcomeUnknown, err)
	}
	return response, err
}

func (l *stdioLink) exchange(ctx context.Context, request object, w *waiter, written func()) ([]byte, error) {
	id := idKey(request["id"])
	w.response = make(chan []byte, 1)
	l.mu.Lock()
	l.waiters[id] = w
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.waiters, id)
	}()
	if l.serverGone.Err() != nil {
		return nil, errServerGone
	}
	if err := l.server.write(ctx, encode(request)); err != nil {
		return nil, err
	}
	written()
	select {
	case response := <-w.response:
		return response, nil
	case <-ctx.Done():
	case <-l.serverGone.Done():
	}
	if len(w.response) > 0 {
		return <-w.response, nil
	} else if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, errServerGone
}

// holding ties a held call to its client. One that needs no person is still
// answered after the client's last line, as it would be without the proxy.
func (l *stdioLink) holding() {
	if l.unwatch == nil {
		l.unwatch = context.AfterFunc(l.clientGone, l.call.cancel)
	}
}

func (l *stdioLink) send(data []byte) {
	_ = l.client.write(context.Background(), data) // a client that has gone needs no answer
}

// A lineWriter writes whole messages, one at a time.
type lineWriter struct {
	mu sync.Mutex
	w  io.Writer
}

// write sends data as one line, unless ctx has ended by its turn.
func (l *lineWriter) write(ctx context.Context, data []byte) error {
	// In JSON a carriage return is only spacing, but some readers end a line
	// at one, and would find another message inside this one.
	line := append(bytes.ReplaceAll(bytes.TrimSpace(data), []byte("\r"), []byte(" ")), '\n')
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err := l.w.Write(line)
	return err
}
