package web

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// secrets are a target's credentials, in the spellings in which it might send them back, as
// in "invalid key sk_…". They are overwritten with as many asterisks, so lengths stay true.
type secrets [][]byte

// addIfSecret adds the value of a header or query parameter of the settings, unless it is plain, like a version.
func (s *secrets) addIfSecret(name, value string) {
	const names word.List = "*auth* *key* *token* *secret* *pass* *cookie* *sig* *credential* *session* code"
	scheme, rest, _ := strings.Cut(value, " ")
	if decoded, err := base64.StdEncoding.DecodeString(rest); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(decoded), ":")
		if s.add(password); password == "" || looksLikeKey(user) {
			s.add(user)
		}
	}
	named := names.Matches(strings.ToLower(name))
	// The parts of "Bearer KEY" and "a=KEY; b=KEY" may come back alone.
	parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` ,;="`, r) })
	for i, part := range parts {
		if named && i == len(parts)-1 || looksLikeKey(part) {
			s.add(part)
		}
	}
	if !named {
		return
	}
	for pair := range strings.SplitSeq(value, ";") {
		// A plain word, as in org=default, would be hidden all through the data.
		key, assigned, _ := strings.Cut(pair, "=")
		if names.Matches(strings.ToLower(strings.TrimSpace(key))) || strings.ContainsAny(assigned, "0123456789") {
			s.add(assigned)
		}
	}
	// The key itself may have separators in it.
	if word.List("bearer basic token").Has(strings.ToLower(scheme)) {
		value = rest
	}
	s.add(value)
}

// looksLikeKey reports whether text is long, and has both letters and digits or letters of both cases.
func looksLikeKey(text string) bool {
	lower, upper := strings.ToLower(text), strings.ToUpper(text)
	return len(text) >= 16 && (lower != upper && strings.ContainsAny(text, "0123456789") || text != lower && text != upper)
}

func (s *secrets) add(secret string) {
	const shortest = 6 // anything shorter recurs by chance, and hiding it would damage the data
	if len(secret) < shortest {
		return
	}
	for _, spelling := range slices.Compact([]string{secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`)}) {
		*s = append(*s, []byte(spelling))
	}
	slices.SortStableFunc(*s, func(a, b []byte) int { return len(b) - len(a) }) // one may hold another
}

func (s secrets) hide(data []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(data, secret) {
			data = bytes.ReplaceAll(data, secret, bytes.Repeat([]byte("*"), len(secret)))
		}
	}
	return data
}

func (s secrets) hideText(text string) string { return string(s.hide([]byte(text))) }

// unfinished returns how many bytes at the end of data could be the start of a secret.
func (s secrets) unfinished(data []byte) (longest int) {
	for _, secret := range s {
		for n := min(len(secret)-1, len(data)); n > longest; n-- {
			if bytes.HasSuffix(data, secret[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// stream passes on what it reads, without the secrets. It holds back only what could be the start of one, so events are not delayed.
func (s secrets) stream(write func([]byte) error, from io.Reader) error {
	var held []byte
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		data := s.hide(append(held, buffer[:n]...))
		ready := len(data)
		if err != io.EOF {
			ready -= s.unfinished(data)
		}
		if err := write(data[:ready]); err != nil {
			return err
		}
		if held = append(held[:0], data[ready:]...); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}
