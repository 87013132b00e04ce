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
	// seen is the config when they authenticated. A call is analysed with it before the lock is taken.
	seen *config
	// door names the target whose door acts for the agent, if one does.
	door string
	// admitted is true while the operation has room for a large call: see [Gate.prepareProposal].
	admitted bool
}

// System is the server acting by itself, as in a sweep. A door must never use it for someone's request.
var System = Caller{
	principal: approval.Principal{Name: lifecycle.System.Name, Role: approval.RoleAdmin},
	method:    lifecycle.System.Method,
}

// Principal returns the caller as they were when they authenticated.
func (c Caller) Principal() approval.Principal { return c.principal }

// At returns the caller as the door of a target acts for them. What it proposes
// is that target's call, which only the door can claim and report on.
func (c Caller) At(target string) Caller {
	c.door = target
	return c
}

// HashToken returns what is stored in place of a token or a session's secret.
func HashToken(token string) string { return wire.Digest("token", token) }

// ErrNoAccess is the error for any credential that does not work. It does not say why.
var ErrNoAccess = approval.ErrUnauthenticated.Errorf("the credential is missing, wrong or revoked")

// Authenticate returns the holder of a token.
func (g *Gate) Authenticate(ctx context.Context, token string) (Caller, error) {
	hash := HashToken(token)
	r := g.cached.Load()
	if r.ByToken[hash] == nil {
		var err error
		if r, err = g.latestConfig(ctx); err != nil { // another replica may have just made it
			return Caller{}, err
		}
	}
	p := r.ByToken[hash]
	if p == nil {
		return Caller{}, ErrNoAccess
	}
	return Caller{principal: p.Principal, method: "token", tokenHash: hash, seen: r}, nil
}

// CallerFor returns a person, by name or address, whom a door has authenticated without a token, as
// through a session or a chat account. The method and second factor go into their events.
func (g *Gate) CallerFor(ctx context.Context, name, method, secondFactor string) (Caller, error) {
	r, err := g.latestConfig(ctx)
	if err != nil {
		return Caller{}, err
	}
	p := r.Principal(name)
	if p == nil || !p.Person() || !p.RevokedAt.IsZero() {
		return Caller{}, ErrNoAccess
	}
	return Caller{principal: p.Principal, method: method, secondFactor: secondFactor, seen: r}, nil
}

// An Audience is who may perform an operation.
type Audience uint8

// The values of [Audience]. An auditor is among People and Anyone, but only to read: [Gate.Write] refuses them.
const (
	Admins Audience = iota
	People
	Agents
	Anyone
	// Deciders are the people who are not auditors.
	Deciders
	// Overseers are those from whom nothing is hidden: see [View.SeesAll].
	Overseers
	// Themselves are people who change their own sessions, links or token. Auditors may do that too.
	Themselves
)

// Check refuses a principal who is not among the audience. Whether a person is
// among the Overseers depends on the gate's teams, which [Gate.Read] checks.
func (who Audience) Check(p approval.Principal) error {
	switch {
	case p.Name == "":
		return ErrNoAccess
	case who == Anyone:
		return nil
	case who == Admins && p.Role != approval.RoleAdmin:
		return approval.ErrForbidden.Errorf("only an admin may do this, and %s is an %s", p.Name, p.Role)
	case who == Agents && p.Role != approval.RoleAgent:
		return approval.ErrForbidden.Errorf("only an agent may do this, and %s is a person", p.Name)
	case who != Agents && !p.Person():
		return approval.ErrForbidden.Errorf("only a person may do this, and %s is an agent", p.Name)
	case who == Deciders:
		return refuseAuditor(p)
	}
	return nil
}

func refuseAuditor(p approval.Principal) error {
	if p.Role == approval.RoleAuditor {
		return approval.ErrForbidden.Errorf("%s is an auditor, who reads everything and changes nothing", p.Name)
	}
	return nil
}

// admit makes c the view's caller, if they still have access and belong to the audience.
func (v *View) admit(c Caller, who Audience) error {
	v.Me, v.door = c.principal, c.door
	if c.principal.Name != System.principal.Name {
		p := v.Principal(c.principal.Name)
		if p == nil || !p.RevokedAt.IsZero() || c.tokenHash != "" && c.tokenHash != p.TokenHash {
			return ErrNoAccess
		}
		v.Me = p.Principal
	}
	v.Actor = approval.Actor{Name: v.Me.Name, Email: v.Me.Email, Method: c.method, SecondFactor: c.secondFactor}
	if who == Overseers && v.Me.Person() && !v.SeesAll() {
		return approval.ErrForbidden.Errorf("this covers every team, so it is for admins and auditors, and %s is an %s", v.Me.Name, v.Me.Role)
	}
	return who.Check(v.Me)
}
