package card

import (
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/server/channel"
)

func TestACardSaysWhenAModelDecided(t *testing.T) {
	c := Renderer{Locale: phrase.English}
	for state, want := range map[approval.State]string{
		approval.Approved: "Approved by the model m", approval.Completed: "Approved by the model m", approval.Rejected: "Rejected by the model m",
	} {
		if got := c.Status(&approval.Request{State: state, DecidedByModel: "m"}); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", state, got, want)
		}
	}
}

func TestACardSaysOnceThatTheAgentHasGone(t *testing.T) {
	away := phrase.New("away.resume", "60", "claude --resume s")
	r := &approval.Request{State: approval.Approved, Approvals: []approval.Vote{{By: "ana"}}, AgentAway: &away}
	card := Renderer{Locale: phrase.Chinese}.Layout(r, channel.Traits{Call: 500, Facts: 500}, "").Card
	if !strings.Contains(card.Status, "不再等待") || !strings.HasSuffix(card.Status, "claude --resume s") || strings.Contains(card.Facts, "resume") {
		t.Errorf("got %+v", card)
	}
}

func TestEveryLengthOfCallIsShownWholeOrIsCut(t *testing.T) {
	c := Renderer{Locale: phrase.English}
	for _, traits := range []channel.Traits{{Call: 100, Facts: 100, Part: 200}, {Part: 200}, {Call: 300, Facts: 100}} {
		for n := 0; n < 700; n += 7 {
			r := &approval.Request{State: approval.Pending}
			r.Parameters, traits.Buttons = []byte(`{"a":"`+strings.Repeat("步", n)+`"}`), true
			l, shown := c.Layout(r, traits, ""), 0
			for _, card := range append(l.Ahead, l.Card) {
				shown += strings.Count(card.Call, "步")
			}
			if approvable := len(l.Card.Buttons) == 2; approvable != (shown == n) || approvable == l.Cut {
				t.Errorf("%+v: %d of %d characters are shown, with the buttons %v", traits, shown, n, l.Card.Buttons)
			}
		}
	}
}
