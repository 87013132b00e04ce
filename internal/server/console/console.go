// Package console is the door for people with a browser. It signs them in,
// renders pages on the server and calls [gate.Gate] for everything else.
//
// To add a page, write its [handler] and list it in [console.sections]. Files in
// templates/ and static/ are picked up by themselves, and words come from package
// phrase, as {{t "key" args…}}.
//
// An element with an id and the attribute data-live follows the gate: after each
// change the browser fetches the page again and swaps in those that differ. A
// page with the attribute data-still is not fetched again, but for its frame.
package console

import (
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"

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
	Options
	menu      []section
	failures  failures
	discovery atomic.Pointer[discovery]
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
		{name: "inbox", home: "/", routes: routes{
			"GET /{$}":    c.inbox,
			"GET /next":   c.next,
			"POST /batch": c.decideBatch,
		}},
		{name: "inbox", routes: routes{
			"GET /requests/{id}":            c.request,
			"POST /requests/{id}":           c.decide,
			"GET /requests/{id}/edit":       c.editor,
			"POST /requests/{id}/edit":      c.edit,
			"POST /requests/{id}/hand-over": c.handOver,
			"POST /requests/{id}/cancel":    c.cancel,
			"POST /requests/{id}/reopen":    c.reopen,
		}},
		{name: "reviews", home: "/reviews", routes: routes{
			"GET /reviews":                 c.listReviews,
			"GET /reviews/{id}":            c.review,
			"GET /reviews/{id}/preview":    c.previewReview,
			"POST /reviews/{id}/decisions": c.decideReview,
			"POST /reviews/{id}/release":   c.releaseReview,
			"POST /reviews/{id}/discard":   c.discardReview,
		}},
		{name: "history", home: "/history", routes: routes{"GET /history": c.history, "GET /history/csv": c.historyCSV}},
		{name: "overview", home: "/overview", routes: routes{"GET /overview": c.overview}},
		{name: "executions", home: "/executions", routes: routes{
			"GET /executions":             c.executions,
			"GET /executions/report":      c.report,
			"POST /executions/pause":      c.pause,
			"POST /executions/resume":     c.resume,
			"POST /executions/pause-all":  c.pauseAll,
			"POST /executions/resume-all": c.resumeAll,
		}},
		{name: "dead-letters", home: "/dead-letters", routes: routes{"GET /dead-letters": c.deadLetters}},
		{name: "grants", home: "/grants", routes: routes{
			"GET /grants":              c.grants,
			"POST /grants/{id}/revoke": c.revokeGrant,
		}},
		// A command may hold a secret, so it is posted and stays out of addresses.
		{name: "policy", home: "/policy", routes: routes{"GET /policy": c.policy, "POST /policy": c.policy}},
		{name: "auto-reviews", home: "/auto-reviews", routes: routes{
			"GET /auto-reviews":      c.listAutoReviews,
			"GET /auto-reviews/{id}": c.autoReview,
		}},
		{name: "audit", home: "/audit", routes: routes{
			"GET /audit":     c.audit,
			"GET /audit/csv": c.auditCSV,
			"GET /audit/bundle": func(v *visit) error {
				return v.download("audit.zip", func(w io.Writer) error { return c.Gate.ExportBundle(v.ctx, v.caller, w) })
			},
		}},
		{name: "people", home: "/people", routes: routes{
			"GET /people":              c.people,
			"POST /people":             c.addMember,
			"GET /people/{id}":         c.member,
			"POST /people/{id}":        c.updateMember,
			"POST /people/{id}/link":   func(v *visit) error { return c.invite(v, v.id()) },
			"POST /people/{id}/rotate": c.rotate,
			"POST /people/{id}/revoke": c.dismiss,
		}},
		{routes: routes{"GET /live": c.live, "GET /live/frame": bareFrame, "POST /sign-out": c.signOut, "/": notFound}},
	}
}

// Register adds the console to mux, as all that nothing else serves.
func Register(mux *http.ServeMux, o Options) {
	c, pages := &console{Options: o}, http.NewServeMux()
	for _, s := range c.sections() {
		if s.home != "" {
			c.menu = append(c.menu, s)
		}
		for pattern, h := range s.routes {
			pages.Handle(pattern, c.serve(s.name, c.signedIn(h)))
		}
	}
	withoutSession := routes{
		"GET /people/{id}/secret":    c.blankSecret,
		"GET /sign-in":               c.signInPage,
		"POST /sign-in":              c.limited(c.redeem),
		"GET /sign-in/oidc":          c.withProvider(c.startSSO),
		"GET /sign-in/oidc/callback": c.withProvider(c.finishSSO),
	}
	for pattern, h := range withoutSession {
		pages.Handle(pattern, c.serve("", h))
	}
	pages.HandleFunc("GET /static/{version}/{name}", serveAsset)
	mux.Handle("/", c.guard(pages))
}
