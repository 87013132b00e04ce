package gate

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	linkLife       = 15 * time.Minute
	invitationLife = 3 * 24 * time.Hour
	sessionLife    = 14 * 24 * time.Hour
)

// PublicURL returns where people reach the console, with no slash at the end.
// A request's page is PublicURL() + "/requests/" + its id.
func (g *Gate) PublicURL() string {
	if g.opts.PublicURL == nil {
		return ""
	}
	return g.opts.PublicURL()
}

// SignInLink makes a link that signs a person in once. People may make their
// own. An admin may invite anyone, and an invitation lasts for days. The
// link ends that person's older ones.
//
// Whoever holds the link can act as that person: send it to them alone.
func (g *Gate) SignInLink(ctx context.Context, c Caller, o approval.LinkOrder) (link approval.SignInLink, err error) {
	address := g.PublicURL() + "/sign-in"
	if o.Next != "" {
		if !LocalPath(o.Next) {
			return link, approval.ErrInvalid.Errorf("next must be a path in the console, such as /requests/ID")
		}
		address += "?next=" + url.QueryEscape(o.Next)
	}
	secret := rand.Text()
	err = g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		p, err := t.member(cmp.Or(o.Name, t.me.Name))
		if err != nil {
			return err
		}
		life := linkLife
		if p.Name != t.me.Name && t.me.Name != System.principal.Name {
			if err := admins.admits(t.me); err != nil {
				return err
			}
			life = invitationLife
		}
		if !p.Person() || !p.RevokedAt.IsZero() {
			return approval.ErrInvalid.Errorf("%s is not a person with access, and only those can sign in", p.Name)
		}
		link = approval.SignInLink{Name: p.Name, URL: address + "#" + secret, ExpiresAt: t.now.Add(life)}
		if err := t.log(ctx, approval.Event{Type: approval.EventLinkCreated, Detail: map[string]string{"name": p.Name}}); err != nil {
			return err
		}
		return t.tx.AddPass(ctx, store.Pass{Hash: hashToken(secret), Kind: store.Link, Person: p.Name, Method: "link", MadeBy: t.me.Name}, link.ExpiresAt)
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
func (g *Gate) Redeem(ctx context.Context, secret string) (s Session, err error) {
	c, err := g.holder(ctx, store.Link, secret) // a wrong guess never takes the log's lock
	if err != nil {
		return s, err
	}
	err = g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		if unused, err := t.tx.RemovePass(ctx, hashToken(secret)); !unused {
			return cmp.Or[error](err, errNoAccess)
		}
		s, err = t.startSession(ctx, sessionLife)
		return err
	})
	return s, err
}

func (t *txn) startSession(ctx context.Context, life time.Duration) (Session, error) {
	s := Session{Secret: rand.Text(), Life: life}
	if err := t.log(ctx, approval.Event{Type: approval.EventSignedIn}); err != nil {
		return Session{}, err
	}
	return s, t.tx.AddPass(ctx, store.Pass{
		Hash: hashToken(s.Secret), Kind: store.Session, Person: t.me.Name, Method: t.actor.Method, SecondFactor: t.actor.SecondFactor,
	}, t.now.Add(life))
}

// SignedIn returns the person whom a session's secret stands for.
func (g *Gate) SignedIn(ctx context.Context, secret string) (Caller, error) {
	return g.holder(ctx, store.Session, secret)
}

func (g *Gate) holder(ctx context.Context, kind store.PassKind, secret string) (Caller, error) {
	p, err := g.store.Pass(ctx, kind, hashToken(secret), g.store.Now())
	if ok, err := found(err); !ok {
		return Caller{}, cmp.Or[error](err, errNoAccess)
	}
	return g.Vouch(ctx, p.Person, p.Method, p.SecondFactor)
}

// SignOut ends a session.
func (g *Gate) SignOut(ctx context.Context, secret string) error {
	c, err := g.SignedIn(ctx, secret)
	if err != nil {
		return err
	}
	return g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		if open, err := t.tx.RemovePass(ctx, hashToken(secret)); !open {
			return err
		}
		return t.log(ctx, approval.Event{Type: approval.EventSignedOut})
	})
}

// retireToken ends p's token for good, with the sessions and links that a thief
// of it could have made.
func (t *txn) retireToken(ctx context.Context, p store.Principal) error {
	if p.TokenHash != "" {
		if err := t.tx.RetireToken(ctx, p.Name, p.TokenHash); err != nil {
			return err
		}
	}
	if p.Role == approval.RoleAdmin {
		if err := t.tx.RemoveInvitations(ctx, p.Name); err != nil {
			return err
		}
	}
	return t.tx.RemovePasses(ctx, p.Name)
}
