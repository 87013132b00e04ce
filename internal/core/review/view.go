package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// Masked returns r with the secrets hidden in what people and the agent wrote.
func Masked(r approval.Review) approval.Review {
	r.Title, r.Items, r.Comments, r.LeftOut = redact.String(r.Title), slices.Clone(r.Items), slices.Clone(r.Comments), slices.Clone(r.LeftOut)
	r.ExecutionID, r.IdempotencyKey = redact.Name(r.ExecutionID), redact.Name(r.IdempotencyKey)
	for i := range r.Items {
		it := &r.Items[i]
		it.Feedback, it.Conflict = redact.String(it.Feedback), redact.String(it.Conflict)
	}
	for i := range r.Comments {
		r.Comments[i].Text = redact.String(r.Comments[i].Text)
	}
	for i := range r.LeftOut {
		r.LeftOut[i].Reason = redact.String(r.LeftOut[i].Reason)
	}
	return r
}

// Erased returns what to store of a closed review once its secrets have had
// their time. If its files hold any, they are pruned.
func Erased(r approval.Review, secretsInFiles bool) approval.Review {
	erased := Masked(r)
	erased.ExecutionID, erased.Pruned = r.ExecutionID, r.Pruned || secretsInFiles
	return erased
}

// A Showing says how a review is shown.
type Showing struct {
	// Masked hides secrets, and Contents adds the bytes of each result.
	Masked, Contents bool
}

// Expand fills in what is derived from a review's contents: each item's diff
// and each file's result.
func Expand(r *approval.Review, read func(approval.FileVersion) (string, error), how Showing) error {
	r.Files, r.Items = slices.Clone(r.Files), slices.Clone(r.Items)
	items, inEffect := ByPath(r.Items), InEffect(r)
	for i, frozen := range r.Files {
		f, err := Thaw(frozen, read)
		if err != nil {
			return err
		}
		f.Render(items[f.Path], how.Masked)
		path, c := f.With(inEffect[f.Path])
		if c.Absent() {
			continue
		}
		shown := &r.Files[i]
		if shown.ResultPath, shown.Result = path, c.Version(); !how.Contents {
			continue
		}
		if how.Masked {
			c.Data = redact.File(path, c.Data)
		}
		shown.ResultText, shown.ResultB64 = c.encode()
	}
	return nil
}

// Label names an item in a few words.
func Label(it approval.ReviewItem) string {
	if it.Kind == approval.ItemHunk {
		return fmt.Sprintf("%s:%d", it.Path, it.Hunk.BaseStart+1)
	}
	return fmt.Sprintf("%s (%s)", it.Path, it.Kind)
}

// These keep feedback within what a model can be given: so many items, and more
// only while what people wrote on them has no more than so many bytes.
const (
	maxListed  = 100
	maxWritten = 64 << 10
)

// Feedback tells the agent's model what became of its edits. It is empty while
// nothing has.
func Feedback(r *approval.Review) string {
	if r.State == approval.ReviewPending && len(r.Comments) == 0 {
		return ""
	}
	t := r.Tally
	lines := []string{fmt.Sprintf("Changes accepted: %d of %d. Rejected: %d. Undecided: %d.", t.Accepted, t.Items, t.Rejected, t.Items-t.Accepted-t.Rejected)}
	switch {
	case r.Expired:
		lines = append(lines, "The time to decide ran out. That is not a no, but undecided changes do not take effect.")
	case r.State == approval.ReviewDiscarded:
		lines = append(lines, "The review was discarded. Apply nothing more from it.")
	}
	for _, c := range r.Comments {
		lines = append(lines, fmt.Sprintf("%s says: %s", c.By, c.Text))
	}
	notable := slices.DeleteFunc(slices.Clone(r.Items), func(it approval.ReviewItem) bool {
		return it.State == approval.ItemAccepted && it.Feedback == "" && it.Conflict == ""
	})
	// What people wrote comes first, and is left out only if there is very much of it.
	written := func(it approval.ReviewItem) bool { return it.Feedback != "" }
	notable = slices.Concat(slices.DeleteFunc(slices.Clone(notable), func(it approval.ReviewItem) bool { return !written(it) }), slices.DeleteFunc(notable, written))
	listed, size := 0, 0
	for _, it := range notable {
		if size += len(it.Feedback); listed >= maxListed && (!written(it) || size > maxWritten) {
			break
		}
		listed++
		line := fmt.Sprintf("- %s: %s", Label(it), it.State)
		if it.DecidedBy != "" {
			line += " by " + it.DecidedBy
		}
		if it.Conflict != "" {
			line += ", but not written (" + it.Conflict + ")"
		}
		if it.Feedback != "" {
			line += ": " + it.Feedback
		}
		lines = append(lines, line)
	}
	if more := len(notable) - listed; more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more, among the review's items", more))
	}
	if t.Accepted > 0 && t.Accepted < t.Items {
		lines = append(lines, "The result is a mix of the old and your proposal. Read the files again, and check that they still work.")
	}
	return strings.Join(lines, "\n")
}
