package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/report"
	"github.com/fermata-gate/fermata/internal/core/view"
)

// reportLines is how many lines of each list a report prints without --all.
const reportLines = 6

// A reportSheet lays out an execution's report.
type reportSheet struct{ sheet }

func label(key string, args ...string) string { return phrase.English.Label(key, args...) }

func (a *app) printReport(local localReport, all bool) error {
	r, tally := local.ExecutionReport, report.Tally(local.Files)
	var more report.Omitted
	if !all {
		r, more = report.Shorten(r, reportLines)
	}
	s := &reportSheet{sheet{palette: a.palette(a.stdout)}}
	fmt.Fprintf(s, "%s  %s, %s\n", s.bold(label("report.title", oneLine(r.ID))), oneLine(r.Agent), count(r.Calls, "call"))
	s.field(label("report.project"), r.Project)
	s.field(label("report.task"), r.Task)
	if !r.StartedAt.IsZero() {
		s.field(label("report.time"), fmt.Sprintf("%s to %s (%s ago)", shortStamp(r.StartedAt), shortStamp(r.LastCallAt), span(time.Since(r.LastCallAt))))
	}
	s.field(label("report.resume"), r.Resume)

	s.waiting(&r)
	s.lost(r.Lost, local.Unseen)
	s.changedFiles(&r, tally, more.Files)
	s.calls("report.failed", r.Failed, more.Failed)
	s.calls("report.approved", r.Approved, more.Approved)
	s.calls("report.refused", r.Refused, more.Refused)
	if len(r.Undos) > 0 {
		s.heading(label("report.undos"))
		for _, u := range r.Undos {
			s.line(1, "%.8s  %s  %s%s", u.ID, shortStamp(u.Time), label("report.undo", strconv.Itoa(u.Changes.Count), strconv.Itoa(u.LeftAlone)), prefixed(", by ", u.User))
		}
		s.more(1, more.Undos)
	}
	if len(r.NotCovered) > 0 {
		s.heading(label("report.not_covered"))
		for _, m := range r.NotCovered {
			s.line(1, "%s", m.Text)
		}
		s.more(1, more.NotCovered)
	}
	if more.Shortened {
		fmt.Fprintf(s, "\n%s\n", s.dim("--all lists everything."))
	}
	_, err := s.WriteTo(a.stdout)
	return err
}

func (s *reportSheet) heading(title string) { fmt.Fprintf(s, "\n%s\n", s.bold(title)) }

// line adds one line at a depth. Whatever an agent put into it stays on that line, and visible.
func (s *reportSheet) line(depth int, format string, args ...any) {
	fmt.Fprintf(s, "%s%s\n", strings.Repeat("  ", depth), oneLine(fmt.Sprintf(format, args...)))
}

func (s *reportSheet) more(depth, n int) {
	if n > 0 {
		s.line(depth, "%s", label("view.more", strconv.Itoa(n)))
	}
}

func (s *reportSheet) waiting(r *approval.ExecutionReport) {
	s.heading(label("report.waiting"))
	if r.State == approval.Paused {
		s.line(1, "It is paused: see `fermata executions --paused`.")
	} else if len(r.Waiting)+len(r.Reviews) == 0 {
		s.line(1, "%s", label("report.no_waiting"))
	}
	for _, c := range r.Waiting {
		s.line(1, "%.8s  %s  %s", c.RequestID, shortStamp(c.Time), c.Summary)
		left := span(time.Until(c.Deadline))
		switch c.State {
		case approval.Pending:
			s.line(2, "pending, %s left. Read it with `fermata show %.8s`, then: %s", left, c.RequestID, c.Command)
		case approval.Approved:
			s.line(2, "%s; %s left. Have the agent try it again%s", label("report.not_run"), left, prefixed(": ", c.Command))
		case approval.Unknown:
			s.line(2, "claimed, and no result came. Check whether it ran; if not: %s", c.Command)
		default:
			s.line(2, "timed out, not run. To ask again: %s", c.Command)
		}
	}
	for _, id := range r.Reviews {
		s.line(1, "%.8s  %s: fermata review %.8s", id, label("report.review"), id)
	}
}

func (s *reportSheet) lost(calls []approval.LostCopies, unseen []unseenCall) {
	if len(calls) > 0 {
		s.heading(s.warn(label("report.lost")))
	}
	for _, c := range calls {
		s.line(1, "%.8s  %s  %s", c.RequestID, shortStamp(c.Time), c.Summary)
		s.files(2, c.Files)
		s.more(2, c.Unlisted())
		if c.Command != "" {
			s.line(2, "%s %s", label("report.bring_back"), c.Command)
		}
	}
	if len(unseen) > 0 {
		s.heading(s.warn(label("report.unseen")))
	}
	for _, c := range unseen {
		s.line(1, "%.8s  %s", c.Changes.SnapshotID, c.Summary)
		for _, f := range c.Changes.Files[:min(len(c.Changes.Files), reportLines)] {
			s.files(2, []approval.ReportedFile{{ChangedFile: f}})
		}
		s.line(2, "%s %s", label("report.unseen_more", strconv.Itoa(c.Changes.Count)), c.Command)
	}
}

func (s *reportSheet) changedFiles(r *approval.ExecutionReport, tally []report.Count, omitted int) {
	var counts []string
	for _, c := range tally {
		counts = append(counts, fmt.Sprintf("%d %s", c.Files, c.Change))
	}
	s.heading(label("report.files") + prefixed(": ", strings.Join(counts, ", ")))
	if len(r.Files) == 0 {
		s.line(1, "%s", label("report.no_files"))
	}
	s.files(1, r.Files)
	s.more(1, omitted)
	if r.Unlisted > 0 {
		s.line(1, "%s", label("report.unlisted", strconv.Itoa(r.Unlisted)))
	}
}

func (s *reportSheet) files(depth int, files []approval.ReportedFile) {
	for _, f := range files {
		var marks []string
		if f.OnlyCopy {
			marks = append(marks, label("report.only_copy"), sizeOf(f.Size))
		}
		if f.Undone {
			marks = append(marks, label("report.undone"))
		} else if f.NotKept {
			marks = append(marks, label("report.not_kept"))
		}
		if marks == nil {
			s.line(depth, "%-8s %s", f.Change, f.Path)
		} else {
			s.line(depth, "%-8s %s  (%s)", f.Change, f.Path, strings.Join(marks, ", "))
		}
	}
}

func (s *reportSheet) calls(title string, calls []approval.ReportedCall, omitted int) {
	if len(calls) > 0 {
		s.heading(label(title))
	}
	for _, c := range calls {
		var notes string
		if title != "report.failed" {
			notes = view.JoinSome(", ", string(c.State), prefixed("by ", strings.Join(c.By, " and ")), redact.Line(c.Reason, 100))
		}
		s.line(1, "%.8s  %s  %s%s", c.RequestID, shortStamp(c.Time), redact.Line(c.Summary, 80), prefixed("  · ", notes))
	}
	s.more(1, omitted)
}
