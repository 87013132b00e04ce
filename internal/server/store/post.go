package store

import (
	"context"
	"time"
)

// A Post is a card or a form that stands on a channel, or is on its way there.
type Post struct {
	Lane `json:"-"`
	// Round counts a lane's posts from 1.
	Round int `json:"-"`
	// Ref is the service's id for it. It is empty until the service has answered.
	Ref string `json:"-"`

	// Revision is the one that it shows.
	Revision int       `json:"revision"`
	At       time.Time `json:"at,omitzero"`
	// Shows is a digest of how it last said that the request stands, and Facts one of its other remarks.
	Shows string `json:"shows,omitempty"`
	Facts string `json:"facts,omitempty"`
	// Ahead counts the messages that have gone ahead of a card.
	Ahead int `json:"ahead,omitzero"`

	// Submitter is the account in whose name a form was opened, and Approvers are those it was put to.
	Submitter string   `json:"submitter,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
	// Applied identifies the acts on a form that have been passed to the gate.
	Applied []string `json:"applied,omitempty"`
	// Recalled is true once the gate has set out to withdraw a form, and Closed once the form waits for nobody.
	Recalled bool `json:"recalled,omitzero"`
	Closed   bool `json:"closed,omitzero"`
}

const selectPost = `SELECT subject, channel, recipient, round, ref, doc FROM posts WHERE `

func postColumns(p *Post) []any {
	return []any{&p.Subject, &p.Channel, &p.Recipient, &p.Round, &p.Ref, doc{p}}
}

// Posts returns all the posts about a request, each lane's oldest first.
func (r Reader) Posts(ctx context.Context, subject string) ([]Post, error) {
	return all(ctx, r, postColumns, selectPost+`subject = $1 ORDER BY channel, recipient, round`, subject)
}

// LanePosts returns the posts of one lane, oldest first.
func (r Reader) LanePosts(ctx context.Context, l Lane) ([]Post, error) {
	return all(ctx, r, postColumns, selectPost+inLane+`ORDER BY round`, l.key()...)
}

// PostByRef returns the post that a channel's service knows as ref.
func (r Reader) PostByRef(ctx context.Context, channel, ref string) (Post, error) {
	return one(ctx, r, postColumns, selectPost+`channel = $1 AND ref = $2 AND ref <> ''`, channel, ref)
}

// RecentSubjects returns the ids of up to limit requests that a recipient may be
// answering: those whose cards they have and that were still pending after since,
// and those whose card is being sent.
func (r Reader) RecentSubjects(ctx context.Context, channel, recipient string, since time.Time, limit int) ([]string, error) {
	return all(ctx, r, plain[string], `
		SELECT subject FROM posts WHERE channel = $1 AND recipient = $2 AND (settled = 0 OR settled > $3)
		UNION SELECT subject FROM deliveries WHERE channel = $1 AND recipient = $2 AND purpose = $4 AND attempts > 0
		LIMIT $5`, channel, recipient, micros(since), string(Announce), limit)
}

// SavePost creates or replaces a post.
func (tx *Tx) SavePost(ctx context.Context, p Post) error {
	return tx.exec(ctx, `INSERT INTO posts VALUES ($1, $2, $3, $4, $5, 0, $6)
		ON CONFLICT (subject, channel, recipient, round) DO UPDATE SET ref = excluded.ref, doc = excluded.doc`,
		p.key(p.Round, p.Ref, doc{p})...)
}

// SettlePosts notes whether the request that some posts are about still waits.
func (tx *Tx) SettlePosts(ctx context.Context, subject string, waits bool) error {
	if waits {
		return tx.exec(ctx, `UPDATE posts SET settled = 0 WHERE subject = $1 AND settled > 0`, subject)
	}
	return tx.exec(ctx, `UPDATE posts SET settled = $2 WHERE subject = $1 AND settled = 0`, subject, micros(tx.Now))
}
