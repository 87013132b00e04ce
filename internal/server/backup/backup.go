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
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fermata-gate/fermata/internal/core/audit"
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
	report, err := transfer(ctx, from, to)
	_ = os.Remove(to.database().Path + ".lock") // no server runs here
	return report, err
}

// Restore copies the backup in dir to a site that holds no data. The server's
// first start there pauses the agents and puts open requests back to people.
func Restore(ctx context.Context, dir string, to Site) (Report, error) {
	return transfer(ctx, Site{DataDir: dir}, to)
}

// Migrate moves a site from its SQLite file into its PostgreSQL database, and
// retires the file. It refuses while a server uses the file, because whatever
// that server did next would be left behind.
func Migrate(ctx context.Context, site Site) (Report, error) {
	snapshot, err := store.OpenSnapshot(ctx, Site{DataDir: site.DataDir}.database(), true)
	if err != nil {
		return Report{}, err
	}
	defer snapshot.Close()
	if _, err := readKey(site.KeyFile(), snapshot.VerifierKey); err != nil {
		return Report{}, err
	}
	return reportOn(snapshot), snapshot.MoveTo(ctx, site.database())
}

func reportOn(s *store.Snapshot) Report { return Report{Events: s.Head.Position, Open: s.Open} }

func transfer(ctx context.Context, from, to Site) (Report, error) {
	snapshot, err := store.OpenSnapshot(ctx, from.database(), false)
	if store.NeedsWritableFolder(err) {
		var dir string
		dir, err = copyFiles(from.database().Path, to.DataDir)
		defer os.RemoveAll(dir)
		if err == nil {
			snapshot, err = store.OpenSnapshot(ctx, Site{DataDir: dir}.database(), false)
		}
	}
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
	return reportOn(snapshot), snapshot.CopyTo(ctx, to.database(), func() error {
		_, err := readKey(to.KeyFile(), snapshot.VerifierKey)
		if errors.Is(err, fs.ErrNotExist) {
			return home.WriteFile(to.KeyFile(), key, 0o600)
		} else if err != nil {
			return fmt.Errorf("%w, and a key is never overwritten", err)
		}
		return nil
	})
}

// copyFiles copies a SQLite file and its write-ahead log into a new folder under
// parent. It is for a file that SQLite cannot open where it is, which means that
// no server has it open. If one starts meanwhile, the copy is refused.
func copyFiles(path, parent string) (dir string, err error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	if dir, err = os.MkdirTemp(parent, ".unfinished-*"); err != nil {
		return "", err
	}
	files := []string{path, path + "-wal"}
	before := describeFiles(files)
	for _, file := range files {
		if err := copyFile(file, filepath.Join(dir, filepath.Base(file))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
	}
	if describeFiles(files) != before {
		return dir, fmt.Errorf("%s changed while it was being copied; try again", path)
	}
	return dir, nil
}

// describeFiles returns a text that changes when any of the files does.
func describeFiles(paths []string) (text string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			text += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
	}
	return text
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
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
