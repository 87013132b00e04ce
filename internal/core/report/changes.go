package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

const (
	maxPath       = 1024
	maxNotCovered = 20
	maxUndone     = 10_000
)

// CleanChanges checks what an agent's machine says that a call did to files, and
// returns it as it is stored: masked, and with its texts cut to size.
func CleanChanges(c approval.Changes) (approval.Changes, error) {
	onlyCopies := 0
	for _, f := range c.Files {
		if f.Path == "" || f.Change == "" || f.Size < 0 {
			return c, approval.ErrInvalid.Errorf("each of changes.files needs a path and a change, and no size is negative")
		} else if f.OnlyCopy {
			onlyCopies++
		}
	}
	if len(c.Files) > approval.MaxChangedFiles {
		return c, approval.ErrInvalid.Errorf("changes.files may list at most %d files; give the number of all as count", approval.MaxChangedFiles)
	}
	if c.SnapshotID != "" && !isID(c.SnapshotID) {
		return c, errID("changes.snapshot_id")
	}
	c.Count, c.OnlyCopies = max(c.Count, len(c.Files)), max(c.OnlyCopies, onlyCopies)
	c.Files = slices.Clone(c.Files)
	for i, f := range c.Files {
		c.Files[i].Path = cleanName(f.Path)
	}
	c.NotCovered = slices.Clone(c.NotCovered[:min(len(c.NotCovered), maxNotCovered)])
	for i, m := range c.NotCovered {
		clean := approval.Message{Key: cleanText(m.Key), Text: cleanText(m.Text)}
		for _, arg := range m.Args[:min(len(m.Args), 9)] {
			clean.Args = append(clean.Args, cleanText(arg))
		}
		c.NotCovered[i] = clean
	}
	return c, nil
}

// CleanUndo is [CleanChanges] for the record of an undo.
func CleanUndo(u approval.Undo) (_ approval.Undo, err error) {
	switch {
	case !isID(u.ID):
		return u, errID("id")
	case u.Time.IsZero() || len(u.Undone) == 0 || len(u.Undone) > maxUndone || u.LeftAlone < 0:
		return u, approval.ErrInvalid.Errorf("an undo needs a time, and between 1 and %d ids in undone", maxUndone)
	case slices.ContainsFunc(u.Undone, func(id string) bool { return !isID(id) }):
		return u, errID("each of undone")
	}
	u.Project, u.User = cleanName(u.Project), cleanName(u.User)
	u.Changes, err = CleanChanges(u.Changes)
	return u, err
}

func cleanName(s string) string { return redact.Clip(redact.Name(s), maxPath) }
func cleanText(s string) string { return redact.Clip(redact.String(s), maxPath) }

// isID reports whether s is safe in a command that people will paste into a shell.
func isID(s string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return s != "" && len(s) <= 128 && s[0] != '-' && strings.Trim(s, letters+"-_") == ""
}

func errID(field string) error {
	return approval.ErrInvalid.Errorf("%s must be up to 128 letters, digits, - and _, and not start with -", field)
}

func short(id string) string { return (&approval.Request{ID: id}).ShortID() }

// UndoCommand returns the command that brings back the only copies that a
// request's call lost, or "" if no snapshot has any of them.
func UndoCommand(requestID string, c *approval.Changes) string {
	if !slices.ContainsFunc(c.Files, func(f approval.ChangedFile) bool { return f.OnlyCopy && !f.NotKept }) {
		return ""
	}
	return "fermata undo " + short(cmp.Or(c.SnapshotID, requestID))
}

// Surprising reports whether people should be told at once what a call did to
// files: no person saw the call, and it destroyed an only copy. Replacing the
// file that it names is what an editing tool is for, so that waits for the report.
func Surprising(r *approval.Request, c *approval.Changes) bool {
	edits := slices.Contains([]string{approval.ToolWriteFile, approval.ToolEditFile, approval.ToolApplyPatch}, r.Action.ToolName)
	return len(r.Approvals) == 0 && slices.ContainsFunc(c.Files, func(f approval.ChangedFile) bool {
		return f.OnlyCopy && (f.Change == approval.FileDeleted || f.NotKept || !edits)
	})
}
