package remote

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/channel"
)

// ErrToken is a call's error when the service no longer takes its token.
var ErrToken = errors.New("the service refuses the access token that it has just issued")

// A Token is an access token that expires.
type Token struct {
	Now func() time.Time
	// Fetch returns a token and how many seconds it lasts.
	Fetch func(context.Context) (string, int, error)

	mu      sync.Mutex
	value   string
	expires time.Time
}

// With runs call with the token, and once more with a new one after [ErrToken].
// It masks the token in a [channel.Failure].
func (t *Token) With(ctx context.Context, call func(token string) error) (err error) {
	var token string
	for range 2 {
		if token, err = t.get(ctx, token); err != nil {
			return err
		}
		if err = call(token); !errors.Is(err, ErrToken) {
			break
		}
	}
	if f, ok := errors.AsType[*channel.Failure](err); ok && strings.Contains(f.Error(), token) {
		f.Err = errors.New(strings.ReplaceAll(f.Error(), token, redact.Mask))
	}
	return err
}

// get returns a current token that is not the refused one. It fetches
// without the lock, so that a hung fetch holds up only its own caller.
func (t *Token) get(ctx context.Context, refused string) (string, error) {
	t.mu.Lock()
	value, current := t.value, t.Now().Before(t.expires)
	t.mu.Unlock()
	if current && value != refused {
		return value, nil
	}
	value, seconds, err := t.Fetch(ctx)
	if err != nil {
		return "", err
	} else if value == "" {
		return "", errors.New("the service issued no access token")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.value, t.expires = value, t.Now().Add(time.Duration(seconds)*time.Second-time.Minute)
	return value, nil
}
