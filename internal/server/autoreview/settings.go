package autoreview

import (
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Settings are the `auto_review` part of the settings file. They hold a key,
// so they are no part of the policy, which is stored and shown.
type Settings struct {
	// Keep, if set, puts records in the database for this long, not in memory.
	Keep     wire.Duration `json:"keep,omitzero"`
	Reviewer *Reviewer     `json:"reviewer,omitzero"`
}

// A Reviewer is a model that the gate asks about held calls.
type Reviewer struct {
	// API is "openai", the default, or "anthropic".
	API    string `json:"api,omitempty"`
	URL    string `json:"url"`
	Model  string `json:"model"`
	APIKey string `json:"api_key,omitempty"`
	// Mode is "advise", the default, or "decide", which needs a Ceiling.
	Mode    string        `json:"mode,omitempty"`
	Ceiling approval.Risk `json:"ceiling,omitzero"`
	// Instructions come from the operator, and are the only text that the model is told to obey.
	Instructions string        `json:"instructions,omitempty"`
	Timeout      wire.Duration `json:"timeout,omitzero"`
	// Temperature is sent only if set, since some models refuse any.
	Temperature *float64 `json:"temperature,omitzero"`
}

func (r *Reviewer) anthropic() bool { return strings.EqualFold(r.API, "anthropic") }

func (r *Reviewer) decides() bool { return strings.EqualFold(r.Mode, "decide") }

// MaxRisk is the highest risk that the reviewer may settle, or 0 for none.
func (r *Reviewer) MaxRisk() approval.Risk {
	if r == nil || !r.decides() {
		return 0
	}
	return r.Ceiling
}

// Validate returns a [*wire.FieldError] below the pointer at. If unresolved, some
// ${…} in the settings had no value, so the address is not checked: it may be that one.
func (s Settings) Validate(at string, unresolved bool) error {
	r := s.Reviewer
	if r == nil {
		return nil
	}
	at += "/reviewer"
	switch _, err := dialect.ParseEndpoint(r.URL); {
	case err != nil && !unresolved:
		return wire.FieldErrorf(at+"/url", "%w", err)
	case r.Model == "":
		return wire.FieldErrorf(at+"/model", "is required")
	case r.API != "" && !r.anthropic() && !strings.EqualFold(r.API, "openai"):
		return wire.FieldErrorf(at+"/api", "must be openai or anthropic")
	case r.Mode != "" && !r.decides() && !strings.EqualFold(r.Mode, "advise"):
		return wire.FieldErrorf(at+"/mode", "must be advise or decide")
	case r.Ceiling == approval.Critical, r.decides() && r.Ceiling < approval.Low:
		return wire.FieldErrorf(at+"/ceiling", "must be low, medium or high: the most that the model may decide")
	}
	return nil
}
