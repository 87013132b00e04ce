package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

func (a *app) onCallCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "oncall", Short: "Show who is on call, and whom requests would go to"}
	return listing[approval.Duty]{"SCHEDULE\tSOURCE\tON CALL\tGOES TO\tNOTE", func(d approval.Duty) []string {
		return []string{d.Schedule, d.Source, strings.Join(d.OnCall, ", "), strings.Join(d.Approvers, ", "), dutyNote(d)}
	}, "The settings have no `oncall` schedules."}.command(a, cmd, (*client.Client).OnCall)
}

func dutyNote(d approval.Duty) string {
	switch {
	case !d.Fallback:
		return ""
	case d.Error != "":
		return "fallback: " + d.Error
	case len(d.OnCall) == 0:
		return "fallback: nobody is on call"
	default:
		return "fallback: no approver has that name or address"
	}
}
