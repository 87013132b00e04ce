package settings

import "github.com/fermata-gate/fermata/internal/core/wire"

// Metrics configures /metrics.
type Metrics struct {
	// Token opens /metrics and nothing else, so that a scraper need not hold a
	// token that can approve.
	Token string `json:"token,omitempty"`
}

func (m Metrics) validate() error {
	const least = 16
	if m.Token != "" && len(m.Token) < least {
		return wire.FieldErrorf("/metrics/token", "needs at least %d characters", least)
	}
	return nil
}
