package cli

import (
	"context"
	"net/http"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
)

// hearingFix is what to do when nobody would hear of a held call.
const hearingFix = "fermata channel add, for chat or mail; or watch fermata inbox"

// examineHearing says whether a held call would reach anyone. Without a person's
// token it says nothing, and the check of the quorums has said why.
func (a *app) examineHearing(ctx context.Context) (findings []setup.Finding) {
	var problems approval.Page[approval.Message]
	c, err := a.personClient()
	if err != nil || quickClient(c).Send(ctx, http.MethodGet, "/v1/channels/check", nil, &problems) != nil {
		return nil
	}
	for _, problem := range problems.Items {
		findings = append(findings, setup.Warning(problem.Text, hearingFix))
	}
	if len(findings) == 0 {
		findings = append(findings, setup.Passed("a channel would tell of a held call"))
	}
	return findings
}
