// Package signature signs what the gate posts to other programs, as Standard Webhooks.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Key returns the key that a secret in the settings stands for.
func Key(secret string) ([]byte, error) {
	secret, prefixed := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(secret)
	if prefixed && (err != nil || len(key) == 0) {
		return nil, errors.New("what follows whsec_ must be base64; make one with `openssl rand -base64 32`")
	} else if err != nil {
		key = []byte(secret) // a passphrase is its own key
	}
	return key, nil
}

// Sign returns the value of the webhook-signature header.
func Sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Headers returns those of a JSON message, as pairs of name and value. Without a key it is not signed.
func Headers(key []byte, id string, now time.Time, body []byte) []string {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	headers := []string{"Content-Type", "application/json", "Webhook-Id", id, "Webhook-Timestamp", timestamp}
	if len(key) > 0 {
		headers = append(headers, "Webhook-Signature", Sign(key, id, timestamp, body))
	}
	return headers
}
