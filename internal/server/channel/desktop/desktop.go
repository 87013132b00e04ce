// Package desktop shows a notification on the machine where the gate runs.
package desktop

import (
	"context"
	"fmt"
	"html"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/channel"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{
		Type: "desktop",
		// A program of the user's own is given the title and the text as its arguments.
		Keys: []channel.Key{{Name: "program"}},
		Open: func(s channel.Settings) (channel.Service, error) { return service{s.Keys["program"]}, nil },
	}
}

// Available reports whether this process can reach a desktop's notifier.
func Available() bool {
	if runtime.GOOS == "linux" && os.Getenv("DBUS_SESSION_BUS_ADDRESS")+os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return false
	}
	return notifier(context.Background(), runtime.GOOS, "", "").Err == nil
}

type service struct{ program string }

func (service) Traits() channel.Traits {
	return channel.Traits{Call: 1 << 30, Facts: 200, Ephemeral: true} // nobody decides here, so Send may shorten the call
}

func (s service) Send(ctx context.Context, _ channel.Address, c channel.Card) (string, error) {
	_, parameters, whole := strings.Cut(c.Call, "\n")
	if !whole {
		parameters = c.Call + c.Facts
	}
	title, text := "Fermata: "+c.Title, redact.Clip(parameters, 200)+"\n"+c.Status+"\n"+c.Link
	cmd := notifier(ctx, runtime.GOOS, title, text)
	if s.program != "" {
		cmd = exec.CommandContext(ctx, s.program, title, text)
	}
	if cmd.Err != nil {
		return "", channel.Permanentf("there is no notifier (on Linux, install libnotify): %w", cmd.Err)
	}
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the notifier failed: %w: %.200s", err, output)
	}
	return c.Key, nil
}

// toast reads its text from the environment, so that none of it is ever PowerShell.
const toast = `$m = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime];` +
	`$x = $m::GetTemplateContent('ToastText02'); $t = $x.GetElementsByTagName('text');` +
	`$t.Item(0).InnerText = $env:FERMATA_TITLE; $t.Item(1).InnerText = $env:FERMATA_TEXT;` +
	`$m::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe').Show($x)`

// notifier returns the command of a system. The text is always data to it, never script.
func notifier(ctx context.Context, system, title, text string) *exec.Cmd {
	switch system {
	case "darwin":
		return exec.CommandContext(ctx, "osascript", "-e", "on run argv",
			"-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run", "--", title, text)
	case "windows":
		cmd := exec.CommandContext(ctx, "powershell", "-NoProfile", "-NonInteractive", "-Command", toast)
		cmd.Env = append(os.Environ(), "FERMATA_TITLE="+title, "FERMATA_TEXT="+text)
		return cmd
	}
	// notify-send reads backslash escapes in the body, and the desktop reads markup.
	return exec.CommandContext(ctx, "notify-send", "--app-name=Fermata", "--", title, strings.ReplaceAll(html.EscapeString(text), `\`, `\\`))
}
