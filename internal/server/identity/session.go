package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	linkLife       = 15 * time.Minute
	invitationLife = 3 * 24 * time.Hour
	sessionLife    = 14 * 24 * time.Hour
)

// SignInLink makes a link that signs a person in once. People may make their
// own. An admin may invite anyone, and an invitation lasts for days. The
// link ends that person's older ones.
//
// Whoever holds the link can act as that person: send it to them alone.
func (s *Service) SignInLink(ctx context.Context, c gate.Caller, o approval.LinkOrder) (link approval.SignInLink, err error) {
	address := s.gate.PublicURL() + "/sign-in"
	if o.Next != "" {
		if !LocalPath(o.Next) {
			return link, approval.ErrInvalid.Errorf("next must be a path in the console, such as /requests/ID")
		}
		address += "?next=" + url.QueryEscape(o.Next)
	}
	secret := rand.Text()
	err = s.gate.Write(ctx, c, gate.Themselves, func(ctx context.Context, t *gate.Txn) error {
		p, err := t.Member(cmp.Or(o.Name, t.Me.Name))
		if err != nil {
			return err
		}
		life := linkLife
		if p.Name != t.Me.Name && t.Me.Name != lifecycle.System.Name {
			if err := gate.Admins.Check(t.Me); err != nil {
				return err
			}
			life = invitationLife
		}
		if !p.Person() || !p.RevokedAt.IsZero() {
			return approval.ErrInvalid.Errorf("%s is not a person with access, and only those can sign in", p.Name)
		}
		link = approval.SignInLink{Name: p.Name, URL: address + "#" + secret, ExpiresAt: t.Now.Add(life)}
		if err := t.Log(ctx, approval.Event{Type: approval.EventLinkCreated, Detail: map[string]string{"name": p.Name}}); err != nil {
			return err
		}
		return t.Tx.AddPass(ctx, store.Pass{Hash: gate.HashToken(secret), Kind: store.Link, Person: p.Name, Method: "link", MadeBy: t.Me.Name}, link.ExpiresAt)
	})
	return link, err
}

// LocalPath reports whether a browser that is sent to path stays on the same site.
func LocalPath(path string) bool {
	_, err := url.Parse(path) // refuses the tabs and newlines that browsers drop
	return err == nil && strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") && !strings.Contains(path, `\`)
}

// A Session is a signed-in browser's secret.
type Session struct {
	Secret string
	Life   time.Duration
}

// Redeem uses up a link's secret and starts a session.
func (s *Service) Redeem(ctx context.Context, secret string) (session Session, err error) {
	c, err := s.passOwner(ctx, store.Link, secret) // a wrong guess never takes the log's lock
	if err != nil {
		return session, err
	}
	err = s.gate.Write(ctx, c, gate.Themselves, func(ctx context.Context, t *gate.Txn) error {
		if unused, err := t.Tx.RemovePass(ctx, gate.HashToken(secret)); !unused {
			return cmp.Or[error](err, gate.ErrNoAccess)
		}
		session, err = startSession(ctx, t, sessionLife)
		return err
	})
	return session, err
}

func startSession(ctx context.Context, t *gate.Txn, life time.Duration) (Session, error) {
	session := Session{Secret: rand.Text(), Life: life}
	if err := t.Log(ctx, approval.Event{Type: approval.EventSignedIn}); err != nil {
		return Session{}, err
	}
	return session, t.Tx.AddPass(ctx, store.Pass{
		Hash: gate.HashToken(session.Secret), Kind: store.Session, Person: t.Me.Name, Method: t.Actor.Method, SecondFactor: t.Actor.SecondFactor,
	}, t.Now.Add(life))
}

// SignedIn returns the person whom a session's secret stands for.
func (s *Service) SignedIn(ctx context.Context, secret string) (gate.Caller, error) {
	return s.passOwner(ctx, store.Session, secret)
}

func (s *Service) passOwner(ctx context.Context, kind store.PassKind, secret string) (gate.Caller, error) {
	v, err := s.gate.Read(ctx, gate.System, gate.Admins)
	if err != nil {
		return gate.Caller{}, err
	}
	p, err := v.DB.Pass(ctx, kind, gate.HashToken(secret), v.Now)
	if ok, err := store.Found(err); !ok {
		return gate.Caller{}, cmp.Or[error](err, gate.ErrNoAccess)
	}
	return s.gate.CallerFor(ctx, p.Person, p.Method, p.SecondFactor)
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	c, err := s.SignedIn(ctx, secret)
	if err != nil {
		return err
	}
	return s.gate.Write(ctx, c, gate.Themselves, func(ctx context.Context, t *gate.Txn) error {
		if open, err := t.Tx.RemovePass(ctx, gate.HashToken(secret)); !open {
			return err
		}
		return t.Log(ctx, approval.Event{Type: approval.EventSignedOut})
	})
}

// retireToken ends p's token for good, with the sessions and links that a thief
// of it could have made.
func retireToken(ctx context.Context, t *gate.Txn, p store.Principal) error {
	if p.TokenHash != "" {
		if err := t.Tx.RetireToken(ctx, p.Name, p.TokenHash); err != nil {
			return err
		}
	}
	if p.Role == approval.RoleAdmin {
		if err := t.Tx.RemoveInvitations(ctx, p.Name); err != nil {
			return err
		}
	}
	return t.Tx.RemovePasses(ctx, p.Name)
}
