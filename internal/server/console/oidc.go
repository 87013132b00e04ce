package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/identity"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

const (
	flowCookie      = "flow"
	flowLife        = 10 * time.Minute
	providerTimeout = 10 * time.Second
	discoveryLife   = time.Hour
)

// A flow is one attempt at single sign-on. The browser keeps its secret, from
// which all else follows, so any replica can finish what another began.
type flow string

func (f flow) state() string    { return wire.Digest("state", string(f))[:32] }
func (f flow) nonce() string    { return wire.Digest("nonce", string(f))[:32] }
func (f flow) verifier() string { return wire.Digest("verifier", string(f)) }

// A discovery is a provider's endpoints and keys, as they were fetched.
type discovery struct {
	*oidc.Provider
	issuer string
	at     time.Time
}

// provider remembers the last discovery. Nothing is fetched before someone
// signs in, so a provider that is down stops nothing else.
func (c *console) provider(ctx context.Context, issuer string) (*oidc.Provider, error) {
	if d := c.discovery.Load(); d != nil && d.issuer == issuer && time.Since(d.at) < discoveryLife {
		return d.Provider, nil
	}
	p, err := oidc.NewProvider(ctx, issuer)
	if err == nil {
		c.discovery.Store(&discovery{p, issuer, time.Now()})
	}
	return p, err
}

// A relier is the console as a client of the identity provider.
type relier struct {
	*settings.OIDC
	provider *oidc.Provider
	oauth    oauth2.Config
}

// withProvider serves a step of single sign-on.
func (c *console) withProvider(step func(context.Context, *visit, relier) error) handler {
	return c.limited(func(v *visit) (err error) {
		r := relier{OIDC: c.Settings().OIDC}
		if r.OIDC == nil {
			return notFound(v)
		}
		ctx := oidc.ClientContext(v.ctx, &http.Client{Timeout: providerTimeout})
		if r.provider, err = c.provider(ctx, r.Issuer); err != nil {
			return c.providerFailed(err)
		}
		r.oauth = oauth2.Config{
			ClientID: r.ClientID, ClientSecret: r.ClientSecret, Endpoint: r.provider.Endpoint(),
			RedirectURL: c.Gate.PublicURL() + "/sign-in/oidc/callback",
			Scopes:      append([]string{oidc.ScopeOpenID, "email", "profile"}, r.Scopes...),
		}
		return step(ctx, v, r)
	})
}

func (c *console) providerFailed(err error) error {
	c.Log.Warn("single sign-on failed", "error", redact.Line(redact.String(err.Error()), 500))
	return refusal{http.StatusBadGateway, "signin.sso_failed"}
}

func (c *console) startSSO(_ context.Context, v *visit, r relier) error {
	next := url.QueryEscape(within(v.query("next")))
	// The provider sends the browser back to the public address, so the cookie must be that host's.
	if public := c.Gate.PublicURL(); !strings.HasSuffix(public, "//"+v.r.Host) && v.query("moved") == "" {
		return v.redirect(public + "/sign-in/oidc?moved=1&next=" + next)
	}
	f := flow(rand.Text())
	v.setCookie(flowCookie, string(f)+"."+next, flowLife)
	return v.redirect(r.oauth.AuthCodeURL(f.state(), oidc.Nonce(f.nonce()), oauth2.S256ChallengeOption(f.verifier())))
}

func (c *console) finishSSO(ctx context.Context, v *visit, r relier) error {
	secret, next, _ := strings.Cut(v.cookie(flowCookie), ".")
	f := flow(secret)
	if secret == "" || v.query("state") != f.state() {
		return refusal{http.StatusBadRequest, "signin.sso_lost"}
	}
	v.setCookie(flowCookie, "", 0)
	if code := v.query("error"); code != "" {
		return c.providerFailed(fmt.Errorf("the provider answered %s: %s", code, v.query("error_description")))
	}
	claims, err := r.claims(ctx, v.query("code"), f)
	if err != nil {
		return c.providerFailed(err)
	}
	id, err := claims.identity(r.OIDC)
	if err != nil {
		return err
	}
	session, err := c.Identity.SignInWithProvider(v.ctx, id)
	if err != nil {
		return err
	}
	next, _ = url.QueryUnescape(next) // what cannot be read leads to the inbox
	return v.enter(session, next)
}

// claims are what the provider says of a person.
type claims map[string]any

// claims exchanges a code for a verified ID token's claims.
func (r relier) claims(ctx context.Context, code string, f flow) (claims, error) {
	token, err := r.oauth.Exchange(ctx, code, oauth2.VerifierOption(f.verifier()))
	if err != nil {
		return nil, err
	}
	raw, _ := token.Extra("id_token").(string)
	idToken, err := r.provider.Verifier(&oidc.Config{ClientID: r.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	if idToken.Nonce != f.nonce() {
		return nil, errors.New("the ID token is for another sign-in")
	}
	var signed, fetched claims
	if err := idToken.Claims(&signed); err != nil || signed.complete(r.OIDC) || r.provider.UserInfoEndpoint() == "" {
		return signed, err
	}
	// A provider may keep the ID token small, and tell the rest when asked, as Okta does.
	info, err := r.provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, err
	}
	if info.Subject != idToken.Subject {
		return nil, errors.New("the user info is someone else's")
	}
	if err := info.Claims(&fetched); err != nil {
		return nil, err
	}
	if signed["email"] != nil && signed["email"] != fetched["email"] {
		delete(fetched, "email_verified") // which would be about another address
	}
	for name, value := range fetched {
		if signed[name] == nil {
			signed[name] = value
		}
	}
	return signed, nil
}

// complete reports whether c has every claim that the settings make use of.
func (c claims) complete(o *settings.OIDC) bool {
	return c["email"] != nil && (c["email_verified"] != nil || o.TrustEmail) && c.knowsGroups(o)
}

// knowsGroups is false if the groups matter and are not listed. That does not mean that there are none:
// Okta leaves the claim out of a thin token, and Entra leaves it out for anyone in more than 200 groups.
func (c claims) knowsGroups(o *settings.OIDC) bool {
	switch c[groupsClaim(o)].(type) {
	case []any, string:
		return true
	}
	return !o.UsesGroups()
}

func groupsClaim(o *settings.OIDC) string { return cmp.Or(o.GroupsClaim, "groups") }

// list returns a claim's strings, whether it has one or several.
func (c claims) list(name string) (list []string) {
	values, ok := c[name].([]any)
	if !ok {
		values = []any{c[name]}
	}
	for _, value := range values {
		if s, ok := value.(string); ok {
			list = append(list, s)
		}
	}
	return list
}

// identity applies the settings' mapping.
func (c claims) identity(o *settings.OIDC) (identity.Identity, error) {
	id := identity.Identity{
		Issuer: o.Issuer, NeedsRole: len(o.Approvers) > 0, DecidesAuditors: len(o.Auditors) > 0, DecidesAdmins: len(o.Admins) > 0,
	}
	id.Subject, _ = c["sub"].(string)
	id.Email, _ = c["email"].(string)
	verified, stated := c["email_verified"]
	if ok := fmt.Sprint(verified) == "true" || !stated && o.TrustEmail; !ok || !strings.Contains(id.Email, "@") {
		return id, approval.ErrForbidden.Errorf("the identity provider gave no verified e-mail address")
	}
	if !c.knowsGroups(o) {
		return id, approval.ErrForbidden.Errorf("the identity provider did not list your groups in the claim %q, so nothing was changed; "+
			"you may be in none that it sends, or in too many, or an admin may have to add the claim or its scope", groupsClaim(o))
	}
	groups := c.list(groupsClaim(o))
	inAny := func(wanted []string) bool {
		return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(wanted, group) })
	}
	switch {
	case inAny(o.Admins):
		id.Role = approval.RoleAdmin
	case inAny(o.Auditors):
		id.Role = approval.RoleAuditor
	case inAny(o.Approvers):
		id.Role = approval.RoleApprover
	}
	id.Groups, id.Teams = identity.MapGroups(groups, o.Groups), identity.MapGroups(groups, o.Teams)
	// RFC 8176 names the methods. One alone is no second factor, unless it says so itself.
	if methods := c.list("amr"); len(methods) > 1 || slices.Contains(methods, "mfa") {
		id.SecondFactor = redact.Line(strings.Join(slices.DeleteFunc(methods, func(m string) bool { return m == "pwd" }), ","), 100)
	}
	return id, nil
}
