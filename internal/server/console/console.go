// Package console is the door for people with a browser. It signs them in,
// renders pages on the server and calls [gate.Gate] for everything else.
//
// To add a page, write a method that returns its [section] and list it in
// [console.sections]; to add a card to the request page, write a [panel] and
// list it in [console.panels]. Files in templates/ and static/ are picked up by
// themselves, and words come from package phrase, as {{t "key" args…}}.
//
// An element with an id and the attribute data-live follows the gate: after each
// change the browser fetches the page again and swaps in those that differ. A
// page with the attribute data-still is not fetched again, but for its frame.
package console

import (
	"log/slog"
	"net/http"

	"github.com/fermata-gate/fermata/internal/server/autoreview"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/identity"
	"github.com/fermata-gate/fermata/internal/server/reviews"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

// Options are the console's parts.
type Options struct {
	Gate        *gate.Gate
	Identity    *identity.Service
	Reviews     *reviews.Service
	Dashboard   *dashboard.Service
	AutoReviews *autoreview.Service
	// Settings returns the settings in force.
	Settings func() settings.Web
	Log      *slog.Logger
}

type console struct {
	gate        *gate.Gate
	identity    *identity.Service
	reviews     *reviews.Service
	dashboard   *dashboard.Service
	autoReviews *autoreview.Service
	settings    func() settings.Web
	log         *slog.Logger
	failures    failures
	discovery   discovery
}

// A handler serves a page or a form. An error that it returns is shown to the person.
type handler func(*visit) error

// routes maps patterns of [http.ServeMux] to handlers. A GET changes nothing.
type routes map[string]handler

// A section is a group of routes for signed-in people.
type section struct {
	// name gives the menu's label, as the phrase nav.NAME, and its icon, as the
	// symbol NAME in static/icons.svg. Without a home it is not in the menu.
	name, home string
	routes     routes
}

// sections lists the console's pages in the order of the menu.
func (c *console) sections() []section {
	return []section{
		c.inboxSection(),
		c.requestSection(),
		c.reviewSection(),
		c.historySection(),
		c.overviewSection(),
		c.executionSection(),
		c.deadLetterSection(),
		c.grantSection(),
		c.policySection(),
		c.autoReviewSection(),
		c.auditSection(),
		c.peopleSection(),
	}
}

// panels lists the further cards of the request page.
func (c *console) panels() []panel {
	return []panel{c.autoReviewPanel}
}

// Register adds the console to mux, as all that nothing else serves.
func Register(mux *http.ServeMux, o Options) {
	c := &console{gate: o.Gate, identity: o.Identity, reviews: o.Reviews, dashboard: o.Dashboard, autoReviews: o.AutoReviews, settings: o.Settings, log: o.Log}
	pages := http.NewServeMux()
	var menu []section
	for _, s := range c.sections() {
		if s.home != "" {
			menu = append(menu, s)
		}
	}
	add := func(s section, wrap func(handler) handler) {
		for pattern, h := range s.routes {
			pages.Handle(pattern, c.serve(menu, s.name, wrap(h)))
		}
	}
	for _, s := range c.sections() {
		add(s, c.signedIn)
	}
	add(section{routes: routes{"GET /live": c.live, "GET /live/frame": bareFrame, "POST /sign-out": c.signOut, "/": notFound}}, c.signedIn)
	add(section{routes: c.signInRoutes()}, func(h handler) handler { return h })
	pages.HandleFunc("GET /static/{version}/{name}", serveAsset)
	mux.Handle("/", c.guard(pages))
}
