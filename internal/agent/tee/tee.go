// Package tee is a reverse proxy in front of a model API. It changes nothing
// that passes, and reports the calls of known reviewers to the gate.
//
// Forwarding only copies bytes into bounded buffers. They are read after the
// exchange is over, on another goroutine, so that nothing a recorder does can
// reach the client.
package tee

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
)

// Options configure a [Tee].
type Options struct {
	// Upstream is the model API. Its path goes before each request's.
	Upstream string
	// Report delivers a report to the gate.
	Report func(context.Context, approval.TeeReport) error
	Log    *slog.Logger
}

// A Tee is an [http.Handler]. It records only while [Tee.Run] does.
type Tee struct {
	opts      Options
	id        string
	upstream  *url.URL
	transport *http.Transport

	finished chan *exchange
	// backlog counts the bytes in finished.
	backlog            atomic.Int64
	suspected, dropped atomic.Int64
}

// New returns a tee.
func New(o Options) (*Tee, error) {
	upstream, err := dialect.ParseEndpoint(o.Upstream)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression = true // or it would ask for gzip, and undo it
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return &Tee{opts: o, id: rand.Text(), upstream: upstream, transport: transport, finished: make(chan *exchange, maxWaiting)}, nil
}

// ServeHTTP forwards one request.
func (t *Tee) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{header: r.Header, started: time.Now()}
	x.request.source = r.Body
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // a reply may begin before its request has ended
	defer r.Body.Close()
	// The server adds these to a reply that lacks them, unless they are nil.
	w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
	// A reply that breaks off ends the proxy with a panic, which must go on to
	// break the client's connection as well.
	defer func() {
		if x.status != 0 && x.status != http.StatusSwitchingProtocols && !x.reply.ended() {
			_ = control.Flush()
		}
		x.took, x.hungUp = time.Since(x.started), r.Context().Err() != nil
		t.enqueue(x)
	}()

	proxy := httputil.ReverseProxy{
		Transport:     t.transport,
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(t.opts.Log.Handler(), slog.LevelWarn),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(t.upstream)
			p.Out.URL.RawQuery = r.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := r.Header[name]; ok {
					p.Out.Header[name] = values
				}
			}
			if p.Out.Body != nil {
				p.Out.Body = &x.request
			}
		},
		ModifyResponse: func(reply *http.Response) error {
			x.answered(reply)
			return nil
		},
		// There was no answer, and the tee makes none up.
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(err, context.Canceled) {
				t.opts.Log.Warn("the upstream gave no answer", "upstream", t.upstream.Host, "error", err)
			}
			x.unanswered(err)
			panic(http.ErrAbortHandler)
		},
	}
	proxy.ServeHTTP(w, r)
}
