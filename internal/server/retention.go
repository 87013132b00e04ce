package server

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

const pruneInterval = time.Hour

// retention returns how long finished requests keep their contents, or 0 for ever.
func (s *Server) retention() time.Duration { return s.settings.Load().Retention.Parameters.Or(0) }

// enforceRetention erases old secrets and prunes, whenever settings are loaded, and every hour.
func (s *Server) enforceRetention(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.pruneNow:
		case <-time.After(pruneInterval):
		}
		if err := s.Gate.EraseSecrets(ctx, gate.System); err != nil && ctx.Err() == nil {
			s.log.Error("cannot erase old secrets; trying again in an hour", "error", err)
		}
		if err := s.Gate.DropOldSpends(ctx, gate.System); err != nil && ctx.Err() == nil {
			s.log.Error("cannot delete the old entries of budgets; trying again in an hour", "error", err)
		}
		if err := s.prune(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("cannot prune old requests; trying again in an hour", "error", err)
		}
	}
}

// prune reads the setting before each batch, so that correcting it stops a run.
func (s *Server) prune(ctx context.Context) error {
	for cursor := ""; ; {
		age := s.retention()
		if age == 0 {
			return nil
		}
		batch, err := s.Gate.Prune(ctx, gate.System, approval.Pruning{OlderThanSecs: int64(age.Seconds()), Cursor: cursor})
		if cursor = batch.Next; err != nil || cursor == "" {
			return err
		}
	}
}
