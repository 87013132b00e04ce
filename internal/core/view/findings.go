package view

import (
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// A finding's key is finding.TOPIC.NAME, and the topic gives its label.
func topic(finding approval.Message) string {
	topic, _, _ := strings.Cut(strings.TrimPrefix(finding.Key, "finding."), ".")
	return topic
}

// IsAlarm reports whether a finding must not be missed: what the call would
// destroy is in use, or the gate could not tell.
func IsAlarm(finding approval.Message) bool { return topic(finding) == "alarm" }

// alarm splits off the worst finding if it is an alarm. That one is shown as a warning, ahead of the call.
func (b builder) alarm() (alarm, rest []approval.Message) {
	if all := b.r.Findings; len(all) > 0 && IsAlarm(all[0]) {
		return all[:1], all[1:]
	}
	return nil, b.r.Findings
}

func (b builder) findings() (lines []Line) {
	_, rest := b.alarm()
	for _, m := range rest {
		lines = append(lines, b.messages(Card, "view.finding."+topic(m), m)...)
	}
	return lines
}

// target says where the gate itself would run the call, if it would.
func (b builder) target() []Line {
	if b.r.Target == "" {
		return nil
	}
	return []Line{b.line(Row, "view.target", b.locale.Label("view.run_by_gate", b.r.Target))}
}
