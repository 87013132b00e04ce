package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	f.BoolVar(&o.KeepNew, "keep-new", false, "somebody else worked here meanwhile: leave or save each file that a call did not name")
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

// An undoRecord is what undo --json prints. A dry run has no ID.
type undoRecord struct {
	ID    string                 `json:"id,omitempty"`
	Files []approval.ChangedFile `json:"files"`
	Count int                    `json:"count"`
	Left  []approval.PathNote    `json:"left_alone"`
	// Presumed lists the files that the plan marks with "?". Only a dry run has it.
	Presumed []string `json:"presumed,omitempty"`
}

func undoJSON(r *snapshot.Record, left []snapshot.Left) undoRecord {
	changes := r.Report()
	record := undoRecord{Files: changes.Files, Count: changes.Count}
	if len(r.Changes) > 0 {
		record.ID = r.ID
	}
	for _, step := range r.Changes {
		if mayBeTheirs(step) {
			record.Presumed = append(record.Presumed, step.Path.String())
		}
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
