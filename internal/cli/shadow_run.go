package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/shadow"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

func (a *app) shadowRunCommand() *cobra.Command {
	var o shadow.Options
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run an agent in a working copy, wait for the review, and apply what is accepted",
		Long: `Run an agent in a working copy of this folder, submit what it changed, wait for
the review, and apply what is accepted. A working copy is not a sandbox.

The exit code is 1 on a conflict, 77 if nothing was accepted, and otherwise the
agent's. The copy is removed unless it holds something that no person has decided.`,
		Example: `  fermata shadow run -- claude -p "Add retries to the uploader"`,
		Args: func(cmd *cobra.Command, argv []string) error {
			// The gate reads what follows -- as the command, when it judges this one.
			if cmd.ArgsLenAtDash() != 0 || len(argv) == 0 {
				return errors.New("put the agent's command after --")
			}
			return nil
		},
	}
	submitFlags(cmd, &o)
	dir := cmd.Flags().String("dir", ".", "the `folder` to copy")
	keep := cmd.Flags().Bool("keep", false, "keep the working copy in any case")
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		ctx := cmd.Context()
		c, err := a.agentClient()
		if err != nil {
			return err
		}
		s, err := a.startShadow(ctx, *dir)
		if err != nil {
			return err
		}
		a.say("working in %s", s.Path)
		child := exec.Command(argv[0], argv[1:]...)
		child.Dir, child.Stdin, child.Stdout, child.Stderr = s.Path, a.stdin, a.stdout, a.stderr
		code, err := a.supervise(ctx, child)
		if err != nil {
			return &exitError{code, errors.Join(err, s.Discard(ctx, a.agentClient))}
		}
		o.Title = cmp.Or(o.Title, redact.Line(redact.String(strings.Join(argv, " ")), 200))
		spent, err := a.reviewShadow(ctx, c, s, o)
		if spent && !*keep {
			err = cmp.Or(err, s.Discard(ctx, a.agentClient))
		} else {
			a.say("the working copy is kept; see `fermata shadow status %s`", s.ID)
		}
		if err == nil && code != 0 {
			return &exitError{code: code}
		}
		return err
	}
	return cmd
}

// reviewShadow takes a shadow from its submission to its apply. It is spent if
// removing it would lose nothing but what a person rejected.
func (a *app) reviewShadow(ctx context.Context, c *client.Client, s *shadow.Shadow, o shadow.Options) (spent bool, err error) {
	r, leftOut, err := a.submitShadow(ctx, c, s, o)
	if errors.Is(err, shadow.ErrNoChanges) {
		a.say("%v", err)
		return len(leftOut) == 0, nil
	} else if err != nil {
		return false, err
	}
	a.say("%s", invitation(r))
	waiting, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if _, err := c.WaitReview(waiting, r.ID); waiting.Err() != nil {
		return false, &exitError{exitInterrupted, fmt.Errorf("the review stays open; go on with `fermata shadow apply %s --wait`", s.ID)}
	} else if err != nil {
		return false, err
	}
	if r, err = s.Apply(ctx, c); err != nil {
		return false, err
	}
	printOutcome(a.stderr, r)
	if err = applyError(r); err == nil && r.Tally.Accepted == 0 {
		err = &exitError{code: exitRefused}
	}
	return r.State == approval.ReviewApplied && !r.Expired && s.FullySubmitted(ctx), err
}
