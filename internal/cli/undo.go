package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

type undoOptions struct {
	snapshot.Selection
	dryRun, yes, asJSON bool
}

func (a *app) undoCommand() *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo [ID]",
		Short: "Put back the files that an agent's call changed",
		Long: `Put back the files that an agent's call changed. Without an ID, that is the last
call in this project that changed any and has not been undone. It shows the plan
and asks first, and needs no gate.

A file that has changed since is left alone, its old content is saved beside it
as NAME.fermata-old, and the exit code is 1. What you may have written while the
call ran stays, or is saved as NAME.fermata-new; after a brief call, it asks.
An undo can itself be undone.
"fermata snapshots list" shows what there is to undo.`,
		Example: `  fermata undo
  fermata undo 3f9a2c1b --dry-run
  fermata undo --path .env
  fermata undo --execution run-7`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				o.ID = args[0]
			}
			// A script's empty variable must not turn into "the last call" or "every path".
			if slices.Contains(args, "") || slices.Contains(o.Paths, "") || cmd.Flags().Changed("execution") && o.Execution == "" {
				return usageErrorf("the id, --execution and --path cannot be empty")
			}
			if o.ID != "" && o.Execution != "" {
				return usageErrorf("give either an id or --execution")
			}
			if o.asJSON && !o.yes && !o.dryRun {
				return usageErrorf("--json needs --yes or --dry-run")
			}
			return a.undo(cmd.Context(), o)
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.Execution, "execution", "", "undo every call of the execution with this `ID`")
	f.StringArrayVar(&o.Paths, "path", nil, "put back only this `PATH` and what is below it; repeat for more")
	f.BoolVar(&o.All, "all", false, "nobody else worked here meanwhile: remove every new file, and save no copies")
	f.BoolVar(&o.KeepNew, "keep-new", false, "somebody else worked here meanwhile: remove no file that a call did not name")
	f.BoolVar(&o.dryRun, "dry-run", false, "show the plan and the diff, and change nothing")
	f.BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	f.BoolVar(&o.asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("all", "keep-new")
	return cmd
}

func (a *app) undo(ctx context.Context, o undoOptions) error {
	project, err := a.projectToUndo(o.Selection)
	if err != nil {
		return err
	}
	for i, path := range o.Paths {
		o.Paths[i] = pathToUndo(project, path)
	}
	if !o.dryRun {
		// The person has already agreed to an undo that was cut short, and most likely means that one.
		if result, err := project.Resume(ctx); result != nil || err != nil {
			fmt.Fprintln(a.stderr, "fermata: finishing an undo that was cut short. Run this again if you meant another.")
			return a.concludeUndo(ctx, project, result, err, o.asJSON)
		}
	}
	if len(o.Paths) > 0 {
		_ = project.CatchUp(ctx) // without it, what calls did can still be undone
	}
	plan, damage := project.Plan(ctx, o.Selection)
	if plan == nil {
		if errors.Is(damage, snapshot.ErrNotFound) && o.ID == "" && o.Execution == "" && len(o.Paths) == 0 {
			fmt.Fprintf(a.stderr, "fermata: %s.\n", oneLine(damage.Error()))
			return nil
		}
		return damage
	}
	if damage != nil {
		fmt.Fprintf(a.stderr, "fermata: %s\n", redact.Visible(damage.Error()))
	}
	if !o.asJSON {
		a.printUndoPlan(project, plan, o.dryRun)
	}
	switch {
	case o.dryRun && o.asJSON:
		return a.printJSON(undoJSON(&snapshot.Record{Changes: slices.Concat(plan.Steps, plan.Copies)}, plan.Left))
	case o.dryRun:
		return nil
	case !o.yes:
		if plan, err = a.agreeUndo(ctx, project, plan, o.Selection); err != nil {
			return err
		}
	}
	result, err := project.Apply(ctx, plan)
	if err = a.concludeUndo(ctx, project, result, err, o.asJSON); err == nil && damage != nil && o.Execution != "" {
		return errors.New("a damaged record may belong to this execution, so some of its changes may remain")
	}
	return err
}

// agreeUndo asks whether to carry out a plan, and returns the one that the person agrees to.
func (a *app) agreeUndo(ctx context.Context, project *snapshot.Project, plan *snapshot.Plan, sel snapshot.Selection) (*snapshot.Plan, error) {
	for prompt := a.newPrompt(nil); len(plan.Steps)+len(plan.Copies) > 0; {
		question, unsure := "\nGo ahead? [y/N] ", slices.ContainsFunc(plan.Steps, mayBeTheirs)
		if unsure {
			question = "\nDid the call write the files marked \"?\"? Answer y to go ahead, or k to keep them. [y/k/N] "
		}
		answer, _ := prompt.line(ctx, question) // no answer is a no
		if isYes(answer) {
			break
		} else if !unsure || !strings.EqualFold(answer, "k") {
			return nil, errors.New("nothing was changed; answer y, or add --yes")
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

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// confirm asks a question to which only a plain yes agrees.
func (a *app) confirm(ctx context.Context, question string) bool {
	answer, _ := a.newPrompt(nil).line(ctx, question+" [y/N] ") // no answer is a no
	return isYes(answer)
}

// projectToUndo returns the project of the current folder or, if that does not
// have the call or execution that was named, the one that does.
func (a *app) projectToUndo(sel snapshot.Selection) (*snapshot.Project, error) {
	store, err := a.snapshotStore()
	if err != nil {
		return nil, err
	}
	here, err := projectHere(store)
	if sel.ID == "" && sel.Execution == "" || err == nil && here.Holds(sel) {
		return here, err
	}
	projects, listErr := store.Projects()
	projects = slices.DeleteFunc(projects, func(p *snapshot.Project) bool { return !p.Holds(sel) })
	switch len(projects) {
	case 0:
		return here, errors.Join(err, listErr) // planning says what is missing
	case 1:
		return projects[0], nil
	}
	return nil, fmt.Errorf("both %s and %s have snapshots that fit; run this in the one that you mean", projects[0].Root, projects[1].Root)
}

// pathToUndo makes a path absolute. It is relative to the current folder if that
// is in the project, and otherwise to the project, as in a report.
func pathToUndo(project *snapshot.Project, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if cwd, err := os.Getwd(); err == nil && project.Contains(cwd) {
		return filepath.Join(cwd, path)
	}
	return filepath.Join(project.Root, path)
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

	var lines, hidden int
	line := func(c snapshot.Change, verb, note string) {
		mark := " "
		if mayBeTheirs(c) {
			mark = p.warn("?") // the question is about these, so none is left out
		} else if lines++; lines > maxPlanLines && !dryRun {
			hidden++
			return
		}
		fmt.Fprintf(w, "%s %-9s %s%s\n", mark, verb, oneLine(c.Path.String()), prefixed("  ", note))
	}
	for _, step := range plan.Steps {
		verb, note := describeStep(step)
		line(step, verb, note)
	}
	for _, c := range plan.Copies {
		line(c, "save", "("+sizeOf(c.After.Size)+")")
	}
	if hidden > 0 {
		fmt.Fprintf(w, "  … and %d more; --dry-run lists them all\n", hidden)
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
		fmt.Fprintln(a.stdout, "\nThe files marked \"?\" changed while a call ran that did not name them. If one is yours, --keep-new keeps them.")
	}
	if doubts[snapshot.DoubtUnseen] || doubts[snapshot.DoubtLater] {
		fmt.Fprintln(a.stdout, "\nThe end of a call was not seen, so some of these changes may be yours.")
	}
	if doubts[snapshot.DoubtUnnamed] {
		fmt.Fprintln(a.stdout, "\nA call ran for a while and did not name every file that changed, so some of these changes may be yours.")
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

// An undoRecord is what undo --json prints. A dry run has no ID.
type undoRecord struct {
	ID    string                 `json:"id,omitempty"`
	Files []approval.ChangedFile `json:"files"`
	Count int                    `json:"count"`
	Left  []approval.PathNote    `json:"left_alone"`
}

func undoJSON(r *snapshot.Record, left []snapshot.Left) undoRecord {
	changes := r.Report()
	record := undoRecord{Files: changes.Files, Count: changes.Count}
	if len(r.Changes) > 0 {
		record.ID = r.ID
	}
	for _, l := range left {
		record.Left = append(record.Left, approval.PathNote{Path: l.Path.String(), Reason: l.Why.Text})
	}
	return record
}

// concludeUndo says how an undo went, and returns the command's error.
func (a *app) concludeUndo(ctx context.Context, project *snapshot.Project, result *snapshot.Result, err error, asJSON bool) error {
	if result == nil {
		return err
	}
	defer a.logUndo(ctx, project, result)
	if asJSON {
		err = errors.Join(err, a.printJSON(undoJSON(result.Record, result.Left)))
	} else if len(result.Changes) > 0 {
		fmt.Fprintf(a.stdout, "\nDone: %s changed. To take this back: fermata undo %s\n", count(len(result.Changes), "path"), result.ShortID())
	}
	failed := slices.DeleteFunc(slices.Clone(result.Left), func(l snapshot.Left) bool { return l.Expected })
	for i, left := range failed {
		if i == maxPlanLines {
			return errors.Join(err, fmt.Errorf("%d more were left alone", len(failed)-i))
		}
		err = errors.Join(err, fmt.Errorf("%s was left alone: %s", oneLine(left.Path.String()), oneLine(left.Why.Text)))
	}
	return err
}
