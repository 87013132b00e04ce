package gate

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// FromNow is the position for [Gate.Follow] that skips every event that is already in the log.
const FromNow = -1

// idleRest is how long a stream rests after it has found only events that its reader may not see.
const idleRest = time.Second

// Position returns where the log ends.
func (g *Gate) Position(ctx context.Context, c Caller) (int64, error) {
	head, err := g.store.Head(ctx)
	return head.Position, cmp.Or(Anyone.Check(c.principal), err)
}

// Follow calls send with the events after a position that the caller may see,
// and then with new ones as they commit. It calls send once as soon as the
// stream is established and again every few seconds, perhaps with no events.
// It returns when ctx ends, send fails, the caller loses access or the gate drains.
func (g *Gate) Follow(ctx context.Context, c Caller, after int64, send func([]store.Entry) error) error {
	topic := store.AnyEvent
	if !c.principal.Person() {
		topic = store.AgentTopic(c.principal.Name)
	}
	wake, cancel := g.store.Subscribe(topic)
	defer cancel()
	if after == FromNow {
		var err error
		if after, err = g.Position(ctx, c); err != nil {
			return err
		}
	}
	for {
		v, err := g.Read(ctx, c, Anyone)
		if err != nil {
			return err
		}
		head, err := v.DB.Head(ctx)
		if err != nil {
			return err
		}
		looked, last := after, max(after, min(after+MaxPage, head.Position))
		entries, err := v.DB.EntriesBetween(ctx, after, last)
		if err != nil {
			return err
		}
		if err := send(entries); err != nil {
			return err
		}
		if after = last; after < head.Position {
			continue
		}
		woken, rest := wake, pollInterval
		if len(entries) == 0 && c.principal.Person() && !v.SeesAll() && looked != last {
			woken, rest = nil, idleRest // other teams are busy, and each of their events would wake this stream
		}
		select {
		case <-woken:
		case <-time.After(rest):
			if published := g.store.Published(); len(wake) == 0 {
				after = max(after, published) // nothing up to there was for this caller
			}
		case <-g.draining:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Export writes the log, less what has been archived, as JSON Lines, oldest first, in constant memory. It
// covers at least every checkpoint that was made before the call.
func (g *Gate) Export(ctx context.Context, c Caller, w io.Writer) error {
	if _, err := g.Read(ctx, c, Overseers); err != nil {
		return err
	}
	archived, err := g.store.Archived(ctx)
	if err != nil {
		return err
	}
	err = g.store.EachEntry(ctx, archived.Position, func(e store.Entry) error {
		_, err := w.Write(append(e.Line, '\n'))
		return err
	})
	if err != nil {
		return err
	}
	// An archive may have taken events from under the export, which would then look tampered with.
	if now, err := g.store.Archived(ctx); err != nil || now == archived {
		return err
	}
	return approval.ErrConflict.Errorf("part of the log was archived during the export; export it again")
}

// ExportBundle writes the log, a checkpoint that it reaches and the key, as one zip file.
func (g *Gate) ExportBundle(ctx context.Context, c Caller, w io.Writer) error {
	checkpoint, err := g.Checkpoint(ctx, c)
	if err != nil {
		return err
	}
	return audit.WriteBundle(w, g.store.Now(), g.opts.Signer.VerifierKey(),
		audit.TextFile(audit.CheckpointFile, checkpoint), audit.File{Name: audit.LogFile, Write: func(w io.Writer) error { return g.Export(ctx, c, w) }})
}

// Checkpoint returns a signed note of where the log ends.
func (g *Gate) Checkpoint(ctx context.Context, c Caller) ([]byte, error) {
	if _, err := g.Read(ctx, c, Overseers); err != nil {
		return nil, err
	}
	head, err := g.store.Head(ctx)
	if err == nil {
		err = g.store.Sync(ctx) // a log that lost its end after this was signed would look tampered with
	}
	if err != nil {
		return nil, err
	}
	return g.opts.Signer.Checkpoint(head)
}

// VerifierKey returns the key that checkpoints are verified with.
func (g *Gate) VerifierKey(ctx context.Context, c Caller) (string, error) {
	if _, err := g.Read(ctx, c, Overseers); err != nil {
		return "", err
	}
	return g.opts.Signer.VerifierKey(), nil
}
