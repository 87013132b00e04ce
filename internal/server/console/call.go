package console

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
)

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
func blocksOf(v view.View, effects []approval.Effect) []block {
	fields, sources := v.Parameters, causes(effects)
	find := func(name string) int {
		return slices.IndexFunc(fields, func(f view.Parameter) bool { return f.Name == name && f.IsString() })
	}
	diffs, absorbed := map[int]block{}, -1
	if before, after := find("old_string"), find("new_string"); before >= 0 && after >= 0 {
		if lines := diff(fields[before].Text(), fields[after].Text()); lines != nil {
			diffs[before], absorbed = block{Name: "old_string → new_string", Diff: lines}, after
		}
	}
	if content := find("content"); content >= 0 && v.Tool == approval.ToolWriteFile {
		diffs[content] = block{Name: "content", Diff: diff("", fields[content].Text())}
	}
	if patch := find("patch"); patch >= 0 && v.Tool == approval.ToolApplyPatch {
		diffs[patch] = block{Name: "patch", Diff: patchLines(fields[patch].Text())}
	}
	var blocks []block
	for i, f := range fields {
		switch {
		case diffs[i].Diff != nil:
			blocks = append(blocks, diffs[i])
		case i != absorbed:
			blocks = append(blocks, block{Name: f.Name, Pieces: piecesOf(f.Shown(), sources)})
		}
	}
	return blocks
}
