package guard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// inlineEntries is the longest spool that a call sends by itself. Starting a
// process for so few would cost as much.
const inlineEntries = 4

// A Backlog counts what one folder holds that its gate has not recorded.
type Backlog struct {
	Dir string
	// Ours is true if the folder is this agent's, under this token or an earlier one.
	Ours bool
	// Waiting entries have yet to be sent. The gate will never take Refused ones.
	Waiting, Refused int
}

// Backlogs lists the backlogs of every agent of this user.
func (g *Guard) Backlogs() (backlogs []Backlog) {
	for _, dir := range g.folders() {
		b := Backlog{Dir: dir, Waiting: len(entries(dir, spoolFolder, -1)), Refused: len(entries(dir, refusedFolder, -1))}
		if b.Waiting+b.Refused > 0 {
			b.Ours = g.owns(dir)
			backlogs = append(backlogs, b)
		}
	}
	return backlogs
}

// folders lists the guard's own folder and those of the user's other tokens.
func (g *Guard) folders() (dirs []string) {
	siblings, _ := os.ReadDir(filepath.Dir(g.dir)) // missing until something is saved
	for _, s := range siblings {
		dirs = append(dirs, filepath.Join(filepath.Dir(g.dir), s.Name()))
	}
	return dirs
}

// owns reports whether a folder belongs to the same agent of the same gate as
// the guard's own. Each token has a folder, so a rotation leaves one behind.
func (g *Guard) owns(dir string) bool {
	if dir == g.dir {
		return true
	}
	var ours, theirs policy.Snapshot
	if readJSON(g.dir, policyFile, &ours) != nil || readJSON(dir, policyFile, &theirs) != nil || ours.Agent.Name != theirs.Agent.Name {
		return false
	}
	if url, err := os.ReadFile(filepath.Join(dir, gateFile)); err == nil {
		return string(url) == g.client.URL()
	}
	// The first release saved no URL, but a policy lists where its gate listens.
	return slices.ContainsFunc(theirs.Settings.Own.Addresses, func(address string) bool {
		return slices.Contains(ours.Settings.Own.Addresses, address)
	})
}

func readJSON(dir, name string, v any) error {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return wire.Unmarshal(data, v)
}

// entries returns the paths of the entries in a subfolder of dir, oldest first.
// If limit is positive, it reads only about that many, whichever they are.
func entries(dir, subfolder string, limit int) (paths []string) {
	f, err := os.Open(filepath.Join(dir, subfolder))
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(limit) // what is not listed now is listed next time
	for _, name := range slices.Sorted(slices.Values(names)) {
		if strings.HasSuffix(name, ".json") && !strings.HasPrefix(name, ".") { // a hidden file is still being written
			paths = append(paths, filepath.Join(f.Name(), name))
		}
	}
	return paths
}

// waiting returns the agent's spooled entries. The limit is that of [entries].
func (g *Guard) waiting(limit int) (paths []string) {
	for _, dir := range g.folders() {
		if found := entries(dir, spoolFolder, limit); len(found) > 0 && g.owns(dir) {
			paths = append(paths, found...)
		}
	}
	return paths
}

// uploadLock is held by the one process that is sending the spool. It only saves
// work, since an entry is safe to send twice.
func (g *Guard) uploadLock() *flock.Flock { return flock.New(filepath.Join(g.dir, "upload.lock")) }

// startUpload sees to the spool without making a call wait for it. It sends a
// few entries at once, and leaves any more to [Guard.Background].
func (g *Guard) startUpload(ctx context.Context) {
	const enoughToTell = 64
	paths, lock := g.waiting(enoughToTell), g.uploadLock()
	if len(paths) == 0 {
		return
	}
	if free, err := lock.TryLock(); !free && err == nil {
		return
	}
	done := false
	if len(paths) <= inlineEntries || g.Background == nil {
		ctx, cancel := context.WithTimeout(ctx, g.limits.upload)
		defer cancel()
		_, err := upload(ctx, g.quickClient(), paths)
		done = err == nil
	}
	lock.Close()
	if !done && g.Background != nil {
		g.Background()
	}
}

// Flush sends the agent's whole spool to the gate, with those in the folders
// named by also, and returns how many entries the gate took. If another process
// is sending, it waits for that to finish.
func (g *Guard) Flush(ctx context.Context, also ...string) (int, error) {
	g.Refresh(ctx)
	lock := g.uploadLock()
	defer lock.Close()
	_, _ = lock.TryLockContext(ctx, 100*time.Millisecond) // sending is safe without it
	paths := g.waiting(-1)
	for _, dir := range also {
		paths = append(paths, entries(dir, spoolFolder, -1)...)
	}
	return upload(ctx, g.patientClient(), paths)
}

// upload sends entries in order, until one has to wait. An entry that the gate
// will never take is moved aside, where it holds up no other.
func upload(ctx context.Context, c *client.Client, paths []string) (sent int, err error) {
	for _, path := range paths {
		switch err = deliver(ctx, c, path); {
		case err == nil:
			sent++
			err = os.Remove(path)
		case refusedForGood(err):
			aside := filepath.Join(path, "..", "..", refusedFolder)
			if err = os.MkdirAll(aside, 0o700); err == nil {
				err = os.Rename(path, filepath.Join(aside, filepath.Base(path)))
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // then another process got there first
			return sent, err
		}
	}
	return sent, nil
}
