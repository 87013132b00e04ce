package api

import (
	"context"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

// A route is both what is served and what the OpenAPI document says of it.
type route struct {
	method, path string
	// who describes the audience. The gate enforces it, and a test checks that the two agree.
	who      audience
	summary  string
	query    []string
	in, out  reflect.Type
	media    string
	statuses []int
	maxBody  int64
	serve    func(*exchange) error
}

type audience string

const (
	admin  audience = "admin"
	person audience = "person"
	agent  audience = "agent"
	anyone audience = "any"
	// overseer is an admin or an auditor or, on a gate without teams, any person.
	overseer audience = "overseer"
)

// none is the body of a request that takes none.
type none struct{}

// stream returns a route that writes its own answer, of a media type.
func stream(pattern string, who audience, summary, media string, serve func(*exchange) error) *route {
	method, path, _ := strings.Cut(pattern, " ")
	return &route{
		method: method, path: path, who: who, summary: summary, media: media,
		statuses: []int{http.StatusOK}, maxBody: wire.MaxBody, serve: serve,
	}
}

// noContent returns a route that answers 204.
func noContent(pattern string, who audience, summary string, serve func(*exchange) error) *route {
	return stream(pattern, who, summary, "", func(x *exchange) (err error) {
		if err = serve(x); err == nil {
			x.w.WriteHeader(x.status)
		}
		return err
	}).answers(http.StatusNoContent)
}

// op returns a route that takes and gives JSON.
func op[In, Out any](pattern string, who audience, summary string, serve func(*exchange, In) (Out, error)) *route {
	rt := stream(pattern, who, summary, "application/json", nil)
	rt.in, rt.out = reflect.TypeFor[In](), reflect.TypeFor[Out]()
	rt.serve = func(x *exchange) error {
		var in In
		if err := x.decode(&in, rt.maxBody); err != nil {
			return err
		}
		out, err := serve(x, in)
		if err != nil {
			return err
		}
		return x.reply(&out)
	}
	return rt
}

// list returns a route that gives pages.
func list[T any](pattern string, who audience, summary string, serve func(*exchange, gate.Paging) (approval.Page[T], error)) *route {
	return op(pattern, who, summary, func(x *exchange, _ none) (approval.Page[T], error) {
		p, err := x.paging()
		if err != nil {
			return approval.Page[T]{}, err
		}
		if x.quota.lists.Acquire(x.ctx, 1) != nil {
			return approval.Page[T]{}, x.ctx.Err()
		}
		x.endTurn = sync.OnceFunc(func() { x.quota.lists.Release(1) })
		return serve(x, p)
	}).takes("limit", "cursor")
}

// onePage returns a short list as its only page.
func onePage[T any](items []T, err error) (approval.Page[T], error) {
	return approval.Page[T]{Items: items}, err
}

// takes adds query parameters.
func (rt *route) takes(names ...string) *route {
	rt.query = append(rt.query, names...)
	return rt
}

// answers sets the statuses of success, the usual one first.
func (rt *route) answers(statuses ...int) *route {
	rt.statuses = statuses
	return rt
}

func (rt *route) handle(x *exchange) (err error) {
	if x.query, err = url.ParseQuery(x.r.URL.RawQuery); err != nil {
		return approval.ErrInvalid.Errorf("the query: %v", err)
	}
	for name, values := range x.query {
		if !slices.Contains(rt.query, name) || len(values) > 1 {
			return approval.ErrInvalid.Errorf("unknown or repeated query parameter %.100q", name)
		}
	}
	x.status, x.media = rt.statuses[0], rt.media
	defer func() { x.endTurn() }()
	return rt.withinQuota(x)
}

// These adapt a service's methods to [op] and [list]. They differ in what the
// method takes besides the caller: the path's id and a body, the id, a body, or nothing.

func byIDWithBody[In, Out any](method func(context.Context, gate.Caller, string, In) (Out, error)) func(*exchange, In) (Out, error) {
	return func(x *exchange, in In) (Out, error) { return method(x.ctx, x.caller, x.id(), in) }
}

func byID[Out any](method func(context.Context, gate.Caller, string) (Out, error)) func(*exchange, none) (Out, error) {
	return func(x *exchange, _ none) (Out, error) { return method(x.ctx, x.caller, x.id()) }
}

func withBody[In, Out any](method func(context.Context, gate.Caller, In) (Out, error)) func(*exchange, In) (Out, error) {
	return func(x *exchange, in In) (Out, error) { return method(x.ctx, x.caller, in) }
}

func noInput[Out any](method func(context.Context, gate.Caller) (Out, error)) func(*exchange, none) (Out, error) {
	return func(x *exchange, _ none) (Out, error) { return method(x.ctx, x.caller) }
}
