package view

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Parameter is one member of a JSON object. Its value stays raw, so that a
// number keeps its digits.
type Parameter struct {
	Name  string
	Value json.RawMessage
	// Main is true for the parameter that says most about the call, such as its command.
	Main bool
}

// Parameters splits a JSON object into its members: the main one first, and the
// rest as they were written. Any other JSON is one parameter without a name.
func Parameters(raw json.RawMessage) (all []Parameter) {
	if len(raw) == 0 {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw))
	if t, err := dec.ReadToken(); err != nil || t.Kind() != '{' {
		return []Parameter{{Value: raw}}
	}
	for dec.PeekKind() != '}' {
		token, nameErr := dec.ReadToken()
		name := token.String()
		value, valueErr := dec.ReadValue()
		if nameErr != nil || valueErr != nil {
			return []Parameter{{Value: raw}}
		}
		all = append(all, Parameter{Name: name, Value: bytes.Clone(value)})
	}
	for _, name := range []string{"command", "query", "url", "path", "action"} {
		if i := slices.IndexFunc(all, func(p Parameter) bool { return p.Name == name && p.IsString() }); i >= 0 {
			main := Parameter{name, all[i].Value, true}
			return slices.Insert(slices.Delete(all, i, i+1), 0, main)
		}
	}
	return all
}

// IsString reports whether the value is a JSON string.
func (p Parameter) IsString() bool { return bytes.HasPrefix(p.Value, []byte(`"`)) }

// Text returns a string's own text, and any other value as JSON.
func (p Parameter) Text() (text string) {
	switch {
	case p.IsString() && wire.Unmarshal(p.Value, &text) == nil:
		return text
	case len(p.Value) > 80:
		return Indent(p.Value)
	}
	return string(p.Value)
}

// Shown is [Parameter.Text], except that an empty string can be seen, as "".
func (p Parameter) Shown() string {
	if text := p.Text(); text != "" {
		return text
	}
	return string(p.Value)
}

// String returns "name: value". The name is always on one line.
func (p Parameter) String() string {
	return JoinSome(": ", redact.Line(p.Name, math.MaxInt32), p.Shown())
}

// Indent changes only the spacing of JSON. It leaves a very large text as it
// is, because deep nesting could make that many times longer.
func Indent(raw []byte) string {
	var b bytes.Buffer
	if len(raw) > 256<<10 || json.Indent(&b, raw, "", "  ") != nil {
		return string(raw)
	}
	return b.String()
}

// A Change is one parameter before and after an edit. A side where it was absent is empty.
type Change struct{ Name, Before, After string }

func changeOf(name string, before, after Parameter) Change {
	if c := (Change{name, before.Text(), after.Text()}); c.Before != c.After {
		return c
	}
	return Change{name, string(before.Value), string(after.Value)} // only the type differs, as in 7 and "7"
}

func byName(raw json.RawMessage) map[string]Parameter {
	named := map[string]Parameter{}
	for _, p := range Parameters(raw) {
		named[p.Name] = p
	}
	return named
}

const maxSummary = 200

// Summary gives a call's parameters on one line with nothing invisible, and
// reports whether that is all of them. Mask the parameters first: a secret that
// has been cut may no longer be recognised.
//
// The line starts with the main parameter's text, and names the others, as in
// `https://pay.example/refunds, method: "POST"`. It leaves out what would be
// written to a file, because the audit log keeps summaries for ever.
func Summary(tool string, parameters json.RawMessage) (line string, whole bool) {
	writesFile := tool == approval.ToolWriteFile || tool == approval.ToolEditFile
	var parts []string
	whole = true
	for _, p := range Parameters(parameters) {
		switch {
		case p.Main:
			parts = append(parts, p.Shown())
		case writesFile:
			whole = false
		default:
			parts = append(parts, JoinSome(": ", p.Name, string(p.Value)))
		}
	}
	text := strings.Join(parts, ", ")
	line = redact.Line(text, maxSummary)
	return line, whole && line == redact.Line(text, maxSummary+1)
}

// Title names a masked call in a table or a notice: its tool and the start of its [Summary].
func Title(call *approval.Call) string {
	line, _ := Summary(call.Action.ToolName, call.Parameters)
	return JoinSome(": ", redact.Line(call.Action.ToolName, 60), redact.Line(line, 80))
}
