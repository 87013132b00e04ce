// Package opinion reads what a model said about a tool call. It recognises
// other programs' reviewers, and turns replies into records that are safe to keep.
package opinion

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A verdict is a reply that kept to its protocol.
type verdict struct {
	opinion      approval.Opinion
	risk, reason string
}

// A protocol reads a reply that ended normally.
type protocol func(dialect.Reply) (verdict, error)

// conclude enters a reply in its record. A broken stream is never read for a
// verdict, however whole its text looks.
func conclude(r *approval.AutoReview, reply dialect.Reply, read protocol) {
	r.RawText, r.Reasoning, r.Ending = reply.Text, reply.Reasoning, reply.Ending
	if reply.Ending != approval.EndStop {
		r.Verdict, r.Fault = approval.OpinionFailed, reply.Fault
	} else if v, err := read(reply); err != nil {
		r.Verdict, r.Fault = approval.OpinionError, err.Error()
	} else {
		r.Verdict, r.Risk, r.Reason = v.opinion, v.risk, v.reason
	}
}

// Conclude enters the reply of Fermata's own reviewer in its record.
func Conclude(r *approval.AutoReview, reply dialect.Reply) { conclude(r, reply, ownVerdict) }

// Clean returns r masked and cut to size. A secret of a tool call is masked
// wherever it is repeated, as are the credentials that the model was called with.
func Clean(r approval.AutoReview, credentials ...string) (approval.AutoReview, error) {
	// These are compared and never free text, and may well look like secrets.
	id, match, session, link := r.ID, r.Match, r.Session, r.AutoReviewLink
	doc, err := wire.Marshal(r)
	if err != nil {
		return approval.AutoReview{}, err
	}
	doc = redact.Request(approval.Request{Call: approval.Call{
		Parameters: calls(&r), ContextWindow: approval.ContextWindow{RelevantToolOutputs: []json.RawMessage{doc}},
	}}).ContextWindow.RelevantToolOutputs[0]
	var masked approval.AutoReview
	if err := wire.Unmarshal(doc, &masked); err != nil {
		return approval.AutoReview{}, err
	}
	masked.ID, masked.Match, masked.Session, masked.AutoReviewLink = id, match, session, link
	t := trimmer{credentials: credentials}
	t.record(&masked)
	return masked, nil
}

// calls returns the arguments of a record's calls as one JSON list. Only there
// does a key show that its value is a secret: elsewhere they are JSON in JSON.
func calls(r *approval.AutoReview) json.RawMessage {
	list := append([]byte("["), cmp.Or(string(r.Arguments), "null")...)
	if c := r.Context; c != nil {
		for _, item := range slices.Concat(c.History, c.Pending) {
			if isObject([]byte(item.Text)) {
				list = append(append(list, ','), item.Text...)
			}
		}
	}
	return append(list, ']')
}

// The most bytes that a record keeps of each part: under 1 MiB together.
const (
	maxWord    = 256
	maxLine    = 2 << 10
	maxText    = 64 << 10
	maxHistory = 160 << 10
	maxInput   = 320 << 10
	// entryCost makes many empty entries count for something.
	entryCost = 64
)

type trimmer struct {
	credentials []string
	cut         bool
}

func (t *trimmer) record(r *approval.AutoReview) {
	t.fit(maxWord, &r.Reviewer, &r.Provider, &r.Model, &r.Tool, &r.Risk)
	t.fit(maxLine, &r.Reason, &r.Fault)
	t.fit(maxText, &r.Reasoning, &r.RawText)
	arguments := string(r.Arguments)
	if t.fit(maxText, &arguments); arguments != string(r.Arguments) {
		r.Arguments, t.cut = nil, true
	}
	if c := r.Context; c != nil {
		t.fit(maxText, &c.Policy)
		c.Input = newest(t, c.Input, maxInput, func(text *string) int { return t.fit(maxInput-entryCost, text) })
		item := func(i *approval.ContextItem) int {
			return t.fit(maxWord, &i.Role, &i.Kind, &i.Name) + t.fit(maxText-maxLine, &i.Text)
		}
		c.History = newest(t, c.History, maxHistory, item)
		for _, section := range []*[]approval.ContextItem{&c.Environment, &c.Instructions, &c.Pending} {
			*section = newest(t, *section, maxText, item)
		}
	}
	r.Abridged = r.Abridged || t.cut
}

// fit cuts each text to limit, and returns their total length.
func (t *trimmer) fit(limit int, texts ...*string) (total int) {
	const shortestKey = 8
	for _, text := range texts {
		for _, secret := range t.credentials {
			if len(secret) >= shortestKey {
				*text = strings.ReplaceAll(*text, secret, redact.Mask)
			}
		}
		if len(*text) > limit {
			*text, t.cut = redact.Clip(*text, limit), true
		}
		total += len(*text)
	}
	return total
}

// newest returns the last entries that fit a budget.
func newest[T any](t *trimmer, entries []T, budget int, size func(*T) int) []T {
	for i := range slices.Backward(entries) {
		if budget -= size(&entries[i]) + entryCost; budget < 0 {
			t.cut = true
			return entries[i+1:]
		}
	}
	return entries
}
