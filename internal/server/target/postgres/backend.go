package postgres

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/target"
)

const (
	// farewell is how long the server has to say how a statement went, once its session has ended.
	farewell = 5 * time.Second
	// maxDecoded bounds a message of the server that the door reads, rather than passes on.
	maxDecoded = 4 * wire.MaxBody
)

// The states of a transaction, as ReadyForQuery gives them.
const (
	idle   = 'I'
	failed = 'E'
)

// A backend is a session's own connection to the target.
type backend struct {
	conn net.Conn
	in   *bufio.Reader
	// out is what has been queued, and err the first failure to encode it.
	out []byte
	err error
	// status is the state of the transaction after the last exchange.
	status byte
	// busy is true during an exchange.
	busy atomic.Bool
	// watching, if not nil, closes when a goroutine that waits on in has let go of it.
	watching chan struct{}

	// reported has the settings that the server announced at the start.
	reported map[string]string
	// canceller is used only to send cancel requests, which take a connection of their own.
	canceller *pgconn.PgConn
}

// connect logs in to a target for an agent, with settings for the session.
func connect(ctx context.Context, t *target.Target, agent string, settings map[string]string) (*backend, error) {
	conn, err := t.Connect(ctx, target.Application(agent), settings)
	if err != nil {
		return nil, err
	}
	if err := conn.SyncConn(ctx); err != nil {
		return nil, cmp.Or(err, conn.Close(ctx))
	}
	raw, err := conn.Hijack()
	if err != nil {
		return nil, cmp.Or(err, conn.Close(ctx))
	}
	b := &backend{conn: raw.Conn, in: bufio.NewReaderSize(raw.Conn, bufferSize), status: raw.TxStatus, reported: raw.ParameterStatuses}
	if b.canceller, err = pgconn.Construct(raw); err != nil {
		return nil, cmp.Or(err, raw.Conn.Close())
	}
	return b, nil
}

// close ends the connection, and with it any open transaction.
func (b *backend) close() {
	_ = b.conn.SetDeadline(time.Now().Add(time.Second))
	b.queue(&pgproto3.Terminate{})
	_ = b.flush() // saying goodbye only keeps the server's log quiet
	_ = b.conn.Close()
}

// cancel asks the server to give up the statement that it is running, if there is one.
func (b *backend) cancel() {
	if b.busy.Load() {
		ctx, stop := context.WithTimeout(context.Background(), farewell)
		defer stop()
		_ = b.canceller.CancelRequest(ctx) // as in PostgreSQL itself, nobody learns whether it worked
	}
}

func (b *backend) queue(messages ...pgproto3.FrontendMessage) {
	for _, m := range messages {
		if b.err == nil {
			b.out, b.err = m.Encode(b.out)
		}
	}
}

// queueCommands queues statements of the door's own.
func (b *backend) queueCommands(commands []string) {
	for _, text := range commands {
		b.queue(&pgproto3.Parse{Query: text}, &pgproto3.Bind{}, &pgproto3.Execute{})
	}
}

func (b *backend) flush() error {
	if b.err == nil {
		_, b.err = b.conn.Write(b.out)
	}
	if b.out = b.out[:0]; cap(b.out) > 2*bufferSize {
		b.out = nil
	}
	return b.err
}

// readable returns a channel that closes when the server has sent something, or has gone.
func (b *backend) readable() <-chan struct{} {
	if b.watching == nil {
		done := make(chan struct{})
		go func() {
			defer close(done)
			_, _ = b.in.Peek(1) // the next read meets the same error
		}()
		b.watching = done
	}
	return b.watching
}

// A reply is a message of the server whose body has yet to be read.
type reply struct {
	kind byte
	size int
	from *bufio.Reader
}

func (b *backend) next() (r reply, err error) {
	if b.watching != nil {
		<-b.watching
		b.watching = nil
	}
	r.from = b.in
	r.kind, r.size, err = readHeader(b.in)
	return r, err
}

func (r reply) decode(into pgproto3.BackendMessage) error {
	if r.size > maxDecoded {
		return fmt.Errorf("the server sent a message of type %q with %d bytes", r.kind, r.size)
	}
	return readBody(r.from, r.size, into)
}

func (r reply) discard() error {
	_, err := r.from.Discard(r.size)
	return err
}

// forward passes the message on a piece at a time, so a row of any size takes no more memory.
func (r reply) forward(to *client) error {
	var header [5]byte
	header[0] = r.kind
	binary.BigEndian.PutUint32(header[1:], uint32(r.size+4))
	_, _ = to.Write(header[:])
	for left := r.size; left > 0; {
		piece, err := r.from.Peek(min(left, max(r.from.Buffered(), 1)))
		if err != nil {
			// Half a message has been sent, so nothing that follows could be understood.
			to.end(io.ErrUnexpectedEOF)
			return err
		}
		_, _ = to.Write(piece)
		left -= len(piece)
		_, _ = r.from.Discard(len(piece))
	}
	return nil
}
