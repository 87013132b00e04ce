package lifecycle

import (
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// maxKept is how much of a call that needed no person is stored.
const maxKept = 8 << 10

// Kept returns what to store of the request. A call that never waited will
// never be claimed, so its secrets and any great bulk can go.
func (r Request) Kept() Request {
	if r.WasHeld() {
		return r
	}
	r.Request = redact.Request(r.Request)
	r.Declared.EscalationChain = nil
	if r.size() <= maxKept {
		return r
	}
	r.dropContext()
	if r.size() > maxKept && r.Result != nil {
		r.Result = &approval.Result{OK: r.Result.OK, At: r.Result.At}
	}
	if r.size() > maxKept {
		r.Effects = r.Effects[:min(len(r.Effects), 3)]
	}
	if r.size() > maxKept {
		r.Parameters = shortened(r.Parameters)
	}
	if r.size() > maxKept {
		r = r.Pruned()
		r.Workspace, r.Labels, r.ProposedBy, r.DelegationChain = approval.Workspace{}, nil, approval.AgentLabel{}, nil
	}
	return r
}

func (r *Request) size() int {
	data, _ := wire.Marshal(r.Request)
	return len(data)
}

func (r *Request) dropContext() {
	r.Abridged = true
	r.ContextWindow, r.Impact, r.Checkpoint = approval.ContextWindow{}, nil, nil
	r.ParamSummary, r.Action.Description, r.DelegatedBy = "", "", ""
}

// shortened cuts each long top-level value, such as a file's new contents, and
// leaves the short ones, such as its path.
func shortened(parameters []byte) []byte {
	fields := fieldsOf(parameters)
	for name, value := range fields {
		if len(value) > 1024 {
			var text string
			if wire.Unmarshal(value, &text) != nil {
				text = string(value)
			}
			fields[name], _ = wire.Marshal(text[:min(len(text), 1024)] + "…")
		}
	}
	data, _ := wire.Marshal(fields)
	return data
}

// Pruned returns the request without its contents. Its digest, its summary and
// who decided what remain.
func (r Request) Pruned() Request {
	r.dropContext()
	r.Parameters, r.Effects = []byte("{}"), nil
	r.Edits = slices.Clone(r.Edits)
	for i := range r.Edits {
		r.Edits[i].Before = nil
	}
	for _, result := range []**approval.Result{&r.Result, &r.Undo} {
		if *result != nil {
			*result = &approval.Result{OK: (*result).OK, At: (*result).At}
		}
	}
	return r
}
