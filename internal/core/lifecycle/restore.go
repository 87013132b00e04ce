package lifecycle

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// noteRestored warns that a request comes from a backup.
const noteRestored = "note.restored"

// Restore puts a request that was open in a backup back to people, with a
// warning. After the backup was taken it may have been approved, claimed and
// run, and the restored gate has no record of that.
//
// Its old deadline is not applied first, since it would time out unmarked.
func (r Request) Restore(w World) Change {
	c := Change{Request: r, world: w}
	if c.State.Open() {
		c.askAgain(phrase.New(noteRestored), "restored from a backup")
	}
	return c
}

func isRestoreWarning(m approval.Message) bool { return m.Key == noteRestored }
