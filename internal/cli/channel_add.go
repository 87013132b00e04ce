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

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
	"golang.org/x/term"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/builtin"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

// A newChannel is the entry of the settings that `channel add` is building.
type newChannel struct {
	Type   string   `json:"type" yaml:"type"`
	Name   string   `json:"name" yaml:"name"`
	Locale string   `json:"locale,omitempty" yaml:"locale,omitempty"`
	To     []string `json:"to,omitempty" yaml:"to,omitempty,flow"`
	// Keys has strings for the type's own, and any value for the others.
	Keys map[string]any `json:",embed" yaml:",inline"`
}

func (a *app) channelAddCommand() *cobra.Command {
	c := newChannel{Keys: map[string]any{}}
	var path string
	cmd := &cobra.Command{
		Use:   "add TYPE [KEY=VALUE…]",
		Short: "Ask for what a channel needs, write the settings and link your account",
		Long: `Ask for what a channel needs, write the settings and link your account.

TYPE is slack, feishu, lark, dingtalk, wecom, telegram, mail, webhook, pagerduty
or desktop. KEY=VALUE gives any of its settings, such as min_risk=high.

Secrets go into files of their own beside the settings, which only you can read;
a value such as '${SLACK_TOKEN}' is kept as it is written.`,
		Args: cobra.MinimumNArgs(1),
	}
	f, wait := cmd.Flags(), patienceFlag(cmd)
	f.StringVar(&c.Name, "name", "", "the channel's `name` (default: its type)")
	f.StringVar(&c.Locale, "locale", "", "the `language` of its cards: en or zh")
	f.StringSliceVar(&c.To, "to", nil, "a `ROOM` that gets every card, instead of each assignee; repeat for more")
	f.StringVar(&path, "config", "", "the settings `file` (default: fermata.yaml in your user's settings folder)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, err := channel.KindOf(builtin.Kinds(), args[0])
		if err != nil {
			return usageErrorf("%w", err)
		}
		if err := c.read(kind, args[1:]); err != nil {
			return err
		}
		var implied []any // what a gate runs while its settings have no channels
		if path == "" {
			dirs, err := home.DefaultDirs()
			if err != nil {
				return err
			}
			if path = dirs.SettingsFile(); c.Type != "desktop" && wantsDesktop(dirs.Data) {
				implied = []any{map[string]string{"type": "desktop"}}
			}
		}
		if err := checkNameIsFree(path, c.Name); err != nil {
			return err
		}
		if err := a.askKeys(cmd.Context(), kind, &c); err != nil {
			return err
		}
		if err := a.saveChannel(path, kind, c, implied); err != nil {
			return err
		}
		return a.adoptChannel(cmd.Context(), c.Name, *wait)
	}
	return cmd
}

// read takes the settings that are given as KEY=VALUE.
func (c *newChannel) read(kind channel.Kind, args []string) error {
	c.Type = kind.Type
	for _, arg := range args {
		key, text, ok := strings.Cut(arg, "=")
		switch {
		case !ok || key == "type":
			return usageErrorf("after the type, give its settings as KEY=VALUE")
		case key == "name":
			c.Name = text
		case key == "locale":
			c.Locale = text
		case key == "to":
			c.To = append(c.To, splitRooms(text)...)
		case slices.ContainsFunc(kind.Keys, func(k channel.Key) bool { return k.Name == key }):
			c.Keys[key] = text
		default:
			var value any
			if yaml.Unmarshal([]byte(text), &value) != nil {
				value = text
			}
			c.Keys[key] = value
		}
	}
	c.Name = cmp.Or(c.Name, kind.Type)
	return nil
}

func splitRooms(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func checkNameIsFree(path, name string) error {
	file, err := settings.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && slices.ContainsFunc(file.Channels, func(c settings.Channel) bool { return cmp.Or(c.Name, c.Type) == name }) {
		return fmt.Errorf("%s has a channel called %s already; edit it there, or give this one another --name", path, name)
	}
	return err
}

// askKeys asks for the keys that were not given. Once the input ends, the rest stay empty.
func (a *app) askKeys(ctx context.Context, kind channel.Kind, c *newChannel) error {
	p := a.newPrompt(nil)
	for _, k := range kind.Keys {
		if _, given := c.Keys[k.Name]; given || k.Ask == "" {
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
		c.Keys[k.Name] = value
	}
	if kind.Rooms == "" || c.To != nil {
		return nil
	}
	rooms, err := p.line(ctx, kind.Rooms+" (empty to write to each assignee instead): ")
	if errors.Is(err, io.EOF) {
		return nil
	}
	c.To = splitRooms(rooms)
	return err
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

func isReference(value any) bool {
	text, _ := value.(string)
	return strings.Contains(text, "${")
}

// check reads the channel as a gate would. What a reference stands for is known only to the gate.
func (c *newChannel) check(kind channel.Kind) error {
	var entry settings.Channel
	data, err := wire.Marshal(c)
	if err == nil {
		err = wire.Strict(data, &entry)
	}
	if err == nil {
		_, err = channel.Open([]channel.Kind{kind}, []settings.Channel{entry}, time.Now)
	}
	e, ok := errors.AsType[*wire.FieldError](err)
	if !ok {
		return err
	}
	switch key := strings.TrimPrefix(strings.TrimPrefix(e.Pointer, "/channels/0"), "/"); {
	case key == "":
		return e.Err
	case isReference(c.Keys[key]):
		return nil
	default:
		return fmt.Errorf("%s: %w", key, e.Err)
	}
}

// saveChannel writes nothing unless the channel is fit to run. If the settings
// had no channels, the implied ones are written out so that they go on.
func (a *app) saveChannel(path string, kind channel.Kind, c newChannel, implied []any) error {
	if err := c.check(kind); err != nil {
		return err
	}
	for _, k := range kind.Keys {
		value, _ := c.Keys[k.Name].(string)
		file := filepath.Join(settings.SecretsDir(path), c.Name+"."+k.Name)
		if value == "" && k.Make != nil {
			value = k.Make()
			fmt.Fprintf(a.stdout, "Made a %s. It is in %s\n", k.Name, file)
		}
		switch {
		case value == "":
			delete(c.Keys, k.Name)
		case k.Secret && !isReference(value):
			if err := home.WriteFile(file, []byte(value+"\n"), 0o600); err != nil {
				return err
			}
			c.Keys[k.Name] = "${file:" + filepath.Base(filepath.Dir(file)) + "/" + filepath.Base(file) + "}"
		}
	}
	err := settings.Edit(path, func(old any) any {
		channels, listed := old.([]any)
		if !listed {
			channels = implied
		}
		return append(channels, c)
	}, "channels")
	if err == nil {
		fmt.Fprintf(a.stdout, "Added the channel %s to %s\n", c.Name, path)
	}
	return err
}

// adoptChannel waits for a running gate to load a new channel, and links the person's account there.
func (a *app) adoptChannel(ctx context.Context, name string, wait time.Duration) error {
	var added approval.Channel
	c, err := a.personClient()
	if err == nil {
		_, err = pollUntil(ctx, 3*time.Second, func() (bool, error) {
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
