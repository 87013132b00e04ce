package hook

import (
	"net/http"
	"sync/atomic"
	"time"
)

// maxQuiet is how long a connection is trusted between calls. One that a sleep or a change of
// network has cut gives no sign, and a call sent on it would take the gate for unreachable.
const maxQuiet = 30 * time.Second

// A keptTransport keeps its connection to the gate from one call to the next.
type keptTransport struct {
	transport http.Transport
	used      atomic.Int64 // in Unix seconds, which also pass while the machine sleeps
}

// KeptTransport returns an [Options.Transport] for a process that answers many calls.
func KeptTransport() http.RoundTripper {
	t := &keptTransport{transport: http.Transport{Proxy: http.ProxyFromEnvironment, Protocols: new(http.Protocols)}}
	t.transport.Protocols.SetHTTP1(true) // HTTP/2 would keep a connection on which a request has timed out
	return t
}

func (t *keptTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if time.Since(time.Unix(t.used.Load(), 0)) > maxQuiet {
		t.transport.CloseIdleConnections()
	}
	defer func() { t.used.Store(time.Now().Unix()) }()
	// Every route is safe to repeat. This empty header, which is not sent, has net/http do so
	// when an old connection turns out to be closed. The client repeats a claim itself, so
	// that the host is looked for again.
	if !isClaim(r) {
		r = r.Clone(r.Context())
		r.Header["Idempotency-Key"] = nil
	}
	return t.transport.RoundTrip(r)
}
