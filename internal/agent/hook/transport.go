package hook

import (
	"net/http"
	"sync/atomic"
	"time"
)

// maxQuiet is how long a connection is trusted between calls. One that a sleep or a change of
// network has cut gives no sign, and a call sent on it would take the gate for unreachable.
const maxQuiet = 30 * time.Second

// A KeptTransport is an [Options.Transport] for a process that answers many calls. It
// keeps its connection to the gate from one to the next.
type KeptTransport struct {
	transport http.Transport
	used      atomic.Int64 // in Unix seconds, which also pass while the machine sleeps
	failed    atomic.Bool
}

// NewKeptTransport returns one that has no connection yet.
func NewKeptTransport() *KeptTransport {
	t := &KeptTransport{transport: http.Transport{Proxy: http.ProxyFromEnvironment, Protocols: new(http.Protocols)}}
	t.transport.Protocols.SetHTTP1(true) // HTTP/2 would keep a connection on which a request has timed out
	return t
}

// Failed reports whether the gate has ever been out of reach. The cause may be something that Go reads
// only once, such as the trusted certificates, so that a new process would get through.
func (t *KeptTransport) Failed() bool { return t.failed.Load() }

// RoundTrip implements [http.RoundTripper].
func (t *KeptTransport) RoundTrip(r *http.Request) (*http.Response, error) {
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
	resp, err := t.transport.RoundTrip(r)
	if err != nil && r.Context().Err() == nil {
		t.failed.Store(true)
	}
	return resp, err
}
