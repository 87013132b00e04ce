package redact

import (
	"bytes"
	"encoding/json"

	"github.com/fermata-gate/fermata/approval"
)

// EraseParameters returns what to store of a request whose call will not run
// again. It is masked as for people, but for the outputs and the checkpoint,
// which the agent may still fetch. Those stay exact unless they repeat a secret
// of the parameters.
func EraseParameters(r approval.Request) approval.Request {
	var v view
	return v.erase(r, func(data json.RawMessage, _ bool) bool { return !v.repeatedIn(data) })
}

// EraseAll returns r with no secret left in it.
func EraseAll(r approval.Request) approval.Request {
	var v view
	return v.erase(r, func(data json.RawMessage, secret bool) bool { return !secret && bytes.Equal(data, v.json(data)) })
}

// erase masks r, and leaves exact what keep accepts of the agent's own data.
// An agent would act on a masked value as if it were real. So a checkpoint that
// cannot stay is dropped, and an output is marked as being for people only.
func (v *view) erase(r approval.Request, keep func(data json.RawMessage, secret bool) bool) approval.Request {
	erased, secret := v.request(r), SecretOutput(&r)
	erased.ExecutionID = r.ExecutionID // pauses are looked up by it
	if keep(r.Checkpoint, false) {
		erased.Checkpoint = r.Checkpoint
	}
	result := func(exact, masked *approval.Result) *approval.Result {
		if exact == nil || len(exact.Output) == 0 || keep(exact.Output, secret) {
			return exact
		}
		masked.Withheld = true
		return masked
	}
	erased.Result, erased.Undo = result(r.Result, erased.Result), result(r.Undo, erased.Undo)
	return erased
}

// repeatedIn reports whether data holds one of the parameters' secrets.
func (v *view) repeatedIn(data json.RawMessage) bool {
	return v.bare != nil && !bytes.Equal(data, rewrite(data, func(value, _ string) string { return v.bare.Replace(value) }))
}
