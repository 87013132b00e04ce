package browsertest

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// patience is generous, because it is only ever used up by a failing test.
const patience = 30 * time.Second

// A Tab is one person's browser. Its methods take CSS selectors, wait for what
// they need, and end the test if it does not come.
type Tab struct {
	t      testing.TB
	driver driver
	base   string

	// The console ignores presses that come too soon after a change, and goes by
	// the time that an event carries. So a tab stamps each press with the time at
	// which a person would make it, and no test has to wait or to be quick.

	// lead is how far the pauses of a careful person have put the stamps ahead of the clock.
	lead time.Duration
	// lastPress is when the last press was really made.
	lastPress time.Time
	hasty     bool
}

// stamp returns the time for the next press.
func (tab *Tab) stamp() time.Time {
	at := tab.lastPress
	if !tab.hasty {
		tab.lastPress, tab.lead = time.Now(), tab.lead+10*time.Second
		at = tab.lastPress.Add(tab.lead)
	}
	return at
}

// Hastily makes the presses in act follow the last press, or the last [Tab.Aim],
// at once: before a person could have seen what has changed since.
func (tab *Tab) Hastily(act func()) {
	tab.hasty = true
	defer func() { tab.hasty = false }()
	act()
}

func (tab *Tab) check(what string, err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatalf("%s: %v", what, err)
	}
}

func quote(s string) string {
	data, _ := wire.Marshal(s) // a string always encodes
	return string(data)
}

// Eval returns the value of a JavaScript expression, or of the promise that it gives.
func Eval[T any](tab *Tab, expression string) (value T) {
	tab.t.Helper()
	data, err := tab.driver.evaluate(expression)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	tab.check(fmt.Sprintf("evaluating %.200s", expression), err)
	return value
}

// Open loads a URL, or a path of the console.
func (tab *Tab) Open(url string) {
	tab.t.Helper()
	if strings.HasPrefix(url, "/") {
		url = tab.base + url
	}
	tab.check("opening "+url, tab.driver.open(url))
}

// Wait returns once a JavaScript expression is true, on this page or a later one.
func (tab *Tab) Wait(expression string) {
	tab.t.Helper()
	for start := time.Now(); time.Since(start) < patience; {
		// An error means that the page is just being replaced.
		if value, err := tab.driver.evaluate("!!(" + expression + ")"); string(value) == "true" && err == nil {
			return
		}
		time.Sleep(15 * time.Millisecond)
	}
	tab.t.Fatalf("never true: %s\nThe page says:\n%s", expression, Eval[string](tab, "document.body.innerText"))
}

// WaitText returns once a visible element has some text in it.
func (tab *Tab) WaitText(selector, text string) {
	tab.t.Helper()
	tab.Wait(fmt.Sprintf("[...document.querySelectorAll(%s)].some(e => e.checkVisibility() && e.textContent.includes(%s))", quote(selector), quote(text)))
}

// Text returns the text of all the elements that match now, a line each.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return Eval[string](tab, fmt.Sprintf(`[...document.querySelectorAll(%s)].map(e => e.textContent).join("\n")`, quote(selector)))
}

// Count returns how many elements match now.
func (tab *Tab) Count(selector string) int {
	tab.t.Helper()
	return Eval[int](tab, fmt.Sprintf("document.querySelectorAll(%s).length", quote(selector)))
}

// A Point is a place in the window.
type Point struct{ X, Y float64 }

// Aim scrolls to an element, and returns its centre.
func (tab *Tab) Aim(selector string) Point {
	tab.t.Helper()
	element := fmt.Sprintf("document.querySelector(%s)", quote(selector))
	tab.Wait(`document.readyState === "complete" && ` + element + "?.checkVisibility()")
	at := Eval[[]float64](tab, "(e => { e.scrollIntoView({block: 'center'}); const r = e.getBoundingClientRect(); return [r.x + r.width/2, r.y + r.height/2] })("+element+")")
	if !tab.hasty {
		tab.lastPress = time.Now()
	}
	return Point{at[0], at[1]}
}

// Hover moves the mouse to a point.
func (tab *Tab) Hover(p Point) {
	tab.t.Helper()
	tab.check("moving the mouse", tab.driver.hover(p))
}

// ClickAt clicks whatever is at a point. The second click of a double click has the count 2.
func (tab *Tab) ClickAt(p Point, count int64) {
	tab.t.Helper()
	tab.check("clicking", tab.driver.click(p, count, tab.stamp()))
}

// Click clicks an element with the mouse.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	tab.Wait(fmt.Sprintf("document.querySelector(%s)?.checkVisibility()", quote(selector)))
	// A person follows an element that moves, and a script cannot. So for the page the
	// press begins now, which holds its live updates back until the click has landed.
	Eval[bool](tab, `dispatchEvent(new PointerEvent("pointerdown"))`)
	tab.ClickAt(tab.Aim(selector), 1)
}

// Follow clicks a link or a form's button, and returns once the next page has loaded.
func (tab *Tab) Follow(selector string) {
	tab.t.Helper()
	tab.Leave(func() { tab.t.Helper(); tab.Click(selector) })
}

// Leave does something that leads to another page, and returns once that has
// loaded. If it sends a form whose page stays, it returns once the answer is shown.
func (tab *Tab) Leave(act func()) {
	tab.t.Helper()
	Eval[bool](tab, `document.addEventListener("answered", () => (leaving = false), {once: true}); window.leaving = true`)
	act()
	tab.Wait(`!window.leaving && document.readyState === "complete"`)
}

// Fill replaces the value of a field.
func (tab *Tab) Fill(selector, value string) {
	tab.t.Helper()
	Eval[string](tab, fmt.Sprintf("document.querySelector(%s).value = %s", quote(selector), quote(value)))
}

// Press presses keys, one for each character, with no pause between them. Enter is "\r".
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	tab.check("pressing "+keys, tab.driver.press(keys, tab.stamp()))
}

// Resize sets the size of the window.
func (tab *Tab) Resize(width, height int64) {
	tab.t.Helper()
	tab.check("resizing", tab.driver.resize(width, height))
}

// CheckAccessible fails the test if axe-core finds anything serious on the
// page, or if the page is wider than the window.
func (tab *Tab) CheckAccessible() {
	tab.t.Helper()
	if !Eval[bool](tab, "!!window.axe") {
		axe, err := os.ReadFile("../../../.cache/axe/node_modules/axe-core/axe.min.js") // from the console's package
		if err != nil {
			testenv.Missing(tab.t, "axe-core is missing; .ci/install.d/browser installs it")
		}
		Eval[bool](tab, string(axe)+";true")
	}
	faults := Eval[[]string](tab, `axe.run({resultTypes: ["violations"], preload: false}).then(r => r.violations
		.filter(v => v.impact === "serious" || v.impact === "critical")
		.map(v => v.id + " at " + v.nodes[0].target + ": " + v.nodes[0].failureSummary)
		.concat(document.documentElement.scrollWidth > innerWidth ? ["the page is wider than the window"] : []))`)
	for _, fault := range faults {
		tab.t.Errorf("%s: %s", Eval[string](tab, "location.pathname + ' at ' + innerWidth + ' pixels'"), fault)
	}
}
