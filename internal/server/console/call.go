package console

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A field is one member of a JSON object.
type field struct {
	Name string
	// Text is a string's own text, or any other value as indented JSON.
	Text   string
	String bool
	raw    json.RawMessage
}

// fieldsOf splits an object, keeping the order of its members and the digits of
// its numbers. Any other JSON is one field without a name.
func fieldsOf(raw json.RawMessage) []field {
	if len(raw) == 0 {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw))
	if t, err := dec.ReadToken(); err != nil || t.Kind() != '{' {
		return []field{newField("", raw)}
	}
	var fields []field
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		name := token.String()
		value, err2 := dec.ReadValue()
		if err != nil || err2 != nil {
			return []field{newField("", raw)}
		}
		fields = append(fields, newField(name, bytes.Clone(value)))
	}
	return fields
}

func newField(name string, raw json.RawMessage) field {
	f := field{Name: name, raw: raw}
	if f.String = raw[0] == '"' && wire.Unmarshal(raw, &f.Text) == nil; !f.String {
		f.Text = indented(raw)
	}
	return f
}

// indented lays JSON out, unless deep nesting would make it many times longer.
func indented(raw []byte) string {
	var b bytes.Buffer
	if len(raw) > 256<<10 || json.Indent(&b, raw, "", "  ") != nil {
		return string(raw)
	}
	return b.String()
}

// A piece is a run of text that is shown one way.
type piece struct {
	Text string
	// Marked is part of what caused the hold.
	Marked bool
	// Hidden is characters that a screen would hide. They are shown as escapes,
	// and styled so that they differ from an escape that was typed.
	Hidden bool
}

// maxPieces bounds the markup of one text. What is left is still shown, plainly.
const maxPieces = 2000

// piecesOf splits text where one of sources, or a hidden character, starts or ends.
func piecesOf(text string, sources []string) []piece {
	marked := make([]bool, len(text))
	for _, source := range sources {
		for from := 0; source != ""; {
			i := strings.Index(text[from:], source)
			if i < 0 {
				break
			}
			for j := range len(source) {
				marked[from+i+j] = true
			}
			from += i + len(source)
		}
	}
	var pieces []piece
	var current piece
	start, clean := 0, redact.Visible(text) == text
	for i := 0; i < len(text) && len(pieces) < maxPieces; {
		_, size := utf8.DecodeRuneInString(text[i:])
		char := text[i : i+size]
		if style := (piece{Marked: marked[i], Hidden: !clean && redact.Visible(char) != char}); style != current {
			if current.Text = redact.Visible(text[start:i]); i > start {
				pieces = append(pieces, current)
			}
			start, current = i, style
		}
		i += size
	}
	if len(pieces) == maxPieces {
		current = piece{}
	}
	current.Text = redact.Visible(text[start:])
	return append(pieces, current)
}

// causes returns the pieces of a call that have its riskiest effects.
func causes(effects []approval.Effect) []string {
	var sources []string
	for _, e := range effects {
		if e.RiskLevel == effects[0].RiskLevel && e.RiskLevel > approval.Auto {
			sources = append(sources, strings.TrimSuffix(e.Source, "…"))
		}
	}
	return sources
}

// A block is a parameter as the request page shows it: as text, or as a diff.
type block struct {
	Name   string
	Pieces []piece
	Diff   []diffLine
}

// blocksOf lays out all of a call's parameters. Nothing is left out.
func blocksOf(call *approval.Call, effects []approval.Effect) []block {
	fields, sources := fieldsOf(call.Parameters), causes(effects)
	find := func(name string) int {
		return slices.IndexFunc(fields, func(f field) bool { return f.Name == name && f.String })
	}
	diffs, absorbed := map[int]block{}, -1
	if before, after := find("old_string"), find("new_string"); before >= 0 && after >= 0 {
		if lines := diff(fields[before].Text, fields[after].Text); lines != nil {
			diffs[before], absorbed = block{Name: "old_string → new_string", Diff: lines}, after
		}
	}
	if content := find("content"); content >= 0 && call.Action.ToolName == approval.ToolWriteFile {
		diffs[content] = block{Name: "content", Diff: diff("", fields[content].Text)}
	}
	if patch := find("patch"); patch >= 0 && call.Action.ToolName == approval.ToolApplyPatch {
		diffs[patch] = block{Name: "patch", Diff: patchLines(fields[patch].Text)}
	}
	var blocks []block
	for i, f := range fields {
		switch {
		case diffs[i].Diff != nil:
			blocks = append(blocks, diffs[i])
		case f.Text == "":
			blocks = append(blocks, block{Name: f.Name, Pieces: []piece{{Text: `""`}}})
		case i != absorbed:
			blocks = append(blocks, block{Name: f.Name, Pieces: piecesOf(f.Text, sources)})
		}
	}
	return blocks
}

const maxLine = 240

// lineOf gives a call's parameters on one line, and whether that is all of them.
func lineOf(call *approval.Call) (line string, whole bool) {
	fields := fieldsOf(call.Parameters)
	parts := make([]string, len(fields))
	for i, f := range fields {
		if parts[i] = f.Name + ": " + string(f.raw); f.String && len(fields) == 1 {
			parts[i] = f.Text
		}
	}
	text := strings.Join(parts, ", ")
	line = redact.Line(text, maxLine)
	return line, line == redact.Line(text, maxLine+1)
}
