package mcpproxy

import (
	"encoding/json"
	"strconv"
	"sync"
	"time"
)

// progress is what a client has been told of one call. The values under a
// token must keep rising, whether the proxy sends them or the server.
type progress struct {
	token json.RawMessage // nil if the client asked for none
	sent  int
}

// heartbeat tells the client that the call is waiting, until quiet is called.
func (p *progress) heartbeat(l link, every time.Duration, text string) (quiet func()) {
	tell := func() {
		l.holding()
		if idKey(p.token) != "" {
			l.send(encode(map[string]any{"jsonrpc": "2.0", "method": methodProgress, "params": map[string]any{
				"progressToken": p.token, "progress": p.sent, "message": text,
			}}))
			p.sent++
		}
	}
	tell()
	stop := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for ticks := time.Tick(every); ; tell() {
			select {
			case <-ticks:
			case <-stop:
				return
			}
		}
	})
	return func() { close(stop); beating.Wait() }
}

// shift moves the server's progress above the proxy's. Other messages stay as they are.
func (p *progress) shift(data []byte) []byte {
	if p.sent == 0 {
		return data
	}
	m := peek(data)
	params := m.child("params")
	if m.text("method") != methodProgress || idKey(params["progressToken"]) != idKey(p.token) {
		return data
	}
	for _, name := range []string{"progress", "total"} {
		if n, err := strconv.ParseFloat(string(params[name]), 64); err == nil {
			params[name] = encode(n + float64(p.sent))
		}
	}
	m["params"] = encode(params)
	return encode(m)
}
