package lifecycle

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// checkFacts judges an approved call by what its agent's side sees just before it
// runs. If that is worse than what people were shown, it goes back to them.
func (c *Change) checkFacts(now approval.FreshFacts) {
	call := c.Proposed()
	call.Facts = now.Facts
	j := c.world.Judge(&call)
	var warning approval.Message
	switch more := c.moreLost(j.Effects); {
	case j.Verdict == approval.Allow:
		return
	case len(more) > 0:
		warning = phrase.New("note.more_lost", strings.Join(more, ", "))
	case j.Verdict == approval.Deny, j.Risk > c.RiskLevel, j.Evidence != c.Evidence && j.Evidence != "":
		warning = phrase.New("note.effects_changed", c.newEffect(j.Effects))
	default:
		return
	}
	c.Facts, c.Coverage, c.Impact = now.Facts, now.Coverage, nil
	if c.setJudgement(j); len(c.Edits) == 0 {
		c.Origin = c.Digest // the agent's next attempt has these facts, and must find this request
	}
	if j.Verdict == approval.Deny {
		c.settle(approval.Denied, approval.EventDenied, "", j.Why.Text, "rule", j.Rule).Actor = System
		return
	}
	c.Terms = j.Terms.NoLooserThan(c.Terms)
	c.askAgain(warning, "the facts changed")
}

// maxNamedLosses is how many files and commits a warning names.
const maxNamedLosses = 10

// moreLost names the files and commits that the effects would lose, and that people were not shown.
func (r *Request) moreLost(effects []approval.Effect) (names []string) {
	var shown approval.Loss
	for _, e := range r.Effects {
		shown.Files, shown.Commits = append(shown.Files, e.Lost.Files...), append(shown.Commits, e.Lost.Commits...)
	}
	for _, e := range effects {
		var before approval.Loss
		if i := slices.IndexFunc(r.Effects, func(old approval.Effect) bool { return sameEffect(old, e) }); i >= 0 {
			before = r.Effects[i].Lost
		}
		if len(r.Edits) > 0 && before.IsZero() {
			continue // a person chose this target themselves, without a list to rely on
		}
		names = append(names, added(e.Lost.Files, shown.Files, e.Lost.FileCount, before.FileCount, len(before.Files))...)
		names = append(names, added(e.Lost.Commits, shown.Commits, e.Lost.CommitCount, before.CommitCount, len(before.Commits))...)
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, r.Workspace.Root+"/")
	}
	if len(names) > maxNamedLosses {
		names = append(names[:maxNamedLosses], "…")
	}
	return names
}

// added returns the names that were not shown. A long list holds only its first
// names, so there only the totals can be compared.
func added(names, shown []string, total, totalBefore, namedBefore int) []string {
	if totalBefore > namedBefore && total <= totalBefore {
		return nil
	}
	more := without(names, func(name string) bool { return slices.Contains(shown, name) })
	if len(more) == 0 && total > max(totalBefore, len(names)) {
		return []string{"+" + strconv.Itoa(total-max(totalBefore, len(names)))}
	}
	return more
}

// newEffect quotes the riskiest of the effects that the request does not have.
func (r *Request) newEffect(effects []approval.Effect) string {
	e := effects[max(0, slices.IndexFunc(effects, func(e approval.Effect) bool {
		return !slices.ContainsFunc(r.Effects, func(old approval.Effect) bool { return sameEffect(old, e) })
	}))]
	if len(e.Via) > 0 {
		return e.Via[len(e.Via)-1].Text
	}
	return e.Target
}

func sameEffect(a, b approval.Effect) bool {
	return a.Target == b.Target && a.Sentence.Key == b.Sentence.Key
}

// Refusal returns what a rejected request's no protects from other calls: the
// targets that it was held for deleting or replacing, and the files it would have lost.
func (r *Request) Refusal() policy.Refusal {
	no := policy.Refusal{RequestID: r.ShortID(), Root: r.Workspace.Root}
	for _, e := range r.Effects {
		if e.Destroys() && (e.RiskLevel > approval.Low || e.RiskLevel == r.Effects[0].RiskLevel) {
			no.Targets = append(append(no.Targets, e.Target), e.Lost.Files...)
		}
	}
	return no
}
