package identity

import (
	"context"
	"crypto/rand"
	"strings"
	"time"
	"unicode"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const linkCodeTTL = 10 * time.Minute

// Accounts lists the linked accounts of a channel.
func (s *Service) Accounts(ctx context.Context, c gate.Caller, channel string) ([]approval.ChatAccount, error) {
	v, err := s.gate.Read(ctx, c, gate.People)
	if err != nil {
		return nil, err
	}
	return v.DB.Accounts(ctx, channel)
}

// LinkAccount makes an account count as a person. Only an admin may, since
// whoever holds the account can then decide in that person's name.
func (s *Service) LinkAccount(ctx context.Context, c gate.Caller, a approval.ChatAccount) (linked approval.ChatAccount, err error) {
	how := "admin"
	if c.Principal().Name == lifecycle.System.Name {
		how = "address" // the server links only what the service's directory says
	}
	err = s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		linked, err = link(ctx, t, a, how)
		return err
	})
	return linked, err
}

func link(ctx context.Context, t *gate.Txn, a approval.ChatAccount, how string) (approval.ChatAccount, error) {
	p := t.Principal(a.Person)
	if p == nil || !p.Decides() || !p.RevokedAt.IsZero() {
		return a, approval.ErrNotFound.Errorf("there is no person %.100q with access who decides", a.Person)
	}
	// Some services read | as a list of recipients, and @all as everyone.
	odd := func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' || r == '|' }
	if a.ID == "" || len(a.ID) > 200 || a.ID[0] == '@' || strings.ContainsFunc(a.ID, odd) {
		return a, approval.ErrInvalid.Errorf("%.100q is not an account id; give the service's id for the person, not their handle", a.ID)
	}
	a.Person = p.Name
	accounts, err := t.DB.Accounts(ctx, a.Channel)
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
	if err := t.Log(ctx, approval.Event{Type: approval.EventAccountLinked, Detail: detail}); err != nil {
		return a, err
	}
	return a, t.Tx.PutAccount(ctx, a)
}

// UnlinkAccount ends a person's link on a channel. A person may end their own.
func (s *Service) UnlinkAccount(ctx context.Context, c gate.Caller, channel, person string) error {
	who := gate.Admins
	if person == c.Principal().Name {
		who = gate.Themselves
	}
	return s.gate.Write(ctx, c, who, func(ctx context.Context, t *gate.Txn) error {
		p, err := t.Member(person)
		if err != nil {
			return err
		}
		return unlink(ctx, t, channel, p.Name)
	})
}

func unlink(ctx context.Context, t *gate.Txn, channel, person string) error {
	if removed, err := t.Tx.RemoveAccount(ctx, channel, person); !removed || err != nil {
		return err
	}
	return t.Log(ctx, approval.Event{Type: approval.EventAccountUnlinked, Detail: map[string]string{"channel": channel, "name": person}})
}

// unlinkEverywhere unlinks a person's chat accounts when their token is replaced, because someone who
// stole the old token may have linked an account with it.
func unlinkEverywhere(ctx context.Context, t *gate.Txn, person string) error {
	channels, err := t.DB.LinkedChannels(ctx, person)
	if err != nil {
		return err
	}
	for _, channel := range channels {
		if err := unlink(ctx, t, channel, person); err != nil {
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
func (s *Service) IssueLinkCode(ctx context.Context, c gate.Caller, channel string) (approval.LinkCode, error) {
	code := approval.LinkCode{Code: rand.Text()[:12]}
	err := s.gate.Write(ctx, c, gate.People, func(ctx context.Context, t *gate.Txn) error {
		code.ExpiresAt = t.Now.Add(linkCodeTTL)
		if err := t.Log(ctx, approval.Event{Type: approval.EventLinkCodeIssued, Detail: map[string]string{"channel": channel}}); err != nil {
			return err
		}
		return t.Tx.PutMemo(ctx, linkCodeName(channel, code.Code), t.Me.Name+" "+t.Principal(t.Me.Name).TokenHash, linkCodeTTL)
	})
	return code, err
}

// RedeemLinkCode links the account that sent a code, and uses the code up.
func (s *Service) RedeemLinkCode(ctx context.Context, c gate.Caller, channel, account, code string) (linked approval.ChatAccount, err error) {
	name := linkCodeName(channel, code)
	err = s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		issuer, err := t.DB.Memo(ctx, name, t.Now)
		if _, err := store.Found(err); err != nil {
			return err
		}
		person, tokenHash, _ := strings.Cut(issuer, " ")
		if p := t.Principal(person); p == nil || p.TokenHash != tokenHash {
			return approval.ErrExpired.Errorf("that code is wrong, used or too old")
		}
		if linked, err = link(ctx, t, approval.ChatAccount{Channel: channel, ID: account, Person: person}, "code"); err != nil {
			return err
		}
		return t.Tx.PutMemo(ctx, name, "", 0)
	})
	return linked, err
}

// VoidLinkCode uses up a code that others may have seen.
func (s *Service) VoidLinkCode(ctx context.Context, c gate.Caller, channel, code string) error {
	return s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		return t.Tx.PutMemo(ctx, linkCodeName(channel, code), "", 0)
	})
}

// RefuseUnlinked logs an attempt to decide by a chat account that is linked to nobody with access. Anyone
// can write to some bots, so attempts that name no request are logged only once an hour for each account.
func (s *Service) RefuseUnlinked(ctx context.Context, c gate.Caller, method string, a approval.ChatAccount, id string, choice approval.Choice) error {
	return s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		e := approval.Event{
			Type:   approval.EventRefused,
			Actor:  approval.Actor{Name: a.Channel + ":" + redact.Line(a.ID, 200), Method: method},
			Detail: map[string]string{"decision": string(choice), "code": string(approval.ErrUnauthenticated)},
		}
		if r, err := t.Request(ctx, id); err == nil {
			e.Subject = r.Subject()
		} else if first, err := putMemoOnce(ctx, t, wire.Digest("stranger", a.Channel, a.ID), "", time.Hour); !first || err != nil {
			return err
		}
		return t.Log(ctx, e)
	})
}

// PutMemoOnce stores a value that all replicas can see, unless the name has one already. It reports
// whether it did, which lets only one replica handle a chat message that arrives twice.
func (s *Service) PutMemoOnce(ctx context.Context, c gate.Caller, name, value string, keep time.Duration) (first bool, err error) {
	err = s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		first, err = putMemoOnce(ctx, t, name, value, keep)
		return err
	})
	return first, err
}

func putMemoOnce(ctx context.Context, t *gate.Txn, name, value string, keep time.Duration) (first bool, err error) {
	_, err = t.DB.Memo(ctx, name, t.Now)
	if known, err := store.Found(err); known || err != nil {
		return false, err
	}
	return true, t.Tx.PutMemo(ctx, name, value, keep)
}
