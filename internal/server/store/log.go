package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/audit"
)

// Append adds an event to the log and returns its position. Once the
// transaction commits, it wakes those who wait on its subject.
func (tx *Tx) Append(_ context.Context, e approval.Event) (int64, error) {
	e.Time = tx.Now
	text, head, err := audit.Seal(e, tx.head)
	if err != nil {
		return 0, err
	}
	topic := cmp.Or(e.Subject.ReviewID, e.Subject.RequestID)
	tx.head, tx.topics, tx.appended = head, append(tx.topics, topic, AgentTopic(e.Subject.Agent)), tx.appended+1
	tx.touched[e.Subject.Agent] = true
	if e.Subject.State == approval.Allowed {
		text = pack(text)
	}
	tx.events = append(tx.events, head.Position, topic, e.Subject.Agent, text)
	tx.writes++
	return head.Position, nil
}

func (tx *Tx) insertEvents(ctx context.Context) error {
	for args := range slices.Chunk(tx.events, eventColumns*eventRows) {
		if err := tx.exec(ctx, insertEvents()[len(args)/eventColumns], args...); err != nil {
			return err
		}
	}
	return nil
}

const eventColumns, eventRows = 4, 16

// insertEvents has the statement for each number of rows.
var insertEvents = sync.OnceValue(func() (statements [eventRows + 1]string) {
	var values []string
	for n := 1; len(values) < eventRows; n += eventColumns {
		values = append(values, fmt.Sprintf("($%d, $%d, $%d, $%d)", n, n+1, n+2, n+3))
		statements[len(values)] = "INSERT INTO events VALUES " + strings.Join(values, ", ")
	}
	return statements
})

// Head returns the end of the committed log.
func (r Reader) Head(ctx context.Context) (audit.Head, error) {
	return one(ctx, r, func(h *audit.Head) []any { return []any{&h.Position, &h.Hash} },
		`SELECT seq, hash FROM log_head`)
}

// An Entry is an event as it is stored.
type Entry struct {
	Position int64
	Line     []byte
}

func entryColumns(e *Entry) []any { return []any{&e.Position, line{&e.Line}} }

// line scans an event's text.
type line struct{ to *[]byte }

// Scan implements [sql.Scanner].
func (l line) Scan(src any) error {
	var text sql.NullString
	err := text.Scan(src)
	*l.to = []byte(unpack(text.String))
	return err
}

// Entries returns up to limit events that follow a position, oldest first.
func (r Reader) Entries(ctx context.Context, after int64, limit int) ([]Entry, error) {
	return all(ctx, r, entryColumns, `SELECT seq, line FROM events WHERE seq > $1 ORDER BY seq LIMIT $2`, after, limit)
}

// EntriesBetween returns the events at the positions (after, last], oldest first. Unlike that
// of [Reader.Entries], its cost is bounded even if the reader's scope hides most events.
func (r Reader) EntriesBetween(ctx context.Context, after, last int64) ([]Entry, error) {
	return all(ctx, r, entryColumns, `SELECT seq, line FROM events WHERE seq > $1 AND seq <= $2 ORDER BY seq`, after, last)
}

// EachEntry visits the events that follow a position, oldest first, until the log
// ends or visit fails. It reads in batches, so a slow visitor holds no connection.
func (r Reader) EachEntry(ctx context.Context, after int64, visit func(Entry) error) error {
	const batch = 1000
	for {
		entries, err := r.Entries(ctx, after, batch)
		for i := 0; err == nil && i < len(entries); i++ {
			err = visit(entries[i])
		}
		if err != nil || len(entries) < batch {
			return err
		}
		after = entries[batch-1].Position
	}
}

// VerifierKey returns the public half of the key that signs this log's
// checkpoints, or "" for a new database.
func (r Reader) VerifierKey(ctx context.Context) (string, error) {
	return one(ctx, r, plain[string], `SELECT verifier_key FROM log_head`)
}

// SetVerifierKey binds the log to a signing key.
func (tx *Tx) SetVerifierKey(ctx context.Context, key string) error {
	return tx.exec(ctx, `UPDATE log_head SET verifier_key = $1`, key)
}
