// Package pagerdutytest is a fake of PagerDuty's Events API.
package pagerdutytest

import (
	"net/http"
	"slices"
	"testing"

	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

// New starts a service. A message is an alert, whose text ends in "resolved" once it is.
func New(t testing.TB) *ct.Fake {
	const key = "routing" + ct.Secret
	f := ct.New(t)
	f.Settings = "type: pagerduty, api_url: '" + f.URL + "', routing_key: " + key
	refuse := func(text string) (int, any) {
		return http.StatusBadRequest, ct.Object{"status": "invalid event", "message": text}
	}
	f.HandleMessages("POST /v2/enqueue", refuse, func(c ct.Call) (int, any) {
		alert, action, summary := f.Find(c.Text("dedup_key")), c.Text("event_action"), c.Text("payload.summary")
		severe := slices.Contains([]string{"critical", "error", "warning", "info"}, c.Text("payload.severity"))
		switch {
		case c.Text("routing_key") != key, len(c.Raw) > 512<<10, action == "trigger" && (summary == "" || len(summary) > 1024 || !severe):
			return refuse("Event object is invalid")
		case action == "trigger" && alert == nil:
			f.Add(ct.Message{Ref: c.Text("dedup_key"), Text: summary + c.Text("payload.custom_details.call") + c.Text("payload.custom_details.facts") + c.Text("links")})
		case action == "resolve" && alert != nil:
			alert.Text += "\nresolved"
		}
		return http.StatusAccepted, ct.Object{"status": "success"}
	})
	return f
}
