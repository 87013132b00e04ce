// Package facts looks up, on the agent's machine, what risk analysis would like
// to know about a call: what a script says, where a link leads, and whose the
// files in a folder are.
//
// Analysis is pure, so the two take turns. Analysis lists its questions, [Gather]
// answers them, and the answers may raise new questions, as when one script
// starts another. The facts then travel with the call, and the gate judges from
// the same ones.
//
// Looking changes nothing, runs nothing of the project's and keeps no secret.
package facts

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
)

// The limits on looking, for one call. A question past one stays unanswered, and
// that part of the call is judged as it would be without facts.
const (
	defaultTimeout = 2 * time.Second
	maxRounds      = 24        // of asking and looking, and so the depth of scripts
	maxTexts       = 128       // scripts and files of tasks that are read
	maxTextBytes   = 256 << 10 // in one of them
	maxTotalBytes  = 512 << 10 // in all of them
	maxEntries     = 200_000   // files and folders that are seen
	maxTotalListed = 2000      // lost files that are named, over all the questions
)

// History is what snapshots know about the files of one execution. Its paths
// are absolute, with links resolved, in the system's own form.
type History interface {
	// Wrote reports whether the file's present content is this execution's own
	// work, made from nothing or from versioned content.
	Wrote(path string) bool
	// Keeps reports whether a snapshot will keep the file before the call runs.
	Keeps(path string, size int64) bool
}

// Options adapt the looking. The zero value is ready to use.
type Options struct {
	// History may be nil. Then no file is the agent's own, and no snapshot keeps any.
	History History
	// Environ is the agent's environment; this process's if nil.
	Environ []string
	// Timeout bounds all the looking; two seconds if zero.
	Timeout time.Duration
}

// Gather sets the call's facts, by asking assess what is missing until nothing
// is or a limit is reached. Its last call of assess is with the final facts, so
// the caller can keep that judgement. A call whose working folder is not on
// this machine gets no facts.
func Gather(ctx context.Context, call *approval.Call, assess func(*approval.Call) risk.Assessment, o Options) {
	call.Facts = nil
	a := assess(call)
	if len(a.Missing) == 0 {
		return
	}
	timeout := cmp.Or(o.Timeout, defaultTimeout)
	waiting, stopWaiting := context.WithTimeout(ctx, timeout)
	defer stopWaiting()
	// The looking stops a little early, to hand in what it has found so far.
	ctx, stop := context.WithTimeout(waiting, timeout*9/10)
	defer stop()
	l := &looker{Options: o, places: place.NewMap(call.Workspace, place.Guarded{}), repositories: map[string]*repository{}}
	if l.Environ == nil {
		l.Environ = os.Environ()
	}
	for round := 0; round < maxRounds && len(a.Missing) > 0 && ctx.Err() == nil; round++ {
		found := l.answerInTime(ctx, waiting.Done(), a.Missing)
		call.Facts = append(call.Facts, found...)
		// Most paths hold no link, and hearing so changes nothing.
		if !slices.ContainsFunc(found, informative) {
			break
		}
		a = assess(call)
	}
	call.Facts = slices.DeleteFunc(call.Facts, func(f approval.Fact) bool { return !informative(f) })
	dropIdleVariables(call, a, assess)
	if len(call.Facts) == 0 {
		call.Facts = nil
	}
}

// informative reports whether analysis would do anything else with the fact than without it.
func informative(f approval.Fact) bool {
	return !f.Unknown && (len(f.Values) > 0 || f.Kind != approval.FactLink && f.Kind != approval.FactWorktrees)
}

// dropIdleVariables removes each variable that the judgement does not depend
// on. Nobody can tell every secret by its name, so a value leaves the machine
// only if it turned out to name a target.
func dropIdleVariables(call *approval.Call, with risk.Assessment, assess func(*approval.Call) risk.Assessment) {
	isVariable := func(f approval.Fact) bool { return f.Kind == approval.FactVariable }
	if !slices.ContainsFunc(call.Facts, isVariable) {
		return
	}
	// try keeps the shorter list of facts if the call is judged alike by it.
	try := func(fewer []approval.Fact) bool {
		all := call.Facts
		call.Facts = fewer
		a := assess(call)
		if a.Risk == with.Risk && a.Environment == with.Environment && len(a.Effects) == len(with.Effects) {
			return true
		}
		call.Facts = all
		return false
	}
	if try(slices.DeleteFunc(slices.Clone(call.Facts), isVariable)) {
		return
	}
	for i := len(call.Facts) - 1; i >= 0; i-- {
		if isVariable(call.Facts[i]) {
			try(slices.Delete(slices.Clone(call.Facts), i, i+1))
		}
	}
	assess(call)
}

// A looker answers the questions of one call.
type looker struct {
	Options
	places *place.Map
	// aliases lead from where the project and the home folder really are to the
	// names that the call knows them by.
	aliases      []alias
	checked      bool // the working folder has been looked for
	present      bool // and it is there
	repositories map[string]*repository
	secrets      []string // nil until they are needed

	// What has been spent of the limits.
	texts, textBytes, entries, listed int
}

// answerInTime answers the questions in order, for as long as ctx allows. A
// look-up that is stuck, as on a dead network mount, is left behind once
// giveUp is closed.
func (l *looker) answerInTime(ctx context.Context, giveUp <-chan struct{}, questions []approval.Question) []approval.Fact {
	answers := make(chan approval.Fact, len(questions))
	go func() {
		defer close(answers)
		if !l.checked {
			l.checked, l.present = true, entryType(l.places.Cwd) == approval.EntryFolder
		}
		for _, q := range questions {
			if l.present && ctx.Err() == nil {
				answers <- l.answer(ctx, q)
			}
		}
	}()
	var found []approval.Fact
	for {
		select {
		case fact, more := <-answers:
			if !more {
				return found
			}
			found = append(found, fact)
		case <-giveUp:
			return found
		}
	}
}

func (l *looker) answer(ctx context.Context, q approval.Question) (f approval.Fact) {
	// Some hosts run the call if its hook crashes, so a fault here only costs the answer.
	defer func() {
		if recover() != nil {
			f = approval.Fact{Question: q, Unknown: true}
		}
	}()
	f.Question = q
	ok := true
	switch q.Kind {
	case approval.FactEntry:
		f.Type = entryType(q.Path)
	case approval.FactLink:
		if resolved := l.spelt(realPath(q.Path)); resolved != q.Path {
			f.Values = []string{resolved}
		}
	case approval.FactText:
		f.Type = entryType(q.Path)
		if f.Type == approval.EntryFile {
			f.Text, ok = l.text(q.Path)
		}
	case approval.FactMatches:
		f.Values, ok = l.matches(ctx, q.Path)
	case approval.FactContents:
		f.Contents = l.contents(ctx, q.Path, slices.Contains(q.Args, "tree"), slices.Contains(q.Args, "hidden"))
	case approval.FactChanges:
		f.Contents, ok = l.changes(ctx, q.Path, q.Args[0], q.Args[1:])
	case approval.FactUntracked:
		f.Contents, ok = l.untracked(ctx, q.Path, q.Args)
	case approval.FactCommits:
		f.Contents, ok = lostCommits(ctx, q.Path, q.Args[0], q.Args[1])
	case approval.FactBranch:
		f.Values, ok = pushTarget(ctx, q.Path)
	case approval.FactWorktrees:
		f.Values = l.worktrees(q.Path)
	case approval.FactVariable:
		f.Values, ok = l.variable(q.Args[0])
	case approval.FactDatabase:
		f.Type, f.Values, ok = l.databases(q.Path)
	default:
		ok = false
	}
	if !ok {
		return approval.Fact{Question: q, Unknown: true}
	}
	return f
}
