package lifecycle

import (
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// Changes reports whether the call does more than read.
func (p Proposal) Changes() bool {
	return slices.ContainsFunc(p.Judgement.All, func(e approval.Effect) bool { return e.Action != approval.Read })
}

// NeedsClaim reports whether the call, if it is allowed, should still be
// claimed: its key promises one run, and a second run would do harm.
func (p Proposal) NeedsClaim() bool { return p.Call.IdempotencyKey != "" && p.Changes() }

// WouldRun reports whether a client that repeats p and is answered with r would
// run the call without anyone looking at it again. Clients run an allowed call
// that has no result yet, and a read whose output the gate cannot give back.
func (r *Request) WouldRun(p Proposal) bool {
	return r.State == approval.Allowed && (r.Result == nil || !p.Changes() && (!r.Result.OK || r.Result.Output == nil))
}

// Repeat applies a fresh judgement to an allowed request whose call is about to
// run. If the call is no longer allowed, because of a pause, a revoked grant or
// a new rule, the request becomes pending or denied under the same id.
func (r Request) Repeat(p Proposal, w World) (Change, error) {
	if p.Judgement.Verdict == approval.Allow && w.PausedBy == "" {
		c := Change{Request: r, world: w}
		if len(p.Judgement.Spends) > 0 { // a budget is new, or the call's first count has left the window
			c.spend(p.Judgement)
			c.emit(approval.EventRepeated)
		}
		return c, nil
	}
	p.ID = r.ID
	c, err := Propose(p, w)
	c.CreatedAt, c.WasAllowed = r.CreatedAt, true
	c.Notes = plus(c.Notes, phrase.New("note.allowed_before"))
	return c, err
}
