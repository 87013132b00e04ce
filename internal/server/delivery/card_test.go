package delivery

import (
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

func TestACardSaysWhenAModelDecided(t *testing.T) {
	c := &Channel{locale: phrase.English}
	for state, want := range map[approval.State]string{
		approval.Approved: "Approved by the model m", approval.Completed: "Approved by the model m", approval.Rejected: "Rejected by the model m",
	} {
		if got := c.status(&approval.Request{State: state, DecidedByModel: "m"}); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", state, got, want)
		}
	}
}

func TestEveryLengthOfCallIsShownWholeOrIsCut(t *testing.T) {
	c := &Channel{locale: phrase.English}
	for _, traits := range []Traits{{Call: 100, Facts: 100, Part: 200}, {Part: 200}, {Call: 300, Facts: 100}} {
		for n := 0; n < 700; n += 7 {
			r := &approval.Request{State: approval.Pending}
			r.Parameters, traits.Buttons = []byte(`{"a":"`+strings.Repeat("步", n)+`"}`), true
			l, shown := c.layOut(r, traits, ""), 0
			for _, card := range append(l.ahead, l.card) {
				shown += strings.Count(card.Call, "步")
			}
			if approvable := len(l.card.Buttons) == 2; approvable != (shown == n) || approvable == l.cut {
				t.Errorf("%+v: %d of %d characters are shown, with the buttons %v", traits, shown, n, l.card.Buttons)
			}
		}
	}
}
