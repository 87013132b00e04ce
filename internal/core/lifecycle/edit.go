package lifecycle

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/unmask"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

const maxRevisions = 50

// edit makes a new revision, unless the parameters are the same.
func (c *Change) edit(by string, d approval.Decision) *approval.Problem {
	parameters, err := unmask.Parameters(c.Action.ToolName, d.Parameters, c.Parameters)
	switch {
	case err != nil:
		return approval.ErrInvalid.Errorf("parameters: %v", err)
	case canonical(parameters) == canonical(c.Parameters):
		return nil
	case !*c.ModificationAllowed:
		return approval.ErrForbidden.Errorf("the agent does not accept edits to request %s; approve or reject it as it is", c.ShortID())
	case c.Revision >= maxRevisions:
		return approval.ErrForbidden.Errorf("request %s has had %d revisions, which is the limit", c.ShortID(), maxRevisions)
	}
	call := c.Proposed()
	call.Parameters = parameters
	j := c.world.Judge(&call)
	if j.Verdict == approval.Deny {
		return approval.ErrForbidden.Errorf("the policy denies the edited call. %s", redact.String(j.Why.Text))
	}

	changed, before := difference(c.Parameters, parameters)
	aroundSecret := c.Action.ToolName == approval.ToolShell && slices.Contains(changed, "command") && unmask.KeepsSecret(d.Parameters, c.Parameters)
	if aroundSecret {
		if err := unmask.CheckEffects(c.Effects, j.Effects); err != nil {
			return approval.ErrInvalid.Errorf("parameters: %v", err)
		}
	}

	c.Revision++
	c.Edits = plus(c.Edits, approval.Edit{
		Revision: c.Revision, By: by, At: c.world.Now, Reason: d.Reason, Changed: changed, Before: before,
		NewSecrets: newSecrets(before, parameters), AroundSecret: aroundSecret,
	})
	// The same people go on deciding, unless the edited call needs other approvers or has stricter terms.
	sameApprovers := j.Terms.ApproversKey() == c.ApproversKey && j.Risk == c.RiskLevel || j.Risk < c.RiskLevel && j.Rule == ""
	stricter := j.Terms.Quorum > c.Quorum || c.Terms.OnTimeout == policy.TimeoutApprove && j.Terms.OnTimeout != policy.TimeoutApprove
	previous := c.Digest
	c.Parameters, c.Approvals, c.LastEdit, c.OnlyPaused = parameters, nil, editKey(by, d), false
	c.Impact, c.Coverage, c.ParamSummary = nil, nil, "" // all were about the old parameters
	c.forgetOpinion()
	c.setPrepared(Proposal{Call: c.Call, Judgement: j}.Prepared())
	if sameApprovers && !stricter {
		c.Reason = c.Why.Text
		c.openWindow()
	} else {
		c.Deputies = nil
		c.makePending(j.Terms.NoLooserThan(c.Terms))
	}
	c.emit(approval.EventEdited, "previous_digest", previous, "reason", d.Reason, "assignees", strings.Join(c.Assignees, ","))
	return nil
}

// editKey identifies an editing decision.
func editKey(by string, d approval.Decision) string {
	return wire.Digest(by, string(d.Decision), strconv.Itoa(d.Revision), canonical(d.Parameters))
}

func (r *Request) sameParameters(masked []byte) bool {
	parameters, err := redact.Restore(masked, r.Parameters)
	return err == nil && canonical(parameters) == canonical(r.Parameters)
}

// difference names the top-level parameters that differ, and returns their old values.
func difference(old, edited []byte) (changed []string, before json.RawMessage) {
	was, is := fieldsOf(old), fieldsOf(edited)
	for name := range is {
		if _, ok := was[name]; !ok {
			changed = append(changed, name)
		}
	}
	maps.DeleteFunc(was, func(name string, value json.RawMessage) bool { return canonical(value) == canonical(is[name]) })
	changed = slices.AppendSeq(changed, maps.Keys(was))
	slices.Sort(changed)
	before, _ = wire.Marshal(was)
	return changed, before
}

// newSecrets names the parameters in which a secret was typed over another.
// People see the same mask before and after.
func newSecrets(before, edited []byte) (names []string) {
	secretsOf := func(name string, value json.RawMessage) []string {
		member, _ := wire.Marshal(map[string]json.RawMessage{name: value}) // the name may be what marks a secret
		return redact.Secrets(member)
	}
	now := fieldsOf(edited)
	for name, value := range fieldsOf(before) {
		was := secretsOf(name, value)
		slices.Sort(was)
		isNew := func(secret string) bool { _, found := slices.BinarySearch(was, secret); return !found }
		if len(was) > 0 && slices.ContainsFunc(secretsOf(name, now[name]), isNew) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// fieldsOf splits parameters, which were checked to be an object.
func fieldsOf(parameters []byte) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	_ = wire.Unmarshal(parameters, &fields)
	return fields
}
