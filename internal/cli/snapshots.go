package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/home"
)

// snapshotStore returns the user's snapshots, with the limits of the policy that
// this machine last saw. It works without a gate, and without credentials.
func (a *app) snapshotStore() (*snapshot.Store, error) {
	dirs, err := home.DefaultDirs()
	if err != nil {
		return nil, err
	}
	if g, err := a.guard(); err == nil {
		return g.Snapshots(), nil
	}
	return snapshot.Open(dirs, policy.Snapshots{}), nil
}

// projectHere returns the project of the current folder. Without a repository to
// mark its top, that is the nearest folder above that has snapshots.
func projectHere(store *snapshot.Store) (*snapshot.Project, error) {
	if _, err := os.Getwd(); err != nil {
		return nil, fmt.Errorf("the current folder is gone; name the call by its id, which `fermata snapshots list --all` shows: %w", err)
	}
	w := guard.Workspace("")
	projects, err := store.Projects()
	var nearest *snapshot.Project
	for _, p := range projects {
		isProject := !p.Contains(w.Home) || p.Is(w.Cwd)
		if p.Contains(w.Cwd) && isProject && (nearest == nil || len(p.Root) > len(nearest.Root)) {
			nearest = p
		}
	}
	if nearest == nil {
		return store.Project(w.Root), err
	}
	return nearest, err
}

// chosenProjects returns every project that has snapshots, or just the current one.
func (a *app) chosenProjects(all bool) ([]*snapshot.Project, error) {
	store, err := a.snapshotStore()
	if err != nil {
		return nil, err
	}
	if all {
		return store.Projects()
	}
	here, err := projectHere(store)
	return []*snapshot.Project{here}, err
}

func (a *app) snapshotsCommand() *cobra.Command {
	return parentCommand("snapshots", "List, size and clear what undo can put back",
		a.snapshotsListCommand(), a.snapshotsSizeCommand(), a.snapshotsClearCommand())
}

// A snapshotRecord is a row of "snapshots list".
type snapshotRecord struct {
	ID          string        `json:"id"`
	Kind        snapshot.Kind `json:"kind"`
	Time        time.Time     `json:"time"`
	Project     string        `json:"project"`
	ExecutionID string        `json:"execution_id,omitempty"`
	Summary     string        `json:"summary"`
	EndUnseen   bool          `json:"end_unseen,omitzero"`
	Undone      bool          `json:"undone,omitzero"`
	approval.Changes
}

func summaryOf(r *snapshot.Record) string {
	switch {
	case r.Kind == snapshot.KindBetween:
		return "changes between calls, by you or by a program in the background"
	case r.Unfinished:
		return r.Summary + " (cut short; run fermata undo to finish it)"
	}
	return r.Summary
}

func (a *app) snapshotsListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the calls here that changed files, newest first", Args: cobra.NoArgs}
	asJSON, all := jsonFlag(cmd), cmd.Flags().Bool("all", false, "list those of every project")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		projects, err := a.chosenProjects(*all)
		if err != nil {
			return err
		}
		var rows []snapshotRecord
		for _, p := range projects {
			if !*all {
				_ = p.CatchUp(cmd.Context()) // without it, what calls did is still listed
			}
			records, damage := p.Records(cmd.Context())
			err = errors.Join(err, damage)
			for _, r := range records {
				rows = append(rows, snapshotRecord{r.ID, r.Kind, r.Started.UTC(), snapshot.Path(p.Root).String(), r.Execution, summaryOf(r), r.EndUnseen, r.Undone, r.Report()})
			}
		}
		slices.SortFunc(rows, func(a, b snapshotRecord) int { return b.Time.Compare(a.Time) })
		header := "ID\tAGE\tEXECUTION\tFILES\tLOST\tSTATE\tCALL"
		if *all {
			header += "\tPROJECT"
		}
		return errors.Join(err, listing[snapshotRecord]{header, func(r snapshotRecord) []string {
			var state []string
			if r.EndUnseen {
				state = append(state, "end not seen")
			}
			if r.Undone {
				state = append(state, "undone")
			}
			cells := []string{r.ID[:min(len(r.ID), 8)], span(time.Since(r.Time)), r.ExecutionID, strconv.Itoa(r.Count), strconv.Itoa(r.OnlyCopies), strings.Join(state, ", "), r.Summary}
			if *all {
				cells = append(cells, r.Project)
			}
			return cells
		}, "No call has changed a file here."}.print(a, rows, *asJSON))
	}
	return cmd
}

// A projectSize is a row of "snapshots size".
type projectSize struct {
	Project string `json:"project"`
	Bytes   int64  `json:"bytes"`
	Records int    `json:"records"`
	// OnlyCopies counts the lost files that exist only in the store.
	OnlyCopies int `json:"only_copies"`
}

func sizeOfProject(ctx context.Context, p *snapshot.Project) (projectSize, error) {
	records, damage := p.Records(ctx)
	size := projectSize{Project: snapshot.Path(p.Root).String(), Bytes: p.Size(), Records: len(records)}
	for _, r := range records {
		if !r.Undone {
			size.OnlyCopies += r.Report().OnlyCopies
		}
	}
	return size, damage
}

func (a *app) snapshotsSizeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "size", Short: "Show how much disk each project's snapshots take", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		projects, err := a.chosenProjects(true)
		var rows []projectSize
		for _, p := range projects {
			size, damage := sizeOfProject(cmd.Context(), p)
			rows, err = append(rows, size), errors.Join(err, damage)
		}
		slices.SortFunc(rows, func(a, b projectSize) int { return strings.Compare(a.Project, b.Project) })
		return errors.Join(err, listing[projectSize]{"SIZE\tRECORDS\tLOST\tPROJECT", func(s projectSize) []string {
			return []string{sizeOf(s.Bytes), strconv.Itoa(s.Records), strconv.Itoa(s.OnlyCopies), s.Project}
		}, "There are no snapshots."}.print(a, rows, *asJSON))
	}
	return cmd
}

func (a *app) snapshotsClearCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clear [PROJECT]",
		Short: "Delete a project's snapshots, so that nothing in them can be undone",
		Args:  cobra.MaximumNArgs(1),
	}
	all, yes := cmd.Flags().Bool("all", false, "delete those of every project"), cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && (*all || args[0] == "") {
			return usageErrorf("give either a project's folder or --all")
		}
		projects, err := a.chosenProjects(*all || len(args) > 0)
		if err != nil {
			return err
		}
		projects = slices.DeleteFunc(projects, func(p *snapshot.Project) bool { return p.Size() == 0 || len(args) > 0 && !p.Is(args[0]) })
		if len(projects) == 0 {
			fmt.Fprintln(a.stderr, "There are no snapshots to clear.")
			return nil
		}
		for _, p := range projects {
			size, _ := sizeOfProject(cmd.Context(), p) // damage is one reason to clear
			fmt.Fprintf(a.stdout, "%s: %s, %s\n", oneLine(size.Project), sizeOf(size.Bytes), count(size.Records, "record"))
			if size.OnlyCopies > 0 {
				fmt.Fprintln(a.stdout, a.palette(a.stdout).warn(fmt.Sprintf("  That includes the last copy of %s that a call deleted or replaced.", count(size.OnlyCopies, "file"))))
			}
		}
		if !*yes && !a.confirm(cmd.Context(), "Delete for good?") {
			return errors.New("nothing was deleted; answer y, or add --yes")
		}
		for _, p := range projects {
			err = errors.Join(err, p.Clear(cmd.Context()))
		}
		return err
	}
	return cmd
}

// examineSnapshots tells doctor what a snapshot of the current project would not cover.
func (a *app) examineSnapshots(ctx context.Context) (findings []setup.Finding) {
	store, err := a.snapshotStore()
	if err != nil {
		return []setup.Finding{setup.Failed("there is no folder to keep them in: "+err.Error(), "set HOME")}
	}
	if !*store.Limits().Enabled {
		return []setup.Finding{setup.Warning("they are switched off, so no call can be undone", "remove snapshots.enabled from the settings")}
	}
	w := guard.Workspace("")
	project := store.Project(w.Root)
	if err := project.Writable(); err != nil {
		return []setup.Finding{setup.Failed("they cannot be written: "+err.Error(), "make room, or let this user write to "+store.Dir())}
	}
	if place.NewMap(w, place.Guarded{}).Root == "" {
		return []setup.Finding{setup.Passed("they are kept in " + store.Dir() + "; run doctor in a project to see what they cover there")}
	}
	preview := project.Preview(ctx, snapshot.Scope{Whole: true}, time.Duration(store.Limits().MaxTime)/2)
	findings = append(findings, setup.Passed(fmt.Sprintf("they cover %s here (%s), and are kept in %s", count(preview.Files, "file"), sizeOf(preview.Bytes), store.Dir())))
	never := "never covered: Git's own records, what a program does outside the project, and generated files"
	if len(preview.Generated) > 0 {
		never += " (" + snapshot.Examples(preview.Generated) + ")"
	}
	findings = append(findings, setup.Passed(never))
	for _, gap := range preview.NotCovered {
		findings = append(findings, setup.Warning("not covered: "+gap.Text, "keep another copy, or see the snapshots settings in docs/undo.md"))
	}
	if err := project.Check(ctx); err != nil {
		findings = append(findings, setup.Warning(err.Error(), "what is whole can still be undone; `fermata snapshots clear` starts afresh"))
	}
	return findings
}
