package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"
)

// An upload passes the client's data for a COPY to the server. It has a
// goroutine of its own, because the server may stop reading until its notices
// have been read. Meanwhile nothing else writes to the server or takes the client's messages.
type upload struct {
	// stop says that the server has ended the COPY.
	stop context.CancelFunc
	done chan struct{}
}

// startUpload sends data until the client ends it or ctx ends, and then sends the exchange's Sync.
func (s *session) startUpload(ctx context.Context) *upload {
	ctx, stop := context.WithCancel(ctx)
	u := &upload{stop, make(chan struct{})}
	go func() {
		defer close(u.done)
		s.backend.queue(s.uploadData(ctx), &pgproto3.Sync{})
		_ = s.backend.flush() // the exchange finds out when it reads
	}()
	return u
}

// uploadData returns the message that ends the data.
func (s *session) uploadData(ctx context.Context) pgproto3.FrontendMessage {
	for {
		switch m := s.client.peek(ctx).(type) {
		case *pgproto3.CopyData:
			s.client.pop()
			s.backend.queue(m)
			if (len(s.backend.out) >= bufferSize || s.client.first() == nil) && s.backend.flush() != nil || ctx.Err() != nil {
				return &pgproto3.CopyFail{Message: "it was interrupted"}
			}
		case *pgproto3.Flush, *pgproto3.Sync:
			s.client.pop() // the client sent it before it knew of the COPY
		case *pgproto3.CopyDone, *pgproto3.CopyFail:
			s.client.pop()
			return m
		default:
			return &pgproto3.CopyFail{Message: "the client did not finish its data"}
		}
	}
}

// wait returns once the goroutine has ended. The exchange ended with err. A nil upload has no goroutine.
func (u *upload) wait(b *backend, err error) {
	if u == nil {
		return
	}
	if u.stop(); err != nil {
		_ = b.conn.Close() // the goroutine may be stuck in a write
	}
	<-u.done
}
