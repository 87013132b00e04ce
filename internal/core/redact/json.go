package redact

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON masks the secrets in the string values of raw, by their own look and by
// their keys. All other bytes stay as they are. If there is nothing to mask it
// returns raw itself.
func JSON(raw []byte) []byte {
	return rewrite(raw, func(value, key string) string { return cover(value, find(value, key)) })
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// borrow views b as a string, which must not outlive b's next change.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// rewrite passes each string value of raw through change, with the name that
// it goes by. Both are borrowed: change must copy what it keeps.
func rewrite(raw []byte, change func(value, key string) string) []byte {
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	var (
		out           []byte
		done          int
		key, previous string
		inKey         bool // the string before this one left a private key open
	)
	for i := 0; i < len(raw); i++ {
		if raw[i] == '{' || raw[i] == '}' {
			key, previous = "", ""
		}
		if raw[i] == ']' || raw[i] == '}' || raw[i] == ':' {
			inKey = false
		}
		if raw[i] != '"' {
			continue
		}
		start, escaped := i, false
		for i++; i < len(raw) && raw[i] != '"'; i++ {
			if raw[i] == '\\' {
				i, escaped = i+1, true
			}
		}
		end := min(i+1, len(raw))
		written := borrow(raw[start+1 : min(i, len(raw))])
		value := written
		if escaped {
			// What cannot be decoded comes back as U+FFFD, which is fit to show.
			*buf, _ = jsontext.AppendUnquote((*buf)[:0], raw[start:end])
			value = borrow(*buf)
		}
		if rest := bytes.TrimLeft(raw[end:], " \t\r\n"); len(rest) > 0 && rest[0] == ':' {
			if key = written; escaped {
				key = strings.Clone(value)
			}
			if !oneOf(key, "value") {
				previous = "" // one member says nothing about the next
			}
			continue
		}
		name := key
		// As in ["--password", "…"], ["Authorization", "…"] and {"name": "DB_PASSWORD", "value": "…"}.
		if (strings.HasPrefix(previous, "--") || oneOf(previous, "authorization") || oneOf(key, "value")) && !has(previous, isSpace) {
			name = previous
		}
		// A file often travels as a list of its lines, as in a host's record of an edit.
		if inKey {
			name = keyLine
		}
		changed := change(value, name)
		if changed != value {
			out, _ = jsontext.AppendQuote(append(out, raw[done:start]...), changed)
			done = end
		}
		inKey = inKey && changed != value || opensKey(value)
		previous = written
	}
	if out == nil {
		return raw
	}
	return append(out, raw[done:]...)
}

// quote returns s as a JSON string. Invalid UTF-8 becomes U+FFFD.
func quote(s string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, s)
	return quoted
}

// Restore puts the secrets of original back into edited, which a person made
// from its masked form. Only a string that is unchanged and in its place gets
// its secret; any other with a mask in it is an error, since the mask itself
// would be what runs.
func Restore(edited, original []byte) ([]byte, error) {
	kept, err := maskedStrings(edited, edited)
	if err != nil {
		return nil, fmt.Errorf("read the edited parameters: %w", err)
	}
	shown, err := maskedStrings(JSON(original), original)
	if err != nil {
		return nil, fmt.Errorf("read the original parameters: %w", err)
	}
	secrets := make(map[place][]byte, len(shown))
	for _, m := range shown {
		secrets[m.place] = original[m.start:m.end]
	}
	var out []byte
	done := 0
	for _, m := range kept {
		secret, ok := secrets[m.place]
		if !ok {
			return nil, fmt.Errorf("%.200q was changed or moved but still holds %s: leave it as it was, or write it out in full", m.path, Mask)
		}
		out = append(append(out, edited[done:m.start]...), secret...)
		done = m.end
	}
	return append(out, edited[done:]...), nil
}

// A place is a string together with where it stands.
type place struct {
	path  jsontext.Pointer
	isKey bool
	text  string
}

type maskedString struct {
	place
	start, end int
}

// maskedStrings lists the strings of shown that hold a mask, each with the
// offsets of its counterpart in source, which differs in string values only.
func maskedStrings(shown, source []byte) ([]maskedString, error) {
	var found []maskedString
	// Each place spells out its path, which a long key would make quadratic.
	budget := 16*len(shown) + 1<<20
	dec, twin := jsontext.NewDecoder(bytes.NewReader(shown)), jsontext.NewDecoder(bytes.NewReader(source))
	for {
		from := int(twin.InputOffset())
		if _, err := twin.ReadToken(); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		tok, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		if tok.Kind() != '"' {
			continue
		}
		if text := tok.String(); strings.Contains(text, Mask) {
			parent, n := dec.StackIndex(dec.StackDepth())
			at := place{dec.StackPointer(), parent == '{' && n%2 == 1, text}
			if budget -= len(at.path); budget < 0 {
				return nil, errors.New("too many masked values under long keys")
			}
			found = append(found, maskedString{at, from + bytes.IndexByte(source[from:], '"'), int(twin.InputOffset())})
		}
	}
}
