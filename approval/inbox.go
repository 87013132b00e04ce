package approval

import "slices"

// Awaits reports whether the request waits for this person's decision: it is
// put to them, and they have not approved this revision yet.
func (r *Request) Awaits(person string) bool {
	return r.State == Pending && slices.Contains(r.Assignees, person) &&
		!slices.ContainsFunc(r.Approvals, func(v Vote) bool { return v.By == person })
}
