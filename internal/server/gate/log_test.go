package gate_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func TestShortenedHistoryFailsAgainstASavedCheckpoint(t *testing.T) {
	t.Parallel()
	s := newStory(t, "")
	if err := errors.Join(race(50, func(i int) error {
		r, err := s.as("bot").Propose(t.Context(), keyed(high(), fmt.Sprint(i)))
		if err == nil {
			_, err = s.decide("ana", r, yes)
		}
		return err
	})...); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	s.wantEvents(approval.EventDecided, 50)
	s.verifyLog()
	saved := s.checkpoint()

	// Someone with the database rewinds it neatly, head and all.
	s.Stop()
	db, err := sql.Open("sqlite", filepath.Join(s.Options.DataDir, server.DatabaseFile))
	if err != nil {
		t.Fatal(err)
	}
	_, err = db.Exec(`DELETE FROM events WHERE seq > (SELECT seq - 3 FROM log_head);
		UPDATE log_head SET (seq, hash) = (SELECT seq, line ->> 'hash' FROM events ORDER BY seq DESC LIMIT 1)`)
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	s.verifyLog()
	if _, err := audit.Verify(bytes.NewReader(s.export()), saved); err == nil {
		t.Error("the shortened log verifies against the saved checkpoint")
	}
	for i := range 5 {
		s.propose(shell(fmt.Sprint("echo ", i)), approval.Allowed)
	}
	if _, err := audit.Verify(bytes.NewReader(s.export()), saved); err == nil {
		t.Error("the regrown log verifies against the saved checkpoint")
	}
}

func TestTheEventStreamResumes(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		before := s.checkpoint().Position
		r := s.hold(high())
		var types []string
		for e, err := range s.as("ana").Events(t.Context(), before) {
			if err != nil || e.ID != before+1+int64(len(types)) {
				t.Fatalf("after %v came %+v, %v", types, e, err)
			}
			if types = append(types, e.Type); len(types) == 2 {
				break
			}
			s.Restart()
			s.approve("ana", r)
		}
		if types[0] != approval.EventRequested || types[1] != approval.EventDecided {
			t.Errorf("got %v", types)
		}
	})
}

func TestAStreamFromNowMissesNothingAcrossARestart(t *testing.T) {
	t.Parallel()
	s := newStory(t, "")
	var missed *approval.Request
	watcher := s.as("ana").With(client.WithHTTPClient(&http.Client{Transport: afterOpening(func() {
		if missed == nil {
			s.Restart()
			missed = s.hold(high())
		}
	})}))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for e, err := range watcher.Events(ctx, client.FromNow) {
		if err != nil || e.Subject.RequestID != missed.ID {
			t.Errorf("got %+v, %v", e, err)
		}
		break
	}
}

// afterOpening runs once each answer has begun.
type afterOpening func()

func (f afterOpening) RoundTrip(r *http.Request) (*http.Response, error) {
	defer f()
	return http.DefaultTransport.RoundTrip(r)
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }

func TestAnExportThatAnArchiveOvertakesFails(t *testing.T) {
	g := gatetest.New(t, "").Server.Gate
	archive := sync.OnceValue(func() error {
		return g.Write(t.Context(), gate.System, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
			return t.Tx.AddArchive(ctx, audit.Head{Position: 1})
		})
	})
	if err := g.Export(t.Context(), gate.System, writerFunc(func([]byte) error { return archive() })); !errors.Is(err, approval.ErrConflict) {
		t.Errorf("got %v", err)
	}
}
