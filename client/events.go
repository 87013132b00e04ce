package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/sse"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// FromNow makes [Client.Events] start at the present.
const FromNow int64 = -1

// eventSilence is how long a stream may carry nothing, not even the gate's
// keep-alive, before it is opened again.
const eventSilence = time.Minute

// Events yields the events that follow the log position after: 0 for all of
// them, or [FromNow]. An agent gets only its own.
//
// A broken stream is resumed where it stopped, for as long as it takes. The
// sequence ends with an error when ctx ends or the gate refuses.
func (c *Client) Events(ctx context.Context, after int64) iter.Seq2[approval.Event, error] {
	return func(yield func(approval.Event, error) bool) {
		position, b := after, backoff{}
		for {
			before := position
			err := c.follow(ctx, &position, yield)
			if retryable(err) {
				if position != before {
					b = backoff{}
				}
				c.retrying(err)
				if err = b.sleepAfter(ctx, err); err == nil {
					continue
				}
			}
			if err != nil {
				yield(approval.Event{}, err)
			}
			return
		}
	}
}

// follow reads one connection's worth of server-sent events and advances
// position. It returns nil only when yield wants no more.
func (c *Client) follow(ctx context.Context, position *int64, yield func(approval.Event, error) bool) error {
	header := http.Header{"Accept": {"text/event-stream"}}
	if *position >= 0 {
		header.Set("Last-Event-ID", strconv.FormatInt(*position, 10))
	}
	body, err := c.open(ctx, eventSilence, http.MethodGet, "/v1/events", nil, header)
	if err != nil {
		return err
	}
	defer body.Close()

	for events := sse.NewReader(body); ; {
		sent, err := events.Read()
		if errors.Is(err, io.EOF) {
			return c.unreachable(errors.New("the event stream ended"))
		} else if err != nil {
			return err
		}
		if text, ok := sent.Field("id"); ok {
			if *position, err = strconv.ParseInt(strings.TrimSpace(text), 10, 64); err != nil {
				return fmt.Errorf("reading an event's id: %w", err)
			}
		} else if comment, _ := sent.Field(""); *position < 0 {
			_, _ = fmt.Sscanf(comment, "after %d", position) // the opening comment says where the present is
		}
		if sent.Data == nil {
			continue
		}
		var e approval.Event
		if err := wire.Unmarshal(sent.Data, &e); err != nil {
			return fmt.Errorf("reading event %d: %w", *position, err)
		}
		if !yield(e, nil) {
			return nil
		}
	}
}

// ExportAudit writes the audit log to w: an event a line, oldest first. After
// an error, what was written is incomplete.
func (c *Client) ExportAudit(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/v1/audit/export", w)
}

// ExportAuditBundle writes a zip file to w, with the audit log, a checkpoint of it and the key.
func (c *Client) ExportAuditBundle(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/v1/audit/bundle", w)
}

func (c *Client) download(ctx context.Context, path string, w io.Writer) error {
	var body io.ReadCloser
	err := c.call(ctx, func() (err error) {
		body, err = c.open(ctx, c.timeout, http.MethodGet, path, nil, nil)
		return err
	})
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

// AuditCheckpoint returns a signed note of the log's length and newest hash.
func (c *Client) AuditCheckpoint(ctx context.Context) ([]byte, error) {
	var note []byte
	err := c.Send(ctx, http.MethodGet, "/v1/audit/checkpoint", nil, &note)
	return note, err
}

// AuditKey returns the key that verifies checkpoints.
func (c *Client) AuditKey(ctx context.Context) (string, error) {
	var key []byte
	err := c.Send(ctx, http.MethodGet, "/v1/audit/key", nil, &key)
	return strings.TrimSpace(string(key)), err
}
