package identity

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// providerSessionLife is short, because a person who is removed at the provider is noticed only at their next sign-in.
const providerSessionLife = 12 * time.Hour

// An Identity is what an identity provider says of someone, in Fermata's terms.
type Identity struct {
	Issuer, Subject string
	// Email has been verified.
	Email        string
	SecondFactor string

	// Role is the role that their groups give them, if any. An unknown person is added only if they have one.
	Role approval.Role
	// NeedsRole refuses anyone without a Role, even a person who is already known.
	NeedsRole bool
	// DecidesAdmins and DecidesAuditors mean that only the provider gives that role: whoever has it and another Role loses it.
	DecidesAdmins, DecidesAuditors bool
	Groups, Teams                  Membership
}

// A Membership lists the groups or teams that the provider controls, and those of them that a person is in.
type Membership struct{ Managed, In []string }

// MapGroups returns the membership that follows from a person's groups at the provider.
func MapGroups(groups []string, mapping map[string]string) Membership {
	m := Membership{Managed: slices.Collect(maps.Values(mapping))}
	for _, group := range groups {
		if mapped, ok := mapping[group]; ok {
			m.In = append(m.In, mapped)
		}
	}
	return m
}

// applyTo brings a person's groups or teams up to date. Those that the provider does not control stay.
func (m Membership) applyTo(names []string) []string {
	among := func(list []string, name string) bool {
		return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(other, name) })
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return among(m.Managed, name) && !among(m.In, name) })
	for _, name := range m.In {
		if !among(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// SignInWithProvider starts a session for someone whom a door has verified with an identity
// provider, after bringing their role, groups and teams up to date.
func (s *Service) SignInWithProvider(ctx context.Context, id Identity) (session Session, err error) {
	if id.Subject == "" || lifecycle.CheckIdentifier("sub", id.Subject) != nil {
		return session, approval.ErrInvalid.Errorf("the identity provider named no usable subject")
	}
	var person approval.Principal
	err = s.gate.Write(ctx, gate.System, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		person, err = findOrAddPerson(ctx, t, id)
		return err
	})
	if err != nil {
		return session, err
	}
	// Even someone who is then turned away loses the groups that they have left.
	if updated := id.applyTo(person); updated.Role != person.Role || !slices.Equal(updated.Groups, person.Groups) || !slices.Equal(updated.Teams, person.Teams) {
		if _, err := s.UpdatePrincipal(ctx, gate.System, person.Name, updated); err != nil {
			return session, err
		}
	}
	if id.Role == "" && (id.NeedsRole || id.DecidesAuditors && person.Role == approval.RoleAuditor) {
		return session, id.noAccess()
	}
	c, err := s.gate.CallerFor(ctx, person.Name, "oidc", id.SecondFactor)
	if err != nil {
		return session, err
	}
	err = s.gate.Write(ctx, c, gate.Themselves, func(ctx context.Context, t *gate.Txn) error {
		session, err = startSession(ctx, t, providerSessionLife)
		return err
	})
	return session, err
}

func (id Identity) noAccess() error {
	return approval.ErrForbidden.Errorf("%s has no access here; ask an admin", id.Email)
}

func (id Identity) applyTo(p approval.Principal) approval.Principal {
	switch {
	case p.Role == approval.RoleAdmin && id.DecidesAdmins:
		p.Role = cmp.Or(id.Role, approval.RoleApprover)
	case p.Role == approval.RoleApprover, p.Role == approval.RoleAuditor && (id.DecidesAuditors || id.Role == approval.RoleAdmin):
		p.Role = cmp.Or(id.Role, p.Role) // leaving the auditors does not by itself let someone decide
	}
	p.Groups, p.Teams = id.Groups.applyTo(p.Groups), id.Teams.applyTo(p.Teams)
	return p
}

// findOrAddPerson returns the person whom a provider's account belongs to. The e-mail address is used only
// at the first sign-in. So a person who changes their address does not become a second voter, and someone
// who is given an old address does not inherit its access.
func findOrAddPerson(ctx context.Context, t *gate.Txn, id Identity) (approval.Principal, error) {
	name, err := t.DB.Identity(ctx, id.Issuer, id.Subject)
	tied, err := store.Found(err)
	if err != nil {
		return approval.Principal{}, err
	}
	var person approval.Principal
	switch p := t.Principal(cmp.Or(name, id.Email)); {
	case p == nil && id.Role != "":
		person = id.applyTo(approval.Principal{Name: strings.ToLower(id.Email), Email: id.Email, Role: id.Role})
		if !validName(person.Name) {
			return person, approval.ErrForbidden.Errorf("%s cannot serve as a name; ask an admin to add you with that address", id.Email)
		}
		if _, err := addPrincipal(ctx, t, person, NewToken()); err != nil {
			return person, err
		}
	case p == nil || !p.Person() || !p.RevokedAt.IsZero():
		return person, id.noAccess()
	default:
		person = p.Principal
	}
	if tied {
		return person, nil
	}
	if free, err := t.Tx.AddIdentity(ctx, id.Issuer, id.Subject, person.Name); !free {
		return person, cmp.Or[error](err, approval.ErrForbidden.Errorf(
			"%s signs in with another account; an admin can untie the two by replacing their token", person.Name))
	}
	return person, t.Log(ctx, approval.Event{Type: approval.EventAccountTied, Detail: map[string]string{
		"name": person.Name, "issuer": id.Issuer, "subject": id.Subject,
	}})
}
