package guard

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// An entry is something that the gate has yet to hear: a call that ran without
// it, a result, both of those, or an undo. Each is a file of its own and safe to send twice, so
// processes need no lock between them.
type entry struct {
	Run       *approval.OfflineRun `json:"run,omitzero"`
	RequestID string               `json:"request_id,omitempty"`
	Report    *approval.Report     `json:"report,omitzero"`
	Undo      *approval.Undo       `json:"undo,omitzero"`
}

var errDamaged = errors.New("the entry is damaged")

// spool saves an entry, masked, since it may lie on this disk for long.
func (g *Guard) spool(e entry) error {
	if e.Run != nil {
		run := *e.Run
		run.Call, e.Run = redact.EraseAll(approval.Request{Call: run.Call}).Call, &run
	}
	if e.Report != nil {
		report := *e.Report
		report.Output = redact.JSON(e.Report.Output)
		report.Withheld = report.Withheld || !bytes.Equal(report.Output, e.Report.Output)
		e.Report = &report
	}
	data, err := wire.Marshal(e)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%020d-%.8s.json", time.Now().UnixNano(), rand.Text())
	return home.WriteFile(filepath.Join(g.dir, spoolFolder, name), data, 0o600)
}

func deliver(ctx context.Context, c *client.Client, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var e entry
	if wire.Unmarshal(data, &e) != nil {
		return errDamaged
	}
	return e.send(ctx, c)
}

func (e entry) send(ctx context.Context, c *client.Client) error {
	switch {
	case e.Undo != nil:
		return c.RecordUndo(ctx, *e.Undo)
	case e.Run != nil:
		// Only the gate knows the id of the run's request. It gives that again for a run that it already has.
		r, err := c.ReportOffline(ctx, *e.Run)
		if err != nil || e.Report == nil {
			return err
		}
		e.RequestID = r.ID
	case e.Report == nil:
		return errDamaged
	}
	_, err := c.Report(ctx, e.RequestID, *e.Report)
	if e.Report.Changes != nil && (errors.Is(err, approval.ErrInvalid) || errors.Is(err, approval.ErrTooLarge)) {
		bare := *e.Report
		bare.Changes = nil // the outcome matters more than the files
		_, err = c.Report(ctx, e.RequestID, bare)
	}
	return err
}

// deliverLater reports whether the gate was only away or busy, or refused a
// token that may have been rotated.
func deliverLater(err error) bool {
	return errors.Is(err, client.ErrUnreachable) || errors.Is(err, approval.ErrTooMany) || errors.Is(err, approval.ErrUnauthenticated)
}

// refusedForGood reports whether sending an entry again would make no difference.
func refusedForGood(err error) bool {
	p, refused := errors.AsType[*approval.Problem](err)
	return errors.Is(err, errDamaged) || refused && p.Code != "" && !deliverLater(err)
}
