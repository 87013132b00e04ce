package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/channel"
	"github.com/fermata-gate/fermata/internal/config"
	"github.com/fermata-gate/fermata/internal/delivery"
	"github.com/fermata-gate/fermata/internal/wire"
)

func (a *app) channelAddCommand() *cobra.Command {
	var s config.Channel
	var path string
	cmd := &cobra.Command{
		Use:   "add TYPE [KEY=VALUE…]",
		Short: "Ask for what a channel needs, write the settings and link your account",
		Long: `Ask for what a channel needs, write the settings and link your account.

TYPE is slack, feishu, lark, dingtalk, wecom, telegram, mail, webhook, pagerduty
or desktop. Secrets go into files of their own beside the settings, which only
you can read; a value such as '${SLACK_TOKEN}' is kept as it is written.`,
		Args: cobra.MinimumNArgs(1),
	}
	f, wait := cmd.Flags(), patienceFlag(cmd)
	f.StringVar(&s.Name, "name", "", "the channel's `name` (default: its type)")
	f.StringVar(&s.Locale, "locale", "", "the `language` of its cards: en or zh")
	f.StringSliceVar((*[]string)(&s.Route.To), "to", nil, "a `ROOM` that gets every card, instead of each assignee; repeat for more")
	f.StringVar(&path, "config", "", "the settings `file` (default: fermata.yaml in your user's settings folder)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, err := delivery.KindOf(channel.Kinds(), args[0])
		if err != nil {
			return usageErrorf("%w", err)
		}
		if path == "" {
			dirs, err := config.DefaultDirs()
			if err != nil {
				return err
			}
			path = dirs.SettingsFile()
		}
		s.Type, s.Name, s.Keys = kind.Type, cmp.Or(s.Name, kind.Type), map[string]config.Scalar{}
		if err := checkNameIsFree(path, s.Name); err != nil {
			return err
		}
		for _, arg := range args[1:] {
			key, value, ok := strings.Cut(arg, "=")
			if !ok {
				return usageErrorf("after the type, give settings as KEY=VALUE")
			}
			s.Keys[key] = config.Scalar(value)
		}
		if err := a.askKeys(cmd.Context(), kind, &s); err != nil {
			return err
		}
		if err := saveChannel(path, kind, s); err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "Added the channel %s to %s\n", s.Name, path)
		return a.adoptChannel(cmd.Context(), s.Name, *wait)
	}
	return cmd
}

func checkNameIsFree(path, name string) error {
	file, err := config.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && slices.ContainsFunc(file.Channels, func(c config.Channel) bool { return cmp.Or(c.Name, c.Type) == name }) {
		return fmt.Errorf("%s has a channel called %s already; edit it there, or give this one another --name", path, name)
	}
	return err
}

// askKeys asks for the keys that were not given. Once the input ends, the rest stay empty.
func (a *app) askKeys(ctx context.Context, kind delivery.Kind, s *config.Channel) error {
	p := a.newPrompt(nil)
	for _, k := range kind.Keys {
		if _, given := s.Keys[k.Name]; given || k.Ask == "" {
			continue
		}
		ask := p.line
		if k.Secret {
			ask = p.secret
		}
		value, err := ask(ctx, k.Ask+": ")
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.Keys[k.Name] = config.Scalar(value)
	}
	if kind.Rooms != "" && s.Route.To == nil {
		rooms, err := p.line(ctx, kind.Rooms+" (empty to write to each assignee instead): ")
		if s.Route.To = strings.Fields(strings.ReplaceAll(rooms, ",", " ")); !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

// secret is [prompt.line] without an echo.
func (p *prompt) secret(ctx context.Context, question string) (string, error) {
	fmt.Fprint(p.stdout, question)
	defer fmt.Fprintln(p.stdout)
	if f, ok := p.stdin.(*os.File); ok && isTerminal(f) {
		text, err := term.ReadPassword(int(f.Fd()))
		return strings.TrimSpace(string(text)), err
	}
	quiet := *p.app
	quiet.stdout = io.Discard
	return (&prompt{app: &quiet, in: p.in}).line(ctx, "")
}

// saveChannel writes nothing unless the channel is fit to run.
func saveChannel(path string, kind delivery.Kind, s config.Channel) error {
	reference := func(value config.Scalar) bool { return strings.Contains(string(value), "${") }
	if _, err := delivery.Open([]delivery.Kind{kind}, []config.Channel{s}, time.Now); err != nil {
		// What a reference stands for is known only to the gate.
		e, _ := errors.AsType[*wire.FieldError](err)
		if key := strings.TrimLeft(strings.TrimPrefix(e.Pointer, "/channels/0"), "/"); !reference(s.Keys[key]) {
			return errors.New(strings.TrimPrefix(key+": "+e.Err.Error(), ": "))
		}
	}
	entry := yaml.MapSlice{{Key: "type", Value: s.Type}, {Key: "name", Value: s.Name}}
	if s.Locale != "" {
		entry = append(entry, yaml.MapItem{Key: "locale", Value: s.Locale})
	}
	for _, k := range kind.Keys {
		value := string(s.Keys[k.Name])
		if value == "" {
			continue
		} else if k.Secret && !reference(s.Keys[k.Name]) {
			file := "secrets/" + s.Name + "." + k.Name
			if err := config.WriteFile(filepath.Join(filepath.Dir(path), file), []byte(value+"\n"), 0o600); err != nil {
				return err
			}
			value = "${file:" + file + "}"
		}
		entry = append(entry, yaml.MapItem{Key: k.Name, Value: value})
	}
	if len(s.Route.To) > 0 {
		entry = append(entry, yaml.MapItem{Key: "to", Value: []string(s.Route.To)})
	}
	return config.Edit(path, func(old any) any {
		channels, _ := old.([]any)
		return append(channels, entry)
	}, "channels")
}

// adoptChannel waits for a running gate to load a new channel, and links the person's account there.
func (a *app) adoptChannel(ctx context.Context, name string, wait time.Duration) error {
	var added approval.Channel
	c, err := a.personClient()
	if err == nil {
		_, err = lookUntil(ctx, 3*time.Second, func() (bool, error) {
			channels, err := c.Channels(ctx)
			if i := slices.IndexFunc(channels, func(c approval.Channel) bool { return c.Name == name }); i >= 0 {
				added = channels[i]
			}
			return added.Name != "", err
		})
	}
	switch {
	case err != nil || added.Name == "":
		fmt.Fprintf(a.stdout, "No running gate has loaded it yet. Once one has, link your account if it is a chat app (`fermata channel link %s`).\n", name)
	case added.Chat:
		if err := a.linkByCode(ctx, c, name, wait); err != nil {
			return err
		}
	}
	fmt.Fprintf(a.stdout, "Next: fermata channel test %s\n", name)
	return nil
}
