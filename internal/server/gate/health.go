package gate

import (
	"context"
	"errors"
	"syscall"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// The keys of the messages that [Gate.Alarms] returns.
const (
	AlarmSettings = "alarm.settings"
	AlarmStorage  = "alarm.storage"
)

// Ready returns an error unless the gate can reach its database and add to it.
func (g *Gate) Ready(ctx context.Context) error {
	if _, err := g.store.Head(ctx); err != nil {
		return err
	}
	return g.store.CheckSpace(ctx)
}

// Alarms lists what an operator has to mend on this replica. The console,
// `fermata doctor` and the metrics all show this one list.
func (g *Gate) Alarms(ctx context.Context) (alarms []approval.Message) {
	if err := g.store.CheckSpace(ctx); err != nil {
		alarms = append(alarms, phrase.New(AlarmStorage, redact.Line(err.Error(), 300)))
	}
	if reason, _ := g.settingsError.Load().(string); reason != "" {
		alarms = append(alarms, phrase.New(AlarmSettings, reason))
	}
	return alarms
}

// ReportSettings records why the settings file is not in force, or with nil,
// that it is. Only a change is logged, so the caller may report every attempt.
func (g *Gate) ReportSettings(ctx context.Context, c Caller, failure error) {
	e, reason := approval.Event{Type: approval.EventSettingsAccepted}, ""
	if failure != nil {
		reason = redact.Line(redact.String(failure.Error()), 500)
		e = approval.Event{Type: approval.EventSettingsRefused, Detail: map[string]string{"reason": reason}}
	}
	if before, _ := g.settingsError.Swap(reason).(string); before == reason {
		return
	}
	// The database may be the very reason, and then the server's own log has to do.
	_ = g.Write(ctx, c, Admins, func(ctx context.Context, t *Txn) error { return t.Log(ctx, e) })
	if failure != nil {
		g.opts.Log.Error("the settings file is not in force; the earlier policy stays", "error", reason)
	}
}

// refuseIfPaused turns the error of a proposal that a full disk kept from being
// recorded into a refusal, if the agent is paused. Clients take a 503 to mean
// that the gate is away, and then go by a cached policy that knows of no pause.
func (g *Gate) refuseIfPaused(ctx context.Context, err error, agent, execution string) error {
	if !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if v, readErr := g.anonymousView(ctx); readErr == nil {
		if by := v.pausedBy(agent, execution); by != "" {
			return approval.ErrPaused.Errorf("%s has paused this work, and the gate's disk is full; try again once it is resumed", by)
		}
	}
	return err
}
