package api

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	plainText   = "text/plain; charset=utf-8"
	eventStream = "text/event-stream"
	keepAlive   = 10 * time.Second
)

func (a *api) logRoutes() []*route {
	return []*route{
		stream("GET /v1/events", anyone, "Stream events, from now or from Last-Event-ID", eventStream, a.events),
		stream("GET /v1/audit/export", overseer, "Export the log, an event a line", "application/x-ndjson", a.export),
		stream("GET /v1/audit/bundle", overseer, "Export the log with its checkpoint and key, as a zip file", "application/zip", a.bundle),
		list("GET /v1/audit/events", overseer, "Search the log, newest first", a.searchLog).takes("agent").takes(store.CriteriaNames...),
		stream("GET /v1/audit/checkpoint", overseer, "Get a signed note of where the log ends", plainText, a.checkpoint),
		stream("GET /v1/audit/key", overseer, "Get the key that verifies checkpoints", plainText, a.verifierKey),
	}
}

func (a *api) events(x *exchange) error {
	after, err := a.Gate.Position(x.ctx, x.caller)
	if err != nil {
		return err
	}
	if last := x.r.Header.Get("Last-Event-ID"); last != "" {
		position, err := strconv.ParseUint(last, 10, 63)
		if err != nil {
			return approval.ErrInvalid.Errorf("Last-Event-ID must be the id of an event, or 0 for the whole log")
		}
		after = int64(position)
	}
	x.w.Header().Set("X-Accel-Buffering", "no")
	var sent time.Time
	return a.Gate.Follow(x.ctx, x.caller, after, func(entries []store.Entry) error {
		var b bytes.Buffer
		if sent.IsZero() {
			fmt.Fprintf(&b, ": after %d\n\n", after) // where to resume if no event comes first
		}
		for _, entry := range entries {
			var e struct {
				Type string `json:"type"`
			}
			if err := wire.Unmarshal(entry.Line, &e); err != nil {
				return err
			}
			fmt.Fprintf(&b, "id: %d\nevent: %s\ndata: %s\n\n", entry.Position, e.Type, entry.Line)
		}
		// Other agents' events wake this stream too. A keep-alive sent each time
		// would tell the caller when those happen, so it goes by the clock alone.
		if b.Len() == 0 && time.Since(sent) < keepAlive {
			return nil
		} else if b.Len() == 0 {
			b.WriteString(":\n\n")
		}
		sent = time.Now()
		if _, err := b.WriteTo(x); err != nil {
			return err
		}
		return http.NewResponseController(x.w).Flush()
	})
}

func (a *api) export(x *exchange) error {
	w := bufio.NewWriterSize(x, 64<<10)
	if err := a.Gate.Export(x.ctx, x.caller, w); err != nil {
		return err
	}
	return w.Flush()
}

func (a *api) bundle(x *exchange) error { return a.Gate.ExportBundle(x.ctx, x.caller, x) }

func (a *api) searchLog(x *exchange, p gate.Paging) (page approval.Page[approval.Event], err error) {
	criteria, err := store.ParseCriteria(x.query.Get, time.UTC)
	if err != nil {
		return page, err
	}
	return a.Dashboard.Events(x.ctx, x.caller, x.query.Get("agent"), criteria, p)
}

func (a *api) checkpoint(x *exchange) error {
	note, err := a.Gate.Checkpoint(x.ctx, x.caller)
	if err == nil {
		_, err = x.Write(note)
	}
	return err
}

func (a *api) verifierKey(x *exchange) error {
	key, err := a.Gate.VerifierKey(x.ctx, x.caller)
	if err == nil {
		_, err = fmt.Fprintln(x, key)
	}
	return err
}
