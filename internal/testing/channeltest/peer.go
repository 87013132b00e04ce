package channeltest

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
)

// A Peer is the service's end of a WebSocket.
type Peer struct {
	conn   *websocket.Conn
	frames chan []byte
}

// Socket serves a WebSocket to those who bring a current token as their
// ticket, and returns its address. Each is first sent any greeting.
func (f *Fake) Socket(greeting string) string {
	f.mux.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		var valid bool
		ticket := r.URL.Query().Get("ticket")
		f.With(func() { valid = f.Valid(ticket); delete(f.tokens, ticket) })
		if !valid {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		p := &Peer{conn, make(chan []byte, 16)}
		defer close(p.frames)
		if greeting != "" {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(greeting))
		}
		for f.peers <- p; ; {
			_, frame, err := conn.Read(context.Background())
			if err != nil {
				return
			}
			p.frames <- frame
		}
	})
	return "ws" + strings.TrimPrefix(f.URL, "http") + "/socket"
}

const patience = 20 * time.Second

// Exchange sends frames over the socket, or over the next if the gate has closed that, and returns the reply.
func (f *Fake) Exchange(kind websocket.MessageType, frames ...[]byte) []byte {
	f.T.Helper()
	for timeout := time.After(patience); ; f.peer = nil {
		if f.peer == nil {
			select {
			case f.peer = <-f.peers:
			case <-timeout:
				f.T.Fatal("the gate did not connect")
			}
		}
		for _, frame := range frames {
			_ = f.peer.conn.Write(f.T.Context(), kind, frame) // then there is no reply either
		}
		select {
		case reply, open := <-f.peer.frames:
			if open {
				return reply
			}
		case <-timeout:
			f.T.Fatal("the gate did not acknowledge a frame")
		}
	}
}

// Recycle sends a last frame over the socket that was last used, and uses the gate's next from then on.
func (f *Fake) Recycle(frame string) {
	_ = f.peer.conn.Write(f.T.Context(), websocket.MessageText, []byte(frame))
	f.peer = nil
}
