package slack

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/server/channel"
)

// The values are the sample that the service publishes.
func TestSlacksPublishedSignature(t *testing.T) {
	body := []byte("token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c")
	h := http.Header{"X-Slack-Request-Timestamp": {"1531420618"}, "X-Slack-Signature": {"v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"}}
	for age, want := range map[time.Duration]error{0: nil, 6 * time.Minute: channel.ErrForged} {
		if err := verify("8f742231b10e8888abcd99yyyzzz85a5", h, body, time.Unix(1531420618, 0).Add(age)); !errors.Is(err, want) {
			t.Errorf("after %v: got %v, want %v", age, err, want)
		}
	}
}
