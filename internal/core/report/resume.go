package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/hosts"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// StartLabel is the label that names the folder in which a call's session was started, if that is not the project's top.
const StartLabel = "started_in"

// Resume returns the command that continues the session in which a call was
// made, or "" if its host is unknown or has none. The agent chose the folder and
// the id, so neither can add anything to the command.
func Resume(call *approval.Call) string {
	i := slices.IndexFunc(hosts.All, func(h hosts.Host) bool { return h.Name == call.Labels["host"] && h.Resume != "" })
	if i < 0 || !isID(call.ExecutionID) || redact.Name(call.ExecutionID) != call.ExecutionID {
		return ""
	}
	command := hosts.All[i].Program + " " + hosts.All[i].Resume + call.ExecutionID
	// Hosts keep their sessions by the folder that they were started in.
	if dir := cmp.Or(redact.Line(cleanName(call.Labels[StartLabel]), maxPath), Project(call)); strings.HasPrefix(dir, "/") {
		if quoted, err := syntax.Quote(dir, syntax.LangPOSIX); err == nil {
			return "cd " + quoted + " && " + command
		}
	}
	return command
}

// AgentAway says that nobody has come for an approval, and what to do about it.
func AgentAway(r *approval.Request, now time.Time) *approval.Message {
	minutes := strconv.Itoa(int(max(r.ExpiresAt.Sub(now).Round(time.Minute)/time.Minute, 1)))
	if command := Resume(&r.Call); command != "" {
		return new(phrase.New("away.resume", minutes, command))
	}
	return new(phrase.New("away.again", minutes))
}
