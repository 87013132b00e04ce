// Package report works out what an execution did, from its requests and from
// what the agent's machine said of them afterwards. It also checks those accounts.
package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// Project returns the project that a call was made in, masked and on one line.
func Project(call *approval.Call) string {
	return redact.Line(cleanName(cmp.Or(call.Workspace.Root, call.Workspace.Cwd)), maxPath)
}

// Task returns the start of what the agent's user asked for, masked and on one line.
func Task(call *approval.Call) string {
	asked := call.ContextWindow.OriginalUserRequest
	if asked == "" {
		return ""
	}
	// With the parameters, a secret of theirs is masked even where the user gave it bare.
	masked := redact.Request(approval.Request{Call: approval.Call{Parameters: call.Parameters, ContextWindow: approval.ContextWindow{OriginalUserRequest: asked}}})
	return redact.Line(strings.Join(strings.Fields(redact.Clip(masked.ContextWindow.OriginalUserRequest, 1000)), " "), 300)
}

// An Outcome is how one call went, as it was appended after the call had run.
type Outcome struct {
	RequestID, Summary string
	State              approval.State
	Time               time.Time
	OK                 bool
	Changes            approval.Changes
}

// A Builder puts a report together, one record at a time.
type Builder struct {
	report approval.ExecutionReport
	// waiting has the calls that need a person, by the digest that they were proposed with.
	waiting map[string][]approval.ReportedCall
	files   map[string]*history
	failed  map[string]bool
	gaps    map[string]bool
	undos   undos
}

// A history is what has happened to one path so far.
type history struct {
	approval.ReportedFile
	// existed is true if the file was there before the execution first changed it.
	existed bool
}

// NewBuilder starts the report of an execution, given its undos, oldest first.
func NewBuilder(e approval.Execution, all []approval.Undo) *Builder {
	return &Builder{
		report:  approval.ExecutionReport{Execution: e, Undos: all},
		waiting: map[string][]approval.ReportedCall{}, files: map[string]*history{},
		failed: map[string]bool{}, gaps: map[string]bool{}, undos: standing(all),
	}
}

// AddRequest adds a masked request that was held, denied or has failed. Add them
// oldest first. Origin is equal for the requests that ask for the same call.
func (b *Builder) AddRequest(r *approval.Request, summary, origin string) {
	line := approval.ReportedCall{RequestID: r.ID, State: r.State, Summary: summary, Time: r.CreatedAt, Reason: r.Reason}
	for _, vote := range r.Approvals {
		line.By = append(line.By, vote.By)
	}
	if by := cmp.Or(r.DecidedBy, r.DecidedByModel); by != "" && !slices.Contains(line.By, by) {
		line.By = []string{by}
	}
	// This request asks again for a call that timed out, or whose outcome is unknown and which a person reopened.
	b.waiting[origin] = slices.DeleteFunc(b.waiting[origin], func(earlier approval.ReportedCall) bool {
		return earlier.State == approval.TimedOut || earlier.RequestID == r.ReopenedFrom
	})

	switch waits := line; r.State {
	case approval.Pending:
		waits.Deadline, waits.Command = r.Deadline, "fermata approve "+r.ShortID()
		b.waiting[origin] = append(b.waiting[origin], waits)
	case approval.Approved:
		waits.Deadline, waits.Command = r.ExpiresAt, Resume(&r.Call)
		b.waiting[origin] = append(b.waiting[origin], waits)
	case approval.TimedOut, approval.Unknown:
		waits.Command = "fermata reopen " + r.ShortID()
		b.waiting[origin] = append(b.waiting[origin], waits)
	case approval.Denied, approval.Rejected, approval.Skipped, approval.Cancelled:
		b.report.Refused = append(b.report.Refused, line)
	}
	if r.Quorum > 0 && r.State.Outcome() == approval.Approved.Outcome() {
		b.report.Approved = append(b.report.Approved, line)
	}
	if r.Result != nil && !r.Result.OK {
		b.fail(approval.ReportedCall{RequestID: r.ID, State: r.State, Summary: summary, Time: r.Result.At})
	}
}

func (b *Builder) fail(line approval.ReportedCall) {
	if !b.failed[line.RequestID] {
		b.failed[line.RequestID], b.report.Failed = true, append(b.report.Failed, line)
	}
}

// AddOutcome adds how a call went. Add them in the order in which the calls ended.
func (b *Builder) AddOutcome(o *Outcome) {
	if !o.OK {
		b.fail(approval.ReportedCall{RequestID: o.RequestID, State: o.State, Summary: o.Summary, Time: o.Time})
	}
	c := &o.Changes
	b.report.Unlisted += c.Count - len(c.Files)
	for _, m := range c.NotCovered {
		if !b.gaps[m.Text] {
			b.gaps[m.Text], b.report.NotCovered = true, append(b.report.NotCovered, m)
		}
	}
	lost := approval.LostCopies{RequestID: o.RequestID, Summary: o.Summary, Time: o.Time, Count: c.OnlyCopies}
	for _, changed := range c.Files {
		f := approval.ReportedFile{ChangedFile: changed, RequestID: o.RequestID, Undone: b.undos.restored(cmp.Or(c.SnapshotID, o.RequestID), changed.Path)}
		if b.addFile(f); f.OnlyCopy {
			lost.Files = append(lost.Files, f)
		}
		if f.OnlyCopy && !f.Undone && !f.NotKept && lost.Command == "" {
			lost.Command = UndoCommand(o.RequestID, c)
		}
	}
	if lost.Count > 0 {
		b.report.Lost = append(b.report.Lost, lost)
	}
}

// addFile folds one more change into a path's history.
func (b *Builder) addFile(f approval.ReportedFile) {
	h := b.files[f.Path]
	switch {
	case h == nil || h.Undone && !f.Undone: // what was put back no longer counts
		b.files[f.Path] = &history{f, f.Change != approval.FileCreated}
		return
	case f.Undone && !h.Undone:
		return
	case f.OnlyCopy || !h.OnlyCopy:
		h.ReportedFile = f
	}
	switch {
	case f.Change != approval.FileDeleted && h.existed:
		h.Change = approval.FileChanged
	case f.Change != approval.FileDeleted:
		h.Change = approval.FileCreated
	case h.existed || h.OnlyCopy:
		h.Change = approval.FileDeleted
	default: // the execution made it and removed it again
		delete(b.files, f.Path)
	}
}

// Report returns the report of an execution that proposed this many calls.
func (b *Builder) Report(calls int) approval.ExecutionReport {
	r := b.report
	r.Calls, r.Waiting = calls, slices.Concat(slices.Collect(maps.Values(b.waiting))...)
	for _, list := range [][]approval.ReportedCall{r.Waiting, r.Failed} {
		slices.SortFunc(list, func(a, b approval.ReportedCall) int {
			return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.RequestID, b.RequestID))
		})
	}
	for _, path := range slices.Sorted(maps.Keys(b.files)) {
		r.Files = append(r.Files, b.files[path].ReportedFile)
	}
	return r
}

// undos has, for each path, the undos that put it back and were not undone in
// turn. Each is the set of the ids that it took back.
type undos map[string][]map[string]bool

func standing(all []approval.Undo) undos {
	u := undos{}
	for _, undo := range slices.Backward(all) { // only a later undo can cancel one
		ids := map[string]bool{}
		for _, id := range undo.Undone {
			ids[id] = true
		}
		for _, f := range undo.Changes.Files {
			if !u.restored(undo.ID, f.Path) {
				u[f.Path] = append(u[f.Path], ids)
			}
		}
	}
	return u
}

func (u undos) restored(id, path string) bool {
	return slices.ContainsFunc(u[path], func(ids map[string]bool) bool { return ids[id] })
}
