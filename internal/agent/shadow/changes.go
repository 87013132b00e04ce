package shadow

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Changes is how a working copy differs from its base.
type Changes struct {
	Files   []approval.ReviewFile `json:"files"`
	LeftOut []approval.PathNote   `json:"left_out"`
	// digest identifies the working copy, whatever its base is by now.
	digest string
}

// Changes compares the working copy with its base. It leaves out the files and
// folders named in without.
func (s *Shadow) Changes(ctx context.Context, without []string) (*Changes, error) {
	base, err := s.base()
	if err != nil {
		return nil, err
	}
	w := &walk{Shadow: s, top: s.Path, tracked: pathOrParent(maps.Keys(base))}
	w.folder = func(dir string, empty bool) error {
		if !empty {
			return nil
		}
		if _, err := os.Lstat(filepath.Join(s.Root, dir)); err != nil {
			w.leaveOut(dir, "an empty folder")
		}
		return nil
	}
	// A file whose stamp is unchanged need not be read. The exception is one that
	// was copied in the same clock tick in which the copying ended: an edit within
	// that tick would have left the stamp as it was.
	started := stampAt(s.file(manifestFile)).Changed
	w.file = func(p string, st filetree.Stat, buffer *[]byte) (entry, error) {
		if e := s.initial[p]; e.Stamp.Changed != 0 && e.Stamp.Changed < started && e.Stamp == stampOf(st) {
			return e, nil
		}
		return s.identify(w.at(p), st.Mode&os.ModeSymlink != 0, buffer)
	}
	if err := w.run(ctx); err != nil {
		return nil, err
	}
	// A file that the walk left out must not be reported as deleted.
	unseen := map[string]bool{}
	for _, note := range w.leftOut {
		unseen[note.Path] = true
	}
	unwanted := map[string]bool{}
	for _, p := range without {
		p = rebase(rebase(p, s.Path, "."), s.Root, ".")
		unwanted[path.Clean(filepath.ToSlash(p))] = true
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(base)), maps.Keys(w.found))
	slices.Sort(paths)
	c := &Changes{LeftOut: w.leftOut}
	if s.refs() != s.Refs {
		c.LeftOut = append(c.LeftOut, approval.PathNote{Path: ".git", Reason: "commits, branches and stashes stay in the working copy"})
	}
	var digested strings.Builder
	for _, p := range slices.Compact(paths) {
		was, is := base[p].FileVersion, w.found[p].FileVersion
		switch {
		case was == is || below(unseen, p):
		case below(unwanted, p):
			c.LeftOut, is = append(c.LeftOut, approval.PathNote{Path: p, Reason: "changed, and left out on request"}), was
		default:
			c.Files = append(c.Files, approval.ReviewFile{Path: p, Base: was, Proposed: is})
		}
		if is.Mode != "" {
			digested.WriteString(p + "\x00" + string(is.Mode) + is.SHA256)
		}
	}
	c.digest = wire.Digest(digested.String())
	s.pairRenames(c)
	return c, nil
}

// below reports whether p, or a folder above it, is in the set.
func below(set map[string]bool, p string) bool {
	for parent := range review.Parents(p) {
		if set[parent] {
			return true
		}
	}
	return set[p]
}

func (s *Shadow) identify(path string, link bool, buffer *[]byte) (entry, error) {
	if link {
		return s.readLink(path, buffer)
	}
	f, info, err := openFile(path)
	if err != nil {
		return entry{}, err
	}
	defer f.Close()
	return readFile(f, info, buffer, io.Discard)
}

// read returns the bytes of a change.
func (s *Shadow) read(change approval.ReviewFile) (f review.File, err error) {
	f = review.File{Path: change.Path, From: cmp.Or(change.RenamedFrom, change.Path)}
	if err := review.CheckSize(f.Path, max(change.Base.Size, change.Proposed.Size)); err != nil {
		return f, err
	}
	if f.Base, err = s.load(f.From, change.Base); err != nil || change.Proposed.Mode == "" {
		return f, err
	}
	var data []byte
	e, err := s.identify(filepath.Join(s.Path, f.Path), change.Proposed.Mode == approval.ModeSymlink, &data)
	f.Proposed = review.Content{Mode: e.Mode, Data: string(data)}
	return f, err
}

// Read returns the changes with their bytes, or refuses those too large to review.
func (s *Shadow) Read(c *Changes) ([]approval.FileChange, error) {
	var files []approval.FileChange
	var size int
	for _, change := range c.Files {
		f, err := s.read(change)
		if err != nil {
			return nil, err
		}
		if size += len(f.Base.Data) + len(f.Proposed.Data); size > approval.MaxReviewBody {
			return nil, approval.ErrTooLarge.Errorf("with %q, the changes come to more than the %d MiB that a review may be", f.Path, approval.MaxReviewBody>>20)
		}
		files = append(files, f.Change())
	}
	return files, nil
}

// The search for a renamed file that was also edited is bounded by these.
const (
	maxRenamePairs = 400
	maxRenameSize  = 1 << 20
)

// pairRenames joins each deleted file with a new one that has the same content
// or, failing that, most of its lines. One item then moves it, so that the
// deletion cannot be accepted without the creation.
func (s *Shadow) pairRenames(c *Changes) {
	var gone, made []*approval.ReviewFile
	paths, folders := map[string]bool{}, map[string]bool{}
	for _, f := range c.Files {
		paths[f.Path] = true
		for parent := range review.Parents(f.Path) {
			folders[parent] = true
		}
	}
	for i := range c.Files {
		switch f := &c.Files[i]; {
		case folders[f.Path] || below(paths, path.Dir(f.Path)): // a file and a folder swap, and one must go first
		case f.Proposed.Mode == "" && f.Base.Size > 0:
			gone = append(gone, f)
		case f.Base.Mode == "" && f.Proposed.Size > 0:
			made = append(made, f)
		}
	}
	join := func(from, to *approval.ReviewFile) {
		to.RenamedFrom, to.Base = from.Path, from.Base
		*from = approval.ReviewFile{}
	}
	same := map[string][]*approval.ReviewFile{}
	for _, f := range gone {
		same[f.Base.SHA256] = append(same[f.Base.SHA256], f)
	}
	for _, f := range made {
		if from := same[f.Proposed.SHA256]; len(from) > 0 {
			same[f.Proposed.SHA256] = from[1:]
			join(from[0], f)
		}
	}
	gone = slices.DeleteFunc(gone, func(f *approval.ReviewFile) bool { return f.Path == "" || f.Base.Size > maxRenameSize })
	made = slices.DeleteFunc(made, func(f *approval.ReviewFile) bool { return f.RenamedFrom != "" || f.Proposed.Size > maxRenameSize })
	for i := 0; i < len(made) && len(gone)*len(made) <= maxRenamePairs; i++ {
		to := made[i]
		if j := slices.IndexFunc(gone, func(from *approval.ReviewFile) bool {
			if from.Path == "" {
				return false
			}
			f, err := s.read(approval.ReviewFile{Path: to.Path, RenamedFrom: from.Path, Base: from.Base, Proposed: to.Proposed})
			return err == nil && f.MostlyKept()
		}); j >= 0 {
			join(gone[j], to)
		}
	}
	c.Files = slices.DeleteFunc(c.Files, func(f approval.ReviewFile) bool { return f.Path == "" })
}
