package tee

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/fermata-gate/fermata/internal/core/opinion"
)

// maxBody is the most that is kept of a request or a reply, before and after
// it is decompressed.
const maxBody = 8 << 20

var errTooLarge = fmt.Errorf("it is larger than the %d MiB that the tee keeps", maxBody>>20)

// A tap passes a body on and keeps a copy of its start.
type tap struct {
	// reading keeps the copy in order, and mu is never held while waiting.
	reading sync.Mutex
	source  io.Reader

	mu   sync.Mutex
	kept []byte
	full bool
	err  error
}

func (t *tap) Read(p []byte) (int, error) {
	t.reading.Lock()
	defer t.reading.Unlock()
	n, err := t.source.Read(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.full = t.full || len(t.kept)+n > maxBody; !t.full {
		t.kept = append(t.kept, p[:n]...)
	}
	if t.err == nil {
		t.err = err
	}
	return n, err
}

// Close leaves the source to its owner.
func (*tap) Close() error { return nil }

// ended reports whether the body was read to its proper end.
func (t *tap) ended() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Is(t.err, io.EOF)
}

func (t *tap) copy() (kept []byte, full bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.kept, t.full
}

func (t *tap) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept, t.full = nil, true
}

// An exchange is one request and its reply, as they passed.
type exchange struct {
	header, replyHeader http.Header
	request, reply      tap
	status              int
	// failure is why there was no reply.
	failure error
	hungUp  bool
	started time.Time
	took    time.Duration
	// weight is what the exchange added to the backlog.
	weight int64
}

func (x *exchange) possible() bool {
	body, _ := x.request.copy()
	return opinion.Possible(x.header, body)
}

// answered taps the reply, unless it cannot be a reviewer's.
func (x *exchange) answered(reply *http.Response) {
	x.status, x.replyHeader = reply.StatusCode, reply.Header
	if reply.StatusCode == http.StatusSwitchingProtocols {
		return
	}
	if (x.request.source == http.NoBody || x.request.ended()) && !x.possible() {
		x.request.forget()
		x.reply.forget()
	}
	x.reply.source = reply.Body
	reply.Body = struct {
		io.Reader
		io.Closer
	}{&x.reply, reply.Body}
}

// unanswered reads the rest of a request that the upstream failed to answer, so
// that the failure can be recorded if the request was a reviewer's.
func (x *exchange) unanswered(cause error) {
	x.failure = cause
	_, _ = io.CopyN(io.Discard, &x.request, maxBody) // a partial body matches no reviewer
}

func (x *exchange) size() int64 {
	request, _ := x.request.copy()
	reply, _ := x.reply.copy()
	return int64(len(request) + len(reply))
}

// credentials returns what the request was authenticated with. Providers
// repeat it in their errors.
func (x *exchange) credentials() (secrets []string) {
	for name, values := range x.header {
		name = strings.ToLower(name)
		if strings.Contains(name, "auth") || strings.HasSuffix(name, "-key") || strings.HasSuffix(name, "-token") || name == "cookie" {
			for _, value := range values {
				secrets = append(secrets, value[strings.LastIndex(value, " ")+1:])
			}
		}
	}
	return secrets
}

// decoded returns a body without its Content-Encoding. One that was cut short
// is returned as far as it goes.
func (t *tap) decoded(h http.Header) ([]byte, error) {
	kept, full := t.copy()
	if full {
		return nil, errTooLarge
	}
	var r io.Reader
	var err error
	switch encoding := strings.ToLower(h.Get("Content-Encoding")); encoding {
	case "", "identity":
		return kept, nil
	case "gzip":
		r, err = gzip.NewReader(bytes.NewReader(kept))
	case "deflate":
		r, err = zlib.NewReader(bytes.NewReader(kept))
	case "zstd":
		var d *zstd.Decoder
		if d, err = zstd.NewReader(bytes.NewReader(kept), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBody)); err == nil {
			defer d.Close()
			r = d
		}
	default:
		return nil, fmt.Errorf("the tee cannot decode %.40q", encoding)
	}
	var body []byte
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(r, maxBody+1))
	}
	switch {
	case len(body) > maxBody:
		return nil, errTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return body, nil
	}
	return body, err
}
