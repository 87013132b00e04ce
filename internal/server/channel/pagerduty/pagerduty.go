// Package pagerduty triggers an alert while a request needs a person, and resolves it afterwards.
package pagerduty

import (
	"context"
	"net/http"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{
		Type: "pagerduty",
		Keys: []channel.Key{
			{Name: "routing_key", Ask: "The integration key of an Events API v2 integration", Required: true, Secret: true},
			{Name: "api_url"},
		},
		Open: func(s channel.Settings) (channel.Service, error) {
			return &service{remote.Base(s, "api_url", "https://events.pagerduty.com"), s.Keys["routing_key"]}, nil
		},
	}
}

type service struct{ url, key string }

func (*service) Traits() channel.Traits {
	return channel.Traits{Call: 8000, Facts: 4000, Pages: true}
}

func needsPerson(r *approval.Request) bool {
	return r.State == approval.Pending || r.State == approval.Unknown
}

func severityOf(risk approval.Risk) string {
	switch risk {
	case approval.Critical:
		return "critical"
	case approval.High:
		return "error"
	}
	return "warning"
}

// Send triggers or resolves. A request has one alert, however often it is announced.
func (s *service) Send(ctx context.Context, _ channel.Address, c channel.Card) (string, error) {
	alert, severity := c.Key, "info"
	if r := c.Request; r != nil {
		if !needsPerson(r) {
			return r.ID, s.Update(ctx, r.ID, c)
		}
		alert, severity = r.ID, severityOf(r.RiskLevel)
	}
	return alert, s.enqueue(ctx, "trigger", alert, remote.Object{
		"payload": remote.Object{
			"summary": c.Title, "source": "fermata", "severity": severity,
			"custom_details": remote.Object{"call": c.Call, "facts": c.Facts, "status": c.Status},
		},
		"links": []remote.Object{{"href": c.Link, "text": c.LinkLabel}},
	})
}

func (s *service) Update(ctx context.Context, alert string, c channel.Card) error {
	if needsPerson(c.Request) {
		return nil
	}
	return s.enqueue(ctx, "resolve", alert, remote.Object{})
}

func (s *service) enqueue(ctx context.Context, action, alert string, event remote.Object) error {
	event["routing_key"], event["event_action"], event["dedup_key"] = s.key, action, "fermata-"+alert
	a, err := remote.Call(ctx, http.MethodPost, s.url+"/v2/enqueue", event)
	if err != nil || a.OK() {
		return err
	}
	return a.Failf("PagerDuty answered HTTP %d: %.200s", a.Status, a.Body)
}
