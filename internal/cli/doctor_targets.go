package cli

import (
	"context"
	"errors"
	"net/http"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
)

// examineTargets has the gate try each of its targets, since only the gate has their credentials.
func (a *app) examineTargets(ctx context.Context) (checkups []checkup) {
	c, err := a.personClient()
	if err != nil {
		return nil // the check of the quorums has said so
	}
	var checks approval.Page[approval.TargetCheck]
	if err := c.With(client.WithRetry(0)).Send(ctx, http.MethodGet, "/v1/targets", nil, &checks); errors.Is(err, approval.ErrForbidden) {
		return nil // targets are the admins' to check, and most gates have none
	} else if err != nil {
		return []checkup{{"Targets", []setup.Finding{setup.Warning("they were not checked: "+err.Error(), "see the server's log")}}}
	}
	for _, t := range checks.Items {
		findings := []setup.Finding{setup.Passed("the gate reaches it (" + t.Kind + ", " + t.Environment.String() + ")")}
		if t.Error != "" {
			findings[0] = setup.Failed(t.Error, "check targets."+t.Name+" in the gate's settings")
		}
		for _, warning := range t.Warnings {
			findings = append(findings, setup.Warning(warning, "")) // the text has its fix
		}
		checkups = append(checkups, checkup{"Target " + t.Name, findings})
	}
	return checkups
}
