package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/target"
)

const (
	// answerTimeout is how long a target may take to start its answer.
	answerTimeout = 5 * time.Minute
	// transferTimeout bounds reading a body and each write, so that a stalled client holds nothing for long.
	transferTimeout = 30 * time.Second

	// withheld are the headers of an answer that belong to the connection, could sign the agent in
	// or send it elsewhere, or would apply to the console, which shares the door's address.
	withheld word.List = "connection keep-alive trailer transfer-encoding upgrade proxy-* set-cookie* authentication-info " +
		"location content-location refresh alt-svc strict-transport-security access-control-* clear-site-data fermata-*"
)

// forward sends a call that may run, records how it went, and passes the answer on.
func (d *Door) forward(ctx context.Context, w http.ResponseWriter, run *target.Run, in request) (err error) {
	up, id := newUpstream(run.Target), run.Request.ShortID()
	if run.Edited() {
		in, err = in.edited(run.Parameters, up)
	}
	var out *http.Request
	if err == nil {
		out, err = up.request(in)
	}
	if err != nil {
		run.Finish(ctx, false, map[string]string{"error": "Not sent: " + err.Error()})
		return approval.ErrForbidden.Errorf("Not run: request %s cannot be sent as it was approved: %v", id, err)
	}

	// A change goes on if its client leaves, until its outcome is known.
	transport, sending := d.fresh, context.WithoutCancel(ctx)
	if run.Request.State == approval.Allowed && (in.Method == http.MethodGet || in.Method == http.MethodHead) {
		transport, sending = d.shared, ctx
	}
	sending, cancel := context.WithCancel(sending)
	defer cancel()
	var connected atomic.Bool
	sending = httptrace.WithClientTrace(sending, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	answer, err := transport.RoundTrip(out.WithContext(sending)) // a transport follows no redirect
	if err != nil {
		d.log.Warn("a target gave no answer", "target", up.name, "request", id, "error", up.secrets.hideText(err.Error()))
		if connected.Load() {
			return approval.ErrTarget.Errorf("The target %s gave no answer to request %s, which may or may not have run. Check what happened before you send it again.", up.name, id)
		}
		run.Finish(ctx, false, map[string]string{"error": "Not sent: the target could not be reached."})
		return approval.ErrTarget.Errorf("Not run: the gate could not reach the target %s (request %s).", up.name, id)
	}
	defer answer.Body.Close()
	run.Finish(ctx, answer.StatusCode < http.StatusBadRequest, map[string]int{"status": answer.StatusCode})
	defer context.AfterFunc(ctx, cancel)()
	return up.relay(w, answer, id)
}

// request returns what to send, with the credentials.
func (up upstream) request(in request) (*http.Request, error) {
	address, err := up.realURL(in.URL)
	if err != nil {
		return nil, err
	}
	out, err := http.NewRequest(in.Method, address, bytes.NewReader(in.body))
	if err != nil {
		return nil, errors.New("its URL is not well formed") // err quotes the real one
	}
	maps.Copy(out.Header, in.incidental)
	for name, value := range in.Headers {
		out.Header.Set(name, value)
	}
	maps.Copy(out.Header, up.headers)
	out.Host = cmp.Or(up.headers.Get("Host"), out.Host)
	return out, nil
}

// relay passes a target's answer on, without its credentials and with its links leading through the door.
func (up upstream) relay(w http.ResponseWriter, answer *http.Response, id string) error {
	from, location := answer.Request.URL, answer.Header.Get("Location")
	path, below := up.doorPath(from, location)
	bodiless := answer.Body == http.NoBody || answer.ContentLength == 0 || answer.Request.Method == http.MethodHead // HTTP/2 has no NoBody
	switch encoding := answer.Header.Get("Content-Encoding"); {
	case answer.StatusCode/100 == 3 && location != "" && !below:
		return approval.ErrTarget.Errorf("Request %s was sent, and the target answered %d with a redirect outside its base URL, which is not passed on.", id, answer.StatusCode)
	case answer.StatusCode < http.StatusOK, encoding != "" && encoding != "identity" && !bodiless:
		return approval.ErrTarget.Errorf("Request %s was sent, and the target answered %d in an encoding that the gate cannot check for credentials.", id, answer.StatusCode)
	}
	header := w.Header()
	for name, values := range answer.Header {
		for _, value := range values {
			if name == "Link" {
				value = up.relink(answer, value)
			}
			if !withheld.Matches(strings.ToLower(name)) {
				header.Add(name, up.secrets.hideText(value))
			}
		}
	}
	if location != "" && below {
		header.Set("Location", up.secrets.hideText(path))
	}
	header.Set("Content-Security-Policy", "sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(answer.StatusCode)
	control := http.NewResponseController(w)
	err := up.secrets.stream(func(data []byte) (err error) {
		_ = control.SetWriteDeadline(time.Now().Add(transferTimeout))
		if len(data) > 0 {
			_, err = w.Write(data)
		}
		defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
		return cmp.Or(err, control.Flush())
	}, answer.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // only a broken connection can tell the client that it did not get everything
	}
	return nil
}

// relink rewrites the <URL> parts of a Link header that are below the base URL, such as that of the next page.
func (up upstream) relink(answer *http.Response, value string) string {
	parts := strings.Split(value, "<")
	for i, part := range parts[1:] {
		reference, rest, _ := strings.Cut(part, ">")
		if path, below := up.doorPath(answer.Request.URL, reference); below {
			parts[i+1] = path + ">" + rest
		}
	}
	return strings.Join(parts, "<")
}

// CheckTargets is [target.Service.Check], with HTTP targets tried the way that the door reaches them.
func (d *Door) CheckTargets(ctx context.Context, c gate.Caller) ([]approval.TargetCheck, error) {
	return d.targets.Check(ctx, c, d.probe)
}

// probe sends HEAD to a target's base URL with its credentials, and returns the status. Its error holds no credential.
func (d *Door) probe(ctx context.Context, t *target.Target) (status int, err error) {
	up := newUpstream(t)
	out, err := up.request(request{parameters: parameters{Method: http.MethodHead, URL: up.shown}})
	if err != nil {
		return 0, err
	}
	answer, err := d.fresh.RoundTrip(out.WithContext(ctx))
	if err != nil {
		return 0, errors.New(up.secrets.hideText(err.Error()))
	}
	return answer.StatusCode, answer.Body.Close()
}
