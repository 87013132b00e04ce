package dashboard

import (
	"cmp"
	"context"
	"fmt"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Events lists the log, newest first, or the part of it that is about an agent and meets some criteria.
// An event that cannot be read has only its position.
func (s *Service) Events(ctx context.Context, c gate.Caller, agent string, criteria store.Criteria, p gate.Paging) (page approval.Page[approval.Event], err error) {
	v, span, err := s.gate.ReadPage(ctx, c, gate.Overseers, p)
	if err = cmp.Or(err, lifecycle.CheckIdentifier("agent", agent)); err != nil {
		return page, err
	}
	entries, next, err := v.DB.SearchLog(ctx, agent, criteria, span)
	return gate.PageOf(entries, next, func(entry *store.Entry) (e approval.Event) {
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

// VerifyLog checks the hash chain from the first event that is not archived to the last, unless there are more than limit events.
// It cannot detect a log that was rewritten whole; that takes a checkpoint which was kept elsewhere.
func (s *Service) VerifyLog(ctx context.Context, c gate.Caller, limit int64) (Verification, error) {
	v, err := s.gate.Read(ctx, c, gate.Overseers)
	if err != nil {
		return Verification{}, err
	}
	head, err := v.DB.Head(ctx)
	archived, err2 := v.DB.Archived(ctx)
	events := head.Position - archived.Position
	result := Verification{Events: events, Checked: events <= limit}
	if err = cmp.Or(err, err2); err != nil || !result.Checked {
		return result, err
	}
	chain := audit.VerifierAfter(archived)
	err = v.DB.EachEntry(ctx, archived.Position, func(e store.Entry) error {
		if result.Fault != "" || e.Position > head.Position {
			return nil
		}
		if fault := chain.Add(e.Line); fault != nil {
			result.Fault = fault.Error()
		}
		return nil
	})
	if result.Fault == "" && chain.Head() != head {
		result.Fault = fmt.Sprintf("position %d: the chain ends here, and not at the log's head", chain.Head().Position)
	}
	return result, err
}
