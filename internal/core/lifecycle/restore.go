package lifecycle

import (
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// noteRestored warns that a request comes from a backup.
const noteRestored = "note.restored"

// Restore puts a request that was open in a backup back to people, with a
// warning. After the backup was taken it may have been approved, claimed and
// run, and the restored gate has no record of that.
//
// The request starts a new revision, so that an answer given to the old one (on
// a chat card, or on an approval form that the gate reads again) does not count.
// Its old deadline is not applied first, since it would time out unmarked.
func (r Request) Restore(w World) Change {
	c := Change{Request: r, world: w}
	if !c.State.Open() {
		return c
	}
	c.Revision++
	c.Approvals, c.Deputies, c.LastEdit, c.OnlyPaused = nil, nil, "", false
	// Only a person may approve it now. Asking for escalation rules out approval on timeout.
	if c.Declared.FallbackOnTimeout != approval.AutoDeny {
		c.Declared.FallbackOnTimeout = approval.Escalate
	}
	c.forgetOpinion()
	c.Notes = append([]approval.Message{phrase.New(noteRestored)}, without(c.Notes, isRestoreWarning)...)
	c.makePending(c.Terms)
	c.emit(approval.EventReturned, "reason", "restored from a backup",
		"quorum", strconv.Itoa(c.Quorum), "assignees", strings.Join(c.Assignees, ",")).Actor = System
	return c
}

func isRestoreWarning(m approval.Message) bool { return m.Key == noteRestored }
