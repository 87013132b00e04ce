package setup

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// A Finding is the result of one check.
type Finding struct {
	Status Status `json:"status"`
	Text   string `json:"text"`
	Fix    string `json:"fix,omitempty"`
}

// Status says how a check went.
type Status string

// The values of [Status].
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// Passed is the finding of a check that passed.
func Passed(text string) Finding { return Finding{Status: OK, Text: text} }

// Warning is the finding of something that may be wrong, or may be meant.
func Warning(text, fix string) Finding { return Finding{Status: Warn, Text: text, Fix: fix} }

// Failed is the finding of something that keeps the gate from working.
func Failed(text, fix string) Finding { return Finding{Status: Fail, Text: text, Fix: fix} }

// Examine checks that the hook is present, given enough time, able to run,
// enabled and trusted. It reports whether the hook is installed at all.
func (s Site) Examine(ctx context.Context, h Hook) (findings []Finding, installed bool) {
	reinstall := "fermata init " + h.Host
	argv, faults, err := s.Store.Inspect(h)
	switch {
	case err != nil:
		return []Finding{Failed(err.Error(), "repair the file, then run: "+reinstall)}, true
	case argv == nil:
		return []Finding{Failed("no hook is installed, so its calls are not gated", reinstall)}, false
	}
	for _, fault := range faults {
		findings = append(findings, Failed(fault, reinstall))
	}
	if len(faults) == 0 {
		findings = append(findings, Passed("the hook is in "+s.Store.Path()+", with time to wait for a person"))
	}
	if err := probe(ctx, argv); err != nil {
		findings = append(findings, Failed(err.Error(), reinstall))
	} else {
		findings = append(findings, Passed("its command runs, and blocks what it cannot read"))
	}
	off := s.SwitchedOff()
	if findings = append(findings, off...); len(off) == 0 && len(s.Switches) > 0 {
		findings = append(findings, Passed("no setting turns hooks off here"))
	}
	if s.Check != nil {
		findings = append(findings, s.Check(ctx)...)
	}
	return findings, true
}

// probe runs the installed command on input that is no call, which leaves no
// record. Only a working hook answers that with an object.
func probe(ctx context.Context, argv []string) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader("{}")
	cmd.Env = append(cmd.Environ(), "FERMATA_RESIDENT=off") // no agent would use one with this environment
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if bytes.HasPrefix(out, []byte("{")) && bytes.Contains(out, []byte("Fermata")) {
		return nil
	}
	cause, _, _ := strings.Cut(stderr.String(), "\n")
	switch {
	case cause != "":
	case err != nil:
		cause = err.Error()
	default:
		cause = "it let unreadable input pass"
	}
	return fmt.Errorf("the hook's command does not work: %s", cause)
}
