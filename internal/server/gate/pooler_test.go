package gate_test

import (
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

func TestTheGateRunsBehindPgBouncerInSessionMode(t *testing.T) {
	t.Parallel()
	through := pgtest.Bouncer(t, pgtest.URL(t))
	s := newStory(t, "", func(o *server.Options) { o.DB = through })
	r := s.approve("ana", s.hold(high()))
	s.Restart() // the pooler hands out the same sessions again
	s.run(r, true)
	s.is(r, approval.Completed)
	s.verifyLog()
}
