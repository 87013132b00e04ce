package console

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	eventStream = "text/event-stream"
	// pulseGap lets the events of a busy gate share one pulse.
	pulseGap = 250 * time.Millisecond
	maxAsks  = 3
)

// A pulse tells open pages that something has changed.
type pulse struct {
	Pending int `json:"pending"`
	// Asks are requests that have just been put to the reader.
	Asks []ask `json:"asks"`
}

type ask struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Body  string `json:"body"`
}

// live streams pulses until the browser leaves or its session ends.
func (c *console) live(v *visit) error {
	v.w.Header().Set("Content-Type", eventStream)
	v.w.Header().Set("X-Accel-Buffering", "no")
	control, first := http.NewResponseController(v.w), true
	// However the stream ends, the browser asks again and is told why.
	_ = c.Gate.Follow(v.ctx, v.caller, gate.FromNow, func(entries []store.Entry) (err error) {
		if err := v.identify(); err != nil {
			return err
		}
		message := ":\n\n"
		if first || len(entries) > 0 {
			if message, err = c.pulse(v, entries); err != nil {
				return err
			}
		}
		first = false
		if _, err := fmt.Fprint(v, message); err != nil {
			return err
		}
		if err := control.Flush(); err != nil || len(entries) == gate.MaxPage {
			return err
		}
		retry.Sleep(v.ctx, pulseGap)
		return nil
	})
	return nil
}

// bareFrame keeps the warnings current on a page that is not fetched again.
func bareFrame(v *visit) error { return v.render("nothing", "nav.inbox", nil) }

func (c *console) pulse(v *visit, entries []store.Entry) (string, error) {
	status, err := c.Dashboard.Status(v.ctx, v.caller)
	if err != nil {
		return "", err
	}
	p := pulse{Pending: status.Pending}
	for _, entry := range entries {
		var e approval.Event
		if len(p.Asks) == maxAsks || !bytes.Contains(entry.Line, []byte(`"assignees"`)) || wire.Unmarshal(entry.Line, &e) != nil {
			continue
		}
		if s := e.Subject; s.State == approval.Pending && e.Actor.Name != v.me().Name && slices.Contains(strings.Split(e.Detail["assignees"], ","), v.me().Name) {
			p.Asks = append(p.Asks, ask{s.RequestID, v.locale.Label("inbox.asks", s.Agent, v.locale.Label("risk."+s.RiskLevel.String())), s.Summary})
		}
	}
	data, err := wire.Marshal(p)
	return fmt.Sprintf("retry: 1000\ndata: %s\n\n", data), err
}
