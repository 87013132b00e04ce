package lifecycle

import (
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// maxKept is how much of a call that needed no person is stored.
const maxKept = 8 << 10

// Kept returns what to store of the request. A held call keeps its secrets for
// as long as it may run or be reopened. Of a call that never waited, the gate
// needs neither the secrets nor any great bulk.
func (r Request) Kept() Request {
	switch {
	case !r.WasHeld():
		return r.excerpt()
	case r.Due().IsZero() && !r.reopenable():
		return r.WithoutParameterSecrets()
	default:
		return r
	}
}

// excerpt returns a request that needed no person, masked and within maxKept.
func (r Request) excerpt() Request {
	r.Checkpoint, r.Declared.EscalationChain = nil, nil
	if r.State == approval.Allowed && r.LiftedBy == "" {
		r.ApproversKey, r.Grantable, r.Epoch = "", false, "" // they bear only on approvals
	}
	if r.IdempotencyKey == "" {
		r.Request = r.Mask(r.Request, redact.EraseAll)
	} else {
		r.Request = r.Mask(r.Request, redact.EraseParameters)
	}
	if result := r.Result; result != nil && r.NeedsClaim {
		// This call must not run twice, so a repeat needs the output, however large.
		r.Result = nil
		r = r.shrunk()
		r.Result = result
		return r
	}
	return r.shrunk()
}

// shrunk drops what matters least until the request fits in maxKept.
func (r Request) shrunk() Request {
	// Most calls are so small that they fit even if every character has to be escaped.
	if wire.Weight(&r.Request) <= maxKept/12 || r.size() <= maxKept {
		return r
	}
	r.dropContext()
	if r.size() > maxKept {
		r.Result = withoutOutput(r.Result)
	}
	if r.size() > maxKept && len(r.Effects) > 3 {
		// One that reads credentials stays, since it makes the output a secret.
		secret := slices.IndexFunc(r.Effects, func(e approval.Effect) bool { return e.Action == approval.Credentials })
		r.Effects = plus(r.Effects[:2], r.Effects[max(secret, 2)])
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
	r.ContextWindow, r.Facts, r.Impact, r.Coverage, r.Checkpoint = approval.ContextWindow{}, nil, nil, nil, nil
	r.Findings, r.Dependents = nil, nil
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
			fields[name], _ = wire.Marshal(redact.Clip(text, 1024))
		}
	}
	data, _ := wire.Marshal(fields)
	return data
}

// Pruned returns the request without its contents. Its digest, its summary and
// who decided what remain.
func (r Request) Pruned() Request {
	r.Request = redact.EraseAll(r.Request) // while the parameters still tell what the secrets are
	r.dropContext()
	r.Parameters, r.Effects = []byte("{}"), nil
	r.Edits = slices.Clone(r.Edits)
	for i := range r.Edits {
		r.Edits[i].Before = nil
	}
	r.Budgets = slices.Clone(r.Budgets)
	for i := range r.Budgets {
		r.Budgets[i].By = ""
	}
	r.Result, r.Undo = withoutOutput(r.Result), withoutOutput(r.Undo)
	return r
}

func withoutOutput(r *approval.Result) *approval.Result {
	if r == nil {
		return nil
	}
	return &approval.Result{OK: r.OK, Withheld: r.Withheld || len(r.Output) > 0, At: r.At}
}
