package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"
)

// An endpoint is the proxy's streamable HTTP side.
type endpoint struct {
	*Proxy
	upstream  *url.URL
	transport *http.Transport
	others    httputil.ReverseProxy // carries all but calls
	// metadataURL is where the server has said that its OAuth metadata is.
	metadataURL atomic.Pointer[string]
}

// ListenHTTP relays between the clients that connect to l and the MCP endpoint
// at upstream, until ctx ends. Held calls are then withdrawn.
func (p *Proxy) ListenHTTP(ctx context.Context, l net.Listener, upstream *url.URL) error {
	e := &endpoint{Proxy: p, upstream: upstream, transport: http.DefaultTransport.(*http.Transport).Clone()}
	e.transport.MaxIdleConnsPerHost = 64
	defer e.transport.CloseIdleConnections()
	log := slog.NewLogLogger(p.Log.Handler(), slog.LevelWarn)
	e.others = httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { e.setUpstream(r.Out) },
		Transport: e.transport, FlushInterval: -1, ErrorLog: log,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			writeJSON(w, http.StatusBadGateway, errorResponse(nil, codeInternal, fmt.Sprintf("The MCP server cannot be reached: %v.", err)))
		},
	}
	server := &http.Server{
		Handler: e, ReadHeaderTimeout: 10 * time.Second, ErrorLog: log,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	defer p.abandonParked()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(tidying) // what is left is cut off
	return server.Close()
}

// setUpstream points a request at the one upstream URL. Another path or query there,
// or another protocol, could be a way to call a tool unseen.
func (e *endpoint) setUpstream(out *http.Request) {
	out.URL, out.Host, out.RequestURI = new(*e.upstream), "", ""
	for _, name := range []string{"Connection", "Upgrade", "Keep-Alive", "Te", "Expect", "Accept-Encoding", "Proxy-Authorization"} {
		out.Header.Del(name)
	}
	if user := e.upstream.User; user != nil && out.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		out.SetBasicAuth(user.Username(), password)
	}
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !fromThisSite(r) {
		writeJSON(w, http.StatusForbidden, refusal(nil, errors.New("its Host or Origin is another site's")))
		return
	}
	if e.serveOAuth(w, r) {
		return
	}
	others := e.others
	others.ModifyResponse = func(answer *http.Response) error {
		e.pointAtProxy(answer.Header, metadataAt(r))
		return nil
	}
	if path := r.URL.Path; path != "/" && path != "/mcp" && path != e.upstream.Path {
		writeJSON(w, http.StatusNotFound, refusal(nil, errors.New("the endpoint is /mcp")))
		return
	}
	// A session outlives its tokens. Without sessions, credentials are all that tells clients apart.
	session := wire.Digest(cmp.Or(r.Header.Get("Mcp-Session-Id"), r.Header.Get("Authorization")))
	if r.Method != http.MethodPost {
		if r.Method == http.MethodDelete {
			e.cancelCalls(func(c *call) bool { return c.session == session && r.Header.Get("Mcp-Session-Id") != "" })
		}
		r.Body, r.ContentLength, r.TransferEncoding = http.NoBody, 0, nil
		others.ServeHTTP(w, r)
		return
	}

	body, messages, status, err := readPost(w, r)
	if err != nil {
		e.Log.Warn("refused a message", "error", err)
		writeJSON(w, status, refusal(body, err))
		return
	}
	r.Header.Set("Content-Type", typeJSON)
	if m := messages[0]; m.method == methodCall {
		l := &httpLink{endpoint: e, w: w, r: r}
		l.end(e.admit(r.Context(), session, m, l).serve())
		return
	}
	e.observe(session, messages)
	r.Body = io.NopCloser(bytes.NewReader(body))
	others.ServeHTTP(w, r)
}

// readPost returns a POST's messages, or the status with which to refuse it.
func readPost(w http.ResponseWriter, r *http.Request) (body []byte, messages []*message, status int, err error) {
	kind, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if charset := params["charset"]; kind != typeJSON || charset != "" && !strings.EqualFold(charset, "utf-8") ||
		len(r.Header.Values("Content-Encoding")) > 0 {
		return nil, nil, http.StatusUnsupportedMediaType, errors.New("it must be uncompressed application/json, in UTF-8")
	}
	body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, nil, http.StatusRequestEntityTooLarge, errTooLarge
	} else if err == nil {
		messages, err = parse(body)
	}
	for _, named := range r.Header.Values(headerMethod) {
		if err == nil && named != messages[0].method {
			err = fmt.Errorf("its %s header is not the method in its body", headerMethod)
		}
	}
	return body, messages, http.StatusBadRequest, err
}

// fromThisSite keeps web pages away from a local proxy. The server cannot do
// that itself, since it sees the proxy's Host and not the client's.
func fromThisSite(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if local != nil && loopback(local.String()) && !loopback(r.Host) {
		return false
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	return r.Header.Get("Origin") == "" || err == nil && (origin.Host == r.Host || loopback(origin.Host))
}

func loopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", typeJSON)
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone needs no answer
}
