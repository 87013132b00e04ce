package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Args is a tool's argument object. Values stay raw so that numbers keep
// their digits.
type Args map[string]json.RawMessage

// Text returns the argument of that name if it is a string.
func (a Args) Text(name string) string {
	var s string
	if wire.Unmarshal(a[name], &s) != nil {
		return ""
	}
	return s
}

// Quote returns s as a JSON string.
func Quote(s string) json.RawMessage {
	raw, _ := wire.Marshal(s) // a string always encodes
	return raw
}

// A Tool says what one of a host's tools is in Fermata's words. Arguments that
// it does not mention become parameters as they are.
type Tool struct {
	// As is the tool's name at the gate.
	As string
	// Rename maps the host's argument names to parameter names.
	Rename map[string]string
	// Add holds parameters that the tool implies.
	Add Args

	// The arguments named below are left out of the parameters. A model may change
	// them when it retries, and the retry must still join the waiting request.

	Why     string // the agent's description of the call
	Dir     string // the working directory, which goes into the workspace
	Timeout string // in milliseconds
	Omit    []string

	// PowerShell marks a shell tool that is sure to run its command in PowerShell.
	PowerShell bool
	// Question marks a tool whose permission prompt collects the user's
	// answer, which an approval cannot give.
	Question bool
	// EchoArgs marks a tool whose permission prompt takes an approval only
	// together with the arguments to run.
	EchoArgs bool
	// AlwaysAsk marks a tool that is put to a person whatever its arguments.
	AlwaysAsk bool
	// Apply returns the arguments that the host runs when it is handed edited
	// ones. It is nil if the host runs the edited arguments as they are.
	Apply func(original, edited Args) Args
}

// step is a tool that acts only within the conversation. What a sub-agent then
// does reaches the hook call by call.
func step() Tool { return Tool{As: approval.ToolAgentStep} }

// as returns a tool with renamed arguments, given as pairs of theirs and ours.
func as(name string, pairs ...string) Tool {
	t := Tool{As: name, Rename: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		t.Rename[pairs[i]] = pairs[i+1]
	}
	return t
}

// fetch is a tool that downloads its url.
func fetch(why string, omit ...string) Tool {
	return Tool{As: approval.ToolHTTP, Add: Args{"method": Quote("GET")}, Why: why, Omit: omit}
}

// unlisted is a tool that its host's table lacks, such as an MCP server's. The
// gate judges it by its name and arguments, so it must not pass for one of the
// built-in tools that are harmless whatever they are given.
func unlisted(name string) Tool {
	if name == approval.ToolAgentStep || name == approval.ToolWebSearch {
		name = "custom_" + name
	}
	return Tool{As: name}
}

// nonParameters lists the arguments that are no parameters.
func (t Tool) nonParameters() []string {
	names := t.Omit[:len(t.Omit):len(t.Omit)]
	for _, name := range []string{t.Why, t.Dir, t.Timeout} {
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}

// parameters translates a host's arguments into canonical JSON.
func (t Tool) parameters(args Args) (json.RawMessage, error) {
	args = maps.Clone(args)
	for _, name := range t.nonParameters() {
		delete(args, name)
	}
	params := Args{}
	maps.Copy(params, t.Add)
	for name, value := range args {
		name = cmp.Or(t.Rename[name], name)
		if _, taken := params[name]; taken {
			return nil, fmt.Errorf("%q is given twice, under different names", name)
		}
		params[name] = value
	}
	raw, err := wire.Marshal(params)
	if err != nil {
		return nil, err
	}
	return wire.Canonical(raw)
}

// Call returns the call that the event is about. Its workspace is left to the
// caller, who can look at the disk.
func (e Event) Call() (approval.Call, error) {
	if e.Name == "" {
		return approval.Call{}, errors.New("the input names no tool")
	}
	params, err := e.Tool.parameters(e.Args)
	if err != nil {
		return approval.Call{}, err
	}
	call := approval.Call{
		Action:      approval.Action{ToolName: e.Tool.As},
		Parameters:  params,
		ExecutionID: e.Session,
		CallID:      e.CallID,
		ProposedBy:  e.SubAgent,
		AlwaysAsk:   e.Tool.AlwaysAsk,
		Labels:      map[string]string{"host_tool": e.Name},
	}
	if e.Tool.Why != "" {
		call.Action.Description = e.Args.Text(e.Tool.Why)
	}
	if e.Tool.PowerShell {
		call.Labels[approval.ShellLabel] = approval.PowerShell
	}
	if e.Match != "" {
		call.Labels[approval.MatchLabel] = e.Match
	}
	if e.Final {
		call.ModificationAllowed = new(false)
	}
	return call, nil
}

// treatNotesAsStep reads a write to the host's own plans or memory as a step of the
// conversation. They lie outside the project, where any other write is asked about.
func (e *Event) treatNotesAsStep(dir string, patterns ...string) {
	if e.Tool.As != approval.ToolWriteFile && e.Tool.As != approval.ToolEditFile || !filepath.IsAbs(dir) {
		return
	}
	file, err := filepath.Rel(dir, cmp.Or(e.Args.Text("file_path"), e.Args.Text("path")))
	for _, pattern := range patterns {
		if ok, _ := filepath.Match(filepath.FromSlash(pattern), file); ok && err == nil && filepath.IsLocal(file) {
			e.Tool.As = approval.ToolAgentStep
		}
	}
}

// Dir returns the directory that the call would run in.
func (e Event) Dir() string {
	if e.Tool.Dir == "" {
		return e.Cwd
	}
	dir := e.Args.Text(e.Tool.Dir)
	if filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.Join(e.Cwd, dir)
}

// Timeout returns the time that the host gives the call, or 0 if it does not say.
func (e Event) Timeout() time.Duration {
	var ms float64
	if e.Tool.Timeout == "" || wire.Unmarshal(e.Args[e.Tool.Timeout], &ms) != nil {
		return 0
	}
	const day = 24 * 60 * 60 * 1000
	return time.Duration(min(max(ms, 0), day)) * time.Millisecond
}
