package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server/channel/desktop"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
)

func (a *app) channelCommand() *cobra.Command {
	return parentCommand("channel", "Reach people in chat, by mail and through webhooks",
		a.channelAddCommand(),
		a.channelListCommand(),
		a.channelTestCommand(),
		a.channelLinkCommand(),
		a.channelUnlinkCommand(),
	)
}

// wantsDesktop reports whether a gate with this data is someone's own, on a
// desktop. One in a temporary folder is a trial, and should disturb nobody.
func wantsDesktop(dataDir string) bool {
	temporary := func(root string) bool {
		rel, err := filepath.Rel(root, dataDir)
		return err == nil && filepath.IsLocal(rel)
	}
	return !slices.ContainsFunc([]string{os.TempDir(), "/tmp", "/private/tmp", "/private" + os.TempDir()}, temporary) && desktop.Available()
}

func (a *app) channelListCommand() *cobra.Command {
	type entry struct {
		approval.Channel
		Accounts []approval.ChatAccount `json:"accounts"`
	}
	get := func(c *client.Client, ctx context.Context) ([]entry, error) {
		channels, err := c.Channels(ctx)
		entries := make([]entry, len(channels))
		for i := 0; err == nil && i < len(channels); i++ {
			entries[i].Channel = channels[i]
			entries[i].Accounts, err = c.Accounts(ctx, channels[i].Name)
		}
		return entries, err
	}
	cmd := &cobra.Command{Use: "list", Short: "List the channels, and who is linked on each"}
	return listing[entry]{"NAME\tTYPE\tLINKED\tTROUBLE", func(e entry) []string {
		var people []string
		for _, account := range e.Accounts {
			people = append(people, account.Person)
		}
		return []string{e.Name, e.Type, strings.Join(people, ","), e.Trouble}
	}, "There are no channels. Add one with `fermata channel add TYPE`."}.command(a, cmd, get)
}

// patienceFlag adds the flag that bounds a wait for something done in chat.
func patienceFlag(cmd *cobra.Command) *time.Duration {
	return cmd.Flags().Duration("wait", 2*time.Minute, "how long to wait for you to act in the chat app")
}

// pollUntil calls look a few times a second, and reports whether it was done in time.
func pollUntil(ctx context.Context, limit time.Duration, look func() (done bool, err error)) (bool, error) {
	for end := time.Now().Add(limit); ; retry.Sleep(ctx, 200*time.Millisecond) {
		if done, err := look(); done || err != nil || !time.Now().Before(end) {
			return done && err == nil, err
		}
	}
}

func (a *app) channelLinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "link CHANNEL [PERSON ACCOUNT]",
		Short: "Link your chat account with a one-time code; or, as an admin, anyone's by its id",
		Args:  cobra.RangeArgs(1, 3),
	}
	wait := patienceFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		switch len(args) {
		case 1:
			return a.linkByCode(ctx, c, args[0], *wait)
		case 2:
			return usageErrorf("give the person and then their account's id")
		}
		linked, err := c.LinkAccount(ctx, approval.ChatAccount{Channel: args[0], Person: args[1], ID: args[2]})
		if err == nil {
			a.printLinked(*linked)
		}
		return err
	})
	return cmd
}

func (a *app) printLinked(account approval.ChatAccount) {
	fmt.Fprintf(a.stdout, "On %s, the account %s counts as %s.\n", oneLine(account.Channel), oneLine(account.ID), oneLine(account.Person))
}

// ownAccount returns the caller's account on a channel, or the zero one.
func ownAccount(ctx context.Context, c *client.Client, channel string) (approval.ChatAccount, error) {
	me, err := c.Me(ctx)
	if err != nil {
		return approval.ChatAccount{}, err
	}
	accounts, err := c.Accounts(ctx, channel)
	if i := slices.IndexFunc(accounts, func(a approval.ChatAccount) bool { return a.Person == me.Name }); i >= 0 {
		return accounts[i], nil
	}
	return approval.ChatAccount{}, err
}

func (a *app) linkByCode(ctx context.Context, c *client.Client, channel string, wait time.Duration) error {
	before, err := ownAccount(ctx, c, channel)
	if err != nil {
		return err
	} else if before.ID != "" {
		a.printLinked(before)
		fmt.Fprintf(a.stdout, "To link another, first run: fermata channel unlink %s\n", oneLine(channel))
		return nil
	}
	code, err := c.LinkCode(ctx, channel)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "To link your account, send this to the bot in a direct message, within ten minutes:\n\n  %s\n\n", code.Message)
	var account approval.ChatAccount
	linked, err := pollUntil(ctx, wait, func() (done bool, err error) {
		account, err = ownAccount(ctx, c, channel)
		return account.ID != "", err
	})
	if linked {
		a.printLinked(account)
	} else if err == nil && wait > 0 {
		return fmt.Errorf("the code has not arrived; `fermata channel test %s` shows what is missing", channel)
	}
	return err
}

func (a *app) channelUnlinkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "unlink CHANNEL [PERSON]",
		Short: "Unlink your chat account, or as an admin, anyone's",
		Args:  cobra.RangeArgs(1, 2),
		RunE: a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
			me, err := c.Me(ctx)
			if err != nil {
				return err
			}
			person := append(args, me.Name)[1]
			if err = c.UnlinkAccount(ctx, args[0], person); err == nil {
				fmt.Fprintf(a.stdout, "%s has no account on %s now.\n", oneLine(person), oneLine(args[0]))
			}
			return err
		}),
	}
}

func (a *app) channelTestCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "test CHANNEL", Short: "Send a real card, wait for your answer, and name any missing step", Args: cobra.ExactArgs(1)}
	wait := patienceFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		// Wait longer than the gate does, so that it can report a service that hangs.
		t, err := c.With(client.WithTimeout(30*time.Second)).TestChannel(ctx, args[0])
		if err != nil {
			return err
		}
		ok := a.printSteps(t.Steps)
		if id := t.ID; t.Waiting {
			fmt.Fprintln(a.stdout, "Now answer the card that has arrived…")
			if _, err := pollUntil(ctx, *wait, func() (done bool, err error) {
				t, err = c.TestAnswer(ctx, args[0], id)
				return err == nil && !t.Waiting, err
			}); err != nil {
				return err
			}
			if t.Waiting {
				t.Steps = []approval.TestStep{{Name: "hear the answer", Problem: "none came. If you gave one, " + t.Silence +
					". Until then, each card's link and its code (`fermata approve CODE`) still work"}}
			}
			ok = a.printSteps(t.Steps) && ok
		}
		if !ok {
			return errors.New("the channel is not fully set up")
		}
		fmt.Fprintln(a.stdout, "The channel works.")
		return nil
	})
	return cmd
}

func (a *app) printSteps(steps []approval.TestStep) (ok bool) {
	ok = true
	for _, s := range steps {
		if s.Problem == "" {
			fmt.Fprintf(a.stdout, "ok      %s\n", oneLine(s.Name))
		} else {
			ok = false
			fmt.Fprintf(a.stdout, "FAILED  %s: %s\n", oneLine(s.Name), oneLine(s.Problem))
		}
	}
	return ok
}
