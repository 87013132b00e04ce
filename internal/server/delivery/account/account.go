// Package account matches people with their accounts on a channel.
package account

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/delivery/card"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/identity"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// ErrNone means that a person is not on this channel, which is not a failure as long as others are.
var ErrNone = errors.New("no linked account")

// missAge is how long to wait before asking the service again for an address that it did not know.
const missAge = time.Hour

// A Directory knows the accounts of one channel.
type Directory struct {
	Channel  *channel.Channel
	Gate     *gate.Gate
	Identity *identity.Service
	Store    *store.Store
	// misses holds, for each e-mail address, when the service last did not know it.
	misses sync.Map
}

// Of returns a person's account, linking it by their address if need be.
func (d *Directory) Of(ctx context.Context, name string) (string, error) {
	caller, err := d.Gate.CallerFor(ctx, name, d.Channel.Settings.Type, "")
	if errors.Is(err, approval.ErrUnauthenticated) {
		return "", ErrNone
	} else if err != nil {
		return "", err
	}
	p := caller.Principal()
	if d.Channel.Traits.Mail && p.Email != "" {
		return p.Email, nil
	}
	accounts, err := d.Store.Accounts(ctx, d.Channel.Name)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(accounts, func(a approval.ChatAccount) bool { return a.Person == p.Name }); i >= 0 {
		return accounts[i].ID, nil
	}
	miss, _ := d.misses.Load(p.Email)
	missed, _ := miss.(time.Time)
	directory, ok := d.Channel.Service.(channel.Directory)
	if !ok || p.Email == "" || !*cmp.Or(d.Channel.Settings.LinkByEmail, new(true)) || d.Store.Now().Sub(missed) < missAge {
		return "", ErrNone
	}
	id, err := directory.Find(ctx, p.Email)
	if err != nil {
		return "", err
	}
	if id != "" {
		_, err := d.Identity.LinkAccount(ctx, gate.System, approval.ChatAccount{Channel: d.Channel.Name, ID: id, Person: p.Name})
		if !errors.Is(err, approval.ErrConflict) {
			return id, err
		}
	}
	d.misses.Store(p.Email, d.Store.Now())
	return "", ErrNone
}

// OfAll returns the accounts of those people who have one.
func (d *Directory) OfAll(ctx context.Context, people []string) (ids []string, err error) {
	for _, name := range people {
		switch id, err := d.Of(ctx, name); {
		case err == nil:
			ids = append(ids, id)
		case !errors.Is(err, ErrNone):
			return nil, err
		}
	}
	return ids, nil
}

// Unreachable returns the error for people who have no account, which says how to link one.
func (d *Directory) Unreachable(people ...string) error {
	if d.Channel.Traits.Mail {
		return channel.Permanentf("there is no e-mail address for %s; set one with `fermata principal update NAME --email ADDRESS`", card.Names(people))
	}
	return channel.Permanentf("no account is linked to %s; link one with `fermata channel link %s`", card.Names(people), d.Channel.Name)
}

// Identify returns the person whom an account counts as.
func (d *Directory) Identify(ctx context.Context, id string) (gate.Caller, error) {
	accounts, err := d.Store.Accounts(ctx, d.Channel.Name)
	if err != nil {
		return gate.Caller{}, err
	}
	var name string
	if i := slices.IndexFunc(accounts, func(a approval.ChatAccount) bool { return a.ID == id }); i >= 0 {
		name = accounts[i].Person
	} else if _, ok := d.Channel.Service.(channel.Directory); ok && id != "" {
		name = d.search(ctx, id, accounts)
	}
	return d.Gate.CallerFor(ctx, name, d.Channel.Settings.Type, "")
}

// search finds the owner of an unlinked account by looking up the address of each
// person who has none yet. Someone who has only seen cards in a room is not linked yet.
func (d *Directory) search(ctx context.Context, id string, linked []approval.ChatAccount) string {
	ctx, cancel := context.WithTimeout(ctx, 1500*time.Millisecond) // a service waits only two or three seconds for the answer to a click
	defer cancel()
	members, _ := d.Identity.Principals(ctx, gate.System, gate.Paging{Limit: gate.MaxPage})
	for _, m := range members.Items {
		if !m.Person() || m.Email == "" || slices.ContainsFunc(linked, func(a approval.ChatAccount) bool { return a.Person == m.Name }) {
			continue
		}
		if found, err := d.Of(ctx, m.Name); err == nil && found == id {
			return m.Name
		} else if err != nil && !errors.Is(err, ErrNone) {
			break
		}
	}
	return ""
}

// IdentifyVoter is [Directory.Identify], and also logs it if a stranger tries to decide.
func (d *Directory) IdentifyVoter(ctx context.Context, account, id string, choice approval.Choice) (gate.Caller, error) {
	caller, err := d.Identify(ctx, account)
	if errors.Is(err, approval.ErrUnauthenticated) && choice != "" {
		if err := d.Identity.RefuseUnlinked(ctx, gate.System, d.Channel.Settings.Type, approval.ChatAccount{Channel: d.Channel.Name, ID: account}, id, choice); err != nil {
			return caller, err
		}
	}
	return caller, err
}
