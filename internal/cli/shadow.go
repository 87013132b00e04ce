package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/shadow"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/home"
)

func (a *app) shadowCommand() *cobra.Command {
	cmd := parentCommand("shadow", "Let an agent edit a copy, and apply only what a person accepts",
		a.shadowRunCommand(), a.shadowStartCommand(), a.shadowListCommand(), a.shadowStatusCommand(),
		a.shadowDiffCommand(), a.shadowSubmitCommand(), a.shadowApplyCommand(), a.shadowDiscardCommand())
	cmd.Long = `Let an agent edit a working copy of a folder, and apply only what a person accepts,
in the console or with "fermata review".

A working copy is not a sandbox: the agent can still reach everything else.`
	return cmd
}

// shadows returns the user's shadows. Work on them that takes long shows its progress.
func (a *app) shadows() (*shadow.Store, error) {
	dirs, err := home.DefaultDirs()
	if err != nil {
		return nil, err
	}
	store := shadow.NewStore(dirs)
	// On a terminal the count stays on one line, for the next message to overwrite.
	format, every := "fermata: %d files so far\n", 5*time.Second
	if isTerminal(a.stderr) {
		format, every = "%d files\r", 200*time.Millisecond
	}
	var last time.Time
	store.Progress = func(files int) {
		if files == 1 {
			last = time.Now()
		} else if time.Since(last) > every {
			last = time.Now()
			fmt.Fprintf(a.stderr, format, files)
		}
	}
	return store, nil
}

// shadowSubcommand returns a command whose one argument is a shadow's id.
func (a *app) shadowSubcommand(name, short string, run func(context.Context, *shadow.Shadow) error) *cobra.Command {
	return &cobra.Command{Use: name + " ID", Short: short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		store, err := a.shadows()
		if err != nil {
			return err
		}
		s, err := store.Open(args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), s)
	}}
}

// say tells the person at the terminal, apart from any output of the command or its agent.
func (a *app) say(format string, args ...any) {
	fmt.Fprintf(a.stderr, "fermata: %s\n", oneLine(fmt.Sprintf(format, args...)))
}

// sayLeftOut lists what a shadow passed over, or the start of a long list.
func (a *app) sayLeftOut(notes []approval.PathNote) {
	const most = 20
	for _, n := range notes[:min(len(notes), most)] {
		a.say("left out %s: %s", n.Path, n.Reason)
	}
	if len(notes) > most {
		a.say("left out %d more; `fermata shadow status` lists them all", len(notes)-most)
	}
}

func (a *app) startShadow(ctx context.Context, dir string) (*shadow.Shadow, error) {
	store, err := a.shadows()
	if err != nil {
		return nil, err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt) // so that half a copy is removed
	defer stop()
	s, err := store.Start(ctx, dir)
	if err == nil {
		a.sayLeftOut(s.NotCopied)
	}
	return s, err
}

func (a *app) shadowStartCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "start [DIR]", Short: "Make a working copy of a folder", Args: cobra.MaximumNArgs(1)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := a.startShadow(cmd.Context(), append(args, ".")[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.printJSON(s.Info)
		}
		fmt.Fprintf(a.stdout, "Shadow %s of %s. Work in:\n  %s\nThen: fermata shadow submit %[1]s\n", s.ID, oneLine(s.Root), oneLine(s.Path))
		return nil
	}
	return cmd
}

func (a *app) shadowListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the working copies", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		store, err := a.shadows()
		if err != nil {
			return err
		}
		shadows, err := store.List()
		if err != nil {
			return err
		}
		return listing[shadow.Info]{"ID\tAGE\tREVIEW\tOF\tWORKING COPY", func(s shadow.Info) []string {
			return []string{s.ID, span(time.Since(s.CreatedAt)), s.ReviewID, s.Root, s.Path}
		}, "There are no working copies."}.print(a, shadows, *asJSON)
	}
	return cmd
}

func (a *app) shadowStatusCommand() *cobra.Command {
	var asJSON *bool
	cmd := a.shadowSubcommand("status", "List what has changed, what is left out, and where the review stands", func(ctx context.Context, s *shadow.Shadow) error {
		changes, err := s.Changes(ctx, nil)
		if err != nil {
			return err
		}
		var r *approval.Review
		if s.ReviewID != "" {
			var c *client.Client
			if c, err = a.agentClient(); err == nil {
				r, err = c.Review(ctx, s.ReviewID)
			}
		}
		if !*asJSON {
			a.printShadow(s, changes, r)
			return err // what is known here was worth showing even without the gate
		}
		return cmp.Or(a.printJSON(struct {
			shadow.Info
			*shadow.Changes
			Review *approval.Review `json:"review,omitzero"`
		}{s.Info, changes, r}), err)
	})
	asJSON = jsonFlag(cmd)
	return cmd
}

func (a *app) printShadow(s *shadow.Shadow, changes *shadow.Changes, r *approval.Review) {
	out := &sheet{palette: a.palette(a.stdout)}
	out.field("Of", s.Root)
	out.field("Copy", s.Path)
	var lines []string
	for _, f := range changes.Files {
		switch {
		case f.RenamedFrom != "":
			lines = append(lines, "renamed   "+f.RenamedFrom+" -> "+f.Path)
		case f.Base.Mode == "":
			lines = append(lines, "new       "+f.Path)
		case f.Proposed.Mode == "":
			lines = append(lines, "deleted   "+f.Path)
		default:
			lines = append(lines, "modified  "+f.Path)
		}
	}
	if lines == nil {
		lines = []string{"none"}
	}
	out.field("Changes", lines...)
	out.field("Not copied", noteLines(s.NotCopied)...)
	out.field("Left out", noteLines(changes.LeftOut)...)
	if r != nil {
		out.field("Review", r.ShortID()+" is "+review.Status(r), r.URL, redact.String(r.Feedback))
	}
	switch {
	case r != nil && conflictLines(r) != nil:
		out.field("Next", conflictLines(r)...)
	case r != nil && r.State != approval.ReviewApplied && r.State != approval.ReviewDiscarded:
		out.field("Next", "fermata shadow apply "+s.ID+" --wait")
	case len(changes.Files) > 0:
		out.field("Next", "fermata shadow submit "+s.ID)
	default:
		out.field("Next", "fermata shadow discard "+s.ID)
	}
	fmt.Fprintf(a.stdout, "Shadow %s\n%s", s.ID, out)
}

func noteLines(notes []approval.PathNote) (lines []string) {
	for _, n := range notes {
		lines = append(lines, n.Path+": "+n.Reason)
	}
	return lines
}

func withoutFlag(cmd *cobra.Command, without *[]string) {
	cmd.Flags().StringArrayVar(without, "without", nil, "leave out the changes at or below this `PATH` in the copy; repeat for more")
}

func (a *app) shadowDiffCommand() *cobra.Command {
	var without []string
	cmd := a.shadowSubcommand("diff", "Show the changes as a reviewer would see them", func(ctx context.Context, s *shadow.Shadow) error {
		changes, err := s.Changes(ctx, without)
		if err != nil {
			return err
		}
		if a.sayLeftOut(changes.LeftOut); len(changes.Files) == 0 {
			return nil
		}
		files, err := s.Read(changes)
		if err != nil {
			return err
		}
		p, err := review.Propose(files)
		if err != nil {
			return err
		}
		r := &approval.Review{Files: p.Files, Items: p.Items}
		if err := review.Expand(r, p.Read, review.Showing{Masked: true}); err != nil {
			return err
		}
		for _, it := range r.Items {
			a.printItem(it, len(r.Items))
		}
		return nil
	})
	withoutFlag(cmd, &without)
	return cmd
}

func submitFlags(cmd *cobra.Command, o *shadow.Options) {
	cmd.Flags().StringVar(&o.Title, "title", "", "what the changes are for")
	cmd.Flags().StringVar(&o.ExecutionID, "execution", "", "the `ID` of the run that this is part of (default $FERMATA_EXECUTION_ID)")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", 0, "end the review if it is not decided within this time")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if o.Timeout < 0 {
			return usageErrorf("--timeout cannot be negative")
		}
		return nil
	}
	withoutFlag(cmd, &o.Without)
}

func (a *app) submitShadow(ctx context.Context, c *client.Client, s *shadow.Shadow, o shadow.Options) (*approval.Review, []approval.PathNote, error) {
	o.ExecutionID = cmp.Or(o.ExecutionID, a.getenv("FERMATA_EXECUTION_ID"))
	r, leftOut, err := s.Submit(ctx, c, o)
	if a.sayLeftOut(leftOut); errors.Is(err, approval.ErrTooLarge) {
		err = fmt.Errorf("%w. Nothing was submitted or lost; to leave a file out, run `fermata shadow submit %s --without PATH`", err, s.ID)
	}
	return r, leftOut, err
}

func (a *app) shadowSubmitCommand() *cobra.Command {
	var o shadow.Options
	var asJSON *bool
	cmd := a.shadowSubcommand("submit", "Put the changes up for review", func(ctx context.Context, s *shadow.Shadow) error {
		c, err := a.agentClient()
		if err != nil {
			return err
		}
		r, _, err := a.submitShadow(ctx, c, s, o)
		return printResult(a, r, err, *asJSON, func(r *approval.Review) {
			fmt.Fprintf(a.stdout, "%s\nThen: fermata shadow apply %s --wait\n", oneLine(invitation(r)), s.ID)
		})
	})
	submitFlags(cmd, &o)
	asJSON = jsonFlag(cmd)
	return cmd
}

func invitation(r *approval.Review) string {
	text := fmt.Sprintf("Review %s: %s in %s", r.ShortID(), count(r.Tally.Items, "change"), count(r.Tally.Files, "file"))
	if !r.State.Open() {
		return text + ", already " + string(r.State) + "."
	}
	return fmt.Sprintf("%s. Decide with `fermata review %s`, or at %s", text, r.ShortID(), r.URL)
}

func (a *app) shadowApplyCommand() *cobra.Command {
	var wait, asJSON *bool
	cmd := a.shadowSubcommand("apply", "Write what has been accepted so far; exit 1 on a conflict", func(ctx context.Context, s *shadow.Shadow) error {
		if *wait && s.ReviewID != "" {
			if err := a.awaitReview(ctx, s.ReviewID); err != nil {
				return err
			}
		}
		return a.applyShadow(ctx, s, *asJSON)
	})
	wait, asJSON = cmd.Flags().Bool("wait", false, "first wait until the review is decided"), jsonFlag(cmd)
	return cmd
}

// awaitReview waits until a review is decided, or its agent is released. If that has
// happened already, the person is waiting for the rest.
func (a *app) awaitReview(ctx context.Context, id string) error {
	c, err := a.agentClient()
	if err != nil {
		return err
	}
	r, err := c.Review(ctx, id)
	if err == nil && r.Released && len(review.Unwritten(r)) == 0 {
		_, err = c.WaitReviewClosed(ctx, id)
	} else if err == nil {
		_, err = c.WaitReview(ctx, id)
	}
	return err
}

func (a *app) applyShadow(ctx context.Context, s *shadow.Shadow, asJSON bool) error {
	c, err := a.agentClient()
	if err != nil {
		return err
	}
	r, err := s.Apply(ctx, c)
	if err != nil {
		return err
	}
	if asJSON {
		return cmp.Or(a.printJSON(r), applyError(r))
	}
	printOutcome(a.stdout, r)
	return applyError(r)
}

func printOutcome(w io.Writer, r *approval.Review) {
	fmt.Fprintf(w, "Written: %d of %s.\n", len(review.Applied(r.Items)), count(r.Tally.Items, "change"))
	if r.Feedback != "" {
		fmt.Fprintln(w, redact.Visible(redact.String(r.Feedback)))
	}
	if r.State.Open() {
		fmt.Fprintf(w, "What is accepted later is written only by: fermata shadow apply %s --wait\n", r.ShortID())
	}
}

// applyError is the error of an apply that could not write all that was accepted.
func applyError(r *approval.Review) error {
	if r.State == approval.ReviewDiscarded {
		return &exitError{exitRefused, fmt.Errorf("review %s was discarded or has expired, so nothing more is applied", r.ShortID())}
	}
	if lines := conflictLines(r); lines != nil {
		return errors.New(strings.Join(lines, "\nfermata: "))
	}
	return nil
}

// conflictLines names a review's conflicts, and then the commands that settle them.
func conflictLines(r *approval.Review) (lines []string) {
	ids := ""
	for _, it := range review.Unwritten(r) {
		if it.Conflict != "" {
			lines, ids = append(lines, fmt.Sprintf("conflict in %s, item %s: %s; your version was kept", it.Path, it.ID, it.Conflict)), ids+" "+it.ID
		}
	}
	if lines == nil {
		return nil
	}
	return append(lines, "to keep yours:        fermata review keep-mine "+r.ShortID()+ids, "to take the agent's:  fermata review take-theirs "+r.ShortID()+ids)
}

func (a *app) shadowDiscardCommand() *cobra.Command {
	return a.shadowSubcommand("discard", "Remove a working copy, and withdraw what is left of its review", func(ctx context.Context, s *shadow.Shadow) error {
		err := s.Discard(ctx, a.agentClient)
		if err == nil {
			fmt.Fprintf(a.stdout, "Discarded shadow %s.\n", s.ID)
		}
		return err
	})
}
