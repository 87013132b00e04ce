// Package shadow stages an agent's edits in a working copy of a folder, submits
// them for review, and writes what people accept back into the folder.
//
// A working copy is not a sandbox. It catches what a program writes below its
// working directory, and restrains nothing.
package shadow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// A Store is where one user's shadows are kept.
type Store struct {
	// records and copies are two folders. A record says where an apply writes, so
	// records lies among Fermata's own data, which agents are denied. The working
	// copies lie outside it, because agents have to work in them.
	records, copies string
	// own are the folders that are neither copied nor written to.
	own []string
	// Progress, if set, hears how many files have been handled so far. It is
	// called from one goroutine at a time.
	Progress func(files int)
}

// NewStore returns the store of the user who has these folders.
func NewStore(d home.Dirs) *Store {
	base := d.Data
	if filepath.Dir(d.Data) == d.Config {
		base = d.Config
	}
	copies := base + "-shadows"
	return &Store{records: filepath.Join(d.Data, "shadows"), copies: copies, own: []string{d.Config, d.Data, d.Cache, copies}}
}

func (st *Store) progress(files int) {
	if st.Progress != nil {
		st.Progress(files)
	}
}

// Info describes a shadow.
type Info struct {
	ID string `json:"id"`
	// Path is the working copy, and Root the folder that it is a copy of.
	Path      string    `json:"path"`
	Root      string    `json:"root"`
	CreatedAt time.Time `json:"created_at"`
	// NotCopied is what the root had and the copy did not get.
	NotCopied []approval.PathNote `json:"not_copied,omitempty"`
	// ReviewID is that of the latest submission.
	ReviewID string `json:"review_id,omitempty"`
}

// A record is a shadow's stored state. Its file is replaced as a whole.
type record struct {
	Info
	Outer filetree.OuterRules `json:"outer"`
	// Refs is what [Shadow.refs] gave at the start.
	Refs string `json:"refs"`
	// Submitted identifies the working copy as it was at the latest submission.
	Submitted string `json:"submitted,omitempty"`
	// Applied lists the items of that review which have been written.
	Applied []string `json:"applied,omitempty"`
	// Rebased holds the new base of each path to which items were applied. Later
	// submissions are compared with that, and not with the file as it was at the start.
	Rebased map[string]approval.FileVersion `json:"moved,omitempty"`
	// Journal holds the steps of an apply that has not finished.
	Journal []step `json:"journal,omitempty"`
}

// A Shadow is one working copy and its record.
type Shadow struct {
	record
	store   *Store
	initial map[string]entry // see [Shadow.manifest]
}

// The files in a shadow's record folder.
const (
	recordFile   = "shadow.json"
	manifestFile = "base.json"
	packFile     = "base.pack"
	lockFile     = "lock"
)

func (s *Shadow) file(name string) string { return filepath.Join(s.store.records, s.ID, name) }

// List returns the shadows, oldest first.
func (st *Store) List() ([]Info, error) {
	ids, err := st.ids("")
	var list []Info
	for _, id := range ids {
		s, err := st.Open(id)
		if err != nil {
			return nil, err
		}
		list = append(list, s.Info)
	}
	slices.SortFunc(list, func(a, b Info) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return list, err
}

func (st *Store) ids(prefix string) (ids []string, err error) {
	entries, err := os.ReadDir(st.records)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		// One that is still being copied has no record yet.
		if _, err := os.Stat(filepath.Join(st.records, e.Name(), recordFile)); err == nil && strings.HasPrefix(e.Name(), prefix) {
			ids = append(ids, e.Name())
		}
	}
	return ids, err
}

// Open returns a shadow, by its id or a unique start of it.
func (st *Store) Open(prefix string) (*Shadow, error) {
	ids, err := st.ids(strings.ToLower(prefix))
	switch {
	case err != nil:
		return nil, err
	case len(ids) == 0 && prefix != "":
		// The console knows only the review's id.
		all, _ := st.List() // those that can be read are enough
		if i := slices.IndexFunc(all, func(s Info) bool { return strings.HasPrefix(s.ReviewID, prefix) && len(prefix) >= 8 }); i >= 0 {
			return st.Open(all[i].ID)
		}
		fallthrough
	case prefix == "":
		return nil, fmt.Errorf("there is no shadow %q; `fermata shadow list` shows those there are", prefix)
	case len(ids) > 1:
		return nil, fmt.Errorf("more than one shadow starts with %q; give more of the id", prefix)
	}
	s := &Shadow{store: st, record: record{Info: Info{ID: ids[0]}}}
	return s, s.readJSON(recordFile, &s.record)
}

func (s *Shadow) readJSON(name string, v any) error {
	data, err := os.ReadFile(s.file(name))
	if err == nil {
		err = wire.Unmarshal(data, v)
	}
	if err != nil {
		return fmt.Errorf("reading the record of shadow %s: %w", s.ID, err)
	}
	return nil
}

// writeFile durably writes a file in the shadow's record folder.
func (s *Shadow) writeFile(name, data string) error {
	dir, err := filetree.OpenWriter(s.file(""), "new")
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Put(name, strings.NewReader(data), 0o600, nil)
}

func (s *Shadow) save() error {
	data, err := wire.Marshal(s.record)
	if err != nil {
		return err
	}
	return s.writeFile(recordFile, string(data))
}

// locked runs change on the record as it is now, with other processes kept out.
// An apply that was cut short is finished first.
func (s *Shadow) locked(ctx context.Context, change func() error) error {
	lock := flock.New(s.file(lockFile))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("locking shadow %s: %w", s.ID, err)
	}
	defer lock.Close()
	var now record
	if err := s.readJSON(recordFile, &now); err != nil {
		return err
	}
	s.record = now
	if _, err := s.runJournal(); err != nil {
		return err
	}
	return change()
}

// latest returns the review of the latest submission, or nil if there is none.
// A gate that was set up afresh no longer knows the review. That is no error, so
// that the work can be submitted again.
func (s *Shadow) latest(ctx context.Context, c *client.Client) (*approval.Review, error) {
	if s.ReviewID == "" {
		return nil, nil
	}
	r, err := c.Review(ctx, s.ReviewID)
	if errors.Is(err, approval.ErrNotFound) {
		return nil, nil
	}
	return r, err
}

// Discard removes the working copy, and withdraws its review if anything in that
// is undecided or still to be written. What has been applied stays. Connect is
// called only if there is a review.
func (s *Shadow) Discard(ctx context.Context, connect func() (*client.Client, error)) error {
	err := s.locked(ctx, func() error {
		if s.ReviewID == "" {
			return nil
		}
		c, err := connect()
		if err != nil {
			return err
		}
		r, err := s.latest(ctx, c)
		if r != nil && (r.State.Open() || len(s.Applied) < r.Tally.Accepted) {
			_, err = c.DiscardReview(ctx, r.ID)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.remove()
}

func (s *Shadow) remove() error {
	if err := os.RemoveAll(filepath.Join(s.store.copies, s.ID)); err != nil {
		return err
	}
	return os.RemoveAll(s.file(""))
}
