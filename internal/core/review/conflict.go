package review

import (
	"slices"

	"github.com/fermata-gate/fermata/approval"
)

// Unwritten returns the accepted items that will not be written unless someone acts: those
// with a conflict, and those that were accepted after the agent wrote others or was released.
// Until then, an agent that waits writes them by itself.
func Unwritten(r *approval.Review) []approval.ReviewItem {
	tried := func(it approval.ReviewItem) bool { return it.Applied || it.Conflict != "" || it.Overwrite }
	if r.State == approval.ReviewDiscarded || !r.Released && !slices.ContainsFunc(r.Items, tried) {
		return nil
	}
	return slices.DeleteFunc(Accepted(r.Items), func(it approval.ReviewItem) bool { return it.Applied })
}

// AwaitsAgent reports whether a review is decided, and its agent has yet to try writing what was accepted.
// If no agent is waiting, that takes a command.
func AwaitsAgent(r *approval.Review) bool {
	return r.State == approval.ReviewDecided && r.Tally.Accepted > 0 && r.Tally.Unwritten == 0
}

// Status is the word for where a review stands. Its state alone would call one
// applied that had nothing to apply, and one decided that still needs a person.
func Status(r *approval.Review) string {
	switch {
	case r.Tally.Unwritten > 0:
		return "unwritten"
	case r.Expired:
		return "timed_out"
	case r.Tally.Rejected == r.Tally.Items:
		return "rejected"
	}
	return string(r.State)
}

func resolves(choice approval.ItemChoice) bool {
	return choice == approval.KeepMine || choice == approval.TakeTheirs
}

// unresolvable says why a choice about a conflict does not count, if it does not. A repeat does.
func (c *Change) unresolvable(it *approval.ReviewItem, choice approval.ItemChoice) *approval.Problem {
	switch {
	case c.State == approval.ReviewDiscarded:
		return approval.ErrAlreadyDecided.Errorf("review %s is already %s", c.ShortID(), c.State)
	case it.Conflict != "", choice == approval.KeepMine && it.State == approval.ItemRejected, choice == approval.TakeTheirs && it.Overwrite:
		return nil
	}
	return approval.ErrConflict.Errorf("item %s has no conflict", it.ID)
}

func (c *Change) resolve(it *approval.ReviewItem, by string, choice approval.ItemChoice) {
	if it.Conflict == "" {
		return
	}
	it.Conflict, it.Overwrite, it.DecidedBy, it.DecidedAt = "", choice == approval.TakeTheirs, by, c.now
	if choice == approval.KeepMine {
		it.State, it.Feedback = approval.ItemRejected, "It clashed with a change of the owner's, which stays."
		c.finish()
	}
	c.emit(approval.EventReviewUpdated, string(choice), it.ID)
}
