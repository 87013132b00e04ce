package gate

import (
	"context"
	"crypto/rand"
	"strings"
	"time"
	"unicode"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

const linkCodeTTL = 10 * time.Minute

// Accounts lists the linked accounts of a channel.
func (g *Gate) Accounts(ctx context.Context, c Caller, channel string) ([]approval.ChatAccount, error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return nil, err
	}
	return v.db.Accounts(ctx, channel)
}

// LinkAccount makes an account count as a person. Only an admin may, since
// whoever holds the account can then decide in that person's name.
func (g *Gate) LinkAccount(ctx context.Context, c Caller, a approval.ChatAccount) (linked approval.ChatAccount, err error) {
	how := "admin"
	if c.principal.Name == System.principal.Name {
		how = "address" // the server links only what the service's directory says
	}
	err = g.write(ctx, c, admins, func(ctx context.Context, t *txn) error {
		linked, err = t.link(ctx, a, how)
		return err
	})
	return linked, err
}

func (t *txn) link(ctx context.Context, a approval.ChatAccount, how string) (approval.ChatAccount, error) {
	p := t.principal(a.Person)
	if p == nil || !p.Person() || !p.RevokedAt.IsZero() {
		return a, approval.ErrNotFound.Errorf("there is no person %.100q with access", a.Person)
	}
	// Some services read | as a list of recipients, and @all as everyone.
	odd := func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' || r == '|' }
	if a.ID == "" || len(a.ID) > 200 || a.ID[0] == '@' || strings.ContainsFunc(a.ID, odd) {
		return a, approval.ErrInvalid.Errorf("%.100q is not an account id; give the service's id for the person, not their handle", a.ID)
	}
	a.Person = p.Name
	accounts, err := t.db.Accounts(ctx, a.Channel)
	if err != nil {
		return a, err
	}
	for _, other := range accounts {
		if other == a {
			return a, nil
		} else if other.ID == a.ID {
			return a, approval.ErrConflict.Errorf("that account is linked to %s; unlink it first", other.Person)
		}
	}
	detail := map[string]string{"channel": a.Channel, "account": a.ID, "name": a.Person, "by": how}
	if err := t.log(ctx, approval.Event{Type: approval.EventAccountLinked, Detail: detail}); err != nil {
		return a, err
	}
	return a, t.tx.PutAccount(ctx, a)
}

// UnlinkAccount ends a person's link on a channel. A person may end their own.
func (g *Gate) UnlinkAccount(ctx context.Context, c Caller, channel, person string) error {
	who := admins
	if person == c.principal.Name {
		who = people
	}
	return g.write(ctx, c, who, func(ctx context.Context, t *txn) error {
		p, err := t.member(person)
		if err != nil {
			return err
		}
		return t.unlink(ctx, channel, p.Name)
	})
}

func (t *txn) unlink(ctx context.Context, channel, person string) error {
	if removed, err := t.tx.RemoveAccount(ctx, channel, person); !removed || err != nil {
		return err
	}
	return t.log(ctx, approval.Event{Type: approval.EventAccountUnlinked, Detail: map[string]string{"channel": channel, "name": person}})
}

// unlinkEverywhere goes with a new token: a thief of the old one may have linked an account with it.
func (t *txn) unlinkEverywhere(ctx context.Context, person string) error {
	channels, err := t.db.LinkedChannels(ctx, person)
	if err != nil {
		return err
	}
	for _, channel := range channels {
		if err := t.unlink(ctx, channel, person); err != nil {
			return err
		}
	}
	return nil
}

func linkCodeName(channel, code string) string {
	return wire.Digest("link code", channel, strings.ToUpper(code))
}

// IssueLinkCode returns a code that links one account on a channel to the caller.
// It lapses with their token.
func (g *Gate) IssueLinkCode(ctx context.Context, c Caller, channel string) (approval.LinkCode, error) {
	code := approval.LinkCode{Code: rand.Text()[:12]}
	err := g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		code.ExpiresAt = t.now.Add(linkCodeTTL)
		if err := t.log(ctx, approval.Event{Type: approval.EventLinkCodeIssued, Detail: map[string]string{"channel": channel}}); err != nil {
			return err
		}
		return t.tx.PutMemo(ctx, linkCodeName(channel, code.Code), t.me.Name+" "+t.principal(t.me.Name).TokenHash, linkCodeTTL)
	})
	return code, err
}

// RedeemLinkCode links the account that sent a code, and uses the code up.
func (g *Gate) RedeemLinkCode(ctx context.Context, channel, account, code string) (linked approval.ChatAccount, err error) {
	name := linkCodeName(channel, code)
	err = g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		issuer, err := t.db.Memo(ctx, name, t.now)
		if _, err := found(err); err != nil {
			return err
		}
		person, tokenHash, _ := strings.Cut(issuer, " ")
		if p := t.principal(person); p == nil || p.TokenHash != tokenHash {
			return approval.ErrExpired.Errorf("that code is wrong, used or too old")
		}
		if linked, err = t.link(ctx, approval.ChatAccount{Channel: channel, ID: account, Person: person}, "code"); err != nil {
			return err
		}
		return t.tx.PutMemo(ctx, name, "", 0)
	})
	return linked, err
}

// VoidLinkCode uses up a code that others may have seen.
func (g *Gate) VoidLinkCode(ctx context.Context, channel, code string) error {
	return g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		return t.tx.PutMemo(ctx, linkCodeName(channel, code), "", 0)
	})
}

// RefuseStranger records that an account which stands for nobody with access
// tried to decide. Anyone can write to some bots, so attempts that name no
// request are recorded only once an hour for each account.
func (g *Gate) RefuseStranger(ctx context.Context, method string, a approval.ChatAccount, id string, choice approval.Choice) error {
	return g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		e := approval.Event{
			Type:   approval.EventRefused,
			Actor:  approval.Actor{Name: a.Channel + ":" + redact.Line(a.ID, 200), Method: method},
			Detail: map[string]string{"decision": string(choice), "code": string(approval.ErrUnauthenticated)},
		}
		if r, err := t.request(ctx, id); err == nil {
			e.Subject = r.Subject()
		} else if first, err := t.memorise(ctx, wire.Digest("stranger", a.Channel, a.ID), "", time.Hour); !first || err != nil {
			return err
		}
		return t.log(ctx, e)
	})
}

// Memorise keeps a value for all replicas, unless the name has one already. It
// reports whether this was the first.
func (g *Gate) Memorise(ctx context.Context, name, value string, keep time.Duration) (first bool, err error) {
	err = g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		first, err = t.memorise(ctx, name, value, keep)
		return err
	})
	return first, err
}

func (t *txn) memorise(ctx context.Context, name, value string, keep time.Duration) (first bool, err error) {
	_, err = t.db.Memo(ctx, name, t.now)
	if known, err := found(err); known || err != nil {
		return false, err
	}
	return true, t.tx.PutMemo(ctx, name, value, keep)
}
