package delivery

import (
	"context"
	"errors"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/server/delivery/account"
	"github.com/fermata-gate/fermata/internal/server/delivery/route"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

// Unheard says which held calls no channel would tell anyone of. It follows the
// routes and the linked accounts, and sends nothing.
func (h *Hub) Unheard(ctx context.Context, c gate.Caller) ([]approval.Message, error) {
	v, err := h.gate.Read(ctx, c, gate.People)
	if err != nil {
		return nil, err
	}
	risks, roster := []approval.Risk{approval.Medium, approval.High, approval.Critical}, v.Roster()
	var unheard []string
	onlyDesktop := false
	for _, risk := range risks {
		heard, away := false, false
		for _, p := range *h.pipelines.Load() {
			if p.reachesAnyone(ctx, route.Reach(p.channel, risk, v.Rules.FirstAsked(risk, roster), roster)) {
				// A program of the user's own may well pass a desktop's notice on.
				heard, away = true, away || !p.channel.Traits.Ephemeral || p.channel.Settings.Keys["program"] != ""
			}
		}
		if onlyDesktop = onlyDesktop || heard && !away; !heard {
			unheard = append(unheard, risk.String())
		}
	}
	switch {
	case len(unheard) == len(risks):
		return []approval.Message{phrase.New("unheard.all")}, nil
	case len(unheard) > 0:
		return []approval.Message{phrase.New("unheard.risks", strings.Join(unheard, " or "))}, nil
	case onlyDesktop:
		return []approval.Message{phrase.New("unheard.desktop")}, nil
	}
	return nil, nil
}

// reachesAnyone reports whether any of the recipients is a place, or a person
// who is not known to lack an account on the channel.
func (p *pipeline) reachesAnyone(ctx context.Context, recipients []string) bool {
	for _, to := range recipients {
		name, personal := strings.CutPrefix(to, route.Person)
		if !personal {
			return true
		}
		if _, err := p.accounts.Of(ctx, name); !errors.Is(err, account.ErrNone) {
			return true
		}
	}
	return false
}
