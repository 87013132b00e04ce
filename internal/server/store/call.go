package store

import (
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A held call's contents are one row of the table calls. A large call is many rows of
// call_parts instead, each written and deleted in a transaction of its own, so that the
// log's lock is never held for longer because a call is larger. One small write then
// ties the parts to their request, or sets them loose.

const (
	partSize = 128 << 10
	// stagedLife is how long parts may wait for their request. After that, their writer is taken to have died.
	stagedLife = 10 * time.Minute
)

// allApart is the doc of a row whose state is large too, as with a long output. The whole request is then stored as its call.
const allApart = "{}"

// wholeDoc selects a row of requests together with its call, for [doc].
const wholeDoc = `doc || coalesce((SELECT c.doc FROM calls c WHERE c.seq = requests.seq),
	(SELECT string_agg(p.doc, '') FROM (SELECT doc FROM call_parts
		WHERE call_id = (SELECT l.id FROM large_calls l WHERE l.seq = requests.seq) ORDER BY n) p), '')`

// stateDoc is like [wholeDoc], but reads the call only if the state is stored with it.
const stateDoc = `CASE doc WHEN '` + allApart + `' THEN ` + wholeDoc + ` ELSE doc END`

// An EncodedCall is the contents of a request, ready to be saved.
type EncodedCall struct {
	// text is empty if there is nothing to write.
	text string
	// staged is the id of the parts that [Store.Stage] has written.
	staged string
}

// encodeCall returns contents as the second line of a request's doc.
func encodeCall(contents *lifecycle.Contents) (EncodedCall, error) {
	text, err := wire.MarshalString(contents)
	return EncodedCall{text: "\n" + `{"request":` + text + "}"}, err
}

type updateFunc func(context.Context, func(context.Context, *Tx) error) error

// Stage writes a large call ahead of the transaction that saves its request. It must
// not be called inside one. Without it, that transaction writes the whole call.
// Whatever comes of either, [Store.Unstage] or [Store.DeleteLooseParts] must follow.
func (s *Store) Stage(ctx context.Context, c *EncodedCall) (err error) {
	if len(c.text) > partSize {
		c.staged, err = writeParts(ctx, c.text, s.Update)
	}
	return err
}

// Unstage deletes what [Store.Stage] wrote, unless a request has taken it.
func (s *Store) Unstage(ctx context.Context, c *EncodedCall) {
	if c.staged != "" {
		_ = s.deleteCall(context.WithoutCancel(ctx), c.staged, removedSecrets) // [Store.DeleteLooseParts] tries again
	}
}

func writeParts(ctx context.Context, text string, update updateFunc) (id string, err error) {
	id = NewID()
	for n := int64(0); err == nil && text != ""; n++ {
		end := min(partSize, len(text))
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end-- // PostgreSQL takes only whole characters
		}
		err = update(ctx, func(ctx context.Context, tx *Tx) error {
			if n == 0 {
				if err := tx.exec(ctx, `INSERT INTO large_calls VALUES ($1, NULL, $2)`, id, micros(tx.Now.Add(stagedLife))); err != nil {
					return err
				}
			}
			return tx.swap(ctx, `INSERT INTO call_parts SELECT id, $2, $3 FROM large_calls WHERE id = $1 AND keep_until > 0`, id, n, text[:end])
		})
		text = text[end:]
	}
	return id, err
}

// addCall stores the contents of the request at seq, which has none.
func (tx *Tx) addCall(ctx context.Context, seq int64, c *EncodedCall) (err error) {
	id := c.staged
	switch {
	case c.text == "":
		return nil
	case len(c.text) <= partSize:
		return tx.exec(ctx, `INSERT INTO calls VALUES ($1, $2)`, seq, c.text)
	case id == "":
		here := func(ctx context.Context, fn func(context.Context, *Tx) error) error { return fn(ctx, tx) }
		if id, err = writeParts(ctx, c.text, here); err != nil {
			return err
		}
	}
	return tx.swap(ctx, `UPDATE large_calls SET seq = $2 WHERE id = $1 AND seq IS NULL AND keep_until > 0`, id, seq)
}

// dropCalls removes the contents of the requests whose seq meets a condition.
// Parts are only set loose, and [Store.Update] deletes them before it returns.
func (tx *Tx) dropCalls(ctx context.Context, condition string, args ...any) error {
	if err := tx.exec(ctx, `DELETE FROM calls WHERE seq `+condition, args...); err != nil {
		return err
	}
	n, err := tx.count(ctx, `UPDATE large_calls SET seq = NULL, keep_until = 0 WHERE seq `+condition, args...)
	tx.loosened += n
	return err
}

// DeleteLooseParts deletes the large calls that no request has, or will have. Only a
// crash or an outage leaves any behind.
func (s *Store) DeleteLooseParts(ctx context.Context) error {
	return s.deleteLoose(ctx, removedSecrets)
}

func (s *Store) deleteLoose(ctx context.Context, removed removal) error {
	ids, err := all(ctx, s.Reader, plain[string], `SELECT id FROM large_calls WHERE seq IS NULL AND keep_until < $1`, micros(s.Now()))
	for i := 0; err == nil && i < len(ids); i++ {
		err = s.deleteCall(ctx, ids[i], removed)
	}
	return err
}

func (s *Store) deleteCall(ctx context.Context, id string, removed removal) (err error) {
	for more := true; more && err == nil; {
		err = s.Update(ctx, func(ctx context.Context, tx *Tx) (err error) {
			more, err = tx.deletePart(ctx, id, removed)
			return err
		})
	}
	return err
}

// deletePart deletes one part of a loose call or, if none is left, the call.
func (tx *Tx) deletePart(ctx context.Context, id string, removed removal) (more bool, err error) {
	// From here on, no request can take the call. One may just have done so.
	if n, err := tx.count(ctx, `UPDATE large_calls SET keep_until = 0 WHERE id = $1 AND seq IS NULL`, id); n == 0 {
		return false, err
	}
	n, err := tx.count(ctx, `DELETE FROM call_parts WHERE call_id = $1 AND n = (SELECT max(n) FROM call_parts WHERE call_id = $1)`, id)
	if n > 0 {
		return true, err
	}
	tx.removed = max(tx.removed, removed)
	return false, errors.Join(err, tx.exec(ctx, `DELETE FROM large_calls WHERE id = $1`, id))
}
