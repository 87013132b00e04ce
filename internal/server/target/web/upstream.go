package web

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/target"
)

// An upstream is an HTTP target, split into what may be shown and what may not.
type upstream struct {
	name string
	// base is the URL without its user and its query, and with no slash at the end. In shown,
	// which calls are written with, each part of the path that looks like a key is hidden.
	base, shown string
	query       url.Values
	headers     http.Header
	secrets     secrets
}

// hiddenPart stands for a part of the base URL's path that looks like a key.
const hiddenPart = "(hidden)"

func newUpstream(t *target.Target) upstream {
	u, _ := url.Parse(t.HTTP) // the settings were checked
	up := upstream{name: t.Name, query: u.Query(), headers: http.Header{}}
	if u.User != nil {
		password, _ := u.User.Password()
		up.headers.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for name, value := range t.Headers {
		up.headers.Set(name, value)
	}
	for _, named := range []map[string][]string{up.headers, up.query} {
		for name, values := range named {
			for _, value := range values {
				up.secrets.addIfSecret(name, value)
			}
		}
	}
	origin, path := u.Scheme+"://"+u.Host, strings.TrimRight(u.EscapedPath(), "/")
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if looksLikeKey(part) {
			up.secrets.add(part)
			parts[i] = hiddenPart
		}
	}
	up.base, up.shown = origin+path, origin+strings.Join(parts, "/")
	return up
}

// shownURL returns the URL that a call has for a path below the base URL, which is empty or starts with a slash.
func (up upstream) shownURL(path, query string) (string, error) {
	path, query = unescapePlain(path), unescapePlain(query)
	if !staysBelow(path) {
		return "", approval.ErrInvalid.Errorf("the path must stay below the target's base URL: it may have no . or .. part, no // and no control character, however they are encoded")
	}
	given, err := url.ParseQuery(query)
	if err != nil || strings.ContainsFunc(query, func(r rune) bool { return r <= ' ' || r == '#' || r == utf8.RuneError }) {
		return "", approval.ErrInvalid.Errorf("the query is not well formed; percent-encode any ; # or %% in it")
	}
	for name := range up.query {
		if given.Has(name) {
			return "", approval.ErrInvalid.Errorf("the gate sets the query parameter %.100q itself", name)
		}
	}
	if query != "" {
		query = "?" + query
	}
	return up.shown + path + query, nil
}

// realURL returns where to send a call's URL. It checks that again, since a person may have edited it or the settings may have changed.
func (up upstream) realURL(shown string) (string, error) {
	rest, below := strings.CutPrefix(shown, up.shown)
	path, query, _ := strings.Cut(rest, "?")
	if !below {
		return "", approval.ErrInvalid.Errorf("the URL is not below %s", up.shown)
	} else if _, err := up.shownURL(path, query); err != nil {
		return "", err
	}
	if query = strings.Trim(query+"&"+up.query.Encode(), "&"); query != "" {
		query = "?" + query
	}
	return up.base + path + query, nil
}

// doorPath returns the door's path for a URL that the target gave in its answer to a request for from, if that is below the base URL.
func (up upstream) doorPath(from *url.URL, reference string) (string, bool) {
	to, err := from.Parse(reference)
	if err != nil {
		return "", false
	}
	path, below := strings.CutPrefix(to.Scheme+"://"+to.Host+to.EscapedPath(), up.base)
	if query := to.Query(); len(up.query) > 0 {
		for name := range up.query {
			query.Del(name)
		}
		to.RawQuery = query.Encode()
	}
	return strings.TrimSuffix(Prefix+up.name+path+"?"+to.RawQuery, "?"), below && staysBelow(path)
}

// escapes finds %2e, and IIS's %u002e.
var escapes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%([0-9a-fA-F]{2}|[uU][0-9a-fA-F]{4})`) })

// unescapePlain decodes the letters, digits and marks that never need encoding, so that analysis,
// rules and people see /refunds and not /%72efunds. To a server the two are the same.
func unescapePlain(s string) string {
	return escapes().ReplaceAllStringFunc(s, func(escape string) string {
		if c, err := url.PathUnescape(escape); err == nil && url.QueryEscape(c) == c {
			return c
		}
		return escape
	})
}

// staysBelow reports whether a path stays below its base on any server. Servers differ in how often they
// decode, and in whether \ is a slash, ; ends a part, or a full-width dot is a dot. So it tries all of those.
func staysBelow(path string) bool {
	const maxDecodings = 4
	if path != "" && path[0] != '/' || strings.Contains(path, "//") || strings.Contains(path, "#") {
		return false
	}
	for range maxDecodings {
		path = norm.NFKC.String(escapes().ReplaceAllStringFunc(path, func(escape string) string {
			code, _ := strconv.ParseUint(strings.TrimLeft(escape, "%uU"), 16, 16)
			if len(escape) == len("%2e") {
				return string([]byte{byte(code)})
			}
			return string(rune(code))
		}))
	}
	if escapes().MatchString(path) || !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return false
	}
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(`/\;?#`, r) }) {
		if strings.Trim(part, ". ") == "" {
			return false
		}
	}
	return true
}
