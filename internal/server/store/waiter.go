package store

import (
	"context"
	"time"
)

// Shared reports whether other processes may serve from the same database.
func (s *Store) Shared() bool { return s.engine.postgres }

// PutWaits tells other replicas which waits are open on this one. It is not
// state, so it takes no lock and has no event.
func (s *Store) PutWaits(ctx context.Context, replica, waits string) error {
	now := s.Now()
	if waits == "" {
		_, err := s.db.exec(ctx, `DELETE FROM waiters WHERE replica = $1 OR seen_at < $2`, replica, micros(now.Add(-time.Hour)))
		return err
	}
	// Reusing the old value when it is equal saves PostgreSQL from storing a long text again.
	_, err := s.db.exec(ctx, `INSERT INTO waiters VALUES ($1, $2, $3) ON CONFLICT (replica) DO UPDATE SET seen_at = excluded.seen_at,
		waits = CASE WHEN waiters.waits = excluded.waits THEN waiters.waits ELSE excluded.waits END`, replica, micros(now), waits)
	return err
}

// WaitElsewhere reports whether another replica has listed a wait since a time.
func (r Reader) WaitElsewhere(ctx context.Context, replica, wait string, since time.Time) (bool, error) {
	n, err := one(ctx, r, plain[int], `SELECT count(*) FROM waiters WHERE replica <> $1 AND seen_at >= $2 AND waits LIKE $3`,
		replica, micros(since), "%"+wait+"%")
	return n > 0, err
}
