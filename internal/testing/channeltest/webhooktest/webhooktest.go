// Package webhooktest is a receiver that checks webhooks with the reference library.
package webhooktest

import (
	"net/http"
	"testing"

	reference "github.com/standard-webhooks/standard-webhooks/libraries/go"

	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

// New starts a receiver. A message's text is the body.
func New(t testing.TB) *ct.Fake {
	const secret = "whsec_" + ct.Secret + "KYqrTwjUPD8ILPZIo2LaLaS"
	verifier, err := reference.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	f := ct.New(t)
	f.Settings = "type: webhook, url: '" + f.URL + "/hook/" + ct.Secret + "', secret: " + secret
	refuse := func(text string) (int, any) { return http.StatusGone, text }
	f.HandleMessages("POST /hook/"+ct.Secret, refuse, func(c ct.Call) (int, any) {
		if err := verifier.Verify(c.Raw, c.Header); err != nil {
			return http.StatusUnauthorized, err.Error()
		}
		f.Add(ct.Message{Ref: c.Header.Get("Webhook-Id"), Text: string(c.Raw)})
		return http.StatusAccepted, nil
	})
	return f
}
