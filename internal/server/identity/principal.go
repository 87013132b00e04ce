// Package identity manages who the people and agents are, and how they prove it:
// tokens, sign-in links, sessions, single sign-on and linked chat accounts. What a
// caller may then do is decided in package gate.
package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/mail"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A Service has the operations on identities. Those that a stranger starts, such
// as signing in, take the secret that was shown in place of a [gate.Caller].
type Service struct {
	gate *gate.Gate
}

// New returns the identities behind a gate.
func New(g *gate.Gate) *Service { return &Service{gate: g} }

// AdminName is the admin that a first start makes.
const AdminName = "admin"

// NewToken returns a token of 128 random bits. Its prefix lets masking and
// secret scanners know it.
func NewToken() string { return "fmt_" + rand.Text() }

// Me returns the caller.
func (s *Service) Me(ctx context.Context, c gate.Caller) (approval.Member, error) {
	v, err := s.gate.Read(ctx, c, gate.Anyone)
	if err != nil {
		return approval.Member{}, err
	}
	p, err := v.Member(v.Me.Name)
	return p.Member, err
}

// Principals lists people, and the agents that the caller sees, by name, those without access included.
func (s *Service) Principals(ctx context.Context, c gate.Caller, p gate.Paging) (approval.Page[approval.Member], error) {
	v, span, err := s.gate.ReadPage(ctx, c, gate.People, p)
	if err != nil {
		return approval.Page[approval.Member]{}, err
	}
	seen := slices.DeleteFunc(slices.Clone(v.Principals), func(p store.Principal) bool { return !v.Me.Sees(p.Principal) })
	rest := seen[min(span.Before, int64(len(seen))):]
	var next int64
	if len(rest) > span.Limit {
		rest, next = rest[:span.Limit], span.Before+int64(span.Limit)
	}
	return gate.PageOf(rest, next, func(p *store.Principal) approval.Member { return p.Member }), nil
}

// AddPrincipal creates a person or an agent, and returns it with its token.
func (s *Service) AddPrincipal(ctx context.Context, c gate.Caller, p approval.Principal) (m approval.Member, err error) {
	err = s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		m, err = addPrincipal(ctx, t, p, NewToken())
		return err
	})
	return m, err
}

func addPrincipal(ctx context.Context, t *gate.Txn, p approval.Principal, token string) (approval.Member, error) {
	if err := checkPrincipal(t.View, &p, nil); err != nil {
		return approval.Member{}, err
	}
	m := approval.Member{Principal: p, CreatedAt: t.Now, Token: token}
	return m, putPrincipal(ctx, t, approval.EventPrincipalCreated, store.Principal{Member: m, TokenHash: gate.HashToken(token)})
}

// UpdatePrincipal replaces all that describes a principal, but for its name.
func (s *Service) UpdatePrincipal(ctx context.Context, c gate.Caller, name string, p approval.Principal) (m approval.Member, err error) {
	err = s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		old, err := t.Member(name)
		if err != nil {
			return err
		}
		p.Name, p.Role = cmp.Or(p.Name, old.Name), cmp.Or(p.Role, old.Role)
		if p.Name != old.Name || p.Person() != old.Person() {
			return approval.ErrInvalid.Errorf("a principal keeps its name, and cannot change between person and agent")
		}
		if err := checkPrincipal(t.View, &p, t.Principal(name)); err != nil {
			return err
		}
		if p.Role != approval.RoleAdmin {
			if err := refuseIfLastAdmin(t.View, old); err != nil {
				return err
			}
		}
		updated := old
		updated.Principal = p
		if m = updated.Member; reflect.DeepEqual(old, updated) {
			return nil
		}
		if old.Role == approval.RoleAdmin && p.Role != old.Role {
			if err := t.Tx.RemoveInvitations(ctx, old.Name); err != nil {
				return err
			}
		}
		if err := endLapsedAuthority(ctx, t, old, p); err != nil {
			return err
		}
		return putPrincipal(ctx, t, approval.EventPrincipalUpdated, updated)
	})
	return m, err
}

// RotateToken replaces a principal's token, and restores its access if that
// was revoked. A person may rotate their own.
func (s *Service) RotateToken(ctx context.Context, c gate.Caller, name string) (m approval.Member, err error) {
	who := gate.Admins
	if name == c.Principal().Name {
		who = gate.Themselves
	}
	err = s.gate.Write(ctx, c, who, func(ctx context.Context, t *gate.Txn) error {
		p, err := t.Member(name)
		if err == nil {
			m, err = setToken(ctx, t, p, NewToken())
		}
		return err
	})
	return m, err
}

func setToken(ctx context.Context, t *gate.Txn, p store.Principal, token string, detail ...string) (approval.Member, error) {
	if err := retireToken(ctx, t, p); err != nil {
		return approval.Member{}, err
	}
	// Only someone else can untie a person from their account at the identity
	// provider, or one account could become two people.
	if p.Name != t.Me.Name {
		if err := t.Tx.RemoveIdentities(ctx, p.Name); err != nil {
			return approval.Member{}, err
		}
	}
	if !p.RevokedAt.IsZero() {
		detail = append(detail, "restored", "true")
	}
	if err := unlinkEverywhere(ctx, t, p.Name); err != nil {
		return approval.Member{}, err
	}
	p.Token, p.TokenHash, p.RevokedAt, p.Successor = token, gate.HashToken(token), time.Time{}, ""
	return p.Member, putPrincipal(ctx, t, approval.EventPrincipalRotated, p, detail...)
}

// ErrRetiredToken is the error of [Service.Bootstrap] for a token that was revoked or replaced.
var ErrRetiredToken = errors.New("the token was revoked or replaced")

// Bootstrap makes sure that p exists, has access and has this token, and reports
// whether that gave a revoked principal its access back. It is for the server's
// start: whoever can give the server a new token owns its data anyway. An old
// token that was left in the environment proves nothing, and is refused.
func (s *Service) Bootstrap(ctx context.Context, c gate.Caller, p approval.Principal, token string) (restored bool, err error) {
	hash := gate.HashToken(token)
	err = s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		old, holder := t.Principal(p.Name), t.ByToken[hash]
		retired, known, err := t.DB.Retired(ctx, p.Name, hash)
		restored = false
		switch {
		case err != nil || holder != nil && holder == old:
		case holder != nil:
			err = approval.ErrConflict.Errorf("the token for %s already belongs to %s", p.Name, holder.Name)
		case retired:
			err = ErrRetiredToken
		case old == nil:
			_, err = addPrincipal(ctx, t, p, token)
		case !old.RevokedAt.IsZero() && !known:
			// The database does not say which token was revoked, so it may be this one.
			err = cmp.Or[error](t.Tx.RetireToken(ctx, p.Name, hash), gate.Recorded(ErrRetiredToken))
		default:
			restored = !old.RevokedAt.IsZero()
			_, err = setToken(ctx, t, *old, token, "via", "FERMATA_ADMIN_TOKEN")
		}
		return err
	})
	return restored, err
}

// putPrincipal stores p with its event. Detail is pairs of key and value.
func putPrincipal(ctx context.Context, t *gate.Txn, eventType string, p store.Principal, detail ...string) error {
	e := approval.Event{Type: eventType, Detail: map[string]string{}}
	detail = append(detail, "name", p.Name, "role", string(p.Role), "groups", strings.Join(p.Groups, ","),
		"teams", strings.Join(p.Teams, ","), "email", p.Email, "owner", p.Owner, "environment", p.Environment.String())
	for pair := range slices.Chunk(detail, 2) {
		if pair[1] != "" {
			e.Detail[pair[0]] = pair[1]
		}
	}
	if err := t.Log(ctx, e); err != nil {
		return err
	}
	return t.Tx.PutPrincipal(ctx, p)
}

// checkPrincipal validates a new principal, or the replacement for self, and turns its owner into a name.
func checkPrincipal(v *gate.View, p *approval.Principal, self *store.Principal) error {
	if p.Role == "" {
		return approval.ErrInvalid.Errorf("role is required: agent, approver, auditor or admin")
	}
	for _, name := range slices.Concat([]string{p.Name}, p.Groups, p.Teams) {
		if !validName(name) {
			return approval.ErrInvalid.Errorf("%.100q is not a valid name: use 1 to 100 letters, digits and . _ - + @, starting with a letter or digit", name)
		}
	}
	if a, err := mail.ParseAddress(p.Email); p.Email != "" && (err != nil || a.Address != p.Email) {
		return approval.ErrInvalid.Errorf("%.100q is not an e-mail address", p.Email)
	}
	if data, _ := wire.Marshal(p); len(data) > 16<<10 {
		return approval.ErrInvalid.Errorf("a principal's groups, teams and labels may take at most 16 KiB")
	}
	// One person under two names would count twice towards a quorum.
	names := []string{p.Name}
	if p.Person() && p.Email != "" {
		names = append(names, p.Email)
	}
	for _, name := range names {
		if other := v.Principal(name); other != nil && other != self || strings.EqualFold(name, lifecycle.System.Name) {
			return approval.ErrConflict.Errorf("%s is already in use; if its token is lost, rotate it", name)
		}
	}
	if p.Owner != "" {
		owner := v.Principal(p.Owner)
		if owner == nil || !owner.Decides() && (self == nil || self.Owner != owner.Name) {
			return approval.ErrInvalid.Errorf("the owner %.100q is not an approver or admin here; add them first", p.Owner)
		}
		p.Owner = owner.Name
	}
	return nil
}

func validName(name string) bool {
	for i, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && (i == 0 || !strings.ContainsRune("._-+@", r)) {
			return false
		}
	}
	return name != "" && len(name) <= 100
}
