package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/filetree"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/cli/service"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

// An installation is one run of init.
type installation struct {
	*app
	machine setup.Machine
	given   func(flag string) bool

	solo, service, away, uninstall bool
	wait                           time.Duration
}

func (a *app) initCommand() *cobra.Command {
	in := &installation{app: a}
	cmd := &cobra.Command{
		Use:   "init [" + strings.Join(host.Names(), "|") + "]...",
		Short: "Install the hook in your coding agents",
		Long: `Install Fermata's hook in a coding agent's user settings, or in those of every
agent found on this machine. Other settings stay as they are, and running it
again is safe. In a terminal it asks what --solo and --service would answer.`,
		Example: `  fermata init --solo --service
  fermata init claude --away
  fermata init codex --uninstall`,
		ValidArgs: host.Names(),
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			in.given = cmd.Flags().Changed
			if in.machine, err = a.machine(); err != nil {
				return err
			}
			return in.run(cmd.Context(), names)
		},
	}
	f := cmd.Flags()
	f.BoolVar(&in.solo, "solo", false, "you are the only approver: let one person approve critical calls")
	f.BoolVar(&in.service, "service", false, "keep the gate running as a user service (systemd or launchd)")
	f.BoolVar(&in.away, "away", false, "turn the agent's own permission prompts into requests too")
	f.DurationVar(&in.wait, "wait", setup.DefaultWait, "how long to hold a call before telling the agent to come back")
	f.BoolVar(&in.uninstall, "uninstall", false, "remove the hook; with --service, the service too")
	for _, other := range []string{"solo", "away", "wait"} {
		cmd.MarkFlagsMutuallyExclusive("uninstall", other)
	}
	return cmd
}

func (a *app) machine() (setup.Machine, error) {
	w := guard.Workspace("")
	if w.Home == "" {
		return setup.Machine{}, errors.New("the home folder is not known: set HOME")
	}
	return setup.Machine{OS: runtime.GOOS, Home: w.Home, Project: w.Root, Getenv: a.getenv}, nil
}

// ownPath returns a lasting path to this binary. The one on PATH is better than
// the file behind it, which a package manager moves at each upgrade.
func ownPath(m setup.Machine) string {
	self := executable()
	if onPath, ok := m.LookPath("fermata"); ok && filetree.SameFile(self, onPath) {
		return onPath
	}
	return self
}

func hookFor(m setup.Machine, h host.Host) setup.Hook {
	program := ownPath(m)
	_, err := os.Stat(program + setup.QuickSuffix)
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease") // only Linux has it
	return setup.Hook{Program: program, Quick: err == nil, Host: h.Name(), OS: m.OS, UnderWindows: setup.HostedByWindows(string(kernel))}
}

// chooseHosts returns the named hosts or, with no names, those on the machine.
func chooseHosts(m setup.Machine, names []string) (hosts []host.Host, err error) {
	if len(names) == 0 {
		return slices.DeleteFunc(host.All(), func(h host.Host) bool { return !h.Site(m).Found(m) }), nil
	}
	for _, name := range names {
		h, err := host.Find(name)
		if err != nil {
			return nil, &exitError{exitUsage, err}
		}
		hosts = append(hosts, h)
	}
	return hosts, nil
}

func (in *installation) say(format string, args ...any) {
	fmt.Fprintln(in.stdout, redact.Visible(fmt.Sprintf(format, args...)))
}

func (in *installation) run(ctx context.Context, names []string) error {
	hosts, err := chooseHosts(in.machine, names)
	if err != nil {
		return err
	}
	if in.uninstall {
		return in.remove(ctx, hosts)
	}
	if err := in.check(hosts, len(names) > 0); err != nil {
		return err
	}
	if len(hosts) == 0 {
		in.say("No coding agent was found. To install a hook anyway, name one: %s.", strings.Join(host.Names(), ", "))
	}
	var failures []error
	for _, h := range hosts {
		if err := in.install(h); err != nil {
			failures = append(failures, fmt.Errorf("%s: nothing was changed: %w", h.Title(), err))
		}
	}
	if len(names) > 0 && len(failures) == len(hosts) {
		return errors.Join(failures...)
	}
	return errors.Join(append(failures, in.setSolo(), in.ensureGate(ctx))...)
}

// check refuses what cannot work, before anything is written.
func (in *installation) check(hosts []host.Host, named bool) error {
	if err := checkHookWait(in.wait); err != nil {
		return err
	}
	for _, h := range hosts {
		if in.away && named && !h.Site(in.machine).Store.Prompts() {
			return usageErrorf("%s has no event for its permission prompts, so --away cannot work there", h.Title())
		}
	}
	if path := ownPath(in.machine); (len(hosts) > 0 || in.service) && (path == "" || strings.Contains(path, "go-build")) {
		return errors.New("this binary is a temporary one, as from `go run`, and a hook that is missing blocks every call: " +
			"install it first, with `go install ./cmd/fermata`")
	}
	return nil
}

func (in *installation) install(h host.Host) error {
	site, hook := h.Site(in.machine), hookFor(in.machine, h)
	hook.Wait, hook.Away = in.wait, in.away
	wasThere := in.hookInstalled(h)
	changed, err := site.Store.Install(hook)
	switch {
	case err != nil:
		return err
	case changed && wasThere:
		in.say("%s: updated the hook in %s. The change applies from the next session.", h.Title(), site.Store.Path())
	case changed:
		in.say("%s: installed the hook in %s. It applies from the next session.", h.Title(), site.Store.Path())
	default:
		in.say("%s: the hook is already in %s.", h.Title(), site.Store.Path())
	}
	if in.away && site.Store.Prompts() {
		in.say("  Its own permission prompts become requests, until you run init without --away.")
	} else if in.away {
		in.say("  Its own permission prompts stay where they are: it has no event for them.")
	}
	if changed && site.Next != "" {
		in.say("  %s", site.Next)
	}
	for _, off := range site.SwitchedOff() {
		in.say("  But %s: %s.", off.Text, off.Fix)
	}
	return nil
}

func (in *installation) remove(ctx context.Context, hosts []host.Host) error {
	var failures []error
	removed := false
	for _, h := range hosts {
		store := h.Site(in.machine).Store
		changed, err := store.Uninstall(hookFor(in.machine, h))
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: nothing was changed: %w", h.Title(), err))
		} else if changed {
			removed = true
			in.say("%s: removed the hook from %s.", h.Title(), store.Path())
		}
	}
	if !removed && len(failures) == 0 {
		in.say("No hook was installed.")
	}
	switch s, err := service.New(in.machine, ownPath(in.machine)); {
	case err != nil || !s.Installed():
	case !in.service:
		in.say("The gate's service stays. To remove it too: fermata init --uninstall --service")
	default:
		if err := s.Uninstall(ctx); err != nil {
			return errors.Join(append(failures, err)...)
		}
		in.say("Stopped and removed the gate's service. Its data is kept.")
		for _, h := range host.All() {
			if in.hookInstalled(h) {
				in.say("%s still has the hook, and needs a gate: run `fermata serve`, or `fermata init %s --uninstall`.", h.Title(), h.Name())
			}
		}
	}
	return errors.Join(failures...)
}

// agree returns a flag's value or, if it was not given and there is a terminal,
// the answer to a question.
func (in *installation) agree(flag string, value bool, question string) bool {
	if in.given(flag) || !isTerminal(in.stdin) {
		return value
	}
	fmt.Fprintf(in.stderr, "%s [y/N] ", question)
	answer, _ := bufio.NewReader(in.stdin).ReadString('\n') // no answer is a no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// remote reports whether the gate is one that this machine does not run.
func (in *installation) remote() bool {
	creds, err := home.FindCredentials(in.getenv)
	if err != nil {
		return false
	}
	u, err := url.Parse(creds.URL)
	return err != nil || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()
}

func (in *installation) setSolo() error {
	dirs, err := home.DefaultDirs()
	if err != nil {
		return err
	}
	file := dirs.SettingsFile()
	if _, err := os.Stat(file); err != nil && !in.remote() {
		in.solo = in.agree("solo", in.solo, "Critical calls need two people. Are you the only approver?")
	}
	if !in.solo {
		return nil
	}
	if err := settings.SetSolo(file); err != nil {
		return err
	}
	in.say("One person can now approve critical calls (quorum: 1 in %s).", file)
	if in.remote() {
		in.say("  Your gate is on another machine, and does not read that file.")
	}
	return nil
}

// ensureGate checks that a gate answers, and otherwise starts one or says how to.
func (in *installation) ensureGate(ctx context.Context) error {
	url, down := in.gateAnswers(ctx, 0)
	s, unavailable := service.New(in.machine, ownPath(in.machine))
	if down != nil && unavailable == nil && !in.remote() {
		in.service = in.agree("service", in.service, "Keep the gate running as a user service?")
	}
	var failure error
	if in.service {
		if failure = unavailable; failure == nil {
			failure = in.startService(ctx, s, down == nil)
		}
		if failure == nil {
			url, down = in.gateAnswers(ctx, 10*time.Second)
			failure = down
		}
	}
	switch {
	case down == nil:
		in.awaitSolo(ctx)
		in.say("The gate answers at %s. To check everything: fermata doctor", url)
		for _, f := range in.examineHearing(ctx) {
			if f.Status != setup.OK {
				in.say("But %s. To mend that: %s.", f.Text, f.Fix)
			}
		}
		return failure
	case in.remote():
		in.say("The gate cannot be used: %v. Check FERMATA_URL and FERMATA_TOKEN.", down)
	case unavailable == nil && !in.service:
		in.say("The gate is not running. Start it with `fermata serve`, or keep it running with `fermata init --service`.")
	default:
		in.say("The gate is not running. Start it with `fermata serve`.")
	}
	in.say("Until then, an agent with the hook can read, and little else.")
	if !in.remote() && !in.hasChannels() {
		in.say("No channel is set up, so nobody would hear of a held call while away from this desktop. To mend that: %s.", hearingFix)
	}
	return failure
}

// awaitSolo waits until a running gate has read what [installation.setSolo] wrote,
// so that the next command already finds it in force.
func (in *installation) awaitSolo(ctx context.Context) {
	c, err := in.agentClient()
	if !in.solo || in.remote() || err != nil {
		return
	}
	for end := time.Now().Add(5 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		var loaded policy.Snapshot
		if quickClient(c).Send(ctx, http.MethodGet, "/v1/policy", nil, &loaded) != nil {
			return
		}
		if quorum := loaded.Settings.Levels.Critical.Quorum; quorum != nil && *quorum == 1 {
			return
		}
	}
	in.say("  The running gate has not taken that setting: it may have been started with another --config.")
}

// hasChannels reports whether this machine's settings file lists a channel.
func (in *installation) hasChannels() bool {
	file, _, err := loadSettings("")
	return err == nil && len(file.Channels) > 0
}

func (in *installation) startService(ctx context.Context, s *service.Service, running bool) error {
	if running && !s.Installed() {
		return errors.New("a gate is already running, and the service would need its port: stop it, then run `fermata init --service`")
	}
	if err := s.Install(ctx); err != nil {
		return fmt.Errorf("starting the service: %w", err)
	}
	in.say("The gate runs as a user service (%s). Its log: %s", s.File, s.Logs)
	return nil
}

// gateAnswers returns the gate's address if it takes the agent's token. A gate
// that is starting has yet to save that, so each try reads it again.
func (a *app) gateAnswers(ctx context.Context, patience time.Duration) (string, error) {
	for end := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		c, err := a.agentClient()
		if err == nil {
			if _, err = quickClient(c).Me(ctx); err == nil {
				return c.URL(), nil
			}
		}
		if !time.Now().Before(end) {
			return "", err
		}
	}
}

func quickClient(c *client.Client) *client.Client {
	return c.With(client.WithRetry(0), client.WithTimeout(5*time.Second))
}
