package risk

import (
	"cmp"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// An address is a URL, read as leniently as HTTP clients do. It may hold gaps.
type address struct{ scheme, host, port, path, query string }

func parseAddress(raw string) address {
	var a address
	raw, _, _ = strings.Cut(strings.TrimSpace(raw), "#")
	raw, a.query, _ = strings.Cut(raw, "?")
	if scheme, rest, ok := strings.Cut(raw, "://"); ok {
		a.scheme, raw = strings.ToLower(scheme), rest
	}
	a.host, a.path, _ = strings.Cut(strings.ReplaceAll(raw, `\`, "/"), "/")
	a.host = a.host[strings.LastIndexByte(a.host, '@')+1:]
	if i := strings.LastIndexByte(a.host, ':'); i > strings.LastIndexByte(a.host, ']') {
		a.host, a.port = a.host[:i], strings.TrimLeft(a.host[i+1:], "0")
	}
	if a.host = strings.Trim(a.host, "[]."); word.Known(a.host) {
		a.host = strings.ToLower(a.host)
	}
	if a.port == "" && a.scheme == "https" {
		a.port = "443"
	}
	if decoded, err := url.PathUnescape(a.path); err == nil {
		a.path = decoded
	}
	a.port, a.path = cmp.Or(a.port, "80"), path.Clean("/"+a.path)
	return a
}

// String leaves out the user and the query, where secrets travel.
func (a address) String() string {
	host := cmp.Or(a.host, "localhost")
	if a.port != "80" && a.port != "443" {
		host += ":" + a.port
	}
	return host + strings.TrimSuffix(a.path, "/")
}

// local reports whether the host is this machine, in any spelling.
func (a address) local() bool {
	if ip, err := netip.ParseAddr(a.host); err == nil {
		return ip.Unmap().IsLoopback() || ip.IsUnspecified()
	}
	// Resolvers also take 127.1, 0x7f000001 and 2130706433.
	first, rest, dotted := strings.Cut(a.host, ".")
	if n, err := strconv.ParseUint(first, 0, 32); err == nil && strings.Trim(rest, "0123456789.") == "" {
		return n == 0 || dotted && n == 127 || !dotted && n>>24 == 127
	}
	return a.host == "" || word.List("localhost *.localhost localhost.localdomain ip6-localhost host.docker.internal").Matches(a.host)
}

const (
	defaultPort = "7420"
	// decidingRoutes give a Fermata server away at any address.
	decidingRoutes word.List = "*/v1/requests/*/decision */v1/requests/*/hand-over */v1/requests/*/reopen */v1/reviews/*/decisions */v1/executions/*/approve"
	// personRoutes do so where the address is local or unknown.
	personRoutes word.List = "/v1/decisions /v1/principals* /v1/grants* /v1/dead-letters /v1/executions/*/resume /v1/resume /v1/prune"
	agentRoutes  word.List = "/healthz /readyz /metrics /openapi.json /v1/requests /v1/requests/* /v1/reviews /v1/reviews/* /v1/events /targets/*"

	paymentHosts word.List = "*stripe.com *paypal.com *adyen.com *braintreegateway.com *squareup.com *wise.com *coinbase.com " +
		"*plaid.com *gocardless.com *mollie.com *razorpay.com *paddle.com *alipay.com *mch.weixin.qq.com *binance.com"
	// queryRoutes take a question in the body of a POST.
	queryRoutes  word.List = "*/_search */_msearch */_count */_mget */api/v1/query */api/v1/query_range"
	secretRoutes word.List = "*/security-credentials* */service-accounts/*/token */identity/oauth2/token /v1/secret/* /v1/kv/*"
)

// isGate reports whether a is an address of Fermata itself.
func (s *state) isGate(a address) bool {
	return a.port == defaultPort && (a.local() || !word.Known(a.host)) ||
		slices.Contains(word.Variables(a.host), "FERMATA_URL") ||
		slices.ContainsFunc(s.addresses, func(own address) bool {
			return own.port == a.port && (own.host == a.host || own.local() && a.local())
		})
}

// request judges an HTTP request.
func (s *state) request(method, rawURL, body string) {
	a := parseAddress(rawURL)
	if a.scheme == "file" {
		s.readFile(a.path)
		return
	}
	defer func(env approval.Environment) { s.env = env }(s.env)
	s.name(a.host)
	s.distinguish(method, rawURL, body)

	method = strings.ToUpper(method)
	target, route := a.String(), strings.ToLower(a.path)
	safe := word.List("GET HEAD OPTIONS").Has(method)
	words := word.Split(a.path)
	deletes := method == "DELETE" || deleteVerbs.HasAny(words)
	local := a.local() && s.call.Target == "" // a target is no code under test, even if it runs beside the gate
	switch {
	case decidingRoutes.Matches(route), !word.Known(a.host) && personRoutes.Matches(route),
		s.isGate(a) && (!agentRoutes.Matches(route) || !safe && !word.Known(path.Base(route))):
		s.forbid("effect.gate_api", target)
	case secretRoutes.Matches(route):
		s.add(discloses, "effect.read_secret", target)
	case safe && !a.local() && !s.internal(a) && (holdsSecret(rawURL) || holdsSecret(body)):
		s.add(discloses, "effect.send_secret", target)
	case safe, method == "POST" && (queryRoutes.Matches(route) || asksGraphQL(route, body)):
		s.add(reads, "effect.fetch", target)
	case local && startsLikeSQL(body):
		s.query(body, database{})
	case local && s.host == "" && emptiesCollection(method, a, body):
		s.add(destroys, "effect.http_delete", target, method, target)
	case local && s.host == "" && (!dataPorts.Has(a.port) && (!deletes || !storePorts.Has(a.port)) || word.Match("/*/_doc/*", route) && !place.Wild(route)):
		s.add(calls, "effect.http_local", target, method, target)
	case paymentHosts.Matches(a.host), moneyNouns.HasAny(words), moneyVerbs.HasAny(words):
		s.add(pays, "effect.http_money", target, method, target)
	case deletes:
		s.add(destroys, "effect.http_delete", target, method, target)
	case word.Known(method) && (s.internal(a) || local):
		s.add(creates, "effect.http_internal", target, method, target)
	case method == "POST" && word.Match("api.github.com/repos/*/pulls", target):
		s.add(creates, "effect.pull_request", target)
	default:
		s.add(sends, "effect.http_send", target, method, target)
	}
}

// A server on this machine mostly runs the code under test. These keep data instead.
const (
	// dataPorts are those of Elasticsearch, CouchDB, etcd, Consul, Docker and Kubernetes.
	dataPorts word.List = "9200 5984 2379 8500 2375 2376 6443"
	// storePorts count only for deleting: Qdrant, Meilisearch, Typesense, Solr, InfluxDB, Neo4j, RabbitMQ and Ollama.
	storePorts word.List = "6333 7700 8108 8983 8086 7474 15672 11434"
)

// emptiesCollection reports whether a request deletes all of something, as DELETE
// /api/users and POST /admin/reset do, and DELETE /api/users/7 does not.
func emptiesCollection(method string, a address, body string) bool {
	last, before := word.Split(path.Base(a.path)), path.Base(path.Dir(a.path))
	const groups word.List = "/ api v1 v2 v3 admin db database data"
	switch {
	case storePorts.Has(a.port) && strings.Contains(body, "delete") && strings.Contains(body, "*:*"): // Solr
		return true
	case len(last) == 0 || a.query != "":
		return false
	case slices.Contains(last, "all"):
		return method == "DELETE" || deleteVerbs.HasAny(last) || word.List("clear reset").HasAny(last)
	case method == "DELETE":
		name := last[len(last)-1]
		return groups.Has(before) && body == "" && strings.HasSuffix(name, "s") && !word.List("sessions caches tokens").Has(name)
	}
	return groups.Has(before) && word.List("reset wipe purge truncate nuke").Has(last[0]) && (len(last) == 1 || dataNouns.HasAny(last))
}

func (s *state) internal(a address) bool {
	return word.Known(a.host) && (s.internalHosts.match(a.host) || s.internalHosts.match(a.host+":"+a.port))
}

func asksGraphQL(route, body string) bool {
	return strings.HasSuffix(route, "/graphql") && word.Known(body) && strings.Contains(body, "query") &&
		!strings.Contains(body, "mutation") && !strings.Contains(body, `\u`)
}
