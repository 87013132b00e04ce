package cli

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/settings"
	"github.com/fermata-gate/fermata/internal/testing/channeltest"
	"github.com/fermata-gate/fermata/internal/testing/channeltest/slacktest"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func TestSettingUpAChannel(t *testing.T) {
	g, slack := gatetest.New(t, "# ours\nenvironment: dev\n"), slacktest.New(t)
	// run calls react with each line as it is printed.
	run := func(input string, react func(line string), args ...string) (output string, code int) {
		printed, stdout := io.Pipe()
		a := &app{stdin: strings.NewReader(input), stdout: stdout, stderr: stdout, getenv: func(name string) string {
			return map[string]string{"FERMATA_URL": g.URL, "FERMATA_TOKEN": g.AdminToken}[name]
		}}
		go func() {
			code = a.run(t.Context(), append([]string{"channel"}, args...))
			stdout.Close()
		}()
		for lines := bufio.NewScanner(printed); lines.Scan(); {
			if output += lines.Text() + "\n"; react != nil {
				react(strings.TrimSpace(lines.Text()))
			}
		}
		return output, code
	}
	want := func(output string, code, wantCode int, text string) {
		t.Helper()
		if code != wantCode || !strings.Contains(output, text) || strings.Contains(output, channeltest.Secret) {
			t.Fatalf("want exit %d and %q, got exit %d and:\n%s", wantCode, text, code, output)
		}
	}
	add := []string{"add", "slack", "api_url=" + slack.URL, "--config", g.Options.ConfigFile}
	bot, socket := "xoxb-"+channeltest.Secret+"\r\n", "xapp-"+channeltest.Secret+"\n"

	output, code := run("", nil, add...)
	want(output, code, 1, "needs `bot_token`")
	output, code = run(bot+socket+"\n", func(line string) {
		if strings.HasPrefix(line, "~~link") {
			slack.Send(channeltest.Act{ID: "1", From: "U1", Text: line, At: g.Now()})
		}
	}, add...)
	want(output, code, 0, "the account U1 counts as admin")
	text, _ := os.ReadFile(g.Options.ConfigFile)
	want(string(text), 0, 0, "# ours")
	output, code = run("", nil, add...)
	want(output, code, 1, "already")

	output, code = run("", func(line string) {
		for _, m := range slack.Shown() {
			if strings.HasPrefix(line, "Now answer") && m.Buttons != nil {
				slack.Send(channeltest.Act{ID: "2", From: "U1", Text: m.Buttons[0], Pressed: true, At: g.Now()})
			}
		}
	}, "test", "slack")
	want(output, code, 0, "The channel works")

	// An app that was set up with no way to call back.
	output, code = run(bot+"\nC1\n", nil, append(add, "--name", "deaf", "--wait", "0")...)
	want(output, code, 0, "Next: fermata channel test deaf")
	output, code = run("", nil, "test", "deaf", "--wait", "0")
	want(output, code, 1, "add `app_token`")
	output, code = run("", nil, "list")
	want(output, code, 0, "admin")

	hook := []string{"add", "webhook", "url=" + slack.URL, "--config", g.Options.ConfigFile}
	output, code = run("", nil, append(hook, "min_risk=severe")...)
	want(output, code, 1, "min_risk")
	output, code = run("", nil, append(hook, "min_risk=high")...)
	want(output, code, 0, "Made a secret")
	secret := filepath.Join(settings.SecretsDir(g.Options.ConfigFile), "webhook.secret")
	r, err := client.New(g.URL, g.AddAgent("bot")).Propose(t.Context(), approval.Call{
		Action: approval.Action{ToolName: "read_file"}, Parameters: wire.Member("path", secret),
	})
	if err != nil || r.State != approval.Denied {
		t.Errorf("an agent that reads a channel's secret gets %+v, %v", r, err)
	}
}

func TestAGateInATemporaryFolderLeavesTheDesktopAlone(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	t.Setenv("DISPLAY", ":0")
	for _, notifier := range []string{"notify-send", "osascript", "powershell.exe"} {
		if err := os.WriteFile(dir+"/"+notifier, nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if wantsDesktop(dir) || !wantsDesktop("/home/ana/.local/share/fermata") {
		t.Error("only a person's own gate should notify their desktop")
	}
}
