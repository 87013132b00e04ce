package browsertest

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

var chromium struct {
	once    sync.Once
	browser context.Context
	err     error
}

func startChromium(t testing.TB) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		testenv.Missing(t, "chromium is not on PATH; .ci/install.d/browser installs it")
	}
	chromium.once.Do(func() {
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
		chromium.browser, chromium.err, stops = ctx, chromedp.Do(ctx), append(stops, stopBrowser, stopAllocator)
	})
	if chromium.err != nil {
		t.Fatalf("starting Chromium: %v", chromium.err)
	}
	return chromium.browser
}

type chromiumTab struct{ ctx context.Context }

func newChromiumTab(t testing.TB) driver {
	t.Helper()
	ctx, cancel := chromedp.NewContext(startChromium(t), chromedp.WithNewBrowserContext())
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
	return chromiumTab{ctx}
}

func run[T any](c chromiumTab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func do[T any](c chromiumTab, action chromedp.Action[T]) error {
	_, err := run(c, action)
	return err
}

func (c chromiumTab) evaluate(expression string) ([]byte, error) {
	value, err := run(c, chromedp.Evaluate[any](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func (c chromiumTab) open(url string) error { return do(c, chromedp.Navigate(url)) }

func (c chromiumTab) resize(width, height int64) error {
	return do(c, chromedp.EmulateViewport(width, height))
}

func (c chromiumTab) hover(p Point) error {
	return do(c, chromedp.MouseEvent(chromedp.MouseMoved, p.X, p.Y))
}

func sinceEpoch(at time.Time) input.TimeSinceEpoch {
	return input.TimeSinceEpoch(float64(at.UnixMicro()) / 1e6)
}

func (c chromiumTab) click(p Point, count int64, at time.Time) error {
	return do(c, chromedp.MouseClickXY(p.X, p.Y, func(e *input.DispatchMouseEventParams) { e.Timestamp, e.ClickCount = sinceEpoch(at), count }))
}

func (c chromiumTab) press(keys string, at time.Time) error {
	for _, r := range keys {
		// chromedp.KeyEvent sends a key's character as an event of its own, which
		// a page cannot cancel. From a keyboard it comes with the key going down.
		events := kb.Encode(r)
		down, up := events[0], events[len(events)-1]
		if len(events) == 3 {
			down.Text = events[1].Text
		}
		for _, e := range []*input.DispatchKeyEventParams{down, up} {
			e.Timestamp = sinceEpoch(at)
			if _, err := chromedp.Call(c.ctx, input.DispatchKeyEvent, *e); err != nil {
				return err
			}
		}
	}
	return nil
}

// Theme makes the system prefer "light" or "dark". It needs Chromium.
func (tab *Tab) Theme(name string) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.driver.(chromiumTab).ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
	})
	tab.check("setting the theme", err)
}

// Screenshot saves the window as NAME.png in the folder that FERMATA_SCREENSHOTS
// names, for a person to look at. Without that variable, or in Firefox, it does nothing.
func (tab *Tab) Screenshot(name string) {
	tab.t.Helper()
	dir := os.Getenv("FERMATA_SCREENSHOTS")
	if c, ok := tab.driver.(chromiumTab); ok && dir != "" {
		image, err := run(c, chromedp.CaptureScreenshot())
		tab.check("taking a screenshot", err)
		tab.check("saving it", os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644))
	}
}
