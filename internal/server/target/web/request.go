package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

const (
	// maxBody leaves room within the limit of a call for the body's encoding.
	maxBody = 2 << 20

	// methods leaves out CONNECT, which opens a tunnel, and TRACE, which echoes the credentials.
	methods word.List = "GET HEAD OPTIONS POST PUT PATCH DELETE"

	// incidental headers are passed on, but are no part of the call. They change from
	// one attempt to the next, and would keep a repeat from joining its request.
	incidental word.List = "user-agent idempotency-key x-request-id x-correlation-id traceparent tracestate"
	// transport headers belong to the connection with the gate, or are a client's telemetry.
	transport word.List = "connection keep-alive te trailer transfer-encoding upgrade expect content-length accept-encoding via date " +
		"authorization cookie baggage b3 x-b3-* sentry-trace x-amzn-trace-id x-datadog-* x-stainless-* x-stripe-client-* sec-* fermata-*"
	// routing words mark the headers with which servers and proxies let a client pick another host, path or method.
	routing word.List = "host url uri path method override forwarded forward rewrite original destination proxy upstream " +
		"redirect location prefix authority envoy middleware ip"
)

// parameters are those of the `http` call. They are all that is sent, but for the credentials and the incidental headers.
type parameters struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	// Body is a JSON body as it is, so that rules can read it, and any other text as a string.
	Body json.RawMessage `json:"body,omitzero"`
	// Binary is a body that is not text.
	Binary []byte `json:"body_base64,omitempty"`
}

// A request is what an agent has sent to the door.
type request struct {
	parameters
	body       []byte
	incidental http.Header
}

func errTooLarge() error {
	return approval.ErrTooLarge.Errorf("the body is larger than %d MiB, or takes more than %d MiB as JSON", maxBody>>20, wire.MaxBody>>20)
}

// readRequest reads r, whose path below the target is given.
func readRequest(w http.ResponseWriter, r *http.Request, up upstream, path, token string) (in request, err error) {
	if !methods.Has(r.Method) {
		return in, approval.ErrInvalid.Errorf("a target takes only these methods: %s", methods)
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return in, approval.ErrInvalid.Errorf("an approver could not read a compressed body; send it without Content-Encoding")
	}
	if in.URL, err = up.shownURL(path, r.URL.RawQuery); err != nil {
		return in, err
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout))
	in.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return in, errTooLarge()
	} else if err != nil {
		return in, approval.ErrInvalid.Errorf("the body could not be read")
	}
	_ = control.SetReadDeadline(time.Time{})
	if decoded, _ := url.PathUnescape(in.URL); strings.Contains(decoded, token) || bytes.Contains(in.body, []byte(token)) {
		return in, approval.ErrInvalid.Errorf("the agent's token is in the URL or the body; it belongs only in the Authorization header")
	}

	in.Method, in.Headers, in.incidental = r.Method, map[string]string{}, http.Header{}
	for name, values := range r.Header {
		switch value := strings.Join(values, ", "); {
		case !up.passes(name) || strings.Contains(value, token):
		case !utf8.ValidString(value):
			return in, approval.ErrInvalid.Errorf("the header %s is not UTF-8", name)
		case incidental.Has(strings.ToLower(name)):
			in.incidental.Set(name, value)
		default:
			in.Headers[name] = value
		}
	}
	var value any
	switch {
	case len(in.body) == 0:
	case !utf8.Valid(in.body):
		in.Binary = in.body
	case strings.Contains(in.Headers["Content-Type"], "json") && wire.Strict(in.body, &value) == nil && isContainer(value):
		in.Body = in.body
	default:
		in.Body, err = wire.Marshal(string(in.body))
	}
	return in, err
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

// passes reports whether a header of the agent's may reach the target.
func (up upstream) passes(name string) bool {
	lower := strings.ReplaceAll(strings.ToLower(name), "_", "-") // some servers read _ as -
	return !transport.Matches(lower) && !routing.HasAny(strings.Split(lower, "-")) && up.headers.Values(lower) == nil
}

// edited returns the request with the parameters that a person gave it.
func (in request) edited(raw []byte, up upstream) (request, error) {
	out := request{incidental: in.incidental}
	if err := wire.Strict(raw, &out.parameters); err != nil {
		return out, err
	}
	if out.Method = strings.ToUpper(out.Method); !methods.Has(out.Method) {
		return out, errors.New("a target does not take that method")
	}
	for name := range out.Headers {
		if !up.passes(name) {
			return out, errors.New("the header " + name + " is not passed on to a target")
		}
	}
	var text string
	switch {
	case out.Body != nil && out.Binary != nil:
		return out, errors.New("it has both body and body_base64")
	case out.Body == nil:
		out.body = out.Binary
	case wire.Unmarshal(out.Body, &text) == nil:
		out.body = []byte(text)
	default:
		out.body = out.Body
	}
	return out, nil
}
