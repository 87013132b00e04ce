package redact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// Request returns r as people may see it: all that agents and people wrote is
// masked, and the checkpoint is gone, as is an output that counts as a secret
// (see [SecretOutput]). A secret of the parameters is also masked where another
// field repeats it bare. r's slices and maps are left untouched.
func Request(r approval.Request) approval.Request { return new(view).request(r) }

func (v *view) request(r approval.Request) approval.Request {
	secretOutput := SecretOutput(&r)
	r.Parameters = v.learn(r.Parameters)
	r.Edits = each(r.Edits, func(e approval.Edit) approval.Edit {
		e.Before = v.learn(e.Before)
		return e
	})
	v.prepare(r.Parameters)

	r.Checkpoint = nil
	for _, name := range []*string{&r.Action.ToolName, &r.ExecutionID, &r.IdempotencyKey, &r.CallID} {
		*name = Name(*name)
	}
	c := &r.ContextWindow
	for _, text := range []*string{
		&r.Action.Description, &r.ParamSummary, &r.DelegatedBy, &r.Reason, &r.Feedback,
		&c.Reasoning, &c.RiskJustification, &c.ConversationSnippet, &c.OriginalUserRequest,
	} {
		*text = v.text(*text)
	}
	c.RelevantToolOutputs = each(c.RelevantToolOutputs, v.json)
	r.Labels = maps.Clone(r.Labels)
	for key, value := range r.Labels {
		r.Labels[key] = v.field(value, key)
	}
	r.ProposedBy, r.DelegationChain = v.agent(r.ProposedBy), each(r.DelegationChain, v.agent)
	r.Why, r.Notes, r.Impact = v.message(r.Why), each(r.Notes, v.message), each(r.Impact, v.message)
	r.Findings = each(r.Findings, v.message)
	if r.Coverage != nil {
		r.Coverage = &approval.Coverage{Files: r.Coverage.Files, NotCovered: each(r.Coverage.NotCovered, v.message)}
	}
	r.Effects = each(r.Effects, func(e approval.Effect) approval.Effect {
		e.Target, e.Source, e.Sentence = v.text(e.Target), v.text(e.Source), v.message(e.Sentence)
		e.Via = each(e.Via, func(s approval.Step) approval.Step {
			s.File, s.Text = v.text(s.File), v.text(s.Text)
			return s
		})
		e.Lost = v.loss(e.Lost)
		return e
	})
	r.Budgets = each(r.Budgets, func(use approval.BudgetUse) approval.BudgetUse {
		use.By = v.text(use.By)
		return use
	})
	r.Facts = each(r.Facts, v.fact)
	r.Approvals = each(r.Approvals, func(vote approval.Vote) approval.Vote {
		vote.Reason = v.text(vote.Reason)
		return vote
	})
	r.HandOvers = each(r.HandOvers, func(h approval.HandedOver) approval.HandedOver {
		h.Reason = v.text(h.Reason)
		return h
	})
	for i := range r.Edits {
		r.Edits[i].Reason = v.text(r.Edits[i].Reason)
	}
	r.Result, r.Undo = v.result(r.Result, secretOutput), v.result(r.Undo, secretOutput)
	return r
}

// each maps a slice to a new one. Nil stays nil, and empty stays empty.
func each[T any](in []T, f func(T) T) []T {
	out := slices.Clone(in)
	for i := range out {
		out[i] = f(out[i])
	}
	return out
}

// A view masks the texts of one request.
type view struct {
	secrets []string
	bare    *strings.Replacer
}

// learn masks parameters and notes their secrets.
func (v *view) learn(raw []byte) []byte {
	const (
		shortest = 6   // anything shorter recurs by chance
		longest  = 128 // the search reads this far ahead from every byte, so longer ones go in pieces
	)
	return rewrite(raw, func(value, key string) string {
		spans := find(value, key)
		for _, sp := range spans {
			for i := sp.start; sp.end-i >= shortest; i += longest {
				v.secrets = append(v.secrets, strings.Clone(value[i:min(i+longest, sp.end)]))
			}
		}
		return cover(value, spans)
	})
}

// prepare readies the search for bare secrets. It leaves out words that the
// masked parameters show anyway: with the password "postgres", the user and the
// database of that name should stay readable.
func (v *view) prepare(shown []byte) {
	if len(v.secrets) == 0 {
		return
	}
	slices.SortFunc(v.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	pairs := []string{Mask, Mask}
	searches := 32 // each reads all the parameters
	for _, s := range slices.Compact(v.secrets) {
		if searches > 0 && !random(s) {
			if searches--; bytes.Contains(shown, []byte(s)) {
				continue
			}
		}
		pairs = append(pairs, s, Mask)
	}
	v.bare = strings.NewReplacer(pairs...)
}

func (v *view) field(value, key string) string {
	value = cover(value, find(value, key))
	if v.bare != nil {
		value = v.bare.Replace(value)
	}
	return value
}

func (v *view) text(s string) string { return v.field(s, "") }

func (v *view) json(raw json.RawMessage) json.RawMessage { return rewrite(raw, v.field) }

func (v *view) message(m approval.Message) approval.Message {
	m.Text, m.Args = v.text(m.Text), each(m.Args, v.text)
	return m
}

// fact masks a fact again. The hook has done so already, but any client may
// send facts, and a question can quote the call.
func (v *view) fact(f approval.Fact) approval.Fact {
	f.Path, f.Text, f.Args, f.Values = v.text(f.Path), v.text(f.Text), each(f.Args, v.text), each(f.Values, v.text)
	if f.Contents != nil {
		masked := *f.Contents
		masked.Lost = v.loss(masked.Lost)
		f.Contents = &masked
	}
	return f
}

func (v *view) loss(l approval.Loss) approval.Loss {
	l.Files, l.Commits = each(l.Files, v.text), each(l.Commits, v.text)
	return l
}

func (v *view) agent(a approval.AgentLabel) approval.AgentLabel {
	a.AgentID, a.AgentName = v.text(a.AgentID), v.text(a.AgentName)
	a.AgentVersion, a.Role = v.text(a.AgentVersion), v.text(a.Role)
	return a
}

func (v *view) result(r *approval.Result, secret bool) *approval.Result {
	switch {
	case r == nil || len(r.Output) == 0:
		return r
	case secret:
		return &approval.Result{OK: r.OK, Withheld: true, At: r.At}
	default:
		return &approval.Result{OK: r.OK, Output: v.json(r.Output), At: r.At}
	}
}
