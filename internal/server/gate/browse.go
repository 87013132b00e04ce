package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Events lists the log, newest first. An event that cannot be read has only its position.
func (g *Gate) Events(ctx context.Context, c Caller, p Paging) (page approval.Page[approval.Event], err error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return page, err
	}
	span, err := p.span()
	if err != nil {
		return page, err
	}
	head, err := g.store.Head(ctx)
	if err != nil {
		return page, err
	}
	last := cmp.Or(span.Before, head.Position)
	after := max(last-int64(span.Limit), 0) // positions have no gaps
	entries, err := v.db.Entries(ctx, after, int(last-after))
	slices.Reverse(entries)
	return pageOf(entries, after, func(entry *store.Entry) (e approval.Event) {
		_ = wire.Unmarshal(entry.Line, &e) // a damaged log is when people most need to look at it
		e.ID = entry.Position
		return e
	}), err
}

// A Verification is what came of checking the log's chain.
type Verification struct {
	Events int64
	// Checked is false if the log was too long to check.
	Checked bool
	// Fault says where the chain breaks, if it does.
	Fault string
}

// VerifyLog checks the log from its first event to its head, unless it has more
// than limit events. Only a checkpoint that was kept elsewhere can show that
// the whole of it was not rewritten.
func (g *Gate) VerifyLog(ctx context.Context, c Caller, limit int64) (Verification, error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return Verification{}, err
	}
	head, err := g.store.Head(ctx)
	result := Verification{Events: head.Position, Checked: head.Position <= limit}
	if err != nil || !result.Checked {
		return result, err
	}
	var chain audit.Verifier
	for after := int64(0); after < head.Position && result.Fault == ""; after += MaxPage {
		entries, err := v.db.Entries(ctx, after, int(min(MaxPage, head.Position-after)))
		if err != nil {
			return Verification{}, err
		}
		for i := 0; i < len(entries) && result.Fault == ""; i++ {
			if fault := chain.Add(entries[i].Line); fault != nil {
				result.Fault = fault.Error()
			}
		}
	}
	if result.Fault == "" && chain.Head() != head {
		result.Fault = fmt.Sprintf("position %d: the chain ends here, and not at the log's head", chain.Head().Position)
	}
	return result, nil
}
