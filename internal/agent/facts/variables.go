package facts

import (
	"net/url"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

const maxValue = 1024

// variable returns the value of a variable in the agent's environment, or none
// if it is not set. There is no answer for a secret, and of a URL only the host is told.
func (l *looker) variable(name string) ([]string, bool) {
	if word.SecretVariable(name) {
		return nil, false
	}
	for _, pair := range slices.Backward(l.Environ) {
		value, ok := strings.CutPrefix(pair, name+"=")
		if !ok {
			continue
		}
		if scheme, _, isURL := strings.Cut(value, "://"); isURL {
			host := hostOf(value)
			return []string{scheme + "://" + host}, host != "" && !strings.ContainsAny(scheme, " =")
		}
		return []string{plainText(value)}, len(value) <= maxValue && l.withoutSecrets(pair) == pair
	}
	return nil, true
}

// hostOf returns the host that a URL or a connection string names.
func hostOf(value string) string {
	if _, rest, isURL := strings.Cut(value, "://"); isURL {
		// Passwords are often pasted in unescaped, so all up to the last @ goes first.
		rest = rest[strings.LastIndexByte(rest, '@')+1:]
		rest = rest[:strings.IndexAny(rest+"/", "/?;, ")]
		if u, err := url.Parse("//" + rest); err == nil {
			return u.Hostname()
		}
		return ""
	}
	for field := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ';' || r == ' ' }) {
		if key, host, _ := strings.Cut(field, "="); word.List("host server").Has(strings.ToLower(key)) {
			return host
		}
	}
	return ""
}

// assignments returns the NAME=value pairs of a file such as .env.
func assignments(text string) []string {
	var pairs []string
	for line := range strings.Lines(plainText(text)) {
		name, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); !ok || strings.ContainsAny(name, "# ") {
			continue
		}
		if value != "" && (value[0] == '"' || value[0] == '\'') {
			value, _, _ = strings.Cut(value[1:], value[:1])
		} else {
			value, _, _ = strings.Cut(value, " #")
		}
		pairs = append(pairs, name+"="+strings.TrimSpace(value))
	}
	return pairs
}

// expand fills in earlier values, as in postgres://${HOST}/app. It leaves a value as it is if that would add more
// than maxValue bytes, since a few lines that repeat each other could otherwise fill the memory.
func expand(value string, earlier map[string]string) string {
	var expanded strings.Builder
	for i, part := range strings.Split(value, "${") {
		name, rest, closed := strings.Cut(part, "}")
		if text, known := earlier[name]; i > 0 && closed && known {
			part = text + rest
		} else if i > 0 {
			part = "${" + part
		}
		if expanded.WriteString(part); expanded.Len() > len(value)+maxValue {
			return value
		}
	}
	return expanded.String()
}

// databases returns the database hosts that a file of variables names, or the
// agent's environment if file is empty. Nothing else of the file is told.
func (l *looker) databases(file string) (kind approval.EntryType, hosts []string, ok bool) {
	pairs := l.Environ
	if file != "" {
		if kind = entryType(file); kind != approval.EntryFile {
			return kind, nil, true
		}
		text, ok := readText(file, maxTextBytes)
		if !ok {
			return kind, nil, false
		}
		pairs = assignments(text)
	}
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = expand(value, values)
	}
	for name := range strings.FieldsSeq(string(risk.DatabaseVariables)) {
		value, set := values[name]
		host := hostOf(value)
		if strings.HasSuffix(name, "HOST") && !strings.ContainsAny(value, "@/ ") {
			host, _, _ = strings.Cut(value, ":")
		}
		if set && len(host) < 256 {
			hosts = append(hosts, name+"="+host) // empty for a local file or socket
		}
	}
	return kind, hosts, true
}

// knownSecrets returns the values that the environment or the project's .env
// holds under a secret's name, longest first.
func (l *looker) knownSecrets() []string {
	if l.secrets != nil {
		return l.secrets
	}
	l.secrets = []string{}
	text, _ := readText(l.places.Root+"/.env", maxTextBytes) // most projects have none
	for _, pair := range slices.Concat(l.Environ, assignments(text)) {
		name, value, _ := strings.Cut(pair, "=")
		// Masking a plain word, such as the password "postgres", would also hide commands and paths.
		if word.SecretVariable(name) && len(value) >= 8 && strings.ContainsAny(value, "0123456789") &&
			!strings.ContainsAny(value, " \n/") && value != redact.Mask && len(l.secrets) < 256 {
			l.secrets = append(l.secrets, value)
		}
	}
	slices.SortFunc(l.secrets, func(a, b string) int { return len(b) - len(a) })
	return l.secrets
}
