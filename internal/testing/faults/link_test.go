package faults

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
)

// A link carries a replica's connections to PostgreSQL, and can be cut.
type link struct {
	url string

	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

func newLink(t *testing.T, database string) *link {
	address, listener := must(url.Parse(database)), must(net.Listen("tcp", "127.0.0.1:0"))
	target := address.Host
	address.Host = listener.Addr().String()
	l := &link{url: address.String()}
	t.Cleanup(func() {
		listener.Close()
		l.setCut(true)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			l.carry(near, target)
		}
	}()
	return l
}

func (l *link) carry(near net.Conn, target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		near.Close()
		return
	}
	far := must(net.Dial("tcp", target))
	l.conns = append(l.conns, near, far)
	for to, from := range map[net.Conn]net.Conn{near: far, far: near} {
		go func() {
			_, _ = io.Copy(to, from) // either way, the connection is over
			to.Close()
		}()
	}
}

// setCut drops every connection, with whatever is on its way, and refuses new ones. Or it mends the link.
func (l *link) setCut(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.cut, l.conns = cut, nil
}
