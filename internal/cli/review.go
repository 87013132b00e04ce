package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/review"
)

func (a *app) reviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review [ID]",
		Short: "Go through an agent's staged edits, hunk by hunk",
		Long:  "Go through an agent's staged edits, hunk by hunk. With no ID, list the open reviews.\n\n" + reviewKeys,
		Args:  cobra.MaximumNArgs(1),
	}
	all, asJSON := cmd.Flags().BoolP("all", "a", false, "list closed reviews too"), jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 0 {
			return a.listReviews(ctx, c, *all, *asJSON)
		}
		r, err := c.Review(ctx, args[0])
		if err != nil || *asJSON || !r.State.Open() {
			return printResult(a, r, err, *asJSON, a.printReview)
		}
		return a.newPrompt(c).review(ctx, r)
	})
	show := &cobra.Command{Use: "show ID", Short: "Show a review with all its diffs", Args: cobra.ExactArgs(1)}
	showJSON := jsonFlag(show)
	show.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		r, err := c.Review(ctx, args[0])
		return printResult(a, r, err, *showJSON, a.printReview)
	})
	cmd.AddCommand(show, a.decideItemsCommand(approval.AcceptItem, "Accept"), a.decideItemsCommand(approval.RejectItem, "Reject"),
		a.resolveCommand(approval.KeepMine, "Settle conflicts by keeping your own changes"),
		a.resolveCommand(approval.TakeTheirs, "Settle conflicts by writing the agent's changes; your file is saved as NAME.fermata-mine"))
	return cmd
}

func (a *app) listReviews(ctx context.Context, c *client.Client, all, asJSON bool) error {
	list := c.UnfinishedReviews(ctx)
	if all {
		list = c.Reviews(ctx, false)
	}
	reviews, _, err := collect(list, 0)
	if err != nil {
		return err
	}
	return listing[*approval.Review]{"ID\tSTATE\tAGENT\tAGE\tUNDECIDED\tTITLE", func(r *approval.Review) []string {
		return []string{r.ShortID(), review.Status(r), r.Agent, span(time.Since(r.CreatedAt)), fmt.Sprintf("%d of %d", r.Tally.Pending, r.Tally.Items), r.Title}
	}, "No review is open."}.print(a, reviews, asJSON)
}

func (a *app) decideItemsCommand(choice approval.ItemChoice, verb string) *cobra.Command {
	cmd := &cobra.Command{Use: string(choice) + " ID {ITEM... | --rest}", Short: verb + " items of a review", Args: cobra.MinimumNArgs(1)}
	rest := cmd.Flags().Bool("rest", false, "every item that is still undecided")
	feedback, asJSON := cmd.Flags().StringP("feedback", "m", "", "what to tell the agent"), jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		if *rest == (len(args) > 1) {
			return usageErrorf("name the items by their numbers, or give --rest")
		}
		d := decideItems(args[1:], choice, *feedback)
		if *rest {
			d = approval.ReviewDecision{Rest: choice, Comment: *feedback}
		}
		r, err := c.DecideReview(ctx, args[0], d)
		return printResult(a, r, err, *asJSON, a.printTally)
	})
	return cmd
}

func (a *app) resolveCommand(choice approval.ItemChoice, short string) *cobra.Command {
	return &cobra.Command{
		Use: strings.ReplaceAll(string(choice), "_", "-") + " ID ITEM...", Short: short, Args: cobra.MinimumNArgs(2),
		RunE: a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
			r, err := c.DecideReview(ctx, args[0], decideItems(args[1:], choice, ""))
			if err != nil {
				return err
			}
			// If the working copy is on this machine, there is no need for a second command. Writing
			// is the agent's part, so that takes its saved token: one in the environment is this person's.
			if store, err := a.shadows(); err == nil && choice == approval.TakeTheirs && a.getenv("FERMATA_TOKEN") == "" {
				if s, err := store.Open(r.ID); err == nil {
					return a.applyShadow(ctx, s, false)
				}
			}
			a.printTally(r)
			return nil
		}),
	}
}

func decideItems(ids []string, choice approval.ItemChoice, feedback string) (d approval.ReviewDecision) {
	for _, id := range ids {
		d.Items = append(d.Items, approval.ItemDecision{ID: id, Decision: choice, Feedback: feedback})
	}
	return d
}

func (a *app) printReview(r *approval.Review) {
	a.printReviewHead(r)
	for _, it := range r.Items {
		a.printItem(it, len(r.Items))
	}
	a.printTally(r)
}

func (a *app) printReviewHead(r *approval.Review) {
	s := &sheet{palette: a.palette(a.stdout)}
	s.field("Title", r.Title)
	s.field("Agent", r.Agent)
	s.field("Changes", count(r.Tally.Items, "item")+" in "+count(r.Tally.Files, "file"))
	s.field("Left out", noteLines(r.LeftOut)...)
	if r.State.Open() {
		s.field("Reviewers", strings.Join(r.Assignees, ", "))
		s.field("Deadline", stamp(r.Deadline))
	}
	for _, c := range r.Comments {
		s.field("Comment", c.By+": "+c.Text)
	}
	if r.Pruned {
		s.field("Note", "Retention has removed the contents.")
	}
	fmt.Fprintf(a.stdout, "%s\n%s", s.bold("Review "+r.ShortID()), s)
}

func (a *app) printTally(r *approval.Review) {
	t := r.Tally
	fmt.Fprintf(a.stdout, "Review %s is %s: %d accepted, %d rejected, %d undecided.\n", r.ShortID(), review.Status(r), t.Accepted, t.Rejected, t.Items-t.Accepted-t.Rejected)
	unwritten := review.Unwritten(r)
	if lines := conflictLines(r); lines != nil {
		fmt.Fprintln(a.stdout, redact.Visible(strings.Join(lines, "\n")))
	}
	if slices.ContainsFunc(unwritten, func(it approval.ReviewItem) bool { return it.Conflict == "" }) {
		fmt.Fprintf(a.stdout, "Accepted changes are not written yet. Where the working copy is, run: fermata shadow apply %s\n", r.ShortID())
	} else if review.AwaitsAgent(r) {
		fmt.Fprintf(a.stdout, "An agent that is waiting now writes what was accepted. If none is, run: fermata shadow apply %s\n", r.ShortID())
	}
}

// printItem shows an item's diff, with the changed words in reverse video.
func (a *app) printItem(it approval.ReviewItem, total int) {
	p := a.palette(a.stdout)
	title := fmt.Sprintf("(%s/%d) %s", it.ID, total, review.Label(it))
	if it.State != approval.ItemPending {
		title += ": " + string(it.State)
	}
	title += prefixed(" by ", it.DecidedBy) + prefixed(", but not written: ", it.Conflict) + prefixed(". Feedback: ", it.Feedback)
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s\n", p.bold(oneLine(title)))
	for _, row := range review.Rows(it.Diff) {
		colour := map[review.Sign]string{review.Context: "0", review.Removed: "31", review.Added: "32", review.Heading: "36", review.Remark: "33"}[row.Sign]
		if row.Sign != review.Heading {
			b.WriteString(p.paint(colour, string(row.Sign)))
		}
		for _, part := range row.Parts {
			if part.Text = redact.Visible(part.Text); part.Changed {
				b.WriteString(p.paint(colour+";7", part.Text))
			} else {
				b.WriteString(p.paint(colour, part.Text))
			}
		}
		b.WriteByte('\n')
	}
	fmt.Fprint(a.stdout, b.String())
}

const reviewKeys = `y  accept this change
n  reject it; what follows on the line is feedback for the agent
a  accept it and the rest of this file
d  reject it and the rest of this file, with feedback as for n
s  skip it for now
c  comment on the whole review with what follows on the line
q  quit; what is undecided stays so`

// review asks about each pending item in turn. Each answer is sent at once, so
// quitting loses none. Only a plain yes accepts.
func (p *prompt) review(ctx context.Context, r *approval.Review) error {
	p.printReviewHead(r)
	defer func() { p.printTally(r) }()
	for i, shown := 0, -1; i < len(r.Items) && r.State.Open(); {
		it := r.Items[i]
		if it.State != approval.ItemPending {
			i++
			continue
		}
		if shown != i {
			shown = i
			p.printItem(it, len(r.Items))
		}
		line, err := p.verdict(ctx, "Accept this change [y,n,a,d,s,c,q,?]? ")
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var d approval.ReviewDecision
		key, text, _ := strings.Cut(line, " ")
		switch key, text = strings.ToLower(key), strings.TrimSpace(text); {
		case (key == "y" || key == "yes") && text == "":
			d = decideItems([]string{it.ID}, approval.AcceptItem, "")
		case key == "n" || key == "no":
			d = decideItems([]string{it.ID}, approval.RejectItem, text)
		case key == "a" && text == "":
			d = decideItems(restOfFile(r.Items[i:]), approval.AcceptItem, "")
		case key == "d":
			d = decideItems(restOfFile(r.Items[i:]), approval.RejectItem, text)
		case key == "c" && text != "":
			d.Comment = text
		case key == "s":
			i++
			continue
		case key == "q":
			return nil
		default:
			fmt.Fprintln(p.stdout, reviewKeys)
			continue
		}
		next, err := p.client.DecideReview(ctx, r.ID, d)
		if errors.Is(err, approval.ErrAlreadyDecided) { // by someone else, meanwhile
			fmt.Fprintln(p.stdout, p.palette(p.stdout).warn(oneLine(err.Error())))
			next, err = p.client.Review(ctx, r.ID)
		}
		if err != nil {
			return err
		}
		r = next
	}
	return nil
}

// restOfFile returns the ids of the pending items that share the first one's file.
func restOfFile(items []approval.ReviewItem) (ids []string) {
	for _, it := range items {
		if it.Path == items[0].Path && it.State == approval.ItemPending {
			ids = append(ids, it.ID)
		}
	}
	return ids
}
