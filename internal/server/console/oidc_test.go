package console_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
)

// An account is a user of the provider whose ID token has just these claims.
type account struct {
	mockoidc.MockUser
	extra jwt.MapClaims
	// info has the claims that only the userinfo endpoint gives.
	info map[string]any
}

func newAccount(subject, email string, groups ...string) *account {
	return &account{
		mockoidc.MockUser{Subject: subject, Email: email},
		jwt.MapClaims{"email": email, "email_verified": true, "groups": append([]string{}, groups...)},
		map[string]any{},
	}
}

func (a *account) with(claim string, value any) *account {
	if a.extra[claim] = value; value == nil {
		delete(a.extra, claim)
	}
	return a
}

func (a *account) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims := jwt.MapClaims{"iss": base.Issuer, "sub": base.Subject, "aud": base.Audience, "exp": base.ExpiresAt, "nonce": base.Nonce}
	for name, value := range a.extra {
		claims[name] = value
	}
	return claims, nil
}

// thin moves claims out of the ID token, and leaves them to the userinfo endpoint.
func (a *account) thin(claims ...string) *account {
	for _, claim := range claims {
		a.info[claim] = a.extra[claim]
		delete(a.extra, claim)
	}
	return a
}

func (a *account) Userinfo([]string) ([]byte, error) {
	info := map[string]any{"sub": a.Subject, "email": a.Email}
	maps.Copy(info, a.info)
	return json.Marshal(info)
}

type sso struct {
	*team
	provider *mockoidc.MockOIDC
}

func newSSO(t *testing.T, mapping string) sso {
	p := must(mockoidc.Run())(t)
	t.Cleanup(func() { _ = p.Shutdown() })
	return sso{newTeam(t, fmt.Sprintf("oidc: {issuer: %q, client_id: %q, client_secret: %q, %s}", p.Issuer(), p.ClientID, p.ClientSecret, mapping)), p}
}

func (g sso) signIn(a *account) answer {
	g.t.Helper()
	g.provider.QueueUser(a)
	return newUserAgent(g.t, g.URL).get("/sign-in/oidc")
}

func (g sso) wantMember(name string, role approval.Role, groups ...string) {
	g.t.Helper()
	members := must(g.admin.Principals(g.t.Context()))(g.t)
	i := slices.IndexFunc(members, func(m approval.Member) bool { return m.Name == name })
	if i < 0 || members[i].Role != role || !slices.Equal(members[i].Groups, groups) {
		g.t.Errorf("want %s as %s in %v, among %+v", name, role, groups, members)
	}
}

func TestSingleSignOnInABrowser(t *testing.T) {
	g := newSSO(t, "")
	r := g.propose(shell("rm -rf /srv/old", approval.High))
	g.provider.QueueUser(newAccount("1", "Ana@example.com").with("amr", []string{"pwd", "otp"}))
	// Under another name than the public one, so the provider is another site and the cookie must move.
	tab := browsertest.New(t, strings.Replace(g.URL, "127.0.0.1", "localhost", 1))
	tab.Open("/requests/" + r.ID)
	tab.Follow("#sso")
	tab.Follow("#approve")
	want := approval.Actor{Name: "ana", Email: "ana@example.com", Method: "oidc", SecondFactor: "otp"}
	if got := g.lastEvent(approval.EventDecided).Actor; got != want {
		t.Errorf("the log names %+v, want %+v", got, want)
	}
}

func TestGroupsFollowTheProvider(t *testing.T) {
	g := newSSO(t, "approvers: [staff], admins: [it], groups: {sre: ops, db: dba}")
	const cy = "cy@example.com"
	g.signIn(newAccount("3", cy, "staff", "sre", "chess")).want(t, http.StatusOK, "Inbox")
	g.wantMember(cy, approval.RoleApprover, "ops")

	must(g.admin.UpdatePrincipal(t.Context(), approval.Principal{Name: cy, Email: cy, Role: approval.RoleApprover, Groups: []string{"ops", "local"}}))(t)
	g.signIn(newAccount("3", cy, "it", "staff", "db")).want(t, http.StatusOK, "Inbox")
	g.wantMember(cy, approval.RoleAdmin, "local", "dba")

	g.signIn(newAccount("3", cy, "chess")).want(t, http.StatusForbidden, "has no access")
	g.wantMember(cy, approval.RoleApprover, "local")
}

func TestTeamsAndAuditorsFollowTheProvider(t *testing.T) {
	g := newSSO(t, "auditors: [security], admins: [it], teams: {dba: db, accounts: finance}")
	wantTeams := func(want ...string) {
		t.Helper()
		if got := must(g.ana.Me(t.Context()))(t).Teams; !slices.Equal(got, want) {
			t.Errorf("ana is in %v, want %v", got, want)
		}
	}
	must(g.admin.UpdatePrincipal(t.Context(), approval.Principal{Name: "ana", Role: approval.RoleApprover, Email: "ana@example.com", Teams: []string{"local", "Finance"}}))(t)
	g.signIn(newAccount("1", "ana@example.com", "dba")).want(t, http.StatusOK)
	wantTeams("local", "db")
	g.signIn(newAccount("1", "ana@example.com")).want(t, http.StatusOK)
	wantTeams("local")

	const kim = "kim@example.com"
	g.signIn(newAccount("2", kim, "security")).want(t, http.StatusOK, "Inbox")
	g.wantMember(kim, approval.RoleAuditor)
	g.signIn(newAccount("2", kim)).want(t, http.StatusForbidden, "has no access")
	g.wantMember(kim, approval.RoleAuditor) // and not someone who decides
}

func TestSigningInDoesNotPromoteAnAuditorWhomAnAdminMade(t *testing.T) {
	g := newSSO(t, "approvers: [staff], admins: [it]")
	g.Add(approval.Principal{Name: "kim", Email: "kim@example.com", Role: approval.RoleAuditor})
	g.signIn(newAccount("2", "kim@example.com", "staff")).want(t, http.StatusOK, "Inbox")
	g.wantMember("kim", approval.RoleAuditor)
}

func TestAThinTokenIsFilledInFromUserInfo(t *testing.T) {
	g := newSSO(t, "admins: [it], groups: {sre: ops}")
	g.signIn(newAccount("1", "ana@example.com", "it", "sre").thin("email_verified", "groups")).want(t, http.StatusOK, "<span>ana</span>")
	g.wantMember("ana", approval.RoleAdmin, "ops")
	// Only ben's address is verified, and the token names another.
	g.signIn(newAccount("2", "ben@example.com", "it").thin("email_verified").with("email", "cy@example.com")).want(t, http.StatusForbidden, "no verified")
}

func TestUnknownGroupsRefuseAndChangeNothing(t *testing.T) {
	g := newSSO(t, "admins: [it], groups: {sre: ops}")
	g.signIn(newAccount("1", "ana@example.com", "it", "sre")).want(t, http.StatusOK)
	before := must(g.admin.AuditCheckpoint(t.Context()))(t)
	for _, a := range []*account{
		newAccount("1", "ana@example.com").with("groups", nil),
		newAccount("1", "ana@example.com").with("groups", nil).with("_claim_names", map[string]string{"groups": "src1"}). // Entra, above 200
																	with("_claim_sources", map[string]any{"src1": map[string]string{"endpoint": "https://graph.example.com/getMemberObjects"}}),
		newAccount("2", "ben@example.com").with("groups", nil),
	} {
		g.signIn(a).want(t, http.StatusForbidden, "did not list your groups")
	}
	if after := must(g.admin.AuditCheckpoint(t.Context()))(t); !slices.Equal(before, after) {
		t.Errorf("the log moved from %s to %s", before, after)
	}
	g.wantMember("ana", approval.RoleAdmin, "ops")
}

func TestOneAccountIsOnePerson(t *testing.T) {
	g := newSSO(t, "approvers: [staff]")
	g.signIn(newAccount("1", "ana@example.com", "staff")).want(t, http.StatusOK, "<span>ana</span>")
	g.signIn(newAccount("1", "ben@example.com", "staff")).want(t, http.StatusOK, "<span>ana</span>")
	must(g.ana.RotateToken(t.Context(), "ana"))(t)
	g.signIn(newAccount("1", "new@example.com", "staff")).want(t, http.StatusOK, "<span>ana</span>")

	g.signIn(newAccount("2", "ana@example.com", "staff")).want(t, http.StatusForbidden, "another account")
	must(g.admin.RotateToken(t.Context(), "ana"))(t)
	g.signIn(newAccount("2", "ana@example.com", "staff")).want(t, http.StatusOK, "<span>ana</span>")

	must(g.admin.RevokePrincipal(t.Context(), "ana"))(t)
	g.signIn(newAccount("2", "other@example.com", "staff")).want(t, http.StatusForbidden, "has no access")
}

func TestWhomSingleSignOnTurnsAway(t *testing.T) {
	g := newSSO(t, "")
	ana := func() *account { return newAccount("1", "ana@example.com") }
	g.signIn(newAccount("9", "stranger@example.com")).want(t, http.StatusForbidden, "has no access")
	g.signIn(newAccount("9", "admin")).want(t, http.StatusForbidden, "no verified")
	g.signIn(ana().with("email_verified", false)).want(t, http.StatusForbidden, "no verified")
	g.signIn(ana().with("email_verified", nil)).want(t, http.StatusForbidden, "no verified")
	g.signIn(ana().with("nonce", "another")).want(t, http.StatusBadGateway, "did not complete")
	g.signIn(ana().with("aud", "another")).want(t, http.StatusBadGateway, "did not complete")
	g.signIn(ana().with("exp", 1)).want(t, http.StatusBadGateway, "did not complete")
	if e := g.lastEvent(approval.EventSignedIn); e.ID != 0 {
		t.Errorf("someone signed in: %+v", e)
	}
}

func TestAProviderThatSaysLittleInItsTokens(t *testing.T) {
	g := newSSO(t, "trust_email: true")
	g.signIn(newAccount("1", "ana@example.com").with("email_verified", false)).want(t, http.StatusForbidden)
	g.signIn(newAccount("1", "ana@example.com").with("email_verified", nil).with("email", nil)).want(t, http.StatusOK, "<span>ana</span>")
}

func TestACodeIsOnlyForTheBrowserThatAsked(t *testing.T) {
	g := newSSO(t, "")
	// begin stops just before the browser would come back.
	begin := func() (u *userAgent, asked, callback *url.URL) {
		u = newUserAgent(t, g.URL)
		u.http.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
			if callback = r.URL; asked != nil {
				return http.ErrUseLastResponse
			}
			asked = r.URL
			return nil
		}
		g.provider.QueueUser(newAccount("1", "ana@example.com"))
		u.get("/sign-in/oidc")
		u.http.CheckRedirect = nil
		return u, asked, callback
	}
	_, asked, stolen := begin()
	if q := asked.Query(); q.Get("code_challenge_method") != "S256" || q.Get("code_challenge") == "" {
		t.Errorf("no PKCE in %s", asked)
	}
	newUserAgent(t, g.URL).get(stolen.RequestURI()).want(t, http.StatusBadRequest, "another browser")
	other, _, own := begin()
	other.get(stolen.RequestURI()).want(t, http.StatusBadRequest, "another browser")
	other.get(own.Path+"?state="+own.Query().Get("state")+"&code="+stolen.Query().Get("code")).want(t, http.StatusBadGateway)

	u, _, callback := begin()
	g.Restart()
	u.get(callback.RequestURI()).want(t, http.StatusOK, "<span>ana</span>")
}
