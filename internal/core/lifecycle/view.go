package lifecycle

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// View returns the public record, with what follows from the stored one filled
// in for a reader. It is not masked.
func (r *Request) View(roster policy.Roster, reader string) approval.Request {
	v := r.Request
	v.Outcome, v.Feedback, v.Teams = r.State.Outcome(), r.feedback(), roster.Teams(r.Agent)
	v.NeedsClaim = r.NeedsClaim && r.State == approval.Allowed && r.Result == nil
	if reader == r.Agent {
		v.Result, v.Undo = r.exactOrNothing(r.Result), r.exactOrNothing(r.Undo)
	}
	if r.State == approval.Pending {
		v.Assignees = r.assignees(roster)
		if v.Scopes = r.scopes(roster, v.Assignees...); slices.Contains(v.Assignees, reader) {
			v.Scopes = r.scopes(roster, reader)
		}
		v.Notes = plus(v.Notes, r.shortfall(roster)...)
	}
	return v
}

// exactOrNothing returns a result as its agent may get it, which is never with
// a masked output: the agent would take the mask for the real value.
func (r *Request) exactOrNothing(result *approval.Result) *approval.Result {
	if result == nil {
		return nil
	}
	// Records that are not erasable had an allowed call's output masked, unmarked.
	masked := !r.Erasable && !r.WasHeld() && bytes.Contains(result.Output, []byte(redact.Mask))
	if result.Withheld || masked {
		return withoutOutput(result)
	}
	return result
}

// feedback tells the agent's model what happened and what to do about it.
func (r *Request) feedback() string {
	switch r.State {
	case approval.Allowed:
		return ""
	case approval.Pending:
		return fmt.Sprintf("Pending, not run: a person must approve this call (request %s). Do other work and try again with the same call.", r.ShortID())
	case approval.Denied:
		return "Denied by policy, and not run. " + r.Reason + " Do not try to get the same effect another way."
	case approval.Rejected:
		if r.DecidedByModel != "" { // its reason would only help to reword the call
			return "Rejected by an automatic reviewer, and not run. A person can reopen request " + r.ShortID() + ". " + r.afterRejection()
		}
		return fmt.Sprintf("Rejected by %s, and not run.%s %s", r.DecidedBy, because(r.Reason), r.afterRejection())
	case approval.Skipped:
		return fmt.Sprintf("Skipped by %s, and not run.%s Go on without this step.", r.DecidedBy, because(r.Reason))
	case approval.Cancelled:
		return r.Reason + " The call was not run."
	case approval.TimedOut:
		return "Timed out, and not run. " + r.Reason + " This is not a refusal: tell the user, or propose it again later."
	case approval.Unknown:
		return r.Reason + " Check what happened before you propose it again."
	default:
		return r.edited()
	}
}

func (r *Request) afterRejection() string {
	switch r.FallbackOnReject {
	case approval.Rollback:
		return "Stop this line of work, and undo what you have done towards it."
	case approval.LogOnly:
		return "Carry on with your other work."
	default:
		return "Stop this line of work and plan again; do not try to get the same effect another way."
	}
}

func (r *Request) edited() string {
	if len(r.Edits) == 0 {
		return ""
	}
	var b strings.Builder
	for _, e := range r.Edits {
		fmt.Fprintf(&b, "%s edited this call, changing %s.%s ", e.By, list(e.Changed), because(e.Reason))
	}
	// This text goes into a model's context, so it is masked even for the agent.
	fmt.Fprintf(&b, "What runs is %s, not what you proposed. Do not propose the original again.",
		redact.Line(string(redact.JSON(r.Parameters)), 2000))
	return b.String()
}

func because(reason string) string {
	reason = strings.TrimSpace(reason)
	switch {
	case reason == "":
		return ""
	case strings.ContainsRune(".!?", rune(reason[len(reason)-1])):
		return " Reason: " + reason
	default:
		return " Reason: " + reason + "."
	}
}

func list(names []string) string {
	if len(names) == 0 {
		return "nobody"
	}
	return strings.Join(names, ", ")
}
