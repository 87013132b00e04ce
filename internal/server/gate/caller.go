package gate

import (
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Caller is someone whom a door has authenticated. Each operation checks
// again that they still have access. The zero Caller may do nothing.
type Caller struct {
	principal    approval.Principal
	method       string
	secondFactor string
	// tokenHash, if set, must still be the principal's.
	tokenHash string
	// seen is the regime at authentication, for work that can start early.
	seen *regime
}

// System is the server acting by itself. No door may hand it out.
var System = Caller{
	principal: approval.Principal{Name: lifecycle.System.Name, Role: approval.RoleAdmin},
	method:    lifecycle.System.Method,
}

// Principal returns the caller as they were when they authenticated.
func (c Caller) Principal() approval.Principal { return c.principal }

func hashToken(token string) string { return wire.Digest("token", token) }

var errNoAccess = approval.ErrUnauthenticated.Errorf("the credential is missing, wrong or revoked")

// Authenticate returns the holder of a token.
func (g *Gate) Authenticate(ctx context.Context, token string) (Caller, error) {
	hash := hashToken(token)
	r := g.cached.Load()
	if r.byToken[hash] == nil {
		var err error
		if r, err = g.committed(ctx); err != nil { // another replica may have just made it
			return Caller{}, err
		}
	}
	p := r.byToken[hash]
	if p == nil {
		return Caller{}, errNoAccess
	}
	return Caller{principal: p.Principal, method: "token", tokenHash: hash, seen: r}, nil
}

// Vouch returns a person, by name or address, whom a door has authenticated
// in its own way. The method and second factor go into their events.
func (g *Gate) Vouch(ctx context.Context, name, method, secondFactor string) (Caller, error) {
	r, err := g.committed(ctx)
	if err != nil {
		return Caller{}, err
	}
	p := r.principal(name)
	if p == nil || !p.Person() || !p.RevokedAt.IsZero() {
		return Caller{}, errNoAccess
	}
	return Caller{principal: p.Principal, method: method, secondFactor: secondFactor, seen: r}, nil
}

// An audience is who may perform an operation.
type audience uint8

const (
	admins audience = iota
	people
	agents
	anyone
)

func (who audience) admits(p approval.Principal) error {
	switch {
	case p.Name == "":
		return errNoAccess
	case who == admins && p.Role != approval.RoleAdmin:
		return approval.ErrForbidden.Errorf("only an admin may do this, and %s is an %s", p.Name, p.Role)
	case who == people && !p.Person():
		return approval.ErrForbidden.Errorf("only a person may do this, and %s is an agent", p.Name)
	case who == agents && p.Role != approval.RoleAgent:
		return approval.ErrForbidden.Errorf("only an agent may do this, and %s is a person", p.Name)
	}
	return nil
}

// admit makes c the view's caller, if they have access now and are among who.
func (v *view) admit(c Caller, who audience) error {
	v.me = c.principal
	if c.principal.Name != System.principal.Name {
		p := v.principal(c.principal.Name)
		if p == nil || !p.RevokedAt.IsZero() || c.tokenHash != "" && c.tokenHash != p.TokenHash {
			return errNoAccess
		}
		v.me = p.Principal
	}
	v.actor = approval.Actor{Name: v.me.Name, Email: v.me.Email, Method: c.method, SecondFactor: c.secondFactor}
	return who.admits(v.me)
}

// onlyAgent returns the one agent whose records the caller may see, or "" for a person.
func (v *view) onlyAgent() string {
	if v.me.Person() {
		return ""
	}
	return v.me.Name
}

// sees reports whether the caller may see an agent's records.
func (v *view) sees(agent string) bool { return v.me.Person() || v.me.Name == agent }
