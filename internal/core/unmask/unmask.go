// Package unmask puts secrets back into a call that a person has edited.
//
// The person saw only masks, and must not be able to read a secret by moving it.
// So a secret comes back only where it stood, and only if the edit opens no new
// way out for it: no other address, program, pipe, redirection or expansion.
// What cannot be told to be safe is refused. The person can still type the secret.
package unmask

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

func wayOut(what string) error {
	return fmt.Errorf("%.200q could let a masked secret be read or sent elsewhere; undo that change, or write the secret out in full", what)
}

// Parameters returns edited with the secrets of original in place of its masks.
// A string that holds a mask must be unchanged, unless it is a shell command.
func Parameters(tool string, edited, original []byte) ([]byte, error) {
	if !KeepsSecret(edited, original) {
		return redact.Restore(edited, original)
	}
	typed, shown := stringsOf(edited), stringsOf(redact.JSON(original))
	known := addresses(tool, shown)
	slices.Sort(known)
	for _, address := range addresses(tool, typed) {
		if _, ok := slices.BinarySearch(known, address); !ok {
			return nil, wayOut(address)
		}
	}
	now, before := commandOf(typed), commandOf(shown)
	if tool != approval.ToolShell || now.text == before.text || !strings.Contains(now.text, redact.Mask) || before.text == "" {
		return redact.Restore(edited, original)
	}
	command, err := restoreCommand(now.text, before.text, commandOf(stringsOf(original)).text)
	if err != nil {
		return nil, err
	}
	quoted, err := jsontext.AppendQuote(nil, command)
	if err != nil {
		return nil, err
	}
	return redact.Restore(slices.Concat(edited[:now.start], quoted, edited[now.end:]), original)
}

// KeepsSecret reports whether an edit asks for a secret that its author has not seen.
func KeepsSecret(edited, original []byte) bool {
	masked := func(m member) bool { return strings.Contains(m.text, redact.Mask) }
	return slices.ContainsFunc(stringsOf(edited), masked) && !bytes.Equal(redact.JSON(original), original)
}

// CheckEffects refuses an edit that keeps a secret if the edited call could now
// disclose it. This covers what only the analysis knows, such as the text after `sh -c`.
func CheckEffects(before, after []approval.Effect) error {
	for _, e := range after {
		var same func(old approval.Effect) bool
		switch {
		case e.Action == approval.Credentials || e.Opaque || e.Sentence.Key == "effect.run_code":
			same = func(old approval.Effect) bool { return old.Source == e.Source && old.Sentence.Text == e.Sentence.Text }
		case e.Action == approval.ExternalAPI || containsAny(e.Sentence.Key, "effect.http_", "effect.send_", "effect.fetch", "effect.connect"):
			same = func(old approval.Effect) bool { return hostIn(old.Target) == hostIn(e.Target) }
		default:
			continue
		}
		if !slices.ContainsFunc(before, same) {
			return wayOut(redact.String(cmp.Or(e.Source, e.Sentence.Text)))
		}
	}
	return nil
}

// hostIn returns the start of an effect's target, which is a host or else a program.
func hostIn(target string) string {
	first, _, _ := strings.Cut(target, " ")
	host, _, _ := strings.Cut(first, "/")
	return cmp.Or(hostOf(first), host)
}

// A member is a string in a JSON text, with the offsets of its quoted form.
type member struct {
	// name is the key or index that it stands under, and depth is 1 at the top.
	name, text        string
	depth, start, end int
}

// stringsOf lists the string values of raw, as far as that is valid.
func stringsOf(raw []byte) (all []member) {
	dec := jsontext.NewDecoder(bytes.NewReader(raw))
	for name := ""; ; {
		from := int(dec.InputOffset())
		token, err := dec.ReadToken()
		if err != nil {
			return all
		}
		if token.Kind() != '"' {
			continue
		}
		if parent, n := dec.StackIndex(dec.StackDepth()); parent == '{' && n%2 == 1 {
			name = token.String()
			continue
		}
		all = append(all, member{name, token.String(), dec.StackDepth(), from + bytes.IndexByte(raw[from:], '"'), int(dec.InputOffset())})
	}
}

func commandOf(all []member) member {
	if i := slices.IndexFunc(all, func(m member) bool { return m.depth == 1 && m.name == "command" }); i >= 0 {
		return all[i]
	}
	return member{}
}

// addresses lists the places that a call's parameters name: each value that is a URL, up
// to its path; each under a name such as "host"; and the file that a tool writes.
func addresses(tool string, all []member) (found []string) {
	names := []string{"host", "hosts", "hostname", "url", "server", "proxy", "endpoint", "addr", "registry"}
	if tool == approval.ToolWriteFile || tool == approval.ToolEditFile {
		names = append(names, "path")
	}
	for _, m := range all {
		if scheme, _, ok := strings.Cut(m.text, "://"); ok && !strings.ContainsAny(scheme, " \t\n") {
			found = append(found, hostOf(m.text))
		} else if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(strings.ToLower(m.name), name) }) {
			found = append(found, m.name+": "+m.text)
		}
	}
	return found
}
