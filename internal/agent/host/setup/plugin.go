package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Plugin is a script that a host loads, and that runs the hook.
type Plugin struct {
	File string
	// Source says `const commands = COMMANDS;` where it wants the arguments
	// for each stage. Its first line marks a file as Fermata's.
	Source string
}

type pluginCommands struct {
	Before []string `json:"before"`
	Prompt []string `json:"prompt"`
	After  []string `json:"after"`
}

// Path implements [Store].
func (p Plugin) Path() string { return p.File }

// Prompts implements [Store].
func (Plugin) Prompts() bool { return true }

// read returns the installed script, or "" if there is none.
func (p Plugin) read() (string, error) {
	text, err := os.ReadFile(p.File)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if mark, _, _ := strings.Cut(p.Source, "\n"); err == nil && !strings.Contains(string(text), mark) {
		err = fmt.Errorf("%s was not written by Fermata; move it away", p.File)
	}
	return string(text), err
}

func (p Plugin) script(c pluginCommands) string {
	return strings.Replace(p.Source, "COMMANDS", string(encode(c)), 1)
}

// Install implements [Store].
func (p Plugin) Install(h Hook) (bool, error) {
	if _, err := p.read(); err != nil {
		return false, err
	}
	argv := func(stage Stage) []string { return append([]string{h.Program}, h.args(stage)...) }
	return Save(p.File, []byte(p.script(pluginCommands{argv(Before), argv(Prompt), argv(After)})))
}

// Uninstall implements [Store].
func (p Plugin) Uninstall(Hook) (bool, error) {
	if _, err := p.read(); err != nil {
		return false, err
	}
	return Remove(p.File)
}

// Inspect implements [Store]. A host skips a plugin that fails to load without
// a word, so any difference from the source is a fault.
func (p Plugin) Inspect(Hook) (argv, faults []string, err error) {
	text, err := p.read()
	if text == "" || err != nil {
		return nil, nil, err
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	_, rest, _ := strings.Cut(text, "const commands = ")
	value, _, _ := strings.Cut(rest, ";\n")
	var c pluginCommands
	if wire.Unmarshal([]byte(value), &c) != nil || len(c.Before) == 0 {
		return nil, nil, fmt.Errorf("%s is damaged", p.File)
	}
	if text != p.script(c) {
		faults = append(faults, "the plugin was changed, or is from another version of Fermata")
	}
	return c.Before, faults, nil
}
