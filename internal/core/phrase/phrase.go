// Package phrase holds the sentences that Fermata says to people, in English
// and Simplified Chinese.
//
// Code makes an [approval.Message] from a key and arguments. The message is
// stored as it is and put into the reader's language when shown, so a key,
// once released, keeps its meaning and the order of its arguments.
package phrase

import (
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// A Locale is a language that Fermata speaks.
type Locale string

// The locales. Any other is read as English.
const (
	English Locale = "en"
	Chinese Locale = "zh"
)

// A catalog maps keys to sentences, in which {1} to {9} stand for arguments. An argument that is
// one of Fermata's own words names its kind, as in {1:risk}, and is translated by the console's
// word "risk.VALUE". One that is a whole sentence of Fermata's is {1:text}.
type catalog map[string]sentence

type sentence struct{ en, zh string }

// catalogs has one entry for each file of sentences.
var catalogs = []catalog{
	gateSentences,
	policySentences,
	operationSentences,
	modelSentences,
	impactSentences,
	channelSentences,
	sqlSentences,
	mcpSentences,
	effectSentences,
	undoSentences,
	findingSentences,
	reportSentences,
}

// New returns the message for key. An unknown key stands for itself.
func New(key string, args ...string) approval.Message {
	m := approval.Message{Key: key, Args: args, Text: key}
	m.Text = English.Say(m)
	return m
}

// Say returns m in the locale, or m's own text if its key is unknown.
func (l Locale) Say(m approval.Message) string {
	for _, c := range catalogs {
		if s, ok := c[m.Key]; ok {
			return l.fill(s, m.Args)
		}
	}
	return m.Text
}

// Text returns the sentence for key in the locale.
func (l Locale) Text(key string, args ...string) string {
	return l.Say(approval.Message{Key: key, Args: args, Text: key})
}

// fill replaces the placeholders of a sentence. Arguments are never expanded.
// A plural such as "file(s)" follows the argument before it.
func (l Locale) fill(s sentence, args []string) string {
	template := s.en
	if l == Chinese {
		template = s.zh
	}
	var b strings.Builder
	ending := "s"
	for {
		before, after, found := strings.Cut(template, "{")
		b.WriteString(strings.ReplaceAll(before, "(s)", ending))
		if !found {
			return b.String()
		}
		placeholder, rest, closed := strings.Cut(after, "}")
		number, kind, _ := strings.Cut(placeholder, ":")
		if !closed || len(number) != 1 || number < "1" || number > "9" {
			b.WriteByte('{')
			template = after
			continue
		}
		if i := int(number[0] - '1'); i < len(args) {
			b.WriteString(l.value(kind, args[i]))
			if ending = "s"; args[i] == "1" {
				ending = ""
			}
		}
		template = rest
	}
}

// value says an argument in the locale. Arguments are stored in English, where only a state has a word of its own.
func (l Locale) value(kind, arg string) string {
	switch {
	case kind == "state":
		return l.Label("state." + arg)
	case kind == "" || l != Chinese:
		return arg
	case kind == "text":
		return l.Retell(arg)
	}
	if s, ok := consoleWords()[kind+"."+arg]; ok {
		return s.zh
	}
	return arg
}
