package snapshot

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// A Hash is the SHA-256 that names an object.
type Hash [sha256.Size]byte

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) error {
	if hex.DecodedLen(len(text)) != len(h) {
		return fmt.Errorf("%q is not a SHA-256", text)
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// chunkSize is the most content that one object holds. A larger file is stored as
// its chunks, plus an object that lists their hashes. So a call that appends to a
// log, or updates a few rows of a database, adds only the chunks that changed.
const chunkSize = 256 << 10

// onDisk is the space that a file of this size takes on a usual file system.
func onDisk(size int64) int64 { return (size + 4095) &^ 4095 }

func (p *Project) object(h Hash) string {
	name := hex.EncodeToString(h[:])
	return p.file("objects", name[:2], name[2:])
}

// A copier reads files into the store. Each goroutine has its own.
type copier struct {
	project *Project
	// hashOnly leaves the store as it is.
	hashOnly bool
	// added is the space that the new objects take.
	added  int64
	buffer []byte
}

// errStore marks a failure to write to the store, as opposed to one to read the file.
var errStore = errors.New("cannot write to the snapshot store")

// copy stores a file's content, or a link's target, and returns its hash and size.
func (c *copier) copy(path string, mode fs.FileMode) (Hash, int64, error) {
	if mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		if err != nil {
			return Hash{}, 0, err
		}
		return c.copyFrom(strings.NewReader(target))
	}
	// The file may have become a named pipe since it was seen, and that must not block.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Hash{}, 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return Hash{}, 0, cmp.Or(err, fs.ErrInvalid)
	}
	return c.copyFrom(io.LimitReader(f, info.Size())) // it may be growing
}

func (c *copier) copyFrom(r io.Reader) (h Hash, size int64, err error) {
	if c.buffer == nil {
		c.buffer = make([]byte, chunkSize)
	}
	var list []byte
	for n := chunkSize; n == chunkSize; {
		if n, err = io.ReadFull(r, c.buffer); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return h, 0, err
		}
		if n == 0 && size > 0 {
			break
		}
		if h, err = c.put(c.buffer[:n]); err != nil {
			return h, 0, err
		}
		list, size = append(list, h[:]...), size+int64(n)
	}
	if size <= chunkSize {
		return h, size, nil
	}
	h, err = c.put(list)
	return h, size, err
}

// put stores one object. One that is already there is compared and not trusted,
// so that storing the same content again repairs a damaged or half-written copy.
func (c *copier) put(data []byte) (Hash, error) {
	h := Hash(sha256.Sum256(data))
	if c.hashOnly {
		return h, nil
	}
	path := c.project.object(h)
	f, err := create(path, os.O_EXCL|syscall.O_NONBLOCK)
	if err == nil {
		c.added += onDisk(int64(len(data)))
	} else if errors.Is(err, fs.ErrExist) {
		if have, err := os.ReadFile(path); err == nil && bytes.Equal(have, data) {
			return h, nil
		}
		// Another goroutine may be writing the same bytes, so never make the file shorter than those.
		if f, err = create(path, 0); err == nil {
			_ = f.Truncate(int64(len(data))) // if that fails, reading finds the damage
		}
	}
	if err == nil {
		_, err = f.Write(data)
		err = cmp.Or(err, f.Close())
	}
	if err != nil {
		return h, fmt.Errorf("%w: %w", errStore, err)
	}
	return h, nil
}

// readObject returns an object, after checking it against its name.
func (p *Project) readObject(h Hash) ([]byte, error) {
	data, err := os.ReadFile(p.object(h))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w: the saved content is missing", ErrDamaged)
	case err != nil:
		return nil, err
	case sha256.Sum256(data) != h:
		return nil, fmt.Errorf("%w: the saved content does not match its checksum", ErrDamaged)
	}
	return data, nil
}

// chunks returns the objects that make up a version's content, in order.
func (p *Project) chunks(v Version) ([]Hash, error) {
	if v.Size <= chunkSize {
		return []Hash{v.Hash}, nil
	}
	list, err := p.readObject(v.Hash)
	var chunks []Hash
	for h := range slices.Chunk(list[:len(list)-len(list)%sha256.Size], sha256.Size) {
		chunks = append(chunks, Hash(h))
	}
	return chunks, err
}

// content returns a reader of a kept version. It fails rather than yield a wrong byte.
func (p *Project) content(v Version) io.Reader {
	chunks, err := p.chunks(v)
	return &contentReader{project: p, chunks: chunks, err: err}
}

type contentReader struct {
	project *Project
	chunks  []Hash
	unread  []byte
	err     error
}

func (r *contentReader) Read(into []byte) (int, error) {
	for len(r.unread) == 0 && r.err == nil {
		if len(r.chunks) == 0 {
			return 0, io.EOF
		}
		r.unread, r.err = r.project.readObject(r.chunks[0])
		r.chunks = r.chunks[1:]
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, r.err
}

// syncContent waits until a kept version is on the disk.
func (p *Project) syncContent(v Version) error {
	chunks, err := p.chunks(v)
	if v.Size > chunkSize {
		chunks = append(chunks, v.Hash)
	}
	for _, h := range chunks {
		err = cmp.Or(err, syncFile(p.object(h)))
	}
	return err
}
