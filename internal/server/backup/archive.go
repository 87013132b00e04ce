package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Archived counts what an archive took. With no events, no file was written.
type Archived struct{ Events, Requests int64 }

// Archive moves the events from before a time, and the requests that finished
// with them, into a new file. Nothing is dropped until that file is on the disk.
//
// It takes access to the database and the key, and is no part of the API, so that a stolen token cannot empty the log.
func Archive(ctx context.Context, site Site, path string, before time.Time) (Archived, error) {
	existing, err := store.OpenSnapshot(ctx, site.database(), false) // store.Open would make a new database
	if err != nil {
		return Archived{}, err
	}
	key, err := readKey(site.KeyFile(), existing.VerifierKey)
	if err = errors.Join(err, existing.Close()); err != nil {
		return Archived{}, err
	}
	a := &archive{}
	if a.signer, err = audit.NewSigner(string(key)); err != nil {
		return Archived{}, err
	}
	if a.store, err = store.Open(ctx, site.database()); err != nil {
		return Archived{}, err
	}
	defer a.store.Close()
	if err := a.store.DropArchived(ctx); err != nil { // what an interrupted run left
		return Archived{}, err
	}
	if err := a.move(ctx, path, before); err != nil {
		return a.Archived, err
	}
	return a.Archived, a.store.Shrink(ctx)
}

// An archive is the part of the log after start, up to and including end.
type archive struct {
	Archived
	store      *store.Store
	signer     *audit.Signer
	start, end audit.Head
}

func (a *archive) move(ctx context.Context, path string, before time.Time) (err error) {
	if a.start, err = a.store.Archived(ctx); err != nil {
		return err
	}
	next, err := a.store.PositionAt(ctx, before)
	if err != nil || next-1 == a.start.Position {
		return err
	}
	sum, err := a.write(ctx, path, next-1)
	if err != nil {
		return err
	}
	err = a.store.Update(ctx, func(ctx context.Context, tx *store.Tx) error {
		if start, err := tx.Archived(ctx); err != nil || start != a.start {
			return errors.Join(err, fmt.Errorf("another archive was made meanwhile; delete %s", path))
		}
		_, err := tx.Append(ctx, approval.Event{Type: approval.EventArchived, Actor: lifecycle.System, Detail: map[string]string{
			"first": strconv.FormatInt(a.start.Position+1, 10), "last": strconv.FormatInt(a.end.Position, 10),
			"requests": strconv.FormatInt(a.Requests, 10), "file": redact.Name(filepath.Base(path)), "sha256": sum,
		}})
		return errors.Join(err, tx.AddArchive(ctx, a.end))
	})
	if err != nil {
		return err
	}
	a.Events = a.end.Position - a.start.Position
	return a.store.DropArchived(ctx)
}

// write makes the file durable, or else leaves none, and returns its SHA-256.
func (a *archive) write(ctx context.Context, path string, last int64) (sum string, err error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	err = audit.WriteBundle(io.MultiWriter(f, hash), a.store.Now(), a.signer.VerifierKey(),
		audit.File{Name: audit.LogFile, Write: func(w io.Writer) error { return a.writeLog(ctx, w, last) }},
		audit.File{Name: audit.CheckpointFile, Write: a.writeCheckpoint},
		audit.File{Name: audit.RequestsFile, Write: func(w io.Writer) error { return a.writeRequests(ctx, w) }})
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // makes the name durable, on the systems that can
		dir.Close()
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// writeLog verifies the events as it writes them, so that no damage is signed.
func (a *archive) writeLog(ctx context.Context, w io.Writer, last int64) error {
	const batch = 1000
	chain := audit.VerifierAfter(a.start)
	for after := a.start.Position; after < last; after += batch {
		entries, err := a.store.EntriesBetween(ctx, after, min(after+batch, last))
		for i := 0; err == nil && i < len(entries); i++ {
			if err = chain.Add(entries[i].Line); err != nil {
				return fmt.Errorf("the log does not verify: %w", err)
			}
			_, err = w.Write(append(entries[i].Line, '\n'))
		}
		if err != nil {
			return err
		}
	}
	if a.end = chain.Head(); a.end.Position != last {
		return fmt.Errorf("the log does not verify: it has no event %d", a.end.Position+1)
	}
	return nil
}

func (a *archive) writeCheckpoint(w io.Writer) error {
	note, err := a.signer.Checkpoint(a.end)
	if err == nil {
		_, err = w.Write(note)
	}
	return err
}

// writeRequests writes each as an approver would see it, so the archive has no secret that the gate would have erased.
func (a *archive) writeRequests(ctx context.Context, w io.Writer) error {
	type entry struct {
		approval.Request
		Changes *approval.Changes `json:"changes,omitzero"`
	}
	return a.store.EachArchivable(ctx, a.end.Position, func(r *lifecycle.Request, changes *approval.Changes) error {
		a.Requests++
		return wire.Lend(entry{redact.Request(r.View(policy.Roster{}, "")), changes}, func(line []byte) error {
			_, err := w.Write(line)
			return err
		})
	})
}
