package shadow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/review"
)

// A step takes one file of the root from one version to another. Repeating it is harmless.
type step struct {
	// From and To differ for a rename.
	From   string               `json:"from"`
	To     string               `json:"to"`
	Before approval.FileVersion `json:"before,omitzero"`
	After  approval.FileVersion `json:"after,omitzero"`
	Items  []string             `json:"items"`
	// Base is After without the owner's own edits, which the working copy never had.
	Base approval.FileVersion `json:"base,omitzero"`
	// Copy is where Before is saved first, if the step overwrites some of the owner's edits.
	Copy string `json:"copy,omitempty"`
}

// copySuffix ends the name of the owner's version of a file, after the agent's was taken.
const copySuffix = ".fermata-mine"

// planCopy returns a free name beside a file.
func (s *Shadow) planCopy(file string) (string, error) {
	for n, name := 2, file+copySuffix; ; n, name = n+1, fmt.Sprintf("%s%s-%d", file, copySuffix, n) {
		if _, err := os.Lstat(filepath.Join(s.Root, name)); errors.Is(err, fs.ErrNotExist) {
			return name, nil
		} else if err != nil {
			return "", err
		}
	}
}

// Apply writes the items accepted so far into the root, and returns the review
// as it then stands. An item that clashes with what the root's owner has done
// meanwhile is not written, and has its Conflict set; the others still are.
//
// Every file is checked before any is written. The steps then go into a journal,
// so that the next command on this shadow finishes them after a crash.
func (s *Shadow) Apply(ctx context.Context, c *client.Client) (r *approval.Review, err error) {
	err = s.locked(ctx, func() error {
		if s.ReviewID == "" {
			return fmt.Errorf("shadow %s has no review yet; run `fermata shadow submit %[1]s`", s.ID)
		}
		if r, err = c.Review(ctx, s.ReviewID); err != nil {
			return err
		} else if r.State == approval.ReviewDiscarded {
			return nil
		}
		var gate policy.Snapshot
		if err := c.Send(ctx, http.MethodGet, "/v1/policy", nil, &gate); err != nil {
			return err
		}
		conflicts, err := s.plan(r, protectedIn(s.Root, slices.Concat(s.store.own, gate.Settings.Own.Paths)))
		if err != nil {
			return err
		}
		late, err := s.runJournal()
		if err != nil {
			return err
		}
		r, err = c.ReportApplied(ctx, r.ID, approval.Application{Items: s.Applied, Conflicts: append(conflicts, late...)})
		if err != nil {
			return fmt.Errorf("what was accepted is written, but the gate has not heard so: %w", err)
		}
		return nil
	})
	return r, err
}

// plan journals the steps that write r's accepted items, and returns those that clash.
func (s *Shadow) plan(r *approval.Review, protected protectedPaths) (conflicts []approval.ItemConflict, err error) {
	t, err := s.openTree()
	if err != nil {
		return nil, err
	}
	defer t.Close()
	accepted, applied := review.Accepted(r.Items), setOf(s.Applied)
	for i := range accepted {
		accepted[i].Applied = applied[accepted[i].ID] // the gate may not have heard of the last apply
	}
	byPath := review.ByPath(accepted)
	var removals, writes []step
	for _, frozen := range r.Files {
		items := byPath[frozen.Path]
		if len(review.Applied(items)) == len(items) {
			continue
		}
		f, err := review.Thaw(frozen, func(v approval.FileVersion) (string, error) {
			c, err := s.load(cmp.Or(frozen.RenamedFrom, frozen.Path), v)
			return c.Data, err
		})
		if err != nil {
			return nil, err
		}
		st, clashes, err := s.planFile(t, f, items, protected)
		if err == nil && len(st.Items) > 0 && st.Before.Mode != "" && slices.ContainsFunc(items, review.Overwrites) {
			st.Copy, err = s.planCopy(st.From)
		}
		switch conflicts = append(conflicts, clashes...); {
		case err != nil:
			return nil, err
		case len(st.Items) == 0:
		case st.After.Mode == "":
			removals = append(removals, st) // first, to clear the way where a file and a folder swap
		default:
			writes = append(writes, st)
		}
	}
	if s.Journal = slices.Concat(removals, writes); len(s.Journal) == 0 {
		return conflicts, nil
	}
	return conflicts, s.save()
}

func (s *Shadow) planFile(t tree, f review.File, items []approval.ReviewItem, protected protectedPaths) (st step, conflicts []approval.ItemConflict, err error) {
	st.From, _ = f.With(review.Applied(items))
	current, info, refusal := t.read(st.From)
	switch {
	case protected.has(f.From) || protected.has(f.Path):
		refusal = filetree.Obstacle("it is among Fermata's own files")
	case filetree.IsObstacle(refusal) && f.Base.Absent():
		refusal = nil // a removal may clear the way; the step looks again
	case refusal == nil && info != nil && info.Mode()&specialBits != 0:
		refusal = filetree.Obstacle("the file is setuid or setgid")
	case refusal == nil && info != nil && info.Mode()&0o200 == 0:
		refusal = filetree.Obstacle("the file is read-only")
	}
	if refusal != nil {
		return st, conflictsOf(refusal, unwritten(items)...), nil
	}
	if first := items[0]; first.Kind == approval.ItemRename && !first.Applied {
		if there, _, err := t.read(f.Path); err != nil || !there.Absent() {
			conflicts, items = conflictsOf(cmp.Or(err, errTaken), first.ID), items[1:]
		}
	}
	merged, report := f.Merge(items, current)
	if conflicts = append(conflicts, report.Conflicts...); len(report.Items) == 0 {
		return st, conflicts, nil
	}
	added := setOf(report.Items)
	to, base := f.With(slices.DeleteFunc(slices.Clone(items), func(it approval.ReviewItem) bool { return !it.Applied && !added[it.ID] }))
	st.To, st.Before, st.Items = to, current.Version(), report.Items
	if st.After, err = s.saveContent(merged); err == nil {
		st.Base, err = s.saveContent(base)
	}
	return st, conflicts, err
}

// runJournal carries out the journal's steps, and returns the items of those
// that could not be. It takes no context, because stopping part-way would
// leave the folder half changed.
func (s *Shadow) runJournal() (conflicts []approval.ItemConflict, err error) {
	if len(s.Journal) == 0 {
		return nil, nil
	}
	t, err := s.openTree()
	if err != nil {
		return nil, err
	}
	defer t.Close()
	if s.Rebased == nil {
		s.Rebased = map[string]approval.FileVersion{}
	}
	for i, st := range s.Journal {
		if err := s.runStep(t, st); err != nil {
			conflicts = append(conflicts, conflictsOf(err, st.Items...)...)
			continue
		}
		s.Rebased[st.From] = approval.FileVersion{}
		s.Rebased[st.To], s.Applied = st.Base, append(s.Applied, st.Items...)
		s.store.progress(i + 1)
	}
	s.Journal = nil
	return conflicts, s.save()
}

var (
	errTaken   error = filetree.Obstacle("another file was made there meanwhile")
	errChanged error = filetree.Obstacle("the file was changed just now")
)

// runStep does what is left of a step. It reads the files again first, because the
// owner may have changed them since the step was planned, above all after a crash.
func (s *Shadow) runStep(t tree, st step) error {
	t.RemoveLeftover(st.To)
	after, err := s.load(st.From, st.After)
	if err != nil {
		return err
	}
	target, old, err := t.read(st.To)
	source := target
	if err == nil && st.From != st.To {
		source, old, err = t.read(st.From)
	}
	if err == nil && st.Copy != "" && source.Version() == st.Before {
		t.RemoveLeftover(st.Copy)
		err = t.write(st.Copy, source, old)
	}
	switch {
	case after.Absent() && filetree.IsObstacle(err):
		return nil // it is gone, and a later step has already used its place
	case err != nil:
		return err
	case target == after:
	case source.Version() != st.Before:
		return errChanged
	case st.From != st.To && !target.Absent():
		return errTaken
	case !after.Absent():
		if err := t.write(st.To, after, old); err != nil {
			return err
		}
	}
	if (after.Absent() || st.From != st.To) && !source.Absent() && source.Version() == st.Before {
		if err := t.Delete(st.From); err != nil {
			return err
		}
	}
	s.dropEmptyFolders(t, st.From)
	return nil
}

// dropEmptyFolders removes the empty folders above a file that the agent removed too.
func (s *Shadow) dropEmptyFolders(t tree, file string) {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(s.Path, dir)); err == nil && info.IsDir() || t.Remove(dir) != nil {
			return
		}
	}
}

func conflictsOf(cause error, ids ...string) (conflicts []approval.ItemConflict) {
	for _, id := range ids {
		conflicts = append(conflicts, approval.ItemConflict{ID: id, Reason: cause.Error()})
	}
	return conflicts
}

func unwritten(items []approval.ReviewItem) (ids []string) {
	for _, it := range items {
		if !it.Applied {
			ids = append(ids, it.ID)
		}
	}
	return ids
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
