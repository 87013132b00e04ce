package mcpproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/sse"
)

// An httpLink is one call's POST. Its answer stays open to be whatever the
// server's is, until a hold or the server makes it a stream.
type httpLink struct {
	*endpoint
	w http.ResponseWriter
	r *http.Request

	status    int // the server's, if it has answered
	streaming bool
	last      sse.Event // the event that carried the server's response
}

// A httpRefusal is an HTTP refusal by the server, such as of a token or a
// session that has expired. The client knows what to do about those.
type httpRefusal struct {
	link     *httpLink
	id       []byte
	response *http.Response
	body     []byte
}

func (t *httpRefusal) Error() string { return "the server answered " + t.response.Status }

// passing reports whether the client can mend the cause, by signing in or starting a session, and will then repeat its call.
func (t *httpRefusal) passing() bool {
	status := t.response.StatusCode
	return status == http.StatusUnauthorized || status == http.StatusForbidden && t.response.Header.Get("WWW-Authenticate") != "" ||
		status == http.StatusNotFound && t.link.r.Header.Get("Mcp-Session-Id") != ""
}

// relay returns the refusal as the call's response.
func (t *httpRefusal) relay() []byte {
	if t.link.streaming && !peek(t.body).answers(t.id) {
		return errorResponse(t.id, codeInternal, fmt.Sprintf("Not run: %v.", t))
	}
	t.link.adopt(t.response)
	return t.body
}

func (l *httpLink) ask(ctx context.Context, request object) ([]byte, error) {
	return l.exchange(ctx, request, nil, nil)
}

func (l *httpLink) forward(ctx context.Context, request object, t tool, edit func([]byte) []byte) ([]byte, error) {
	var written atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { written.Store(true) }})
	response, err := l.exchange(ctx, request, t.schema, edit)
	if _, refused := errors.AsType[*httpRefusal](err); err != nil && written.Load() && !refused {
		return nil, fmt.Errorf("%w: %w", client.ErrOutcomeUnknown, err)
	}
	return response, err
}

// exchange posts a request and returns its response. With edit, the client
// gets whatever else comes.
func (l *httpLink) exchange(ctx context.Context, request, schema object, edit func([]byte) []byte) ([]byte, error) {
	header := l.r.Header.Clone()
	mirror(header, request, schema)
	answer, err := l.roundTrip(ctx, http.MethodPost, header, encode(request))
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if isStream(answer) {
		if edit != nil {
			l.adopt(answer)
			l.stream()
		}
		return l.follow(ctx, answer.Body, request["id"], edit)
	}
	body, err := io.ReadAll(answer.Body)
	switch status := answer.StatusCode; {
	case err != nil:
		return nil, err
	case edit == nil && status != http.StatusUnauthorized && status != http.StatusNotFound && status < 500:
		return body, nil // any other refusal concerns the proxy's request alone
	case status/100 == 3 || status/100 == 4:
		return nil, &httpRefusal{l, request["id"], answer, body}
	case !peek(body).answers(request["id"]):
		return nil, fmt.Errorf("the server answered %s, without a response", answer.Status)
	}
	l.adopt(answer)
	return body, nil
}

func isStream(answer *http.Response) bool {
	return answer.StatusCode == http.StatusOK && strings.HasPrefix(strings.ToLower(answer.Header.Get("Content-Type")), typeEvents)
}

func (l *httpLink) roundTrip(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, method, l.upstream.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.Header, out.GetBody = header, nil // the transport must never repeat a call
	l.setUpstream(out)
	return l.transport.RoundTrip(out)
}

// follow reads a stream up to the response to id. If the server closes it
// early, the proxy resumes it in the client's stead, so as to see the result.
func (l *httpLink) follow(ctx context.Context, body io.ReadCloser, id []byte, edit func([]byte) []byte) ([]byte, error) {
	defer func() { body.Close() }()
	at := position{retry: time.Second}
	for events := sse.NewReader(body); ; {
		e, err := events.Read()
		if err == nil {
			at.advance(e)
		}
		switch {
		case err != nil && at.id == "":
			return nil, fmt.Errorf("the server's stream ended early: %w", err)
		case err != nil:
			resumed, err := l.reopen(ctx, at)
			if err != nil {
				return nil, err
			}
			body.Close()
			body = resumed
			events = sse.NewReader(body)
		case peek(e.Data).answers(id):
			if edit != nil {
				l.last = e
			}
			return e.Data, nil
		case edit != nil:
			e.Data = edit(e.Data)
			l.write(e)
		}
	}
}

// A position says where a stream can be resumed, and how soon.
type position struct {
	id    string
	retry time.Duration
}

func (at *position) advance(e sse.Event) {
	if id, ok := e.Field("id"); ok {
		at.id = id
	}
	retry, _ := e.Field("retry")
	if ms, err := strconv.ParseUint(retry, 10, 31); err == nil {
		at.retry = time.Duration(ms) * time.Millisecond
	}
}

func (l *httpLink) reopen(ctx context.Context, at position) (io.ReadCloser, error) {
	select {
	case <-time.After(at.retry):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	header := l.r.Header.Clone()
	header.Del("Content-Type")
	header.Set("Last-Event-ID", at.id)
	answer, err := l.roundTrip(ctx, http.MethodGet, header, nil)
	if err != nil {
		return nil, err
	} else if !isStream(answer) {
		answer.Body.Close()
		return nil, fmt.Errorf("the server's stream ended early, and resuming it got %s", answer.Status)
	}
	return answer.Body, nil
}

// adopt takes the server's status and headers, unless it is too late.
func (l *httpLink) adopt(answer *http.Response) {
	if !l.streaming {
		l.status = answer.StatusCode
		l.pointAtProxy(answer.Header, metadataAt(l.r))
		maps.Copy(l.w.Header(), answer.Header)
		for _, name := range []string{"Content-Length", "Connection", "Keep-Alive"} {
			l.w.Header().Del(name)
		}
	}
}

func (l *httpLink) stream() {
	if !l.streaming {
		l.streaming = true
		l.w.Header().Set("Content-Type", typeEvents)
		l.w.Header().Set("Cache-Control", "no-cache")
		l.w.Header().Set("X-Accel-Buffering", "no")
		_ = http.NewResponseController(l.w).Flush() // a client that has gone ends the context
	}
}

func (l *httpLink) write(e sse.Event) {
	if l.streaming || strings.Contains(strings.Join(l.r.Header.Values("Accept"), ","), typeEvents) {
		l.stream()
		_, _ = l.w.Write(e.Bytes()) // a client that has gone ends the context
		_ = http.NewResponseController(l.w).Flush()
	}
}

// holding keeps the connection busy, unless the client has a token. That may expire during
// the hold, and once the answer is a stream, it can no longer be the server's 401.
func (l *httpLink) holding() {
	if l.streaming || l.r.Header.Get("Authorization") == "" {
		l.write(sse.Event{Fields: []byte(": held\n")})
	}
}

func (l *httpLink) send(data []byte) { l.write(sse.Event{Data: data}) }

// end answers the POST. A cancelled call gets a stream with no response in it.
func (l *httpLink) end(response []byte) {
	switch {
	case response == nil:
		l.stream()
	case l.streaming:
		l.write(sse.Event{Fields: l.last.Fields, Data: response})
	case l.status == 0:
		writeJSON(l.w, http.StatusOK, response)
	default:
		l.w.WriteHeader(l.status)
		_, _ = l.w.Write(response) // a client that has gone needs no answer
	}
}
