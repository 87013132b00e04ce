// Package backup copies a gate's data and its signing key: into a backup, back
// out of one, or from SQLite into PostgreSQL.
//
// A backup is a folder laid out like a data folder, with SQLite in it whichever
// database it came from. So all three are the same copy.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A Site is where a gate keeps its data, in the terms of [server.Options].
type Site struct {
	DataDir, DB, SigningKeyFile string
}

func (s Site) database() store.Options {
	return store.Options{URL: s.DB, Path: filepath.Join(s.DataDir, server.DatabaseFile)}
}

// KeyFile returns the path of the site's signing key.
func (s Site) KeyFile() string {
	return cmp.Or(s.SigningKeyFile, filepath.Join(s.DataDir, server.SigningKeyFile))
}

// A Report says what was copied.
type Report struct {
	// Events is the length of the log, all of which has been verified.
	Events int64
	// Open counts the requests that are pending or approved.
	Open int
}

// Create backs a site up into dir, which must be new or empty. A server may be running.
func Create(ctx context.Context, from Site, dir string) (Report, error) {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return Report{}, fmt.Errorf("%s is not empty; name a new folder for each backup", dir)
	}
	to := Site{DataDir: dir}
	report, err := transfer(ctx, from, to, transferOptions{})
	_ = os.Remove(to.database().Path + ".lock") // no server runs here
	return report, err
}

// Restore copies the backup in dir to a site that holds no data, and leaves
// it paused: an approval that has been used since the backup is open again.
func Restore(ctx context.Context, dir string, to Site) (Report, error) {
	return transfer(ctx, Site{DataDir: dir}, to, transferOptions{paused: true})
}

// Migrate copies a site's SQLite file into its PostgreSQL database. It refuses
// while a server uses the file, as what that did next would be left behind.
func Migrate(ctx context.Context, site Site) (Report, error) {
	from := site
	from.DB = ""
	return transfer(ctx, from, site, transferOptions{alone: true})
}

type transferOptions struct {
	// alone keeps servers off the source, and paused starts the copy with the kill switch on.
	alone, paused bool
}

func transfer(ctx context.Context, from, to Site, o transferOptions) (Report, error) {
	snapshot, err := store.OpenSnapshot(ctx, from.database(), o.alone)
	if err != nil {
		return Report{}, err
	}
	defer snapshot.Close()
	key, err := readKey(from.KeyFile(), snapshot.VerifierKey)
	if err != nil {
		return Report{}, err
	}
	if err := os.MkdirAll(to.DataDir, 0o700); err != nil {
		return Report{}, err
	}
	// The key goes first, since a database without it cannot be served.
	err = snapshot.CopyTo(ctx, to.database(), func(tx *store.Tx) error {
		if o.paused {
			if err := pause(ctx, tx); err != nil {
				return err
			}
		}
		_, err := readKey(to.KeyFile(), snapshot.VerifierKey)
		if errors.Is(err, fs.ErrNotExist) {
			return home.WriteFile(to.KeyFile(), key, 0o600)
		} else if err != nil {
			return fmt.Errorf("%w, and a key is never overwritten", err)
		}
		return nil
	})
	return Report{Events: snapshot.Head.Position, Open: snapshot.Open}, err
}

// pause turns the kill switch on. It is part of the copy's transaction, so that
// no crash can leave a restored gate running.
func pause(ctx context.Context, tx *store.Tx) error {
	regime, err := tx.Regime(ctx)
	if err != nil || slices.ContainsFunc(regime.Pauses, func(p approval.Pause) bool { return p.ExecutionID == "" }) {
		return err
	}
	if err := tx.AddPause(ctx, approval.Pause{By: lifecycle.System.Name, Since: tx.Now}); err != nil {
		return err
	}
	_, err = tx.Append(ctx, approval.Event{
		Type: approval.EventPaused, Actor: lifecycle.System, Detail: map[string]string{"reason": "restored from a backup"},
	})
	return err
}

// readKey returns a key file's contents, if it has the key of this log.
func readKey(path, verifierKey string) ([]byte, error) {
	key, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the signing key: %w", err)
	}
	if signer, err := audit.NewSigner(string(key)); err != nil || signer.VerifierKey() != verifierKey {
		return nil, fmt.Errorf("%s is not the signing key of this log", path)
	}
	return key, nil
}
