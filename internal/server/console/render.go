package console

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
)

//go:embed templates/*.html
var templateFiles embed.FS

// templates holds a parsed set for each locale, from when it is first needed.
var templates sync.Map

func templatesFor(l phrase.Locale) (*template.Template, error) {
	if t, ok := templates.Load(l); ok {
		return t.(*template.Template), nil
	}
	t, err := template.New("").Funcs(functions(l)).ParseFS(templateFiles, "templates/*.html")
	if err == nil {
		templates.Store(l, t)
	}
	return t, err
}

func functions(l phrase.Locale) template.FuncMap {
	return template.FuncMap{
		"t": func(key string, args ...any) string {
			texts := make([]string, len(args))
			for i, arg := range args {
				texts[i] = fmt.Sprint(arg)
			}
			return l.Label(key, texts...)
		},
		// word names a value of an enumeration: word "risk" .RiskLevel.
		"word":   func(kind string, value any) string { return l.Label(kind + "." + fmt.Sprint(value)) },
		"say":    func(m approval.Message) string { return l.Say(m) },
		"retell": l.Retell,
		// unanswered is for a form that the gate did not answer, so every page has it ready.
		"unanswered": func() *notice {
			return &notice{Bad: true, Text: l.Label("error.unanswered"), More: []string{l.Label("error.unanswered_more")}}
		},
		"names":   func(names []string) string { return strings.Join(names, l.Label("list.comma")) },
		"asset":   assetURL,
		"icon":    icon,
		"path":    url.PathEscape,
		"changes": changeBlocks,
		"status":  func(r approval.Review) string { return review.Status(&r) },
		"number":  func(n *int) int { return *n },
		"title":   func(c approval.Call) string { return view.Title(&c) },
		"used":    func(use approval.BudgetUse) string { return view.Used(use, l) },
		"line":    func(text []byte) string { return redact.Line(string(text), 200) },
		"pieces":  func(text string) []piece { return piecesOf(text, nil) },
		"when":    func(t time.Time) template.HTML { return timeTag("when", t) },
		"ago":     func(t time.Time) template.HTML { return timeTag("ago", t) },
		"left":    func(t time.Time) template.HTML { return timeTag("left", t) },
	}
}

func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" aria-hidden="true"><use href="` + assetURL("icons.svg") + "#" + template.HTMLEscapeString(name) + `"/></svg>`)
}

// timeTag gives a time that the page's script words for the reader's zone and
// keeps current. Its markup never changes, so it causes no live update.
func timeTag(style string, t time.Time) template.HTML {
	t = t.UTC()
	return template.HTML(`<time data-style="` + style + `" datetime="` + t.Format(time.RFC3339) + `">` + t.Format("2006-01-02 15:04 UTC") + `</time>`)
}

// A frame is what a template is given. Page is the handler's own data, and a
// form includes {{template "csrf" $}}.
type frame struct {
	Page any
	Me   approval.Principal
	CSRF string
	dashboard.Status

	// The rest is for the layout.
	Title, Language, Theme string
	// URL fetches the page again. It is empty for one that a form answered with.
	URL    string
	Menu   []menuItem
	Notice *notice
	Body   template.HTML
}

type menuItem struct {
	Name, Home string
	Current    bool
}

// Admin reports whether the reader may manage principals.
func (f *frame) Admin() bool { return f.Me.Role == approval.RoleAdmin }

// render answers with the named template inside the layout. Title is a phrase's key.
func (v *visit) render(name, title string, page any, titleArgs ...string) (err error) {
	v.takeNotice()
	f := &frame{
		Page: page, Me: v.me(), CSRF: v.csrf(), Title: v.locale.Label(title, titleArgs...), Notice: v.notice,
		Language: v.locale.Label("language.tag"), Theme: preference(v.r, "theme"), URL: v.url,
	}
	if v.reads() {
		f.URL = cmp.Or(f.URL, v.r.URL.RequestURI())
	}
	if f.Me.Name != "" {
		if f.Status, err = v.c.Dashboard.Status(v.ctx, v.caller); err != nil {
			return err
		}
	}
	for _, s := range v.c.menu {
		f.Menu = append(f.Menu, menuItem{s.name, s.home, s.name == v.section})
	}
	if f.Body, err = v.execute(name, f); err != nil {
		return err
	}
	html, err := v.execute("layout", f)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	// Doing this to the whole page means that no template can forget it.
	_, _ = io.WriteString(v, redact.Visible(string(html))) // a browser that has gone needs nothing
	return nil
}

// execute returns the output of one template.
func (v *visit) execute(name string, data any) (template.HTML, error) {
	t, err := templatesFor(v.locale)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	err = t.ExecuteTemplate(&b, name, data)
	return template.HTML(b.String()), err
}
