package console

// The notices in this file are worked out from what the gate answered, never from
// the button that was pressed: a repeated or late press may have done nothing.

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// An outcome is what a person's decision came to. It ends the keys of the phrases
// "done.…", about one request, and "batch.…", about several.
type outcome string

const (
	approved outcome = "approved"
	// voted is an approval that is counted, and waits for more.
	voted    outcome = "voted"
	rejected outcome = "rejected"
	skipped  outcome = "skipped"
	// taken is a repeated approval of a call that its agent has picked up since.
	taken outcome = "taken"
	// overtaken is a repeated approval of a request that has since ended without running.
	overtaken outcome = "overtaken"
)

// outcomeOf takes a decision that the gate did not refuse, and the state that it answered with.
func outcomeOf(choice approval.Choice, state approval.State) outcome {
	switch {
	case choice == approval.Reject:
		return rejected
	case choice == approval.Skip:
		return skipped
	case state == approval.Pending:
		return voted
	case state == approval.Approved:
		return approved
	case state.Outcome() == approval.Outcome(approval.Approved):
		return taken
	}
	return overtaken
}

func (v *visit) tellDecision(d approval.Decision, r *approval.Request) error {
	o, say := outcomeOf(d.Decision, r.State), v.locale.Label
	n := &notice{Subject: v.subject, Bad: o == overtaken}
	n.Text = say("done."+string(o), strconv.Itoa(len(r.Approvals)), strconv.Itoa(r.Quorum), string(r.State))
	if o == overtaken && r.DecidedBy != "" {
		n.More = append(n.More, say("done.ended_by", r.DecidedBy))
	}
	if o == approved || o == voted || o == taken {
		now, err := v.c.Gate.Circumstances(v.ctx, v.caller, r.ID)
		if err != nil {
			return err
		}
		if now.PausedBy != "" && o != taken {
			n.More = append(n.More, say("done.paused", now.PausedBy))
		}
		switch g := now.Grant; {
		case d.Scope == approval.Once:
		case g == nil:
			n.More = append(n.More, say("done.no_grant"))
		default:
			days := math.Round(g.ExpiresAt.Sub(r.DecidedAt).Hours() / 24)
			n.More = append(n.More, say("done.grant_"+string(g.Scope), strconv.Itoa(max(int(days), 1))))
		}
	}
	v.notice = n
	return v.carry(requestPage(r.ID))
}

func (v *visit) tellBatch(back string, b approval.Batch, results []approval.BatchResult) error {
	counts, say := map[string]int{}, v.locale.Label
	var sentences, problems []string
	for _, r := range results {
		if !r.OK {
			problems = append(problems, v.locale.Retell(r.Error.Detail))
			continue
		}
		o := outcomeOf(b.Decision, r.State)
		if counts[string(o)]++; o != approved && o != voted {
			continue
		}
		now, err := v.c.Gate.Circumstances(v.ctx, v.caller, r.RequestID)
		if err != nil {
			return err
		}
		if now.PausedBy != "" {
			counts["paused"]++
		}
		if now.Grant != nil && b.Scope != approval.Once {
			counts["granted"]++
		}
	}
	if len(problems) > 0 {
		sentences = append(sentences, say("batch.partly", strconv.Itoa(len(results)-len(problems)), strconv.Itoa(len(results))))
	}
	for _, kind := range []outcome{approved, voted, rejected, skipped, taken, overtaken, "granted", "paused"} {
		if n := counts[string(kind)]; n > 0 {
			sentences = append(sentences, say("batch."+string(kind), strconv.Itoa(n)))
		}
	}
	v.notice = &notice{
		Bad: len(problems)+counts[string(overtaken)] > 0, Text: sentences[0], More: sentences[1:],
		Subject: v.nameDecided(results), Detail: strings.Join(problems[:min(len(problems), mostNamed)], "; "),
	}
	return v.carry(back)
}

// mostNamed is how many of a batch's requests its notice names.
const mostNamed = 4

// nameDecided names the first few requests that a batch decided, a line each.
func (v *visit) nameDecided(results []approval.BatchResult) string {
	decided := slices.DeleteFunc(slices.Clone(results), func(r approval.BatchResult) bool { return !r.OK })
	var lines []string
	for _, result := range decided[:min(len(decided), mostNamed)] {
		name := result.RequestID
		if r, err := v.c.Gate.Request(v.ctx, v.caller, result.RequestID); err == nil {
			name = requestName(&r)
		}
		lines = append(lines, name)
	}
	if len(decided) > mostNamed {
		lines = append(lines, v.locale.Label("view.more", strconv.Itoa(len(decided)-mostNamed)))
	}
	return strings.Join(lines, "\n")
}

// tellReopened is about a request's successor, which the policy may have denied,
// and which an earlier "Ask again" may have made long ago.
func (v *visit) tellReopened(next *approval.Request) error {
	switch next.State {
	case approval.Pending:
		people := cmp.Or(strings.Join(requestView{Request: next}.Awaited(), v.locale.Label("list.comma")), v.locale.Label("label.nobody"))
		v.notice = &notice{Text: v.locale.Label("done.reopened", people)}
	case approval.Denied:
		v.notice = &notice{Bad: true, Text: v.locale.Label("done.reopened_denied"), Detail: v.locale.Say(next.Why)}
	default:
		v.notice = &notice{Bad: true, Text: v.locale.Label("done.reopened_before", next.ShortID(), string(next.State))}
	}
	v.notice.Subject = v.subject
	return v.lead(requestPage(next.ID))
}

// tellResumed says so only if nothing else still holds the execution or, with none, any execution.
func (v *visit) tellResumed(to string, e approval.Execution, err error, key string) error {
	if err != nil {
		if v.explain(err); errors.Is(err, approval.ErrForbidden) {
			v.notice.Text = v.locale.Label("done.not_resumed") // the reader's own part in a pause may have ended
		}
		return v.carry(to)
	}
	pauses, err := v.c.Gate.Pauses(v.ctx, v.caller)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(pauses, func(p approval.Pause) bool {
		return p.ExecutionID == "" || p.Agent == e.Agent && p.ExecutionID == e.ID
	})
	switch {
	case i >= 0 && pauses[i].ExecutionID == "":
		v.notice = &notice{Bad: true, Text: v.locale.Label("done.all_still_paused", pauses[i].By), Subject: v.subject}
	case i >= 0:
		v.notice = &notice{Bad: true, Text: v.locale.Label("done.still_paused", pauses[i].By), Subject: v.subject}
	case e.ID == "" && len(pauses) > 0:
		return v.tell(to, v.locale.Label(key), v.locale.Label("done.others_paused", strconv.Itoa(len(pauses))))
	default:
		return v.tell(to, v.locale.Label(key))
	}
	return v.lead(to)
}
