// Package host knows the coding agents that Fermata can gate: what each sends
// to a hook, what its tools mean, how it wants to be answered, and where its
// hooks are installed.
//
// To add a host, declare it in [hosts.All], write a file here with its [Host],
// and list that in [All].
package host

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/agent/host/transcript"
	"github.com/fermata-gate/fermata/internal/core/hosts"
)

// A Host is a coding agent's client.
type Host interface {
	// Name is the word after `fermata hook` and `fermata init`.
	Name() string
	// Title is the product's name.
	Title() string
	// Decode reads a hook's input.
	Decode(payload []byte) (Event, error)
	// Encode puts an answer into the host's format for that stage. Hosts that look alike
	// reject each other's answers, and most then run the call.
	Encode(setup.Stage, Answer) Reply
	// Site says where and how the hook is installed on a machine.
	Site(setup.Machine) setup.Site
}

// All lists the hosts.
func All() []Host {
	return []Host{
		claude{declare("claude")},
		codex{declare("codex")},
		gemini{declare("gemini")},
		copilot{declare("copilot")},
		cursor{declare("cursor")},
		opencode{declare("opencode")},
		dsh{declare("dsh")},
	}
}

// declared gives a host's adapter its row of [hosts.All].
type declared struct{ hosts.Host }

func declare(name string) declared {
	return declared{hosts.All[slices.IndexFunc(hosts.All, func(h hosts.Host) bool { return h.Name == name })]}
}

func (d declared) Name() string  { return d.Host.Name }
func (d declared) Title() string { return d.Host.Title }

// Names lists the name of each host.
func Names() []string {
	var names []string
	for _, h := range All() {
		names = append(names, h.Name())
	}
	return names
}

// Find returns the host of that name.
func Find(name string) (Host, error) {
	if i := slices.Index(Names(), strings.ToLower(name)); i >= 0 {
		return All()[i], nil
	}
	return nil, fmt.Errorf("unknown host %q: choose from %s", name, strings.Join(Names(), ", "))
}

// An Event is one firing of a hook.
type Event struct {
	Stage setup.Stage
	// Hook is the host's name for the event, if it gives one.
	Hook string
	// Sender is set if another host sent the event: some run Claude Code's
	// hooks as well as their own.
	Sender Host

	Session string
	// CallID may be empty or repeated. It identifies nothing.
	CallID string
	// Nested marks the second firing for one call, from inside the tool.
	Nested bool
	// Cwd is the folder that the host reports. The model may have chosen it.
	Cwd string
	// Project is the folder that the user opened, which the model cannot choose.
	// It is "." for the folder that the hook runs in, and "" if none is open.
	Project  string
	SubAgent approval.AgentLabel
	// Transcript is the conversation, if the host says where it keeps it.
	Transcript transcript.File

	// Name is the host's name for the tool, and Tool its row in the host's table.
	Name string
	Tool Tool
	Args Args
	// Final means that the host cannot be handed other arguments.
	Final bool
	// ExactNumbers is true of a host that reads an edit's numbers digit for
	// digit. Most hosts are written in JavaScript, which rounds large ones.
	ExactNumbers bool
	// Match, if set, lets the gate find the host's own review of the call.
	Match string

	// Failed and Output say how the call went, once it has run.
	Failed bool
	Output json.RawMessage
}

// A Verdict is what a hook tells its host to do with a call.
type Verdict int

// The values of [Verdict].
const (
	Block     Verdict = iota // do not run the call
	NoOpinion                // the host's own rules decide
	Approve                  // a person said yes, so do not ask again
)

// An Answer is a verdict, with a message for the model and any edited arguments.
type Answer struct {
	Verdict Verdict
	// Message is for the model: why the call is blocked, or who edited it.
	Message string
	// Args, if set, is the complete argument object to run instead.
	Args Args
	// Notice is for the model too, about a call that runs or has run: that it lost
	// someone's work, or that it has no snapshot. Event is the [Event.Hook] that it answers.
	Notice, Event string
}

// note is all that the model should hear after a call, in a host that took no
// message before it.
func (a Answer) note() string { return strings.TrimSpace(a.Message + " " + a.Notice) }

// A Reply is an answer as a host reads it.
type Reply struct {
	// Body is printed as one JSON object, unless it is nil.
	Body any
	Exit int
}

// ExitBlock is the exit status that hosts take for a block, provided that
// something was written to standard error.
const ExitBlock = 2
