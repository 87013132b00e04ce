// Package browsertest drives the console in real Chromium, or in Firefox. A
// package's tests share one of each, so its TestMain must call [Main]:
//
//	func TestMain(m *testing.M) { browsertest.Main(m) }
package browsertest

import (
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// A driver is one tab of some browser. A press carries the time at which a person would make it.
type driver interface {
	// evaluate returns the value of an expression, or of its promise, as JSON.
	evaluate(expression string) ([]byte, error)
	open(url string) error
	resize(width, height int64) error
	hover(Point) error
	click(p Point, count int64, at time.Time) error
	press(keys string, at time.Time) error
}

// stops close the browsers that have been started.
var stops []func()

// Main runs the tests, and then closes the browsers that they started.
func Main(m *testing.M) {
	m.Run()
	for _, stop := range stops {
		stop()
	}
}

// New opens a tab of 1280 by 800 pixels, with cookies of its own. In Chromium, an
// exception or a breach of the content security policy in it fails the test.
func New(t testing.TB, baseURL string) *Tab {
	t.Helper()
	if testing.Short() {
		t.Skip("it drives a browser")
	}
	open := newChromiumTab
	if _, ok := inFirefox.Load(t); ok {
		open = newFirefoxTab
	}
	tab := &Tab{t: t, driver: open(t), base: baseURL}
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
