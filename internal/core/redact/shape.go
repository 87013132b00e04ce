package redact

import "strings"

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool { return isLower(c) || isUpper(c) || isDigit(c) }
func isIdent(c byte) bool { return isAlnum(c) || c == '_' }
func isWord(c byte) bool  { return isIdent(c) || c == '-' }
func isBlank(c byte) bool { return c == ' ' || c == '\t' }
func isSpace(c byte) bool { return isBlank(c) || c == '\n' || c == '\r' }
func isQuote(c byte) bool { return c == '"' || c == '\'' }

func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }

// isInert reports whether c, inside a word, means nothing to a shell or to SQL.
func isInert(c byte) bool { return isWord(c) || strings.IndexByte("+/.~%@:^!", c) >= 0 }

func has(s string, class func(byte) bool) bool {
	for i := range len(s) {
		if class(s[i]) {
			return true
		}
	}
	return false
}

// random reports whether s looks generated: it is long, and changes between
// lower case, upper case and digits more often than names and paths do.
func random(s string) bool {
	if len(s) < 16 || strings.Contains(s, "..") {
		return false
	}
	changes := 0
	for i := 1; i < len(s); i++ {
		a, b := s[i-1], s[i]
		if isAlnum(a) && isAlnum(b) && (isLower(a) != isLower(b) || isDigit(a) != isDigit(b)) {
			changes++
		}
	}
	if s[0] == '/' {
		return changes*5 >= len(s)*2
	}
	return changes*4 >= len(s)
}

// pathLike reports whether s could name a file outside the current folder.
func pathLike(s string) bool {
	return s[0] == '~' || s[0] == '.' || strings.Contains(s, "/") && !random(s)
}

// A shape is a kind of token that its issuer marks with a prefix.
type shape struct {
	prefix string
	run    int  // the least length of its longest run of letters and digits
	dotted bool // whether it has parts joined by dots
}

var shapes = [...]shape{
	{"fmt_", 26, false},
	{"ghp_", 16, false}, {"gho_", 16, false}, {"ghu_", 16, false}, {"ghs_", 16, false}, {"ghr_", 16, false},
	{"github_pat_", 16, false}, {"glpat-", 10, true}, {"glrt-", 10, true}, {"glsa_", 20, false},
	{"sk-ant-", 8, false}, {"sk-proj-", 8, false}, {"sk-", 20, false}, {"gsk_", 30, false}, {"xai-", 30, false},
	{"sk_live_", 8, false}, {"sk_test_", 8, false}, {"rk_live_", 8, false}, {"rk_test_", 8, false}, {"whsec_", 16, false},
	{"xoxb-", 8, false}, {"xoxp-", 8, false}, {"xoxa-", 8, false}, {"xoxs-", 8, false}, {"xapp-", 10, false},
	{"AKIA", 16, false}, {"ASIA", 16, false}, {"LTAI", 12, false}, {"AKID", 28, false},
	{"AIza", 12, false}, {"GOCSPX-", 12, false}, {"ya29.", 16, true},
	{"npm_", 30, false}, {"pypi-", 30, false}, {"hf_", 30, false}, {"dckr_pat_", 12, false},
	{"dop_v1_", 30, false}, {"shpat_", 30, false}, {"lin_api_", 30, false}, {"sbp_", 30, false},
	{"hvs.", 16, false}, {"SG.", 16, true}, {"eyJ", 12, true}, {"AGE-SECRET-KEY-", 30, false},
}

// startsShape rules out most words by the low bits of their first two bytes.
var startsShape = func() (table [128][32]bool) {
	for _, sh := range shapes {
		table[sh.prefix[0]][sh.prefix[1]&0x1f] = true
	}
	return table
}()

// tokenLength returns the length of the token that s starts with, or 0, and
// how far it had to read.
func tokenLength(s string) (n, read int) {
	if len(s) < 14 || !startsShape[s[0]&0x7f][s[1]&0x1f] {
		return 0, 0
	}
	for i := range shapes {
		sh := &shapes[i]
		if sh.prefix[0] != s[0] || !strings.HasPrefix(s, sh.prefix) {
			continue
		}
		end, run, longest := len(sh.prefix), 0, 0
		for ; end < len(s); end++ {
			if c := s[end]; isAlnum(c) {
				run++
				longest = max(longest, run)
			} else if isWord(c) || c == '.' && sh.dotted && end+1 < len(s) && isWord(s[end+1]) {
				run = 0
			} else {
				break
			}
		}
		// Without its dots, "eyJ…" is any JSON in base64, and no signed token.
		if longest < sh.run || sh.prefix == "eyJ" && strings.Count(s[:end], ".") < 2 {
			return 0, end
		}
		return end, end
	}
	return 0, 0
}

// A hint is what a name says about its value.
type hint uint8

const (
	ordinary hint = iota
	perhaps       // a secret if it looks generated
	secret
	password
	authorization // a scheme, then a secret
	cookies
)

// endings are the last words of the names that hint at something, without
// separators. The first match counts.
var endings = [...]struct {
	text  string
	hint  hint
	whole bool // it must start a word: "db_pass", but not "bypass"
}{
	{"password", password, false}, {"passwd", password, false}, {"passphrase", password, false},
	{"sshpass", password, true}, {"pass", password, true}, {"pwd", password, true}, {"pw", password, true},
	{"pagetoken", ordinary, false}, {"nexttoken", ordinary, false},
	{"token", secret, false}, {"secret", secret, false}, {"secretstring", secret, false},
	{"apikey", secret, false}, {"accesskey", secret, false}, {"secretkey", secret, false},
	{"privatekey", secret, false}, {"signingkey", secret, false}, {"encryptionkey", secret, false},
	{"masterkey", secret, false}, {"accountkey", secret, false}, {"secretkeybase", secret, false},
	{"authorization", authorization, false}, {"cookie", cookies, false},
	{"key", perhaps, true}, {"auth", perhaps, true}, {"sig", perhaps, true}, {"signature", perhaps, true},
	{"credential", perhaps, false}, {"credentials", perhaps, false}, {"bearer", perhaps, true}, {"pat", perhaps, true},
}

// hintOf reads a variable, flag, header or key in any naming style.
func hintOf(name string) hint {
	if len(name) < 3 {
		return ordinary
	}
	name = withoutQualifier(name[max(0, len(name)-64):]) // one key can stand over any number of values
	last := name[len(name)-1] | 0x20
	for k := range endings {
		e := &endings[k]
		if e.text[len(e.text)-1] != last {
			continue
		}
		i, j := len(name), len(e.text)
		for i > 0 && j > 0 {
			if c := name[i-1]; c|0x20 == e.text[j-1] {
				j--
			} else if c != '_' && c != '-' {
				break
			}
			i--
		}
		if j == 0 && (!e.whole || i == 0 || !isAlnum(name[i-1]) || isLower(name[i-1]) && isUpper(name[i])) {
			return e.hint
		}
	}
	return ordinary
}

// withoutQualifier drops the end of a name if it only tells one secret from
// another, as in DB_PASSWORD_PROD, API_KEY_2 and password1.
func withoutQualifier(name string) string {
	end := len(name)
	for end > 1 && (isDigit(name[end-1]) || name[end-1] == '_' || name[end-1] == '-') {
		end--
	}
	last := end
	for last > 0 && isAlnum(name[last-1]) {
		last--
	}
	if last > 1 && oneOf(name[last:end], "prod", "production", "live", "staging", "dev", "old", "new", "confirmation") {
		end = last - 1
	}
	return name[:end]
}

// placeholder reports whether a value is a keyword or a type, not a secret.
func placeholder(v string) bool {
	return oneOf(v, "true", "false", "null", "none", "undefined", "string", "bytes", "bool", "boolean",
		"number", "await", "self", "this", "text", "required", "optional", "default")
}

func oneOf(s string, words ...string) bool {
	for _, w := range words {
		if len(s) == len(w) && strings.EqualFold(s, w) {
			return true
		}
	}
	return false
}
