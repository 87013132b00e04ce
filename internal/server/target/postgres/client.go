package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

const (
	// bufferSize is that of the buffers through which rows pass, in either direction.
	bufferSize = 32 << 10
	// maxAhead is how much of what a client has sent is read before its turn.
	maxAhead = 4 << 20
	// maxHeldBack is how much of a result can be kept from the client until its statement has ended.
	maxHeldBack = 64 << 10
	// overhead is roughly what keeping a message or a statement costs besides its text.
	overhead = 128
)

var errClientGone = errors.New("the client has gone")

// A client is the agent's end of a session.
type client struct {
	conn net.Conn
	// end ends the session.
	end context.CancelCauseFunc
	out *bufio.Writer
	// held is a result that the client has not been sent yet. It counts only while holding is true.
	held    []byte
	holding bool

	// A goroutine reads ahead into queue, so that a client which leaves while
	// its statement waits is noticed at once.
	mu     sync.Mutex
	queue  []queued
	size   int
	filled chan struct{}
	taken  chan struct{}
	// flooded, if set, is called when the queue is full, and so hides whether the client is still there.
	flooded func()
}

type queued struct {
	message pgproto3.FrontendMessage
	size    int
}

// readHeader reads the kind of a message and the size of its body.
func readHeader(r io.Reader) (kind byte, size int, err error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, 0, err
	}
	if size = int(int32(binary.BigEndian.Uint32(header[1:]))) - 4; size < 0 {
		return 0, 0, sqlError(protocolViolation, "A message has an invalid length.")
	}
	return header[0], size, nil
}

// readBody reads the body of a message and decodes it.
func readBody(r io.Reader, size int, into pgproto3.Message) error {
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	if err := into.Decode(body); err != nil {
		return sqlError(protocolViolation, "A message is malformed: %v.", err)
	}
	return nil
}

// readMessages passes on a client's messages, until one is not understood or the client leaves.
func readMessages(r io.Reader, deliver func(queued) error) error {
	for {
		kind, size, err := readHeader(r)
		if err != nil {
			return err
		}
		// The data of COPY is one stream, which may be cut anywhere.
		for ; kind == 'd' && size > bufferSize; size -= bufferSize {
			if err := readInto(r, &pgproto3.CopyData{}, bufferSize, deliver); err != nil {
				return err
			}
		}
		switch m := newMessage(kind); {
		case kind == 'X':
			return errClientGone
		case m == nil:
			return sqlError(protocolViolation, "The gate does not know messages of type %q.", kind)
		case size > wire.MaxBody:
			return sqlError(limitExceeded, "A statement or its values may have %d MiB at most. Send less at a time, or use COPY.", wire.MaxBody>>20)
		default:
			if err := readInto(r, m, size, deliver); err != nil {
				return err
			}
		}
	}
}

func readInto(r io.Reader, m pgproto3.FrontendMessage, size int, deliver func(queued) error) error {
	if err := readBody(r, size, m); err != nil {
		return err
	}
	if bind, ok := m.(*pgproto3.Bind); ok {
		size += 24 * len(bind.Parameters) // a slice each
	}
	return deliver(queued{m, size + overhead})
}

// A functionCall is a message of the fast-path interface. It is refused whatever it holds.
type functionCall struct{ pgproto3.FunctionCall }

func (*functionCall) Decode([]byte) error { return nil }

func newMessage(kind byte) pgproto3.FrontendMessage {
	switch kind {
	case 'Q':
		return &pgproto3.Query{}
	case 'P':
		return &pgproto3.Parse{}
	case 'B':
		return &pgproto3.Bind{}
	case 'D':
		return &pgproto3.Describe{}
	case 'E':
		return &pgproto3.Execute{}
	case 'C':
		return &pgproto3.Close{}
	case 'H':
		return &pgproto3.Flush{}
	case 'S':
		return &pgproto3.Sync{}
	case 'd':
		return &pgproto3.CopyData{}
	case 'c':
		return &pgproto3.CopyDone{}
	case 'f':
		return &pgproto3.CopyFail{}
	case 'F':
		return &functionCall{}
	}
	return nil
}

// listen starts to read the client's messages. The session ends when that fails.
func (c *client) listen(ctx context.Context) {
	c.filled, c.taken = make(chan struct{}, 1), make(chan struct{}, 1)
	go func() {
		c.end(readMessages(bufio.NewReaderSize(c.conn, bufferSize), func(q queued) error {
			for full := c.push(q); full; full = c.isFull() {
				select {
				case <-c.taken:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		}))
	}()
}

func (c *client) push(q queued) (full bool) {
	c.mu.Lock()
	c.queue, c.size = append(c.queue, q), c.size+q.size
	c.mu.Unlock()
	signal(c.filled)
	return c.isFull()
}

func (c *client) isFull() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size > maxAhead && c.flooded != nil {
		c.flooded()
	}
	return c.size > maxAhead
}

// onFlood has f called if the queue is full, now or later. Nil ends that.
func (c *client) onFlood(f func()) {
	c.mu.Lock()
	c.flooded = f
	c.mu.Unlock()
	c.isFull()
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// first returns the next message if it has arrived, and leaves it in the queue.
func (c *client) first() pgproto3.FrontendMessage { return c.at(0) }

func (c *client) at(i int) pgproto3.FrontendMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) <= i {
		return nil
	}
	return c.queue[i].message
}

// peek waits for the next message, and leaves it in the queue. It returns nil if ctx ends first.
func (c *client) peek(ctx context.Context) pgproto3.FrontendMessage { return c.peekAt(ctx, 0) }

// syncsNext reports whether a Sync comes next, perhaps after closing a portal and its statement.
// A client gets no answer before it sends Sync or Flush, so the messages are sure to come.
func (c *client) syncsNext(ctx context.Context) bool {
	for i := range 3 {
		m := c.peekAt(ctx, i)
		if _, closes := m.(*pgproto3.Close); !closes || c.isFull() {
			_, syncs := m.(*pgproto3.Sync)
			return syncs
		}
	}
	return false
}

func (c *client) peekAt(ctx context.Context, i int) pgproto3.FrontendMessage {
	for {
		if m := c.at(i); m != nil {
			return m
		}
		select {
		case <-c.filled:
		case <-ctx.Done():
			return nil
		}
	}
}

// pop removes the message that [client.first] or [client.peek] returned.
func (c *client) pop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size -= c.queue[0].size
	c.queue[0] = queued{}
	c.queue = c.queue[1:]
	signal(c.taken)
}

// Write sends the client part of a message. It never fails: if the client
// cannot be written to, the session ends, but must still read how its statement went.
func (c *client) Write(p []byte) (int, error) {
	if c.holding && len(c.held)+len(p) <= maxHeldBack {
		c.held = append(c.held, p...)
		return len(p), nil
	}
	c.release()
	if _, err := c.out.Write(p); err != nil {
		c.end(errClientGone)
	}
	return len(p), nil
}

func (c *client) send(m pgproto3.BackendMessage) {
	data, _ := m.Encode(nil) // it fails only for sizes that the door's messages never have
	_, _ = c.Write(data)
}

func (c *client) flush() {
	if c.out.Flush() != nil {
		c.end(errClientGone)
	}
}

// holdBack keeps what is sent from now on, up to a limit, so that it can be retracted.
func (c *client) holdBack() { c.held, c.holding = c.held[:0], true }

// release lets the client have what was held back.
func (c *client) release() {
	if c.holding {
		c.holding = false
		_, _ = c.Write(c.held)
	}
}

// retract drops what was held back. It reports false if that had grown too large, and has been sent.
func (c *client) retract() bool {
	possible := c.holding
	c.holding = false
	return possible
}

// announce sends a message at once, ahead of what is held back. It is for those that may come at any time.
func (c *client) announce(m pgproto3.BackendMessage) {
	data, _ := m.Encode(nil)
	_, _ = c.out.Write(data) // an error stays with the buffer
	c.flush()
}

func (c *client) notice(text string) {
	c.announce(&pgproto3.NoticeResponse{Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000", Message: text})
}

// fatal tells the client why its connection is about to close.
func (c *client) fatal(f *failure) {
	if c.out == nil {
		c.out = bufio.NewWriter(c.conn)
	}
	last := *f // sessions that end together share their reason
	c.announce(&last.asFatal().ErrorResponse)
}
