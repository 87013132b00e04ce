package server

import (
	"container/list"
	"net"
	"net/http"
	"sync"
)

// maxSilent is how many connections may be open with no request under way.
const maxSilent = 4096

// silent holds the connections that are idle or still sending headers, which
// anyone can open without a token. Past the limit the oldest is closed: turning
// new ones away instead would let a stranger lock everyone out.
type silent struct {
	mu     sync.Mutex
	oldest list.List
	places map[net.Conn]*list.Element
}

// track is an [http.Server.ConnState].
func (s *silent) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(conn)
	if state != http.StateNew && state != http.StateIdle {
		return
	}
	s.places[conn] = s.oldest.PushBack(conn)
	if len(s.places) > maxSilent {
		evicted := s.oldest.Front().Value.(net.Conn)
		s.remove(evicted)
		go evicted.Close() // closing TLS writes, and so may wait
	}
}

func (s *silent) remove(conn net.Conn) {
	if place := s.places[conn]; place != nil {
		s.oldest.Remove(place)
		delete(s.places, conn)
	}
}
