package redact

import (
	"encoding/json"
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// SecretOutput reports whether the whole output of r's call counts as a secret.
// That is so when the call reads credentials: what `printenv DB_PASSWORD`
// prints has no name or shape by which a mask could find it. It is also so when
// r's effects have been removed, and nobody can tell, and when a person has
// changed a command around a secret that they could not see.
func SecretOutput(r *approval.Request) bool {
	return r.ActionType == approval.Credentials || r.Abridged && len(r.Effects) == 0 ||
		slices.ContainsFunc(r.Edits, func(e approval.Edit) bool { return e.AroundSecret }) ||
		slices.ContainsFunc(r.Effects, func(e approval.Effect) bool { return e.Action == approval.Credentials })
}

// Output masks what a call returned. The secrets of the call's parameters are
// masked too, even where the output repeats them with nothing to mark them.
func Output(output, parameters json.RawMessage) json.RawMessage {
	var v view
	v.prepare(v.learn(parameters))
	return v.json(output)
}

// Excerpt returns an output masked as by [Output], in a form that the gate
// accepts. One that is still longer than limit, or is not strict JSON, becomes a
// string that holds its start.
func Excerpt(output, parameters json.RawMessage, limit int) json.RawMessage {
	output = Output(output, parameters)
	// In a report, the output is nested one level deeper.
	if len(output) == 0 || len(output) <= limit && wire.Strict([]byte("["+string(output)+"]"), new(any)) == nil {
		return output
	}
	return quote(Clip(string(output), limit))
}
