// Package browsertest drives the console in real Chromium. A package's tests
// share one browser, so its TestMain must call [Main]:
//
//	func TestMain(m *testing.M) { browsertest.Main(m) }
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

var shared struct {
	once    sync.Once
	browser context.Context
	err     error
	stop    func()
}

// Main runs the tests, and then closes the browser if one of them started it.
func Main(m *testing.M) {
	m.Run()
	if shared.stop != nil {
		shared.stop()
	}
}

func browser(t testing.TB) context.Context {
	t.Helper()
	if testing.Short() {
		t.Skip("it drives a browser")
	}
	path, err := exec.LookPath("chromium")
	if err != nil {
		testenv.Missing(t, "chromium is not on PATH; .ci/install.d/browser installs it")
	}
	shared.once.Do(func() {
		options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
			chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
			chromedp.Flag("disable-quic", true), chromedp.Flag("hide-scrollbars", true), chromedp.Flag("accept-lang", "en"),
			// Whatever the browser looks up by itself stays on this machine.
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
		if os.Geteuid() == 0 {
			options = append(options, chromedp.NoSandbox) // Chromium will not start as root otherwise
		}
		allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, stopBrowser := chromedp.NewContext(allocator)
		shared.browser, shared.err, shared.stop = ctx, chromedp.Do(ctx), func() { stopBrowser(); stopAllocator() }
	})
	if shared.err != nil {
		t.Fatalf("starting Chromium: %v", shared.err)
	}
	return shared.browser
}

// New opens a tab of 1280 by 800 pixels, with cookies of its own. An exception
// or a breach of the content security policy in it fails the test.
func New(t testing.TB, baseURL string) *Tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(browser(t), chromedp.WithNewBrowserContext())
	tab := &Tab{t: t, ctx: ctx, base: baseURL}
	if err := chromedp.Do(ctx); err != nil { // without a timeout, which would close the tab
		t.Fatal(err)
	}
	var watcher sync.WaitGroup
	messages := chromedp.Console(ctx)
	watcher.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == chromedp.ConsoleException || strings.Contains(m.Text, "Content Security Policy") {
				t.Errorf("the page reported: %s", m.Text)
			}
		}
	})
	t.Cleanup(func() { cancel(); watcher.Wait() })
	tab.Resize(1280, 800)
	return tab
}

// SignIn opens a tab in which a person has signed in by a link, at the inbox.
func SignIn(t testing.TB, g *gatetest.Gate, name string) *Tab {
	t.Helper()
	link, err := g.Server.Identity.SignInLink(t.Context(), gate.System, approval.LinkOrder{Name: name})
	if err != nil {
		t.Fatal(err)
	}
	tab := New(t, g.URL)
	tab.Open(link.URL)
	tab.Follow("#redeem")
	tab.WaitText(".person", name)
	return tab
}
