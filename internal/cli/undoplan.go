package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/dustin/go-humanize"

	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// agreeUndo asks whether to carry out a plan, and returns the one that the person agrees to.
func (a *app) agreeUndo(ctx context.Context, project *snapshot.Project, plan *snapshot.Plan, sel snapshot.Selection) (*snapshot.Plan, error) {
	for prompt := a.newPrompt(nil); len(plan.Steps)+len(plan.Copies) > 0; {
		question, unsure := "\nGo ahead? [y/N] ", slices.ContainsFunc(plan.Steps, mayBeTheirs)
		if unsure {
			question = "\nDid the call write the files marked \"?\"? Answer y to go ahead, or k to keep what they hold. [y/k/N] "
		}
		answer, _ := prompt.line(ctx, question) // no answer is a no
		switch {
		case isYes(answer):
			return plan, nil
		case !unsure:
			return nil, errors.New("nothing was changed; answer y, or add --yes")
		case !strings.EqualFold(answer, "k") && !strings.EqualFold(answer, "keep"):
			return nil, errors.New("nothing was changed; answer y or k")
		}
		if sel.KeepNew = true; sel.Execution == "" {
			sel.ID = plan.Records[0].ID // another call may have ended since
		}
		var err error
		if plan, err = project.Plan(ctx, sel); plan == nil {
			return nil, err
		}
		fmt.Fprintln(a.stdout)
		a.printUndoPlan(project, plan, false)
	}
	return plan, nil
}

// mayBeTheirs reports whether a step takes away content that is only presumed to be the call's.
func mayBeTheirs(step snapshot.Change) bool {
	return step.Presumed && step.Before.HasContent() && step.Before.Hash != step.After.Hash
}

// maxPlanLines is how many steps are listed before a question. A dry run lists all.
const maxPlanLines = 40

func (a *app) printUndoPlan(project *snapshot.Project, plan *snapshot.Plan, dryRun bool) {
	p, w := a.palette(a.stdout), a.stdout
	if r := plan.Records[0]; len(plan.Records) == 1 {
		fmt.Fprintf(w, "%s %s, %s ago: %s\n", p.bold("Undo"), r.ShortID(), span(time.Since(r.Started)), oneLine(summaryOf(r)))
	} else {
		fmt.Fprintf(w, "%s %d calls of %s, from %s ago\n", p.bold("Undo"), len(plan.Records), oneLine(r.Execution), span(time.Since(r.Started)))
	}
	fmt.Fprintf(w, "in %s\n\n", oneLine(project.Root))

	var lines []string
	for _, step := range plan.Steps {
		verb, note := describeStep(step)
		if line := planLine(verb, step.Path, note); mayBeTheirs(step) {
			fmt.Fprintln(w, p.warn("?"), line) // the question is about these, so none is left out
		} else {
			lines = append(lines, line)
		}
	}
	for _, c := range plan.Copies {
		lines = append(lines, planLine("save", c.Path, "("+sizeOf(c.After.Size)+")"))
	}
	if len(lines) > maxPlanLines && !dryRun {
		lines = append(lines[:maxPlanLines], fmt.Sprintf("… and %d more; --dry-run lists them all", len(lines)-maxPlanLines))
	}
	for _, line := range lines {
		fmt.Fprintln(w, " ", line)
	}
	for _, left := range plan.Left {
		fmt.Fprintf(w, "  %s %s: %s\n", p.warn("leave    "), oneLine(left.Path.String()), oneLine(left.Why.Text))
	}
	if len(plan.Steps)+len(plan.Left) == 0 {
		fmt.Fprintln(w, "  Every file is already as it was before.")
	}
	a.printUndoLimits(plan)
	for _, step := range plan.Steps {
		if dryRun {
			printDiff(w, project, step)
		}
	}
}

func planLine(verb string, path snapshot.Path, note string) string {
	return fmt.Sprintf("%-9s %s%s", verb, oneLine(path.String()), prefixed("  ", note))
}

// describeStep words a step of an undo.
func describeStep(step snapshot.Change) (verb, note string) {
	switch now, want := step.Before, step.After; {
	case want.Type == snapshot.Folder && now.Type == snapshot.Absent:
		return "restore", "(folder)"
	case want.Type == snapshot.Absent && now.Type == snapshot.Folder:
		return "remove", "(folder, if it is empty)"
	case want.Type == snapshot.Absent:
		return "remove", ""
	case now.Type == snapshot.Absent:
		return "restore", "(" + sizeOf(want.Size) + ")"
	case now.Type == want.Type && now.Hash == want.Hash:
		return "revert", fmt.Sprintf("(permissions %o to %o)", now.Perm.Perm(), want.Perm.Perm())
	}
	return "revert", ""
}

func sizeOf(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// printUndoLimits says what the undo cannot know, and what it cannot take back.
func (a *app) printUndoLimits(plan *snapshot.Plan) {
	doubts := map[snapshot.Doubt]bool{}
	for _, step := range plan.Steps {
		doubts[step.Doubt] = true
	}
	var beyond []string
	for _, r := range plan.Records {
		for _, c := range r.Changes {
			doubts[c.Doubt] = true
		}
		for _, m := range r.NotCovered {
			if !slices.Contains(beyond, m.Text) {
				beyond = append(beyond, m.Text)
			}
		}
	}
	if slices.ContainsFunc(plan.Steps, mayBeTheirs) {
		fmt.Fprintln(a.stdout, "\nThe files marked \"?\" changed while a call ran that did not name them. If one is yours, add --keep-new:\n"+
			"the new ones then stay, and the changed ones are saved as NAME.fermata-new first.")
	}
	if doubts[snapshot.DoubtUnseen] || doubts[snapshot.DoubtLater] {
		fmt.Fprintln(a.stdout, "\nThe end of a call was not seen, so some of these changes may be yours.")
	}
	if doubts[snapshot.DoubtUnnamed] {
		fmt.Fprintln(a.stdout, "\nFiles changed that no call named, so some of these changes may be yours.")
	}
	if doubts[snapshot.DoubtShared] {
		fmt.Fprintln(a.stdout, "\nAnother agent was working here at the same time, so some of these changes may be its.")
	}
	if len(beyond) > 0 {
		fmt.Fprintln(a.stdout, "\nThis cannot take back:")
		for _, text := range beyond {
			fmt.Fprintf(a.stdout, "  %s\n", oneLine(text))
		}
	}
	fmt.Fprintln(a.stdout, "\nUndo puts back files only: never a commit or a push, a database server, or anything remote.")
}

// maxDiffSize is the largest file whose diff is shown.
const maxDiffSize = 512 << 10

func printDiff(w io.Writer, project *snapshot.Project, step snapshot.Change) {
	if !step.Before.HasContent() && !step.After.HasContent() || step.Before.Hash == step.After.Hash {
		return
	}
	name := oneLine(step.Path.String())
	if max(step.Before.Size, step.After.Size) > maxDiffSize {
		fmt.Fprintf(w, "\n%s is too large to show.\n", name)
		return
	}
	now, want, err := project.Contents(step)
	switch {
	case err != nil:
		fmt.Fprintf(w, "\n%s cannot be shown: %s\n", name, oneLine(err.Error()))
	case bytes.IndexByte(now, 0) >= 0 || bytes.IndexByte(want, 0) >= 0:
		fmt.Fprintf(w, "\n%s is not text.\n", name)
	default:
		diff := udiff.Unified(name+" (now)", name+" (after undo)", redact.String(string(now)), redact.String(string(want)))
		if diff == "" && len(now)+len(want) > 0 {
			diff = name + " differs only in a secret.\n"
		}
		fmt.Fprintf(w, "\n%s", redact.Visible(diff))
	}
}
