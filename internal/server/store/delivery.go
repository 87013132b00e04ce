package store

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/notice"
)

// Queued is the topic that a new delivery wakes, on the replica that queued it.
const Queued = "queued"

// A Lane is all that is sent about one request or notice to one recipient. Only
// one delivery of a lane is worked on at a time, so two never write the same card.
type Lane struct{ Subject, Channel, Recipient string }

// A Purpose is why something is sent.
type Purpose string

// The values of [Purpose].
const (
	Announce Purpose = "announce" // tell of an event
	Remind   Purpose = "remind"   // half of a window has passed
	Refresh  Purpose = "refresh"  // bring the lane's posts up to date
)

// A Delivery is one entry of the queue.
type Delivery struct {
	Lane
	Purpose Purpose
	// Position is that of the event that it tells of.
	Position int64
	// Attempts counts the one under way.
	Attempts int
	Payload

	// lease is when the attempt under way loses its lane. requeues counts how often
	// the delivery was queued again, in the column `pokes`.
	lease, requeues int64
}

// A Payload is what a delivery must remember until it is sent.
type Payload struct {
	Event string `json:"event,omitempty"`
	// Since is when it first fell due.
	Since time.Time `json:"since"`
	// Progress is how the request stood after the event.
	Progress *Progress      `json:"then,omitzero"`
	Notice   *notice.Notice `json:"notice,omitzero"`
	// Reported is true once its failure is in the log.
	Reported bool `json:"reported,omitzero"`
}

// Progress is the part of a request that moves as people decide it.
type Progress struct {
	State           approval.State  `json:"state"`
	Approvals       []approval.Vote `json:"approvals,omitempty"`
	Assignees       []string        `json:"assignees,omitempty"`
	EscalationLevel int             `json:"escalation_level,omitzero"`
	Deadline        time.Time       `json:"deadline,omitzero"`
	Reason          string          `json:"reason,omitempty"`
	DecidedBy       string          `json:"decided_by,omitempty"`
	DecidedByModel  string          `json:"decided_by_model,omitempty"`
	DecidedAt       time.Time       `json:"decided_at,omitzero"`
}

const (
	inLane     = ` subject = $1 AND channel = $2 AND recipient = $3 `
	isDelivery = inLane + `AND purpose = $4 AND seq = $5 `
)

func (l Lane) key(more ...any) []any {
	return append([]any{l.Subject, l.Channel, l.Recipient}, more...)
}

func (d *Delivery) key(more ...any) []any {
	return append(d.Lane.key(string(d.Purpose), d.Position), more...)
}

// Queue adds a delivery. If it is there already, it falls due again unless it is
// waiting after a failure, and an attempt that is under way is followed by another.
func (tx *Tx) Queue(ctx context.Context, d Delivery) error {
	tx.topics = append(tx.topics, Queued)
	return tx.exec(ctx, `INSERT INTO deliveries (subject, channel, recipient, purpose, seq, due, doc) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (subject, channel, recipient, purpose, seq) DO UPDATE SET pokes = deliveries.pokes + 1,
		due = CASE WHEN deliveries.attempts > 0 THEN deliveries.due ELSE excluded.due END`,
		d.key(micros(d.Since), doc{d.Payload})...)
}

// QueueNow adds a delivery that no event caused.
func (tx *Tx) QueueNow(ctx context.Context, lane Lane, purpose Purpose) error {
	return tx.Queue(ctx, Delivery{Lane: lane, Purpose: purpose, Payload: Payload{Since: tx.Now}})
}

// QueueNow is [Tx.QueueNow] in a transaction of its own.
func (s *Store) QueueNow(ctx context.Context, lane Lane, purpose Purpose) error {
	return s.Update(ctx, func(ctx context.Context, tx *Tx) error { return tx.QueueNow(ctx, lane, purpose) })
}

// DueDeliveries returns up to limit of a channel's deliveries whose lanes are
// free. An announcement comes before the refresh that was queued with it.
func (r Reader) DueDeliveries(ctx context.Context, channel string, now time.Time, limit int) ([]Delivery, error) {
	return all(ctx, r, func(d *Delivery) []any {
		return []any{&d.Subject, &d.Channel, &d.Recipient, &d.Purpose, &d.Position, &d.Attempts, &d.requeues, doc{&d.Payload}}
	}, `SELECT subject, channel, recipient, purpose, seq, attempts, pokes, doc FROM deliveries d
		WHERE channel = $1 AND due <= $2 AND NOT EXISTS (SELECT 1 FROM deliveries o
			WHERE o.subject = d.subject AND o.channel = d.channel AND o.recipient = d.recipient AND o.lease > $2)
		ORDER BY due, purpose, seq LIMIT $3`, channel, micros(now), limit)
}

// Lease starts an attempt at d, and keeps its lane from others until a time.
func (tx *Tx) Lease(ctx context.Context, d *Delivery, until time.Time) error {
	d.Attempts, d.lease = d.Attempts+1, micros(until)
	return tx.exec(ctx, `UPDATE deliveries SET lease = $6, attempts = $7 WHERE`+isDelivery, d.key(d.lease, d.Attempts)...)
}

// Release ends an attempt at d, which is finished if again is zero. It does
// nothing if the lease has passed to someone else.
func (tx *Tx) Release(ctx context.Context, d Delivery, again time.Time) error {
	if again.IsZero() {
		n, err := tx.count(ctx, `DELETE FROM deliveries WHERE`+isDelivery+`AND lease = $6 AND pokes = $7`, d.key(d.lease, d.requeues)...)
		if err != nil || n == 1 {
			return err
		}
		again, d.Attempts = tx.Now, 0
	}
	ifRequeued := again
	if d.Attempts == 0 {
		ifRequeued = tx.Now
	}
	return tx.exec(ctx, `UPDATE deliveries SET lease = 0, attempts = $8, doc = $9,
		due = CASE WHEN pokes = $7 THEN CAST($10 AS BIGINT) ELSE CAST($11 AS BIGINT) END WHERE`+isDelivery+`AND lease = $6`,
		d.key(d.lease, d.requeues, d.Attempts, doc{d.Payload}, micros(again), micros(ifRequeued))...)
}

// DropReminders forgets the reminders about a request.
func (tx *Tx) DropReminders(ctx context.Context, subject string) error {
	return tx.exec(ctx, `DELETE FROM deliveries WHERE subject = $1 AND purpose = $2 AND lease = 0`, subject, string(Remind))
}

// ForgetDeliveries drops what is of no more use: lapsed memos, and the posts
// and deliveries that have lain untouched since before.
func (tx *Tx) ForgetDeliveries(ctx context.Context, before time.Time) error {
	for _, query := range []string{
		`DELETE FROM posts WHERE settled > 0 AND settled < $1`,
		`DELETE FROM deliveries WHERE due < $1`,
	} {
		if err := tx.exec(ctx, query, micros(before)); err != nil {
			return err
		}
	}
	return tx.exec(ctx, `DELETE FROM memos WHERE expires <= $1`, micros(tx.Now))
}
