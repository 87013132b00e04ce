package lifecycle

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

const (
	maxIdentifier = 512
	maxChain      = 64
	maxReason     = 8 << 10
	maxSeconds    = 366 * 24 * 60 * 60
)

// CheckCall refuses a call that is incomplete or past a limit.
func CheckCall(c *approval.Call) error {
	switch {
	case strings.TrimSpace(c.Action.ToolName) == "":
		return approval.ErrInvalid.Errorf("action.tool_name is required")
	case c.TimeoutSecs < 0 || c.TimeoutSecs > maxSeconds:
		return approval.ErrInvalid.Errorf("timeout_secs must be between 1 and %d", maxSeconds)
	case len(c.EscalationChain) > maxChain || len(c.DelegationChain) > maxChain:
		return approval.ErrInvalid.Errorf("a chain may have at most %d entries", maxChain)
	}
	for _, id := range [...]struct{ name, value string }{
		{"action.tool_name", c.Action.ToolName}, {"execution_id", c.ExecutionID},
		{"idempotency_key", c.IdempotencyKey}, {"call_id", c.CallID},
	} {
		if err := CheckIdentifier(id.name, id.value); err != nil {
			return err
		}
	}
	return checkParameters(c.Parameters)
}

// CheckIdentifier refuses a caller's name for something if it is too long to
// index or is not plain text.
func CheckIdentifier(name, value string) error {
	if len(value) > maxIdentifier || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return approval.ErrInvalid.Errorf("%s must be at most %d bytes, with no control characters", name, maxIdentifier)
	}
	return nil
}

// CheckReport holds a result to the usual limit. Only the files of a review may
// use the rest of its route's larger one.
func CheckReport(r approval.Report) error {
	if len(r.Output) > wire.MaxBody {
		return approval.ErrTooLarge.Errorf("output is larger than %d MiB", wire.MaxBody>>20)
	}
	if r.Changes != nil && AsksForReview(r) {
		return approval.ErrInvalid.Errorf("a result has either changes, which were made, or files to review, which were not")
	}
	return nil
}

// AsksForReview reports whether a result has any of the fields that open a review.
func AsksForReview(r approval.Report) bool {
	return r.RequiresReview || r.Files != nil || r.Title != ""
}

func checkParameters(raw []byte) error {
	if !bytes.HasPrefix(bytes.TrimSpace(raw), []byte("{")) {
		return approval.ErrInvalid.Errorf("parameters must be a JSON object")
	}
	return nil
}

func checkReason(reason string) error {
	if len(reason) > maxReason {
		return approval.ErrInvalid.Errorf("reason must be at most %d bytes", maxReason)
	}
	return nil
}

// Digest identifies what a call would do, given the environment that applies and
// the evidence of its facts. A key's repeats are one call whatever the disk holds
// by then, so a keyed call's facts are left for its claim to check.
func Digest(c *approval.Call, env approval.Environment, evidence string) string {
	w := c.Workspace
	parts := []string{c.Action.ToolName, canonical(c.Parameters), env.String(), w.Cwd, w.Root, w.Home}
	if c.Target != "" {
		parts = append(parts, c.Target)
	}
	if evidence != "" && c.IdempotencyKey == "" {
		parts = append(parts, "facts", evidence)
	}
	return wire.Digest(parts...)
}

// canonical returns JSON in a standard spelling. Invalid JSON is returned as it is, so that two different
// texts never compare as equal.
func canonical(raw []byte) string {
	if c, err := wire.Canonical(raw); err == nil {
		return string(c)
	}
	return string(raw)
}

// Proposed returns the call as its agent would propose this revision.
func (r *Request) Proposed() approval.Call {
	c, d := r.Call, r.Declared
	c.RiskLevel, c.Environment, c.Deadline, c.TimeoutSecs = d.RiskLevel, d.Environment, d.Deadline, 0
	c.FallbackOnTimeout, c.EscalationChain = d.FallbackOnTimeout, d.EscalationChain
	return c
}

// summarise returns the line that stands for a call in events and searches.
func summarise(c *approval.Call) string {
	line, _ := view.Summary(c.Action.ToolName, redact.JSON(c.Parameters))
	return line
}
