package console_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

func TestALinkWorksOnceAndNotForLong(t *testing.T) {
	g := newTeam(t, "")
	own := must(g.ana.SignInLink(t.Context(), approval.LinkOrder{Next: "/grants"}))(t).URL
	late, invitation := g.link("admin"), g.link("ben")

	var entered atomic.Int32
	var racers sync.WaitGroup
	for range 5 {
		racers.Go(func() {
			if a := newUserAgent(t, g.URL).redeem(own); a.status == http.StatusOK && a.url.Path == "/grants" {
				entered.Add(1)
			}
		})
	}
	if racers.Wait(); entered.Load() != 1 {
		t.Errorf("one link signed in %d browsers", entered.Load())
	}

	g.Skip(16 * time.Minute)
	newUserAgent(t, g.URL).redeem(late).want(t, http.StatusUnauthorized, "has expired")
	ben := newUserAgent(t, g.URL)
	ben.redeem(invitation).want(t, http.StatusOK, "Inbox")
	g.Restart()
	ben.get("/").want(t, http.StatusOK, "All clear")
	g.Skip(15 * 24 * time.Hour)
	ben.get("/").want(t, http.StatusOK, "fermata login", "!All clear")
}

func TestWhoMayMakeALink(t *testing.T) {
	g := newTeam(t, "")
	for name, c := range map[string]struct {
		by    *client.Client
		order approval.LinkOrder
		want  error
	}{
		"an agent":                 {g.bot, approval.LinkOrder{}, approval.ErrForbidden},
		"an approver, for another": {g.ana, approval.LinkOrder{Name: "ben"}, approval.ErrForbidden},
		"an admin, for an agent":   {g.admin, approval.LinkOrder{Name: "bot"}, approval.ErrInvalid},
		"an admin, for nobody":     {g.admin, approval.LinkOrder{Name: "cy"}, approval.ErrNotFound},
		"to another site":          {g.ana, approval.LinkOrder{Next: "//example.com"}, approval.ErrInvalid},
	} {
		if _, err := c.by.SignInLink(t.Context(), c.order); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestSigningInLeadsNowhereElse(t *testing.T) {
	g := newTeam(t, "")
	for _, next := range []string{"//example.com", `/\example.com`, "https://example.com", "/\t/example.com"} {
		u := newUserAgent(t, g.URL)
		u.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		if to := u.redeem(strings.Replace(g.link("ana"), "#", "?next="+url.QueryEscape(next)+"#", 1)).header.Get("Location"); to != "/" {
			t.Errorf("%q leads to %q", next, to)
		}
	}
}

func TestLosingAccessEndsSessionsAndLinks(t *testing.T) {
	g := newTeam(t, "")
	for name, lose := range map[string]func(string){
		"revoked": func(name string) { must(g.admin.RevokePrincipal(t.Context(), name))(t) },
		"offboarded": func(name string) {
			must(g.admin.Offboard(t.Context(), name, approval.Offboarding{Successor: "ben"}))(t)
		},
		"rotated": func(name string) { must(g.admin.RotateToken(t.Context(), name))(t) },
	} {
		g.AddPerson(name)
		u, link := g.signIn(name), g.link(name)
		lose(name)
		if n := count(t, g, `SELECT count(*) FROM passes WHERE person = $1`, name); n != 0 {
			t.Errorf("%s still has %d passes", name, n)
		}
		u.post("/executions/pause-all").want(t, http.StatusUnauthorized, "not signed in")
		u.redeem(link).want(t, http.StatusUnauthorized)
	}
}

func TestSigningOutEndsTheSessionItself(t *testing.T) {
	g := newTeam(t, "")
	u := g.signIn("ana")
	cookie := u.http.Jar.Cookies(must(url.Parse(g.URL))(t))[0]
	newUserAgent(t, g.URL).get("/", "Cookie", cookie.String()).want(t, http.StatusOK, "All clear")
	u.post("/sign-out").want(t, http.StatusOK, "You are signed out")
	newUserAgent(t, g.URL).get("/", "Cookie", cookie.String()).want(t, http.StatusOK, "!All clear")
	if e := g.lastEvent(approval.EventSignedOut); e.Actor.Name != "ana" {
		t.Errorf("the log has %+v", e)
	}
}

func TestOnlyASessionOpensPagesAndOnlyItsHashIsKept(t *testing.T) {
	g := newTeam(t, "")
	u, agent := g.signIn("ana"), g.AddAgent("other")
	cookie, link := u.http.Jar.Cookies(must(url.Parse(g.URL))(t))[0], must(url.Parse(g.link("ben")))(t).Fragment
	for _, secret := range []string{agent, g.AdminToken, link} {
		a := newUserAgent(t, g.URL).get("/people", "Authorization", "Bearer "+secret, "Cookie", cookie.Name+"="+secret)
		a.want(t, http.StatusOK, "fermata login", "!ana@example.com")
	}
	for _, secret := range []string{agent, cookie.Value} {
		newUserAgent(t, g.URL).post("/sign-in", "secret", secret).want(t, http.StatusUnauthorized)
	}
	u.get("/v1/me").want(t, http.StatusUnauthorized)

	for _, file := range must(filepath.Glob(filepath.Join(g.Options.DataDir, "fermata.db*")))(t) {
		if data := string(must(os.ReadFile(file))(t)); strings.Contains(data, cookie.Value) || strings.Contains(data, link) {
			t.Errorf("%s holds a secret", file)
		}
	}
}

func TestOtherPagesCannotUseTheConsole(t *testing.T) {
	g := newTeam(t, "")
	u, other := g.signIn("ana"), g.signIn("ben")
	r := g.propose(shell("rm -rf /srv/old", approval.High))
	form := func(csrf string) url.Values {
		return url.Values{"csrf": {csrf}, "decision": {"approved"}, "revision": {"1"}}
	}
	page := "/requests/" + r.ID
	u.do(http.MethodPost, page, form("")).want(t, http.StatusForbidden)
	u.do(http.MethodPost, page, form(other.csrf)).want(t, http.StatusForbidden)
	u.do(http.MethodPost, page, form(u.csrf), "Origin", "https://example.com").want(t, http.StatusForbidden)
	u.do(http.MethodPost, page, form(u.csrf), "Sec-Fetch-Site", "same-site", "Origin", "http://127.0.0.1:3000").want(t, http.StatusForbidden)
	a := u.get(page+"?"+form(u.csrf).Encode()).want(t, http.StatusOK)
	u.get(page+"/cancel?"+form(u.csrf).Encode()).want(t, http.StatusNotFound)
	g.wantState(r.ID, approval.Pending)

	if policy := a.header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the content policy is %q", policy)
	}
	u.do(http.MethodPost, page, form(u.csrf), "Origin", g.URL).want(t, http.StatusOK, "You approved")
}

func TestAReboundNameReachesNoPageButTheAPIAnswersToAny(t *testing.T) {
	g := newTeam(t, "")
	u := newUserAgent(t, g.URL)
	for host, want := range map[string]int{
		"rebound.example:7420": http.StatusMisdirectedRequest, "127.0.0.1.example": http.StatusMisdirectedRequest,
		"LOCALHOST:8000": http.StatusOK, "[::1]:7420": http.StatusOK,
	} {
		u.get("/sign-in", "Host", host).want(t, want)
		u.get("/v1/me", "Host", host, "Authorization", "Bearer "+g.AdminToken).want(t, http.StatusOK)
	}
}

func TestBehindAProxyThatSpeaksTLS(t *testing.T) {
	g := newTeam(t, "public_url: https://Gate.example.com:443/")
	link := must(url.Parse(g.link("ana")))(t)
	if link.Host != "gate.example.com" {
		t.Errorf("the link is %s", link)
	}
	u := newUserAgent(t, g.URL)
	u.get("/sign-in", "Host", "gate.example.com").want(t, http.StatusOK)
	u.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	a := u.do(http.MethodPost, "/sign-in", url.Values{"secret": {link.Fragment}}, "Origin", "https://gate.example.com")
	c := must(http.ParseSetCookie(a.want(t, http.StatusSeeOther).header.Get("Set-Cookie")))(t)
	if !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || !strings.HasPrefix(c.Name, "__Host-") {
		t.Errorf("the cookie is %s", c)
	}
}

func TestFailuresAreLimitedByAddress(t *testing.T) {
	g := newTeam(t, "")
	u, secret := newUserAgent(t, g.URL), must(url.Parse(g.link("ana")))(t).Fragment
	try := func(secret, from string) answer {
		return u.do(http.MethodPost, "/sign-in", url.Values{"secret": {secret}}, "X-Forwarded-For", from)
	}
	for i := range 10 {
		try("wrong", fmt.Sprintf("198.51.100.%d, 192.0.2.1", i)).want(t, http.StatusUnauthorized)
	}
	try(secret, "192.0.2.1").want(t, http.StatusTooManyRequests, "Wait a minute")
	try(strings.Repeat("x", 8<<10), "192.0.2.2").want(t, http.StatusRequestEntityTooLarge)
	try(secret, "192.0.2.2").want(t, http.StatusOK, "Inbox")
}
