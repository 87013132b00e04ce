package server

import (
	"container/list"
	"net"
	"net/http"
	"sync"
)

// maxIdleConns is how many connections may be open with no request under way.
const maxIdleConns = 4096

// idleConns tracks the connections that are idle or still sending headers, which anyone can open without a
// token. Past the limit the oldest is closed, because refusing new ones would let a stranger lock everyone out.
type idleConns struct {
	mu       sync.Mutex
	oldest   list.List
	elements map[net.Conn]*list.Element
}

// track is an [http.Server.ConnState].
func (s *idleConns) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(conn)
	if state != http.StateNew && state != http.StateIdle {
		return
	}
	s.elements[conn] = s.oldest.PushBack(conn)
	if len(s.elements) > maxIdleConns {
		evicted := s.oldest.Front().Value.(net.Conn)
		s.remove(evicted)
		go evicted.Close() // closing TLS writes, and so may wait
	}
}

func (s *idleConns) remove(conn net.Conn) {
	if element := s.elements[conn]; element != nil {
		s.oldest.Remove(element)
		delete(s.elements, conn)
	}
}
