// Package snapshot keeps the files that an agent's call may change, so that a
// person can put them back.
//
// [Project.Begin] scans the files before a call and copies any content that the
// store lacks. [Store.End] scans again, and stores the difference as a [Record].
// [Project.Plan] and [Project.Apply] take records back. [History] tells risk
// analysis which files an execution wrote itself.
//
// The store is a private folder outside the project:
//
//	open/PROJECT.KEY.NAME   a call that has begun and not ended
//	locks/PROJECT           held during every scan and every change below
//	projects/PROJECT/
//	    root                the project's path
//	    objects/ab/cdef…    file contents, named by their SHA-256
//	    records/NAME        what one call or undo changed
//	    index               the last scan of the whole project
//	    before/NAME         the scan with which an open call began
//	    owners/EXECUTION    what an execution wrote
//	    usage               the size of objects/
//
// The page docs/undo.md describes the behaviour and its limits.
package snapshot

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// A Store holds one user's snapshots. Several processes may share it.
type Store struct {
	dir string
	// own are Fermata's folders, which are never copied, even if a project contains them.
	own    []string
	limits policy.Snapshots
	now    func() time.Time
	// afterStep, if set, is called after each step of an undo. Tests stop there.
	afterStep func()
}

// Open returns the store of the user who has these folders. It touches no file.
func Open(d home.Dirs, limits policy.Snapshots) *Store {
	return &Store{dir: filepath.Join(d.Data, "snapshots"), own: []string{d.Config, d.Data, d.Cache}, limits: limits.WithDefaults(), now: time.Now}
}

// Dir returns the store's folder.
func (s *Store) Dir() string { return s.dir }

// Limits returns the settings that apply, with their defaults filled in.
func (s *Store) Limits() policy.Snapshots { return s.limits }

// A Project is the part of the store that belongs to one project.
type Project struct {
	// Root is the project's folder, with links resolved.
	Root  string
	store *Store
	id    string
}

// Project returns the snapshots of the project at root, which need not exist any more.
func (s *Store) Project(root string) *Project {
	root = resolve(root)
	return &Project{Root: root, store: s, id: wire.Digest("project", root)[:16]}
}

// Projects lists the projects that have snapshots.
func (s *Store) Projects() ([]*Project, error) {
	ids, err := names(filepath.Join(s.dir, "projects"))
	var projects []*Project
	for _, id := range ids {
		p := &Project{store: s, id: id}
		// A project whose root cannot be read gets one again with its next snapshot.
		if root, err := readSealed(p.file("root")); err == nil {
			p.Root = root
			projects = append(projects, p)
		}
	}
	return projects, err
}

// resolve follows the links in as much of an absolute path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// key returns the name under which the store knows a file. It has forward
// slashes, and is relative if the file lies in the project. The root's key is ".".
func (p *Project) key(abs string) string {
	if abs == p.Root {
		return "."
	}
	return filepath.ToSlash(strings.TrimPrefix(abs, p.Root+string(filepath.Separator)))
}

// abs is the reverse of [Project.key].
func (p *Project) abs(key string) string {
	if name := filepath.FromSlash(key); filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.Root, key)
}

// child returns the key of an entry in a folder.
func (p *Project) child(folder, name string) string {
	switch {
	case folder == ".":
		return name
	case filepath.IsAbs(folder): // it may lead into the project
		return p.key(filepath.Join(folder, name))
	}
	return folder + "/" + name
}

// within reports whether the key lies in the folder, or is the folder.
func (p *Project) within(key, folder string) bool {
	return strings.HasPrefix(p.abs(key)+string(filepath.Separator), strings.TrimSuffix(p.abs(folder), string(filepath.Separator))+string(filepath.Separator))
}

// Is reports whether a path names the project's root.
func (p *Project) Is(path string) bool {
	abs, err := filepath.Abs(path)
	return err == nil && resolve(abs) == p.Root
}

// Contains reports whether an absolute path is the project's root or lies below it.
func (p *Project) Contains(path string) bool { return p.within(resolve(path), ".") }

func (p *Project) file(parts ...string) string {
	return filepath.Join(p.store.dir, "projects", p.id, filepath.Join(parts...))
}

// lock keeps other processes out of the project's snapshots until unlock is called.
func (p *Project) lock(ctx context.Context) (unlock func(), err error) {
	path := filepath.Join(p.store.dir, "locks", p.id)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for another snapshot of %s: %w", p.Root, err)
	}
	if root, _ := readSealed(p.file("root")); root != p.Root {
		if err := writeSealed(p.file("root"), p.Root); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
	}
	return func() { _ = lock.Close() }, nil // closing releases it, whatever the error
}

// usage returns the bytes that the project's objects take. A kill can leave the
// number too low, until the next pruning counts again.
func (p *Project) usage() int64 {
	if data, _ := os.ReadFile(p.file("usage")); len(data) == 8 {
		return int64(binary.LittleEndian.Uint64(data))
	}
	return 0
}

func (p *Project) setUsage(n int64) {
	if f, err := create(p.file("usage"), 0); err == nil {
		_, _ = f.Write(binary.LittleEndian.AppendUint64(nil, uint64(n))) // see usage
		f.Close()
	}
}

// room returns how many more bytes the project may store, given how many it
// does. Snapshots leave the end of the disk to the person's own work.
func (p *Project) room(usage int64) int64 {
	room := int64(p.store.limits.MaxSize) - usage
	if free, total, ok := filetree.Space(nearestExisting(p.store.dir)); ok {
		room = min(room, free-min(total/20, 256<<20))
	}
	return room
}

// nearestExisting returns path or, if there is nothing there yet, the nearest folder above it.
func nearestExisting(path string) string {
	for parent := filepath.Dir(path); !exists(path) && parent != path; parent = filepath.Dir(path) {
		path = parent
	}
	return path
}

func exists(path string) bool {
	_, err := filetree.Lstat(path)
	return err == nil
}

// names lists a folder in order. One that does not exist is empty.
func names(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var list []string
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), ".new") {
			list = append(list, e.Name())
		}
	}
	return list, err
}

// create opens a private file for writing, and makes its folder if need be.
func create(path string, flags int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, 0o600)
		}
	}
	return f, err
}

// A sealed file starts with a line that gives the format and a checksum of the
// rest, as in "fermata-snapshot 1 8a9136aa". So damage is noticed, and never
// leads to a wrong path or a wrong mode.
const (
	sealPrefix = "fermata-snapshot "
	format     = "1"
)

var (
	// ErrDamaged means that a file in the store is not as it was written.
	ErrDamaged = errors.New("the snapshot store is damaged")
	errNewer   = errors.New("it was written by a later version of Fermata")
)

func seal(body ...string) string {
	var sum uint32
	var buffer [32 << 10]byte // spares a copy of the whole body
	for _, part := range body {
		for part != "" {
			n := copy(buffer[:], part)
			sum, part = crc32.Update(sum, crc32.IEEETable, buffer[:n]), part[n:]
		}
	}
	return fmt.Sprintf("%s%s %08x", sealPrefix, format, sum)
}

// writeSealed replaces a file so that a kill leaves the old content or the new.
// It does not wait for the disk; [syncFile] does that where it matters.
func writeSealed(path string, body ...string) error {
	temp, err := writeTemp(path, body...)
	if err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// writeTemp writes a sealed file beside path, and returns its name.
func writeTemp(path string, body ...string) (string, error) {
	temp := path + ".new"
	_ = os.Remove(temp) // a kill may have left one
	f, err := create(temp, os.O_EXCL)
	if err != nil {
		return "", err
	}
	w := bufio.NewWriterSize(f, 64<<10)
	_, _ = w.WriteString(seal(body...) + "\n") // Flush reports any error
	for _, part := range body {
		_, _ = w.WriteString(part)
	}
	if err := cmp.Or(w.Flush(), f.Close()); err != nil {
		_ = os.Remove(temp) // err is the error to report
		return "", err
	}
	return temp, nil
}

func readSealed(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var text strings.Builder
	if info, err := f.Stat(); err == nil {
		text.Grow(int(info.Size()))
	}
	if _, err := io.Copy(&text, f); err != nil {
		return "", err
	}
	first, body, _ := strings.Cut(text.String(), "\n")
	if first == seal(body) {
		return body, nil
	}
	if words := strings.Fields(first); len(words) > 1 && words[0]+" " == sealPrefix && words[1] != format {
		return "", fmt.Errorf("cannot read %s: %w", path, errNewer)
	}
	return "", fmt.Errorf("%w: %s does not match its checksum", ErrDamaged, path)
}

func writeJSON(path string, v any) error {
	data, err := wire.Marshal(v)
	if err != nil {
		return err
	}
	return writeSealed(path, string(data))
}

func readJSON(path string, v any) error {
	body, err := readSealed(path)
	if err != nil {
		return err
	}
	return wire.Unmarshal([]byte(body), v)
}

// syncFile waits until a file is on the disk, along with its name.
func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		defer dir.Close()
		defer dir.Sync() //nolint:errcheck // Windows cannot sync a folder
	}
	return cmp.Or(f.Sync(), f.Close())
}
