package settings

import (
	"net"
	"net/url"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Web is the part of the settings that says how people reach the console.
type Web struct {
	// PublicURL is the address in links to the console, and the one name
	// besides localhost under which it answers.
	PublicURL string `json:"public_url,omitempty"`
	TLS       *TLS   `json:"tls,omitzero"`
	OIDC      *OIDC  `json:"oidc,omitzero"`
}

// TLS names PEM files. A relative path starts at the settings file.
type TLS struct {
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`
}

// OIDC describes the identity provider for single sign-on.
type OIDC struct {
	Issuer       string `json:"issuer"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret,omitempty"`
	// Scopes are asked for besides openid, email and profile.
	Scopes []string `json:"scopes,omitempty"`
	// GroupsClaim is "groups" by default.
	GroupsClaim string `json:"groups_claim,omitempty"`
	// Approvers, Auditors and Admins are the provider's groups whose members get
	// that role. Only people with a role are added at their first sign-in.
	Approvers []string `json:"approvers,omitempty"`
	Auditors  []string `json:"auditors,omitempty"`
	Admins    []string `json:"admins,omitempty"`
	// Groups and Teams map the provider's groups to Fermata's groups and teams.
	Groups map[string]string `json:"groups,omitempty"`
	Teams  map[string]string `json:"teams,omitempty"`
	// TrustEmail accepts addresses from a provider that sends no email_verified.
	TrustEmail bool `json:"trust_email,omitzero"`
}

// UsesGroups reports whether anything about a person depends on their groups at the provider.
func (o *OIDC) UsesGroups() bool {
	return len(o.Approvers)+len(o.Auditors)+len(o.Admins)+len(o.Groups)+len(o.Teams) > 0
}

// Origin returns PublicURL as a browser writes it, or "" if there is none.
func (w Web) Origin() string {
	u, err := url.Parse(strings.ToLower(w.PublicURL))
	if err != nil || u.Host == "" {
		return ""
	}
	usual := ":443"
	if u.Scheme == "http" {
		usual = ":80"
	}
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, usual)
}

func (w Web) validate() error {
	if w.PublicURL != "" && !unresolved(w.PublicURL) {
		u, err := url.Parse(w.PublicURL)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
			u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
			return wire.FieldErrorf("/public_url", "must be a scheme and a host with no path, such as https://fermata.example.com")
		}
	}
	if t := w.TLS; t != nil {
		if t.CertFile == "" || t.KeyFile == "" {
			return wire.FieldErrorf("/tls", "needs cert_file and key_file")
		}
		if !strings.HasPrefix(w.Origin(), "https:") && !unresolved(w.PublicURL) {
			return wire.FieldErrorf("/tls", "needs a public_url that starts with https:// and has the certificate's name")
		}
	}
	if o := w.OIDC; o != nil {
		if o.Issuer == "" || o.ClientID == "" {
			return wire.FieldErrorf("/oidc", "needs issuer and client_id")
		}
		if !unresolved(o.Issuer) && !isSecure(o.Issuer) {
			return wire.FieldErrorf("/oidc/issuer", "must start with https://, unless it is on this machine")
		}
	}
	return nil
}

// unresolved reports whether s is a reference that had no value, which
// [File.Unresolved] reports in its own words.
func unresolved(s string) bool { return strings.Contains(s, "${") }

// isSecure reports whether what comes from an address cannot be changed on the way.
func isSecure(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" && u.Host != "" ||
		u.Scheme == "http" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()))
}
