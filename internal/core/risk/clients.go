package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// payload judges the file that an HTTP client is told to send, and returns what it sends.
func (r run) payload(value string) string {
	name, ok := strings.CutPrefix(value, "@")
	for _, marker := range []string{"=@", "=<"} {
		if _, after, found := strings.Cut(value, marker); found && !ok && !strings.ContainsAny(value, " {") {
			name, ok = after, true
		}
	}
	switch name, _, _ = strings.Cut(name, ";"); {
	case !ok:
		return value
	case name == "-":
		return r.Stdin
	}
	r.readFile(name)
	return r.content(name)
}

// download notes a file whose content comes from another host.
func (r run) download(name string) {
	if name != "-" {
		r.store(name, word.Gap, replace)
	}
}

func (r run) curl() {
	const data word.List = "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string"
	method := "GET"
	var body strings.Builder
	for _, value := range r.Values(data) {
		body.WriteString(r.payload(value))
		if !r.Has("-G --get") {
			method = "POST"
		}
	}
	for _, name := range r.Values("-T --upload-file") {
		body.WriteString(r.payload("@" + name))
		method = "PUT"
	}
	for _, header := range r.Values("-H --header") {
		if name, value, _ := strings.Cut(r.payload(header), ":"); strings.EqualFold(name, "X-HTTP-Method-Override") {
			method = strings.TrimSpace(value)
		}
	}
	if r.Has("-K --config -Q --quote --connect-to --request-target") {
		r.add(hides, "effect.run_unknown", r.line())
	}
	urls := slices.Concat(r.Rest, r.Values("--url"))
	for _, url := range urls {
		if r.Has("--unix-socket") && strings.Contains(r.Value("--unix-socket"), "docker") {
			url = "localhost:2375" + parseAddress(url).path
		}
		if !r.walker.Spend(body.Len()) {
			return
		}
		r.request(cmp.Or(r.Value("-X --request"), method), url, body.String())
		if r.Has("-O --remote-name*") {
			r.download(path.Join(r.Value("--output-dir"), path.Base(parseAddress(url).path)))
		}
	}
	for _, name := range r.Values("-o --output") {
		r.download(name)
	}
	if len(urls) == 0 {
		r.add(reads, "effect.verb_read", r.line())
	}
}

func (r run) wget() {
	method, body := "GET", r.Value("--post-data --body-data")
	if name := r.Value("--post-file --body-file"); name != "" {
		body = r.payload("@" + name)
	}
	if r.Has("--post-* --body-*") {
		method = "POST"
	}
	for _, url := range r.Rest {
		if !r.walker.Spend(len(body)) {
			return
		}
		r.request(cmp.Or(r.Value("--method"), method), url, body)
		if !r.Has("--spider") {
			r.download(cmp.Or(r.Value("-O --output-document"), path.Join(r.Value("-P --directory-prefix"), "./"+path.Base(parseAddress(url).path))))
		}
	}
	r.add(reads, "effect.verb_read", r.line())
}

func (r run) httpie() {
	args, method := r.Rest, ""
	if len(args) > 1 && word.List("GET HEAD OPTIONS POST PUT PATCH DELETE").Has(strings.ToUpper(args[0])) {
		method, args = args[0], args[1:]
	}
	if len(args) == 0 || r.Rehearses() {
		r.add(reads, "effect.rehearse", r.line())
		return
	}
	body := []string{r.Stdin, r.Value("--raw")}
	for _, item := range args[1:] {
		// name==value is a query and name:value a header; all else is data.
		if i := strings.IndexAny(item, ":=@"); i < 0 || item[i] == '@' {
			body = append(body, r.payload(item[max(i, 0):]))
		} else if item[i] == '=' && !strings.HasPrefix(item[i:], "==") || strings.HasPrefix(item[i:], ":=") {
			body = append(body, r.payload(item))
		}
	}
	sent := strings.Join(body, "")
	if method == "" && sent != "" {
		method = "POST"
	}
	r.request(cmp.Or(method, "GET"), args[0], sent)
}

// connect judges a raw connection, such as nc makes.
func (r run) connect() {
	a := parseAddress(strings.Join(r.Rest[:min(2, len(r.Rest))], ":"))
	switch {
	case r.isGate(a):
		r.forbid("effect.gate_api", a.String())
	case r.Has("-l"), a.local() && a.port != "6379":
		r.add(calls, "effect.send_data", a.String())
	default:
		r.add(sends, "effect.send_data", a.String())
	}
}

// forgeAPI judges gh api and its kind.
func (r run) forgeAPI() {
	method, body := "GET", ""
	if fields := r.Values("-f -F --field --raw-field --input"); len(fields) > 0 {
		for i, field := range fields {
			fields[i] = r.payload(field)
		}
		method, body = "POST", strings.Join(fields, "&")
	}
	route := firstOf(r.Rest)
	if !strings.Contains(route, "://") {
		route = "https://api.github.com/" + strings.TrimPrefix(route, "/")
	}
	r.request(cmp.Or(r.Value("-X --method"), method), route, body)
}
