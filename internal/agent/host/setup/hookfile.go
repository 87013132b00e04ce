package setup

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A HookFile is a JSON file whose "hooks" maps events to lists of commands.
type HookFile struct {
	File   string
	Events Events
	Layout Layout
	// Versioned files need "version": 1.
	Versioned bool
	// Comments is whether the host allows them in the file.
	Comments bool
}

// A Layout is the shape of one command in a [HookFile].
type Layout struct {
	// Grouped commands stand in the "hooks" of an object with a "matcher".
	Grouped bool
	// Typed commands have "type": "command".
	Typed bool
	// Command and Timeout are keys. The timeout counts in Unit.
	Command, Timeout string
	Unit             time.Duration
	// FailClosed, if the host has such a setting, makes a failed hook block.
	FailClosed Setting
	// WindowsCommand, if the host has one, is the key that it reads on Windows in place of Command.
	WindowsCommand string
	// HereDocument is whether the host may add the event to the end of the command.
	HereDocument bool
}

// Path implements [Store].
func (f HookFile) Path() string { return f.File }

// Prompts implements [Store].
func (f HookFile) Prompts() bool {
	for _, e := range f.Events {
		if e.Stage == Prompt {
			return true
		}
	}
	return false
}

// Install implements [Store].
func (f HookFile) Install(h Hook) (bool, error) {
	return f.rewrite(h, func(stage Stage) (jsontext.Value, error) { return f.Layout.entry(h, stage) })
}

// Uninstall implements [Store].
func (f HookFile) Uninstall(h Hook) (bool, error) {
	return f.rewrite(h, func(Stage) (jsontext.Value, error) { return nil, nil })
}

func (f HookFile) read() (*document, object, error) {
	d, err := readDocument(f.File, f.Comments)
	if err != nil || d.members.get("hooks") == nil {
		return d, nil, err
	}
	hooks, err := parseObject(d.members.get("hooks"))
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the hooks in %s: %w", f.File, err)
	}
	return d, hooks, nil
}

func (f HookFile) list(hooks object, event string) (list []jsontext.Value, err error) {
	if value := hooks.get(event); value != nil && wire.Unmarshal(value, &list) != nil {
		return nil, fmt.Errorf("cannot read the hooks in %s: %s is not a list", f.File, event)
	}
	return list, nil
}

// rewrite makes entry(stage) the hook's only entry for each event. It takes
// the place of the old one, since Codex remembers trust by position.
func (f HookFile) rewrite(h Hook, entry func(Stage) (jsontext.Value, error)) (bool, error) {
	d, hooks, err := f.read()
	if err != nil {
		return false, err
	}
	before := hooks.encode()
	for _, e := range f.Events {
		list, err := f.list(hooks, e.Name)
		if err != nil {
			return false, err
		}
		fresh, err := entry(e.Stage)
		if err != nil {
			return false, err
		}
		kept, at := f.Layout.without(h, list)
		switch {
		case fresh != nil && at < 0:
			hooks = hooks.with(e.Name, encodeList(append(kept, fresh)))
		case fresh != nil:
			hooks = hooks.with(e.Name, encodeList(slices.Insert(kept, at, fresh)))
		case at >= 0:
			hooks = hooks.with(e.Name, encodeList(kept))
		}
	}
	after := hooks.encode()
	if sameJSON(before, after) {
		return false, nil
	}
	if f.Versioned && d.members.get("version") == nil {
		err = d.set("version", encode(1))
	}
	if len(hooks) == 0 && !f.Versioned {
		after = nil
	}
	if err == nil {
		err = d.set("hooks", after)
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", f.File, err)
	}
	return Save(f.File, d.text)
}

func sameJSON(a, b []byte) bool {
	a, errA := wire.Canonical(a)
	b, errB := wire.Canonical(b)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// encodeList returns the JSON of a list, or nil if it is empty.
func encodeList(list []jsontext.Value) jsontext.Value {
	if len(list) == 0 {
		return nil
	}
	parts := make([][]byte, len(list))
	for i, v := range list {
		parts[i] = v
	}
	return slices.Concat([]byte("["), bytes.Join(parts, []byte(",")), []byte("]"))
}

// entry returns the hook's entry for a stage.
func (l Layout) entry(h Hook, stage Stage) (jsontext.Value, error) {
	write := h.posixLine
	if l.WindowsCommand == "" && (h.OS == "windows" || h.UnderWindows) {
		write = h.lineForBoth
	}
	line, err := write(stage)
	if err != nil {
		return nil, err
	}
	timeout := hostTimeout
	if stage == After {
		timeout = afterTimeout
	}
	var o object
	if l.Typed {
		o = o.with("type", encode("command"))
	}
	o = o.with(l.Command, encode(line))
	if l.WindowsCommand != "" {
		o = o.with(l.WindowsCommand, encode(h.powerShellLine(stage, false)))
	}
	o = o.with(l.Timeout, encode(int64(timeout/l.Unit)))
	if stage == Before && l.FailClosed.Key != "" {
		o = o.with(l.FailClosed.Key, jsontext.Value(l.FailClosed.Value))
	}
	if l.Grouped {
		o = object{}.with("matcher", encode(".*")).with("hooks", encodeList([]jsontext.Value{o.encode()}))
	}
	return o.encode(), nil
}

// open returns an entry of an event's list and the commands in it. One of an
// unknown shape has none, and so is left alone.
func (l Layout) open(entry jsontext.Value) (object, []jsontext.Value) {
	o, _ := parseObject(entry)
	commands := []jsontext.Value{entry}
	if l.Grouped && wire.Unmarshal(o.get("hooks"), &commands) != nil {
		return o, nil
	}
	return o, commands
}

// line returns the line that a command has for a system, if it is the hook's.
func (l Layout) line(h Hook, command jsontext.Value, windows bool) (line string, ours bool) {
	key := l.Command
	if windows {
		key = cmp.Or(l.WindowsCommand, key)
	}
	o, _ := parseObject(command)
	ours = wire.Unmarshal(o.get(key), &line) == nil && h.wrote(line)
	return line, ours
}

// without returns a list less the hook's commands, and where the first of them
// stood, or -1.
func (l Layout) without(h Hook, list []jsontext.Value) (kept []jsontext.Value, at int) {
	at = -1
	for _, entry := range list {
		group, commands := l.open(entry)
		others := slices.DeleteFunc(slices.Clone(commands), func(command jsontext.Value) bool {
			_, ours := l.line(h, command, false)
			_, oursOnWindows := l.line(h, command, true)
			return ours || oursOnWindows
		})
		if len(others) == len(commands) {
			kept = append(kept, entry)
			continue
		}
		if len(others) > 0 {
			kept = append(kept, group.with("hooks", encodeList(others)).encode())
		}
		if at < 0 {
			at = len(kept)
		}
	}
	return kept, at
}

// Inspect implements [Store].
func (f HookFile) Inspect(h Hook) (argv, faults []string, err error) {
	_, hooks, err := f.read()
	if err != nil {
		return nil, nil, err
	}
	for _, e := range f.Events {
		list, err := f.list(hooks, e.Name)
		if err != nil {
			return nil, nil, err
		}
		found := false
		for _, entry := range list {
			group, commands := f.Layout.open(entry)
			for _, command := range commands {
				line, ours := f.Layout.line(h, command, h.OS == "windows")
				found = found || ours
				if ours && e.Stage == Before {
					argv = h.shell(line)
					faults = append(faults, f.Layout.faults(group, command, line)...)
				}
			}
		}
		if !found {
			faults = append(faults, "the hook is missing from "+e.Name)
		}
	}
	return argv, faults, nil
}

// faults lists the ways in which a command that runs before calls lets them by.
func (l Layout) faults(group object, command jsontext.Value, line string) (faults []string) {
	if matcher := string(group.get("matcher")); !slices.Contains([]string{"", `""`, `"*"`, `".*"`}, matcher) {
		faults = append(faults, "the hook sees only the tools that match "+matcher)
	}
	o, _ := parseObject(command)
	var units float64
	wait := waitOf(line)
	switch err := wire.Unmarshal(o.get(l.Timeout), &units); {
	case err != nil:
		faults = append(faults, fmt.Sprintf("the hook has no %q, so the host gives up on it before a person has decided", l.Timeout))
	case units*float64(l.Unit) <= float64(wait+Grace):
		faults = append(faults, fmt.Sprintf("the host gives the hook %s, but it may wait %s for a person", time.Duration(units*float64(l.Unit)), wait))
	case units > math.MaxInt32:
		faults = append(faults, fmt.Sprintf("the hook's %q is so large that the host's timer overflows", l.Timeout))
	}
	if want := l.FailClosed; want.Key != "" && string(o.get(want.Key)) != want.Value {
		faults = append(faults, fmt.Sprintf("without %q: %s, a call runs if the hook fails", want.Key, want.Value))
	}
	if l.HereDocument && strings.Contains(line, "||") && !strings.HasPrefix(line, "{") && !strings.HasPrefix(line, "set ") {
		faults = append(faults, "the command can miss the event that the host adds to it, and then blocks every call")
	}
	if string(o.get("async")) == "true" {
		faults = append(faults, "the hook is async, so the host does not wait for it")
	}
	return faults
}
