package findings

import (
	"context"
	"crypto/rand"
	"net/http"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/signature"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
	"github.com/fermata-gate/fermata/internal/server/target"
)

// What one answer of a webhook may hold.
const maxSentences, maxSentence, maxDependents = 20, 500, 2000

func askWebhook(ctx context.Context, l target.Lookup, r *approval.Request, rep *report) error {
	masked := redact.Request(*r)
	body, err := wire.Marshal(remote.Object{"type": "lookup.requested", "timestamp": time.Now().UTC(), "data": remote.Object{
		"id": r.ID, "agent": r.Agent, "execution_id": masked.ExecutionID, "tool": masked.Action.ToolName,
		"parameters": masked.Parameters, "environment": r.Environment, "target": r.Target,
	}})
	if err != nil {
		return err
	}
	key, err := signature.Key(l.Secret)
	if err != nil {
		return err
	}
	a, err := remote.Call(ctx, http.MethodPost, l.URL, body, signature.Headers(key, "msg_"+rand.Text(), time.Now(), body)...)
	var answer struct {
		Findings   *[]string `json:"findings"`
		Dependents []string  `json:"dependents"`
	}
	switch {
	case err != nil:
		return err
	case !a.OK():
		return cause("HTTP " + strconv.Itoa(a.Status))
	case wire.Unmarshal(a.Body, &answer) != nil || answer.Findings == nil:
		return cause("its answer has no list of strings named findings")
	case len(*answer.Findings) > maxSentences || len(answer.Dependents) > maxDependents:
		return cause("its answer has too many findings or dependents")
	}
	for _, text := range *answer.Findings {
		rep.say("finding.webhook.says", l.Name, redact.Line(redact.String(text), maxSentence))
	}
	for _, name := range answer.Dependents {
		rep.note("dependent", name)
	}
	rep.done()
	return nil
}
