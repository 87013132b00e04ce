package guard

import (
	"context"

	"github.com/fermata-gate/fermata/approval"
)

// Report sends the result of a call that ran elsewhere, such as in an agent's
// host. If the gate cannot take it now, the result is spooled.
func (g *Guard) Report(ctx context.Context, requestID string, report approval.Report) error {
	return g.sendOrSpool(ctx, entry{RequestID: requestID, Report: &report})
}

// ReportOffline spools the result of a call that ran without the gate.
func (g *Guard) ReportOffline(run approval.OfflineRun, report approval.Report) error {
	return g.spool(entry{Run: &run, Report: &report})
}

// ReportUndo has an undo recorded in the audit log, now or when the gate is back.
func (g *Guard) ReportUndo(ctx context.Context, undo approval.Undo) error {
	if len(g.waiting(1)) == 0 {
		return g.sendOrSpool(ctx, entry{Undo: &undo})
	}
	// The calls that it took back may be in the spool, and the gate should hear of those first.
	err := g.spool(entry{Undo: &undo})
	g.startUpload(ctx)
	return err
}

func (g *Guard) sendOrSpool(ctx context.Context, e entry) error {
	err := e.send(ctx, g.quickClient())
	if deliverLater(err) {
		return g.spool(e)
	}
	return err
}
