package shadow

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strings"
	"syscall"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/review"
)

// An entry is a file that a walk found.
type entry struct {
	approval.FileVersion
	// Offset is where the file's content starts in the pack file.
	Offset int64 `json:"offset,omitzero"`
	// Stamp is the stamp that the file had in the working copy, just after it was copied.
	Stamp stamp `json:"stamp,omitzero"`
}

// A stamp differs once a file has been touched in any way. Size and modification
// time would not do: a program can keep both.
type stamp struct {
	Inode   uint64 `json:"inode"`
	Changed int64  `json:"changed"`
}

func stampOf(st filetree.Stat) stamp { return stamp{Inode: st.Inode, Changed: st.Changed} }

// stampAt returns a file's stamp. If there is none to be had it returns the zero
// stamp, with which a file is always read.
func stampAt(path string) stamp {
	st, _ := filetree.Lstat(path)
	return stampOf(st)
}

func (e entry) reviewable() bool { return e.Size <= review.MaxFileSize }

const specialBits = fs.ModeSetuid | fs.ModeSetgid

// noPolling changes nothing for a regular file, but spares four system calls each.
const noPolling = syscall.O_NONBLOCK

func modeOf(m fs.FileMode) approval.FileMode {
	if m&0o100 != 0 {
		return approval.ModeExecutable
	}
	return approval.ModeFile
}

func openFile(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|noPolling, 0)
	if err != nil {
		return nil, nil, unreadable(err)
	}
	info, err := f.Stat()
	if err == nil && info.Mode()&specialBits != 0 {
		err = skip("setuid or setgid")
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// readFile hashes a file and copies it to out. It also leaves the content in
// buffer, unless the file is too large to review.
func readFile(f *os.File, info fs.FileInfo, buffer *[]byte, out io.Writer) (entry, error) {
	hash, head := sha256.New(), bytes.NewBuffer((*buffer)[:0])
	head.Grow(int(min(info.Size(), review.MaxFileSize)) + bytes.MinRead)
	if _, err := head.ReadFrom(io.LimitReader(f, review.MaxFileSize+1)); err != nil {
		return entry{}, err
	}
	*buffer, out = head.Bytes(), io.MultiWriter(hash, out)
	size, err := head.WriteTo(out)
	if err == nil && size > review.MaxFileSize {
		var rest int64
		rest, err = io.Copy(out, f)
		size += rest
	}
	return entry{FileVersion: approval.FileVersion{Mode: modeOf(info.Mode()), Size: size, SHA256: hex.EncodeToString(hash.Sum(nil))}}, err
}

// readLink identifies a link by the target that it has, or would have, in the root.
func (s *Shadow) readLink(path string, buffer *[]byte) (entry, error) {
	target, err := os.Readlink(path)
	if err != nil {
		return entry{}, unreadable(err)
	}
	target = rebase(target, s.Path, s.Root)
	*buffer = append((*buffer)[:0], target...)
	return entry{FileVersion: review.Content{Mode: approval.ModeSymlink, Data: target}.Version()}, nil
}

// rebase moves a path that lies in one folder to the same place in another.
func rebase(path, from, to string) string {
	if rest, ok := strings.CutPrefix(path, from); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		return to + rest
	}
	return path
}

// manifest returns the files as they were at the start.
func (s *Shadow) manifest() (map[string]entry, error) {
	if s.initial == nil {
		if err := s.readJSON(manifestFile, &s.initial); err != nil {
			return nil, err
		}
	}
	return s.initial, nil
}

// base returns what the working copy is compared with: the files at the start,
// plus whatever has been applied since.
func (s *Shadow) base() (map[string]entry, error) {
	first, err := s.manifest()
	if err != nil {
		return nil, err
	}
	base := maps.Clone(first)
	for path, v := range s.Rebased {
		if base[path] = (entry{FileVersion: v}); v.Mode == "" {
			delete(base, path)
		}
	}
	return base, nil
}

// saveContent keeps content under its hash, and returns its version.
func (s *Shadow) saveContent(c review.Content) (approval.FileVersion, error) {
	v := c.Version()
	if _, err := os.Stat(s.file(v.SHA256)); err == nil || c.Absent() {
		return v, nil
	}
	return v, s.writeFile(v.SHA256, c.Data)
}

// load returns a version that was stored, or that path had at the start.
func (s *Shadow) load(path string, v approval.FileVersion) (review.Content, error) {
	if v.Mode == "" {
		return review.Content{}, nil
	}
	first, err := s.manifest()
	if err != nil {
		return review.Content{}, err
	}
	var data []byte
	if e := first[path]; e.SHA256 == v.SHA256 {
		data, err = s.unpack(e)
	} else {
		data, err = os.ReadFile(s.file(v.SHA256))
	}
	c := review.Content{Mode: v.Mode, Data: string(data)}
	if err == nil && c.Version() != v {
		err = errors.New("its hash is wrong")
	}
	if err != nil {
		return review.Content{}, fmt.Errorf("the record of shadow %s lacks a version of %s: %w", s.ID, path, err)
	}
	return c, nil
}

func (s *Shadow) unpack(e entry) ([]byte, error) {
	pack, err := os.Open(s.file(packFile))
	if err != nil {
		return nil, err
	}
	defer pack.Close()
	data := make([]byte, e.Size)
	_, err = pack.ReadAt(data, e.Offset)
	return data, err
}
