package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/delivery/card"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/settings"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// errNoAccount means that a person is not on this channel, which is no failure while others are.
var errNoAccount = errors.New("no linked account")

// missAge is how long an address that a directory lacks is not asked for again.
const missAge = time.Hour

// account returns a person's account, linking it by their address if need be.
func (d *desk) account(ctx context.Context, name string) (string, error) {
	caller, err := d.gate.Vouch(ctx, name, d.settings.Type, "")
	if errors.Is(err, approval.ErrUnauthenticated) {
		return "", errNoAccount
	} else if err != nil {
		return "", err
	}
	p := caller.Principal()
	if d.traits.Mail && p.Email != "" {
		return p.Email, nil
	}
	accounts, err := d.store.Accounts(ctx, d.Name())
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(accounts, func(a approval.ChatAccount) bool { return a.Person == p.Name }); i >= 0 {
		return accounts[i].ID, nil
	}
	d.mu.Lock()
	missed := d.misses[p.Email]
	d.mu.Unlock()
	directory, ok := d.service.(channel.Directory)
	if !ok || p.Email == "" || !*cmp.Or(d.settings.LinkByEmail, new(true)) || d.store.Now().Sub(missed) < missAge {
		return "", errNoAccount
	}
	id, err := directory.Find(ctx, p.Email)
	if err != nil {
		return "", err
	}
	if id != "" {
		_, err := d.gate.LinkAccount(ctx, gate.System, approval.ChatAccount{Channel: d.Name(), ID: id, Person: p.Name})
		if !errors.Is(err, approval.ErrConflict) {
			return id, err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.misses[p.Email] = d.store.Now()
	return "", errNoAccount
}

// accounts returns the accounts of those people who have one.
func (d *desk) accounts(ctx context.Context, people []string) (ids []string, err error) {
	for _, name := range people {
		switch id, err := d.account(ctx, name); {
		case err == nil:
			ids = append(ids, id)
		case !errors.Is(err, errNoAccount):
			return nil, err
		}
	}
	return ids, nil
}

// address resolves the job's recipient. If news of r goes to no room and reaches
// none of its assignees, the first one's delivery fails for them all.
func (j *job) address(ctx context.Context, r *approval.Request) (channel.Address, error) {
	name, personal := strings.CutPrefix(j.Recipient, toPerson)
	if !personal {
		return channel.Address{Room: strings.TrimPrefix(j.Recipient, toRoom)}, nil
	}
	id, err := j.account(ctx, name)
	if !errors.Is(err, errNoAccount) || r == nil || j.Purpose != store.Announce || slices.Index(r.Assignees, name) != 0 {
		return channel.Address{Account: id}, err
	}
	toRooms := func(route settings.Route) bool { return len(route.To) > 0 && takes(route, r.RiskLevel, r.Rule) }
	if slices.ContainsFunc(j.routes, toRooms) {
		return channel.Address{}, errNoAccount
	}
	if others, err := j.accounts(ctx, r.Assignees[1:]); err != nil || len(others) > 0 {
		return channel.Address{}, cmp.Or(err, errNoAccount)
	}
	return channel.Address{}, j.unreachable(r.Assignees...)
}

func (d *desk) unreachable(people ...string) error {
	if d.traits.Mail {
		return channel.Permanentf("there is no e-mail address for %s; set one with `fermata principal update NAME --email ADDRESS`", card.Names(people))
	}
	return channel.Permanentf("no account is linked to %s; link one with `fermata channel link %s`", card.Names(people), d.Name())
}

// identify returns the person whom an account counts as.
func (d *desk) identify(ctx context.Context, id string) (gate.Caller, error) {
	accounts, err := d.store.Accounts(ctx, d.Name())
	if err != nil {
		return gate.Caller{}, err
	}
	var name string
	if i := slices.IndexFunc(accounts, func(a approval.ChatAccount) bool { return a.ID == id }); i >= 0 {
		name = accounts[i].Person
	} else if _, ok := d.service.(channel.Directory); ok && id != "" {
		name = d.search(ctx, id, accounts)
	}
	return d.gate.Vouch(ctx, name, d.settings.Type, "")
}

// search looks among the people who have no account yet for the one whose
// address has this one. Someone who has only seen cards in a room is such a person.
func (d *desk) search(ctx context.Context, id string, linked []approval.ChatAccount) string {
	ctx, cancel := context.WithTimeout(ctx, 1500*time.Millisecond) // services give a click two seconds or three
	defer cancel()
	members, _ := d.gate.Principals(ctx, gate.System, gate.Paging{Limit: gate.MaxPage})
	for _, m := range members.Items {
		if !m.Person() || m.Email == "" || slices.ContainsFunc(linked, func(a approval.ChatAccount) bool { return a.Person == m.Name }) {
			continue
		}
		if found, err := d.account(ctx, m.Name); err == nil && found == id {
			return m.Name
		} else if err != nil && !errors.Is(err, errNoAccount) {
			break
		}
	}
	return ""
}

// Channels lists the channels.
func (h *Hub) Channels(ctx context.Context, c gate.Caller) (channels []approval.Channel, err error) {
	if err := h.admit(ctx, c); err != nil {
		return nil, err
	}
	for _, d := range *h.desks.Load() {
		channels = append(channels, d.describe())
	}
	return channels, nil
}

// admit refuses all but people.
func (h *Hub) admit(ctx context.Context, c gate.Caller) error {
	_, err := h.gate.Accounts(ctx, c, "")
	return err
}

// chat returns, for a person, a channel that has accounts.
func (h *Hub) chat(ctx context.Context, c gate.Caller, name string) error {
	if err := h.admit(ctx, c); err != nil {
		return err
	}
	d, err := h.desk(name)
	if err == nil && !d.traits.Chat {
		return approval.ErrInvalid.Errorf("nobody decides on a channel of the type %s, so it has no accounts", d.settings.Type)
	}
	return err
}

// Link is an admin's word that an account is a person's.
func (h *Hub) Link(ctx context.Context, c gate.Caller, channel string, a approval.ChatAccount) (approval.ChatAccount, error) {
	if a.Channel = channel; c.Principal().Role == approval.RoleAdmin { // the gate refuses anyone else
		if err := h.chat(ctx, c, channel); err != nil {
			return a, err
		}
	}
	return h.gate.LinkAccount(ctx, c, a)
}

// Unlink ends a person's link. The channel need not be in the settings any
// more, but a misspelt one must not pass for success.
func (h *Hub) Unlink(ctx context.Context, c gate.Caller, channel, person string) error {
	accounts, err := h.gate.Accounts(ctx, c, channel)
	if err != nil {
		return err
	}
	if err := h.gate.UnlinkAccount(ctx, c, channel, person); err != nil || len(accounts) > 0 {
		return err
	}
	return h.chat(ctx, c, channel)
}

// LinkCode returns a code that the caller sends from their own account.
func (h *Hub) LinkCode(ctx context.Context, c gate.Caller, channel string) (approval.LinkCode, error) {
	if err := h.chat(ctx, c, channel); err != nil {
		return approval.LinkCode{}, err
	}
	code, err := h.gate.IssueLinkCode(ctx, c, channel)
	code.Message = "~~link " + code.Code
	return code, err
}
