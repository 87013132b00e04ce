package chat

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/fermata-gate/fermata/internal/server/store"
)

// A verb is what a message asks for.
type verb uint8

const (
	notACommand verb = iota // ordinary conversation, which gets no answer
	yes
	no
	list
	signIn
	link
	test
	help
)

// parse reads a message as people type it: in any case, with full-width
// characters, stray spaces and a leading mention. Rest keeps its spelling.
func parse(text string) (v verb, rest string) {
	text = withoutMentions(strings.TrimSpace(text))
	rest = strings.TrimLeftFunc(text, func(r rune) bool { return toASCII(r) == '~' || toASCII(r) == '/' || unicode.IsSpace(r) })
	mark := strings.Join(strings.Fields(strings.Map(toASCII, text[:len(text)-len(rest)])), "")
	word, rest := firstWord(rest)
	if mark != "~~" && mark != "/" {
		return helpIf(mark == "" && meansToDecide(word, rest)), ""
	}
	if mark == "/" { // Telegram writes /approvals@the_bot
		word, _, _ = strings.Cut(word, "@")
	}
	// Chinese needs no space before its reason.
	if tail, ok := strings.CutPrefix(word, "n"); ok && tail != "" && (tail[0] > unicode.MaxASCII || tail[0] == ',' || tail[0] == ':') {
		word, rest = "n", strings.TrimSpace(strings.TrimLeft(tail, ",:")+" "+rest)
	}
	switch word {
	case "y", "yes":
		v = yes
	case "n", "no":
		v = no
	case "approvals":
		return list, rest
	case "login":
		return signIn, rest
	case "link", "start":
		return link, rest
	case "test":
		return test, rest
	case "help":
		return help, rest
	}
	if mark != "~~" || v == notACommand {
		return helpIf(v != notACommand || meansToDecide(word, "")), ""
	}
	return v, rest
}

func helpIf(needed bool) verb {
	if needed {
		return help
	}
	return notACommand
}

// meansToDecide reports whether a message is a decision in words that do not count, alone or with a code.
// Its sender is told how to decide, and does not wait for an answer that never comes.
func meansToDecide(word, rest string) bool {
	word = strings.TrimRight(word, ".!。")
	_, coded := parseCode(strings.ToLower(rest))
	return (rest == "" || coded) && slices.Contains([]string{"approve", "approved", "reject", "deny", "同意", "批准", "通过", "拒绝", "不同意"}, word)
}

// withoutMentions removes the mentions that a message starts with. Most services send a name as plain text,
// spaces included. A further word is taken for part of it only if it is capitalised, or if the name ends in the
// special space that Chinese messengers put there. So "@Fermata do not ~~y" decides nothing.
func withoutMentions(text string) string {
	for strings.HasPrefix(text, "@") || strings.HasPrefix(text, "<@") {
		text = strings.TrimSpace(text[len(mention().FindString(text)):])
	}
	return text
}

var mention = sync.OnceValue(func() *regexp.Regexp {
	const letter = `[^\s\p{Z}~～〜˜]`
	return regexp.MustCompile(`^(@[^@~～〜˜\n\x{2005}]{1,40}\x{2005}|@` + letter + `*( [\p{Lu}\d]` + letter + `*){0,3}|<@` + letter + `*)`)
})

// firstWord splits off a word, in lower case and ASCII where it has such a form.
func firstWord(s string) (word, rest string) {
	end := strings.IndexFunc(s+" ", unicode.IsSpace)
	return strings.ToLower(strings.Map(toASCII, s[:end])), strings.TrimSpace(s[end:])
}

// toASCII maps the full-width characters of Chinese keyboards to their usual forms.
func toASCII(r rune) rune {
	switch {
	case r >= '！' && r <= '～':
		return r - '！' + '!'
	case r == '〜' || r == '˜':
		return '~'
	}
	return r
}

// A target is one revision of a request, whose id may be shortened.
type target struct {
	id       string
	revision int
}

// parseCode reads what [card.Code] wrote, or at least four characters of it.
func parseCode(word string) (t target, ok bool) {
	id, revision, named := strings.Cut(word, ".")
	if t = (target{id, 1}); named {
		t.revision, _ = strconv.Atoi(revision)
	}
	return t, t.revision > 0 && len(id) >= 4 && len(id) <= store.IDLength && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") == ""
}
