package gate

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
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// AdminName is the admin that a first start makes.
const AdminName = "admin"

// NewToken returns a token of 128 random bits. Its prefix lets masking and
// secret scanners know it.
func NewToken() string { return "fmt_" + rand.Text() }

// Me returns the caller.
func (g *Gate) Me(ctx context.Context, c Caller) (approval.Member, error) {
	v, err := g.read(ctx, c, anyone)
	if err != nil {
		return approval.Member{}, err
	}
	p, err := v.member(v.me.Name)
	return p.Member, err
}

// Principals lists people and agents by name, those without access included.
func (g *Gate) Principals(ctx context.Context, c Caller, p Paging) (approval.Page[approval.Member], error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return approval.Page[approval.Member]{}, err
	}
	span, err := p.span()
	rest := v.Principals[min(span.Before, int64(len(v.Principals))):]
	var next int64
	if len(rest) > span.Limit {
		rest, next = rest[:span.Limit], span.Before+int64(span.Limit)
	}
	return pageOf(rest, next, func(p *store.Principal) approval.Member { return p.Member }), err
}

// AddPrincipal creates a person or an agent, and returns it with its token.
func (g *Gate) AddPrincipal(ctx context.Context, c Caller, p approval.Principal) (m approval.Member, err error) {
	err = g.write(ctx, c, admins, func(ctx context.Context, t *txn) error {
		m, err = t.addPrincipal(ctx, p, NewToken())
		return err
	})
	return m, err
}

func (t *txn) addPrincipal(ctx context.Context, p approval.Principal, token string) (approval.Member, error) {
	if err := t.checkPrincipal(&p, nil); err != nil {
		return approval.Member{}, err
	}
	m := approval.Member{Principal: p, CreatedAt: t.now, Token: token}
	return m, t.putPrincipal(ctx, approval.EventPrincipalCreated, store.Principal{Member: m, TokenHash: hashToken(token)})
}

// UpdatePrincipal replaces all that describes a principal, but for its name.
func (g *Gate) UpdatePrincipal(ctx context.Context, c Caller, name string, p approval.Principal) (m approval.Member, err error) {
	err = g.write(ctx, c, admins, func(ctx context.Context, t *txn) error {
		old, err := t.member(name)
		if err != nil {
			return err
		}
		p.Name, p.Role = cmp.Or(p.Name, old.Name), cmp.Or(p.Role, old.Role)
		if p.Name != old.Name || p.Person() != old.Person() {
			return approval.ErrInvalid.Errorf("a principal keeps its name, and cannot change between person and agent")
		}
		if err := t.checkPrincipal(&p, t.principal(name)); err != nil {
			return err
		}
		if p.Role != approval.RoleAdmin {
			if err := t.keepAnAdmin(old); err != nil {
				return err
			}
		}
		updated := old
		updated.Principal = p
		if m = updated.Member; reflect.DeepEqual(old, updated) {
			return nil
		}
		if old.Role == approval.RoleAdmin && p.Role != old.Role {
			if err := t.tx.RemoveInvitations(ctx, old.Name); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(old.Groups, func(group string) bool { return !slices.Contains(p.Groups, group) }) {
			if err := t.revokeGrantsBy(ctx, old.Name); err != nil {
				return err
			}
		}
		return t.putPrincipal(ctx, approval.EventPrincipalUpdated, updated)
	})
	return m, err
}

// RotateToken replaces a principal's token, and restores its access if that
// was revoked. A person may rotate their own.
func (g *Gate) RotateToken(ctx context.Context, c Caller, name string) (m approval.Member, err error) {
	who := admins
	if name == c.principal.Name {
		who = people
	}
	err = g.write(ctx, c, who, func(ctx context.Context, t *txn) error {
		p, err := t.member(name)
		if err == nil {
			m, err = t.setToken(ctx, p, NewToken())
		}
		return err
	})
	return m, err
}

func (t *txn) setToken(ctx context.Context, p store.Principal, token string, detail ...string) (approval.Member, error) {
	if err := t.retireToken(ctx, p); err != nil {
		return approval.Member{}, err
	}
	// Only someone else can untie a person from their account at the identity
	// provider, or one account could become two people.
	if p.Name != t.me.Name {
		if err := t.tx.RemoveIdentities(ctx, p.Name); err != nil {
			return approval.Member{}, err
		}
	}
	if !p.RevokedAt.IsZero() {
		detail = append(detail, "restored", "true")
	}
	if err := t.unlinkEverywhere(ctx, p.Name); err != nil {
		return approval.Member{}, err
	}
	p.Token, p.TokenHash, p.RevokedAt = token, hashToken(token), time.Time{}
	return p.Member, t.putPrincipal(ctx, approval.EventPrincipalRotated, p, detail...)
}

// ErrRetiredToken is the error of [Gate.Bootstrap] for a token that was revoked or replaced.
var ErrRetiredToken = errors.New("the token was revoked or replaced")

// Bootstrap makes sure that p exists, has access and has this token, and reports
// whether that gave a revoked principal its access back. It is for the server's
// start: whoever can give the server a new token owns its data anyway. An old
// token that was left in the environment proves nothing, and is refused.
func (g *Gate) Bootstrap(ctx context.Context, p approval.Principal, token string) (restored bool, err error) {
	hash := hashToken(token)
	err = g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		old, holder := t.principal(p.Name), t.byToken[hash]
		retired, known, err := t.db.Retired(ctx, p.Name, hash)
		restored = false
		switch {
		case err != nil || holder != nil && holder == old:
		case holder != nil:
			err = approval.ErrConflict.Errorf("the token for %s already belongs to %s", p.Name, holder.Name)
		case retired:
			err = ErrRetiredToken
		case old == nil:
			_, err = t.addPrincipal(ctx, p, token)
		case !old.RevokedAt.IsZero() && !known:
			// The database does not say which token was revoked, so it may be this one.
			err = cmp.Or[error](t.tx.RetireToken(ctx, p.Name, hash), recorded{ErrRetiredToken})
		default:
			restored = !old.RevokedAt.IsZero()
			_, err = t.setToken(ctx, *old, token, "via", "FERMATA_ADMIN_TOKEN")
		}
		return err
	})
	return restored, err
}

// member returns a copy of a principal.
func (v *view) member(name string) (store.Principal, error) {
	if p := v.principal(name); p != nil {
		return *p, nil
	}
	return store.Principal{}, missing(store.ErrNotFound, "principal", name)
}

// putPrincipal stores p with its event. Detail is pairs of key and value.
func (t *txn) putPrincipal(ctx context.Context, eventType string, p store.Principal, detail ...string) error {
	e := approval.Event{Type: eventType, Detail: map[string]string{}}
	detail = append(detail, "name", p.Name, "role", string(p.Role), "groups", strings.Join(p.Groups, ","),
		"email", p.Email, "owner", p.Owner, "environment", p.Environment.String())
	for pair := range slices.Chunk(detail, 2) {
		if pair[1] != "" {
			e.Detail[pair[0]] = pair[1]
		}
	}
	if err := t.log(ctx, e); err != nil {
		return err
	}
	return t.tx.PutPrincipal(ctx, p)
}

// checkPrincipal refuses a description that is unfit to be a new principal, or
// to replace self, and resolves its owner to a name.
func (v *view) checkPrincipal(p *approval.Principal, self *store.Principal) error {
	if p.Role == "" {
		return approval.ErrInvalid.Errorf("role is required: agent, approver or admin")
	}
	for _, name := range append([]string{p.Name}, p.Groups...) {
		if !validName(name) {
			return approval.ErrInvalid.Errorf("%.100q is not a valid name: use 1 to 100 letters, digits and . _ - + @, starting with a letter or digit", name)
		}
	}
	if a, err := mail.ParseAddress(p.Email); p.Email != "" && (err != nil || a.Address != p.Email) {
		return approval.ErrInvalid.Errorf("%.100q is not an e-mail address", p.Email)
	}
	if data, _ := wire.Marshal(p); len(data) > 16<<10 {
		return approval.ErrInvalid.Errorf("a principal's groups and labels may take at most 16 KiB")
	}
	// One person under two names would count twice towards a quorum.
	names := []string{p.Name}
	if p.Person() && p.Email != "" {
		names = append(names, p.Email)
	}
	for _, name := range names {
		if other := v.principal(name); other != nil && other != self || strings.EqualFold(name, System.principal.Name) {
			return approval.ErrConflict.Errorf("%s is already in use; if its token is lost, rotate it", name)
		}
	}
	if p.Owner != "" {
		owner := v.principal(p.Owner)
		if owner == nil || !owner.Person() {
			return approval.ErrInvalid.Errorf("the owner %.100q is not a person here; add them first", p.Owner)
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
