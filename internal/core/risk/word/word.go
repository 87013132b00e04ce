// Package word is the vocabulary that the analysers share: lists of words, the
// words inside a name, and text of which only a part is known.
package word

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A List holds words between single spaces. Being a string, it can be a
// constant and costs nothing at start-up.
type List string

// UnmarshalJSON reads words as people write them in settings: a list, or one
// string with any spacing.
func (l *List) UnmarshalJSON(data []byte) error {
	words := make([]string, 1)
	if wire.Unmarshal(data, &words[0]) != nil && wire.Unmarshal(data, &words) != nil {
		return errors.New("must be words between spaces, or a list of them")
	}
	*l = List(strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	return nil
}

// Has reports whether w is in the list.
func (l List) Has(w string) bool {
	if w == "" || len(w) > len(l) || strings.IndexByte(w, ' ') >= 0 {
		return false
	}
	for from := 0; ; {
		i := strings.Index(string(l[from:]), w)
		if i < 0 {
			return false
		}
		start, end := from+i, from+i+len(w)
		if (start == 0 || l[start-1] == ' ') && (end == len(l) || l[end] == ' ') {
			return true
		}
		from = end
	}
}

// HasAny reports whether one of words is in the list.
func (l List) HasAny(words []string) bool { return slices.ContainsFunc(words, l.Has) }

// Matches reports whether s fits one of the list's words, read as patterns.
func (l List) Matches(s string) bool {
	for pattern := range strings.SplitSeq(string(l), " ") {
		if pattern != "" && Match(pattern, s) {
			return true
		}
	}
	return false
}

// Match reports whether s fits pattern, in which * stands for any text.
func Match(pattern, s string) bool {
	if pattern != "" && s != "" && pattern[0] != s[0] && pattern[0] != '*' {
		return false // the usual case, since lists of patterns are searched in order
	}
	head, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == s
	}
	s, ok := strings.CutPrefix(s, head)
	for ok {
		if head, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(s, head)
		}
		_, s, ok = strings.Cut(s, head)
	}
	return false
}

// Split returns the words of a name in lower case: sendEmail, DROP_TABLE and
// db.prod2.example have two, two and three. Digits only separate words.
func Split(name string) []string {
	var words []string
	start, afterLower := -1, false
	for i, r := range name + " " {
		letter := unicode.IsLetter(r)
		if start >= 0 && (!letter || afterLower && unicode.IsUpper(r)) {
			words = append(words, strings.ToLower(name[start:i]))
			start = -1
		}
		if letter && start < 0 {
			start = i
		}
		afterLower = unicode.IsLower(r)
	}
	return words
}

// SecretVariable reports whether a variable's name says that it holds a credential.
func SecretVariable(name string) bool {
	const (
		secret  List = "token secret secrets password passwd pass passphrase pgpassword credentials apikey pat"
		keyKind List = "api access private secret signing encryption master auth license deploy ssh service stripe openai"
		about   List = "file path dir url uri name id count len length limit ttl type region arn header"
	)
	words := Split(name)
	if len(words) == 0 || about.Has(words[len(words)-1]) || name == "PASS" || name == "pass" {
		return false
	}
	return secret.HasAny(words) || words[len(words)-1] == "key" && keyKind.HasAny(words)
}
