package report

import (
	"cmp"
	"slices"

	"github.com/fermata-gate/fermata/approval"
)

// A Count is how many files had one kind of change.
type Count struct {
	Change approval.ChangeKind
	Files  int
}

// byWeight orders the kinds of change, the one that matters most first.
var byWeight = []approval.ChangeKind{approval.FileDeleted, approval.FileChanged, approval.FileCreated}

// Tally counts the files by their change, and leaves out the kinds that none had.
func Tally(files []approval.ReportedFile) (counts []Count) {
	n := map[approval.ChangeKind]int{}
	for _, f := range files {
		n[f.Change]++
	}
	for _, kind := range byWeight {
		if n[kind] > 0 {
			counts = append(counts, Count{kind, n[kind]})
		}
	}
	return counts
}

// Omitted counts the lines that [Shorten] left out of each list.
type Omitted struct {
	Files, Failed, Approved, Refused, NotCovered, Undos int
	// Shortened is true if anything was left out.
	Shortened bool
}

// Shorten fits a report on a screen. Each list keeps n lines: the latest calls,
// and the files that matter most. Every call that waits or lost something stays.
func Shorten(r approval.ExecutionReport, n int) (_ approval.ExecutionReport, o Omitted) {
	r.Files = slices.Clone(r.Files)
	slices.SortStableFunc(r.Files, func(a, b approval.ReportedFile) int {
		return cmp.Compare(slices.Index(byWeight, a.Change), slices.Index(byWeight, b.Change))
	})
	r.Files, o.Files = r.Files[:min(n, len(r.Files))], max(len(r.Files)-n, 0)
	r.Lost = slices.Clone(r.Lost)
	for i, lost := range r.Lost {
		r.Lost[i].Files, o.Shortened = lost.Files[:min(n, len(lost.Files))], o.Shortened || len(lost.Files) > n
	}
	r.Failed, o.Failed = last(r.Failed, n)
	r.Approved, o.Approved = last(r.Approved, n)
	r.Refused, o.Refused = last(r.Refused, n)
	r.NotCovered, o.NotCovered = last(r.NotCovered, n)
	r.Undos, o.Undos = last(r.Undos, n)
	o.Shortened = o != Omitted{}
	return r, o
}

func last[T any](list []T, n int) (kept []T, omitted int) {
	omitted = max(len(list)-n, 0)
	return list[omitted:], omitted
}
