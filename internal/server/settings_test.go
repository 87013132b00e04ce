package server_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

const noPushes = "rules: [{name: no-pushes, when: 'tool == \"push\"', then: deny}]"

// errorCounter is a log that counts the refusals of settings.
type errorCounter struct{ atomic.Int64 }

func (c *errorCounter) Write(p []byte) (int, error) {
	c.Add(int64(bytes.Count(p, []byte("not in force"))))
	return len(p), nil
}

// settingsWatch is a gate with a deny rule, and the places where a refused file must show.
type settingsWatch struct {
	*gatetest.Gate
	t          *testing.T
	bot, admin *client.Client
	logged     errorCounter
}

func watchSettings(t *testing.T, options ...func(*server.Options)) *settingsWatch {
	w := &settingsWatch{t: t}
	w.Gate = gatetest.New(t, noPushes, append(options, func(o *server.Options) { o.Log = slog.New(slog.NewTextHandler(&w.logged, nil)) })...)
	w.bot, w.admin = client.New(w.URL, w.AddAgent("bot")), client.New(w.URL, w.AdminToken)
	return w
}

func (w *settingsWatch) save(text string) error {
	if err := os.WriteFile(w.Options.ConfigFile, []byte(text), 0o600); err != nil {
		w.t.Fatal(err)
	}
	return errors.Join(w.Server.Reload(w.t.Context()), w.Server.Reload(w.t.Context()))
}

func (w *settingsWatch) get(path string) string {
	req, _ := http.NewRequestWithContext(w.t.Context(), http.MethodGet, w.URL+path, nil)
	req.Header.Set("Authorization", "Bearer "+w.AdminToken)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		w.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

// want checks whether the rule is in force, and what the alarm says, if there should be one.
func (w *settingsWatch) want(denies bool, alarm string, logged int64) {
	w.t.Helper()
	r, err := w.bot.Propose(w.t.Context(), approval.Call{Action: approval.Action{ToolName: "push"}, Parameters: []byte("{}")})
	if err != nil || (r.State == approval.Denied) != denies {
		w.t.Errorf("the call is %+v, %v", r, err)
	}
	if check := w.get("/v1/policy/check"); strings.Contains(check, "alarm.settings") != (alarm != "") || !strings.Contains(check, alarm) {
		w.t.Errorf("doctor is told %s, want the alarm %q", check, alarm)
	}
	if raised := strings.Contains(w.get("/metrics"), "fermata_settings_refused 1"); raised != (alarm != "") {
		w.t.Errorf("the metric is raised: %v", raised)
	}
	if n := w.logged.Swap(0); n != logged {
		w.t.Errorf("it was logged %d times, want %d", n, logged)
	}
}

func TestAnEmptySettingsFileNeverReplacesAPolicy(t *testing.T) {
	t.Parallel()
	w := watchSettings(t)
	for _, empty := range []string{"", "\uFEFF \r\n\n", "# rendered by a template\n", "---\n", "null\n"} {
		if w.save(empty) == nil {
			t.Errorf("%q was accepted", empty)
		}
		w.want(true, "is empty", 1)
		w.Restart()
		w.want(true, "is empty", 1)
		if err := w.save(noPushes); err != nil {
			t.Fatal(err)
		}
		w.want(true, "", 0)
	}
	if n := strings.Count(w.get("/v1/audit/export"), approval.EventSettingsRefused); n != 10 {
		t.Errorf("the audit log has %d refusals, want 10", n)
	}
	if err := w.save("{}"); err != nil {
		t.Fatal(err)
	}
	w.want(false, "", 0)
}

func TestAFileOfCommentsIsNoFaultOnANewGate(t *testing.T) {
	t.Parallel()
	g := gatetest.New(t, "# environment: prod\n")
	if err, alarms := g.Server.Reload(t.Context()), g.Server.Gate.Alarms(t.Context()); err != nil || len(alarms) > 0 {
		t.Errorf("got %v, and the alarms %v", err, alarms)
	}
}

func TestSettingsThatAreNotInForceRaiseOneAlarm(t *testing.T) {
	t.Parallel()
	var failing atomic.Bool
	w := watchSettings(t, func(o *server.Options) {
		o.Fault = func(statement string, _ bool) error {
			if failing.Load() && strings.HasPrefix(statement, "INSERT INTO policies") {
				return errors.New("the database refuses")
			}
			return nil
		}
	})
	_ = w.save("levles: {}")
	w.want(true, "fermata.yaml:1: levles", 1)
	failing.Store(true)
	_ = w.save("{}")
	w.want(true, "the database refuses", 1)
	failing.Store(false)
	_ = w.Server.Reload(t.Context())
	w.want(false, "", 0)
}
