package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Send calls a route that has no method of its own, with the same retries as
// those that do. The path starts with a slash and is already escaped. Unless
// nil, in is sent as JSON, and the answer is decoded into out; a *[]byte
// receives the answer as it is.
func (c *Client) Send(ctx context.Context, method, path string, in, out any) error {
	return c.call(ctx, func() error { return c.attempt(ctx, 0, method, path, in, out) })
}

func send[T any](ctx context.Context, c *Client, method, path string, in any) (*T, error) {
	out := new(T)
	if err := c.Send(ctx, method, path, in, out); err != nil {
		return nil, err
	}
	return out, nil
}

// pages walks a list from its start. It ends after the first error.
func pages[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := ""; ; {
			page, err := send[approval.Page[T]](ctx, c, http.MethodGet, withQuery(path, query, "cursor", cursor), nil)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

// all returns the whole of a short list.
func all[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	var items []T
	for item, err := range pages[T](ctx, c, path, nil) {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// withQuery adds query and one more parameter to path, leaving out what is empty.
func withQuery(path string, query url.Values, name, value string) string {
	q := url.Values{}
	for name := range query {
		if query.Get(name) != "" {
			q[name] = query[name]
		}
	}
	if value != "" {
		q.Set(name, value)
	}
	if len(q) == 0 {
		return path
	}
	return path + "?" + q.Encode()
}

// attempt makes one exchange, which the gate may hold open for wait.
func (c *Client) attempt(ctx context.Context, wait time.Duration, method, path string, in, out any) error {
	var body []byte
	if in != nil {
		var err error
		if body, err = wire.Marshal(in); err != nil {
			return fmt.Errorf("encoding the request: %w", err)
		}
	}
	answer, err := c.open(ctx, wait+c.timeout, method, path, body, nil)
	if err != nil {
		return err
	}
	defer answer.Close()
	data, err := io.ReadAll(answer)
	if err != nil || out == nil {
		return err
	}
	if raw, ok := out.(*[]byte); ok {
		*raw = data
	} else if err := wire.Unmarshal(data, out); err != nil {
		return fmt.Errorf("%s does not answer like a Fermata gate: %w", c.url, err)
	}
	return nil
}

// open sends a request and returns the body of a successful answer. The
// exchange is abandoned whenever the gate has been silent for too long: a link
// that is cut without a reset gives no other sign.
func (c *Client) open(ctx context.Context, silence time.Duration, method, path string, body []byte, header http.Header) (io.ReadCloser, error) {
	if c.invalid != nil {
		return nil, c.invalid
	}
	exchange, cancel := context.WithCancelCause(ctx)
	req, err := http.NewRequestWithContext(exchange, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	if header != nil {
		req.Header = header
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	s := &stream{
		silence:  silence,
		watchdog: time.AfterFunc(silence, func() { cancel(fmt.Errorf("no answer within %v", silence)) }),
		cancel:   cancel,
		explain: func(err error) error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if e, ok := errors.AsType[*url.Error](err); ok {
				err = e.Err
			}
			return c.unreachable(err)
		},
	}
	resp, err := c.http.Do(req) //nolint:bodyclose // closing the stream closes it
	s.watchdog.Stop()
	if err != nil {
		cancel(nil)
		return nil, s.explain(err)
	}
	s.body = resp.Body
	if resp.StatusCode/100 != 2 {
		defer s.Close()
		return nil, c.problem(resp, s)
	}
	return s, nil
}

func (c *Client) unreachable(cause error) error {
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.url, cause)
}

// problem reads an error answer, which may be a proxy's and not the gate's.
func (c *Client) problem(resp *http.Response, body io.Reader) error {
	p, status := new(approval.Problem), resp.StatusCode
	data, err := io.ReadAll(io.LimitReader(body, 64<<10))
	if errors.Is(err, ErrUnreachable) {
		return err
	}
	if wire.Unmarshal(data, p) != nil || p.Code == "" {
		p = &approval.Problem{Status: status, Detail: fmt.Sprintf("%s answered %d %s", c.url, status, http.StatusText(status))}
	}
	if status >= 500 {
		return c.unreachable(p)
	}
	if secs, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil && status == http.StatusTooManyRequests {
		return &busyError{p, time.Duration(secs) * time.Second}
	}
	return p
}

// A stream is the body of an answer, watched for silence while it is read.
type stream struct {
	body     io.ReadCloser
	silence  time.Duration
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
	explain  func(error) error
}

func (s *stream) Read(p []byte) (int, error) {
	s.watchdog.Reset(s.silence)
	defer s.watchdog.Stop()
	n, err := s.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = s.explain(err)
	}
	return n, err
}

func (s *stream) Close() error {
	defer s.cancel(nil)
	return s.body.Close()
}
