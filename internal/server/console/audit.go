package console

import (
	"bufio"
	"io"
	"math"
	"net/http"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
)

// quickVerify is the longest log that is verified without being asked.
const quickVerify = 20_000

func (c *console) auditSection() section {
	return section{name: "audit", home: "/audit", routes: routes{
		"GET /audit": c.audit,
		"GET /audit/export": download("audit.jsonl", func(v *visit, w io.Writer) error {
			return c.gate.Export(v.ctx, v.caller, w)
		}),
		"GET /audit/checkpoint": download("audit.checkpoint", func(v *visit, w io.Writer) error {
			note, err := c.gate.Checkpoint(v.ctx, v.caller)
			_, _ = w.Write(note) // an error shows when it is flushed
			return err
		}),
		"GET /audit/key": download("audit.key", func(v *visit, w io.Writer) error {
			key, err := c.gate.VerifierKey(v.ctx, v.caller)
			_, _ = io.WriteString(w, key+"\n")
			return err
		}),
	}}
}

func (c *console) audit(v *visit) error {
	limit := int64(quickVerify)
	if v.query("verify") != "" {
		limit = math.MaxInt64
	}
	verification, err := c.dashboard.VerifyLog(v.ctx, v.caller, limit)
	if err != nil {
		return err
	}
	page, err := c.dashboard.Events(v.ctx, v.caller, v.paging())
	if err != nil {
		return err
	}
	return v.render("audit", "nav.audit", struct {
		paged[approval.Event]
		Verification dashboard.Verification
	}{paged[approval.Event]{page.Items, v.pager(page.Next, "verify")}, verification})
}

// download serves a file that the browser saves.
func download(name string, write func(*visit, io.Writer) error) handler {
	return func(v *visit) error {
		v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
		w := bufio.NewWriterSize(v, 64<<10)
		if err := write(v, w); err != nil || w.Flush() != nil {
			v.c.log.Warn("a download was cut short", "file", name, "error", err)
			panic(http.ErrAbortHandler) // or part of the file would pass for all of it
		}
		return nil
	}
}
