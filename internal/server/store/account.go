package store

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// Accounts returns the linked accounts of a channel, by person.
func (r Reader) Accounts(ctx context.Context, channel string) ([]approval.ChatAccount, error) {
	return all(ctx, r, func(a *approval.ChatAccount) []any { return []any{&a.Channel, &a.ID, &a.Person} },
		`SELECT channel, id, person FROM accounts WHERE channel = $1 ORDER BY person`, channel)
}

// LinkedChannels returns the channels on which a person has an account.
func (r Reader) LinkedChannels(ctx context.Context, person string) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT channel FROM accounts WHERE person = $1 ORDER BY channel`, person)
}

// PutAccount links an account, in place of the person's earlier one on that channel.
func (tx *Tx) PutAccount(ctx context.Context, a approval.ChatAccount) error {
	return tx.exec(ctx, `INSERT INTO accounts VALUES ($1, $2, $3) ON CONFLICT (channel, person) DO UPDATE SET id = excluded.id`,
		a.Channel, a.ID, a.Person)
}

// RemoveAccount unlinks a person's account on a channel, and reports whether they had one.
func (tx *Tx) RemoveAccount(ctx context.Context, channel, person string) (bool, error) {
	n, err := tx.count(ctx, `DELETE FROM accounts WHERE channel = $1 AND person = $2`, channel, person)
	return n > 0, err
}

// Memo returns the value under a name, unless it has lapsed by now.
func (r Reader) Memo(ctx context.Context, name string, now time.Time) (string, error) {
	return one(ctx, r, plain[string], `SELECT value FROM memos WHERE name = $1 AND expires > $2`, name, micros(now))
}

// PutMemo keeps a value under a name for a while.
func (tx *Tx) PutMemo(ctx context.Context, name, value string, keep time.Duration) error {
	return tx.exec(ctx, `INSERT INTO memos VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET value = excluded.value, expires = excluded.expires`, name, value, micros(tx.Now.Add(keep)))
}
