package gate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
)

// providedLife is short, because the provider is asked again only at the next sign-in.
const providedLife = 12 * time.Hour

// An Identity is what an identity provider says of someone, in Fermata's terms.
type Identity struct {
	Issuer, Subject string
	// Email has been verified.
	Email        string
	SecondFactor string

	// Role is the one that their groups give them, if any. Only with a role is
	// someone added who is not known yet.
	Role approval.Role
	// NeedsRole turns away those without one, known or not.
	NeedsRole bool
	// DecidesAdmins means that an admin whose Role is another loses that role.
	DecidesAdmins bool
	// Groups are those of Managed that they are in. They leave the others.
	Groups, Managed []string
}

// Admit starts a session for someone whom a door has verified with an identity
// provider, after bringing their role and groups up to date.
func (g *Gate) Admit(ctx context.Context, id Identity) (s Session, err error) {
	if id.Subject == "" || lifecycle.CheckIdentifier("sub", id.Subject) != nil {
		return s, approval.ErrInvalid.Errorf("the identity provider named no usable subject")
	}
	var person approval.Principal
	err = g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		person, err = t.recognise(ctx, id)
		return err
	})
	if err != nil {
		return s, err
	}
	// Even someone who is then turned away loses the groups that they have left.
	if updated := id.applyTo(person); updated.Role != person.Role || !slices.Equal(updated.Groups, person.Groups) {
		if _, err := g.UpdatePrincipal(ctx, System, person.Name, updated); err != nil {
			return s, err
		}
	}
	if id.NeedsRole && id.Role == "" {
		return s, id.unwelcome()
	}
	c, err := g.Vouch(ctx, person.Name, "oidc", id.SecondFactor)
	if err != nil {
		return s, err
	}
	err = g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		s, err = t.startSession(ctx, providedLife)
		return err
	})
	return s, err
}

func (id Identity) unwelcome() error {
	return approval.ErrForbidden.Errorf("%s has no access here; ask an admin", id.Email)
}

func (id Identity) applyTo(p approval.Principal) approval.Principal {
	if id.DecidesAdmins {
		p.Role = cmp.Or(id.Role, approval.RoleApprover)
	}
	p.Groups = slices.DeleteFunc(slices.Clone(p.Groups), func(group string) bool {
		return slices.Contains(id.Managed, group) && !slices.Contains(id.Groups, group)
	})
	for _, group := range id.Groups {
		if !slices.Contains(p.Groups, group) {
			p.Groups = append(p.Groups, group)
		}
	}
	return p
}

// recognise returns the person whom an account belongs to. An address matters
// only at the first sign-in, so changing one makes no second voter, and
// inheriting one inherits nobody's access.
func (t *txn) recognise(ctx context.Context, id Identity) (approval.Principal, error) {
	name, err := t.db.Identity(ctx, id.Issuer, id.Subject)
	tied, err := found(err)
	if err != nil {
		return approval.Principal{}, err
	}
	var person approval.Principal
	switch p := t.principal(cmp.Or(name, id.Email)); {
	case p == nil && id.Role != "":
		person = id.applyTo(approval.Principal{Name: strings.ToLower(id.Email), Email: id.Email, Role: id.Role})
		if !validName(person.Name) {
			return person, approval.ErrForbidden.Errorf("%s cannot serve as a name; ask an admin to add you with that address", id.Email)
		}
		if _, err := t.addPrincipal(ctx, person, NewToken()); err != nil {
			return person, err
		}
	case p == nil || !p.Person() || !p.RevokedAt.IsZero():
		return person, id.unwelcome()
	default:
		person = p.Principal
	}
	if tied {
		return person, nil
	}
	if free, err := t.tx.AddIdentity(ctx, id.Issuer, id.Subject, person.Name); !free {
		return person, cmp.Or[error](err, approval.ErrForbidden.Errorf(
			"%s signs in with another account; an admin can untie the two by replacing their token", person.Name))
	}
	return person, t.log(ctx, approval.Event{Type: approval.EventAccountTied, Detail: map[string]string{
		"name": person.Name, "issuer": id.Issuer, "subject": id.Subject,
	}})
}
