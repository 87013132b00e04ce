package testenv

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// A Relay is a TCP link to a test's own server, which the test can break.
type Relay struct {
	// URL reaches the server through the relay.
	URL string

	mu    sync.Mutex
	serve func(net.Conn)
	links []net.Conn
	to    string
}

// NewRelay starts a relay to the server at an http:// URL. It stops with the test.
func NewRelay(t testing.TB, serverURL string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{URL: "http://" + listener.Addr().String(), to: strings.TrimPrefix(serverURL, "http://")}
	r.Restore()
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			r.mu.Lock()
			r.links = append(r.links, conn)
			serve := r.serve
			r.mu.Unlock()
			running.Go(func() {
				defer conn.Close()
				serve(conn)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		r.Cut()
		running.Wait()
	})
	return r
}

// Cut ends every connection, and each new one at once.
func (r *Relay) Cut() { r.become(func(net.Conn) {}) }

// Hang ends every connection. New ones are accepted and never answered.
func (r *Relay) Hang() {
	r.become(func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
}

// Restore lets new connections through.
func (r *Relay) Restore() {
	r.become(func(conn net.Conn) {
		server, err := net.Dial("tcp", r.to)
		if err != nil {
			return
		}
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, conn)
		}()
		_, _ = io.Copy(conn, server)
	})
}

func (r *Relay) become(serve func(net.Conn)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.links {
		conn.Close()
	}
	r.serve, r.links = serve, nil
}
