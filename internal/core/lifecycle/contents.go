package lifecycle

import (
	"encoding/json"
	"reflect"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// Contents are the parts of a request that grow with its call, and that most
// steps leave alone. So they can be stored once and masked once.
// Their JSON names are those of [approval.Request].
type Contents struct {
	Action struct {
		Description string `json:"description,omitempty"`
	} `json:"action,omitzero"`
	Parameters      json.RawMessage        `json:"parameters"`
	ParamSummary    string                 `json:"param_summary,omitempty"`
	Labels          map[string]string      `json:"labels,omitempty"`
	Workspace       approval.Workspace     `json:"workspace,omitzero"`
	ProposedBy      approval.AgentLabel    `json:"proposed_by,omitzero"`
	DelegationChain []approval.AgentLabel  `json:"delegation_chain,omitempty"`
	ContextWindow   approval.ContextWindow `json:"context_window,omitzero"`
	Facts           []approval.Fact        `json:"facts,omitempty"`
	Impact          []approval.Message     `json:"impact,omitempty"`
	Coverage        *approval.Coverage     `json:"coverage,omitzero"`
	Checkpoint      json.RawMessage        `json:"checkpoint,omitzero"`
	Effects         []approval.Effect      `json:"effects"`
	Edits           []approval.Edit        `json:"edits,omitempty"`
}

// TakeContents moves the contents out of r.
func TakeContents(r *approval.Request) *Contents {
	c := new(Contents)
	c.exchange(r)
	return c
}

// PutBack undoes [TakeContents].
func (c Contents) PutBack(r *approval.Request) { c.exchange(r) }

func (c *Contents) exchange(r *approval.Request) {
	swap(&c.Action.Description, &r.Action.Description)
	swap(&c.Parameters, &r.Parameters)
	swap(&c.ParamSummary, &r.ParamSummary)
	swap(&c.Labels, &r.Labels)
	swap(&c.Workspace, &r.Workspace)
	swap(&c.ProposedBy, &r.ProposedBy)
	swap(&c.DelegationChain, &r.DelegationChain)
	swap(&c.ContextWindow, &r.ContextWindow)
	swap(&c.Facts, &r.Facts)
	swap(&c.Impact, &r.Impact)
	swap(&c.Coverage, &r.Coverage)
	swap(&c.Checkpoint, &r.Checkpoint)
	swap(&c.Effects, &r.Effects)
	swap(&c.Edits, &r.Edits)
}

func swap[T any](a, b *T) { *a, *b = *b, *a }

// Equal reports whether two contents are the same. It does not read what they share, however large.
func (c *Contents) Equal(other *Contents) bool { return reflect.DeepEqual(c, other) }

// secretFree returns the contents of a call if masking would leave them as they
// are, and would learn nothing from them about the rest. Otherwise it returns nil.
func secretFree(call approval.Call, effects []approval.Effect) *Contents {
	r := approval.Request{Call: call, Effects: effects}
	masked := redact.Request(r)
	if secretOutput, c := redact.SecretOutput(&r), TakeContents(&r); !secretOutput && c.Equal(TakeContents(&masked)) {
		return c
	}
	return nil
}

// Mask applies one of package redact's functions to v, which is r or a view of it.
// It passes over the contents if they are known to have no secret.
func (r *Request) Mask(v approval.Request, mask func(approval.Request) approval.Request) approval.Request {
	rest := v
	c := TakeContents(&rest)
	if r.Abridged || !c.Equal(r.secretFree) {
		return mask(v)
	}
	rest = mask(rest)
	c.PutBack(&rest)
	return rest
}
