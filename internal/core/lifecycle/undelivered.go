package lifecycle

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// NoteUndelivered is the key of the note that a failed delivery leaves on its request.
const NoteUndelivered = "note.undelivered"

// WithDeliveryNote returns the request's notes with the one about a place, such
// as "slack (room:C1)", replaced by a new failure, or removed if that is empty.
// Changed is false if there was nothing to remove.
func (r *Request) WithDeliveryNote(place, failure string) (notes []approval.Message, changed bool) {
	const maxNotes = 16
	notes = without(r.Notes, func(m approval.Message) bool { return m.Key == NoteUndelivered && m.Args[0] == place })
	changed = failure != "" || len(notes) < len(r.Notes)
	if failure != "" && len(notes) < maxNotes {
		notes = append(notes, phrase.New(NoteUndelivered, place, failure))
	}
	return notes, changed
}
