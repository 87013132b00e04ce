package remote

import (
	"context"
	"fmt"
	"time"

	"github.com/coder/websocket"

	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
)

// Timeout bounds each step of connecting, and each write or ping.
const Timeout = 15 * time.Second

const pingInterval = 30 * time.Second

// A Socket is an open WebSocket.
type Socket struct {
	conn *websocket.Conn
	ctx  context.Context
	stop context.CancelFunc
}

// Dial opens a socket that lasts until ctx ends or it is closed.
func Dial(ctx context.Context, address string) (*Socket, error) {
	dialling, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	conn, _, err := websocket.Dial(dialling, address, nil) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, fmt.Errorf("cannot open the socket: %w", withoutAddress(err))
	}
	conn.SetReadLimit(channel.MaxInbound)
	s := &Socket{conn: conn}
	s.ctx, s.stop = context.WithCancel(ctx)
	return s, nil
}

// Every calls beat at intervals, and closes the socket if it fails.
func (s *Socket) Every(interval time.Duration, beat func() error) {
	go func() {
		defer s.Close()
		for retry.Sleep(s.ctx, interval) {
			if beat() != nil {
				return
			}
		}
	}()
}

// KeepAlive pings the other end, so that a connection which has silently died is noticed.
func (s *Socket) KeepAlive() {
	s.Every(pingInterval, func() error {
		ctx, cancel := context.WithTimeout(s.ctx, Timeout)
		defer cancel()
		return s.conn.Ping(ctx)
	})
}

// Read returns the next frame. With a limit, it fails after that much silence.
func (s *Socket) Read(limit time.Duration) ([]byte, error) {
	ctx := s.ctx
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	_, frame, err := s.conn.Read(ctx)
	return frame, err
}

// Write sends bytes as a binary frame, and anything else as JSON text.
func (s *Socket) Write(v any) error {
	ctx, cancel := context.WithTimeout(s.ctx, Timeout)
	defer cancel()
	if frame, ok := v.([]byte); ok {
		return s.conn.Write(ctx, websocket.MessageBinary, frame)
	}
	return s.conn.Write(ctx, websocket.MessageText, []byte(Quoted(v)))
}

// Close drops the connection.
func (s *Socket) Close() {
	s.stop()
	_ = s.conn.CloseNow()
}
