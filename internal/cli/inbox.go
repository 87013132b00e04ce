package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/cli/inbox"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/view"
)

func (a *app) inboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inbox",
		Short: "Read and decide held calls as they arrive",
		Long: `Read and decide held calls as they arrive, the riskiest first.

With --plain it asks [y/n/s/m] about one request at a time, and ends when none
is left. Without a terminal, and without --plain, it only prints the list.`,
		Args: cobra.NoArgs,
	}
	plain, asJSON := cmd.Flags().Bool("plain", false, "ask a line at a time, without taking over the screen"), jsonFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("plain", "json")
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
		interactive := isTerminal(a.stdin) && isTerminal(a.stdout) && !*asJSON
		switch {
		case *plain || interactive && a.getenv("TERM") == "dumb":
			return a.askEach(ctx, c)
		case interactive:
			return inbox.Run(ctx, inbox.Options{
				Client: c, Words: inboxWords{a.palette(a.stdout)}, In: a.stdin, Out: a.stdout,
				Edit: func(ctx context.Context, r *approval.Request) error { return a.modify(ctx, c, r) },
			})
		}
		requests, err := a.newest(c.Inbox(ctx, 0), 0)
		if err != nil {
			return err
		}
		return listing[*approval.Request]{requestHeader, requestRow, "Nothing is waiting."}.print(a, requests, *asJSON)
	})
	return cmd
}

// askEach asks about the requests that wait for the person, until none does or the input ends.
func (a *app) askEach(ctx context.Context, c *client.Client) error {
	me, err := c.Me(ctx)
	if err != nil {
		return err
	}
	for p := a.newPrompt(c); ; fmt.Fprintln(a.stdout) {
		r, err := firstAwaiting(ctx, c, me.Name)
		if err != nil {
			return err
		} else if r == nil {
			fmt.Fprintln(a.stdout, "Nothing is waiting for you.")
			return nil
		}
		if r, err = p.decide(ctx, r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		a.printState(r)
	}
}

func firstAwaiting(ctx context.Context, c *client.Client, person string) (*approval.Request, error) {
	for r, err := range c.Inbox(ctx, 0) {
		if err != nil || r.Awaits(person) {
			return r, err
		}
	}
	return nil, nil
}

// modify makes a new revision of r in the person's editor.
func (a *app) modify(ctx context.Context, c *client.Client, r *approval.Request) error {
	return a.inEditor(ctx, r.Parameters, func(edited json.RawMessage) error {
		if err := checkEdit(edited, r.Parameters); err != nil {
			return err
		}
		_, err := c.Decide(ctx, r.ID, approval.Decision{Decision: approval.Modify, Parameters: edited, Revision: r.Revision})
		return err
	})
}

// inboxWords implements [inbox.Words] with the sheets that `show` prints.
type inboxWords struct{ palette }

func (w inboxWords) Row(r *approval.Request) (risk, left, call string) {
	return w.risk(r.RiskLevel), span(time.Until(r.Deadline)), view.Title(&r.Call)
}

func (w inboxWords) Scope(scope approval.Scope) string { return scopeMeaning(scope) }

// Sheet puts the call first, since a screen is read from its top.
func (w inboxWords) Sheet(r *approval.Request) (essential, rest string) {
	s, v := &sheet{palette: w.palette}, view.Of(r, phrase.English, view.Page)
	s.WriteString(" ")
	s.heading("Request "+oneLine(r.ShortID()), r)
	s.WriteString("\n")
	s.call(v)
	essential = s.String()
	s.Reset()
	s.WriteString("\n")
	s.progress(r)
	s.origin(r)
	s.sections(v, true)
	return essential, s.String()
}
